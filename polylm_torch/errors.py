"""The errors that users meet."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message names the cause; commands exit with 2."""


class DescriptionError(InputError):
    """An original folder does not say something about itself, or says it wrongly. A flag can say it instead."""


class DivergedError(ArithmeticError):
    """Training has blown up; commands exit with 1."""


class EncodingError(InputError):
    """A text file is not in the encoding that it is read in."""


class HeaderError(InputError):
    """A table lacks the columns that it is read for."""


def require_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        *others, last = (repr(choice) for choice in choices if choice)
        listed = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"{name} is {listed}, not {value!r:.40}")


def require_whole(name: str, value: object, least: int = 0, most: int | None = None) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < least or (most is not None and value > most):  # type: ignore[operator]
        limits = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} is a whole number {limits}, not {value!r:.40}")

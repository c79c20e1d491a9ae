"""The errors that users meet."""


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message names the cause; commands exit with 2."""


class DivergedError(ArithmeticError):
    """Training met a loss or gradient that is not finite; commands exit with 1."""

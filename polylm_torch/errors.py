"""The errors that users meet."""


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

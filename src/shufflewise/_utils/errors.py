"""The errors that we raise on purpose. Any other that comes from our code is a bug."""


class BadInput(ValueError):
    """The caller's data or options cannot be used. The message names the cause."""


class BadType(TypeError):
    """An argument is the wrong kind of object."""


class MissingExtra(ImportError):
    """The job needs a package that is not installed."""


class Undefined(BadInput):
    """The score does not exist for these rows. The message says why."""


class Unsupported(Exception):
    """A fast engine cannot reproduce this model. The message says why."""


class Corrupt(Unsupported):
    """No library would have made this model."""

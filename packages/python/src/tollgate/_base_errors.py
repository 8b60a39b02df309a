"""The exceptions that every other module may need."""

from tollgate import _native


class Error(Exception):
    """The base of all that tollgate raises."""

    # A slot, so that it is left out when the error is pickled.
    __slots__ = ("_failure",)
    _failure: _native.Failure


class InvalidInput(Error, ValueError):
    """A field, input or argument cannot be used. The message names it, and nothing was taken."""

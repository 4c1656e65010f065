"""Failures that a user can act on. Each message names the cause and the next move."""


class ModegateError(Exception):
    """Base of every expected failure. The CLI prints it and exits with `exit_code`."""

    exit_code = 1


class Refused(ModegateError):
    """The request was understood, and the rules or the run's state forbid it."""


class Waiting(Refused):
    """It is on the record, and takes effect once more people have signed."""

    exit_code = 3


class BadInput(ModegateError):
    """A name, file or argument is wrong."""

    exit_code = 2


class UnknownRun(BadInput):
    """The store that was asked has no run with that id."""


class CannotCheck(ModegateError):
    """The gate could not find out. The engine records `error`, which is never a pass."""


class StoreError(ModegateError):
    """The journal cannot be read or written."""


class StoreDamaged(StoreError):
    """The journal's content is broken or gone, so waiting or freeing space will not help."""


class StoreTooNew(StoreError):
    """A later Modegate wrote the journal, so this one must not touch it."""

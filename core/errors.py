"""Errors meant for the user. Each carries the exit status of the command that meets it."""

from pydantic import ValidationError


class RolecallError(Exception):
    """Something failed, and finished work is kept."""

    exit_status = 1


class InputError(RolecallError):
    """A file or an option is wrong."""

    exit_status = 2


class RunFailed(RolecallError):
    """The run cannot go on, so asking again starts a new one."""


class BudgetReached(RolecallError):
    """The token or cost cap stopped the run."""


class WaitingForBatch(RolecallError):
    """The run needs answers to the requests that it has written."""

    exit_status = 3


def describe(error: Exception) -> str:
    """One line on what is wrong with a record."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        message = first["msg"].removeprefix("Value error, ")
        return f"{field}: {message}" if field else message
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return str(error)

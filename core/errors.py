"""Errors meant for the user. Each carries the exit status of the command that meets it."""

import errno
import re

from pydantic import ValidationError

FREE_SPACE = "Free some disk space, then run the command again to go on"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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


def for_user(error: Exception) -> RolecallError | None:
    """The error as a user should see it, or None if it is a bug."""
    if isinstance(error, RolecallError):
        return error
    # Libraries written in Rust, such as safetensors, give the system's error in words alone.
    in_words = re.search(r"\(os error (\d+)\)", str(error))
    if not (in_words or isinstance(error, OSError)):
        return None
    number = int(in_words[1]) if in_words else getattr(error, "errno", None)
    return RolecallError(f"{error}. {FREE_SPACE}" if number in _DISK_FULL else str(error))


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

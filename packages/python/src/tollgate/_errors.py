"""The exceptions, and what each kind of exception means for a permit."""

import re
import sys
from typing import Any, Literal

from tollgate import _native
from tollgate._base_errors import Error, InvalidInput
from tollgate._controls import Control
from tollgate._data import advice_if_option
from tollgate._results import Window, objection_fields
from tollgate._tokens import Ticket

Ending = Literal["success", "failure", "retry"]


class StoreError(Error):
    """The store gave no verdict, so the work did not run."""

    transient: bool = False
    """Whether the cause may pass by itself, as an outage does and a wrong password does not."""


class LeaseLost(Error):
    """The permit's hold ended before the work did, so another run may have overlapped it."""

    reason: Literal["expired", "revoked", "max_hold", "forked", "superseded"] = "expired"


class Objection(Error):
    """A rule did not pass the call, which took nothing."""

    reason: str = ""
    """Why, as a word to branch on, such as `lock_held` or `rate_limited`."""
    rule: str | None = None
    """The kind of rule that objected, such as `lock`."""
    key: str | None = None
    """That rule's key."""
    holder: str | None = None
    """A holder that is in the way, as `guard@host:pid`, with its label after a space."""
    bucket: str | None = None
    """The bucket, when a period objected."""
    retry_after: float | None = None
    """The seconds until every window has room. Rates, debounces and controls may know it."""
    window: Window | None = None
    """The window that objected."""
    windows: tuple[Window, ...] = ()
    """Every window of the guard."""
    control: Control | None = None
    """The suspension that refused the call, or the override that lowered the limit which did."""
    result: bytes | None = None
    """For `once_done`, the result that the success stored. A string is in UTF-8."""
    result_too_large: bool = False
    """Whether there is no `result` because it was over 64 KiB."""
    ticket: Ticket | None = None
    """The request that a refused call issued for a `latest`. Present it later, or cancel it."""


class Refused(Objection):
    """Not now. The call may pass later."""


class Rejected(Objection):
    """The call can never pass, and waiting does not help."""


class Skipped(Objection):
    """The work is not to be run, as when today's has been done. That counts as success."""


class CapacityExceeded(Refused):
    """A `Throttle` has no free slot."""


class BudgetExceeded(Refused):
    """An actor has used up its budget of a `Throttle` for this minute."""


class Retry(Exception):
    """Raise this in guarded work to end it for another attempt, and not as a failure.

    Its period stays open, and its ticket keeps its turn.
    """


_VERDICTS = (Refused, Rejected, Skipped, CapacityExceeded, BudgetExceeded)
_BY_NAME = {kind.__name__: kind for kind in (InvalidInput, StoreError, LeaseLost, *_VERDICTS)}


def from_bridge(name: str, message: str, fields: dict[str, Any], failure: _native.Failure) -> Error:
    """Make the exception that the native module raises."""
    if name == "InvalidInput" and (unknown := re.search(r'unknown input "(\w+)"', message)):
        message += advice_if_option(unknown[1])
    error = _BY_NAME[name](message)
    vars(error).update(objection_fields(fields) if isinstance(error, Objection) else fields)
    error._failure = failure
    return error


# What other libraries raise into work to interrupt it, or out of it for another attempt.
_FOREIGN_RETRIES = (
    ("billiard.exceptions", "SoftTimeLimitExceeded"),
    ("celery.exceptions", "Retry"),
)


def ending_of(error: BaseException | None) -> Ending:
    """Say how a permit ends when its block raises `error`."""
    if error is None:
        return "success"
    # Those outside Exception are Ctrl-C, exits, cancellations and gevent's timeouts.
    if not isinstance(error, Exception) or isinstance(error, Retry | TimeoutError):
        return "retry"
    for module, name in _FOREIGN_RETRIES:
        if isinstance(error, getattr(sys.modules.get(module), name, ())):
            return "retry"
    if isinstance(error, ExceptionGroup):
        is_interrupted = all(ending_of(each) == "retry" for each in error.exceptions)
        return "retry" if is_interrupted else "failure"
    return "failure"

"""A control, as operators and refused callers see it. `tollgate.status` exports it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class WindowLimit:
    """One limit of a rate's override."""

    every: str
    limit: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Control:
    """A suspension or an override that is in force."""

    kind: Literal["suspension", "override"]
    key: str | None
    guard: str | None
    """The guard that it suspends, if it has no `key`."""
    limit: int | None
    """For an override of a semaphore, its limit."""
    windows: tuple[WindowLimit, ...]
    """For an override of a rate, its limits."""
    raise_: bool
    """Whether an override is a floor under callers' limits, and not a ceiling."""
    by: str
    why: str | None
    set_at: datetime
    age: float
    time_left: float | None
    """The seconds that it still lasts, or None if until it is lifted."""

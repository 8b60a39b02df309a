"""What `Gate.status` and the operator's other methods report.

Durations are in seconds. Lists of holders, waiters and tickets hold the first 32.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tollgate._controls import Control, WindowLimit
from tollgate._tokens import Ticket

__all__ = [
    "Bucket",
    "Control",
    "Due",
    "HistoryEntry",
    "Holder",
    "KeyStatus",
    "LatestStatus",
    "Line",
    "Observed",
    "OnceStatus",
    "QueuedTicket",
    "Slots",
    "Status",
    "Usage",
    "Waiter",
    "WindowLimit",
    "WindowStatus",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Holder:
    """One lease."""

    id: str
    """Names this lease and no later one, as for `tollgate release --holder-id`."""
    label: str
    """`guard@host:pid`, with the caller's label after a space."""
    caller_label: str | None
    owner: str
    age: float
    time_left: float
    weight: int
    fence: int | None
    shared: bool
    revoked: bool
    """Whether an operator has released it, and its holder has yet to stop."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiter:
    """A call that stands in a key's line."""

    label: str
    caller_label: str | None
    age: float
    blocked: bool
    """False if it waits for another key, and only keeps its place at this one."""
    waits_for: str | None
    """That other key, if it is known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Slots:
    """A semaphore's use, against the limit of its latest caller."""

    in_use: int
    limit: int


@dataclass(frozen=True, slots=True, kw_only=True)
class WindowStatus:
    """One window of a rate limit."""

    every: str
    algorithm: Literal["fixed", "sliding", "paced"]
    limit: int
    capacity: int
    """The most that can remain: the limit or, when paced, the burst."""
    remaining: int
    reset_after: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """A rate limit's windows, and what is left of its cool-down."""

    windows: tuple[WindowStatus, ...]
    cool_down: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Bucket:
    """A period's bucket that is running, paused or done."""

    bucket: str
    done: bool
    retained: float | None
    """For how much longer its success is remembered."""
    paused: float | None
    """What is left of its run's pause."""


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedTicket:
    """A ticket that has not ended."""

    ticket: Ticket
    number: int
    state: Literal["queued", "running", "paused", "failed"]
    halt: bool
    age: float
    silent: float
    """The time since its last sign of life."""
    snoozed: float | None
    """How long until it is to come back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    """An ordered lock's tickets, and those whose failure has failed the chain."""

    ticket_count: int
    tickets: tuple[QueuedTicket, ...]
    failed: tuple[Ticket, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class OnceStatus:
    """Whether a key has had its success."""

    done: bool
    retained: float | None
    """For how much longer the success is remembered."""
    paused: float | None
    """What is left of its run's pause."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LatestStatus:
    """Whether a key's requests have had their success."""

    unserved: bool
    """A request awaits its success, and nothing is running, paused, waiting or debouncing."""
    pending: float | None
    """For how long requests have awaited a success."""
    newest: Ticket | None
    """The newest request, unless it has ended."""
    debouncing: float | None
    """For how much longer that is debouncing."""
    paused: float | None
    """What is left of its run's pause."""


@dataclass(frozen=True, slots=True, kw_only=True)
class KeyStatus:
    """One rule's state for one key. Of the last six fields, only that rule's is set."""

    rule: str
    key: str
    holder_count: int
    holders: tuple[Holder, ...]
    waiter_count: int
    waiters: tuple[Waiter, ...]
    semaphore: Slots | None
    rate_limit: Usage | None
    period: Bucket | None
    ordered_lock: Line | None
    once: OnceStatus | None
    latest: LatestStatus | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    """What an observed rule has counted for one key."""

    rule: str
    key: str
    would_refuse: int
    """How many calls it would have refused in the last 24 hours."""
    semaphore: Slots | None
    rate_limit: Usage | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """The controls of a namespace, and its keys in order."""

    store: str
    """The store's address, without its password."""
    namespace: str
    controls: tuple[Control, ...]
    keys: tuple[KeyStatus, ...]
    observed: tuple[Observed, ...]
    next: str | None
    """The cursor of the next page, if there is one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HistoryEntry:
    """One run in a history."""

    name: str
    """The history's name, which is its guard's."""
    outcome: Literal["running", "success", "failure", "retry", "paused", "lost"]
    started_at: datetime
    length: float
    """How long it ran, or has run so far. If its holder died, until it was last heard of."""
    keys: tuple[str, ...]
    bucket: str | None
    holder: str
    """`guard@host:pid`."""
    label: str | None
    exit_code: int | None
    note: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Due:
    """The latest bucket of a period whose success is due by now."""

    guard: str
    key: str
    bucket: str
    overdue: bool
    """Whether that bucket has had no success."""
    due_at: datetime
    age: float
    """How long ago it was due."""

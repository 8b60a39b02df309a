"""What `Gate.status` reports. Durations are in seconds, and each list holds the first 32."""

from dataclasses import dataclass
from typing import Literal

from tollgate._tokens import Ticket

__all__ = [
    "Bucket",
    "Holder",
    "KeyStatus",
    "Line",
    "QueuedTicket",
    "Slots",
    "Status",
    "Usage",
    "Waiter",
    "WindowStatus",
]


@dataclass(frozen=True, slots=True)
class Holder:
    """One lease."""

    label: str
    """`guard@host:pid`."""
    owner: str
    age: float
    time_left: float
    weight: int
    fence: int | None
    shared: bool
    revoked: bool
    """Whether an operator has released it, and its holder has yet to stop."""


@dataclass(frozen=True, slots=True)
class Waiter:
    """A call that stands in a key's line."""

    label: str
    age: float
    blocked: bool
    """False if it waits for another key, and only keeps its place at this one."""


@dataclass(frozen=True, slots=True)
class Slots:
    """A semaphore's use, against the limit of its latest caller."""

    in_use: int
    limit: int


@dataclass(frozen=True, slots=True)
class WindowStatus:
    """One window of a rate limit."""

    every: str
    algorithm: Literal["fixed", "sliding", "paced"]
    limit: int
    capacity: int
    """The most that can remain: the limit or, when paced, the burst."""
    remaining: int
    reset_after: float


@dataclass(frozen=True, slots=True)
class Usage:
    """A rate limit's windows, and what is left of its cool-down."""

    windows: tuple[WindowStatus, ...]
    cool_down: float | None


@dataclass(frozen=True, slots=True)
class Bucket:
    """A period's bucket that is running, paused or done."""

    bucket: str
    done: bool
    retained: float | None
    """For how much longer its success is remembered."""
    paused: float | None
    """What is left of its run's pause."""


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
class Line:
    """An ordered lock's tickets, and those whose failure has failed the chain."""

    ticket_count: int
    tickets: tuple[QueuedTicket, ...]
    failed: tuple[Ticket, ...]


@dataclass(frozen=True, slots=True)
class KeyStatus:
    """One rule's state for one key. Of the last four fields, only that rule's is set."""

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


@dataclass(frozen=True, slots=True)
class Status:
    """The keys of a namespace, in order."""

    store: str
    """The store's address, without its password."""
    namespace: str
    keys: tuple[KeyStatus, ...]
    next: str | None
    """The cursor of the next page, if there is one."""

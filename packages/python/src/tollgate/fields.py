"""The types of a guard's fields, which are those of the policy file.

`{name}` in a key, a limit, a weight, a cost or a period's `at` stands for an input of the call.
"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta, timezone
from enum import Enum
from os import PathLike
from typing import Literal, Required, SupportsIndex, TypeAlias, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

__all__ = [
    "Count",
    "Duration",
    "GuardFields",
    "Input",
    "Latest",
    "Lock",
    "Once",
    "OrderedLock",
    "Period",
    "RateLimit",
    "RateLimitSettings",
    "RuleKind",
    "Semaphore",
    "SemaphoreSettings",
]

Duration: TypeAlias = float | timedelta | str
"""Seconds, a `timedelta`, or text such as `"5m"`. A wait may be `"forever"` or `math.inf`."""

Count: TypeAlias = int | str
"""A number, text such as `"10k"`, or an input such as `"{tokens}"`."""

Input: TypeAlias = str | SupportsIndex | UUID | Enum | date | PathLike[str]
"""A value that has one spelling, and so gives the same key in every process."""

RuleKind: TypeAlias = Literal[
    "lock", "semaphore", "rate_limit", "period", "ordered_lock", "once", "latest"
]


class Lock(TypedDict, total=False):
    """One holder for each key, or any number of shared ones."""

    key: Required[str]
    ttl: Duration
    auto_extend: bool
    shared: bool
    wait: Duration


class SemaphoreSettings(TypedDict, total=False):
    """Holders whose weights add up to at most the `limit`."""

    limit: Count
    ttl: Duration
    auto_extend: bool
    wait: Duration
    observe: bool


class Semaphore(SemaphoreSettings, total=False):
    """A `key` with a limit of its own, or the `name` of a registered semaphore."""

    key: str
    name: str
    weight: Count


class RateLimitSettings(TypedDict, total=False):
    """A rate's windows: `limits` such as `"3/s, 100/min"`, or one `limit` and `period`."""

    limits: str | Mapping[str, Count]
    limit: Count
    period: Duration
    algorithm: Literal["fixed", "sliding", "paced"]
    burst: int
    zone: str | ZoneInfo | timezone
    wait: Duration
    observe: bool


class RateLimit(RateLimitSettings, total=False):
    """A `key` with windows of its own, or the `name` of a registered limit."""

    key: str
    name: str
    cost: Count


class Period(TypedDict, total=False):
    """At most one success for each key and bucket, such as a `"day"`."""

    key: Required[str]
    every: Required[Duration]
    zone: str | ZoneInfo | timezone
    at: str | date
    retain: Duration
    due: Duration
    lease_ttl: Duration
    wait: Duration


class OrderedLock(TypedDict, total=False):
    """Work runs in the order in which its tickets were issued."""

    key: Required[str]
    strict: bool
    halt: bool
    poison_pill_timeout: Duration
    ttl: Duration
    lease_ttl: Duration
    wait: Duration


class Once(TypedDict, total=False):
    """After a success, the key is skipped for as long as that is retained."""

    key: Required[str]
    retain: Required[Duration]
    lease_ttl: Duration
    wait: Duration


class Latest(TypedDict, total=False):
    """Only a key's newest request runs, and one at a time."""

    key: Required[str]
    debounce: Duration
    max_delay: Duration
    stop_older: bool
    ttl: Duration
    lease_ttl: Duration
    wait: Duration


class GuardFields(TypedDict, total=False):
    """The keyword arguments of `Gate.guard`. One that is None is left out."""

    lock: str | Lock | Sequence[str | Lock] | None
    semaphore: str | Semaphore | Sequence[str | Semaphore] | None
    rate_limit: str | RateLimit | Sequence[str | RateLimit] | None
    period: Period | None
    ordered_lock: str | OrderedLock | None
    once: Once | None
    latest: str | Latest | None
    extends: str | None
    without: RuleKind | Sequence[RuleKind] | None
    on_lost: Literal["stop", "continue"] | None
    on_store_error: Literal["deny", "allow"] | None
    max_hold: Duration | None
    priority: Duration | None
    prefetch: int | None
    history: int | None

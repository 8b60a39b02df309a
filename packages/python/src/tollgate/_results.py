"""What checks, waits and endings give. Durations are in seconds."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tollgate._controls import Control
from tollgate._records import build, seconds
from tollgate._tokens import Ticket


@dataclass(frozen=True, slots=True, kw_only=True)
class Window:
    """One window of a rate limit, as it stood at a verdict."""

    key: str
    every: str
    """Its length, such as `minute` or `30s`."""
    algorithm: Literal["fixed", "sliding", "paced"]
    limit: int
    remaining: int
    """What is left, after the call's own cost if it was admitted."""
    reset_after: float
    """The seconds until nothing that has been used so far counts any more."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """What a call would get now. It is true if the call would be admitted.

    Unless it is, the other fields are those of an `Objection`.
    """

    verdict: Literal["admitted", "skipped", "refused", "rejected"]
    windows: tuple[Window, ...]
    message: str | None = None
    reason: str | None = None
    rule: str | None = None
    key: str | None = None
    holder: str | None = None
    bucket: str | None = None
    retry_after: float | None = None
    window: Window | None = None
    place: int | None = None
    """The call's place in line, from 1. Only `Call.on_wait` is told."""
    control: Control | None = None
    result: bytes | None = None
    result_too_large: bool = False
    ticket: Ticket | None = None

    def __bool__(self) -> bool:
        return self.verdict == "admitted"


class ObservedRefusal(Verdict):
    """It is true, or `if permit.would_refuse:` would never hold."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class Finish:
    """How the end of a permit went."""

    recorded: bool
    """Whether the store confirmed it. If not, the period or ticket may run again."""
    store_error: str | None
    """Why it was not confirmed."""
    lease_lost: str | None
    """A `LeaseLost.reason`, if the hold ended before the work did."""


def read_windows(windows: Iterable[dict[str, Any]]) -> tuple[Window, ...]:
    """Read windows without `build`, which is too slow for each refusal of a rate."""
    return tuple(
        Window(
            key=each["key"],
            every=each["every"],
            algorithm=each["algorithm"],
            limit=each["limit"],
            remaining=each["remaining"],
            reset_after=each["reset_after_ms"] / 1000,
        )
        for each in windows
    )


def objection_fields(data: dict[str, Any]) -> dict[str, Any]:
    """Give the fields of a `Verdict` or an `Objection`."""
    fields = dict(data)
    windows = read_windows(data.get("windows", ()))
    index = fields.pop("window_index", None)
    fields["windows"] = windows
    fields["window"] = None if index is None else windows[index]
    fields["retry_after"] = seconds(fields.pop("retry_after_ms", None))
    if control := data.get("control"):
        fields["control"] = build(Control, control)
    if "ticket" in fields:
        fields["ticket"] = Ticket(fields["ticket"])
    if "result" in fields:
        fields["result"] = fields["result"].encode()
    elif "result_base64" in fields:
        fields["result"] = base64.b64decode(fields.pop("result_base64"))
    return fields


def read_verdict(data: dict[str, Any]) -> Verdict:
    """Read the answer to a check, or a waiting call's report."""
    return Verdict(**objection_fields(data))

"""Caps and budgets within one process."""

import os
from datetime import datetime
from typing import Self
from weakref import WeakSet

from tollgate import _native
from tollgate._data import text, unix_time, whole_number


class Slot:
    """A place among a throttle's work in flight, freed by a block's end or by `release`."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Slot) -> None:
        self._native = native

    def release(self) -> None:
        """Free the slot. A second call does nothing."""
        self._native.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._native.release()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._native.release()


class Throttle:
    """Caps the work in flight in this process, and what each actor may start in a minute.

    It needs no store, and refuses rather than waits. Limits are arguments, so they can change at
    any call. A forked child starts with nothing in flight and nothing charged.
    """

    __slots__ = ("__weakref__", "_native")

    def __init__(self) -> None:
        self._native = _native.Throttle()
        _throttles.add(self)

    def __repr__(self) -> str:
        return f"<Throttle in_flight={self.in_flight}>"

    @property
    def in_flight(self) -> int:
        """How many slots are taken."""
        return self._native.in_flight()

    def try_slot(self, limit: int | None) -> Slot:
        """Take a slot if fewer than `limit` are in flight, or raise `CapacityExceeded`.

        None is no cap, and 0 refuses everything.
        """
        return Slot(self._native.slot(_cap(limit)))

    def charge(self, actor: str, budget: int, *, at: datetime | float | None = None) -> bool:
        """Charge one to `actor`, or give False if it has used up `budget` in this minute."""
        return self._native.charge(text(actor, "actor"), whole_number(budget, "budget"), _time(at))

    def charged_to(self, actor: str, *, at: datetime | float | None = None) -> int:
        """Give what `actor` has been charged in this minute."""
        return self._native.charged_to(text(actor, "actor"), _time(at))

    def admit(
        self, limit: int | None, actor: str, budget: int, *, at: datetime | float | None = None
    ) -> Slot:
        """Take a slot and then charge `actor`, or raise `CapacityExceeded` or `BudgetExceeded`.

        A refused call holds no slot and is charged nothing.
        """
        actor, budget = text(actor, "actor"), whole_number(budget, "budget")
        return Slot(self._native.admit(_cap(limit), actor, budget, _time(at)))


def _cap(limit: int | None) -> int | None:
    return None if limit is None else whole_number(limit, "limit")


def _time(at: datetime | float | None) -> float | None:
    return None if at is None else unix_time(at, "at")


_throttles: WeakSet[Throttle] = WeakSet()


def _start_afresh() -> None:
    """The slots of the parent's other threads would never be freed in the child."""
    for throttle in _throttles:
        throttle._native = _native.Throttle()


os.register_at_fork(after_in_child=_start_afresh)

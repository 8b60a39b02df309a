"""A clock for users' tests."""

from datetime import UTC, datetime

from tollgate import _native
from tollgate._data import encode, unix_time
from tollgate.fields import Duration


class ManualClock:
    """A clock that moves only when it is told to, for `Gate(clock=...)`.

    It drives the store, the renewals and every wait. It starts at `now`, or at the present.
    """

    __slots__ = ("_native",)

    def __init__(self, now: datetime | float | None = None) -> None:
        self._native = _native.Clock()
        if now is not None:
            self.set(now)

    def __repr__(self) -> str:
        return f"<ManualClock {self.now().isoformat()}>"

    def now(self) -> datetime:
        """Give the time that it shows, in UTC."""
        return datetime.fromtimestamp(self._native.now(), UTC)

    def advance(self, by: Duration) -> None:
        """Let time pass. Leases are renewed and waits end on the way, each at its own instant."""
        self._native.make_move(encode({"advance": by}))

    def jump(self, by: Duration) -> None:
        """Let time pass as if the process were frozen, so that leases can be lost."""
        self._native.make_move(encode({"jump": by}))

    def set(self, now: datetime | float) -> None:
        """Change the date, in either direction, with no time passing."""
        self._native.make_move(encode({"set": unix_time(now, "now")}))

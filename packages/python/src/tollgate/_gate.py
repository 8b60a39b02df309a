"""The gate, and what workers do with it."""

from os import PathLike
from types import EllipsisType
from typing import Self, Unpack

from tollgate import _native
from tollgate._call import NO_OPTIONS, Call
from tollgate._clock import ManualClock
from tollgate._data import encode, text, wrong_type
from tollgate._guard import Guard
from tollgate._operator import OperatorMethods
from tollgate._records import build
from tollgate._waiting import Asked, async_twin, blocking, nothing
from tollgate.fields import Duration, GuardFields, RateLimitSettings, SemaphoreSettings
from tollgate.status import Line


class Gate(OperatorMethods):
    """Judges calls against one store and namespace. Make one, and share it.

    It serves any number of threads and event loops, and goes on working after a fork. It connects
    when it is first used, and renews leases on a thread of its own that needs no interpreter.

    Each method that asks the store has a twin for asyncio, such as `status_async`.
    """

    __slots__ = ()

    def __init__(
        self,
        store: str | EllipsisType = ...,
        *,
        namespace: str | EllipsisType = ...,
        policy: str | PathLike[str] | EllipsisType = ...,
        store_timeout: Duration | None = None,
        clock: ManualClock | None = None,
    ) -> None:
        """Make a gate, without connecting.

        Args:
            store: `memory:`, `sqlite:PATH`, `redis://…` or `postgres://…`. If it is left out, the
                gate finds its store and policy as the `tollgate` command does. None is an error.
            namespace: Keeps these keys apart from others in the store. The default is `tollgate`.
            policy: A policy file, whose guards and named limits the gate then has.
            store_timeout: How long the store may take to answer. The default is 2 s.
            clock: For tests. The store is then in memory, whatever the policy says.
        """
        if clock is not None and not isinstance(clock, ManualClock):
            raise wrong_type("clock", "a ManualClock", clock)
        settings = {
            "store": store,
            "namespace": namespace,
            "policy": policy,
            "store_timeout": store_timeout,
        }
        given = {name: value for name, value in settings.items() if value is not ...}
        self._native = _native.Gate(encode(given), clock._native if clock else None)

    def __repr__(self) -> str:
        return f"<Gate namespace={self.namespace!r}>"

    @property
    def namespace(self) -> str:
        """The namespace that the gate's keys are in."""
        return self._native.namespace()

    def scoped(self, name: str) -> Self:
        """Give a gate with the same connection, guards and named limits, but keys of its own."""
        scoped = object.__new__(type(self))
        scoped._native = self._native.scoped(text(name, "a scope's name"))
        return scoped

    def guard(self, name: str, /, **fields: Unpack[GuardFields]) -> Guard:
        """Make a guard from the policy file's fields, as in `lock="order:{order_id}"`.

        With no fields, give the guard of this name: the policy's, or the last one that was made.
        """
        name = text(name, "a guard's name")
        return Guard(self, name, self._native.guard(name, encode(fields) if fields else None))

    def register_rate_limit(self, name: str, /, **fields: Unpack[RateLimitSettings]) -> None:
        """Register a limit for guards to name, as in `limits="3/s"`. Its name is its key.

        Registering a name again changes it for later calls, and keeps what has been used.
        """
        self._native.register_rate_limit(text(name, "a rate limit's name"), encode(fields))

    def register_semaphore(self, name: str, /, **fields: Unpack[SemaphoreSettings]) -> None:
        """Register a semaphore for guards to name, as in `limit=5`. Its name is its key.

        Registering a name again changes it for later calls, and evicts nobody.
        """
        self._native.register_semaphore(text(name, "a semaphore's name"), encode(fields))

    def resume(self, paused: str) -> Call:
        """Prepare a call that takes up a paused run: its locks and slots again, and no more."""
        return Call(self._native.resume(text(paused, "paused")), {}, NO_OPTIONS)

    @blocking
    def ping(self) -> Asked[None]:
        """Check that the store answers."""
        return Asked(self._ask("ping"), nothing)

    @blocking
    def close(self) -> Asked[None]:
        """Wait until the store has heard of every dropped permit and cancelled call.

        An ordinary exit does this, but `os._exit` does not. The gate can still be used.
        """
        return Asked(self._ask("close"), nothing)

    @blocking
    def cool_down(self, key: str, length: Duration) -> Asked[None]:
        """Refuse every call that names the rate key for a while, as after an upstream 429."""
        return Asked(self._ask("cool_down", key=key, length=length), nothing)

    @blocking
    def snooze(self, ticket: str, delay: Duration) -> Asked[bool]:
        """Say when a ticket will be back, so that it is not passed over. False if it has ended."""
        return Asked(self._ask("snooze", ticket=ticket, delay=delay), bool)

    @blocking
    def line(self, ticket: str) -> Asked[Line | None]:
        """Give the line that a ticket was issued in, if the store has it."""
        return Asked(self._ask("line", ticket=ticket), lambda line: line and build(Line, line))

    @blocking
    def cancel(self, ticket: str) -> Asked[bool]:
        """End a ticket without running it or failing the chain. False if it had ended."""
        return Asked(self._ask("cancel", ticket=ticket), bool)

    @blocking
    def cancel_as_failed(self, ticket: str) -> Asked[bool]:
        """End a ticket as failed, without running it. False if it had ended."""
        return Asked(self._ask("cancel_as_failed", ticket=ticket), bool)

    @blocking
    def cancel_paused(self, paused: str) -> Asked[bool]:
        """End a paused run as a failure. False if it had ended."""
        return Asked(self._ask("cancel_paused", paused=paused), bool)

    ping_async = async_twin(ping)
    close_async = async_twin(close)
    cool_down_async = async_twin(cool_down)
    snooze_async = async_twin(snooze)
    line_async = async_twin(line)
    cancel_async = async_twin(cancel)
    cancel_as_failed_async = async_twin(cancel_as_failed)
    cancel_paused_async = async_twin(cancel_paused)

"""The right to run, and how it ends."""

import functools
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Self

from tollgate import _native
from tollgate._asyncio import cover, wait_async
from tollgate._base_errors import InvalidInput
from tollgate._data import binary, request
from tollgate._errors import ending_of
from tollgate._records import build
from tollgate._results import (
    Finish,
    ObservedRefusal,
    Verdict,
    Window,
    objection_fields,
    read_windows,
)
from tollgate._tokens import Paused
from tollgate._waiting import Asked, async_twin, blocking, nothing, wait
from tollgate.fields import Duration

_read_finish = functools.partial(build, Finish)


class Permit:
    """The right to run. Its leases are renewed for as long as it lasts.

    A `with` or `async with` block ends it: in success if the block returns, and in failure if it
    raises. It is a retry if the block is interrupted, cancelled or timed out, or raises `Retry`.
    Outside a block, end it yourself. One that is only dropped counts as a retry.

    If the lease is lost, an `async with` block is cancelled, and a `with` block runs on. Both then
    raise `LeaseLost`, unless the guard has `on_lost="continue"`.
    """

    __slots__ = ("_cover", "_native")
    _cover: AbstractAsyncContextManager[None]

    def __init__(self, native: _native.Permit) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<Permit owner={self.owner!r} fence={self.fence} bucket={self.bucket!r}>"

    def _fact(self, name: str) -> Any:
        return self._native.facts()[name]

    @property
    def fence(self) -> int | None:
        """The fencing token of the guard's first lock, which rises with each grant of its key.

        Have the guarded resource refuse a write whose token is lower than one that it has seen.
        """
        return self._native.fence()

    def fence_of(self, key: str) -> int | None:
        """Give the fencing token of the guard's lock on `key`."""
        fence: int | None = self._native.ask(request("fence_of", key=key))
        return fence

    @property
    def lost(self) -> bool:
        """Whether the hold has ended early. Ask before each step that must not overlap."""
        return self._native.is_lost()

    @property
    def time_left(self) -> float | None:
        """The seconds until somebody else may be admitted, unless the lease is renewed."""
        return self._native.time_left()

    @property
    def owner(self) -> str:
        """What to give a nested call's `owner`, so that it may enter these locks."""
        return str(self._fact("owner"))

    @property
    def bucket(self) -> str | None:
        """The name of the period's bucket, such as `2026-05-15`."""
        bucket: str | None = self._fact("bucket")
        return bucket

    @property
    def windows(self) -> tuple[Window, ...]:
        """Every window of the guard, as it stood just after admission."""
        return read_windows(self._fact("windows"))

    @property
    def degraded(self) -> bool:
        """Whether the store gave no verdict and the guard allowed the call anyway."""
        return bool(self._fact("degraded"))

    @property
    def resumed(self) -> bool:
        """Whether it takes up a paused run."""
        return bool(self._fact("resumed"))

    @property
    def would_refuse(self) -> Verdict | None:
        """The refusal that an observed rule would have given, had it been enforced.

        Unlike a refusal from `Call.check` it is true, so `if permit.would_refuse:` finds it.
        """
        refusal = self._fact("would_refuse")
        return None if refusal is None else ObservedRefusal(**objection_fields(refusal))

    def set_note(self, note: str) -> None:
        """Give the run a note of 1 to 1,024 bytes, for its guard's history."""
        self._native.ask(request("set_note", note=note))

    def set_exit_code(self, code: int) -> None:
        """Give the run an exit code, for its guard's history."""
        self._native.ask(request("set_exit_code", code=code))

    def set_result(self, result: str | bytes) -> None:
        """Give the run's success a result of up to 64 KiB, which a `once` hands to later skips."""
        self._native.ask(request("set_result", result=binary(result, "result")))

    @blocking
    def settle(self, key: str, actual: int) -> Asked[None]:
        """Correct the cost that was charged to the rate limit on `key`, up or down, once."""
        return Asked(self._native.ask(request("settle", key=key, actual=actual)), nothing)

    @blocking
    def succeed(self) -> Asked[Finish]:
        """End in success: the period or `once` is marked done, and the line advances."""
        return Asked(self._native.ask(request("succeed")), _read_finish)

    @blocking
    def fail(self) -> Asked[Finish]:
        """End in failure: the period stays open, and the ticket fails."""
        return Asked(self._native.ask(request("fail")), _read_finish)

    @blocking
    def retry(self) -> Asked[Finish]:
        """End for another attempt: the period stays open, and the ticket keeps its turn."""
        return Asked(self._native.ask(request("retry")), _read_finish)

    @blocking
    def pause(self, max: Duration) -> Asked[Paused]:
        """Free the locks and slots, and keep the bucket and the turn for up to `max`.

        Any process can give the result to `Gate.resume`.
        """
        return Asked(self._native.ask(request("pause", max=max)), Paused)

    settle_async = async_twin(settle)
    succeed_async = async_twin(succeed)
    fail_async = async_twin(fail)
    retry_async = async_twin(retry)
    pause_async = async_twin(pause)

    def __enter__(self) -> Self:
        self._native.begin()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        wait(self._native.conclude(ending_of(error)))

    async def __aenter__(self) -> Self:
        self._native.begin()
        try:
            self._cover = cover(self._native)
            await self._cover.__aenter__()
        except BaseException:
            self._native.conclude("retry")
            raise
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            await self._cover.__aexit__(kind, error, traceback)
        finally:
            ending = self._native.conclude(ending_of(error))
            # A coroutine that is being closed may not wait. The ending goes ahead all the same.
            if kind is not GeneratorExit:
                await wait_async(ending)


_current: ContextVar[Permit] = ContextVar("tollgate.permit")


class Current:
    """A block in which `current_permit` gives a permit."""

    __slots__ = ("_token",)

    def __init__(self, permit: Permit) -> None:
        self._token = _current.set(permit)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A coroutine that is collected is closed outside its context.
        if kind is not GeneratorExit:
            _current.reset(self._token)


def current_permit() -> Permit:
    """Give the permit of the wrapped function, guarded task or guarded request that is running."""
    permit = _current.get(None)
    if permit is None:
        raise InvalidInput(
            "there is no permit outside a wrapped function, a guarded task or a guarded request; "
            "a block gets its own by `with ... as permit`"
        )
    return permit

"""One request to a gate."""

import functools
from collections.abc import Callable
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any

from tollgate import _native
from tollgate._asyncio import wait_async
from tollgate._base_errors import InvalidInput
from tollgate._data import binary, encode, wrong_type
from tollgate._errors import ending_of
from tollgate._permit import Permit
from tollgate._results import Verdict, read_verdict
from tollgate._waiting import Asked, async_twin, blocking, wait
from tollgate.fields import Duration

_IN_USE = "this call is already in a block; call the guard again for each block"


class Options:
    """What a call has beside its inputs. They are checked once, and can serve many calls."""

    __slots__ = ("fields", "json", "on_wait")

    def __init__(
        self, fields: dict[str, object], on_wait: Callable[[Verdict], object] | None = None
    ) -> None:
        self.fields = fields
        self.on_wait = on_wait
        self.json = encode(fields) if fields else None
        if self.json:
            _native.check_options(self.json)

    def adding(self, **fields: object) -> "Options":
        """Give a copy with more fields."""
        return Options(self.fields | fields, self.on_wait)


NO_OPTIONS = Options({})


@functools.lru_cache(typed=True)
def _only_wait(wait: Duration) -> Options:
    """Checking a wait takes longer than a call in memory does, and most programs have few."""
    return Options({"wait": wait})


class Call:
    """A request that has not been sent, from calling a `Guard` or from `Gate.resume`.

    In `with` or `async with` it takes every rule, and gives a `Permit` for the block. Otherwise it
    takes nothing, and raises `Refused`, `Rejected`, `Skipped` or `StoreError`.
    """

    __slots__ = ("_guard", "_inputs", "_is_in_use", "_options", "_permit")
    _permit: Permit

    def __init__(self, guard: _native.Guard, inputs: dict[str, Any], options: Options) -> None:
        self._guard = guard
        self._inputs = inputs
        self._options = options
        self._is_in_use = False

    def __repr__(self) -> str:
        return f"<Call {self._inputs!r}>"

    # Hidden, so that a type checker still finds the slip.
    if not TYPE_CHECKING:

        def __call__(self, *_):
            raise InvalidInput("to decorate a function, write @guard.wraps")

    def _with(self, options: Options) -> "Call":
        return Call(self._guard, self._inputs, options)

    def wait(self, wait: Duration | None) -> "Call":
        """Give a call that waits for this long, or `"forever"`. None keeps each rule's own wait."""
        if self._options is NO_OPTIONS and isinstance(wait, (int, float, str, timedelta)):
            return self._with(_only_wait(wait))
        return self._with(self._options.adding(wait=wait))

    def priority(self, head_start: Duration | None) -> "Call":
        """Give a call that is served as if it had come this much earlier, by up to a day."""
        return self._with(self._options.adding(priority=head_start))

    def ticket(self, ticket: str) -> "Call":
        """Give a call that presents this ticket to the guard's ordered lock or `latest`."""
        return self._with(self._options.adding(ticket=ticket))

    def fingerprint(self, fingerprint: str | bytes) -> "Call":
        """Give a call that a `once` rejects if its key has been used with another fingerprint."""
        return self._with(self._options.adding(fingerprint=binary(fingerprint, "fingerprint")))

    def owner(self, owner: str) -> "Call":
        """Give a call that may enter the locks of the permit that has this `owner`."""
        return self._with(self._options.adding(owner=owner))

    def label(self, label: str) -> "Call":
        """Give a call that goes by this name in the status, in objections and in its history."""
        return self._with(self._options.adding(label=label))

    def on_wait(self, report: Callable[[Verdict], object]) -> "Call":
        """Give a call that reports what it waits for, at once and then about each second."""
        if not callable(report):
            raise wrong_type("on_wait", "a function", report)
        return self._with(Options(self._options.fields | {"reports": True}, report))

    @blocking
    def check(self) -> Asked[Verdict]:
        """Give the verdict that the call would get now. It takes nothing and does not wait."""
        return Asked(self._guard.check(self._inputs, self._options.json), read_verdict)

    check_async = async_twin(check)

    def acquire(self) -> Permit:
        """Take every rule, and give a permit for the caller to end."""
        return self._wait_for_permit(self._guard.acquire(self._inputs, self._options.json))

    def _wait_for_permit(self, first: Any) -> Permit:
        while type(answer := wait(first)) is dict:
            self._report(answer, first)
        return Permit(answer)

    async def acquire_async(self) -> Permit:
        """Take every rule, and give a permit for the caller to end.

        If it is cancelled, it leaves every line and frees whatever it took.
        """
        first = self._guard.acquire(self._inputs, self._options.json)
        while type(answer := await wait_async(first)) is dict:
            self._report(answer, first)
        return Permit(answer)

    def _report(self, refusal: dict[str, Any], operation: _native.Operation) -> None:
        assert self._options.on_wait is not None
        try:
            self._options.on_wait(read_verdict(refusal))
        except BaseException:
            operation.cancel()
            raise

    # These two call as little as they can, since Python's calls are most of what a rate costs.

    def __enter__(self) -> Permit:
        if self._is_in_use:
            raise InvalidInput(_IN_USE)
        self._is_in_use = True
        try:
            first = self._guard.acquire(self._inputs, self._options.json)
            is_admitted = type(first) is _native.Permit
            self._permit = permit = Permit(first) if is_admitted else self._wait_for_permit(first)
        except BaseException:
            self._is_in_use = False
            raise
        return permit

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        native, self._is_in_use = self._permit._native, False
        if ending := native.conclude("success" if error is None else ending_of(error)):
            wait(ending)

    async def __aenter__(self) -> Permit:
        if self._is_in_use:
            raise InvalidInput(_IN_USE)
        self._is_in_use = True
        try:
            self._permit = await self.acquire_async()
            return await self._permit.__aenter__()
        except BaseException:
            self._is_in_use = False
            raise

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        permit, self._is_in_use = self._permit, False
        await permit.__aexit__(kind, error, traceback)

"""Waiting on asyncio's event loop, and cancelling work whose lease is lost."""

import asyncio
import contextlib
import contextvars
import functools
import os
from types import TracebackType
from typing import Any
from weakref import WeakKeyDictionary

from tollgate import _native
from tollgate._base_errors import Error
from tollgate._listener import Listener

_listeners: WeakKeyDictionary[asyncio.AbstractEventLoop, Listener] = WeakKeyDictionary()
os.register_at_fork(after_in_child=_listeners.clear)


def _listener_of(loop: asyncio.AbstractEventLoop) -> Listener:
    listener = _listeners.get(loop)
    if listener is None:
        listener = Listener()
        # In a context of its own, or it would keep the first caller's variables for good.
        contextvars.Context().run(loop.add_reader, listener.bell.fileno(), listener.hear)
        _listeners[loop] = listener
    return listener


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


async def wait_async(answer: Any) -> Any:
    """Give the next answer if this is an operation, which is cancelled if the task is."""
    if type(answer) is not _native.Operation:
        return answer
    try:
        return await _next_answer(answer)
    except BaseException:
        answer.cancel()
        raise


async def _next_answer(operation: _native.Operation) -> Any:
    loop = asyncio.get_running_loop()
    listener = _listener_of(loop)
    number = listener.new_number()
    try:
        while True:
            rung = loop.create_future()
            answer = listener.poll(operation, number, functools.partial(_wake, rung))
            if answer is not operation:
                return answer
            await rung
    finally:
        listener.forget(number)


class Interruptible:
    """A block that a callback can cancel, and that then raises the callback's error."""

    def __init__(self) -> None:
        # A timeout knows how to cancel one block without swallowing anyone else's cancellation.
        self._timeout = asyncio.timeout(None)
        self._cause: Exception | None = None

    def interrupt(self, cause: Exception) -> None:
        """Cancel the block. Call it once at most, while the block runs."""
        self._cause = cause
        self._timeout.reschedule(0)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            assert self._cause is not None
            raise self._cause from error


class Cover(Interruptible):
    """A block that is cancelled if a permit's lease is lost, and then raises `LeaseLost`."""

    def __init__(self, watch: _native.Operation) -> None:
        super().__init__()
        self._watch = watch
        self._listener = _listener_of(asyncio.get_running_loop())
        self._number = self._listener.new_number()

    def _look(self) -> None:
        try:
            self._listener.poll(self._watch, self._number, self._look)
        except Error as loss:
            self._listener.forget(self._number)
            self.interrupt(loss)

    async def __aenter__(self) -> None:
        await super().__aenter__()
        self._look()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._listener.forget(self._number)
        self._watch.cancel()
        await super().__aexit__(kind, error, traceback)


def cover(permit: _native.Permit) -> contextlib.AbstractAsyncContextManager[None]:
    """Give a `Cover`, or a block that does nothing if no loss could stop the work."""
    watch = permit.watch()
    return _UNCOVERED if watch is None else Cover(watch)


_UNCOVERED = contextlib.nullcontext()

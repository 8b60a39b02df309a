"""Waiting for the bridge in blocking code, and making a blocking and an async method of one."""

import functools
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from tollgate._asyncio import wait_async
from tollgate._native import Operation

P = ParamSpec("P")
T = TypeVar("T")


def wait(answer: Any) -> Any:
    """Give the next answer if this is an operation, which is cancelled by any interruption."""
    if type(answer) is not Operation:
        return answer
    try:
        return next_answer(answer)
    except BaseException:
        answer.cancel()
        raise


def next_answer(operation: Operation) -> Any:
    """Wait for an operation, which can be waited for again after an interruption."""
    if "gevent" in sys.modules and _shares_its_thread():
        from tollgate import _gevent

        return _gevent.wait(operation)
    return operation.block(threading.get_ident() == threading.main_thread().ident)


def _shares_its_thread() -> bool:
    import gevent.monkey

    is_spawned = isinstance(gevent.getcurrent(), gevent.Greenlet)
    return is_spawned or gevent.monkey.is_module_patched("socket")


class Asked(NamedTuple, Generic[T]):
    """A request that has been made, and how to read its answer."""

    answer: Any
    read: Callable[[Any], T]


def nothing(_: object) -> None:
    """Read an answer that says nothing."""


def blocking(ask: Callable[P, Asked[T]]) -> Callable[P, T]:
    """Make a method wait for the answer to its request."""

    @functools.wraps(ask)
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        answer, read = ask(*args, **kwargs)
        return read(wait(answer))

    return method


def async_twin(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make the coroutine that does what a `blocking` method does."""
    ask: Callable[P, Asked[T]] = vars(method)["__wrapped__"]

    @functools.wraps(ask)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        answer, read = ask(*args, **kwargs)
        return read(await wait_async(answer))

    twin.__name__ += "_async"
    twin.__qualname__ += "_async"
    return twin

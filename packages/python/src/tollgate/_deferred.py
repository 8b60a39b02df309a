"""Refusing functions whose work would be done after they had returned, and so with no permit."""

import inspect
from collections.abc import Callable
from types import CoroutineType
from typing import TypeVar

from tollgate._base_errors import InvalidInput

T = TypeVar("T")


def refuse_generator(function: Callable[..., object]) -> None:
    """Fail for a generator function, even behind a decorator such as `contextmanager`."""
    inner = inspect.unwrap(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise InvalidInput("a generator would run after its permit had ended; use `with` inside it")


def finished(result: T) -> T:
    """Give what blocking work has returned, unless that is a coroutine."""
    if isinstance(result, CoroutineType):
        result.close()
        raise InvalidInput(
            "the function returned a coroutine, which would run after its permit had ended; "
            "put `wraps` directly on an `async def`, or use `asyncio.run` in a task"
        )
    return result

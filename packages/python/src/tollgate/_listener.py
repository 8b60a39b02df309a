"""One bell for all the operations of an event loop, however many are waiting."""

import itertools
from collections.abc import Callable
from typing import Any

from tollgate._native import Bell, Operation


class Listener:
    """Calls back those who wait, when the loop finds the bell readable."""

    def __init__(self) -> None:
        self.bell = Bell()
        self._numbers = itertools.count()
        self._callbacks: dict[int, Callable[[], object]] = {}

    def new_number(self) -> int:
        """Give a number by which to know an operation."""
        return next(self._numbers)

    def poll(self, operation: Operation, number: int, callback: Callable[[], object]) -> Any:
        """Give the operation's answer, or else itself and call back when there may be one."""
        self._callbacks[number] = callback
        return operation.poll(self.bell, number)

    def forget(self, number: int) -> None:
        """Stop listening for an operation."""
        self._callbacks.pop(number, None)

    def hear(self) -> None:
        """Call back for each operation that has rung."""
        for number in self.bell.take_rung():
            if callback := self._callbacks.pop(number, None):
                callback()

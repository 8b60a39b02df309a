"""Waiting on gevent's hub, so that the other greenlets go on."""

import os
from typing import Any
from weakref import WeakKeyDictionary

import gevent
from gevent.event import Event
from gevent.hub import Hub

from tollgate._listener import Listener
from tollgate._native import Operation

_READABLE = 1


class _HubListener(Listener):
    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self.watcher = hub.loop.io(self.bell.fileno(), _READABLE)
        self.waiting = 0

    def wait(self, operation: Operation) -> Any:
        number, rung = self.new_number(), Event()
        self.waiting += 1
        try:
            # Only while somebody waits, since a watcher keeps the hub from ever finishing.
            if self.waiting == 1:
                self.watcher.start(self.hear)
            while (answer := self.poll(operation, number, rung.set)) is operation:
                rung.wait()
                rung.clear()
            return answer
        finally:
            self.forget(number)
            self.waiting -= 1
            if self.waiting == 0:
                self.watcher.stop()


_listeners: WeakKeyDictionary[Hub, _HubListener] = WeakKeyDictionary()


def _leave_the_parents_bells() -> None:
    for listener in _listeners.values():
        listener.watcher.stop()
    _listeners.clear()


os.register_at_fork(after_in_child=_leave_the_parents_bells)


def wait(operation: Operation) -> Any:
    """Give the operation's next answer."""
    hub = gevent.get_hub()
    if hub not in _listeners:
        _listeners[hub] = _HubListener(hub)
    return _listeners[hub].wait(operation)

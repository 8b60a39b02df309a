"""Forks again and again, with a permit out and with other threads in the middle of calls."""

import asyncio
import os
import sys
import threading
import warnings

import tollgate

warnings.simplefilter("ignore", DeprecationWarning)
gate = tollgate.Gate()
locked = gate.guard("locked", lock="{key}")


def in_a_child(work):
    if (child := os.fork()) == 0:
        work()
        # An ordinary exit, which gives back all that this process holds.
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0


def use_the_gate():
    async def in_asyncio():
        async with locked(key="child"):
            pass

    with locked(key="child"):
        pass
    asyncio.run(in_asyncio())


def leave_the_parents_permit_alone():
    use_the_gate()
    assert parents.lost
    parents.succeed()
    assert not locked(key="parent").check()


def keep_busy(key):
    while not done.is_set():
        with locked(key=key):
            pass


in_a_child(use_the_gate)
use_the_gate()

parents, done = locked(key="parent").acquire(), threading.Event()
threads = [threading.Thread(target=keep_busy, args=[key], daemon=True) for key in "ab"]
for thread in threads:
    thread.start()
for _ in range(10):
    in_a_child(leave_the_parents_permit_alone)
in_a_child(lambda: (use_the_gate(), in_a_child(use_the_gate)))
done.set()
for thread in threads:
    thread.join()
assert parents.succeed() == tollgate.Finish(recorded=True, store_error=None, lease_lost=None)

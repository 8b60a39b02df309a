"""Crowds of asyncio waits that are cancelled."""

import asyncio
import os
import random

import pytest
import uvloop

from support import holders, until, until_async, waiters

loops = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


def descriptors():
    return len(os.listdir("/proc/self/fd"))


@loops
def test_a_thousand_cancelled_waits_leave_nothing_behind(run, open_gate, any_url):
    gate = open_gate(any_url)
    locked = gate.guard("locked", lock={"key": "k", "ttl": "1h", "wait": "forever"})

    async def work():
        async with locked():
            raise AssertionError("it was admitted")

    async def main():
        async with locked():
            before = descriptors()
            tasks = [asyncio.create_task(work()) for _ in range(1_000)]
            await until_async(lambda: waiters(gate) == 1_000)
            assert descriptors() < before + 100
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)
        return tasks

    # The tasks are kept, so that only their cancellation can have cleaned up.
    _tasks = run(main())
    gate.close()
    assert (holders(gate), waiters(gate)) == (0, 0)


@loops
def test_a_wait_that_wins_as_it_is_cancelled_gives_its_permit_back(run, open_gate, any_url):
    gate, seeded = open_gate(any_url), random.Random(1)
    locked = gate.guard("locked", lock={"key": "k", "ttl": "1h", "wait": "forever"})

    async def work():
        async with locked():
            await asyncio.sleep(0)

    async def main():
        tasks = []
        for _ in range(100):
            # A leaked permit would keep this waiting for an hour.
            async with locked():
                tasks.append(asyncio.create_task(work()))
                await asyncio.sleep(seeded.choice([0, 0.002]))
            for _ in range(seeded.randrange(4)):
                await asyncio.sleep(seeded.choice([0, 0.001]))
            tasks[-1].cancel()
        await asyncio.wait(tasks)
        return tasks

    assert any(task.cancelled() for task in run(main()))
    until(lambda: holders(gate) + waiters(gate) == 0)


@loops
def test_event_loops_that_have_ended_keep_no_descriptors(run, redis_gate):
    run(redis_gate.ping_async())
    before = descriptors()
    for _ in range(200):
        run(redis_gate.ping_async())
    assert descriptors() < before + 100

"""How `with` and `async with` blocks end their permits."""

import asyncio
import gc
import threading

import pytest

import tollgate
from support import holders, until, until_async, waiters


class Timeout(TimeoutError):
    pass


ENDINGS = [
    (None, "ticket_done"),
    (ValueError(), "ticket_failed"),
    (ExceptionGroup("", [ValueError(), Timeout()]), "ticket_failed"),
    (tollgate.Retry(), None),
    (KeyboardInterrupt(), None),
    (SystemExit(), None),
    (asyncio.CancelledError(), None),
    (Timeout(), None),
    (ExceptionGroup("", [tollgate.Retry(), Timeout()]), None),
]


@pytest.fixture
def turn(gate):
    """A call whose next verdict shows how its last block ended."""
    post = gate.guard("post", ordered_lock="line")
    ticket = post.issue()
    post.issue()
    return post().ticket(ticket)


@pytest.fixture
def locked(gate):
    return gate.guard("locked", lock={"key": "k", "ttl": 60})


@pytest.mark.parametrize(("error", "reason"), ENDINGS, ids=repr)
def test_what_a_block_raises_decides_its_ending(turn, error, reason):
    raised = None
    try:
        with turn:
            if error:
                raise error
    except BaseException as caught:
        raised = caught
    assert (raised, turn.check().reason) == (error, reason)


@pytest.mark.parametrize(("error", "reason"), ENDINGS, ids=repr)
def test_so_it_does_in_asyncio(turn, error, reason):
    async def main():
        try:
            async with turn:
                if error:
                    raise error
        except BaseException as caught:
            return caught

    assert (asyncio.run(main()), turn.check().reason) == (error, reason)


def test_a_skip_raises_and_the_block_does_not_run(gate, clock):
    daily, runs = gate.guard("daily", period={"key": "report", "every": "day"}), []
    with daily() as permit:
        runs.append(permit.bucket)
    with pytest.raises(tollgate.Skipped), daily():
        runs.append("again")
    clock.advance("1d")
    with daily() as permit:
        runs.append(permit.bucket)
    assert runs == ["2030-05-15", "2030-05-16"]


def test_a_refusal_says_when_to_come_back(gate, clock):
    api = gate.guard("api", rate_limit={"key": "api", "limits": "5/s, 1/min"})
    with api():
        clock.advance(20.5)
    with pytest.raises(tollgate.Refused) as refusal, api():
        pass
    assert refusal.value.retry_after == 39.5
    assert refusal.value.window == tollgate.Window(
        key="api", every="minute", algorithm="fixed", limit=1, remaining=0, reset_after=39.5
    )


def test_a_permit_that_is_dropped_is_a_retry(turn):
    turn.acquire()
    gc.collect()
    until(turn.check)


def test_a_thread_runs_on_after_a_loss_and_is_told_at_the_end(locked, clock):
    steps = []
    with pytest.raises(tollgate.LeaseLost) as loss, locked() as permit:
        clock.advance(600)
        steps.append(permit.lost)
        clock.jump(61)
        steps.append(permit.lost)
    assert (steps, loss.value.reason) == ([False, True], "expired")


def test_the_works_own_error_is_not_hidden_by_a_loss(locked, clock):
    with pytest.raises(KeyError), locked():
        clock.jump(61)
        raise KeyError


def test_async_work_is_cancelled_by_a_loss(gate, locked, clock):
    async def main():
        with pytest.raises(tollgate.LeaseLost) as loss:
            async with locked():
                await gate.release_async("k")
                clock.advance(20)
                await asyncio.Event().wait()
        assert loss.value.reason == "revoked"
        assert asyncio.current_task().cancelling() == 0

    asyncio.run(main())
    assert holders(gate) == 0


def test_a_cancellation_that_meets_a_loss_is_not_swallowed(locked, clock):
    async def work():
        async with locked():
            clock.jump(61)
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(work())


def test_a_call_serves_one_block_at_a_time(gate):
    call = gate.guard("pool", semaphore={"key": "k", "limit": 5})()
    with call, pytest.raises(tollgate.InvalidInput, match="already in a block"), call:
        pass
    with call:
        assert holders(gate) == 1
    assert holders(gate) == 0


def test_a_waiting_call_reports_its_place(gate, locked):
    holder, reports = locked().acquire(), []

    def report(verdict):
        reports.append((verdict.reason, verdict.place))
        holder.succeed()

    with locked().wait("forever").on_wait(report):
        assert reports == [("lock_held", 1)]


def test_a_report_that_raises_ends_the_wait(gate, locked):
    with locked(), pytest.raises(ZeroDivisionError) as kept:
        locked().wait("forever").on_wait(lambda _: 1 / 0).acquire()
    until(lambda: waiters(gate) + holders(gate) == 0)
    assert kept.value


def test_the_manual_clock_ends_a_wait(gate, locked, clock):
    async def main():
        waiting = asyncio.create_task(locked().wait(30).acquire_async())
        await until_async(lambda: waiters(gate))
        clock.advance(30)
        with pytest.raises(tollgate.Refused):
            await waiting

    with locked():
        asyncio.run(main())


def test_threads_and_event_loops_share_one_gate(open_gate, any_url):
    locked = open_gate(any_url).guard("locked", lock={"key": "k", "wait": "forever"})
    steps = []

    def in_a_thread():
        for _ in range(20):
            with locked() as permit:
                steps.append(permit.fence)
                threading.Event().wait(0.001)
                steps.append(permit.fence)

    async def in_a_task():
        for _ in range(10):
            async with locked() as permit:
                steps.append(permit.fence)
                await asyncio.sleep(0.001)
                steps.append(permit.fence)

    async def in_a_loop():
        await asyncio.gather(in_a_task(), in_a_task())

    async def main():
        await asyncio.gather(
            asyncio.to_thread(in_a_thread),
            asyncio.to_thread(in_a_thread),
            asyncio.to_thread(asyncio.run, in_a_loop()),
            in_a_loop(),
        )

    asyncio.run(main())
    assert steps == sorted(steps)
    assert len(set(steps)) == 80


def test_an_outage_is_a_store_error_unless_the_guard_allows_it(own_redis):
    gate = tollgate.Gate(own_redis.url.replace("//", "//:hunter2@"), store_timeout=0.2)
    rate = {"key": "api", "limits": "5/s"}
    own_redis.order("kill")
    with pytest.raises(tollgate.StoreError) as error, gate.guard("strict", rate_limit=rate)():
        pass
    assert error.value.transient
    assert "hunter2" not in f"{error.value!r} {vars(error.value)} {gate!r}"
    with gate.guard("lenient", rate_limit=rate, on_store_error="allow")() as permit:
        assert permit.degraded

"""What the shared scenarios cannot say of controls and histories."""

import asyncio
import pickle
from datetime import UTC, datetime, timedelta

import pytest

import tollgate


def test_a_control_on_an_unused_key_is_a_warning(gate, caplog):
    gate.register_semaphore("pool", limit=2)
    with gate.guard("pay", lock="bank")():
        for key in ["bank", "pool", "bnak"]:
            gate.suspend(key)
        gate.set_override("po\nol", 1)
    assert [record.tollgate["key"] for record in caplog.records] == ["bnak", "po\nol"]
    assert r'nothing is using its key; check the spelling (key "po\nol")' in caplog.text
    assert len(gate.controls()) == 4


def test_a_control_on_an_idle_key_of_a_guard_is_no_warning(gate, caplog):
    gate.guard("pay", lock="stripe")
    gate.suspend("stripe")
    assert caplog.records == []


def test_a_cool_down_on_an_unused_key_is_a_warning(gate, caplog):
    gate.guard("fixed", rate_limit={"key": "stripe", "limits": "3/s"})
    gate.guard("each", rate_limit={"key": "tenant:{id}", "limits": "3/s"})
    for key in ["stripe", "tenant:7", "strpie"]:
        gate.cool_down(key, 5)
    assert [record.tollgate["key"] for record in caplog.records] == ["strpie"]
    assert len(gate.status().keys) == 3


def test_what_an_observed_rule_would_refuse_is_a_verdict_that_is_true(gate):
    watched = gate.guard("g", semaphore={"key": "s", "limit": 1, "observe": True})
    with watched() as first, watched() as second:
        assert isinstance(second.would_refuse, tollgate.Verdict)
        assert (bool(first.would_refuse), bool(second.would_refuse)) == (False, True)


def test_a_refusal_carries_its_control_across_processes(gate, clock):
    control = gate.suspend("bank", lasting=timedelta(hours=1), why="their outage")
    assert control.set_at == datetime(2030, 5, 15, 12, tzinfo=UTC)
    pay = gate.guard("pay", lock="bank")
    with pytest.raises(tollgate.Refused) as raised:
        pay().acquire()
    refusal = pickle.loads(pickle.dumps(raised.value))
    assert (refusal.control, refusal.retry_after) == (control, 3600)
    clock.advance("1h")
    assert pay().check()


def test_a_drain_can_be_cancelled(gate):
    async def main():
        async with gate.guard("pay", lock="bank")():
            await gate.suspend_async("bank")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(gate.drain_async("bank"), 0.05)
        return await gate.drain_async("bank")

    assert asyncio.run(main())
    assert len(gate.controls()) == 1


def test_a_period_is_overdue_from_its_due_until_its_success(gate, clock):
    report = gate.guard("report", period={"key": "report", "every": "day", "due": "6h"})
    with report():
        pass
    clock.advance("17h")
    assert (gate.overdue(), report.due().overdue) == ((), False)
    clock.advance("2h")
    [late] = gate.overdue()
    assert (late.bucket, late.due_at.hour, late.age) == ("2030-05-16", 6, 3600)
    with report():
        assert gate.overdue()
    assert not gate.overdue()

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
        gate.override("po\nol", 1)
    assert [record.tollgate["key"] for record in caplog.records] == ["bnak", "po\nol"]
    assert r'nothing is using its key; check the spelling (key "po\nol")' in caplog.text
    assert len(gate.controls()) == 4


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

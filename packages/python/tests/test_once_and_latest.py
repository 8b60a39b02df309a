"""What is Python's own about `once` and `latest`. The shared scenarios have the rules."""

import asyncio
import pickle

import pytest

import tollgate
from support import PATIENCE, until_async, waiters


@pytest.mark.parametrize("result", [b"\xff\x00", "thé", b""])
def test_a_result_comes_back_as_bytes(gate, result):
    pay = gate.guard("pay", once={"key": "pay", "retain": "1d"})
    with pay().fingerprint(b"\xfe") as permit:
        permit.set_result(result)
    with pytest.raises(tollgate.Skipped) as skip:
        pay().fingerprint(b"\xfe").acquire()
    expected = result.encode() if isinstance(result, str) else result
    assert pickle.loads(pickle.dumps(skip.value)).result == pay().check().result == expected
    assert gate.status().keys[0].once.done


def test_a_result_or_fingerprint_of_another_type_is_refused(gate):
    pay = gate.guard("pay", once={"key": "pay", "retain": "1d"})
    with pytest.raises(tollgate.InvalidInput, match="fingerprint"):
        pay().fingerprint(7)
    with pay() as permit, pytest.raises(tollgate.InvalidInput, match="result"):
        permit.set_result({"id": 7})


def test_a_wrapped_function_may_take_a_ticket_or_make_its_own_request(gate):
    index = gate.guard("index", latest="doc:{doc}")
    plain = index.wraps(lambda doc: doc)
    with_ticket = index.wraps(lambda doc, ticket=None: doc)
    older = index.issue(doc=1)
    assert gate.status().keys[0].latest.newest == older
    assert (plain(1), with_ticket(1), with_ticket(1, index.issue(doc=1))) == (1, 1, 1)
    with pytest.raises(tollgate.Skipped, match="superseded"):
        with_ticket(1, older)


def test_a_newer_request_cancels_an_async_block(gate, clock):
    deploy = gate.guard("deploy", latest={"key": "deploy", "stop_older": True})

    async def be_superseded():
        async with deploy():
            await deploy.issue_async()
            clock.advance(2)
            await asyncio.sleep(PATIENCE)

    with pytest.raises(tollgate.LeaseLost) as lost:
        asyncio.run(be_superseded())
    assert lost.value.reason == "superseded"


def test_a_cancelled_wait_takes_its_request_back(gate):
    index = gate.guard("index", latest={"key": "doc", "debounce": "1h"})
    older = index.issue()

    async def give_up():
        waiting = asyncio.create_task(index().acquire_async())
        await until_async(lambda: waiters(gate) == 1)
        waiting.cancel()
        await until_async(lambda: gate.status().keys[0].latest.newest == older)

    asyncio.run(give_up())
    assert index().ticket(older).check().reason == "debouncing"

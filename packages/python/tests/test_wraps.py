"""A guard as a decorator."""

import asyncio
import contextlib
import functools
import inspect
from types import SimpleNamespace

import pytest

import tollgate
from support import holders, until_async, waiters


@pytest.fixture
def refund(gate):
    return gate.guard("refund", lock="order:{order_id}")


def held(gate):
    return [key.key for key in gate.status().keys if key.holder_count]


def test_inputs_come_from_the_arguments_by_name(gate, refund):
    @refund.wraps
    def pay_out(amount, order_id=7, *, note=""):
        """Pays."""
        return amount, held(gate)

    assert pay_out(5, 1) == (5, ["order:1"])
    assert pay_out(order_id=2, amount=5, note="x") == (5, ["order:2"])
    assert pay_out(5) == (5, ["order:7"])
    assert (pay_out.__name__, pay_out.__doc__, held(gate)) == ("pay_out", "Pays.", [])


def test_a_dotted_input_is_an_attribute_or_an_item(gate):
    class Shop:
        name = "north"

        @gate.guard("ship", lock="{self.name}:{order.id}").wraps
        def ship(self, order):
            return held(gate)

    assert Shop().ship(SimpleNamespace(id=1)) == ["north:1"]
    assert Shop().ship({"id": 2}) == ["north:2"]
    with pytest.raises(tollgate.InvalidInput, match=r"'order\.id' is missing"):
        Shop().ship({})


def test_a_coroutine_holds_its_permit_until_it_returns(gate, refund):
    @refund.wraps(wait="forever")
    async def pay_out(order_id, go):
        await go.wait()
        return tollgate.current_permit().fence

    async def main():
        go = asyncio.Event()
        both = asyncio.gather(pay_out(1, go), pay_out(1, go))
        await until_async(lambda: (holders(gate), waiters(gate)) == (1, 1))
        go.set()
        return await both

    first, second = asyncio.run(main())
    assert first < second
    assert inspect.iscoroutinefunction(pay_out)


def test_the_current_permit_is_the_innermost(refund):
    @refund.wraps
    def pay_out(order_id):
        if order_id == 1:
            pay_out(2)
        assert tollgate.current_permit().fence_of(f"order:{order_id}")

    pay_out(1)
    with pytest.raises(tollgate.InvalidInput, match="no permit outside"):
        tollgate.current_permit()


def test_an_ordered_function_takes_its_ticket(gate):
    post, posted = gate.guard("post", ordered_lock="account:{account}"), []

    @post.wraps
    def apply(account, ticket):
        posted.append(ticket.number)

    first, second = post.issue(account=1), post.issue(account=1)
    with pytest.raises(tollgate.Refused):
        apply(1, second)
    apply(1, first)
    apply(1, ticket=second)
    assert posted == [1, 2]
    with pytest.raises(tollgate.InvalidInput, match="no parameter 'ticket'"):
        post.wraps(lambda account: None)


def test_a_missing_parameter_is_found_when_decorating(refund):
    with pytest.raises(tollgate.InvalidInput, match=r"pay_out\(\) has no parameter 'order_id'"):

        @refund.wraps
        def pay_out(order): ...


def test_work_that_would_outlive_its_permit_is_refused(refund):
    def generator(order_id):
        yield

    async def async_generator(order_id):
        yield

    async def coroutine(order_id): ...

    @functools.wraps(coroutine)
    def hiding_a_coroutine(order_id):
        return coroutine(order_id)

    for function in (generator, async_generator, contextlib.contextmanager(generator)):
        with pytest.raises(tollgate.InvalidInput, match="generator"):
            refund.wraps(function)
    with pytest.raises(tollgate.InvalidInput, match="coroutine"):
        refund.wraps(hiding_a_coroutine)(1)


def test_common_slips_say_what_to_write(refund):
    with pytest.raises(tollgate.InvalidInput, match=r"@guard\.wraps"):
        refund(lambda order_id: None)
    with pytest.raises(tollgate.InvalidInput, match="wait="):
        refund.wraps(5)
    with pytest.raises(tollgate.InvalidInput, match="keywords"):
        refund(42)
    with pytest.raises(tollgate.InvalidInput, match=r"@guard\.wraps"):
        refund(order_id=1)(lambda: None)
    with pytest.raises(tollgate.InvalidInput, match=r"with guard\(\)"), refund:
        pass

"""Both transports of both libraries, against a real server."""

import asyncio
import functools
import gzip
import threading

import httpx
import httpx2
import pytest
from fastapi import FastAPI, Response
from fastapi.responses import StreamingResponse

import tollgate
import tollgate.httpx
import tollgate.httpx2
from support import PATIENCE, holders, listening_socket, until_async, waiters

LIBRARIES = {httpx: tollgate.httpx, httpx2: tollgate.httpx2}


@pytest.fixture
def url(serve):
    app, go = FastAPI(), threading.Event()

    @app.get("/")
    async def answer(status: int = 200, retry_after: str | None = None):
        headers = {"content-encoding": "gzip"} | (
            {"retry-after": retry_after} if retry_after else {}
        )
        return Response(gzip.compress(b'{"tokens": 100}'), status, headers)

    @app.get("/endless")
    async def endless():
        async def chunks():
            yield b"first"
            await until_async(go.is_set)

        return StreamingResponse(chunks())

    yield serve(app)
    go.set()


class Blocking:
    """The blocking client, behind the methods of the async one."""

    def __init__(self, library, guard, **options):
        transport = LIBRARIES[library].GuardTransport(guard, **options)
        self.client = library.Client(transport=transport, timeout=PATIENCE)

    async def get(self, url, stream=False):
        request = self.client.build_request("GET", url)
        return await asyncio.to_thread(self.client.send, request, stream=stream)

    async def close(self, response):
        response.close()


class Async:
    def __init__(self, library, guard, **options):
        transport = LIBRARIES[library].AsyncGuardTransport(guard, **options)
        self.client = library.AsyncClient(transport=transport, timeout=PATIENCE)

    async def get(self, url, stream=False):
        return await self.client.send(self.client.build_request("GET", url), stream=stream)

    async def close(self, response):
        await response.aclose()


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture(params=[Blocking, Async])
def client_of(request, library):
    return functools.partial(request.param, library)


@pytest.fixture
def api(gate):
    return gate.guard("api", rate_limit={"key": "api:{host}", "limits": "2/min"})


def cool_down(gate):
    return gate.status().keys[0].rate_limit.cool_down


def test_a_request_waits_for_its_rate(client_of, gate, clock, api, url):
    async def main():
        client = client_of(api)
        await client.get(url)
        await client.get(url)
        third = asyncio.create_task(client.get(url))
        await until_async(lambda: waiters(gate))
        clock.advance(60)
        return await third

    response = asyncio.run(main())
    [window] = response.extensions["tollgate"].windows
    assert (window.key, window.remaining) == (url.replace("http://", "api:"), 1)
    assert response.json() == {"tokens": 100}


@pytest.mark.parametrize(
    ("query", "seconds"),
    [
        ("status=429&retry_after=30", 30),
        ("status=429&retry_after=soon", 7),
        ("status=429&retry_after=9999", 100),
        ("status=503&retry_after=30", 30),
        ("status=503", None),
    ],
)
def test_an_upstream_refusal_cools_the_key_down(client_of, query, seconds, gate, api, url):
    client = client_of(api, default_cool_down=7, max_cool_down="100s")
    assert asyncio.run(client.get(f"{url}/?{query}")).is_error
    assert cool_down(gate) == seconds


def test_a_request_that_may_not_wait_raises(client_of, gate, url):
    with gate.guard("one", lock="k")(), pytest.raises(tollgate.Refused):
        asyncio.run(client_of(gate.guard("one"), wait=0).get(url))


@pytest.fixture
def tokens(gate):
    return gate.guard("llm", rate_limit={"key": "tokens", "limits": "1000/min", "cost": "{guess}"})


def test_the_real_cost_is_settled(client_of, tokens, url):
    client = client_of(
        tokens,
        inputs=lambda request: {"guess": 800},
        settle=lambda response: {"tokens": response.json()["tokens"]},
    )
    asyncio.run(client.get(url))
    assert tokens(guess=0).check().windows[0].remaining == 900


def test_a_stream_that_is_closed_early_is_settled_by_what_was_read(library, tokens, url):
    transport = LIBRARIES[library].GuardTransport(
        tokens,
        inputs=lambda request: {"guess": 800},
        settle=lambda response: {"tokens": len(response.text)},
    )
    with library.Client(transport=transport).stream("GET", f"{url}/endless") as response:
        assert next(response.iter_bytes()) == b"first"
    assert tokens(guess=0).check().windows[0].remaining == 995


def test_a_client_of_the_other_library_is_told_which_module_to_use(gate, api, url):
    with pytest.raises(tollgate.InvalidInput, match=r"tollgate\.httpx2"):
        httpx2.Client(transport=tollgate.httpx.GuardTransport(api)).get(url)
    assert not gate.status().keys


def test_a_failed_settling_loses_no_response(client_of, tokens, url, caplog):
    client = client_of(tokens, inputs=lambda _: {"guess": 800}, settle=lambda _: {}["usage"])
    assert asyncio.run(client.get(url)).json() == {"tokens": 100}
    assert tokens(guess=0).check().windows[0].remaining == 200
    assert "not settled" in caplog.text


@pytest.mark.parametrize(("free_at_headers", "held"), [(False, 1), (True, 0)])
def test_a_stream_holds_its_slot(client_of, free_at_headers, held, gate, url):
    async def main():
        client = client_of(gate.guard("one", lock="k"), free_at_headers=free_at_headers)
        response = await client.get(f"{url}/endless", stream=True)
        assert holders(gate) == held
        await client.close(response)
        assert holders(gate) == 0

    asyncio.run(main())


def test_a_request_that_gets_no_answer_keeps_the_period_open(client_of, library, gate):
    daily = gate.guard("daily", period={"key": "k", "every": "day"})
    listener, url = listening_socket()
    hang_up = threading.Thread(target=lambda: listener.accept()[0].close())
    hang_up.start()
    with listener, pytest.raises(library.TransportError):
        asyncio.run(client_of(daily).get(url))
    assert daily().check()


def test_a_lost_lease_cancels_an_async_request(library, gate, clock, url):
    client = Async(library, gate.guard("one", lock="k"))

    async def main():
        request = asyncio.create_task(client.get(f"{url}/endless"))
        await until_async(lambda: holders(gate))
        clock.jump(61)
        with pytest.raises(tollgate.LeaseLost):
            await request

    asyncio.run(main())


def test_a_wrong_option_is_named(api):
    for options, name in [
        ({"wiat": 1}, "wiat"),
        ({"wait": "x"}, "wait"),
        ({"settle": 1}, "settle"),
    ]:
        with pytest.raises(tollgate.InvalidInput, match=name):
            tollgate.httpx.GuardTransport(api, **options)

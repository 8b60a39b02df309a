"""The `Idempotency-Key` middleware, around FastAPI under uvicorn."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

import tollgate
from support import PATIENCE, holders, until, until_async, waiters
from tollgate.asgi import IdempotencyMiddleware

HEADERS = {"user": "ann", "idempotency-key": "order-1", "connection": "close"}


@pytest.fixture
def go():
    """Lets a payment's handler finish."""
    go = threading.Event()
    go.set()
    yield go
    go.set()


@pytest.fixture
def charges():
    return []


@pytest.fixture
def app(go, charges):
    app = FastAPI()

    @app.api_route("/pay", methods=["GET", "POST"])
    async def pay(request: Request, status: int = 201, padding: int = 0):
        charges.append(await request.body())
        await until_async(go.is_set)
        receipt = b"\xff charge %d" % len(charges) + b" " * padding
        return Response(receipt, status, {"location": f"/charges/{len(charges)}"})

    @app.post("/stream")
    async def stream():
        async def chunks():
            yield b"first"
            await until_async(go.is_set)
            charges.append(b"")
            yield b"last"

        return StreamingResponse(chunks())

    @app.post("/error")
    async def error():
        charges.append(b"")
        raise RuntimeError("as the test asked")

    return app


def user(request):
    return request.headers.get("user")


@pytest.fixture
def till(app, serve):
    """Gives a client of the application behind the middleware."""

    def till(gate, **options):
        app.add_middleware(IdempotencyMiddleware, gate=gate, caller=user, retain="1d", **options)
        return httpx.Client(base_url=serve(app), timeout=PATIENCE, headers=HEADERS)

    return till


def begin(client, path):
    """Send a payment, and give the connection to hang up."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(str(client.base_url)).port))
    headers = "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
    connection.sendall(f"POST {path} HTTP/1.1\r\nhost: till\r\n{headers}\r\n".encode())
    return connection


def answer(response):
    return response.status_code, response.headers["location"], response.content


def problem(response):
    return response.status_code, response.json()["reason"]


def test_fifty_duplicates_of_which_some_hang_up_give_one_charge(till, shared_gate, go, charges):
    client = till(shared_gate, wait=PATIENCE)
    go.clear()
    first = begin(client, "/pay")
    until(lambda: charges)
    impatient = [first, *(begin(client, "/pay") for _ in range(19))]
    with ThreadPoolExecutor(30) as pool:
        responses = [pool.submit(client.post, "/pay") for _ in range(30)]
        until(lambda: waiters(shared_gate) == 49)
        for connection in impatient:
            connection.close()
        go.set()
    answers = {answer(response.result()) for response in responses}
    assert (answers, len(charges)) == ({(201, "/charges/1", b"\xff charge 1")}, 1)


def test_a_stream_runs_to_its_end_through_a_hang_up(till, gate, go, charges):
    client = till(gate)
    go.clear()
    with begin(client, "/stream") as connection:
        connection.recv(1)
    go.set()
    assert (client.post("/stream").content, len(charges)) == (b"firstlast", 1)


def test_a_handler_outlives_a_server_that_cancels_its_request(app, gate, go, charges):
    middleware = IdempotencyMiddleware(app, gate, caller=user, retain="1d")

    async def pay_twice():
        transport = httpx.ASGITransport(middleware)
        async with httpx.AsyncClient(transport=transport, headers=HEADERS) as client:
            go.clear()
            first = asyncio.create_task(client.post("http://till/pay"))
            await until_async(lambda: charges)
            first.cancel()
            go.set()
            return await client.post("http://till/pay")

    assert (asyncio.run(pay_twice()).status_code, len(charges)) == (201, 1)


@pytest.mark.parametrize(("status", "runs"), [(200, 1), (402, 1), (500, 1), (429, 2), (503, 2)])
def test_every_response_is_replayed_but_a_429_or_a_503(till, gate, charges, status, runs):
    client = till(gate)
    first, second = (client.post(f"/pay?status={status}", content=b"tea") for _ in range(2))
    assert (second.status_code, charges) == (status, [b"tea"] * runs)
    replays = ["idempotent-replayed" in response.headers for response in (first, second)]
    assert replays == [False, runs == 1]


def test_a_response_too_large_to_store_is_replayed_as_a_409(till, gate):
    client = till(gate)
    assert len(client.post("/pay?padding=70000").content) > 70_000
    assert problem(client.post("/pay?padding=70000")) == (409, "once_done")


def test_added_twice_it_does_not_wait_for_itself(app, till, gate, charges):
    app.add_middleware(IdempotencyMiddleware, gate=gate, caller=user, retain="1d", wait=0)
    client = till(gate)
    assert [client.post("/pay").status_code for _ in range(2)] == [201, 201]
    assert len(charges) == 1


def test_an_error_leaves_the_key_open(till, gate, charges):
    client = till(gate)
    assert [client.post("/error").status_code for _ in range(2)] == [500, 500]
    assert len(charges) == 2


def test_a_key_belongs_to_one_caller_and_one_request(till, gate, charges):
    client = till(gate)
    client.post("/pay", content=b"tea")
    assert problem(client.post("/pay", content=b"coffee")) == (422, "fingerprint_mismatch")
    assert problem(client.post("/pay?tip=1", content=b"tea")) == (422, "fingerprint_mismatch")
    client.post("/pay", content=b"tea", headers={"user": "bob"})
    client.get("/pay")
    assert charges == [b"tea", b"tea", b""]


def test_a_bad_request_is_refused_before_its_handler(till, gate, charges):
    client = till(gate, required=True, max_body=3)
    assert problem(client.post("/pay", content=b"teas")) == (413, "too_large")
    assert client.post("/pay", headers={b"idempotency-key": b"th\xe9"}).status_code == 400
    for name in ["user", "idempotency-key"]:
        request = client.build_request("POST", "/pay")
        del request.headers[name]
        assert client.send(request).status_code == 400
    assert (charges, holders(gate)) == ([], 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"retain": 0}, "1 ms"), ({"wait": "soon"}, "wait"), ({"caller": "ann"}, "caller")],
)
def test_a_bad_option_names_its_cause(app, gate, options, cause):
    with pytest.raises(tollgate.InvalidInput, match=cause):
        IdempotencyMiddleware(app, gate, **{"caller": user, "retain": "1d", **options})

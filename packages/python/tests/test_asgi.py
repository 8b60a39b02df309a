"""The middleware, around FastAPI under uvicorn."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

import tollgate
from support import PATIENCE, holders, until, until_async, waiters
from tollgate.asgi import GuardMiddleware, error_handler


@pytest.fixture
def go():
    """Lets the slow routes finish."""
    go = threading.Event()
    yield go
    go.set()


@pytest.fixture
def app(go):
    app = FastAPI()
    app.state.runs = 0

    @app.get("/")
    def answer(status: int = 200):
        app.state.runs += 1
        return Response(str(tollgate.current_permit().fence), status)

    @app.post("/echo")
    async def echo(request: Request):
        app.state.runs += 1
        return Response(await request.body())

    @app.get("/error")
    async def error():
        raise RuntimeError("as the test asked")

    @app.get("/slow")
    async def slow():
        await until_async(go.is_set)

    @app.get("/stream")
    async def stream():
        async def chunks():
            yield b"first"
            await until_async(go.is_set)
            yield b"last"

        return StreamingResponse(chunks())

    return app


@pytest.fixture
def guarded(app, serve):
    """Gives a client of the application behind a guard."""

    def guarded(guard, **options):
        app.add_middleware(GuardMiddleware, guard=guard, **options)
        return httpx.Client(base_url=serve(app), timeout=PATIENCE, headers={"connection": "close"})

    return guarded


def test_the_headers_of_an_inner_refusal_and_suspension_are_left_alone(gate, app, guarded):
    inner = gate.guard("inner", rate_limit={"key": "tokens", "limits": "100/day", "cost": 60})
    app.add_middleware(GuardMiddleware, guard=inner)
    client = guarded(gate.guard("outer", rate_limit={"key": "requests", "limits": "5/min"}))
    answers = [client.get("/"), client.get("/")]
    gate.suspend("tokens")
    answers.append(client.get("/"))
    limits = [(answer.status_code, answer.headers.get("ratelimit-limit")) for answer in answers]
    assert limits == [(200, "5"), (429, "100"), (503, None)]


def test_a_rate_gives_its_headers_and_then_a_429(gate, clock, guarded):
    client = guarded(gate.guard("api", rate_limit={"key": "ip:{client_ip}", "limits": "2/min"}))
    clock.advance(20)
    first, _, refused = (client.get("/") for _ in range(3))
    assert (first.status_code, first.headers["ratelimit-remaining"]) == (200, "1")
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "40")
    assert refused.headers["content-type"] == "application/problem+json"
    assert refused.json()["reason"] == "rate_limited"
    assert "127.0.0.1" not in refused.text
    assert gate.status().keys[0].key == "ip:127.0.0.1"


def test_a_suspension_is_a_503_without_the_operators_words(gate, guarded):
    client = guarded(gate.guard("api", rate_limit={"key": "api", "limits": "2/min"}))
    gate.suspend(guard="api", lasting=90, why="secret")
    refused = client.get("/")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "90")
    assert refused.json()["reason"] == "suspended"
    assert "secret" not in f"{refused.headers}{refused.text}"


def test_inputs_come_from_the_request_and_a_missing_one_is_a_400(gate, guarded, caplog):
    client = guarded(
        gate.guard("api", lock="{tenant}:{method}:{path}"),
        inputs=lambda request: {"tenant": request.headers.get("x-tenant")},
        only=lambda request: request.path != "/openapi.json",
    )
    with gate.guard("other", lock="acme:GET:/")():
        assert client.get("/", headers={"X-Tenant": "acme"}).status_code == 429
        assert int(client.get("/", headers={"X-Tenant": "zeta"}).text) > 0
    assert client.get("/").status_code == 400
    assert "'tenant'" in caplog.text
    assert client.get("/openapi.json").status_code == 200


def test_a_client_ip_from_inputs_counts_by_its_network_too(gate, guarded):
    client = guarded(
        gate.guard("api", rate_limit={"key": "{client_ip}", "limits": "1/min"}),
        inputs=lambda request: {"client_ip": request.headers.get("x-real-ip")},
    )
    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8:1::1"]
    answers = [client.get("/", headers={"X-Real-IP": address}) for address in addresses]
    assert [answer.status_code for answer in answers] == [200, 429, 200]
    assert client.get("/").status_code == 400


def test_an_input_that_no_request_gives_is_found_at_the_start(gate, app):
    with pytest.raises(tollgate.InvalidInput, match="'tenant', so give inputs="):
        GuardMiddleware(app, gate.guard("api", lock="{tenant}"))


def test_only_a_success_marks_the_period(gate, app, guarded):
    client = guarded(gate.guard("daily", period={"key": "k", "every": "day"}))
    paths = ["/error", "/?status=503", "/?status=404", "/", "/"]
    assert [client.get(path).status_code for path in paths] == [500, 503, 404, 200, 409]
    assert app.state.runs == 3


def test_tickets_come_in_a_header(gate, guarded):
    post = gate.guard("post", ordered_lock="line")
    client = guarded(post, ticket_header="X-Ticket")
    first, second = post.issue(), post.issue()
    tickets = [second, first, second, second, "garbled"]
    answers = [client.get("/", headers={"x-ticket": ticket}) for ticket in tickets]
    assert [answer.status_code for answer in answers] == [429, 200, 200, 409, 400]


def test_a_stream_holds_its_permit_to_its_end(gate, guarded, go):
    client = guarded(gate.guard("one", lock="k"))
    with client.stream("GET", "/stream") as response:
        assert client.get("/").status_code == 429
        go.set()
        assert response.read() == b"firstlast"
    assert holders(gate) == 0


def test_a_stream_that_its_client_leaves_ends_as_its_status_says(gate, guarded):
    daily = gate.guard("daily", period={"key": "k", "every": "day"})
    with guarded(daily).stream("GET", "/stream"):
        assert daily().check().reason == "period_running"
    until(lambda: daily().check().reason == "period_done")


def test_so_it_does_on_a_server_whose_send_then_raises(gate):
    daily = gate.guard("daily", period={"key": "k", "every": "day"})
    scope = {"type": "http", "method": "GET", "path": "/", "asgi": {"spec_version": "2.4"}}

    async def send(message):
        if message["type"] == "http.response.body":
            raise BrokenPipeError

    with pytest.raises(ClientDisconnect):
        asyncio.run(GuardMiddleware(StreamingResponse([b"first"]), daily)(scope, None, send))
    assert daily().check().reason == "period_done"


def test_a_client_that_hangs_up_leaves_the_line(gate, app, guarded):
    one = gate.guard("one", lock="k")
    url = guarded(one, wait="forever").base_url
    with one():
        with socket.create_connection((url.host, url.port)) as client:
            client.sendall(b"POST /echo HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\n\r\nhi")
            until(lambda: waiters(gate))
        until(lambda: waiters(gate) == 0)
    assert app.state.runs == 0


@pytest.mark.parametrize("size", [0, 10, 5_000_000])
def test_a_request_that_has_waited_keeps_its_body(size, gate, guarded):
    one, body = gate.guard("one", lock="k"), b"0123456789" * (size // 10)
    client = guarded(one, wait="forever")
    with ThreadPoolExecutor() as pool:
        with one():
            answer = pool.submit(client.post, "/echo", content=body)
            until(lambda: waiters(gate))
            # Until the middleware listens for a hang-up, which it does by reading.
            threading.Event().wait(0.2)
        assert answer.result().content == body


def test_a_lost_lease_stops_the_handler_with_a_503(gate, clock, guarded):
    client = guarded(gate.guard("one", lock="k"))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(client.get, "/slow")
        until(lambda: holders(gate))
        clock.jump(61)
        assert answer.result().status_code == 503


def test_an_outage_is_a_503_that_names_no_server(own_redis, guarded):
    own_redis.order("kill")
    answer = guarded(tollgate.Gate(own_redis.url).guard("one", lock="k")).get("/")
    assert (answer.status_code, "127.0.0.1" in answer.text) == (503, False)


@pytest.mark.parametrize("rule", ["rate_limit", "semaphore"])
def test_a_limit_that_is_not_registered_is_the_servers_error(gate, app, rule):
    app.add_exception_handler(tollgate.Error, error_handler)

    @app.get("/refund")
    async def refund():
        gate.guard("refund", **{rule: "stripe"})

    @app.get("/order")
    async def order():
        gate.guard("order", lock="{id}")(id="").check()

    async def get(path):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get(f"http://test{path}")

    with pytest.raises(tollgate.InvalidInput, match="stripe"):
        asyncio.run(get("/refund"))
    assert asyncio.run(get("/order")).status_code == 400


def test_a_route_can_have_a_guard_of_its_own(gate, app, serve):
    refund = gate.guard("refund", rate_limit={"key": "order:{order_id}", "limits": "1/min"})
    app.add_exception_handler(tollgate.Error, error_handler)

    @app.post("/refunds/{order_id}")
    @refund.wraps
    async def in_asyncio(order_id: int):
        await asyncio.sleep(0)

    @app.put("/refunds/{order_id}")
    @refund.wraps
    def in_a_thread(order_id: int): ...

    url = serve(app)
    requests = [("POST", 1), ("POST", 1), ("PUT", 2), ("PUT", 2)]
    answers = [httpx.request(method, f"{url}/refunds/{order}") for method, order in requests]
    assert [answer.status_code for answer in answers] == [200, 429, 200, 429]
    assert answers[3].headers["retry-after"] == "60"


def test_a_duplicate_is_a_409_unless_a_skip_has_its_own_handler(gate, serve):
    def statuses(event, handlers):
        app = FastAPI(exception_handlers={tollgate.Error: error_handler, **handlers})

        @app.post("/events/{event}")
        @gate.guard("hook", once={"key": "{event}", "retain": "1h"}).wraps
        def receive(event: str): ...

        url = serve(app)
        return [httpx.post(f"{url}/events/{event}").status_code for _ in range(2)]

    assert statuses("a", {}) == [200, 409]
    assert statuses("b", {tollgate.Skipped: lambda request, skip: Response()}) == [200, 200]

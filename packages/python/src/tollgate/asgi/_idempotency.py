"""Answering a repeated request with its first response."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from tollgate import _native
from tollgate._asyncio import wait_async
from tollgate._base_errors import InvalidInput
from tollgate._data import binary, encode, input_as_text, request, wrong_type
from tollgate._gate import Gate
from tollgate._http import decoded
from tollgate.asgi._protocol import App, Message, Receive, Request, Response, Send
from tollgate.fields import Duration, Input

# Marks a request that has its permit. A second middleware would wait for that, and store a 409.
_ADMITTED = "tollgate.idempotent"

# An event loop keeps no task alive by itself.
_running: set[asyncio.Task[None]] = set()


class IdempotencyMiddleware:
    """Runs a request that has an `Idempotency-Key` once, and gives its repeats the same response.

    It stores every response but a 429 or a 503. The handler runs to its end even if its client
    hangs up. It is not exactly-once: if the handler raises, or the process dies before the
    response is stored, a repeat runs again.
    """

    def __init__(
        self,
        app: App,
        gate: Gate,
        *,
        caller: Callable[[Request], Input | None],
        retain: Duration,
        wait: Duration | None = None,
        required: bool = False,
        max_body: int | None = None,
    ) -> None:
        """Wrap an application.

        Args:
            app: The application.
            gate: Where responses are stored.
            caller: Says whose request it is, as by an account's id. Each caller has its own keys.
            retain: For how long a response is replayed.
            wait: How long a duplicate waits for the first response. The default is 30 s.
            required: Whether a request with no key gets a 400, unless its method is safe.
            max_body: The largest body of a request that has a key. The default is 1 MiB.
        """
        if not isinstance(gate, Gate):
            raise wrong_type("gate", "a Gate", gate)
        if not callable(caller):
            raise wrong_type("caller", "a function", caller)
        settings = {"retain": retain, "wait": wait, "required": required, "max_body": max_body}
        self._native = _native.Idempotency(gate._native, encode(settings))
        self._app = app
        self._caller = caller

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _ADMITTED in scope:
            return await self._app(scope, receive, send)
        try:
            app = await self._choose(scope, receive)
        except InvalidInput as error:
            app = Response.to(error)
        if app:
            await app(scope, receive, send)

    async def _choose(self, scope: Message, receive: Receive) -> App | None:
        """Give what is to answer the request, or None if its client has gone."""
        head = _head_of(scope)
        key = self._native.key_of(head)
        if not isinstance(key, str):
            return self._app if key is None else Response(key)
        caller = self._caller(Request(scope))
        name = "" if caller is None else input_as_text("caller", caller)[1]
        body = await _read(receive, self._native.max_body())
        if body is None:
            return None
        answer = await wait_async(self._native.admit(name, key, head, body))
        return Response(answer) if isinstance(answer, dict) else _Run(self._app, answer, body)


def _head_of(scope: Message) -> str:
    target = scope.get("raw_path") or quote(scope["path"]).encode()
    if query := scope.get("query_string"):
        target += b"?" + query
    keys = decoded(pair for pair in scope["headers"] if pair[0].lower() == b"idempotency-key")
    return encode({"method": scope["method"], "target": target.decode("latin-1"), "headers": keys})


async def _read(receive: Receive, most: int) -> bytes | None:
    """Read to the end or past `most` bytes. Give None if the client hangs up first."""
    body = bytearray()
    while (message := await receive())["type"] != "http.disconnect":
        body += message.get("body", b"")
        if len(body) > most or not message.get("more_body", False):
            return bytes(body)
    return None


class _Run:
    """Runs the handler under its permit, and hides a hang-up from it until that has ended."""

    _receive: Receive
    _send: Send

    def __init__(self, app: App, permit: _native.Permit, body: bytes) -> None:
        self._app = app
        self._permit = permit
        self._request_body: bytes | None = body
        self._head: dict[str, object] | None = None
        self._body = bytearray()
        self._has_ended = asyncio.Event()
        self._ending: Any = None
        self._has_client = True

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        # Some servers cancel a request whose client has gone, perhaps after the card was charged.
        task = asyncio.create_task(self._serve(scope))
        _running.add(task)
        task.add_done_callback(_running.discard)
        try:
            await asyncio.shield(task)
        finally:
            self._has_client = False

    async def _serve(self, scope: Message) -> None:
        scope[_ADMITTED] = True
        try:
            await self._app(scope, self._receive_for_handler, self._send_for_handler)
        finally:
            scope.pop(_ADMITTED, None)
            self._end(None)
            await wait_async(self._ending)

    async def _receive_for_handler(self) -> Message:
        if self._request_body is not None:
            body, self._request_body = self._request_body, None
            return {"type": "http.request", "body": body}
        await self._has_ended.wait()
        return await self._receive() if self._has_client else {"type": "http.disconnect"}

    async def _send_for_handler(self, message: Message) -> None:
        if self._has_ended.is_set():
            return await self._pass_on(message)
        if message["type"] == "http.response.start":
            message = {**message, "headers": list(message.get("headers", ()))}
            self._head = {"status": message["status"], "headers": decoded(message["headers"])}
        elif message["type"] == "http.response.body":
            self._body += message.get("body", b"")
            is_too_large = len(self._body) > _native.Idempotency.LARGEST_RESPONSE
            if is_too_large or not message.get("more_body", False):
                self._end(self._body[: _native.Idempotency.LARGEST_RESPONSE + 1])
        with contextlib.suppress(OSError):
            await self._pass_on(message)

    async def _pass_on(self, message: Message) -> None:
        if self._has_client:
            await self._send(message)

    def _end(self, body: bytearray | None) -> None:
        """Start to end the permit. The client does not wait for the store, which may be down."""
        if self._has_ended.is_set():
            return
        self._has_ended.set()
        if self._head is None:
            self._ending = self._permit.conclude("failure")
            return
        kept = None if body is None else binary(body, "body")
        ending = self._permit.ask(request("served", head=self._head, body=kept))
        self._ending = self._permit.conclude(ending)

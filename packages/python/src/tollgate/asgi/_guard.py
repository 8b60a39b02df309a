"""A guard around each request."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from tollgate import _native
from tollgate._asyncio import Interruptible, wait_async
from tollgate._base_errors import Error
from tollgate._call import Call, Options
from tollgate._data import text
from tollgate._errors import Ending, LeaseLost
from tollgate._guard import Guard
from tollgate._http import RequestCalls, answered, optional_function
from tollgate._permit import Current, Permit
from tollgate.asgi._protocol import App, Message, Receive, Request, Response, Send, encoded
from tollgate.fields import Duration, Input

# Most calls are answered sooner, and need nobody to listen for their client's hanging up.
_SECONDS_UNTIL_LISTENING = 0.05
_MOST_BYTES_READ_AHEAD = 1 << 20


_BUILT_IN_INPUTS: dict[str, Callable[[Request], object]] = {
    "client_ip": lambda request: request.client_ip,
    "method": lambda request: request.method,
    "path": lambda request: request.path,
}


class _IncomingCalls(RequestCalls[Request]):
    def inputs_of(self, request: Request) -> dict[str, Any]:
        inputs = super().inputs_of(request)
        # An address from a proxy's header too, or an IPv6 client has a quota for each of its own.
        if isinstance(address := inputs.get("client_ip"), str):
            inputs["client_ip"] = _native.client_key(text(address, "the input 'client_ip'"))
        return inputs


class GuardMiddleware:
    """Puts each HTTP request through a guard, and holds the permit until the response's body ends.

    A refusal is a 429, a store error a 503, a skip a 409, a rejection a 422 and a missing input a
    400. A handler gets the permit from `tollgate.current_permit()`.
    """

    def __init__(
        self,
        app: App,
        guard: Guard,
        *,
        inputs: Callable[[Request], Mapping[str, Input | None]] | None = None,
        only: Callable[[Request], bool] | None = None,
        wait: Duration | None = None,
        ticket_header: str | None = None,
    ) -> None:
        """Wrap an application.

        Args:
            app: The application.
            guard: What each request must pass.
            inputs: Gives the guard's inputs, other than `client_ip`, `method` and `path`.
            only: Says which requests are guarded. The others go straight through.
            wait: Overrides the wait of each of the guard's rules.
            ticket_header: The header with a request's ticket for an ordered lock or `latest`.
        """
        self._app = app
        self._calls = _IncomingCalls(guard, inputs, _BUILT_IN_INPUTS, Options({"wait": wait}))
        self._only = optional_function(only, "only")
        self._ticket_header = ticket_header and text(ticket_header, "ticket_header").lower()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request = Request(scope) if scope["type"] == "http" else None
        if request is None or (self._only and not self._only(request)):
            return await self._app(scope, receive, send)

        inbox = _Inbox(receive)
        try:
            permit = await inbox.unless_hung_up(self._call_for(request))
        except _HungUp:
            return None
        except Error as error:
            return await Response.to(error)(scope, receive, send)

        outbox = _Outbox(send, permit)
        try:
            async with permit:
                with Current(permit):
                    await self._app(scope, inbox.receive, outbox.send)
                await outbox.end()
        except LeaseLost as loss:
            if outbox.has_started:
                raise
            await Response.to(loss)(scope, receive, send)

    def _call_for(self, request: Request) -> Call:
        call = self._calls.call_for(request)
        if self._ticket_header and self._ticket_header in request.headers:
            return call.ticket(request.headers[self._ticket_header])
        return call


async def error_handler(request: object, error: Exception) -> Any:
    """Answer as the middleware does, for a route that calls a guard itself.

    Install it with `app.add_exception_handler(tollgate.Error, error_handler)`.
    """
    if not isinstance(error, Error):
        raise error
    return Response.to(error)


class _HungUp(Exception):
    """The client went away while its request waited."""


class _Inbox:
    """ASGI tells of a hang-up only after the body, so that is read ahead while a request waits."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._read_ahead: deque[Message] = deque()
        self._listening: asyncio.Task[None] | None = None

    async def unless_hung_up(self, call: Call) -> Permit:
        waiting = Interruptible()
        timer = asyncio.get_running_loop().call_later(
            _SECONDS_UNTIL_LISTENING, self._start, waiting
        )
        async with waiting:
            try:
                return await call.acquire_async()
            finally:
                timer.cancel()
                if self._listening:
                    self._listening.cancel()

    def _start(self, waiting: Interruptible) -> None:
        self._listening = asyncio.create_task(self._listen(waiting))

    async def _listen(self, waiting: Interruptible) -> None:
        size = 0
        while size < _MOST_BYTES_READ_AHEAD:
            message = await self._receive()
            self._read_ahead.append(message)
            if message["type"] == "http.disconnect":
                return waiting.interrupt(_HungUp())
            size += len(message.get("body", b"")) + 1
        return None

    async def receive(self) -> Message:
        if self._listening and not self._listening.done():
            await asyncio.wait([self._listening])
        return self._read_ahead.popleft() if self._read_ahead else await self._receive()


class _Outbox:
    """Adds the rate-limit headers to a response, and ends the permit with it."""

    def __init__(self, send: Send, permit: Permit) -> None:
        self._send = send
        self._permit = permit
        self.has_started = False
        self._ending: Ending = "retry"

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            message = await self._with_limits(message)
        elif not message.get("more_body", False) and "body" in message["type"]:
            # Before the client has it all, so that its next request finds the lock free.
            await self.end()
        try:
            await self._send(message)
        except OSError:
            # The client has gone, which does not undo what the handler has done.
            await self.end()
            raise

    async def _with_limits(self, start: Message) -> Message:
        headers = list(start.get("headers", ()))
        answer = await wait_async(answered(self._permit, start["status"], headers))
        self.has_started, self._ending = True, answer["ending"]
        limits = encoded(answer["headers"])
        replaced = {name for name, _ in limits}
        kept = [(name, value) for name, value in headers if name.lower() not in replaced]
        return {**start, "headers": kept + limits}

    async def end(self) -> None:
        # The work is done and its answer is on its way, so a loss can only be logged.
        with contextlib.suppress(LeaseLost):
            await wait_async(self._permit._native.conclude(self._ending))

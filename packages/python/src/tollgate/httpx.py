"""A guard around the outgoing requests of httpx, and of the SDKs that are built on it.

client = httpx.Client(transport=GuardTransport(guard))
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import TypedDict, Unpack

import httpx

from tollgate._asyncio import cover, wait_async
from tollgate._call import Options
from tollgate._errors import Ending, InvalidInput
from tollgate._events import logger
from tollgate._guard import Guard
from tollgate._http import RequestCalls, answered, optional_function
from tollgate._permit import Permit
from tollgate._waiting import wait
from tollgate.fields import Duration, Input

__all__ = ["AsyncGuardTransport", "GuardTransport", "TransportOptions"]

_BUILT_IN_INPUTS: dict[str, Callable[[httpx.Request], object]] = {
    "host": lambda request: request.url.netloc.decode(),
    "method": lambda request: request.method,
    "path": lambda request: request.url.path,
}


class TransportOptions(TypedDict, total=False):
    """The keyword arguments of both transports."""

    inputs: Callable[[httpx.Request], Mapping[str, Input]]
    """Gives the guard's inputs, other than `host`, `method` and `path`."""
    settle: Callable[[httpx.Response], Mapping[str, int] | None]
    """Gives what the request really cost on each rate key, once its response has been read."""
    wait: Duration | None
    """How long a request may wait. The default is for ever, and None keeps each rule's own."""
    default_cool_down: Duration
    """For a 429 that has no readable `Retry-After`. The default is 1 s."""
    max_cool_down: Duration
    """The longest cool-down that a server can ask for. The default is an hour."""
    free_at_headers: bool
    """Ends the permit when the headers arrive, rather than when the body has been read."""


class _Guarding:
    """What the two transports have in common."""

    def __init__(self, guard: Guard, options: TransportOptions) -> None:
        if unknown := options.keys() - TransportOptions.__optional_keys__:
            known = ", ".join(sorted(TransportOptions.__optional_keys__))
            raise InvalidInput(f"unknown option {min(unknown)!r}; expected one of {known}")
        cool_downs = {name: options.get(name) for name in ("default_cool_down", "max_cool_down")}
        call_options = Options({"wait": options.get("wait", "forever"), "cool_downs": cool_downs})
        self.calls = RequestCalls(guard, options.get("inputs"), _BUILT_IN_INPUTS, call_options)
        self.settle = optional_function(options.get("settle"), "settle")
        self.frees_at_headers = options.get("free_at_headers", False)


class GuardTransport(httpx.BaseTransport):
    """Waits for a guard before each request, and holds the permit until the response is closed.

    An upstream 429, or a 503 with a `Retry-After`, cools down the guard's rate keys for every
    process on the store, and is then returned like any response. A request that is not admitted
    raises tollgate's own error. The permit is `response.extensions["tollgate"]`.

    httpx gives `verify`, `limits` and the like only to a transport that it makes, so set those on
    `transport`, which sends the requests.
    """

    def __init__(
        self,
        guard: Guard,
        transport: httpx.BaseTransport | None = None,
        **options: Unpack[TransportOptions],
    ) -> None:
        self._guarding = _Guarding(guard, options)
        self._transport = transport or httpx.HTTPTransport()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Send one request under the guard."""
        permit = self._guarding.calls.call_for(request).acquire()
        try:
            response = self._transport.handle_request(request)
        except BaseException:
            wait(permit._native.conclude("retry"))
            raise
        body = _SyncBody(self._guarding, permit, request, response)
        try:
            body.ending = wait(body.tell_of_head())["ending"]
            if self._guarding.frees_at_headers:
                body.end()
        except BaseException:
            body.close()
            raise
        return body.as_response()

    def close(self) -> None:
        """Close the transport that sends the requests."""
        self._transport.close()


class AsyncGuardTransport(httpx.AsyncBaseTransport):
    """As `GuardTransport`, for `httpx.AsyncClient`. A lost lease cancels the request."""

    def __init__(
        self,
        guard: Guard,
        transport: httpx.AsyncBaseTransport | None = None,
        **options: Unpack[TransportOptions],
    ) -> None:
        self._guarding = _Guarding(guard, options)
        self._transport = transport or httpx.AsyncHTTPTransport()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """Send one request under the guard."""
        permit = await self._guarding.calls.call_for(request).acquire_async()
        try:
            async with cover(permit._native):
                response = await self._transport.handle_async_request(request)
        except BaseException:
            await wait_async(permit._native.conclude("retry"))
            raise
        body = _AsyncBody(self._guarding, permit, request, response)
        try:
            body.ending = (await wait_async(body.tell_of_head()))["ending"]
            if self._guarding.frees_at_headers:
                await body.end()
        except BaseException:
            await body.aclose()
            raise
        return body.as_response()

    async def aclose(self) -> None:
        """Close the transport that sends the requests."""
        await self._transport.aclose()


class _Body:
    """A response's body, which holds its request's permit until it is closed."""

    def __init__(
        self, guarding: _Guarding, permit: Permit, request: httpx.Request, response: httpx.Response
    ) -> None:
        self.ending: Ending = "retry"
        self._settle = guarding.settle
        self._permit = permit
        self._request = request
        self._response = response
        self._chunks: list[bytes] = []

    def tell_of_head(self) -> object:
        return answered(self._permit, self._response.status_code, self._response.headers.raw)

    def as_response(self) -> httpx.Response:
        assert isinstance(self, httpx.SyncByteStream | httpx.AsyncByteStream)
        return self._with_body(self)

    def _with_body(self, body: httpx.SyncByteStream | httpx.AsyncByteStream) -> httpx.Response:
        return httpx.Response(
            self._response.status_code,
            headers=self._response.headers,
            stream=body,
            request=self._request,
            extensions={**self._response.extensions, "tollgate": self._permit},
        )

    def _keep(self, chunk: bytes) -> bytes:
        if self._settle:
            self._chunks.append(chunk)
        return chunk

    def _costs(self) -> Mapping[str, int]:
        if not self._settle:
            return {}
        whole = self._with_body(httpx.ByteStream(b"".join(self._chunks)))
        self._chunks.clear()
        whole.read()
        return self._settle(whole) or {}

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:
            # The caller has read as much as it wants.
            raise
        except BaseException:
            self.ending = "retry"
            raise


@contextlib.contextmanager
def _keeping_the_response() -> Iterator[None]:
    """The response has been paid for, so its caller gets it whatever becomes of the settling."""
    try:
        yield
    except Exception:
        logger.exception("a request's cost was not settled, so its estimate stands")


class _SyncBody(_Body, httpx.SyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        assert isinstance(self._response.stream, httpx.SyncByteStream)
        with self._reading():
            for chunk in self._response.stream:
                yield self._keep(chunk)
        with _keeping_the_response():
            for key, cost in self._costs().items():
                self._permit.settle(key, cost)

    def end(self) -> None:
        wait(self._permit._native.conclude(self.ending))

    def close(self) -> None:
        try:
            self._response.close()
        finally:
            self.end()


class _AsyncBody(_Body, httpx.AsyncByteStream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert isinstance(self._response.stream, httpx.AsyncByteStream)
        chunks = aiter(self._response.stream)
        with self._reading():
            while (chunk := await self._next(chunks)) is not None:
                yield self._keep(chunk)
        with _keeping_the_response():
            for key, cost in self._costs().items():
                await self._permit.settle_async(key, cost)

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes | None:
        # Each read is covered alone, since the caller's own code runs between them.
        async with cover(self._permit._native):
            return await anext(chunks, None)

    async def end(self) -> None:
        await wait_async(self._permit._native.conclude(self.ending))

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            await self.end()

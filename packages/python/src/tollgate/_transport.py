"""The transports of httpx and of its successor httpx2, which differ only in their classes."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, ClassVar, TypedDict, Unpack

from tollgate._asyncio import cover, wait_async
from tollgate._base_errors import InvalidInput
from tollgate._call import Call, Options
from tollgate._guard import Guard
from tollgate._http import RequestCalls, optional_function
from tollgate._response_body import AsyncBody, Settle, SyncBody
from tollgate._waiting import wait
from tollgate.fields import Duration, Input

_BUILT_IN_INPUTS: dict[str, Callable[[Any], object]] = {
    "host": lambda request: request.url.netloc.decode(),
    "method": lambda request: request.method,
    "path": lambda request: request.url.path,
}


class TransportOptions(TypedDict, total=False):
    """The keyword arguments of every transport."""

    inputs: Callable[[Any], Mapping[str, Input]]
    """Gives the guard's inputs from a `Request`, other than `host`, `method` and `path`."""
    settle: Settle
    """Gives the real cost on each rate key from a closed `Response`, as far as it was read."""
    wait: Duration | None
    """How long a request may wait. The default is for ever, and None keeps each rule's own."""
    default_cool_down: Duration
    """For a 429 that has no readable `Retry-After`. The default is 1 s."""
    max_cool_down: Duration
    """The longest cool-down that a server can ask for. The default is an hour."""
    free_at_headers: bool
    """Ends the permit when the headers arrive, rather than when the body has been read."""


class _Transport:
    _library: ModuleType
    _usual_transport: ClassVar[Callable[[], Any]]

    def __init__(
        self, guard: Guard, transport: Any = None, **options: Unpack[TransportOptions]
    ) -> None:
        """Wait for `guard` before each request, and hold the permit until the response is closed.

        An upstream 429, or a 503 with a `Retry-After`, cools down the guard's rate keys for every
        process on the store, and is then returned like any response. A request that is not
        admitted raises tollgate's own error. The permit is `response.extensions["tollgate"]`.

        A client gives `verify`, `limits` and the like only to a transport that it makes, so set
        those on `transport`, which sends the requests.
        """
        if unknown := options.keys() - TransportOptions.__optional_keys__:
            known = ", ".join(sorted(TransportOptions.__optional_keys__))
            raise InvalidInput(f"unknown option {min(unknown)!r}; expected one of {known}")
        cool_downs = {name: options.get(name) for name in ("default_cool_down", "max_cool_down")}
        call_options = Options({"wait": options.get("wait", "forever"), "cool_downs": cool_downs})
        self._calls = RequestCalls(guard, options.get("inputs"), _BUILT_IN_INPUTS, call_options)
        self._settle = optional_function(options.get("settle"), "settle")
        self._frees_at_headers = options.get("free_at_headers", False)
        self._transport = transport or type(self)._usual_transport()

    def _call_for(self, request: Any) -> Call:
        if not isinstance(request, self._library.Request):
            theirs = type(request).__module__.partition(".")[0]
            raise InvalidInput(f"a client of {theirs} needs the transport of tollgate.{theirs}")
        return self._calls.call_for(request)


class SyncTransport(_Transport):
    """To be joined with a library's `BaseTransport`."""

    _body: ClassVar[type[SyncBody]]

    def handle_request(self, request: Any) -> Any:
        """Send one request under the guard."""
        permit = self._call_for(request).acquire()
        try:
            response = self._transport.handle_request(request)
        except BaseException:
            wait(permit._native.conclude("retry"))
            raise
        response.request = request
        body = self._body(self._library, self._settle, permit, response)
        try:
            with body.reading():
                body.ending = wait(body.tell_of_head())["ending"]
                if self._frees_at_headers:
                    body.end()
        except BaseException:
            body.close()
            raise
        return body.response_with(body)

    def close(self) -> None:
        """Close the transport that sends the requests."""
        self._transport.close()


class AsyncTransport(_Transport):
    """To be joined with a library's `AsyncBaseTransport`."""

    _body: ClassVar[type[AsyncBody]]

    async def handle_async_request(self, request: Any) -> Any:
        """Send one request under the guard. A lost lease cancels it."""
        permit = await self._call_for(request).acquire_async()
        try:
            async with cover(permit._native):
                response = await self._transport.handle_async_request(request)
        except BaseException:
            await wait_async(permit._native.conclude("retry"))
            raise
        response.request = request
        body = self._body(self._library, self._settle, permit, response)
        try:
            with body.reading():
                body.ending = (await wait_async(body.tell_of_head()))["ending"]
                if self._frees_at_headers:
                    await body.end()
        except BaseException:
            await body.aclose()
            raise
        return body.response_with(body)

    async def aclose(self) -> None:
        """Close the transport that sends the requests."""
        await self._transport.aclose()

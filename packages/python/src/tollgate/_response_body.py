"""The body of a response from httpx or httpx2, which holds its request's permit until it closes."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from tollgate._asyncio import cover, wait_async
from tollgate._errors import Ending
from tollgate._events import logger
from tollgate._http import answered
from tollgate._permit import Permit
from tollgate._waiting import wait

Settle = Callable[[Any], Mapping[str, int] | None]


class _Body:
    def __init__(
        self, library: ModuleType, settle: Settle | None, permit: Permit, response: Any
    ) -> None:
        self.ending: Ending = "retry"
        self._library = library
        self._settle = settle
        self._permit = permit
        self._response = response
        self._chunks: list[bytes] = []

    def tell_of_head(self) -> object:
        return answered(self._permit, self._response.status_code, self._response.headers.raw)

    def response_with(self, stream: object) -> Any:
        return self._library.Response(
            self._response.status_code,
            headers=self._response.headers,
            stream=stream,
            request=self._response.request,
            extensions={**self._response.extensions, "tollgate": self._permit},
        )

    def _keep(self, chunk: bytes) -> bytes:
        if self._settle:
            self._chunks.append(chunk)
        return chunk

    def _take_costs(self) -> Mapping[str, int]:
        settle, self._settle = self._settle, None
        if not settle:
            return {}
        as_read = self.response_with(self._library.ByteStream(b"".join(self._chunks)))
        self._chunks.clear()
        as_read.read()
        return settle(as_read) or {}

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Make the request a retry, whose estimate stands, if this block fails."""
        try:
            yield
        except GeneratorExit:
            # The caller has read as much as it wants.
            raise
        except BaseException:
            self.ending, self._settle = "retry", None
            raise


@contextlib.contextmanager
def _keeping_the_response() -> Iterator[None]:
    """The response has been paid for, so its caller gets it whatever becomes of the settling."""
    try:
        yield
    except Exception:
        logger.exception("a request's cost was not settled, so its estimate stands")


class SyncBody(_Body):
    """To be joined with a library's `SyncByteStream`."""

    def __iter__(self) -> Iterator[bytes]:
        with self.reading():
            for chunk in self._response.stream:
                yield self._keep(chunk)

    def end(self) -> None:
        """End the permit, if it has not ended."""
        wait(self._permit._native.conclude(self.ending))

    def close(self) -> None:
        """Settle here, since SDKs close a stream at its last event without reading past it."""
        try:
            self._response.close()
            with _keeping_the_response():
                for key, cost in self._take_costs().items():
                    self._permit.settle(key, cost)
        finally:
            self.end()


class AsyncBody(_Body):
    """To be joined with a library's `AsyncByteStream`."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._response.stream)
        with self.reading():
            while (chunk := await self._next(chunks)) is not None:
                yield self._keep(chunk)

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes | None:
        # Each read is covered alone, since the caller's own code runs between them.
        async with cover(self._permit._native):
            return await anext(chunks, None)

    async def end(self) -> None:
        """End the permit, if it has not ended."""
        await wait_async(self._permit._native.conclude(self.ending))

    async def aclose(self) -> None:
        """As `SyncBody.close`."""
        try:
            await self._response.aclose()
            with _keeping_the_response():
                for key, cost in self._take_costs().items():
                    await self._permit.settle_async(key, cost)
        finally:
            await self.end()

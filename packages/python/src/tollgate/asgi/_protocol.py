"""ASGI's requests, and the responses that the middleware gives itself."""

import base64
import functools
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, Self

from tollgate import _native
from tollgate._base_errors import Error

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_WITHOUT_A_BODY = (204, 304)


class Request:
    """The head of a request, from which to take a guard's inputs."""

    scope: Mapping[str, Any]
    """ASGI's own, where earlier middleware may have put the `user`."""
    method: str
    path: str

    def __init__(self, scope: Mapping[str, Any]) -> None:
        self.scope = scope
        self.method = scope["method"]
        self.path = scope["path"]

    @functools.cached_property
    def headers(self) -> Mapping[str, str]:
        """The headers by their names in lower case. Of one that is repeated, the first counts."""
        pairs = reversed(list(self.scope["headers"]))
        return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in pairs}

    @property
    def client_ip(self) -> str | None:
        """The client's address as the server reports it. An IPv6 client counts by its /64."""
        client = self.scope.get("client")
        return _native.client_key(client[0]) if client else None


class Response:
    """An application that gives a response which the bridge has made."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    @classmethod
    def to(cls, error: Error) -> Self:
        """Answer with `application/problem+json`, which shows no key or holder."""
        failure = getattr(error, "_failure", None)
        if failure is None and isinstance(error, ValueError):
            failure = _native.Failure(str(error))
        data = failure and failure.response()
        if not data:
            raise error
        return cls(data)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        status, headers = self._data["status"], encoded(self._data["headers"])
        body = base64.b64decode(self._data["body_base64"])
        if status not in _WITHOUT_A_BODY:
            headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def encoded(headers: list[list[str]]) -> list[tuple[bytes, bytes]]:
    """Give the bridge's headers as ASGI's."""
    return [(name.encode(), value.encode("latin-1")) for name, value in headers]

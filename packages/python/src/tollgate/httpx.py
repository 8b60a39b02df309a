"""A guard around the outgoing requests of httpx, and of the SDKs that are built on it.

client = httpx.Client(transport=GuardTransport(guard))
"""

import httpx

from tollgate._response_body import AsyncBody, SyncBody
from tollgate._transport import AsyncTransport, SyncTransport, TransportOptions

__all__ = ["AsyncGuardTransport", "GuardTransport", "TransportOptions"]


class GuardTransport(SyncTransport, httpx.BaseTransport):
    """Puts each request of an `httpx.Client` through a guard."""

    _library = httpx
    _usual_transport = httpx.HTTPTransport
    _body = type("Body", (SyncBody, httpx.SyncByteStream), {})


class AsyncGuardTransport(AsyncTransport, httpx.AsyncBaseTransport):
    """Puts each request of an `httpx.AsyncClient` through a guard."""

    _library = httpx
    _usual_transport = httpx.AsyncHTTPTransport
    _body = type("Body", (AsyncBody, httpx.AsyncByteStream), {})

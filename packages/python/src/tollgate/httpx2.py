"""A guard around the outgoing requests of httpx2, and of the SDKs that are built on it.

client = httpx2.Client(transport=GuardTransport(guard))
"""

import httpx2

from tollgate._response_body import AsyncBody, SyncBody
from tollgate._transport import AsyncTransport, SyncTransport, TransportOptions

__all__ = ["AsyncGuardTransport", "GuardTransport", "TransportOptions"]


class GuardTransport(SyncTransport, httpx2.BaseTransport):
    """Puts each request of an `httpx2.Client` through a guard."""

    _library = httpx2
    _usual_transport = httpx2.HTTPTransport
    _body = type("Body", (SyncBody, httpx2.SyncByteStream), {})


class AsyncGuardTransport(AsyncTransport, httpx2.AsyncBaseTransport):
    """Puts each request of an `httpx2.AsyncClient` through a guard."""

    _library = httpx2
    _usual_transport = httpx2.AsyncHTTPTransport
    _body = type("Body", (AsyncBody, httpx2.AsyncByteStream), {})

"""Middleware for FastAPI, Starlette, Django or any other ASGI application.

app.add_middleware(GuardMiddleware, guard=guard)
"""

from tollgate.asgi._guard import GuardMiddleware, error_handler
from tollgate.asgi._idempotency import IdempotencyMiddleware
from tollgate.asgi._protocol import Request

__all__ = ["GuardMiddleware", "IdempotencyMiddleware", "Request", "error_handler"]

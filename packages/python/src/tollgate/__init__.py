"""Answers "may this work run now?", for a thread, a worker or a fleet.

A guard combines locks, semaphores, rate limits, once-per-period and strict ordering. A gate admits
a call of it all or nothing, in memory or on SQLite, Redis or PostgreSQL.

    gate = tollgate.Gate("redis://localhost")
    refund = gate.guard("refund", lock="order:{order_id}")

    with refund(order_id=42).wait(5) as permit:
        pay(permit.fence)

`tollgate.celery` guards tasks, `tollgate.asgi` routes, and `tollgate.httpx` and `tollgate.httpx2`
outgoing requests.
"""

from tollgate import fields, status
from tollgate._base_errors import Error, InvalidInput
from tollgate._call import Call
from tollgate._clock import ManualClock
from tollgate._errors import (
    BudgetExceeded,
    CapacityExceeded,
    LeaseLost,
    Objection,
    Refused,
    Rejected,
    Retry,
    Skipped,
    StoreError,
)
from tollgate._gate import Gate
from tollgate._guard import Guard
from tollgate._permit import Permit, current_permit
from tollgate._results import Finish, Verdict, Window
from tollgate._throttle import Slot, Throttle
from tollgate._tokens import Paused, Ticket

__all__ = [
    "BudgetExceeded",
    "Call",
    "CapacityExceeded",
    "Error",
    "Finish",
    "Gate",
    "Guard",
    "InvalidInput",
    "LeaseLost",
    "ManualClock",
    "Objection",
    "Paused",
    "Permit",
    "Refused",
    "Rejected",
    "Retry",
    "Skipped",
    "Slot",
    "StoreError",
    "Throttle",
    "Ticket",
    "Verdict",
    "Window",
    "current_permit",
    "fields",
    "status",
]

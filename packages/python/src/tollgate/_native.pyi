"""The Rust bridge. Requests go in as JSON, and data comes back as dicts and lists.

A method that asks the store gives an `Operation` in place of its answer when it has to wait.
"""

from typing import Any, ClassVar, Literal, Self, TypeAlias, final

__all__ = [
    "Bell",
    "Clock",
    "Failure",
    "Gate",
    "Guard",
    "Idempotency",
    "Jobs",
    "Operation",
    "Permit",
    "Slot",
    "Throttle",
    "check_options",
    "client_key",
    "log_events",
    "read_paused",
    "read_ticket",
]

_Inputs: TypeAlias = dict[str, Any]

@final
class Operation:
    """A request under way. Dropping it cancels it."""

    def block(self, is_main_thread: bool) -> Any:
        """Wait for its next answer, while other threads and signal handlers run."""

    def poll(self, bell: Bell, number: int) -> Any:
        """Give its next answer, or else itself and ring `number` when there may be one."""

    def respond(self, report: str) -> None:
        """Say how a job's push or handler went."""

    def cancel(self) -> None:
        """Leave any line, and give back a permit that has not been handed over."""

@final
class Bell:
    """A descriptor that is readable when any of an event loop's operations should be polled."""

    def __new__(cls) -> Self: ...
    def fileno(self) -> int: ...
    def take_rung(self) -> list[int]: ...

@final
class Failure:
    """What an exception was made from."""

    def __new__(cls, message: str) -> Self:
        """Make one for invalid input."""

    def response(self) -> dict[str, Any] | None:
        """Give the status, headers and body for a request that met it."""

@final
class Gate:
    def __new__(cls, settings: str, clock: Clock | None) -> Self: ...
    def namespace(self) -> str: ...
    def scoped(self, name: str) -> Gate: ...
    def register_rate_limit(self, name: str, fields: str) -> None: ...
    def register_semaphore(self, name: str, fields: str) -> None: ...
    def guard(self, name: str, fields: str | None) -> Guard: ...
    def resume(self, paused: str) -> Guard: ...
    def ask(self, request: str) -> Any:
        """Call any other method of the gate, by name."""

@final
class Guard:
    def inputs(self) -> list[str]: ...
    def is_ordered(self) -> bool: ...
    def has_tickets(self) -> bool: ...
    def acquire(self, inputs: _Inputs, options: str | None) -> Any: ...
    def check(self, inputs: _Inputs, options: str | None) -> Any: ...
    def check_inputs(self, inputs: _Inputs) -> None: ...
    def due(self, inputs: _Inputs) -> Any: ...
    def issue(self, inputs: _Inputs) -> Any: ...

@final
class Permit:
    """The right to run. Dropping it counts as a retry."""

    def fence(self) -> int | None: ...
    def is_lost(self) -> bool: ...
    def time_left(self) -> float | None: ...
    def facts(self) -> dict[str, Any]: ...
    def begin(self) -> None:
        """Fail if it has ended, since a block would then run under nothing."""
    def watch(self) -> Operation | None:
        """Give an operation that raises `LeaseLost` when the work should stop, if it ever could."""

    def conclude(self, ending: Literal["success", "failure", "retry"]) -> Any:
        """End it at the end of a block, unless the block has ended it."""

    def ask(self, request: str) -> Any:
        """Call any other method of the permit, by name."""

@final
class Jobs:
    """The job policy for one guard."""

    def __new__(cls, guard: Guard, settings: str) -> Self: ...
    def enqueue(self, inputs: _Inputs, options: str) -> Any:
        """Give the envelope to push the job with and, after a response, its ticket."""

    def deliver(self, inputs: _Inputs, arrival: str) -> Any:
        """Give a permit if the job may run and, after a response, its fate."""

    def reject(self, why: str, arrival: str) -> Any:
        """Give the fate of a job whose arguments cannot be used."""

@final
class Idempotency:
    """Decides which requests with an `Idempotency-Key` are run."""

    LARGEST_RESPONSE: ClassVar[int]

    def __new__(cls, gate: Gate, settings: str) -> Self: ...
    def max_body(self) -> int: ...
    def key_of(self, head: str) -> str | dict[str, Any] | None:
        """Give the request's key, or None if it goes straight through, or else its response."""

    def admit(self, caller: str, key: str, head: str, body: bytes) -> Any:
        """Give a permit to run the handler, or else the response."""

@final
class Clock:
    def __new__(cls) -> Self: ...
    def now(self) -> float: ...
    def make_move(self, request: str) -> None: ...

@final
class Throttle:
    def __new__(cls) -> Self: ...
    def slot(self, limit: int | None) -> Slot: ...
    def in_flight(self) -> int: ...
    def charge(self, actor: str, budget: int, at: float | None) -> bool: ...
    def charged_to(self, actor: str, at: float | None) -> int: ...
    def admit(self, limit: int | None, actor: str, budget: int, at: float | None) -> Slot: ...

@final
class Slot:
    def release(self) -> None: ...

def check_options(options: str) -> None:
    """Raise now what every call with these options would."""

def client_key(address: str) -> str:
    """Give a client's address as a key, in which an IPv6 client counts by its /64."""

def log_events() -> None:
    """Log the events that the gates' threads have kept."""

def read_ticket(text: str) -> dict[str, Any]: ...
def read_paused(text: str) -> dict[str, Any]: ...

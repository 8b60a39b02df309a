"""One arrival of a task at a worker. The bridge decides its fate, and this carries it out."""

import json
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NoReturn

from celery import exceptions

from tollgate import _native
from tollgate._base_errors import InvalidInput
from tollgate._data import encode
from tollgate._errors import Retry
from tollgate._events import logger
from tollgate._permit import Current, Permit
from tollgate._tokens import Ticket
from tollgate._waiting import next_answer, wait
from tollgate.celery._errors import JobRejected

if TYPE_CHECKING:
    from tollgate.celery._task import GuardedTask

ENVELOPE = "tollgate"
"""The header that carries a task's ticket and its count of snoozes, as JSON."""

_DUE = "tollgate_due"
"""The header that says when a snooze ends, if that is later than its broker can hold it."""

RETRY_SENT = "tollgate_retry_sent"
"""The attribute of a request that has Celery's `Retry`, once the task has sent one."""

# For how long RabbitMQ and SQS let a worker hold a message. Redis's default is longer.
_USUAL_VISIBILITY_TIMEOUT = 1800


def header(request: Any, name: str) -> Any:
    """Give one of the headers that a task was sent with."""
    return (request.headers or {}).get(name)


def envelope_of(request: Any) -> Any:
    """Give a task's envelope. One that is garbled is left for the bridge to reject."""
    envelope = header(request, ENVELOPE)
    try:
        return json.loads(envelope)
    except (TypeError, ValueError):
        return envelope


class Delivery:
    """Asks the gate, runs the task if it may, and otherwise puts it back or ends it."""

    def __init__(self, task: "GuardedTask", args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._task = task
        self._request: Any = task.request
        self._args = args
        self._kwargs = kwargs
        self._has_succeeded = False
        self._value: object = None
        self._error: Exception | None = None

    def carry_out(self, run: Callable[[], object]) -> object:
        """Give the task's value, or raise what tells Celery its fate."""
        due = header(self._request, _DUE)
        if isinstance(due, float) and due > time.time():
            self._snooze(envelope_of(self._request), due, "its snooze is not over")

        try:
            delivery = self._start()
            fate = wait(delivery)
        except exceptions.SoftTimeLimitExceeded:
            self._snooze(envelope_of(self._request), time.time(), "its time ran out as it waited")
        if isinstance(fate, _native.Permit):
            try:
                delivery.respond(encode(self._run(run, Permit(fate))))
                fate = _wait_past_the_time_limit(delivery)
            except BaseException:
                delivery.cancel()
                raise
        self._report_silent(fate["silent"])
        return self._meet(fate)

    def _start(self) -> Any:
        jobs = self._task._jobs
        arrival = {
            "envelope": envelope_of(self._request),
            "attempts_spent": self._request.retries,
            "id": str(self._request.id),
        }
        arrived = json.dumps(arrival, default=repr)
        try:
            return jobs.deliver(self._task._arguments.read(self._args, self._kwargs), arrived)
        except InvalidInput as error:
            return jobs.reject(str(error), arrived)

    def _run(self, run: Callable[[], object], permit: Permit) -> dict[str, object]:
        """Run the task, and say how it went."""
        try:
            with Current(permit):
                self._value = run()
        except Exception as error:
            self._error = error
        # A task may send its retry and then end in any way, as with `throw=False`.
        error_or_retry = getattr(self._request, RETRY_SENT, None) or self._error
        # `Ignore` is how a task says that it needs no result, as when it has replaced itself.
        if error_or_retry is None or isinstance(error_or_retry, exceptions.Ignore):
            self._has_succeeded = True
            return {}
        return {
            "error": type(error_or_retry).__name__,
            "back_off": _back_off(error_or_retry),
            # Celery raises it again when the task has no retry left.
            "wants_retry": isinstance(error_or_retry, Retry),
        }

    def _report_silent(self, tickets: list[str]) -> None:
        for ticket in tickets:
            try:
                self._task.on_silent(Ticket(ticket))
            except Exception:
                # This task has done nothing wrong, and must still be put back.
                logger.exception("on_silent of %s failed", self._task.name)

    def _meet(self, fate: dict[str, Any]) -> object:
        match fate["fate"]:
            case "skipped":
                name, task_id = self._task.name, self._request.id
                logger.info("task %s[%s] was skipped as %s", name, task_id, fate["reason"])
                # A task that a newer one has stopped has not failed.
                return None
            case "snoozed" if self._has_succeeded:
                self._send_follow_up(fate["envelope"], fate["due"])
            case "snoozed":
                self._snooze(fate["envelope"], fate["due"], fate["why"])
            case "failed" | "rejected" if self._error is None:
                raise JobRejected(_with_cure(fate["why"]))
        if self._error:
            raise self._error
        return self._value

    def _snooze(self, envelope: object, due: float, why: str) -> NoReturn:
        """Do as `Task.retry` does, without counting a retry."""
        signature = self._copy_for_later(envelope, due)
        try:
            signature.apply_async()
        except Exception as error:
            if self._task.acks_late:
                raise exceptions.Reject(str(error), requeue=True) from error
            raise
        when = signature.options["eta"]
        raise exceptions.Retry(f"snoozed: {why}", when=when, sig=signature)

    def _send_follow_up(self, envelope: object, due: float) -> None:
        """The store has yet to hear of this success. A copy will tell it, and will not run."""
        detached = dict.fromkeys(["chain", "chord", "expires", "group_id", "link", "link_error"])
        own_id = str(uuid.uuid4())
        copy = self._copy_for_later(envelope, due, task_id=own_id, ignore_result=True, **detached)
        copy.apply_async()

    def _copy_for_later(self, envelope: object, due: float, **options: object) -> Any:
        # A broker delivers a message twice if it is held for too long, so long snoozes go in hops.
        transport = self._task.app.conf.broker_transport_options or {}
        longest_hop = transport.get("visibility_timeout", _USUAL_VISIBILITY_TIMEOUT) / 2
        back_at = min(due, time.time() + longest_hop)
        headers = {**(self._request.headers or {}), ENVELOPE: json.dumps(envelope)}
        headers[_DUE] = due if back_at < due else None
        return self._task.signature_from_request(
            eta=datetime.fromtimestamp(back_at, UTC),
            retries=self._request.retries,
            headers=headers,
            **options,
        )


def _with_cure(why: str) -> str:
    """The bridge does not know how Celery's tasks get their tickets."""
    if why.endswith("needs a ticket"):
        return f"{why}; send it with delay() or apply_async(), not by its name"
    return why


def _wait_past_the_time_limit(delivery: _native.Operation) -> Any:
    """The task has ended in time, so only the store has yet to hear of it."""
    try:
        return next_answer(delivery)
    except exceptions.SoftTimeLimitExceeded:
        return next_answer(delivery)


def _back_off(error: Exception) -> float | None:
    """The seconds until Celery runs a task again after this error, or None if it will not."""
    if isinstance(error, exceptions.Reject) and vars(error)["requeue"]:
        return 0
    if not isinstance(error, exceptions.Retry):
        return None
    if isinstance(error.when, datetime):
        return max(0, error.when.timestamp() - time.time())
    return max(0, error.when) if isinstance(error.when, int | float) else 0

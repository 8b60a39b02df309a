"""The base class of guarded tasks, and how they are sent."""

import functools
import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import celery
from celery import exceptions
from celery.utils.time import maybe_iso8601, maybe_make_aware

from tollgate import _native
from tollgate._arguments import Arguments
from tollgate._call import Call, Options
from tollgate._data import encode
from tollgate._deferred import finished, refuse_generator
from tollgate._errors import Retry, Skipped
from tollgate._guard import Guard, checked_guard
from tollgate._permit import Current
from tollgate._tokens import Ticket
from tollgate._waiting import wait
from tollgate.celery._delivery import ENVELOPE, RETRY_SENT, Delivery, envelope_of, header
from tollgate.celery._errors import EnqueueInDoubt
from tollgate.fields import Duration

if TYPE_CHECKING:
    _Task = celery.Task[..., Any]
else:
    _Task = celery.Task


class GuardedTask(_Task):
    """The base of a task that runs under a guard, whose inputs are its arguments by name.

    A task that is refused goes back on its queue, which spends no retry and blocks no worker. One
    that is skipped returns None. Under an ordered lock or a `latest`, sending a task issues its
    ticket, and `acks_late` and `reject_on_worker_lost` are on unless the task says otherwise.

    Its attributes are options of `@app.task`. Inside it, `tollgate.current_permit()` is its permit.
    """

    guard: Guard
    max_snoozes: int | None
    """After how many snoozes it fails with `JobRejected`. The default is 20, and None is never."""
    snooze: Duration
    """For a refusal with no `retry_after`. The default is 5 s, and up to as much again is added."""
    wait_in_place: Duration
    """The longest that it keeps its worker while it waits for its turn. The default is 2 s."""

    def __init__(self) -> None:
        super().__init__()
        guard = checked_guard(getattr(self, "guard", None))
        names = [name for name in ("max_snoozes", "snooze", "wait_in_place") if hasattr(self, name)]
        settings = encode({name: getattr(self, name) for name in names})
        self._jobs = _native.Jobs(guard._native, settings)
        refuse_generator(self.run)
        self._arguments = Arguments(self.run, guard.inputs, guard.name)
        # A task that is lost with its worker holds up its line, and its ticket makes a repeat safe.
        for name in ("acks_late", "reject_on_worker_lost"):
            if guard._native.has_tickets() and getattr(self, name) is None:
                setattr(self, name, True)

    def on_silent(self, ticket: Ticket) -> None:
        """Hear of a ticket that holds this task up, and whose own task the broker may have lost."""

    def apply_async(
        self,
        args: Any = None,
        kwargs: Any = None,
        *others: Any,
        ticket: str | None = None,
        paused: str | None = None,
        **options: Any,
    ) -> Any:
        """Send the task as Celery does. If that issues a ticket, the result has it as `ticket`.

        Give a `ticket` to send a lost task again, or a `paused` run for the task to take up.
        """
        headers = dict(options.pop("headers", None) or {})

        def send(envelope: object) -> Any:
            sent = headers | {ENVELOPE: json.dumps(envelope)}
            return _Task.apply_async(self, args, kwargs, *others, headers=sent, **options)

        # A retry or a snooze has its ticket already.
        if ENVELOPE in headers and "retries" in options:
            return super().apply_async(args, kwargs, *others, headers=headers, **options)

        inputs = self._arguments.read(args or (), kwargs or {})
        self.guard._native.check_inputs(inputs)
        if self.app.conf.task_always_eager:
            result = send({"ticket": ticket, "paused": paused})
            result.ticket = ticket and Ticket(ticket)
            return result

        given = {"ticket": ticket, "paused": paused, "delay": self._delay_in(options)}
        enqueueing = self._jobs.enqueue(inputs, encode(given))
        envelope = wait(enqueueing)
        try:
            result = send(envelope)
        except BaseException as error:
            _give_up_enqueueing(enqueueing, error)
            raise
        enqueueing.respond("{}")
        issued = wait(enqueueing)["ticket"]
        result.ticket = issued and Ticket(issued)
        return result

    def _delay_in(self, options: dict[str, Any]) -> float:
        if eta := maybe_iso8601(options.get("eta")):
            eta = maybe_make_aware(eta, self.app.timezone)
            return max(0.0, float(eta.timestamp()) - time.time())
        return max(0.0, options.get("countdown") or 0.0)

    def retry(self, *args: Any, **options: Any) -> Any:
        """Retry as Celery does. The task keeps its turn, even if it goes on to return."""
        try:
            sent = super().retry(*args, **options)
        except exceptions.Retry as raised:
            setattr(self.request, RETRY_SENT, raised)
            raise
        setattr(self.request, RETRY_SENT, sent)
        return sent

    def signature_from_request(self, request: Any = None, *args: Any, **options: Any) -> Any:
        """Keep the job's ticket through a retry that has headers of its own."""
        request = request or self.request
        if "headers" in options and (envelope := header(request, ENVELOPE)):
            options["headers"] = {ENVELOPE: envelope} | (options["headers"] or {})
        return super().signature_from_request(request, *args, **options)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        request: Any = self.request
        run = functools.partial(self._work, super().__call__, args, kwargs)
        # A task that calls itself finds the request that is running.
        if request.called_directly or getattr(request, "tollgate_has_started", False):
            return self._run_here(run, self._arguments.read(args, kwargs))
        request.tollgate_has_started = True
        if not request.is_eager:
            return Delivery(self, args, kwargs).carry_out(run)
        # Outside a worker, Celery's own call would hide the request from the task.
        run = functools.partial(self._work, self.run, args, kwargs)
        inputs = self._arguments.read(args, kwargs)
        return self._run_here(run, inputs, **envelope_of(request) or {})

    def _work(self, body: Callable[..., object], args: Any, kwargs: Any) -> object:
        try:
            return finished(body(*args, **kwargs))
        except Retry as retry:
            return self.retry(exc=retry)

    def _run_here(
        self,
        run: Callable[[], object],
        inputs: dict[str, Any],
        ticket: str | None = None,
        paused: str | None = None,
    ) -> object:
        """Run with no queue to go back to, so that a refusal is raised."""
        if paused:
            return _run_unless_skipped(self.guard.gate.resume(paused), run)
        if ticket:
            return _run_unless_skipped(self.guard(inputs).ticket(ticket), run)
        return _run_unless_skipped(self.guard(inputs)._with(Options({"own_ticket": True})), run)


def _run_unless_skipped(call: Call, run: Callable[[], object]) -> object:
    try:
        permit = call.acquire()
    except Skipped:
        return None
    with permit, Current(permit):
        return run()


def _give_up_enqueueing(enqueueing: _native.Operation, error: BaseException) -> None:
    enqueueing.respond(encode({"error": type(error).__name__}))
    outcome = wait(enqueueing)
    if outcome["in_doubt"] and isinstance(error, Exception):
        doubt = EnqueueInDoubt(f"the task may have been sent, with the ticket {outcome['ticket']}")
        doubt.ticket = Ticket(outcome["ticket"])
        raise doubt from error

"""A client of `tollgate serve`, with the standard library alone."""

import contextlib
import http.client
import json
import logging
import math
import os
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator
from typing import Any

URL = (os.environ.get("TOLLGATE_URL") or "http://127.0.0.1:7411").strip().rstrip("/")
HEADERS = {"Authorization": f"Bearer {os.environ.get('TOLLGATE_TOKEN', '').strip()}"}
LABEL = os.environ.get("TOLLGATE_LABEL")

MAX_WAIT = 60  # The service's --max-wait, in seconds.
TIMEOUT = 10  # For a reply, on top of any wait.
PATIENCE = 10  # How long a request is repeated through an outage.

log = logging.getLogger(__name__)


class Problem(Exception):
    """The service said no.

    `verdict` is "skipped", "refused", "rejected" or "lease_lost", or None for a bad request.
    """

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__(body["detail"])
        self.verdict: str | None = body.get("verdict")
        self.reason: str | None = body.get("reason")
        self.could_not_wait: str | None = body.get("could_not_wait")
        self.control: dict[str, Any] | None = body.get("control")


def send(path: str, seconds: float, body: dict[str, object]) -> Any:
    """Sends one request. An outage of the service or its store is a TimeoutError."""
    request = urllib.request.Request(f"{URL}/v1/{path}", json.dumps(body).encode(), HEADERS)
    try:
        try:
            with urllib.request.urlopen(request, timeout=seconds) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            # A proxy's own errors are not in this form.
            is_ours = error.headers.get_content_type() == "application/problem+json"
            problem = Problem(json.load(error) if is_ours else {"detail": str(error)})
            is_outage = error.code >= 500
    except (OSError, http.client.HTTPException) as error:
        raise TimeoutError(f"{URL} did not answer: {error}") from error
    raise TimeoutError(str(problem)) if is_outage else problem


def post(path: str, seconds: float, **body: object) -> Any:
    """Gives each try `seconds`, and repeats the request through a short outage."""
    give_up_at = math.inf
    while True:
        try:
            return send(path, seconds, body)
        except TimeoutError:
            give_up_at = min(give_up_at, time.monotonic() + PATIENCE)
            time.sleep(0.1)
            if time.monotonic() >= give_up_at:
                raise


def admit(guard: str, wait: float | None, inputs: dict[str, str | int]) -> Any:
    """Asks again whenever the service ends the wait early."""
    ask: dict[str, object] = {"guard": guard, "inputs": inputs, "request_id": str(uuid.uuid4())}
    if wait is not None:
        ask["wait_ms"] = int(wait * 1000)
    if LABEL:
        ask["label"] = LABEL
    began = time.monotonic()
    while True:
        try:
            return post("admit", (MAX_WAIT if wait is None else wait) + TIMEOUT, **ask)
        except Problem as problem:
            if problem.could_not_wait is None:
                raise
            time.sleep(0.1 if problem.could_not_wait == "max_wait" else 1)
        ask["waited_ms"] = int((time.monotonic() - began) * 1000)


class Permit:
    def __init__(self, reply: dict[str, Any]) -> None:
        self.token: str = reply["permit"]
        self.fence: int | None = reply["fence"]
        self.would_refuse: dict[str, Any] | None = reply.get("would_refuse")
        self.exit_code: int | None = None  # The block may set it, for the run's history.
        self.held_until = math.inf

    @property
    def lost(self) -> bool:
        """Check it before each step that must not overlap another run."""
        return time.monotonic() >= self.held_until

    def count_from(self, sent: float, renewal: dict[str, Any]) -> None:
        self.held_until = sent + renewal["ttl_ms"] / 1000 * 5 / 6

    def renew(self) -> None:
        sent = time.monotonic()
        self.count_from(sent, post("renew", TIMEOUT, permit=self.token))

    def keep(self, done: threading.Event) -> None:
        pause = (self.held_until - time.monotonic()) * 2 / 5
        while not done.wait(pause) and not self.lost:
            sent = time.monotonic()
            # Half of the time that is left, so that a lost request can be sent again.
            seconds = min(max((self.held_until - sent) / 2, 0.1), TIMEOUT)
            try:
                self.count_from(sent, send("renew", seconds, {"permit": self.token}))
                pause = (self.held_until - sent) * 2 / 5
            except TimeoutError:
                pause = 0.1
            except Problem:
                self.held_until = 0

    def finish(self, outcome: str) -> bool:
        """Says whether the lease had been lost. The work is over, so an error is only logged."""
        ending: dict[str, object] = {"permit": self.token, "outcome": outcome}
        if self.exit_code is not None:
            ending["exit_code"] = self.exit_code
        try:
            return bool(post("finish", TIMEOUT, **ending)["lease_lost"])
        except (TimeoutError, Problem) as error:
            log.warning("the work's end was not recorded: %s", error)
            return False


@contextlib.contextmanager
def guarded(guard: str, wait: float | None = None, **inputs: str | int) -> Iterator[Permit]:
    """Runs the block under a guard. An exception in the block is a failure.

    `wait` is in seconds, and overrides the policy's. It raises Problem if the block may not run, or
    afterwards if its lease was lost, and TimeoutError if the service or its store is down.
    """
    reply = admit(guard, wait, inputs)
    permit, done, outcome = Permit(reply), threading.Event(), "retry"
    try:
        if reply["ttl_ms"] is not None:
            # After a wait, only a renewal shows from when the lease counts.
            permit.renew()
            threading.Thread(target=permit.keep, args=[done], daemon=True).start()
        outcome = "failure"
        yield permit
        outcome = "success"
    except KeyboardInterrupt:
        outcome = "retry"
        raise
    finally:
        done.set()
        was_lost = permit.lost
        was_lost |= permit.finish("retry" if was_lost and outcome == "failure" else outcome)
    if was_lost:
        detail = "lease lost: another run may have overlapped this one"
        raise Problem({"verdict": "lease_lost", "reason": "lease_lost", "detail": detail})

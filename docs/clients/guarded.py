"""A client of `tollgate serve`, with the standard library alone."""

import contextlib
import http.client
import json
import math
import os
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator
from typing import Any

URL = os.environ.get("TOLLGATE_URL", "http://127.0.0.1:7411")
HEADERS = {"Authorization": f"Bearer {os.environ.get('TOLLGATE_TOKEN', '')}"}


class Problem(Exception):
    """The service said no. `verdict` may be "skipped", "refused", "rejected" or "lease_lost"."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__(body["detail"])
        self.verdict: str | None = body.get("verdict")


def post(path: str, seconds: float, **body: object) -> Any:
    """Repeats the request through outages for up to `seconds`."""
    request = urllib.request.Request(f"{URL}/v1/{path}", json.dumps(body).encode(), HEADERS)
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        try:
            with urllib.request.urlopen(request, timeout=left) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code < 500:
                raise Problem(json.load(error)) from None
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(0.1)
    raise TimeoutError(f"{URL} did not answer")


class Permit:
    def __init__(self, reply: dict[str, Any]) -> None:
        self.token: str = reply["permit"]
        self.fence: int | None = reply["fence"]
        self.held_until = math.inf

    @property
    def lost(self) -> bool:
        """Check it before each step that must not overlap another run."""
        return time.monotonic() >= self.held_until

    def renew(self) -> None:
        sent = time.monotonic()
        ttl_ms = post("renew", min(self.held_until - sent, 10), permit=self.token)["ttl_ms"]
        self.held_until = sent + ttl_ms / 1000 * 5 / 6

    def keep(self, done: threading.Event) -> None:
        while not self.lost and not done.wait((self.held_until - time.monotonic()) * 2 / 5):
            try:
                self.renew()
            except TimeoutError:
                continue
            except Problem:
                self.held_until = 0


@contextlib.contextmanager
def guarded(guard: str, wait: float = 0, **inputs: str | int) -> Iterator[Permit]:
    """Runs the block under a guard, or raises Problem. An exception in the block is a failure."""
    ask = {"guard": guard, "inputs": inputs, "wait_ms": int(wait * 1000)}
    reply = post("admit", wait + 10, **ask, request_id=str(uuid.uuid4()))
    permit, done, outcome = Permit(reply), threading.Event(), "failure"
    if reply["ttl_ms"] is not None:
        # After a wait, only a renewal shows from when the lease counts.
        permit.renew()
        threading.Thread(target=permit.keep, args=[done], daemon=True).start()
    try:
        yield permit
        outcome = "success"
    finally:
        done.set()
        if permit.lost and outcome == "failure":
            outcome = "retry"
        post("finish", 10, permit=permit.token, outcome=outcome)

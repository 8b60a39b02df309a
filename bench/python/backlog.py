"""One tenant's refused Celery tasks ahead of another's one: backlog.py URL SIDE TASKS.

It prints the seconds until the other's task runs, and the same for its second and third, each of
which is sent when the one before has run.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import limits
import redis
from celery import Celery, Task
from limits.strategies import FixedWindowRateLimiter

import tollgate
from tollgate.celery import GuardedTask

URL = os.environ.setdefault("BACKLOG_URL", sys.argv[1])
RATE = "10/second"

app = Celery("backlog", broker=URL)
records = redis.Redis.from_url(URL)
guard = tollgate.Gate(URL).guard("bench", rate_limit={"key": "{tenant}", "limits": RATE})
limiter = FixedWindowRateLimiter(limits.storage.storage_from_string(URL))
window = limits.parse(RATE)


@app.task(name="ours", base=GuardedTask, guard=guard, max_snoozes=None)
def ours(tenant: str) -> None:
    records.incr(f"ran:{tenant}")


@app.task(name="peer", bind=True, max_retries=None)
def peer(self: "Task[Any, None]", tenant: str) -> None:
    if not limiter.hit(window, tenant):
        raise self.retry(countdown=limiter.get_window_stats(window, tenant)[0] - time.time())
    records.incr(f"ran:{tenant}")


def seconds_until_it_runs(tenant: str) -> float:
    began = time.monotonic()
    while not records.exists(f"ran:{tenant}"):
        time.sleep(0.01)
    return time.monotonic() - began


def main() -> None:
    task = app.tasks[sys.argv[2]]
    for _ in range(int(sys.argv[3])):
        task.delay("busy")
    task.delay("first")
    command = ["-m", "celery", "--quiet", "--app", "backlog", "worker", "--concurrency", "2"]
    worker = subprocess.Popen(
        [sys.executable, *command, "--without-mingle", "--without-gossip"],
        cwd=Path(__file__).parent,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        seconds_until_it_runs("busy")
        print(seconds_until_it_runs("first"))
        for later in ("second", "third"):
            task.delay(later)
            print(seconds_until_it_runs(later))
    finally:
        os.killpg(worker.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()

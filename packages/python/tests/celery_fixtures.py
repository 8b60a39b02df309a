"""The Celery application of the tests, and real workers for it."""

import itertools
import runpy
import sys
from types import SimpleNamespace

import pytest

from support import PROGRAMS


@pytest.fixture
def tasks(own_redis, open_gate):
    """The names of `celery_app`, on a Redis of the test's own."""
    open_gate(own_redis.url)
    module = SimpleNamespace(**runpy.run_path(PROGRAMS / "celery_app.py", run_name="celery_app"))
    with module.app:
        yield module


@pytest.fixture
def start_worker(tasks, spawn):
    numbers = itertools.count()

    def start_worker(pool="prefork", concurrency=2):
        return spawn(
            *(sys.executable, "-m", "celery", "--quiet", "--app", "celery_app", "worker"),
            *("--pool", pool, "--concurrency", concurrency, "--hostname", f"w{next(numbers)}@test"),
            *("--without-gossip", "--without-mingle", "--without-heartbeat"),
            cwd=PROGRAMS,
            stdout=None,
            env={"C_FORCE_ROOT": "1"},
        )

    return start_worker

"""The fixtures. Run the tests with `scripts/test-package python`, which installs the wheel."""

import contextlib
import os
import uuid
from datetime import UTC, datetime

import pytest

import tollgate
from support import Child, Server
from web import serving

pytest_plugins = ["celery_fixtures"]


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch, tmp_path):
    for name in list(os.environ):
        is_tollgates = name.startswith("TOLLGATE_") and not name.startswith("TOLLGATE_TEST_")
        if is_tollgates or name.startswith("XDG_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="session")
def redis_url():
    with Server("redis") as server:
        yield server.url


@pytest.fixture(scope="session")
def postgres_url():
    with Server("postgres") as server:
        yield server.url


@pytest.fixture
def own_redis():
    """A server that the test may suspend or kill."""
    with Server("redis") as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:{tmp_path}/state.db"


@pytest.fixture
def memory_url():
    return "memory:"


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def shared_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=["memory", "sqlite", "redis", "postgres"])
def any_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def open_gate(monkeypatch):
    """Opens a store in a namespace of the test's own, which child processes then find too."""

    def open_gate(url):
        monkeypatch.setenv("TOLLGATE_STORE", url)
        monkeypatch.setenv("TOLLGATE_NAMESPACE", uuid.uuid4().hex)
        monkeypatch.setenv("TOLLGATE_STORE_TIMEOUT", "30s")
        return tollgate.Gate()

    return open_gate


@pytest.fixture
def shared_gate(open_gate, shared_url):
    return open_gate(shared_url)


@pytest.fixture
def redis_gate(open_gate, redis_url):
    return open_gate(redis_url)


@pytest.fixture
def clock():
    return tollgate.ManualClock(datetime(2030, 5, 15, 12, tzinfo=UTC))


@pytest.fixture
def gate(clock):
    """In memory, on the manual clock."""
    return tollgate.Gate(clock=clock)


@pytest.fixture
def spawn():
    """Starts a process, which is killed at the test's end."""
    with contextlib.ExitStack() as children:

        def spawn(*command, **options):
            child = Child(*command, **options)
            children.callback(child.stop)
            return child

        yield spawn


@pytest.fixture
def serve():
    """Serves an ASGI application until the test's end, and gives its URL."""
    with contextlib.ExitStack() as servers:
        yield lambda app: servers.enter_context(serving(app))

"""What real processes do to a package that has threads of its own: fork, interrupt and exit."""

import itertools
import os
import select
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import tollgate
from support import PATIENCE, PROGRAMS, holders, listening_socket, python, until, waiters


def test_a_gate_works_on_both_sides_of_a_fork(shared_gate, spawn):
    assert spawn(*python("forks.py")).finish() == 0
    assert holders(shared_gate) == 0


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_memory_gate_says_that_it_cannot_follow_a_fork():
    locked = tollgate.Gate("memory:").guard("locked", lock="k")
    with locked():
        if (child := os.fork()) == 0:
            try:
                locked().check()
            except tollgate.StoreError as error:
                os._exit("fork" not in str(error))
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("worker_class", ["sync", "gevent"])
def test_gunicorn_with_a_preloaded_app(worker_class, shared_gate, spawn):
    listener, url = listening_socket()
    with listener:
        gunicorn = spawn(
            *(sys.executable, "-m", "gunicorn", "--preload", "--chdir", PROGRAMS, "wsgi_app:app"),
            *("--bind", f"fd://{listener.fileno()}", "--worker-class", worker_class),
            # Workers that are replaced are forked later, and exit with the master's permit in hand.
            *("--workers", 3, "--max-requests", 15),
            # A worker that is just starting can miss gunicorn's signal to stop.
            *("--graceful-timeout", 10),
            pass_fds=[listener.fileno()],
        )
    client = httpx.Client(timeout=PATIENCE, headers={"connection": "close"})
    with client, ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda _: client.get(url).raise_for_status().text, range(90))
        runs = sorted(tuple(map(float, answer.split())) for answer in answers)

    assert all(before[1] <= after[0] for before, after in itertools.pairwise(runs))
    assert len({process for _, _, process in runs}) > 1
    [holder] = shared_gate.status("master").keys[0].holders
    assert holder.label.endswith(f":{gunicorn.pid}")
    gunicorn.terminate()
    assert gunicorn.finish() == 0
    assert holders(shared_gate) == 0


@pytest.mark.parametrize("style", ["blocking", "asyncio"])
def test_ctrl_c_leaves_the_line_or_keeps_the_turn(style, redis_gate, spawn, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[guards.post]\nlock = "k"\nordered_lock = "line"')
    post = tollgate.Gate(policy=policy).guard("post")
    ticket = post.issue()
    start = (python("interrupted.py", style, ticket), {"TOLLGATE_CONFIG": str(policy)})

    with redis_gate.guard("other", lock="k")():
        waiter = spawn(*start[0], env=start[1])
        until(lambda: waiters(redis_gate))
        waiter.send_signal(signal.SIGINT)
        assert waiter.hear() == "interrupted"
        until(lambda: waiters(redis_gate) == 0)

    worker = spawn(*start[0], env=start[1])
    assert worker.hear() == "working"
    worker.send_signal(signal.SIGINT)
    assert worker.hear() == "interrupted"
    assert post().ticket(ticket).check()
    assert (waiter.finish(), worker.finish()) == (0, 0)


@pytest.mark.parametrize("patching", ["patched", "unpatched"])
def test_greenlets_wait_without_blocking_each_other(patching, redis_gate, spawn):
    program = spawn(*python("greenlets.py", patching))
    assert program.hear() == "100"
    until(lambda: waiters(redis_gate) + holders(redis_gate) == 0)
    assert program.finish() == 0


def test_a_busy_interpreter_keeps_its_lease(shared_gate, spawn):
    rival = shared_gate.guard("rival", lock="k")
    busy = spawn(*python("busy.py"))
    assert busy.hear() == "holding"
    while not select.select([busy.stdout], [], [], 0.1)[0]:
        assert not rival().check()
    assert busy.hear() == "kept"


@pytest.mark.parametrize(("way", "code"), [("return", 0), ("exit", 3), ("raise", 1)])
def test_an_exit_gives_everything_back(way, code, shared_gate, spawn):
    program = spawn(*python("leave.py"))
    assert program.hear() == "holding"
    program.say(way)
    assert program.finish() == code
    assert (holders(shared_gate), waiters(shared_gate)) == (0, 0)


def test_a_store_that_hangs_does_not_hold_up_an_exit(own_redis, open_gate, spawn):
    open_gate(own_redis.url)
    program = spawn(*python("leave.py"), env={"TOLLGATE_STORE_TIMEOUT": "1h"})
    assert program.hear() == "holding"
    own_redis.order("suspend")
    program.say("exit")
    assert program.finish() == 3

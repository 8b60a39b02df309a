"""Servers, child processes and waiting, for every test."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
PROGRAMS = Path(__file__).parent / "programs"
BUILT = Path(os.environ["TOLLGATE_TEST_PROGRAMS"])

# Long enough for a machine that is busy with other work.
PATIENCE = 90


def until(condition, patience=PATIENCE, pause=0.01):
    """Poll until the condition gives something true, and give that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


async def until_async(condition):
    async with asyncio.timeout(PATIENCE):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


def waiters(gate):
    return sum(key.waiter_count for key in gate.status().keys)


def holders(gate):
    return sum(key.holder_count for key in gate.status().keys)


class Child(subprocess.Popen):
    """A process with pipes of text, in a group of its own, all of which `stop` kills."""

    def __init__(self, *command, env=None, **options):
        super().__init__(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=options.pop("stdout", subprocess.PIPE),
            text=True,
            env=os.environ | (env or {}),
            start_new_session=True,
            **options,
        )

    def hear(self):
        return self.stdout.readline().strip()

    def say(self, line=""):
        print(line, file=self.stdin, flush=True)

    def finish(self):
        """End its input, and give its exit code."""
        self.stdin.close()
        return self.wait(PATIENCE)

    def stop(self):
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.__exit__(None, None, None)


class Server(Child):
    """A Redis or PostgreSQL of the test's own."""

    def __init__(self, kind):
        super().__init__(BUILT / "test-server", kind)
        self.url = self.hear()
        assert self.url, f"{kind} did not start"

    def order(self, order):
        self.say(order)
        assert self.hear() == order


def python(program, *arguments):
    """The command that runs one of the programs beside the tests."""
    # A shell ignores Ctrl-C in its background jobs, and Python would inherit that.
    return ("env", "--default-signal", sys.executable, "-u", PROGRAMS / program, *arguments)


def listening_socket():
    """Give a socket for a web server to inherit, and its URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"

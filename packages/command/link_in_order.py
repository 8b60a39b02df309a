#!/usr/bin/env python3
"""The linker of the shipped command: it puts the functions of `tollgate run` side by side.

A run calls a sixth of the code, but from all over the file, and each of its four processes must
map what it calls. So this links once, notes which functions a run calls, and links again with
those first. It takes the arguments of `cc`, and is for x86-64, where Rust links with lld.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

# From <sys/ptrace.h>, <sys/user.h> and <sys/wait.h>.
TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, SET_OPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
INSTRUCTION_POINTER = 128
THREADS_TOO = 0x40000000
BREAKPOINT = b"\xcc"

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def functions_of(binary: Path) -> dict[int, str]:
    """Give each function's name by its address."""
    table = subprocess.check_output(["readelf", "--wide", "--syms", binary], text=True)
    rows = [line.split() for line in table.splitlines() if " FUNC " in line and " UND " not in line]
    return {int(row[1], 16): row[-1] for row in rows}


def start_stopped(command: list[str], environment: dict[str, str]) -> int:
    """Start a traced process, which waits before its first instruction."""
    pid = os.fork()
    if pid == 0:
        if ptrace(TRACE_ME, 0, 0, 0) != 0:
            sys.exit("cannot trace the command, since ptrace is not allowed here")
        os.execve(command[0], command, environment)
    if not os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
        sys.exit("the command did not start")
    ptrace(SET_OPTIONS, pid, 0, FOLLOW_FORKS_THREADS_AND_EXECS)
    return pid


def swap_byte(pid: int, address: int, byte: bytes) -> bytes:
    """Write a byte of a process's code, and give the one that was there."""
    with Path(f"/proc/{pid}/mem").open("r+b", buffering=0) as memory:
        before = os.pread(memory.fileno(), 1, address)
        os.pwrite(memory.fileno(), byte, address)
    return before


def set_traps(pid: int, addresses: Iterable[int]) -> dict[int, bytes]:
    """Have a process stop at each address, and give the bytes that were there."""
    return {address: swap_byte(pid, address, BREAKPOINT) for address in addresses}


def traps(first: int) -> Iterator[int]:
    """Run a process and its children to their ends, and give each thread that meets a trap."""
    ptrace(CONTINUE, first, 0, 0)
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, THREADS_TOO)
            if not os.WIFSTOPPED(status):
                if pid == first and status != 0:
                    sys.exit("the traced run failed")
                continue
            cause, is_new_process = os.WSTOPSIG(status), status >> 16 != 0
            if cause == signal.SIGTRAP and not is_new_process:
                yield pid
            is_for_tracer = cause in (signal.SIGTRAP, signal.SIGSTOP)
            ptrace(CONTINUE, pid, 0, 0 if is_for_tracer else cause)


def functions_called(command: list[str], environment: dict[str, str]) -> list[str]:
    """Give the functions that a run calls: first its forked helpers', since they call few."""
    names = functions_of(Path(command[0]))
    first = start_stopped(command, environment)
    first_bytes = set_traps(first, names)
    calls: dict[int, list[int]] = {}
    for pid in traps(first):
        address = ptrace(PEEK_USER, pid, INSTRUCTION_POINTER, 0) - len(BREAKPOINT)
        process = first if Path(f"/proc/{first}/task/{pid}").exists() else pid
        # Another thread's exit may have ended this one meanwhile.
        with contextlib.suppress(KeyError, OSError):
            if process not in calls:
                # A fork lacks the traps that its parent had met by then.
                set_traps(pid, chain(*calls.values()))
            swap_byte(pid, address, first_bytes[address])
            ptrace(POKE_USER, pid, INSTRUCTION_POINTER, address)
            calls.setdefault(process, []).append(address)
    wrappers_calls = calls.pop(first)
    return list(dict.fromkeys(names[address] for address in chain(*calls.values(), wrappers_calls)))


def link(*more_arguments: str) -> None:
    """Link as Rust has asked."""
    subprocess.run(["cc", *sys.argv[1:], *more_arguments], check=True)


def main() -> None:
    """Link twice."""
    with tempfile.TemporaryDirectory() as folder:
        draft, order = Path(folder, "tollgate"), Path(folder, "order")
        link("-o", str(draft))
        # It looks for its policy as most runs do, and finds this one before any of this host's.
        environment = {"PATH": os.defpath, "HOME": folder}
        policy = Path(folder, ".config/tollgate/config.toml")
        policy.parent.mkdir(parents=True)
        policy.write_text('store_timeout = "1m"')
        store = f"sqlite:{folder}/state.db"
        run = [str(draft), "run", "--store", store, "--lock", "k", "--", "true"]
        # Few runs are the one that creates the store.
        subprocess.run(run, env=environment, check=True)
        order.write_text("\n".join(functions_called(run, environment)))
        link(f"-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering")


if __name__ == "__main__":
    main()

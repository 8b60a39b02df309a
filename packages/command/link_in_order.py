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
from collections.abc import Iterator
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


def start_stopped(command: list[str]) -> int:
    """Start a traced process, which waits before its first instruction."""
    pid = os.fork()
    if pid == 0:
        if ptrace(TRACE_ME, 0, 0, 0) != 0:
            sys.exit("cannot trace the command, since ptrace is not allowed here")
        os.execve(command[0], command, {"PATH": os.defpath})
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


def functions_called(binary: Path, arguments: list[str]) -> list[str]:
    """Give the functions that a run calls, in the order of their first calls."""
    names = functions_of(binary)
    first = start_stopped([str(binary), *arguments])
    first_bytes = {address: swap_byte(first, address, BREAKPOINT) for address in names}
    called = []
    for pid in traps(first):
        address = ptrace(PEEK_USER, pid, INSTRUCTION_POINTER, 0) - len(BREAKPOINT)
        # Another thread's exit may have ended this one meanwhile.
        with contextlib.suppress(KeyError, OSError):
            swap_byte(pid, address, first_bytes[address])
            ptrace(POKE_USER, pid, INSTRUCTION_POINTER, address)
            called.append(names[address])
    return list(dict.fromkeys(called))


def link(*more_arguments: str) -> None:
    """Link as Rust has asked."""
    subprocess.run(["cc", *sys.argv[1:], *more_arguments], check=True)


def main() -> None:
    """Link twice."""
    with tempfile.TemporaryDirectory() as folder:
        draft, order, policy = (Path(folder, name) for name in ("tollgate", "order", "policy"))
        link("-o", str(draft))
        # With a file of its own, it reads none of this host's.
        policy.write_text('store = "sqlite:state.db"\nstore_timeout = "1m"')
        run = ["run", "--config", str(policy), "--lock", "k", "--", "true"]
        # Few runs are the one that creates the store.
        subprocess.run([draft, *run], env={"PATH": os.defpath}, check=True)
        order.write_text("\n".join(functions_called(draft, run)))
        link(f"-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering")


if __name__ == "__main__":
    main()

"""Rust, Python, Node, Ruby and the command on one store.

Each peer takes `issue GUARD`, which prints a ticket, or `run GUARD [TICKET]`. That prints its fence
and works until its input ends, or exits with 75 if it is refused.
"""

import contextlib
import sys
from pathlib import Path

import pytest

from support import BUILT, Child, Server

HERE = Path(__file__).parent
PEERS = [
    (BUILT / "examples/peer",),
    (sys.executable, HERE / "peer.py"),
    ("node", HERE / "peer.cjs"),
    ("ruby", HERE / "peer.rb"),
    ("sh", HERE / "peer.sh"),
]
POLICY = """
store_timeout = "30s"
[guards]
locked = { lock = "order:42" }
metered = { rate_limit = { key = "api", limits = "5/day", algorithm = "sliding" } }
ordered = { ordered_lock = "account:7" }
"""
REFUSED = 75


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def start(request, tmp_path):
    with contextlib.ExitStack() as children:
        if request.param == "sqlite":
            url = f"sqlite:{tmp_path}/state.db"
        else:
            url = children.enter_context(Server(request.param)).url
        policy = tmp_path / "policy.toml"
        policy.write_text(POLICY)
        env = {"TOLLGATE_CONFIG": str(policy), "TOLLGATE_STORE": url, "TOLLGATE_NAMESPACE": "all"}

        def start(peer, *arguments):
            child = Child(*peer, *arguments, env=env)
            children.callback(child.stop)
            return child

        yield start


def test_five_programs_share_a_lock_a_quota_and_a_ticket_line(start):
    def exit_codes(children):
        return [child.finish() for child in list(children)]

    fences = []
    for peer in PEERS:
        holder = start(peer, "run", "locked")
        fences.append(int(holder.hear()))
        assert exit_codes(start(other, "run", "locked") for other in PEERS) == [REFUSED] * 5
        assert holder.finish() == 0
    assert fences == sorted(set(fences))

    assert exit_codes(start(peer, "run", "metered") for peer in PEERS) == [0] * 5
    assert exit_codes(start(peer, "run", "metered") for peer in PEERS) == [REFUSED] * 5

    # Each runs the ticket that the one before it has issued.
    tickets = [start(peer, "issue", "ordered").hear() for peer in PEERS]
    turns = list(zip(PEERS[1:] + PEERS[:1], tickets, strict=True))
    while turns:
        (peer, ticket), *turns = turns
        early = exit_codes(start(other, "run", "ordered", later) for other, later in turns)
        assert early == [REFUSED] * len(turns)
        runner = start(peer, "run", "ordered", ticket)
        assert (runner.hear(), runner.finish()) == ("0", 0)

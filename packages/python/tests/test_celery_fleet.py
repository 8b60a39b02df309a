"""Several Celery workers under one guard, some of which are killed."""

import itertools
import json
import os
import random
import signal

import pytest

from support import until

ACCOUNTS = range(20)
ENTRIES_EACH = 50
FATAL_ENTRIES = ["0:8", "0:20", "0:30"]


def shuffle_the_queue(records):
    messages = records.lrange("celery", 0, -1)
    random.Random(1).shuffle(messages)
    records.pipeline().delete("celery").rpush("celery", *messages).execute()


def let_the_visibility_timeout_pass(records):
    records.zadd("unacked_index", dict.fromkeys(records.zrange("unacked_index", 0, -1), 1))


@pytest.mark.timeout(900)
def test_a_shuffled_ledger_is_applied_in_order_through_kills(tasks, start_worker):
    records = tasks.records
    for number, account in itertools.product(range(ENTRIES_EACH), ACCOUNTS):
        ticket = tasks.post.delay(account, number).ticket
        records.hset("entries", ticket, json.dumps([account, number]))
    shuffle_the_queue(records)
    records.sadd("fatal", FATAL_ENTRIES[0])
    workers = [start_worker(), start_worker()]

    def doomed():
        return int(until(lambda: records.lpop("doomed"), patience=600))

    # First whole workers, with the hundreds of snoozed tasks that they hold, and then their pools.
    doomed()
    for worker in workers:
        worker.stop()
    records.sadd("fatal", *FATAL_ENTRIES[1:])
    let_the_visibility_timeout_pass(records)
    start_worker()
    start_worker()
    os.kill(doomed(), signal.SIGKILL)
    os.kill(doomed(), signal.SIGKILL)

    def is_drained():
        return not any(key.ordered_lock.ticket_count for key in tasks.gate.status("account:").keys)

    until(is_drained, patience=600, pause=0.5)
    ledgers = [tasks.recorded(f"ledger:{account}") for account in ACCOUNTS]
    for ledger in ledgers:
        assert [number for number, _ in itertools.groupby(ledger)] == list(range(ENTRIES_EACH))
    # An entry that was killed between its write and its end runs again, in its turn. The first
    # kill can catch the three other processes there too.
    repeats = sum(len(ledger) - ENTRIES_EACH for ledger in ledgers)
    assert len(FATAL_ENTRIES) <= repeats <= len(FATAL_ENTRIES) + 3


def test_workers_keep_one_rate_between_them(tasks, start_worker):
    start_worker()
    start_worker()
    until(lambda: len(tasks.app.control.ping(timeout=0.5)) == 2)
    for number in range(100):
        tasks.call_api.delay(number)
    until(lambda: len(tasks.recorded("calls")) >= 100)

    numbers, arrivals, starts, workers = zip(*tasks.recorded("calls"), strict=True)
    assert (sorted(numbers), len(set(workers))) == (list(range(100)), 2)
    # Each was admitted between its arrival and its start.
    spans = list(zip(arrivals, starts, strict=True))
    for begin in arrivals:
        assert sum(begin <= arrival and start < begin + 1 for arrival, start in spans) <= 20

"""The job policy, as real Celery workers on Redis carry it out."""

import functools
import subprocess
import sys
import time

import pytest
from celery import Task, chord
from kombu.exceptions import OperationalError

import tollgate
from support import PATIENCE, PROGRAMS, until
from tollgate.celery import EnqueueInDoubt, GuardedTask, JobRejected


def value_of(result):
    return result.get(timeout=PATIENCE)


def do_nothing(): ...


def until_snoozed(tasks, result):
    until(lambda: int(tasks.records.get(f"arrivals:{result.id}") or 0) >= 2)


@pytest.mark.parametrize("pool", ["prefork", "threads", "gevent", "solo"])
def test_a_refused_task_spends_no_retry_and_blocks_no_worker(pool, tasks, start_worker):
    start_worker(pool, concurrency=1)
    with tasks.refund.guard(order_id=1) as holder:
        refused = tasks.refund.delay(1)
        until_snoozed(tasks, refused)
        assert value_of(tasks.refund.delay(order_id=2)) == 2
    assert value_of(refused) == 1
    [_, (order_id, retries, fence)] = tasks.recorded("refunds")
    assert (order_id, retries, fence > holder.fence) == (1, 0, True)


def test_chains_and_chords_go_on_after_a_snooze(tasks, start_worker):
    start_worker()
    with tasks.refund.guard(order_id=2):
        chain = (tasks.double.s(1) | tasks.refund.s() | tasks.double.s()).delay()
        gathered = chord([tasks.refund.s(2), tasks.refund.s(3)], tasks.double.s()).delay()
        until_snoozed(tasks, chain.parent)
    assert (value_of(chain), value_of(gathered)) == (4, [2, 3, 2, 3])


def test_tasks_that_cannot_run_end_with_their_cause(tasks, start_worker, capfd):
    start_worker()
    send = tasks.app.send_task
    with tasks.refund.guard(order_id=1):
        causes = {
            "after 1 snoozes": tasks.impatient.delay(1),
            "order_id": send(tasks.refund.name, [None]),
            "needs a ticket; send it with delay": send(tasks.run_step.name, ["no ticket"]),
            "unreadable": send(tasks.run_step.name, ["garbled"], headers={"tollgate": "{"}),
        }
        for cause, result in causes.items():
            with pytest.raises(JobRejected, match=cause):
                value_of(result)
    assert tasks.recorded("steps") == []
    assert "job failed for good" in capfd.readouterr().err


def test_a_suspended_task_outlasts_its_snoozes_and_runs_after_the_lifting(tasks, start_worker):
    tasks.gate.suspend("bank", lasting="1d")
    result = tasks.pay.delay()
    start_worker("solo")
    until_snoozed(tasks, result)
    assert tasks.gate.history("pay") == ()
    tasks.gate.unsuspend("bank")
    assert value_of(result) == "paid"
    assert [(run.outcome, run.label) for run in tasks.gate.history("pay")] == [
        ("success", result.id)
    ]


def test_of_a_burst_only_the_last_task_runs(tasks, start_worker):
    start_worker()
    with tasks.reindexing():
        results = [tasks.reindex.delay(edit) for edit in "abc"]
        until_snoozed(tasks, results[-1])
    assert [value_of(result) for result in results] == [None, None, "c"]


def test_a_task_that_stops_for_a_newer_one_has_not_failed(tasks, start_worker):
    start_worker()
    older = tasks.deploy.delay("old")
    until(lambda: tasks.recorded("deploys"))
    assert (value_of(tasks.deploy.delay("new")), value_of(older)) == ("new", None)
    assert tasks.recorded("deploys") == ["old", "new"]


def test_a_skipped_task_succeeds_without_running(tasks, start_worker):
    start_worker()
    assert [value_of(tasks.report.delay()) for _ in range(2)] == ["sent", None]


def test_a_task_that_outlives_its_lease_keeps_its_result(tasks, start_worker):
    start_worker()
    assert value_of(tasks.outlive_the_lease.delay()) == "paid"
    assert len(tasks.recorded("outlived")) == 1


def test_every_kind_of_retry_keeps_its_turn(tasks, start_worker):
    manners = ["auto", "", "tollgate ", "unthrown ", "ignored ", "swallowed "]
    results = [tasks.run_step.delay(manner, f"{manner}retry") for manner in manners]
    assert [result.ticket.number for result in results] == [1, 2, 3, 4, 5, 6]
    start_worker()
    value_of(tasks.run_step.delay("last"))
    twice_each = [manner for manner in manners for _ in range(2)]
    assert tasks.recorded("steps") == [*twice_each, "last"]


def test_retry_with_no_retry_left_keeps_its_turn(tasks, start_worker):
    first, second = tasks.run_step.delay("first", "tollgate retries"), tasks.run_step.delay("next")
    start_worker()
    assert (value_of(first), value_of(second)) == (False, False)
    assert tasks.recorded("steps") == ["first"] * 4 + ["next"]


def test_a_time_limit_that_ends_a_wait_snoozes_the_task(tasks, start_worker):
    start_worker()
    with tasks.refund.guard(order_id=1):
        result = tasks.patient.delay()
        until(lambda: result.state != "PENDING")
    assert value_of(result) == "ran"


def test_a_coroutine_is_not_taken_for_a_success(tasks):
    async def never_awaited(): ...

    task = tasks.guarded(guard=tasks.report.guard, bind=False)(never_awaited)
    with pytest.raises(tollgate.InvalidInput, match="coroutine"):
        task.apply().get()
    assert task.guard().check()


@pytest.mark.parametrize(
    ("trouble", "error", "runs"),
    [("error", ValueError, 1), ("timeout", TimeoutError, 1), ("endless retries", OSError, 2)],
)
def test_the_last_failure_fails_the_chain(trouble, error, runs, tasks, start_worker):
    first, second = tasks.run_step.delay("first", trouble), tasks.run_step.delay("second")
    start_worker()
    with pytest.raises(error):
        value_of(first)
    assert value_of(second) is None
    assert tasks.recorded("steps") == ["first"] * runs


def test_a_paused_task_keeps_its_turn_until_it_is_resumed(tasks, start_worker):
    first, second = tasks.run_step.delay("ask", "pause"), tasks.run_step.delay("second")
    start_worker()
    paused = value_of(first)
    until_snoozed(tasks, second)
    assert value_of(tasks.run_step.apply_async(["approved"], paused=paused)) is True
    value_of(second)
    assert tasks.recorded("steps") == ["ask", "approved", "second"]


def test_a_snooze_longer_than_the_visibility_timeout_runs_once(tasks, start_worker, monkeypatch):
    monkeypatch.setenv("VISIBILITY_TIMEOUT", "6")
    start_worker()
    start_worker()
    tasks.gate.cool_down("api", 12)
    tasks.call_api.delay(1)
    until(lambda: tasks.recorded("calls"))
    until(lambda: not tasks.records.exists("unacked", "celery"))
    assert len(tasks.recorded("calls")) == 1


def test_a_task_that_release_0_2_left_between_hops_sleeps_on(tasks, start_worker):
    start_worker()
    value_of(tasks.double.delay(1))
    due = time.time() + 2
    headers = {"tollgate": '{"snoozes": 1}', "tollgate_due": due}
    value_of(tasks.app.send_task(tasks.refund.name, [1], headers=headers))
    assert time.time() >= due


def test_a_lost_task_is_reported_and_can_be_sent_again(tasks, start_worker):
    hasty = {"key": "account:7", "halt": True, "poison_pill_timeout": 1}
    lost = tasks.gate.guard("hasty", ordered_lock=hasty).issue()
    tasks.records.hset("entries", lost, "[7, 0]")
    tasks.post.delay(7, 1)
    start_worker()
    until(lambda: tasks.recorded("ledger:7") == [0, 1])


def test_a_delayed_task_is_not_taken_for_a_silent_one(tasks):
    ticket = tasks.run_step.apply_async(["later"], countdown=3600).ticket
    assert tasks.gate.line(ticket).tickets[0].snoozed > 3000


def test_a_task_that_is_not_sent_leaves_no_ticket(tasks):
    with pytest.raises(tollgate.InvalidInput, match="order_id"):
        tasks.refund.delay(order_id=None)
    with pytest.raises(Exception, match="not JSON serializable"):
        tasks.run_step.delay(object())
    assert tasks.step().ticket(tasks.step.issue()).check()
    assert tasks.records.llen("celery") == 0


def test_a_send_that_fails_with_the_store_hands_over_its_ticket(tasks, own_redis, monkeypatch):
    def fail_with_the_store(*_, **__):
        own_redis.order("kill")
        raise OperationalError

    monkeypatch.setattr(tasks.app, "send_task", fail_with_the_store)
    quick = tollgate.Gate(own_redis.url, store_timeout=1).guard("step", ordered_lock="line")
    with pytest.raises(EnqueueInDoubt) as doubt:
        tasks.guarded(guard=quick, bind=False)(do_nothing).delay()
    assert doubt.value.ticket.number == 1


def test_outside_a_worker_a_refusal_is_raised(tasks):
    tasks.app.conf.task_always_eager = True
    with tasks.refund.guard(order_id=1):
        with pytest.raises(tollgate.Refused):
            tasks.refund(1)
        assert isinstance(tasks.refund.delay(1).result, tollgate.Refused)
    assert (tasks.refund(1), tasks.refund.delay(2).get()) == (1, 2)
    tasks.run_step.delay("eager", "autoretry").get()
    assert tasks.run_step.delay("own", "tollgate retry").ticket is None
    tasks.run_step("direct")
    assert tasks.recorded("steps") == ["eager", "eager", "own", "own", "direct"]


def test_a_wrong_declaration_is_named(tasks):
    declare = functools.partial(tasks.app.task, base=GuardedTask, shared=False, lazy=False)
    for options, cause in [
        ({}, "guard"),
        ({"guard": tasks.refund.guard}, "no parameter 'order_id'"),
        ({"guard": tasks.step, "snooze": "a bit"}, "snooze"),
        ({"guard": tasks.step, "max_snoozes": -1}, "max_snoozes"),
    ]:
        with pytest.raises(tollgate.InvalidInput, match=cause):
            declare(do_nothing, **options)


def test_a_class_of_task_may_keep_a_guard_to_call_itself_but_is_warned(gate, caplog):
    class Welcome(Task):
        guard = gate.guard("welcome", lock="welcome")

        def run(self):
            with self.guard() as permit:
                return permit.fence

    assert Welcome().run() > 0
    assert "does not guard the task 'Welcome'; derive it from GuardedTask" in caplog.text


def test_no_worker_starts_with_a_guard_on_a_plain_task(spawn):
    command = (sys.executable, "-m", "celery", "--app", "plain_task", "worker", "--pool", "solo")
    worker = spawn(*command, cwd=PROGRAMS, stderr=subprocess.STDOUT, env={"C_FORCE_ROOT": "1"})
    output, _ = worker.communicate(timeout=PATIENCE)
    assert worker.returncode != 0
    assert "the task 'welcome' would run unguarded; give it base=GuardedTask" in output


def test_other_classes_and_other_names_may_hold_a_guard(gate):
    guard = gate.guard("g", lock="k")

    class Service:
        guard = gate.guard("g")

    class OwnTask(Task):
        own_guard = guard

    assert (Service.guard.name, OwnTask.own_guard) == ("g", guard)

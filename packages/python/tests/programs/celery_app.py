"""The tasks of the Celery tests. One Redis is their broker, their store and their record."""

import contextlib
import functools
import json
import os
import time

import redis
from celery import Celery, exceptions, signals

import tollgate
from tollgate.celery import GuardedTask

URL = os.environ["TOLLGATE_STORE"]
records = redis.Redis.from_url(URL, decode_responses=True)
gate = tollgate.Gate()
# So that the pool is forked from a process whose gate has its thread and connection.
gate.ping()

app = Celery("celery_app", broker=URL, backend=URL, set_as_current=False)
app.conf.broker_transport_options = {
    "visibility_timeout": int(os.environ.get("VISIBILITY_TIMEOUT", "3600")),
    "unacked_restore_interval": 1,
    "unacked_restore_throttle": 1,
    "unacked_mutex_expire": 1,
}
app.conf.worker_lost_wait = 0.1
guarded = functools.partial(app.task, base=GuardedTask, shared=False, bind=True, snooze=0.1)


def record(name, value):
    records.rpush(name, json.dumps(value))


def recorded(name):
    return [json.loads(value) for value in records.lrange(name, 0, -1)]


@signals.task_prerun.connect
def note_arrival(task, **_):
    task.request.arrived = time.monotonic()
    records.incr(f"arrivals:{task.request.id}")


@app.task(shared=False)
def double(number):
    return 2 * number


@guarded(guard=gate.guard("refund", lock="order:{order_id}"), max_retries=0, max_snoozes=None)
def refund(self, order_id):
    record("refunds", [order_id, self.request.retries, tollgate.current_permit().fence])
    return order_id


@guarded(guard=gate.guard("refund"), max_snoozes=1)
def impatient(self, order_id): ...


@guarded(guard=gate.guard("pay", lock="bank", history=5), max_retries=0, max_snoozes=0)
def pay(self):
    return "paid"


@guarded(guard=gate.guard("patient", lock={"key": "order:1", "wait": 600}), soft_time_limit=1)
def patient(self):
    return "ran"


@guarded(guard=gate.guard("report", period={"key": "report", "every": "year", "at": "2190-01"}))
def report(self):
    return "sent"


@guarded(guard=gate.guard("short", lock={"key": "short", "ttl": 0.3, "auto_extend": False}))
def outlive_the_lease(self):
    while not tollgate.current_permit().lost:
        time.sleep(0.01)
    record("outlived", True)
    return "paid"


reindexing = gate.guard("reindex", latest={"key": "doc", "debounce": 1})


@guarded(guard=reindexing, max_retries=0, max_snoozes=0)
def reindex(self, edit):
    return edit


deploying = gate.guard("deploy", latest={"key": "deploy", "stop_older": True})


@guarded(guard=deploying, max_retries=0, max_snoozes=0)
def deploy(self, commit):
    record("deploys", commit)
    while commit == "old":
        if tollgate.current_permit().lost:
            raise InterruptedError
        time.sleep(0.01)
    return commit


step = gate.guard("step", ordered_lock="line")


@guarded(guard=step, max_retries=1, default_retry_delay=0.1, autoretry_for=[ConnectionError])
def run_step(self, name, trouble=None):
    permit = tollgate.current_permit()
    record("steps", name)
    is_first = self.request.retries == 0
    match trouble:
        case "error":
            raise ValueError(name)
        case "autoretry" if is_first:
            raise ConnectionError
        case "retry" if is_first:
            raise self.retry(headers={"own": "header"})
        case "tollgate retry" if is_first:
            raise tollgate.Retry
        case "unthrown retry" if is_first:
            self.retry(throw=False)
        case "ignored retry" if is_first:
            self.retry(throw=False)
            raise exceptions.Ignore
        case "swallowed retry" if is_first:
            with contextlib.suppress(Exception):
                self.retry()
        case "tollgate retries" if recorded("steps").count(name) < 4:
            raise tollgate.Retry
        case "timeout":
            raise TimeoutError
        case "endless retries":
            raise ConnectionError
        case "pause":
            return permit.pause("1h")
    return permit.resumed


api = gate.guard("api", rate_limit={"key": "api", "limits": "20/s", "algorithm": "sliding"})


@guarded(guard=api, ignore_result=True)
def call_api(self, number):
    record("calls", [number, self.request.arrived, time.monotonic(), self.request.hostname])


class Posting(GuardedTask):
    def on_silent(self, ticket):
        # Every process that it holds up is told.
        if records.set(f"resent:{ticket}", 1, nx=True, ex=30):
            self.apply_async(json.loads(records.hget("entries", ticket)), ticket=ticket)


line = {"key": "account:{account}", "halt": True, "lease_ttl": 5, "poison_pill_timeout": 30}


@guarded(guard=gate.guard("post", ordered_lock=line), base=Posting, ignore_result=True)
def post(self, account, number):
    record(f"ledger:{account}", number)
    # The test names the entries in the middle of which a process is to be killed.
    if records.srem("fatal", f"{account}:{number}"):
        record("doomed", os.getpid())
        time.sleep(600)

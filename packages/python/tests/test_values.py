"""Python's own types as fields and inputs, and values that cannot be used."""

import copy
import enum
import math
import pickle
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import tollgate


class Plan(enum.Enum):
    PRO = "pro"


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize(
    ("value", "key"),
    [
        (42, "42"),
        (-(2**70), str(-(2**70))),
        (Plan.PRO, "pro"),
        (Level.HIGH, "3"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (date(2030, 5, 15), "2030-05-15"),
        (datetime(2030, 5, 15, 2, tzinfo=ZoneInfo("Europe/Paris")), "2030-05-15T00:00:00.000Z"),
        (Path("/a/b"), "/a/b"),
    ],
)
def test_an_input_has_one_spelling(gate, value, key):
    with gate.guard("g", lock="{id}")(id=value) as permit:
        assert permit.fence_of(key)


@pytest.mark.parametrize("value", [None, True, 1.0, b"1", [1], Ellipsis, "\ud800"], ids=ascii)
def test_an_input_with_no_one_spelling_is_named(gate, value):
    with pytest.raises(tollgate.InvalidInput, match="order_id"):
        gate.guard("g", lock="{order_id}")(order_id=value).acquire()


@pytest.mark.parametrize(("option", "value"), [("wait", 5), ("wait", 0.5), ("ticket", "t")])
def test_an_option_among_the_inputs_is_shown_its_place(gate, option, value):
    guard = gate.guard("g", lock="order:{id}")
    with pytest.raises(tollgate.InvalidInput, match=rf"write guard\(…\)\.{option}\(…\)"):
        guard(id=1, **{option: value}).acquire()


@pytest.mark.parametrize(
    ("method", "advice"),
    [
        ("check", r"write guard\(…\)\.check\(…\)"),
        ("acquire_async", r"write guard\(…\)\.acquire_async\(…\)"),
        ("run", r"write `with guard\(…\):`"),
        ("other", "has no attribute 'other'$"),
    ],
)
def test_a_method_that_a_guard_lacks_is_shown_its_place(gate, method, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(gate.guard("g", lock="order:{id}"), method)(id=1)


def test_a_time_with_no_zone_is_not_an_input(gate):
    with pytest.raises(tollgate.InvalidInput, match=r"'slot'.*time zone"):
        gate.guard("g", lock="{slot}")(slot=datetime.fromisoformat("2030-05-15T12:00")).acquire()


@pytest.mark.parametrize("ttl", [90, 90.0, Decimal(90), timedelta(minutes=1.5), " 1m 30S "])
def test_a_duration_is_seconds_a_timedelta_or_text(gate, ttl):
    with gate.guard("g", lock={"key": "k", "ttl": ttl})():
        assert gate.status().keys[0].holders[0].time_left == 90


@pytest.mark.parametrize("wait", [math.inf, timedelta.max, "forever", 0, 1e-7, None])
def test_a_wait_may_be_endless_or_tiny(gate, wait):
    with gate.guard("g", lock={"key": "k", "wait": wait})().wait(wait) as permit:
        assert permit.fence


def test_zones_and_dates_are_pythons_own(gate):
    period = {"key": "k", "every": "day", "zone": ZoneInfo("Asia/Tokyo"), "at": "{at}"}
    daily = gate.guard("daily", period=period)
    assert daily(at=date(2030, 5, 14)).acquire().bucket == "2030-05-14"
    assert daily(at=datetime(2030, 5, 15, 20, 0, 0, 5, UTC)).acquire().bucket == "2030-05-16"


def test_a_key_that_is_a_function_gets_a_hint(gate):
    with pytest.raises(tollgate.InvalidInput, match=r"lock: .* a key is a template"):
        gate.guard("g", lock=lambda order: order.id)


def test_results_and_errors_cross_processes(gate):
    post = gate.guard("post", ordered_lock="line", rate_limit={"key": "r", "limits": "1/s"})
    ticket, second = post.issue(), post.issue()
    paused = post().ticket(ticket).acquire().pause(60)
    with pytest.raises(tollgate.Refused) as refusal:
        post().ticket(second).acquire()
    for value in (ticket, paused, gate.status(), post().ticket(second).check()):
        assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
    assert pickle.loads(pickle.dumps(paused)).ticket.number == 1
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (type(error), error.args) == (tollgate.Refused, refusal.value.args)
    assert vars(error) == vars(refusal.value)


def odd_values():
    endless = []
    endless.append(endless)
    return [
        *[None, True, 0, -1, 1, 2**63, 10**5000, 0.5, -0.0, 1e308, math.nan, -math.inf, math.inf],
        *["", " ", "k", "{", "{x}", "\0", "\ud800", "k" * 2_000, "1/s", "day", "1e999", b"k"],
        *[[], [None], [[]], {}, {1: 2}, {"key": None}, endless, {"k"}, object(), print, 1j],
        *[timedelta.min, timedelta.max, date.max, datetime.min, Decimal("sNaN"), Path()],
        datetime.min.replace(tzinfo=ZoneInfo("Asia/Tokyo")),
    ]


def entry_points(gate, clock):
    guard = gate.guard("g", lock="{x}", rate_limit={"key": "r", "limits": "9/s", "cost": "{y}"})
    permit, throttle = guard(x="held", y=1).acquire(), tollgate.Throttle()
    ticket = gate.guard("line", ordered_lock="k").issue()
    return [
        lambda a, b: tollgate.Gate("memory:", namespace=a, store_timeout=b),
        lambda a, b: tollgate.Gate(a, clock=clock),
        lambda a, b: tollgate.Gate("memory:", policy=a, clock=b),
        lambda a, b: tollgate.ManualClock(a).jump(b),
        lambda a, b: tollgate.ManualClock().advance(a),
        lambda a, b: (tollgate.Ticket(a), tollgate.Paused(b)),
        lambda a, b: gate.scoped(a).guard(b),
        lambda a, b: gate.guard("h", lock=a, semaphore=b),
        lambda a, b: gate.guard("h", lock={"key": "k", "ttl": a}, max_hold=b),
        lambda a, b: gate.guard("h", semaphore={"key": "k", "limit": a, "weight": b})().check(),
        lambda a, b: gate.guard("h", rate_limit={"key": "k", "limit": a, "period": b})().check(),
        lambda a, b: gate.guard("h", period={"key": "k", "every": a, "at": b})().check(),
        lambda a, b: gate.guard("h", ordered_lock=a, without=b).issue(),
        lambda a, b: gate.register_rate_limit(a, limits=b),
        lambda a, b: guard(x=a, y=b).check(),
        lambda a, b: guard(a).check(),
        lambda a, b: guard(x=1, y=1).wait(a).owner(b).check(),
        lambda a, b: guard(x=1, y=1).ticket(a).on_wait(b),
        lambda a, b: gate.resume(a),
        lambda a, b: gate.cool_down(a, b),
        lambda a, b: (gate.snooze(ticket, a), gate.line(b)),
        lambda a, b: gate.status_page("", cursor=a, limit=b),
        lambda a, b: (gate.status(a), gate.release(b)),
        lambda a, b: gate.reset(a, b),
        lambda a, b: permit.settle(a, b),
        lambda a, b: permit.fence_of(a),
        lambda a, b: (permit.set_note(a), permit.set_exit_code(b)),
        lambda a, b: gate.register_semaphore(a, limit=b),
        lambda a, b: guard(x=1, y=1).label(a).check(),
        lambda a, b: gate.suspend(a, lasting=b, why=a),
        lambda a, b: gate.set_override(a, b),
        lambda a, b: (gate.unsuspend(a), gate.drain("idle", wait=b)),
        lambda a, b: (gate.controls(a), gate.history(b)),
        lambda a, b: guard(x="paused", y=0).acquire().pause(a),
        lambda a, b: throttle.admit(a, "actor", b),
        lambda a, b: throttle.charge(a, 1, at=b),
    ]


def test_whatever_is_passed_the_worst_is_invalid_input(gate, clock):
    values, seeded, invalid = odd_values(), random.Random(1), 0
    for enter in entry_points(gate, clock):
        pairs = [(a, b) for a in values for b in (a, 1, "k", seeded.choice(values))]
        for a, b in pairs + [(b, a) for a, b in pairs]:
            try:
                enter(a, b)
            except tollgate.InvalidInput:
                invalid += 1
            except tollgate.Objection:
                pass
    assert invalid > 1_000

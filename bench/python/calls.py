"""Both sides of the Python rows: calls.py ROW URL.

Each line of input is a side and a number of calls. The answer is the microseconds for each call.
A call that is not admitted raises.
"""

import itertools
import sys
import time
import uuid
from collections.abc import Callable, Iterable

import limits
import redis
from limits.strategies import FixedWindowRateLimiter

import tollgate

Side = Callable[[Iterable[int]], None]

LIMIT = 1_000_000_000
SLOTS = 100
TTL = 60

TAKE_SLOT = """
local now = redis.call('TIME')[1]
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[3])
return redis.call('EXPIRE', KEYS[1], ARGV[2])
"""


def blocks_of(guard: tollgate.Guard) -> Side:
    def side(numbers: Iterable[int]) -> None:
        for number in numbers:
            with guard(number=number):
                pass

    return side


def mix(url: str) -> tuple[Side, Side]:
    guard = tollgate.Gate(url).guard(
        "bench",
        period={"key": "bill:{number}", "every": "day"},
        rate_limit={"key": "stripe", "limits": {"second": LIMIT, "minute": LIMIT, "hour": LIMIT}},
        lock="order:{number}",
        semaphore={"key": "stripe", "limit": SLOTS},
    )
    client = redis.Redis.from_url(url)
    limiter = FixedWindowRateLimiter(limits.storage.storage_from_string(url))
    windows = limits.parse_many(f"{LIMIT}/second; {LIMIT}/minute; {LIMIT}/hour")
    # Python has no usual library for a semaphore.
    take_slot = client.register_script(TAKE_SLOT)

    def stacked(numbers: Iterable[int]) -> None:
        for number in numbers:
            assert client.set(f"bill:{number}", 1, nx=True, ex=172_800)
            assert all(limiter.hit(window, "stripe") for window in windows)
            with client.lock(f"order:{number}", timeout=TTL, blocking=False):
                owner = uuid.uuid4().hex
                assert take_slot(["slots"], [SLOTS, TTL, owner])
                assert client.zrem("slots", owner)

    return blocks_of(guard), stacked


def lock(url: str) -> tuple[Side, Side]:
    client = redis.Redis.from_url(url)

    def redis_py(numbers: Iterable[int]) -> None:
        for number in numbers:
            with client.lock(f"order:{number}", timeout=TTL, blocking=False):
                pass

    return blocks_of(tollgate.Gate(url).guard("bench", lock="order:{number}")), redis_py


def rate(url: str) -> tuple[Side, Side]:
    windows: tollgate.fields.RateLimit = {"key": "user:{user}", "limits": {"minute": LIMIT}}
    guard = tollgate.Gate(url).guard("bench", rate_limit=windows)
    limiter = FixedWindowRateLimiter(limits.storage.MemoryStorage())
    window = limits.parse(f"{LIMIT}/minute")

    def ours(numbers: Iterable[int]) -> None:
        for _ in numbers:
            with guard(user="ann"):
                pass

    def peer(numbers: Iterable[int]) -> None:
        for _ in numbers:
            assert limiter.hit(window, "user", "ann")

    return ours, peer


def main() -> None:
    row = {"mix": mix, "lock": lock, "rate": rate}[sys.argv[1]]
    sides = dict(zip(["ours", "peer"], row(sys.argv[2]), strict=True))
    numbers = itertools.count()
    for line in sys.stdin:
        side, calls = line.split()
        began = time.perf_counter()
        sides[side](itertools.islice(numbers, int(calls)))
        print((time.perf_counter() - began) * 1e6 / int(calls), flush=True)


main()

"""Exits with permits and waits out in every place where Python does not clean up."""

import asyncio
import sys
import threading
import time

import tollgate

gate = tollgate.Gate()
locked = gate.guard("locked", lock={"key": "{key}", "ttl": "1h", "wait": "forever"})


def work(key):
    with locked(key=key):
        time.sleep(600)


async def work_async(key):
    async with locked(key=key):
        await asyncio.sleep(600)


def counts():
    keys = gate.status().keys
    return sum(key.holder_count for key in keys), sum(key.waiter_count for key in keys)


never_ended = locked(key="global").acquire()
threading.Thread(target=work, args=["thread"], daemon=True).start()
threading.Thread(target=work, args=["global"], daemon=True).start()
threading.Thread(target=asyncio.run, args=[work_async("task")], daemon=True).start()
while counts() != (3, 1):
    time.sleep(0.01)

print("holding")
match input():
    case "exit":
        sys.exit(3)
    case "raise":
        raise RuntimeError("as the test asked")

"""Waits for the lock `k` and works under it, until Ctrl-C. It then stays, as a notebook would."""

import asyncio
import sys
import time

import tollgate

call = tollgate.Gate().guard("post")().wait("forever").ticket(sys.argv[2])


def blocking():
    with call:
        print("working")
        time.sleep(600)


async def in_asyncio():
    async with call:
        print("working")
        await asyncio.sleep(600)


try:
    blocking() if sys.argv[1] == "blocking" else asyncio.run(in_asyncio())
except KeyboardInterrupt:
    print("interrupted")
    sys.stdin.read()

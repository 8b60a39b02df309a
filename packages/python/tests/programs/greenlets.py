"""Greenlets take turns at one lock. If a wait blocked the hub, its holder would never wake."""

import sys

import gevent
import gevent.monkey

if sys.argv[1] == "patched":
    gevent.monkey.patch_all()

import tollgate

gate = tollgate.Gate()
locked = gate.guard("locked", lock={"key": "k", "wait": "forever"})
fences = []


def work():
    with locked() as permit:
        fences.append(permit.fence)
        gevent.sleep(0.001)
        fences.append(permit.fence)


def give_up():
    with gevent.Timeout(0.05, False), locked():
        raise AssertionError("it was admitted")


def main():
    with locked():
        workers = [gevent.spawn(work) for _ in range(100)]
        killed = [gevent.spawn(work) for _ in range(20)]
        gevent.joinall([gevent.spawn(give_up) for _ in range(20)], raise_error=True)
        gevent.killall(killed)
    gevent.joinall(workers, raise_error=True)


main()
assert fences == sorted(fences)
# Nothing of tollgate's may keep the hub running.
gevent.wait()
print(len(set(fences)))
sys.stdin.read()

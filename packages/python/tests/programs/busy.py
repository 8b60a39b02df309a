"""Keeps the interpreter's lock for twice the ttl, as a long call into C does."""

import ctypes

import tollgate

with tollgate.Gate().guard("busy", lock={"key": "k", "ttl": 3})() as permit:
    print("holding")
    # Unlike CDLL, this lets no other Python thread run meanwhile.
    ctypes.PyDLL(None).sleep(6)
    print("lost" if permit.lost else "kept")
    input()

"""An application that uses its gate as it is imported, and so before gunicorn forks."""

import os
import time

import tollgate

gate = tollgate.Gate()
locked = gate.guard("locked", lock={"key": "{key}", "ttl": 3, "wait": "forever"})
masters = locked(key="master").acquire()


def app(environ, start_response):
    with locked(key="k"):
        began = time.monotonic()
        time.sleep(0.005)
        ended = time.monotonic()
    start_response("200 OK", [])
    return [f"{began} {ended} {os.getpid()}".encode()]

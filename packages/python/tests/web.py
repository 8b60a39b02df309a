"""A real web server in a thread, for an application that the test builds."""

import contextlib
import threading

import uvicorn

from support import listening_socket, until


@contextlib.contextmanager
def serving(app):
    """Give the URL of the application."""
    listener, url = listening_socket()
    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        until(lambda: server.started)
        yield url
    finally:
        server.should_exit = True
        thread.join()

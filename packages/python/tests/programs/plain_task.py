"""A task that forgets its base, and so never imports `tollgate.celery`."""

import sys

from celery import Celery, signals

import tollgate

app = Celery("plain_task", broker="memory://")


@app.task(guard=tollgate.Gate("memory:").guard("welcome", lock="welcome"))
def welcome(): ...


@signals.worker_ready.connect
def stop(**_):
    sys.exit(0)

"""Celery tasks that are snoozed while their guard refuses them, and that run in order.

@app.task(base=GuardedTask, guard=refund)
def pay_out(order_id: int) -> None: ...
"""

from tollgate.celery._errors import EnqueueInDoubt, JobRejected
from tollgate.celery._task import GuardedTask

__all__ = ["EnqueueInDoubt", "GuardedTask", "JobRejected"]

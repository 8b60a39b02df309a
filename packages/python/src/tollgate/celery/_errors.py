"""What can become of a guarded task, beside the gate's own errors."""

from tollgate._base_errors import Error
from tollgate._tokens import Ticket


class JobRejected(Error):
    """The task failed without running: it ran out of snoozes, or its guard can never admit it."""


class EnqueueInDoubt(Error):
    """The broker did not confirm a task, and its ticket could not be cancelled.

    The task may have arrived. Send it again with `apply_async(..., ticket=error.ticket)`, which
    cannot run it twice, or cancel the ticket.
    """

    ticket: Ticket

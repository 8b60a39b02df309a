"""Tickets and paused runs, which are strings so that they travel in any message."""

from typing import Self

from tollgate import _native
from tollgate._data import text


class Ticket(str):
    """A place in an ordered lock's line or a request of a `latest`, from `Guard.issue`.

    Its text serves wherever it does. `Ticket(text)` checks that text, and gives its fields.
    """

    key: str
    """That rule's key."""
    number: int
    """Its number in line, which restarts at 1 each time the line drains."""

    def __new__(cls, ticket: str) -> Self:
        fields = _native.read_ticket(text(ticket, "ticket"))
        self = super().__new__(cls, fields["text"])
        self.key = fields["key"]
        self.number = fields["number"]
        return self


class Paused(str):
    """A paused run, from `Permit.pause`, which any process can resume or cancel.

    Its text serves wherever it does. `Paused(text)` checks that text, and gives its fields.
    """

    guard: str
    """The name of the run's guard."""
    ticket: Ticket | None
    """The ticket whose turn the run keeps."""

    def __new__(cls, paused: str) -> Self:
        fields = _native.read_paused(text(paused, "paused"))
        self = super().__new__(cls, fields["text"])
        self.guard = fields["guard"]
        self.ticket = fields["ticket"] and Ticket(fields["ticket"])
        return self

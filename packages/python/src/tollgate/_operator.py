"""What an operator does with a gate."""

import functools
from typing import Any

from tollgate import _native
from tollgate._data import request
from tollgate._records import build, build_each
from tollgate._waiting import Asked, async_twin, blocking
from tollgate.fields import Duration, RuleKind
from tollgate.status import Control, Due, HistoryEntry, Status

_read_control = functools.partial(build, Control)
_read_status = functools.partial(build, Status)


class OperatorMethods:
    """The methods of `Gate` that look at a fleet and step in."""

    __slots__ = ("_native",)
    _native: _native.Gate

    def _ask(self, method: str, /, **arguments: object) -> Any:
        return self._native.ask(request(method, **arguments))

    @blocking
    def skip(self, ticket: str) -> Asked[bool]:
        """Move a line past a ticket, or clear its failure. False if there was nothing to do."""
        return Asked(self._ask("skip", ticket=ticket), bool)

    @blocking
    def status(self, prefix: str = "") -> Asked[Status]:
        """Give the holders, waiters, usage and tickets of every key that begins with `prefix`."""
        return Asked(self._ask("status", prefix=prefix), _read_status)

    @blocking
    def status_page(
        self, prefix: str = "", *, cursor: str | None = None, limit: int = 100
    ) -> Asked[Status]:
        """Give about `limit` keys of the status. `cursor` is the `next` of the page before."""
        page = self._ask("status_page", prefix=prefix, cursor=cursor, limit=limit)
        return Asked(page, _read_status)

    @blocking
    def release(self, key: str) -> Asked[int]:
        """Revoke the leases on a lock or semaphore, and give their number.

        Each holder is told at its next renewal, and its lease is free once it stops or expires.
        """
        return Asked(self._ask("release", key=key), int)

    @blocking
    def force_release(self, key: str) -> Asked[int]:
        """Free a lock or semaphore at once, although its holders may still be running."""
        return Asked(self._ask("force_release", key=key), int)

    @blocking
    def reset(self, rule: RuleKind, key: str) -> Asked[bool]:
        """Forget one rule's state for a key, and say whether there was any."""
        return Asked(self._ask("reset", rule=rule, key=key), bool)

    @blocking
    def suspend(
        self,
        key: str | None = None,
        *,
        guard: str | None = None,
        lasting: Duration | None = None,
        why: str | None = None,
        by: str | None = None,
    ) -> Asked[Control]:
        """Refuse new calls of a key, or of the guard of this name, in every process.

        Running work goes on. Without `lasting` it holds until `unsuspend`. `by` is `user@host:pid`
        unless you give it. A warning is logged if nothing is using the key.
        """
        answer = self._ask("suspend", key=key, guard=guard, lasting=lasting, why=why, by=by)
        return Asked(answer, _read_control)

    @blocking
    def unsuspend(self, key: str | None = None, *, guard: str | None = None) -> Asked[bool]:
        """Lift the suspension of a key or a guard, and say whether it had one."""
        return Asked(self._ask("unsuspend", key=key, guard=guard), bool)

    @blocking
    def drain(self, key: str, *, wait: Duration = "forever") -> Asked[bool]:
        """Wait until a key has no lease, and say whether it has none. Suspend the key first."""
        return Asked(self._ask("drain", key=key, wait=wait), bool)

    @blocking
    def set_override(
        self,
        key: str,
        limit: int | str,
        *,
        raise_: bool = False,
        lasting: Duration | None = None,
        why: str | None = None,
        by: str | None = None,
    ) -> Asked[Control]:
        """Put a ceiling on every caller's limit: a semaphore's, as `5`, or a rate's, as `"50/min"`.

        With `raise_` it is a floor instead. The other arguments are as for `suspend`.
        """
        order = {"limit": limit, "raise": raise_, "lasting": lasting, "why": why, "by": by}
        return Asked(self._ask("set_override", key=key, **order), _read_control)

    @blocking
    def clear_override(self, key: str) -> Asked[bool]:
        """Lift a key's overrides, and say whether it had any."""
        return Asked(self._ask("clear_override", key=key), bool)

    @blocking
    def clear_cool_down(self, key: str) -> Asked[bool]:
        """End a key's cool-down and keep its usage. False if it was not cooling down."""
        return Asked(self._ask("clear_cool_down", key=key), bool)

    @blocking
    def controls(self, prefix: str = "") -> Asked[tuple[Control, ...]]:
        """Give the suspensions and overrides whose key or guard begins with `prefix`."""
        return Asked(self._ask("controls", prefix=prefix), functools.partial(build_each, Control))

    @blocking
    def history(self, name: str | None = None) -> Asked[tuple[HistoryEntry, ...]]:
        """Give the runs in the history of this name, or in every history, newest first."""
        return Asked(self._ask("history", name=name), functools.partial(build_each, HistoryEntry))

    @blocking
    def overdue(self) -> Asked[tuple[Due, ...]]:
        """Give the periods that are past their `due` with no success.

        It covers the policy's guards and those made on this gate. Where a period needs inputs, ask
        `Guard.due`. It raises `InvalidInput` if there is no period to check.
        """
        return Asked(self._ask("overdue"), functools.partial(build_each, Due))

    skip_async = async_twin(skip)
    status_async = async_twin(status)
    status_page_async = async_twin(status_page)
    release_async = async_twin(release)
    force_release_async = async_twin(force_release)
    reset_async = async_twin(reset)
    suspend_async = async_twin(suspend)
    unsuspend_async = async_twin(unsuspend)
    drain_async = async_twin(drain)
    set_override_async = async_twin(set_override)
    clear_override_async = async_twin(clear_override)
    clear_cool_down_async = async_twin(clear_cool_down)
    controls_async = async_twin(controls)
    history_async = async_twin(history)
    overdue_async = async_twin(overdue)

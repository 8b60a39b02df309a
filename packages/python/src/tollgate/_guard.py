"""A guard, as something to call and as a decorator."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from tollgate import _native
from tollgate._arguments import Arguments
from tollgate._base_errors import InvalidInput
from tollgate._call import NO_OPTIONS, Call, Options
from tollgate._data import wrong_type
from tollgate._deferred import finished, refuse_generator
from tollgate._events import logger
from tollgate._permit import Current
from tollgate._records import build
from tollgate._tokens import Ticket
from tollgate._waiting import Asked, async_twin, blocking
from tollgate.fields import Duration, Input
from tollgate.status import Due

if TYPE_CHECKING:
    from tollgate._gate import Gate

P = ParamSpec("P")
T = TypeVar("T")


class Guard:
    """The rules that one kind of work runs under, from `Gate.guard`.

    Call it with its inputs, as in `with refund(order_id=42):`, or decorate with `@refund.wraps`.
    """

    __slots__ = ("_native", "gate", "inputs", "name")

    def __init__(self, gate: "Gate", name: str, native: _native.Guard) -> None:
        self._native = native
        self.gate = gate
        self.name = name
        self.inputs = tuple(native.inputs())
        """The names of the inputs that each call must give."""

    def __repr__(self) -> str:
        return f"<Guard {self.name!r} inputs={self.inputs}>"

    # Celery takes any option, and makes it an attribute of the task's class. This is the only place
    # to notice, since a program that forgets `base=` need not import `tollgate.celery`.
    def __set_name__(self, owner: type, name: str) -> None:
        plain_task = getattr(sys.modules.get("celery.app.task"), "Task", ())
        guarded_task = getattr(sys.modules.get("tollgate.celery"), "GuardedTask", ())
        is_plain_task = issubclass(owner, plain_task) and not issubclass(owner, guarded_task)
        if not is_plain_task or name != "guard":
            return
        if "_decorated" in vars(owner):
            raise InvalidInput(
                f"the task {owner.__name__!r} would run unguarded; "
                "give it base=GuardedTask, from tollgate.celery, "
                "or rename the option if the task calls the guard itself"
            )
        # A class that is written by hand may well call its guard itself.
        logger.warning(
            "the attribute `guard` does not guard the task %r; derive it from GuardedTask, "
            "in tollgate.celery, or rename the attribute if the task calls the guard itself",
            owner.__name__,
        )

    def __call__(self, inputs: Mapping[str, Input] | None = None, /, **named: Input) -> Call:
        """Prepare a call with these inputs, given by name or in a mapping. Nothing is sent yet."""
        return Call(self._native, named if inputs is None else _merged(inputs, named), NO_OPTIONS)

    # Hidden, so that a type checker still finds the slip.
    if not TYPE_CHECKING:

        def __enter__(self, *_):
            raise InvalidInput(
                "call the guard, as in `with guard():` or `with guard(order_id=42):`"
            )

        __exit__ = __aenter__ = __aexit__ = __enter__

        def __getattr__(self, name):
            if name == "run":
                advice = "write `with guard(…):`, or decorate a function with @guard.wraps"
            elif not name.startswith("_") and hasattr(Call, name):
                advice = f"give it its inputs first, and write guard(…).{name}(…)"
            else:
                return object.__getattribute__(self, name)
            raise AttributeError(f"a guard has no {name!r}; {advice}")

    @blocking
    def issue(self, inputs: Mapping[str, Input] | None = None, /, **named: Input) -> Asked[Ticket]:
        """Issue the next ticket of the ordered lock or `latest`, which needs only its inputs.

        Do it when the work is enqueued, and cancel the ticket if the enqueueing fails.
        """
        return Asked(self._native.issue(_merged(inputs or {}, named)), Ticket)

    @blocking
    def due(
        self, inputs: Mapping[str, Input] | None = None, /, **named: Input
    ) -> Asked[Due | None]:
        """Give the latest bucket of the guard's period that is due, and whether it is `overdue`.

        It needs only the period's inputs, and gives None unless the period has a `due`.
        """
        answer = self._native.due(_merged(inputs or {}, named))
        return Asked(answer, lambda due: due and build(Due, due))

    issue_async = async_twin(issue)
    due_async = async_twin(due)

    @overload
    def wraps(self, function: Callable[P, T], /) -> Callable[P, T]: ...

    @overload
    def wraps(self, /, *, wait: Duration | None) -> Callable[[Callable[P, T]], Callable[P, T]]: ...

    def wraps(
        self, function: Callable[..., Any] | None = None, /, *, wait: Duration | None = None
    ) -> Callable[..., Any]:
        """Decorate a `def` or an `async def`, so that each call of it runs under the guard.

        The inputs are its arguments of the same names, and `{order.id}` is an argument's attribute
        or item. Under an ordered lock it must also take a `ticket`, and under a `latest` it may.
        Inside it, `current_permit` gives the permit.
        """
        options = NO_OPTIONS if wait is None else Options({"wait": wait})
        if function is None:
            return lambda function: self._wrap(function, options)
        return self._wrap(function, options)

    def _wrap(self, function: Callable[..., Any], options: Options) -> Callable[..., Any]:
        if not callable(function):
            raise wrong_type("wraps", "a function, or wait= as a keyword", function)
        refuse_generator(function)
        inputs = Arguments(function, self.inputs, self.name)
        takes_ticket = self._native.is_ordered() or (
            self._native.has_tickets()
            and "ticket" in inspect.signature(function).parameters.keys() - self.inputs
        )
        ticket = Arguments(function, ["ticket"], self.name) if takes_ticket else None

        def call_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
            call = Call(self._native, inputs.read(args, kwargs), options)
            return call.ticket(**ticket.read(args, kwargs)) if ticket else call

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            async with call_for(args, kwargs) as permit:
                with Current(permit):
                    return await function(*args, **kwargs)

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            with call_for(args, kwargs) as permit, Current(permit):
                return finished(function(*args, **kwargs))

        return guarded_async if inspect.iscoroutinefunction(function) else guarded


def _merged(inputs: object, named: dict[str, Input]) -> dict[str, Input]:
    if callable(inputs):
        raise InvalidInput("to decorate a function, write @guard.wraps")
    if not isinstance(inputs, Mapping):
        raise wrong_type("a guard's inputs", "keywords, as in guard(order_id=42)", inputs)
    return {**inputs, **named}


def checked_guard(guard: object) -> Guard:
    """Check what an integration was given as its guard."""
    if not isinstance(guard, Guard):
        raise wrong_type("guard", "a Guard, from Gate.guard()", guard)
    return guard

"""What the ASGI middleware and the httpx transport share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from tollgate._base_errors import InvalidInput
from tollgate._call import Call, Options
from tollgate._data import request, wrong_type
from tollgate._guard import Guard, checked_guard
from tollgate._permit import Permit

R = TypeVar("R")

InputsOf = Callable[[R], Mapping[str, Any]]


class RequestCalls(Generic[R]):
    """Makes a guard's call for each request.

    `inputs` gives the guard's inputs, and any that it leaves out come from `built_in`.
    """

    def __init__(
        self,
        guard: Guard,
        inputs: InputsOf[R] | None,
        built_in: Mapping[str, Callable[[R], object]],
        options: Options,
    ) -> None:
        self._guard = checked_guard(guard)
        self._inputs = optional_function(inputs, "inputs")
        self._built_in = {name: built_in[name] for name in guard.inputs if name in built_in}
        self._options = options
        unknown = [name for name in guard.inputs if name not in built_in]
        if unknown and inputs is None:
            raise InvalidInput(
                f"the guard {guard.name!r} needs the input {unknown[0]!r}, so give inputs=; "
                f"a request itself gives only {', '.join(built_in)}"
            )

    def call_for(self, request: R) -> Call:
        """Prepare the call of one request."""
        return Call(self._guard._native, self.inputs_of(request), self._options)

    def inputs_of(self, request: R) -> dict[str, Any]:
        """Give the inputs of one request's call."""
        given = self._inputs(request) if self._inputs else {}
        if not isinstance(given, Mapping):
            raise wrong_type("inputs", "it to return a mapping", given)
        inputs = {name: read(request) for name, read in self._built_in.items()}
        return {**inputs, **given}


def optional_function(function: R, name: str) -> R:
    """Check an argument that is a function or None."""
    if function is not None and not callable(function):
        raise wrong_type(name, "a function", function)
    return function


def decoded(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    """Give headers as the bridge takes them."""
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


def answered(permit: Permit, status: int, headers: Iterable[tuple[bytes, bytes]]) -> Any:
    """Tell the bridge of a response's head. It answers with the `ending` and `headers` to set."""
    # Only these bear on a permit, and a response may have many others.
    wanted = (b"content-type", b"date", b"retry-after", b"ratelimit-")
    pairs = decoded(pair for pair in headers if pair[0].lower().startswith(wanted))
    return permit._native.ask(request("answered", status=status, headers=pairs))

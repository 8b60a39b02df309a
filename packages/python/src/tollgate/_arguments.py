"""Taking a guard's inputs from a function's arguments, by name."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from tollgate._base_errors import InvalidInput

_ABSENT = Parameter.empty


class Arguments:
    """Finds named values among the arguments of one function.

    A name such as `order.id` is an attribute of the argument `order`, or one of its items.
    """

    def __init__(self, function: Callable[..., object], names: Iterable[str], guard: str) -> None:
        parameters = inspect.signature(function).parameters
        self._sources = [_Source(name, parameters) for name in names]
        takes_any_name = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
        for source in self._sources:
            if not source.is_declared and not takes_any_name:
                function_name = getattr(function, "__name__", "the function")
                raise InvalidInput(
                    f"the guard {guard!r} needs {source.name!r}, "
                    f"but {function_name}() has no parameter {source.parameter!r}"
                )

    def read(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, Any]:
        """Give the value of each name in one call."""
        return {source.name: source.read(args, kwargs) for source in self._sources}


class _Source:
    def __init__(self, name: str, parameters: Mapping[str, Parameter]) -> None:
        self.name = name
        self.parameter, *self.path = name.split(".")
        declared = parameters.get(self.parameter)
        kind = declared.kind if declared else Parameter.VAR_KEYWORD
        self.is_declared = kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        self.default = declared.default if declared else _ABSENT
        is_positional = kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
        self.position = list(parameters).index(self.parameter) if is_positional else None

    def read(self, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        if self.position is not None and self.position < len(args):
            value = args[self.position]
        else:
            value = kwargs.get(self.parameter, self.default)
        for part in self.path:
            if isinstance(value, Mapping):
                value = value.get(part, _ABSENT)
            elif value is not _ABSENT:
                value = getattr(value, part, _ABSENT)
        if value is _ABSENT:
            raise InvalidInput(f"the input {self.name!r} is missing")
        return value

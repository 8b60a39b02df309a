"""Making dataclasses of the bridge's data, in which a duration `x` is milliseconds under `x_ms`."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from types import UnionType
from typing import Any, TypeVar

T = TypeVar("T")


def seconds(milliseconds: int | None) -> float | None:
    """Convert a duration that may be unknown."""
    return None if milliseconds is None else milliseconds / 1000


def build(record: type[T], data: Mapping[str, Any]) -> T:
    """Make a dataclass from the fields of `data` that it has. A missing one is None."""
    values = {}
    for name, convert in _converters(typing.cast(type, record)).items():
        # One that is named after a keyword ends in an underscore.
        value = data.get(name.removesuffix("_"))
        values[name] = seconds(data.get(f"{name}_ms")) if value is None else convert(value)
    return record(**values)


def build_each(record: type[T], items: Iterable[Mapping[str, Any]]) -> tuple[T, ...]:
    """Make a dataclass of each item."""
    return tuple(build(record, item) for item in items)


@functools.cache
def _converters(record: type) -> dict[str, Callable[[Any], Any]]:
    return {name: _converter(hint) for name, hint in typing.get_type_hints(record).items()}


def _converter(hint: Any) -> Callable[[Any], Any]:
    origin = typing.get_origin(hint)
    if origin in (UnionType, typing.Union):
        return _converter(typing.get_args(hint)[0])
    if origin is tuple:
        convert = _converter(typing.get_args(hint)[0])
        return lambda items: tuple(map(convert, items))
    if origin is typing.Literal:
        return str
    if hint is datetime:
        return datetime.fromisoformat
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return functools.partial(build, hint)
    return typing.cast(Callable[[Any], Any], hint)

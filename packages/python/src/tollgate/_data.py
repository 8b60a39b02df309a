"""Turning Python's values into what the bridge takes. Every error names its field."""

import base64
import json
import math
import operator
import os
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import SupportsIndex
from uuid import UUID
from zoneinfo import ZoneInfo

from tollgate._base_errors import InvalidInput

# Deeper than any field goes, so that a list which holds itself is an error.
_DEEPEST = 8


def encode(fields: Mapping[str, object]) -> str:
    """Give fields as JSON."""
    return json.dumps(_plain(fields, "", 0))


def request(method: str, /, **arguments: object) -> str:
    """Give a call of one of the bridge's methods as JSON."""
    return json.dumps({method: _plain(arguments, method, 0)})


def wrong_type(name: str, expected: str, value: object) -> InvalidInput:
    """Make an error that does not show the value, which may hold a password."""
    found = "None" if value is None else type(value).__name__
    return InvalidInput(f"{name}: expected {expected}, not {found}")


def text(value: object, name: str) -> str:
    """Check that a value is a string which can be stored."""
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    try:
        # A subclass may print as something else, so this also gives a plain string.
        return value.encode().decode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{name}: it is not valid Unicode") from None


def binary(value: object, name: str) -> str | dict[str, str]:
    """Give bytes, or a string that stands for its UTF-8, as the bridge takes them."""
    if isinstance(value, bytes | bytearray | memoryview):
        return {"base64": base64.b64encode(bytes(value)).decode()}
    if not isinstance(value, str):
        raise wrong_type(name, "a string or bytes", value)
    return value


def whole_number(value: object, name: str) -> int:
    """Check that a value is an integer of up to 64 bits, and not negative."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_type(name, "an integer", value)
    number = operator.index(value)
    if not 0 <= number < 2**63:
        raise InvalidInput(f"{name}: it is {'negative' if number < 0 else 'too large'}")
    return number


def unix_time(value: object, name: str) -> float:
    """Give a `datetime`, or seconds since 1970, as the latter."""
    if isinstance(value, datetime):
        return _with_its_zone(value, name).timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise wrong_type(name, "a datetime, or seconds since 1970", value)
    if not abs(value) < 2**63:
        raise InvalidInput(f"{name}: the time must be from 1970 to 2199")
    return value


def input_as_text(name: object, value: object) -> tuple[str, str]:
    """Spell an input of a call. The native module does so itself for a plain `str` or `int`."""
    name = text(name, "an input's name")
    place = f"the input {name!r}"
    match value:
        case Enum():
            return input_as_text(name, value.value)
        case str():
            return name, text(value, place)
        case UUID():
            return name, str(value)
        case datetime():
            return name, _instant_as_text(value, place)
        case date():
            return name, value.isoformat()
        case os.PathLike():
            return name, text(os.fspath(value), place)
        case SupportsIndex() if not isinstance(value, bool):
            number = operator.index(value)
            if number.bit_length() > 4_096:
                raise InvalidInput(f"{place}: it is too large")
            return name, str(number)
    # Anything else has many spellings, such as 1 and 1.0, which would be different keys.
    error = wrong_type(place, "a string, integer, UUID, enum, date or path", value)
    raise InvalidInput(f"{error}{advice_if_option(name)}")


def advice_if_option(name: str) -> str:
    """Give the end of an error about an input, which may be one of a call's options."""
    is_option = name in ("wait", "priority", "ticket", "fingerprint", "owner", "label", "on_wait")
    return f"; for the option, write guard(…).{name}(…)" if is_option else ""


def _with_its_zone(value: datetime, name: str) -> datetime:
    if value.utcoffset() is None:
        raise InvalidInput(f"{name}: the datetime needs a time zone, such as tzinfo=UTC")
    return value


def _instant_as_text(value: datetime, place: str) -> str:
    """Spell it as JavaScript does in JSON, so that every language finds the same key."""
    try:
        in_utc = _with_its_zone(value, place).astimezone(UTC)
    except OverflowError:
        raise InvalidInput(f"{place}: the time is out of range") from None
    precision = "microseconds" if in_utc.microsecond % 1000 else "milliseconds"
    return in_utc.isoformat(timespec=precision).replace("+00:00", "Z")


def _plain(value: object, path: str, depth: int) -> object:
    if depth > _DEEPEST:
        raise InvalidInput(f"{path}: it is nested too deeply")
    match value:
        case None | bool():
            return value
        case Enum():
            return _plain(value.value, path, depth + 1)
        case str():
            return text(value, path)
        case Mapping():
            names = (str(_plain(name, f"a name in {path}", depth + 1)) for name in value)
            return {
                name: _plain(item, f"{path}.{name}".removeprefix("."), depth + 1)
                for name, item in zip(names, value.values(), strict=True)
            }
        case list() | tuple():
            return [_plain(item, f"{path}[{at}]", depth + 1) for at, item in enumerate(value)]
        case Real() | Decimal():
            return _number(value, path)
    return _library_type(value, path)


def _number(value: Real | Decimal, path: str) -> float | str:
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.nan
    if number == math.inf:
        return "forever"
    if not abs(number) < 2**63:
        raise InvalidInput(f"{path}: it is too large, or is not a number")
    return operator.index(value) if isinstance(value, SupportsIndex) else number


def _library_type(value: object, path: str) -> float | str:
    match value:
        case timedelta():
            return "forever" if value == timedelta.max else value.total_seconds()
        case date():
            return value.isoformat()
        case ZoneInfo():
            return text(value.key, path)
        case os.PathLike():
            return text(os.fspath(value), path)
    if value is UTC:
        return "UTC"
    hint = "; a key is a template such as 'order:{order_id}'" if callable(value) else ""
    raise InvalidInput(f"{path}: it cannot be of type {type(value).__name__}{hint}")

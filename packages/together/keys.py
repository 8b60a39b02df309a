import enum
import json
import uuid
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import tollgate

INPUTS = {
    "second": datetime.fromisoformat("2030-05-15T14:00:00+02:00"),
    "millisecond": datetime.fromisoformat("2030-05-15T14:00:00.12+02:00"),
    "microsecond": datetime.fromisoformat("2030-05-15T14:00:00.00012+02:00"),
    "date": date(2030, 5, 15),
    "integer": -42,
    "large integer": 10**21,
    "uuid": uuid.UUID("0B7E2F0A-6C1D-4E55-9A3B-5D2C8F1E7A90"),
    "name": enum.Enum("Plan", {"PRO": "pro"}).PRO,
    "path": Path("/srv/é"),
    "fraction": 1.5,
    "decimal": Decimal("1.50"),
    "boolean": True,
    "nothing": None,
}

guard = tollgate.Gate("memory:").guard("g", rate_limit={"key": "{value}", "limits": "9/s"})


def key_of(value: object) -> str | None:
    try:
        return guard(value=value).check().windows[0].key
    except tollgate.InvalidInput:
        return None


print(json.dumps({name: key_of(value) for name, value in INPUTS.items()}))

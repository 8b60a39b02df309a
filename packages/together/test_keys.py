"""One value gives one key in every language, or the languages would not exclude each other.

Each program prints the keys of those values that its language has a type for.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
REFUSED = None
KEYS = {
    "second": "2030-05-15T12:00:00.000Z",
    "second from JSON": "2030-05-15T12:00:00.000Z",
    "millisecond": "2030-05-15T12:00:00.120Z",
    "microsecond": "2030-05-15T12:00:00.000120Z",
    "date": "2030-05-15",
    "integer": "-42",
    "large integer": "1000000000000000000000",
    "uuid": "0b7e2f0a-6c1d-4e55-9a3b-5d2c8f1e7a90",
    "name": "pro",
    "path": "/srv/é",
    "fraction": REFUSED,
    "decimal": REFUSED,
    "boolean": REFUSED,
    "nothing": REFUSED,
}


@pytest.mark.parametrize(
    ("interpreter", "program"),
    [(sys.executable, "keys.py"), ("node", "keys.cjs"), ("ruby", "keys.rb")],
    ids=["python", "node", "ruby"],
)
def test_a_value_has_one_key(interpreter, program):
    keys = json.loads(subprocess.check_output([interpreter, HERE / program]))
    assert "second" in keys
    assert keys == {name: KEYS[name] for name in keys}

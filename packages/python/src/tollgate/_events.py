"""The gate's events, as records of the logger `tollgate`."""

import atexit
import logging
from typing import Any

from tollgate import _native

logger = logging.getLogger("tollgate")
is_enabled_for = logger.isEnabledFor

_LEVELS = {"ERROR": logging.ERROR, "WARN": logging.WARNING, "INFO": logging.INFO}


def log(events: list[dict[str, Any]]) -> None:
    """Log what the native module has kept, each event at the time when it happened."""
    for event in events:
        level = _LEVELS.get(event["level"], logging.DEBUG)
        if not logger.isEnabledFor(level):
            continue
        message, extra = event["line"], {"tollgate": event["fields"]}
        record = logger.makeRecord(logger.name, level, __file__, 0, message, (), None, extra=extra)
        record.created = event["at"]
        record.msecs = event["at"] % 1 * 1000 // 1
        logger.handle(record)


atexit.register(_native.log_events)

"""One JSON object a line, on standard error."""

import logging
import sys
import traceback
from datetime import UTC, datetime

import msgspec

_logger = logging.getLogger("middleout")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {"logger": record.name}),
        }
        return msgspec.json.encode(line).decode()


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(level.upper())


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        values = map(str, getattr(record, "fields", {}).values())
        return ": ".join(["middleout", record.getMessage().replace("_", " "), *values])


def configure_plain_logs() -> None:
    """For commands that a person reads."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PlainFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)


def log(level: int, event: str, **fields: object) -> None:
    if _logger.isEnabledFor(level):
        # Made directly because Logger.log walks the stack for a line number that we don't print.
        record = _logger.makeRecord(_logger.name, level, "", 0, event, (), None)
        record.fields = fields
        _logger.handle(record)


def log_failure(event: str, error: BaseException) -> None:
    """Log where a bug struck, but not its message, which could quote a prompt."""
    frames = traceback.extract_tb(error.__traceback__)[-10:]
    where = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    log(logging.ERROR, event, error=type(error).__name__, traceback=where)

"""Something that is asked again and again, and may fail without harm."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from middleout.config.validate import ConfigError
from middleout.logs import log

RETRY_SECONDS = 30


class SourceError(Exception):
    """A source gave nothing usable. The message is safe to log: no URL, key or response text."""


@dataclass
class Source:
    name: str
    refresh: Callable[[], None]
    seconds: float
    error: str | None = None
    tried: threading.Event = field(default_factory=threading.Event)

    def repeat(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            self.attempt()
            stopped.wait(min(self.seconds, RETRY_SECONDS) if self.error else self.seconds)

    def attempt(self) -> None:
        """Refresh once. Only a change between working and failing is logged."""
        error = None
        try:
            self.refresh()
        except (SourceError, ConfigError, OSError) as failure:
            error = str(failure)
        except (msgspec.DecodeError, LookupError, TypeError, AttributeError):
            error = "its answer is not in the expected form"
        except Exception as failure:  # its text could hold a URL or a key
            error = type(failure).__name__
        if error != self.error:
            event = "source_failed" if error else "source_recovered"
            log(logging.WARNING if error else logging.INFO, event, source=self.name, error=error)
        self.error = error
        self.tried.set()

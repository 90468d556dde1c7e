"""Poll the sources once for a whole fleet, and publish what they say."""

import time
from contextlib import suppress

import msgspec
from redis import ResponseError

from middleout.config.schema import Limits
from middleout.limits.snapshot import Report
from middleout.limits.sources.shared import SharedSnapshot
from middleout.limits.sources.source import Source, SourceError
from middleout.limits.sources.tracker import CACHE, Tracker


class Syncer:
    def __init__(self, settings: Limits, shared: SharedSnapshot) -> None:
        self._shared = shared
        self._seconds = settings.refresh_seconds
        # Tokenizers are the sidecars' business, so the models that name them are left out.
        backends = tuple(msgspec.structs.replace(b, models=()) for b in settings.backends)
        sources = msgspec.structs.replace(settings, cache=None, models={}, backends=backends)
        self.tracker = Tracker(sources)
        self.publishing = Source(CACHE, self._publish, settings.refresh_seconds)
        self._inherited: dict[str, Report] | None = None
        self._published: dict[str, Report] = {}
        self._published_at = 0.0

    def _publish(self) -> None:
        if self._inherited is None:
            self._inherited = self._read_published()
        reports = self._inherited | self.tracker.reports
        # Also when nothing has changed, to repair a cache that was emptied or overwritten.
        is_due = time.monotonic() - self._published_at > self._seconds
        if reports and (is_due or reports != self._published):
            self._shared.publish(reports)
            self._published, self._published_at = reports, time.monotonic()

    def _read_published(self) -> dict[str, Report]:
        """A new syncer mustn't erase what is known of a backend that is down just now."""
        ours = {source.name for source in self.tracker.sources}
        with suppress(SourceError, msgspec.DecodeError, ResponseError):
            return {name: r for name, r in (self._shared.fetch() or {}).items() if name in ours}
        return {}

"""The settings and limits in force, and the fitter that is rebuilt whenever either changes."""

import logging
import threading
from pathlib import Path

from middleout.api import check_engines, library_paths, load_config
from middleout.config.schema import Config
from middleout.config.validate import ConfigError
from middleout.config.watch import FileWatch
from middleout.fit.fitter import Fitter
from middleout.limits.sources.tracker import Tracker
from middleout.logs import configure_logs, log, log_failure

POLL_SECONDS = 0.2
_FIXED_AT_START = "listen", "tracing"


class State:
    def __init__(
        self, path: Path | None, last_good: Config | None = None, *, is_quiet: bool = False
    ) -> None:
        """A worker that is replaced while the file is broken starts from `last_good`.

        A supervisor's state `is_quiet`, because its workers log the same events.
        """
        self._path = path
        self._lock = threading.Lock()
        self._is_started = False
        self._log = (lambda *_, **__: None) if is_quiet else log
        try:
            self.config, self.config_is_current = load_config(path), True
        except ConfigError:
            if last_good is None:
                raise
            self.config, self.config_is_current = last_good, False
        self._watch = FileWatch(lambda: [path, *library_paths(self.config)] if path else [])
        self._files = check_engines(self.config)
        configure_logs(self.config.log.level)
        self.tracker = Tracker(self.config.limits, self._rebuild)
        self.fitter = Fitter(self.config, self.tracker.table, self._files)
        """Replaced whole, so a request that keeps one has a single snapshot throughout."""

    def start(self) -> None:
        """Until this is called, no source is polled and no vocabulary is loaded."""
        self._is_started = True
        self.tracker.start()
        self.fitter.warm()

    def reload_if_changed(self) -> None:
        if not self._watch.poll():
            return
        self.config_is_current = False
        try:
            self._reload()
        except ConfigError as error:
            self._log(logging.ERROR, "config_refused", error=str(error))
        except Exception as error:
            log_failure("config_refused", error)

    def _reload(self) -> None:
        config, tracker = load_config(self._path), self.tracker
        files = check_engines(config)
        if config.limits != tracker.settings:
            tracker = Tracker(config.limits, self._rebuild, previous=tracker)
        for key in _FIXED_AT_START:
            if getattr(config, key) != getattr(self.config, key):
                self._log(logging.WARNING, "restart_needed", key=key)
        with self._lock:
            replaced, self.tracker, self.config = self.tracker, tracker, config
            self._files = files
        if tracker is not replaced and self._is_started:
            replaced.stop()
            tracker.start()
        self._rebuild()
        self.config_is_current = True
        configure_logs(config.log.level)
        self._log(logging.INFO, "config_reloaded", enabled=config.proxy.middle_out.enabled)

    def _rebuild(self) -> None:
        with self._lock:
            fitter = Fitter(self.config, self.tracker.table, self._files, self.fitter)
            if self._is_started:
                fitter.warm()
            self.fitter = fitter

"""The settings and limits in force, and the fitter that is rebuilt whenever either changes."""

import logging
import threading
from pathlib import Path

from middleout.config.load import ConfigError, load_config
from middleout.config.watch import FileWatch
from middleout.fit.fitter import Fitter
from middleout.limits.sources.tracker import Tracker
from middleout.logs import configure_logs, log, log_failure


class State:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._watch = FileWatch([path] if path else [])
        self._lock = threading.Lock()
        self.config = load_config(path)
        self.config_is_current = True
        configure_logs(self.config.log.level)
        self.tracker = Tracker(self.config.limits, self._rebuild)
        self.fitter = Fitter(self.config, self.tracker.table)
        """Replaced whole, so a request that keeps one has a single snapshot throughout."""

    def start(self) -> None:
        self.tracker.start()
        self.fitter.warm()

    def reload_if_changed(self) -> None:
        if not self._watch.poll():
            return
        self.config_is_current = False
        try:
            self._reload()
        except ConfigError as error:
            log(logging.ERROR, "config_refused", error=str(error))
        except Exception as error:
            log_failure("config_refused", error)

    def _reload(self) -> None:
        config, tracker = load_config(self._path), self.tracker
        if config.limits != tracker.settings:
            tracker = Tracker(config.limits, self._rebuild, previous=tracker)
        if config.listen != self.config.listen:
            log(logging.WARNING, "restart_needed", key="listen")
        with self._lock:
            replaced, self.tracker, self.config = self.tracker, tracker, config
        if tracker is not replaced:
            replaced.stop()
            tracker.start()
        self._rebuild()
        self.config_is_current = True
        configure_logs(config.log.level)
        log(logging.INFO, "config_reloaded", enabled=config.proxy.middle_out.enabled)

    def _rebuild(self) -> None:
        with self._lock:
            fitter = Fitter(self.config, self.tracker.table, self.fitter)
            fitter.warm()
            self.fitter = fitter

"""The settings and limits in force, and the fitter that is rebuilt whenever either changes."""

import logging
import threading
from pathlib import Path

from msgspec.structs import replace

from middleout.admin.tokens import is_api_on
from middleout.api import check_engines, library_paths, load_with_library
from middleout.config.overrides import Overrides, decode_overrides, overridden, restraints
from middleout.config.references import check_references
from middleout.config.schema import Config
from middleout.config.validate import ConfigError
from middleout.config.watch import POLL_SECONDS, FileWatch
from middleout.fit.fitter import Fitter, LibraryFiles
from middleout.limits.sources.source import Source, SourceError
from middleout.limits.sources.tracker import Tracker
from middleout.logs import configure_logs, log, log_failure
from middleout.store.interface import StoreError
from middleout.store.open import open_store

Loaded = tuple[Config, LibraryFiles]
_FIXED_AT_START = "listen", "tracing", "store"


def _with_fixed_parts(file: Config, running: Config) -> Config:
    return replace(file, **{key: getattr(running, key) for key in _FIXED_AT_START})


class State:
    def __init__(
        self, path: Path | None, last_good: Loaded | None = None, *, fits: bool = True
    ) -> None:
        """`last_good` is a supervisor's: its listeners and store hold, and so does the rest of it
        while the file is broken.

        A supervisor `fits` no traffic: it loads no vocabulary ahead, and leaves logging to workers.
        """
        self._path, self._fits = path, fits
        self._log = log if fits else (lambda *_, **__: None)
        self._changing = threading.RLock()
        self._reading_overrides = threading.Lock()
        self._is_started = False
        try:
            (self.file, files), self._file_is_current = load_with_library(path), True
        except ConfigError:
            if last_good is None:
                raise
            (self.file, files), self._file_is_current = last_good, False
        if last_good:
            self.file = _with_fixed_parts(self.file, last_good[0])
        configure_logs(self.file.log.level)
        self._watch = FileWatch(lambda: [path, *library_paths(self.file)] if path else [])
        self.store = open_store(self.file.store)
        self.revision, self.overrides = 0, Overrides()
        self.overrides_error: str | None = None
        self.tracker = Tracker(self.file.limits, self._on_new_limits)
        self.fitter = Fitter(self.file, self.tracker.table, files)
        """Replaced whole, so a request that keeps one has a single snapshot throughout."""

    @property
    def config(self) -> Config:
        """The file with the overrides on it."""
        return self.fitter.config

    @property
    def config_is_current(self) -> bool:
        return self._file_is_current and not self.overrides_error

    def start(self) -> None:
        """Until this is called, no source is polled and no vocabulary is loaded."""
        self._is_started = True
        self.tracker.start()
        if is_api_on() or self.file.store.url:
            source = Source("(overrides)", self._poll_overrides, POLL_SECONDS)
            source.attempt()
            threading.Thread(target=source.repeat, args=[threading.Event()], daemon=True).start()
        self._on_new_limits()

    def reload_if_changed(self) -> None:
        if not self._watch.poll():
            return
        self._file_is_current = False
        try:
            self._reload(*load_with_library(self._path))
        except ConfigError as error:
            self._log(logging.ERROR, "config_refused", error=str(error))
        except Exception as error:
            log_failure("config_refused", error)

    def read_overrides(self) -> None:
        """Raises `StoreError`, or `ConfigError` for a document that can't be read."""
        # The poller and the API both call this, and an older read mustn't be applied last.
        with self._reading_overrides:
            revision, document = self.store.read_overrides()
            overrides = decode_overrides(document)
            if (revision, overrides) == (self.revision, self.overrides):
                return
            with self._changing:
                self.revision, self.overrides = revision, overrides
                self._apply(self.fitter.files)
        self._log(logging.INFO, "overrides_applied", revision=revision, keys=list(overrides))

    def _poll_overrides(self) -> None:
        try:
            self.read_overrides()
        except StoreError as error:
            raise SourceError(str(error)) from None

    def _reload(self, file: Config, files: LibraryFiles) -> None:
        for key in _FIXED_AT_START:
            if getattr(file, key) != getattr(self.file, key):
                self._log(logging.WARNING, "restart_needed", key=key)
        file = _with_fixed_parts(file, self.file)
        check_references(file)
        replaced = tracker = self.tracker
        if file.limits != tracker.settings:
            tracker = Tracker(file.limits, self._on_new_limits, previous=tracker)
        with self._changing:
            self.file, self.tracker, self._file_is_current = file, tracker, True
            self._apply(files)
        if tracker is not replaced and self._is_started:
            replaced.stop()
            tracker.start()
        configure_logs(file.log.level)
        self._log(logging.INFO, "config_reloaded", enabled=self.config.proxy.middle_out.enabled)

    def _apply(self, files: LibraryFiles) -> None:
        try:
            config, self.overrides_error = overridden(self.file, self.overrides), None
            if self.overrides:
                check_engines(config, files)
        except ConfigError as error:  # the file no longer has something that they name
            config = overridden(self.file, restraints(self.overrides))
            self.overrides_error = str(error)
            self._log(logging.ERROR, "overrides_refused", error=self.overrides_error)
        self._rebuild(config, files)

    def _on_new_limits(self) -> None:
        with self._changing:
            self._rebuild(self.config, self.fitter.files)

    def _rebuild(self, config: Config, files: LibraryFiles) -> None:
        fitter = Fitter(config, self.tracker.table, files, self.fitter.caches)
        if self._is_started and self._fits:
            fitter.warm()
        self.fitter = fitter

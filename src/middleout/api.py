"""The Python API: the core, with the files and sources that a config names read for it."""

import os
from pathlib import Path

from middleout.config.load import read_config
from middleout.config.references import profiles_in_use
from middleout.config.schema import Config, Limits
from middleout.config.validate import ConfigError
from middleout.fit import fitter
from middleout.fit.workshop import LibraryFiles, Workshop
from middleout.limits.table import LimitsTable

SOURCE_SECONDS = 120


class Fitter(fitter.Fitter):
    """Fits requests under a config. Safe to share between threads.

    If the config names backends, a catalogue, a cache or tokenizers, they are read once, here.
    Fitting does no I/O.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config, _read_limits(config.limits), check_engines(config))


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The settings in a YAML file; without one, the defaults. Raises `ConfigError`."""
    config = read_config(path)
    try:
        check_engines(config)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config


def library_paths(config: Config) -> list[Path]:
    folder = config.proxy.middle_out.library
    return sorted(Path(folder).glob("[!.]*.toml")) if folder else []


def check_engines(config: Config) -> LibraryFiles:
    """Build the engines of every profile in use. Gives the operator's filters and packs."""
    settings, key = config.proxy.middle_out, "library"
    try:
        if settings.library and not Path(settings.library).is_dir():
            raise ValueError(f"{settings.library} is not a folder")
        files = tuple((path.name, path.read_bytes()) for path in library_paths(config))
        shop = Workshop(settings, files, None)
        if files:
            shop.stages("lite")
        for name in profiles_in_use(settings):
            key = f"profiles.{name}"
            if shop.profiles[name].engines or shop.profiles[name].engine_settings:
                shop.stages(name)
    except (ValueError, OSError) as error:
        raise ConfigError(f"proxy.middle_out.{key}: {error}") from None
    return files


def _read_limits(limits: Limits) -> LimitsTable:
    if not (limits.backends or limits.catalogue or limits.cache or limits.tokenizers):
        return LimitsTable(limits)
    from middleout.limits.sources.tracker import Tracker  # brings in an HTTP and a Redis client

    return Tracker(limits).start().wait(SOURCE_SECONDS).stop().table

"""Choose the store that the settings name. Nothing is connected or created until it is used."""

import os
from pathlib import Path

from middleout.config.schema import Store as Settings
from middleout.store.interface import Store
from middleout.store.sqlite import SqliteStore


def open_store(settings: Settings) -> Store:
    if settings.url is None:
        home = Path(
            os.environ.get("XDG_STATE_HOME") or Path(os.environ.get("HOME", ""), ".local/state")
        )
        return SqliteStore(settings, home / "middleout" / "store.db")
    if settings.url.startswith("sqlite://"):
        return SqliteStore(settings, Path(settings.url.removeprefix("sqlite://")))
    from middleout.store.valkey import ValkeyStore  # the client is large, and often not needed

    return ValkeyStore(settings, settings.url)

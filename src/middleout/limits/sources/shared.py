"""The snapshot that one syncer publishes to Valkey or Redis, and every sidecar follows."""

import hashlib
import os
from pathlib import Path

from middleout.config.schema import SharedCache
from middleout.connections import connect_redis
from middleout.limits.snapshot import (
    MAX_SNAPSHOT_BYTES,
    Report,
    decode_snapshot,
    encode_snapshot,
)
from middleout.limits.sources.source import SourceError


class SharedSnapshot:
    """`key` holds the snapshot and `key:digest` its hash, which is all that a follower polls."""

    def __init__(self, settings: SharedCache) -> None:
        self._key, self._digest_key = settings.key, f"{settings.key}:digest"
        self._client = connect_redis(settings.url, settings.password_env)
        self._digest_read: object = None
        self._file = Path(settings.file) if settings.file else _default_file(settings)

    def publish(self, reports: dict[str, Report]) -> None:
        data = encode_snapshot(reports)
        self._client.mset({self._key: data, self._digest_key: hashlib.sha256(data).hexdigest()})

    def fetch(self) -> dict[str, Report] | None:
        """The published reports; None if they are those of the last call."""
        digest = self._client.getrange(self._digest_key, 0, 63)
        if not digest:
            raise SourceError("nothing is published: is `middleout limits sync` running?")
        if digest == self._digest_read:
            return None
        data = self._client.getrange(self._key, 0, MAX_SNAPSHOT_BYTES)
        assert isinstance(data, bytes)
        reports, self._digest_read = decode_snapshot(data), digest
        return reports

    def save(self, reports: dict[str, Report]) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(f".{os.getpid()}.tmp")
        draft.write_bytes(encode_snapshot(reports))
        draft.replace(self._file)

    def saved(self) -> dict[str, Report]:
        return decode_snapshot(self._file.read_bytes()) if self._file.exists() else {}


def _default_file(settings: SharedCache) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    address = settings.url.rpartition("@")[2]  # a new password is still the same cache
    name = hashlib.sha256(f"{address} {settings.key}".encode()).hexdigest()[:16]
    return home / "middleout" / f"limits-{name}.json"

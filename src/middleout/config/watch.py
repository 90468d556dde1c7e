"""Notice when files change."""

from collections.abc import Callable, Iterable
from pathlib import Path

POLL_SECONDS = 0.2


class FileWatch:
    """Compares contents, which also catches a ConfigMap's symlink swap. Poll it regularly."""

    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self._applied = self._last_seen = self._read()

    def poll(self) -> bool:
        """Whether the files have changed and then held still: half a write may be valid YAML."""
        previous, self._last_seen = self._last_seen, self._read()
        if self._last_seen != previous or self._last_seen == self._applied:
            return False
        self._applied = self._last_seen
        return True

    def _read(self) -> dict[Path, bytes] | None:
        try:
            return {path: path.read_bytes() for path in self._paths()}
        except OSError:
            return None

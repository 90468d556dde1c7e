"""Mistakes in how engines are set up. Each is the operator's to fix, and says where."""

from collections.abc import Collection, Iterable


class EngineError(ValueError):
    """An engine's id or settings are wrong."""


class LibraryError(ValueError):
    """A filter or language pack is wrong."""

    def __init__(self, file: str, key: str, cause: str) -> None:
        super().__init__(file, key, cause)
        self.file, self.key, self.cause = file, key, cause

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.key, self.cause)))


def require_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise EngineError(f"no {what} {name!r}; expected one of: {', '.join(known)}")

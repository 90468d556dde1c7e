"""What every store does. Items are immutable, belong to one tenant, and expire."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Literal

import msgspec

from middleout.config.schema import Store as Settings

Kind = Literal["block", "raw", "summary", "claim"]
MAX_TENANT_BYTES = 256


class StoreError(Exception):
    """The store can't be used just now. The message is safe to log."""


class Put(IntEnum):
    STORED = 0
    EXISTS = 1
    FULL = 2
    """A cap would be passed. Nothing is evicted: a marker may point at anything that is stored."""
    STALE = 3
    """The tenant has been cleared since the writer began."""


class Item(msgspec.Struct, frozen=True):
    tenant: str
    kind: Kind
    key: str
    text: str
    expires_at: float


class Store(ABC):
    """Safe to share between threads. Any method may raise `StoreError`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def put(self, item: Item, generation: int | None = None) -> Put:
        """Add an item unless its key is taken, or the tenant has moved past `generation`."""
        value = item.text.encode()
        if len(value) > self.settings.max_block_bytes:
            return Put.FULL
        return self._put(item, value, generation)

    @abstractmethod
    def _put(self, item: Item, value: bytes, generation: int | None) -> Put: ...

    @abstractmethod
    def get(self, tenant: str, kind: Kind, key: str) -> str | None: ...

    @abstractmethod
    def renew(self, tenant: str, kind: Kind, keys: Sequence[str]) -> set[str]:
        """Give the items that exist a whole TTL again, and say which they are."""

    @abstractmethod
    def delete(self, tenant: str, kind: Kind, key: str) -> None: ...

    @abstractmethod
    def generation(self, tenant: str) -> int:
        """How often the tenant has been cleared."""

    @abstractmethod
    def clear(self, tenant: str) -> int:
        """Remove all of a tenant's items, and give their number."""

    @abstractmethod
    def usage(self) -> dict[str, int]:
        """Bytes by tenant."""

    @abstractmethod
    def items(self, tenant: str) -> Iterator[Item]: ...

    @abstractmethod
    def read_overrides(self) -> tuple[int, str]:
        """The admin API's document, which never expires, after its revision; 0 if there is none."""

    @abstractmethod
    def write_overrides(self, replaces: int, document: str) -> bool:
        """False if the revision is no longer `replaces`."""


def is_tenant(name: str) -> bool:
    return bool(name) and tenant_from(name.encode()) == name


def tenant_from(value: bytes) -> str:
    """Empty, which is no tenant, for a value that can't be one."""
    try:
        name = value.decode().strip()
    except UnicodeDecodeError:
        return ""
    return name if len(value) <= MAX_TENANT_BYTES and name.isprintable() else ""

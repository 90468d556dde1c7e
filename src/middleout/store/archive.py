"""Export and import, as JSON Lines: a header, the items, and a last line that counts them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from middleout.store.interface import Item, Put, Store, is_tenant


class ArchiveError(ValueError):
    pass


class _Header(msgspec.Struct):
    format: Literal["middleout-store"]
    version: Literal[1]
    overrides: str = ""


class _End(msgspec.Struct, forbid_unknown_fields=True):
    items: int


def export_lines(store: Store, tenant: str | None) -> Iterator[bytes]:
    """One tenant, or with None everything, the overrides included."""
    overrides = store.read_overrides()[1] if tenant is None else ""
    yield msgspec.json.encode(_Header("middleout-store", 1, overrides))
    count = 0
    for name in sorted(store.usage()) if tenant is None else [tenant]:
        for item in store.items(name):
            if item.kind != "claim":  # it means only that a job is running here and now
                count += 1
                yield msgspec.json.encode(item)
    yield msgspec.json.encode(_End(count))


def import_lines(store: Store, lines: Iterable[str]) -> Counter[str]:
    """Add to what is there, replacing nothing. Gives what became of the items, by result."""
    results: Counter[str] = Counter()
    header = end = None
    for number, line in enumerate(lines, 1):
        try:
            if not line.strip():
                continue
            if header is None:
                header = msgspec.json.decode(line, type=_Header)
            elif "items" in (fields := msgspec.json.decode(line, type=dict[str, object])):
                end = msgspec.convert(fields, _End)
            else:
                results[_import(store, msgspec.convert(fields, Item))] += 1
        except (msgspec.DecodeError, ArchiveError) as error:
            raise ArchiveError(
                f"line {number} is not part of a version 1 export: {error}"
            ) from None
    if header is None or end is None or end.items != results.total():
        raise ArchiveError(f"it is cut short; the {results.total()} items in it were read")
    revision, current = store.read_overrides()
    if header.overrides not in ("", current):
        is_free = current == "" and store.write_overrides(revision, header.overrides)
        results["overrides stored" if is_free else "overrides refused"] += 1
    return results


def _import(store: Store, item: Item) -> str:
    if not is_tenant(item.tenant):
        raise ArchiveError("its tenant is not a valid name")
    if item.expires_at <= time.time():
        return "expired"
    return {Put.STORED: "stored", Put.EXISTS: "already there"}.get(store.put(item), "refused")

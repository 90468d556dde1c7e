"""`middleout store`"""

import os
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from middleout.cli.common import UsageError, print_table, read_lines
from middleout.config.load import read_config
from middleout.store.archive import ArchiveError, export_lines, import_lines
from middleout.store.interface import Store, StoreError
from middleout.store.open import open_store


def run(arguments: Namespace) -> None:
    actions = {"show": _show, "clear": _clear, "export": _export, "import": _import}
    try:
        actions[arguments.action](open_store(read_config(arguments.config).store), arguments)
    except StoreError as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        raise UsageError(f"{arguments.file}: {error.strerror}") from None


def _show(store: Store, arguments: Namespace) -> None:
    usage, rows = store.usage(), []
    for tenant in [arguments.tenant] if arguments.tenant else sorted(usage):
        kinds = Counter(item.kind for item in store.items(tenant))
        rows.append((tenant, kinds["summary"], kinds["block"], kinds["raw"], usage.get(tenant, 0)))
    print_table(("tenant", "summaries", "blocks", "raw outputs", "bytes"), rows)
    print(f"{sum(usage.values()):,} of {store.settings.max_bytes:,} bytes used")


def _clear(store: Store, arguments: Namespace) -> None:
    if bool(arguments.tenant) == arguments.all:
        raise UsageError("say what to clear: --tenant NAME, or --all")
    tenants = list(store.usage()) if arguments.all else [arguments.tenant]
    print(f"removed {sum(map(store.clear, tenants)):,} items")


def _export(store: Store, arguments: Namespace) -> None:
    lines = (line + b"\n" for line in export_lines(store, arguments.tenant))
    if arguments.file is None:
        sys.stdout.buffer.writelines(lines)
        return
    os.umask(0o077)  # it holds users' text
    draft = Path(f"{arguments.file}.part")  # a failure mustn't ruin an earlier export
    with draft.open("wb") as file:
        file.writelines(lines)
    draft.replace(arguments.file)


def _import(store: Store, arguments: Namespace) -> None:
    try:
        results = import_lines(store, read_lines(arguments.file))
    except ArchiveError as error:
        raise UsageError(f"{arguments.file}: {error}") from None
    print(", ".join(f"{result}: {count:,}" for result, count in results.items()) or "it is empty")
    if results["refused"]:
        raise UsageError("the store's caps leave no room; raise them and import again")
    if results["overrides refused"]:
        raise UsageError("the store has other overrides, which were left as they are")

"""`middleout check`"""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from middleout.api import load_config
from middleout.cli.common import UsageError
from middleout.config.schema import Limits
from middleout.limits.sources.tokenizers import problem_with
from middleout.limits.table import LimitsTable


def run(arguments: Namespace) -> None:
    path = arguments.file or arguments.config
    if path is None:
        raise UsageError("name the config to check: middleout check FILE")
    config = load_config(path)
    for key, entry in config.limits.entries():
        is_files = entry.tokenizer in config.limits.tokenizers
        if is_files and (problem := problem_with(entry.tokenizer or "")):
            raise UsageError(f"{path}: {key}.tokenizer: {problem}")
    # These may be right on the machine that will run it, so they don't fail the check.
    for doubt in (*_absent_here(config, ""), *_unknown_fallbacks(config.limits)):
        print(f"{path}: note: {doubt}", file=sys.stderr)
    settings = config.proxy.middle_out
    state = f"profile {settings.profile}" if settings.enabled else "fitting is not enabled"
    print(f"{path}: valid; {state}; models listed: {len(config.limits.models)}")


def _absent_here(value: object, key: str) -> Iterator[str]:
    if isinstance(value, msgspec.Struct):
        for name, inner in msgspec.structs.asdict(value).items():
            yield from _absent_here(inner, f"{key}.{name}".lstrip("."))
    elif isinstance(value, tuple):
        for index, inner in enumerate(value):
            yield from _absent_here(inner, f"{key}[{index}]")
    elif isinstance(value, str) and key.endswith("_env") and not os.environ.get(value):
        yield f"{key}: {value} is not set here"
    elif isinstance(value, str) and key.endswith(("_file", ".source")) and not _exists(value):
        yield f"{key}: there is no {value} here"


def _exists(source: str) -> bool:
    return "://" in source or Path(source).is_file()


def _unknown_fallbacks(limits: Limits) -> Iterator[str]:
    table = LimitsTable(limits)
    for key, entry in limits.entries():
        if entry.fallback and not table.lookup(entry.fallback).context_window:
            yield f"{key}.fallback: the config gives no window for {entry.fallback!r}"

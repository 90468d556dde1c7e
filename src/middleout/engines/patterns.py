"""RE2, which matches in linear time whatever the pattern. It works on UTF-8, so we do too."""

from collections.abc import Callable, Iterable
from typing import Any

import re2

Pattern = Any  # re2 ships no types
MatchAll = Callable[[bytes], list[int] | None]

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 32 << 20  # a set that is short of memory keeps rebuilding its automaton


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # JavaScript clients send halves of emoji


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def any_of(patterns: Iterable[str]) -> str:
    """One pattern for all of them; for none, one that never matches."""
    return "|".join(f"(?:{pattern})" for pattern in patterns) or r"[^\x00-\x{10FFFF}]"


def compile_pattern(pattern: str) -> Pattern:
    try:
        return re2.compile(pattern.encode(), _OPTIONS)
    except re2.error as error:
        raise ValueError(f"not an RE2 pattern: {error.args[0].decode(errors='replace')}") from None


def compile_set(patterns: Iterable[str]) -> MatchAll:
    """A function that gives the indexes of all the patterns found in a line, in one pass."""
    together = re2.Set.SearchSet(_OPTIONS)
    try:
        for pattern in patterns:
            together.Add(pattern)
        together.Compile()
    except re2.error:
        raise ValueError("the patterns are too large together") from None
    return together.Match  # type: ignore[no-any-return]

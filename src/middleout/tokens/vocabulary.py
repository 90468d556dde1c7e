"""Turn text into a token count, in bounded steps."""

import binascii
import gzip
import os
import re
import threading
from collections.abc import Callable
from importlib.resources import files

CountText = Callable[[str], int]
Encode = Callable[[str], list[int]]

_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'(?:[sdmt]|ll|ve|re))"

# How each vocabulary splits text before merging bytes. The outer group lets tiktoken hand all
# the branches that need no look-ahead to its fast regex engine at once.
_PATTERNS = {
    "o200k_base": (
        rf"(?:{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+)|\s+(?!\S)|\s+"
    ),
    "cl100k_base": (
        rf"(?:{_CONTRACTION}|{_LEAD}\p{{L}}+"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+$|\s*[\r\n])|\s+(?!\S)|\s"
    ),
}

# Long text is counted in slices: tiktoken panics on a million spaces, and holds the GIL while
# it builds a list of tokens.
_SLICE = 16_384
# Places where those patterns always start a new piece, so that slicing changes no count.
_SEAM = re.compile(r"(?<=\S) |(?<=[A-Za-z])[0-9]|(?<=\n)[^\s/]|(?<=\w)[，。]")


_loaded: dict[str, Encode] = {}
_loading = threading.Lock()


def is_loaded(name: str) -> bool:
    return name in _loaded


def load_encoder(name: str) -> Encode:
    """One of the vocabularies in the package. Text such as `<|endoftext|>` is just text to it."""
    if name not in _loaded:
        with _loading:  # two threads loading at once would double the peak of memory
            _loaded[name] = _loaded.get(name) or _read_encoder(name)
    return _loaded[name]


def load_encoding(name: str) -> CountText:
    encode = load_encoder(name)
    return sliced(lambda text: len(encode(text)), seam_slack=0)


def _read_encoder(name: str) -> Encode:
    import tiktoken  # costs more to import than most commands take

    with (files(__package__) / "vocab" / f"{name}.tiktoken.gz").open("rb") as packed:
        words = iter(gzip.decompress(packed.read()).split()[::2])
    ranks = {binascii.a2b_base64(word): rank for rank, word in enumerate(words)}
    encoding = tiktoken.Encoding(
        name, pat_str=_PATTERNS[name], mergeable_ranks=ranks, special_tokens={}
    )
    ranks.clear()  # tiktoken has its own copy, and keeps this one (30 MB) only for pickling
    return encoding.encode_ordinary


def sliced(count: CountText, seam_slack: int) -> CountText:
    """`count`, taking long text in slices. A cut away from a seam adds a token, to lean high."""

    def count_in_slices(text: str) -> int:
        tokens = start = 0
        while len(text) - start > 2 * _SLICE:
            seam = _SEAM.search(text, start + _SLICE, start + _SLICE + 2048)
            end = seam.start() if seam else start + _SLICE
            tokens += count(text[start:end]) + (seam_slack if seam else 1)
            start = end
            os.sched_yield()  # a thread with a small request may be waiting for this core
        return tokens + count(text[start:])

    return count_in_slices

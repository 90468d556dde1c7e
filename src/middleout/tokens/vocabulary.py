"""Turn text into a token count, in bounded steps."""

import binascii
import gzip
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files

CountText = Callable[[str], int]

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
ENCODINGS = tuple(_PATTERNS)

# Long text is counted in slices: tiktoken panics on a million spaces, and holds the GIL while
# it builds a list of tokens.
_SLICE = 16_384
# Places where those patterns always start a new piece, so that slicing changes no count.
_SEAM = re.compile(r"(?<=\S) |(?<=[A-Za-z])[0-9]|(?<=\n)[^\s/]|(?<=\w)[，。]")


@cache
def load_encoding(name: str) -> CountText:
    """One of the vocabularies in the package. Text such as `<|endoftext|>` counts as text."""
    import tiktoken  # costs more to import than most commands take

    with (files(__package__) / "vocab" / f"{name}.tiktoken.gz").open("rb") as packed:
        words = iter(gzip.decompress(packed.read()).split()[::2])
    ranks = {binascii.a2b_base64(word): rank for rank, word in enumerate(words)}
    encoding = tiktoken.Encoding(
        name, pat_str=_PATTERNS[name], mergeable_ranks=ranks, special_tokens={}
    )
    ranks.clear()  # tiktoken has its own copy, and keeps this one (30 MB) only for pickling
    encode = encoding.encode_ordinary

    def count(text: str) -> int:
        if len(text) <= 2 * _SLICE:
            return len(encode(text))
        return sum(len(encode(part)) + slack for part, slack in _slices(text))

    return count


def _slices(text: str) -> Iterator[tuple[str, int]]:
    """Each slice of `text`, with a token of slack where it had to be cut away from a seam."""
    start = 0
    while len(text) - start > 2 * _SLICE:
        seam = _SEAM.search(text, start + _SLICE, start + _SLICE + 2048)
        end = seam.start() if seam else start + _SLICE
        yield text[start:end], 0 if seam else 1
        start = end
    yield text[start:], 0

"""Remember where the messages lie in a large body, so that its next turn needn't be parsed whole.

A body is cut into segments at fixed offsets. Each is named by a hash of all the bytes up to its
end, so one that has been seen holds the same messages in the same places. No text is kept.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from secrets import token_bytes

from msgspec import Struct

from middleout.cache import Cache
from middleout.chat.layout import Container

SEGMENT_BYTES = 128 << 10  # with smaller ones, looking them up costs what parsing less saves
_OWN_WEIGHT = 3  # in the cache, an empty one takes the room of this many messages
_SALT = token_bytes(16)


class Segment(Struct):
    """The messages that end in one segment."""

    starts: "array[int]"
    lengths: "array[int]"
    keys: "tuple[bytes, array[int]] | None" = None
    """Their cache keys, after the salt that those were last made with."""


class Segments:
    """One body's segments."""

    def __init__(self, body: bytes, cache: Cache[Segment], tenant: str) -> None:
        self._cache = cache
        self._names = list(_names(body, tenant))
        found = takewhile(bool, map(cache.get, self._names))
        self.known = list(filter(None, found))
        """The leading ones that have been seen and, after `learn`, the rest."""

    def located(self) -> "tuple[array[int], array[int]]":
        """The starts and lengths of the known segments' messages."""
        starts, lengths = array("I"), array("I")
        for segment in self.known:
            starts += segment.starts
            lengths += segment.lengths
        return starts, lengths

    def learn(self, history: Container) -> None:
        """`history` is where the body's messages have turned out to lie."""
        done, share = 0, self._cache.request_share
        for number, name in enumerate(self._names):
            if number == len(self.known):
                every, end = range(len(history.starts)), (number + 1) * SEGMENT_BYTES
                # Strictly inside: what follows could still make a message longer.
                span = slice(done, bisect_right(every, end - 1, key=history.item_end))
                starts, lengths = history.starts[span], history.lengths[span]
                self.known.append(Segment(array("I", starts), array("I", lengths)))
            segment = self.known[number]
            done += len(segment.starts)
            share -= (weight := len(segment.starts) + _OWN_WEIGHT)
            if share >= 0:
                self._cache.put(name, segment, weight)


def _names(body: bytes, tenant: str) -> Iterator[int]:
    name, view = hash(_SALT + tenant.encode()), memoryview(body)
    for end in range(SEGMENT_BYTES, len(body) + 1, SEGMENT_BYTES):
        name = hash(b"%b%d:" % (_SALT, name) + view[end - SEGMENT_BYTES : end])
        yield name

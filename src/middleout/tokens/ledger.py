"""The roles and token counts of one request's messages, worked out no further than needed."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, compress, count
from operator import itemgetter, not_
from typing import Any

from middleout.cache import Cache
from middleout.chat.decoding import mask_lone_surrogates
from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import SYSTEM, decode_message
from middleout.chat.request import ChatRequest, decode_declarations
from middleout.tokens.estimator import Estimator
from middleout.tokens.work import DECODED_BYTES_PER_UNIT, PER_SEEN_MESSAGE, Work

Entry = tuple[str, int]
"""A message's role letter, and its tokens or 0 while nobody has needed them."""


class Ledger:
    def __init__(
        self,
        request: ChatRequest,
        estimator: Estimator,
        cache: Cache[Entry],
        work: Work,
        tenant: str = "",
    ) -> None:
        self.request = request
        self.estimator = estimator
        self.work = work
        self._salt = b"%b%d:%b" % (estimator.salt, len(tenant), tenant.encode())
        self.edits: dict[int, bytes] = {}
        """The messages that have been rewritten, by index. Counts are of these new bytes."""
        self.tools = b""
        """The request's tools, if they have been rewritten."""
        self._cache = cache
        self._declared = request.declared
        self._sizes = request.history.lengths
        work.messages = len(self._sizes)
        work.spend(work.messages * PER_SEEN_MESSAGE)
        self.keys = request.message_keys(self._salt)
        self._oldest_cached = work.messages - cache.request_share
        entries: list[Any] = cache.recent(self.keys)
        for index in _gaps(entries):
            entries[index] = self._read(index)
        self.roles = "".join(map(itemgetter(0), entries))
        self._counts: list[int] = list(map(itemgetter(1), entries))
        self._is_all_counted = False
        self._totals: list[int] = []
        self._preamble: dict[int | None, int] = {}

    def key_of(self, data: bytes) -> int:
        """A cache key that is this tenant's and this estimator's alone."""
        return hash(self._salt + data)

    def tokens(self, index: int) -> int:
        """The cost of one message."""
        if not self._counts[index]:
            raw = self.request.message(index)
            self.work.spend(len(raw))
            self._counts[index] = self.estimator.message(decode_message(raw))
            self._remember(index, (self.roles[index], self._counts[index]))
        return self._counts[index]

    def sum(self, span: range) -> int:
        return sum(self._counted(span))

    def running_total(self, start: int) -> list[int]:
        """Where each message from `start` on begins, in tokens, and then where the last ends."""
        if not self._is_all_counted:
            return list(accumulate(self._counted(range(start, len(self._counts))), initial=0))
        self._totals = self._totals or list(accumulate(self._counts, initial=0))
        return self._totals[start:]

    def newest_within(self, budget: int, oldest: int) -> int:
        """Where the longest ending of the history that costs at most `budget` starts."""
        if self._is_all_counted and budget >= 0:  # with no counting to spare, search
            totals = self.running_total(oldest)
            return oldest + bisect_left(totals, totals[-1] - budget)
        counts = self._counts
        for index in range(len(counts) - 1, oldest - 1, -1):
            budget -= counts[index] or self.tokens(index)
            if budget < 0:
                return index + 1
        return oldest

    def preamble(self, first: int = 0) -> int:
        """The cost of all but the messages, if the history opens with the one at `first`."""
        system = first if self.roles.startswith(SYSTEM, first) else None
        if system not in self._preamble:
            key = hash((self.key_of(self._declared), system is not None and self.keys[system]))
            self._preamble[system] = self._cached(key, lambda: self._count_preamble(system))
        return self._preamble[system]

    def total(self) -> int:
        return self.preamble() + self.sum(range(len(self.roles)))

    def surely_within(self, target: int) -> bool:
        """Whether the size of the uncounted messages alone proves that the request fits."""
        room = target - self.preamble() - sum(self._counts)
        if room < 0:
            return False
        sizes = list(compress(self._sizes, map(not_, self._counts)))
        return self.estimator.ceiling(sum(sizes), len(sizes)) <= room

    def measure(self, message: bytes) -> int:
        """The cost of a message that isn't in the request."""
        self.work.spend(len(message))
        return self.estimator.message(decode_message(message))

    def cost_of(self, message: bytes) -> int:
        """`measure`, for a message that many requests will use."""
        return self._cached(self.key_of(message + b"."), lambda: self.measure(message))

    def current(self, index: int) -> bytes:
        return self.edits.get(index) or self.request.message(index)

    def replace(self, index: int, message: bytes, tokens: int, key: int) -> None:
        """Empty bytes bring back the message as it came."""
        self.edits[index], self._counts[index], self.keys[index] = message, tokens, key
        self._totals = []
        if not message:
            del self.edits[index]

    def use_tools(self, tools: bytes) -> None:
        self.tools, self._declared = tools, self.request.declared_with(mask_lone_surrogates(tools))
        self._preamble.clear()

    def _counted(self, span: range) -> list[int]:
        counts = self._counts[span.start : span.stop]
        if not self._is_all_counted:
            for place in () if all(counts) else _gaps(counts):
                counts[place] = self.tokens(span.start + place)
            self._is_all_counted = len(counts) == len(self._counts)
        return counts

    def _cached(self, key: int, work_out: Callable[[], int]) -> int:
        entry = self._cache.get(key) or ("", work_out())
        self._cache.put(key, entry)
        return entry[1]

    def _count_preamble(self, system: int | None) -> int:
        self.work.spend(len(self._declared))
        first = None if system is None else decode_message(self.request.message(system))
        try:
            return self.estimator.preamble(decode_declarations(self._declared), first)
        except RecursionError:
            raise UnreadableRequestError("too_deep", "a schema is nested too deeply") from None

    def _read(self, index: int) -> Entry:
        entry = self._cache.get(self.keys[index])
        if entry is None:
            raw = self.request.message(index)
            self.work.spend(len(raw) // DECODED_BYTES_PER_UNIT)
            message = decode_message(raw)
            entry = message.letter, 0
            if not message.is_text:  # its size says nothing about its cost
                self.work.spend(len(raw))
                entry = message.letter, self.estimator.message(message)
            self.work.cache_misses += 1
        self._remember(index, entry)
        return entry

    def _remember(self, index: int, entry: Entry) -> None:
        if index >= self._oldest_cached:
            self._cache.put(self.keys[index], entry)


def _gaps(values: list[Any]) -> Iterator[int]:
    """Where values are missing. Nearly every message has been seen, so C does the search."""
    return compress(count(), map(not_, values))

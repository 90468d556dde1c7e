"""The roles and token counts of one request's messages, worked out no further than needed."""

import math
from dataclasses import dataclass

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import SYSTEM, decode_message
from middleout.chat.request import ChatRequest
from middleout.tokens.cache import Cache
from middleout.tokens.estimator import Estimator

Entry = tuple[str, int]
"""A message's role letter, and its tokens or 0 while nobody has needed them."""

# Work is measured in bytes tokenized; these put other work in the same unit.
_WORK_PER_MESSAGE = 64
_DECODING_SPEEDUP = 16


class OverAllowanceError(Exception):
    """The request needs more work than the caller allowed. What was done so far is cached."""


@dataclass(slots=True)
class Work:
    """What one fit may still spend, and how the cache served it."""

    allowance: float = math.inf
    cache_hits: int = 0
    cache_misses: int = 0

    def spend(self, amount: int) -> None:
        self.allowance -= amount + _WORK_PER_MESSAGE
        if self.allowance < 0:
            raise OverAllowanceError


class Ledger:
    def __init__(
        self, request: ChatRequest, estimator: Estimator, cache: Cache[Entry], work: Work
    ) -> None:
        self.request = request
        self.estimator = estimator
        self._cache = cache
        self._work = work
        messages = request.messages
        work.spend(len(messages) * _WORK_PER_MESSAGE // _DECODING_SPEEDUP)
        # hash() is SipHash. Under a secret salt, clients can neither predict nor collide it,
        # and the cache holds no prompt text.
        self._keys = list(map(hash, map(estimator.salt.__add__, messages)))
        self._oldest_cached = len(messages) - cache.request_share
        found = cache.recent(self._keys)
        work.cache_hits += len(messages)
        entries = [entry or self._read(index) for index, entry in enumerate(found)]
        self.roles = "".join([role for role, _ in entries])
        self._counts = [count for _, count in entries]

    def tokens(self, index: int) -> int:
        """The cost of one message."""
        if not self._counts[index]:
            raw = self.request.messages[index]
            self._work.spend(len(raw))
            self._counts[index] = self.estimator.message(decode_message(raw))
            self._remember(index, (self.roles[index], self._counts[index]))
        return self._counts[index]

    def sum(self, span: range) -> int:
        counts = self._counts[span.start : span.stop]
        return sum(counts) if all(counts) else sum(map(self.tokens, span))

    def newest_within(self, budget: int, oldest: int) -> int:
        """Where the longest ending of the history that costs at most `budget` starts."""
        counts = self._counts
        for index in range(len(counts) - 1, oldest - 1, -1):
            budget -= counts[index] or self.tokens(index)
            if budget < 0:
                return index + 1
        return oldest

    def preamble(self, first: int = 0) -> int:
        """The cost of all but the messages, if the history opens with the one at `first`."""
        declared = self.request.declared
        has_system = self.roles.startswith(SYSTEM, first)
        key = hash((hash(self.estimator.salt + declared), has_system and self._keys[first]))
        entry = self._cache.get(key)
        if entry is None:
            self._work.spend(len(declared))
            system = decode_message(self.request.messages[first]) if has_system else None
            try:
                entry = "", self.estimator.preamble(self.request.declarations(), system)
            except RecursionError:
                raise UnreadableRequestError("too_deep", "a schema is nested too deeply") from None
        self._cache.put(key, entry)
        return entry[1]

    def total(self) -> int:
        return self.preamble() + self.sum(range(len(self.roles)))

    def surely_within(self, target: int) -> bool:
        """Whether the size of the uncounted messages alone proves that the request fits."""
        room = target - self.preamble() - sum(self._counts)
        pairs = zip(self.request.messages, self._counts, strict=True)
        sizes = [len(raw) for raw, count in pairs if not count]
        return self.estimator.ceiling(sum(sizes), len(sizes)) <= room

    def _read(self, index: int) -> Entry:
        entry = self._cache.get(self._keys[index])
        if entry is None:
            raw = self.request.messages[index]
            self._work.spend(len(raw) // _DECODING_SPEEDUP)
            self._work.cache_hits -= 1
            self._work.cache_misses += 1
            message = decode_message(raw)
            entry = message.letter, 0
            if not message.is_text:  # its size says nothing about its cost
                self._work.spend(len(raw))
                entry = message.letter, self.estimator.message(message)
        self._remember(index, entry)
        return entry

    def _remember(self, index: int, entry: Entry) -> None:
        if index >= self._oldest_cached:
            self._cache.put(self._keys[index], entry)

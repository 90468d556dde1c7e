"""The roles and token counts of one request's messages, worked out no further than needed."""

from collections.abc import Callable, Hashable, Iterable
from itertools import accumulate

from middleout.chat.decoding import mask_lone_surrogates
from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import SYSTEM, decode_message
from middleout.chat.request import ChatRequest
from middleout.tokens.cache import Cache
from middleout.tokens.estimator import Estimator
from middleout.tokens.work import DECODED_BYTES_PER_UNIT, PER_SEEN_MESSAGE, Work

Entry = tuple[str, int]
"""A message's role letter, and its tokens or 0 while nobody has needed them."""

_REWRITE_OVERHEAD_BYTES = 160
_REWRITE_BYTES_PER_MESSAGE = 256


class Memory:
    """What requests leave for later ones."""

    def __init__(self, messages: int) -> None:
        self.counts: Cache[Entry] = Cache(messages)
        self.rewrites: Cache[tuple[bytes, int]] = Cache(messages * _REWRITE_BYTES_PER_MESSAGE)
        """A rewritten message and its tokens; empty bytes if the rewrite left it as it was."""


class Ledger:
    def __init__(
        self, request: ChatRequest, estimator: Estimator, memory: Memory, work: Work
    ) -> None:
        self.request = request
        self.estimator = estimator
        self.edits: dict[int, bytes] = {}
        """The messages that have been rewritten, by index. Counts are of these new bytes."""
        self._memory = memory
        self._cache = cache = memory.counts
        self._work = work
        messages = request.messages
        work.messages = len(messages)
        work.spend(len(messages) * PER_SEEN_MESSAGE)
        # hash() is SipHash. Under a secret salt, clients can neither predict nor collide it,
        # and the cache of counts holds no prompt text.
        self._keys = list(map(hash, map(estimator.salt.__add__, messages)))
        self._oldest_cached = len(messages) - cache.request_share
        self._rewrite_share = memory.rewrites.request_share
        self._saved = 0
        entries = [entry or self._read(i) for i, entry in enumerate(cache.recent(self._keys))]
        self.roles = "".join([role for role, _ in entries])
        self._counts = [count for _, count in entries]
        self._preamble: dict[int | None, int] = {}

    def tokens(self, index: int) -> int:
        """The cost of one message."""
        if not self._counts[index]:
            raw = self.request.messages[index]
            self._work.spend(len(raw))
            self._counts[index] = self.estimator.message(decode_message(raw))
            self._remember(index, (self.roles[index], self._counts[index]))
        return self._counts[index]

    def sum(self, span: range) -> int:
        return sum(self._counted(span))

    def running_total(self, start: int) -> list[int]:
        """The tokens from `start` up to each later message, and then to the end."""
        return list(accumulate(self._counted(range(start, len(self._counts))), initial=0))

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
        system = first if self.roles.startswith(SYSTEM, first) else None
        if system not in self._preamble:
            declared = self.request.declared
            key = hash(
                (hash(self.estimator.salt + declared), system is not None and self._keys[system])
            )
            self._preamble[system] = self._cached(key, lambda: self._count_preamble(system))
        return self._preamble[system]

    def total(self) -> int:
        return self.preamble() + self.sum(range(len(self.roles)))

    def original_total(self) -> int:
        """The cost of the request as it came, before any rewrite."""
        return self.total() + self._saved

    def surely_within(self, target: int) -> bool:
        """Whether the size of the uncounted messages alone proves that the request fits."""
        room = target - self.preamble() - sum(self._counts)
        if room < 0:
            return False
        pairs = zip(self.request.messages, self._counts, strict=True)
        sizes = [len(raw) for raw, count in pairs if not count]
        return self.estimator.ceiling(sum(sizes), len(sizes)) <= room

    def measure(self, message: bytes) -> int:
        """The cost of a message that isn't in the request."""
        self._work.spend(len(message))
        return self.estimator.message(decode_message(mask_lone_surrogates(message)))

    def cost_of(self, message: bytes) -> int:
        """`measure`, for a message that many requests will use."""
        return self._cached(
            hash(self.estimator.salt + message + b"."), lambda: self.measure(message)
        )

    def current(self, index: int) -> bytes:
        return self.edits.get(index) or self.request.original(index)

    def replace(self, index: int, message: bytes, tokens: int, key: int | None = None) -> None:
        self._saved += self.tokens(index) - tokens
        self.edits[index], self._counts[index] = message, tokens
        self._keys[index] = key or hash(self.estimator.salt + message)

    def rewrite(
        self, indices: Iterable[int], how: Hashable, change: Callable[[int], bytes]
    ) -> bool:
        """Put `change(index)` in each message's place, and give whether any differs.

        The result is cached, so it may depend only on that message and on `how`.
        """
        cache, changed = self._memory.rewrites, False
        for index in indices:
            key = hash((self._keys[index], how))
            found = cache.get(key)
            if found is None:
                before = self.current(index)
                self._work.spend(len(before))
                after = change(index)
                found = (b"", 0) if after == before else (after, self.measure(after))
            weight = len(found[0]) + _REWRITE_OVERHEAD_BYTES
            if weight <= self._rewrite_share:
                self._rewrite_share -= weight
                cache.put(key, found, weight)
            if found[0]:
                self.replace(index, *found, key)
                changed = True
        return changed

    def _counted(self, span: range) -> list[int]:
        counts = self._counts[span.start : span.stop]
        return counts if all(counts) else list(map(self.tokens, span))

    def _cached(self, key: int, count: Callable[[], int]) -> int:
        entry = self._cache.get(key) or ("", count())
        self._cache.put(key, entry)
        return entry[1]

    def _count_preamble(self, system: int | None) -> int:
        self._work.spend(len(self.request.declared))
        first = None if system is None else decode_message(self.request.messages[system])
        try:
            return self.estimator.preamble(self.request.declarations(), first)
        except RecursionError:
            raise UnreadableRequestError("too_deep", "a schema is nested too deeply") from None

    def _read(self, index: int) -> Entry:
        entry = self._cache.get(self._keys[index])
        if entry is None:
            raw = self.request.messages[index]
            self._work.spend(len(raw) // DECODED_BYTES_PER_UNIT)
            message = decode_message(raw)
            entry = message.letter, 0
            if not message.is_text:  # its size says nothing about its cost
                self._work.spend(len(raw))
                entry = message.letter, self.estimator.message(message)
            self._work.cache_misses += 1
        self._remember(index, entry)
        return entry

    def _remember(self, index: int, entry: Entry) -> None:
        if index >= self._oldest_cached:
            self._cache.put(self._keys[index], entry)

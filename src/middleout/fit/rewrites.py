"""Rewritten messages, cached so that each is worked out once a conversation."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, NamedTuple

from middleout.cache import Cache
from middleout.fit.needs import Block, Needs
from middleout.tokens.ledger import Ledger

_ENTRY_BYTES = 100

Savings = tuple[tuple[str, int], ...]
"""The steps that changed a message, each with the tokens that it saved."""


class Draft(NamedTuple):
    message: bytes = b""
    """Empty leaves the message as it is."""
    savings: Savings = ()
    blocks: tuple[Block, ...] = ()
    """Texts that must be in the store before the message is sent."""
    is_final: bool = True
    """False while a slow engine's result is awaited."""


class Rewrite(NamedTuple):
    message: bytes
    tokens: int
    key: int
    savings: Savings
    blocks: tuple[Block, ...]


_UNCHANGED = Rewrite(b"", 0, 0, (), ())


class Rewrites:
    """One request's rewrites. They go into its ledger, which counts the new bytes from then on."""

    def __init__(self, ledger: Ledger, cache: Cache[Any], needs: Needs) -> None:
        self.ledger, self.needs = ledger, needs
        self._cache = cache
        self._share = cache.request_share
        self._applied: dict[int, Rewrite] = {}

    def apply(
        self, indices: Sequence[int], keys: list[int], draft: Callable[[int], Draft]
    ) -> list[Any]:
        """Put `draft(index)` in each message's place. Its key must cover all that it depends on.

        Gives each message's rewrite if it was recent already, and otherwise None.
        """
        found = self._cache.recent(keys)
        for place in compress(count(), map(is_not, found, repeat(_UNCHANGED))):
            rewrite = found[place] or self._work_out(indices[place], keys[place], draft)
            if rewrite.message:
                self.put(indices[place], rewrite)
        return found

    def apply_together(
        self, run: range, key: int, keys: Callable[[], list[int]], draft: Callable[[int], Draft]
    ) -> None:
        """`apply`, in one look-up once each message has been seen. `key` stands for all `keys`."""
        if (changed := self.recent(key)) is not None:
            for offset, rewrite in changed:
                self.put(run[offset], rewrite)
        elif all(found := self.apply(run, keys(), draft)):
            changed = [(offset, rewrite) for offset, rewrite in enumerate(found) if rewrite.message]
            # Their text is in this generation already, and has been weighed.
            self.remember(key, changed, _ENTRY_BYTES * len(changed))

    def put(self, index: int, rewrite: Rewrite) -> None:
        if earlier := self._applied.get(index):
            savings, blocks = earlier.savings + rewrite.savings, earlier.blocks + rewrite.blocks
            rewrite = Rewrite(rewrite.message, rewrite.tokens, rewrite.key, savings, blocks)
        self._applied[index] = rewrite
        self.ledger.replace(index, rewrite.message, rewrite.tokens, rewrite.key)

    def snapshot(self, index: int) -> Rewrite:
        """A message as it stands, for `restore`."""
        ledger = self.ledger
        return self._applied.get(index) or Rewrite(
            b"", ledger.tokens(index), ledger.keys[index], (), ()
        )

    def restore(self, index: int, snapshot: Rewrite) -> None:
        del self._applied[index]
        self.put(index, snapshot)

    def finish(self, draft: Draft) -> Rewrite:
        if not draft.message:
            return _UNCHANGED
        key = self.ledger.key_of(draft.message)
        return Rewrite(
            draft.message, self.ledger.measure(draft.message), key, draft.savings, draft.blocks
        )

    def recent(self, key: int) -> Any:
        """Unlike what `recall` gives, this needn't be remembered again."""
        return self._cache.recent([key])[0]

    def recall(self, key: int) -> Any:
        return self._cache.get(key)

    def remember(self, key: int, value: object, size: int) -> None:
        """Unless this request has had its share of the cache."""
        if (weight := size + _ENTRY_BYTES) <= self._share:
            self._share -= weight
            self._cache.put(key, value, weight)

    def settle(self, kept: list[range]) -> dict[str, int]:
        """Ask for the blocks of the messages that are sent, and give those messages' savings."""
        savings: Counter[str] = Counter()
        pinned, cut = {index for run in kept[:-1] for index in run}, kept[-1].start
        for index, rewrite in self._applied.items():
            if index >= cut or index in pinned:
                self.needs.blocks += rewrite.blocks
                for step, tokens in rewrite.savings:
                    savings[step] += tokens
        return dict(sorted(savings.items()))

    def _work_out(self, index: int, key: int, draft: Callable[[int], Draft]) -> Rewrite:
        rewrite: Rewrite | None = self.recall(key)
        if rewrite is None:
            self.ledger.work.spend(2 * self.ledger.request.history.lengths[index])
            rewrite = self.finish(drafted := draft(index))
            if not drafted.is_final:
                return rewrite
        self.remember(key, rewrite, len(rewrite.message) + sum(len(b.text) for b in rewrite.blocks))
        return rewrite

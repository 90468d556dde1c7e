"""A new history, as a recipe for the splice."""

from bisect import bisect_left
from itertools import chain

from msgspec import Struct, field

from middleout.chat.layout import NewItem, Piece
from middleout.tokens.ledger import Ledger


class Plan(Struct):
    kept: list[range]
    """The leading run, each pinned message, and last all that follows the cut."""
    inserts: dict[int, list[bytes]] = field(default_factory=dict)
    """New messages, by the index of the one that they go before."""
    steps: list[str] = field(default_factory=list)
    savings: dict[str, int] = field(default_factory=dict)

    @property
    def added(self) -> list[bytes]:
        return list(chain.from_iterable(self.inserts.values()))

    def dropped(self, ledger: Ledger) -> int:
        return len(ledger.roles) - sum(map(len, self.kept))

    def tokens(self, ledger: Ledger) -> int:
        runs = list(filter(None, self.kept))
        tokens = ledger.preamble(runs[0].start if runs else 0) + sum(map(ledger.sum, runs))
        return tokens + sum(map(ledger.cost_of, self.added))

    def pieces(self, edits: dict[int, bytes]) -> list[Piece]:
        pieces: list[Piece] = []
        edited = sorted(edits)
        for run in filter(None, self.kept):
            start = run.start
            for message in self.inserts.get(start, ()):
                pieces.append(NewItem(start, [message]))
            for index in edited[bisect_left(edited, start) : bisect_left(edited, run.stop)]:
                pieces += range(start, index), NewItem(index, [edits[index]])
                start = index + 1
            pieces.append(range(start, run.stop))
        return pieces

"""A new history, as a recipe for the splice."""

from bisect import bisect_left
from dataclasses import dataclass, field

from middleout.chat.layout import NewItem, Piece
from middleout.tokens.ledger import Ledger


@dataclass(slots=True)
class Plan:
    kept: list[range]
    """The leading run, each pinned message, and last all that follows the cut."""
    inserts: dict[int, list[bytes]] = field(default_factory=dict)
    """New messages, by the index of the one that they go before."""
    steps: list[str] = field(default_factory=list)
    savings: dict[str, int] = field(default_factory=dict)

    def dropped(self, ledger: Ledger) -> int:
        return len(ledger.roles) - sum(map(len, self.kept))

    def tokens(self, ledger: Ledger) -> int:
        first = next((run.start for run in self.kept if run), 0)
        added = sum(ledger.cost_of(message) for new in self.inserts.values() for message in new)
        return ledger.preamble(first) + added + sum(map(ledger.sum, self.kept))

    def pieces(self, edits: dict[int, bytes]) -> list[Piece]:
        pieces: list[Piece] = []
        edited = sorted(edits)
        for run in filter(None, self.kept):
            start = run.start
            pieces += (NewItem(start, [message]) for message in self.inserts.get(start, ()))
            for index in edited[bisect_left(edited, start) : bisect_left(edited, run.stop)]:
                pieces += range(start, index), NewItem(index, [edits[index]])
                start = index + 1
            pieces.append(range(start, run.stop))
        return pieces

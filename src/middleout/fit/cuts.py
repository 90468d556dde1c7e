"""The cuts that a profile allows, and the first of them that fits."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, chain

from middleout.fit.frame import Frame
from middleout.fit.grid import CELLS_PER_WINDOW, Grid
from middleout.tokens.ledger import Ledger

BRIDGE = b'{"role":"assistant","content":"[Earlier messages omitted.]"}'


class Cuts:
    def __init__(self, ledger: Ledger, frame: Frame, room: int, most_messages: float) -> None:
        """`room` is the tokens left for what follows the leading system run."""
        self._ledger, self._frame, self._room = ledger, frame, room
        self._most_messages = most_messages
        self._size = len(ledger.roles)
        # Pins only add to a history, so no earlier cut can fit and nothing older need be counted.
        self._earliest = ledger.newest_within(room, frame.lead)
        self._pinned = list(accumulate(map(ledger.tokens, frame.pins), initial=0))
        self._skipped = ledger.running_total(self._earliest)

    @property
    def is_needless(self) -> bool:
        """Whether the whole history fits."""
        return self._earliest == self._frame.lead and self._is_within_both(self._earliest)

    def first_that_fits(self, grid: Grid | None, not_before: int = 0) -> int | None:
        cut = self._first(grid, max(self._earliest, not_before), self._is_small_enough)
        if cut is None or self._has_few_enough(cut):
            return cut
        spacing = int(self._most_messages) // CELLS_PER_WINDOW if grid else 1
        return self._first(self._by_messages(spacing), cut, self._is_within_both)

    def _has_few_enough(self, cut: int) -> bool:
        return self._frame.messages_left(cut) <= self._most_messages

    def _is_small_enough(self, cut: int) -> bool:
        tokens = self._skipped[-1] - self._skipped[cut - self._earliest]
        tokens += self._pinned[bisect_left(self._frame.pins, cut)]
        tokens += 0 if self._frame.bridge(cut) is None else self._ledger.cost_of(BRIDGE)
        return tokens <= self._room

    def _is_within_both(self, cut: int) -> bool:
        return self._is_small_enough(cut) and self._has_few_enough(cut)

    def _first(self, grid: Grid | None, earliest: int, fits: Callable[[int], bool]) -> int | None:
        # The next grid line may lie inside the newest unit; then any allowed cut will do.
        candidates = chain(grid.cuts(earliest) if grid else (), self._by_messages(1).cuts(earliest))
        return next(filter(fits, candidates), None)

    def _by_messages(self, spacing: int) -> Grid:
        return Grid(self._frame, range(self._size + 1), max(1, spacing))

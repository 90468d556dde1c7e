"""The one planner: count, grid, pin, cut, clip. A profile turns its stages on."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain

from middleout.chat.layout import NewItem, Piece
from middleout.config.profiles import Profile
from middleout.fit.budget import Budget
from middleout.fit.clip import clip_results
from middleout.fit.frame import Frame
from middleout.fit.grid import CELLS_PER_WINDOW, Grid
from middleout.fit.thinking import strip_signed_thinking
from middleout.tokens.ledger import Ledger

BRIDGE = b'{"role":"assistant","content":"[Earlier messages omitted.]"}'


@dataclass(slots=True)
class Plan:
    kept: list[range]
    bridge: int | None
    """The message that `BRIDGE` goes before."""
    tokens: int = 0
    steps: list[str] = field(default_factory=list)

    def pieces(self, edits: dict[int, bytes]) -> list[Piece]:
        """The new history, for splicing."""
        pieces: list[Piece] = []
        edited = sorted(edits)
        for run in self.kept:
            start = run.start
            if run and start == self.bridge:
                pieces.append(NewItem(start, [BRIDGE]))
            for index in edited[bisect_left(edited, start) : bisect_left(edited, run.stop)]:
                pieces += range(start, index), NewItem(index, [edits[index]])
                start = index + 1
            pieces.append(range(start, run.stop))
        return pieces


def message_limit(profile: Profile, budget: Budget) -> float:
    return (profile.limit_messages and budget.model.max_messages) or float("inf")


def plan(ledger: Ledger, profile: Profile, budget: Budget) -> Plan | None:
    """The history that fits; None if even the shortest allowed one doesn't."""
    cuts = _Cuts(ledger, profile, budget)
    frame = cuts.frame
    cut = cuts.first_that_fits()
    chosen = cuts.plan_at(frame.last_cut if cut is None else cut)
    if cut is None:
        if not profile.clip or not cuts.has_few_enough(frame.last_cut):
            return None
        excess = _size(ledger, chosen) - budget.target
        if not clip_results(ledger, chosen.kept[-1], excess):
            return None
        chosen.steps.append("clip")
    wary = profile.strip_signed_thinking and budget.model.signed_thinking
    if wary and strip_signed_thinking(ledger, chosen.kept):
        chosen.steps.append("thinking")
    chosen.tokens = _size(ledger, chosen)
    return chosen


def _size(ledger: Ledger, chosen: Plan) -> int:
    first = next((run.start for run in chosen.kept if run), 0)
    bridge = 0 if chosen.bridge is None else ledger.cost_of(BRIDGE)
    return ledger.preamble(first) + bridge + sum(map(ledger.sum, chosen.kept))


class _Cuts:
    """The cuts that a profile allows, and what each would leave."""

    def __init__(self, ledger: Ledger, profile: Profile, budget: Budget) -> None:
        self.frame = frame = Frame(ledger, profile, budget)
        self._ledger = ledger
        self._size = len(ledger.roles)
        self._most_messages = message_limit(profile, budget)
        self._spacing = (
            (budget.usual - frame.lead_tokens) // CELLS_PER_WINDOW if profile.grid else 0
        )
        self._room = budget.target - ledger.preamble() - frame.lead_tokens
        # Pins only add to a history, so no earlier cut can fit and nothing older need be counted.
        self._earliest = ledger.newest_within(self._room, frame.lead)
        self._pinned = list(accumulate(map(ledger.tokens, frame.pins), initial=0))
        self._skipped = ledger.running_total(self._earliest)

    def first_that_fits(self) -> int | None:
        if self._earliest == self.frame.lead and self._is_within_both(self._earliest):
            return self._earliest
        by_tokens = None
        if self._spacing > 0:
            by_tokens = Grid(self.frame, self._ledger.running_total(0), self._spacing)
        cut = self._first(by_tokens, self._earliest, self._is_small_enough)
        if cut is None or self.has_few_enough(cut):
            return cut
        spacing = int(self._most_messages) // CELLS_PER_WINDOW if by_tokens else 0
        return self._first(self._by_messages(spacing), cut, self._is_within_both)

    def plan_at(self, cut: int) -> Plan:
        frame = self.frame
        pinned = [range(pin, pin + 1) for pin in frame.pins if pin < cut]
        bridge = frame.bridge(cut)
        kept = [range(frame.lead), *pinned, range(cut, self._size)]
        return Plan(kept, bridge, steps=[] if bridge is None else ["bridge"])

    def has_few_enough(self, cut: int) -> bool:
        before = self.frame.lead + bisect_left(self.frame.pins, cut)
        added = self.frame.bridge(cut) is not None
        return before + added + self._size - cut <= self._most_messages

    def _is_small_enough(self, cut: int) -> bool:
        tokens = self._skipped[-1] - self._skipped[cut - self._earliest]
        tokens += self._pinned[bisect_left(self.frame.pins, cut)]
        tokens += 0 if self.frame.bridge(cut) is None else self._ledger.cost_of(BRIDGE)
        return tokens <= self._room

    def _is_within_both(self, cut: int) -> bool:
        return self._is_small_enough(cut) and self.has_few_enough(cut)

    def _first(self, grid: Grid | None, earliest: int, fits: Callable[[int], bool]) -> int | None:
        # The next grid line may lie inside the newest unit; then any allowed cut will do.
        on_grid: Iterator[int] = grid.cuts(earliest) if grid else iter(())
        return next(filter(fits, chain(on_grid, self._by_messages(1).cuts(earliest))), None)

    def _by_messages(self, spacing: int) -> Grid:
        return Grid(self.frame, range(self._size + 1), max(1, spacing))

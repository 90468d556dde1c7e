"""The one planner: shrink, count, grid, pin, cut, clip. A profile turns its stages on."""

from typing import TYPE_CHECKING

from middleout.chat.message import USER
from middleout.config.profiles import Profile
from middleout.fit.budget import Budget
from middleout.fit.clip import clip_results
from middleout.fit.cuts import BRIDGE, Cuts
from middleout.fit.frame import Frame
from middleout.fit.grid import CELLS_PER_WINDOW, Grid
from middleout.fit.plan import Plan
from middleout.fit.summary import Summaries
from middleout.tokens.ledger import Ledger

if TYPE_CHECKING:
    from middleout.fit.shrink.shrinker import Shrinker


def message_limit(profile: Profile, budget: Budget) -> float:
    return (profile.limit_messages and budget.model.max_messages) or float("inf")


class Planner:
    def __init__(
        self,
        ledger: Ledger,
        profile: Profile,
        budget: Budget,
        shrinker: "Shrinker | None" = None,
        summaries: Summaries | None = None,
    ) -> None:
        self._ledger, self._profile, self._budget = ledger, profile, budget
        self._shrinker, self._summaries = shrinker, summaries
        self._frame = Frame(ledger, profile, budget)
        self._room = budget.target - ledger.preamble() - self._frame.lead_tokens
        self._most_messages = message_limit(profile, budget)

    def plan(self) -> Plan | None:
        """The history that fits; None if even the shortest allowed one doesn't."""
        ledger, frame, shrinker = self._ledger, self._frame, self._shrinker
        if shrinker and self._profile.when != "always" and ledger.total() <= self._budget.target:
            shrinker = None
        if shrinker:
            shrinker.each_message()
        grid = self._grid() if shrinker or self._summaries or self._profile.grid else None
        cells = grid.cell_starts(ledger.roles) if grid and (shrinker or self._summaries) else []
        if shrinker:
            shrinker.by_cell(cells, self._room)
        cut, is_summarised = self._cut(grid)
        # A reference holds only while its whole cell does.
        if (
            shrinker
            and (cut not in cells or shrinker.refers_back(frame.pins, cut))
            and shrinker.undo_references()
        ):
            cut, is_summarised = self._cut(grid)
        if cut is None:
            return self._clipped()
        chosen = self._plan_at(cut)
        if self._summaries and is_summarised:
            self._summaries.insert(chosen, frame, cells)
        if self._summaries and self._profile.grid:
            self._summaries.look_ahead(chosen, frame, cells)
        return chosen

    def _grid(self) -> Grid:
        spacing = (self._budget.usual - self._frame.lead_tokens) // CELLS_PER_WINDOW
        return Grid(self._frame, self._ledger.running_total(0), max(1, spacing))

    def _cut(self, grid: Grid | None) -> tuple[int | None, bool]:
        """Where to cut, and whether that leaves room for a summary."""
        cuts = self._cuts(self._room, self._most_messages)
        if cuts.is_needless:
            return self._frame.lead, False
        grid, not_before = grid if self._profile.grid else None, self._oldest_verbatim()
        if self._summaries:
            roomy = self._cuts(self._room - self._summaries.room, self._most_messages - 3)
            if (cut := roomy.first_that_fits(grid, not_before)) is not None:
                return cut, True
        return cuts.first_that_fits(grid, not_before), False

    def _cuts(self, room: int, most_messages: float) -> Cuts:
        return Cuts(self._ledger, self._frame, room, most_messages)

    def _oldest_verbatim(self) -> int:
        profile, roles, oldest = self._profile, self._ledger.roles, 0
        if profile.verbatim_exchanges and roles.count(USER) > profile.verbatim_exchanges:
            oldest = len(roles.rsplit(USER, profile.verbatim_exchanges)[0])
        if profile.verbatim_tokens:
            most = min(profile.verbatim_tokens, self._budget.target // CELLS_PER_WINDOW)
            oldest = self._ledger.newest_within(most, oldest)
        return min(oldest, self._frame.last_cut)

    def _clipped(self) -> Plan | None:
        cut = self._frame.last_cut
        if not self._profile.clip or self._frame.messages_left(cut) > self._most_messages:
            return None
        chosen = self._plan_at(cut)
        chosen.steps.append("clip")
        excess = chosen.tokens(self._ledger) - self._budget.target
        return chosen if clip_results(self._ledger, chosen.kept[-1], excess) else None

    def _plan_at(self, cut: int) -> Plan:
        frame = self._frame
        pinned = [range(pin, pin + 1) for pin in frame.pins if pin < cut]
        chosen = Plan([range(frame.lead), *pinned, range(cut, len(self._ledger.roles))])
        if (bridged := frame.bridge(cut)) is not None:
            chosen.inserts[bridged], chosen.steps = [BRIDGE], ["bridge"]
        return chosen

"""The one planner: shrink, count, grid, pin, cut, clip. A profile turns its stages on."""

import math
from typing import TYPE_CHECKING

from middleout.chat.message import USER
from middleout.config.profiles import Profile
from middleout.fit.budget import Budget
from middleout.fit.clip import clip_results
from middleout.fit.cuts import BRIDGE, Cuts
from middleout.fit.frame import Frame
from middleout.fit.grid import CELLS_PER_WINDOW, Grid
from middleout.fit.plan import Plan
from middleout.fit.rewrites import Rewrites
from middleout.fit.summary import SUMMARY_MESSAGES, Summaries
from middleout.fit.thinking import strip_signed_thinking

if TYPE_CHECKING:
    from middleout.fit.shrink.shrinker import Shrinker


class Planner:
    def __init__(
        self,
        rewrites: Rewrites,
        profile: Profile,
        budget: Budget,
        shrinker: "Shrinker | None",
        summaries: Summaries | None,
    ) -> None:
        self._ledger, self._rewrites = rewrites.ledger, rewrites
        self._profile, self._budget = profile, budget
        self._shrinker, self._summaries = shrinker, summaries
        self._most_messages = (profile.limit_messages and budget.model.max_messages) or math.inf

    def plan(self) -> Plan | None:
        """The history that fits; None if even the shortest allowed one doesn't."""
        ledger, profile = self._ledger, self._profile
        # Whatever the size, so that the prompt's start never moves.
        tool_steps = self._shrinker.edit_tools() if self._shrinker else ()
        is_eager = profile.when == "always" or profile.summarize
        is_short = len(ledger.roles) <= self._most_messages
        if not is_eager and is_short and ledger.surely_within(self._budget.target):
            return Plan([range(len(ledger.roles))], steps=list(tool_steps))
        if (chosen := self._shorten(Frame(ledger, profile, self._budget))) is None:
            return None
        if profile.strip_signed_thinking and self._budget.model.signed_thinking:
            strip_signed_thinking(self._rewrites, chosen.kept)
        if ledger.edits:
            chosen.savings = self._rewrites.settle(chosen.kept)
        if profile.summarize and "summary" not in chosen.steps and chosen.dropped(ledger):
            chosen.steps.append("summary-unavailable")
        chosen.steps = [*tool_steps, *chosen.savings, *chosen.steps]
        return chosen

    def _shorten(self, frame: Frame) -> Plan | None:
        ledger, shrinker = self._ledger, self._shrinker
        if shrinker and self._profile.when != "always" and ledger.total() <= self._budget.target:
            shrinker = None
        if shrinker:
            shrinker.each_message()
        grid = self._grid(frame) if shrinker or self._summaries or self._profile.grid else None
        cells = grid.cell_starts(ledger.roles) if grid and (shrinker or self._summaries) else []
        if shrinker:
            shrinker.by_cell(cells, frame.room)
        cut, is_summarised = self._cut(frame, grid)
        # A reference holds only while its whole cell does.
        if (
            shrinker
            and (cut not in cells or shrinker.refers_back(frame.pins, cut))
            and shrinker.undo_references()
        ):
            cut, is_summarised = self._cut(frame, grid)
        if cut is None:
            return self._clipped(frame)
        chosen = self._plan_at(frame, cut)
        if self._summaries and is_summarised:
            self._summaries.insert(chosen, frame, cells)
        if self._summaries and self._profile.grid:
            self._summaries.look_ahead(chosen, frame, cells)
        return chosen

    def _grid(self, frame: Frame) -> Grid:
        spacing = (self._budget.usual - frame.lead_tokens) // CELLS_PER_WINDOW
        return Grid(frame, self._ledger.running_total(0), max(1, spacing))

    def _cut(self, frame: Frame, grid: Grid | None) -> tuple[int | None, bool]:
        """Where to cut, and whether that leaves room for a summary."""
        cuts = Cuts(self._ledger, frame, frame.room, self._most_messages)
        if cuts.is_needless:
            return frame.lead, False
        grid = grid if self._profile.grid else None
        not_before = min(self._oldest_verbatim(), frame.last_cut)
        if self._summaries:
            room, most = frame.room - self._summaries.room, self._most_messages - SUMMARY_MESSAGES
            roomy = Cuts(self._ledger, frame, room, most)
            if (cut := roomy.first_that_fits(grid, not_before)) is not None:
                return cut, True
        return cuts.first_that_fits(grid, not_before), False

    def _oldest_verbatim(self) -> int:
        profile, roles, oldest = self._profile, self._ledger.roles, 0
        if profile.verbatim_exchanges and roles.count(USER) > profile.verbatim_exchanges:
            oldest = len(roles.rsplit(USER, profile.verbatim_exchanges)[0])
        if profile.verbatim_tokens:
            most = min(profile.verbatim_tokens, self._budget.target // CELLS_PER_WINDOW)
            oldest = self._ledger.newest_within(most, oldest)
        return oldest

    def _clipped(self, frame: Frame) -> Plan | None:
        cut = frame.last_cut
        if not self._profile.clip or frame.messages_left(cut) > self._most_messages:
            return None
        chosen = self._plan_at(frame, cut)
        chosen.steps.append("clip")
        excess = chosen.tokens(self._ledger) - self._budget.target
        return chosen if clip_results(self._ledger, chosen.kept[-1], excess) else None

    def _plan_at(self, frame: Frame, cut: int) -> Plan:
        pinned = [range(pin, pin + 1) for pin in frame.pins if pin < cut]
        chosen = Plan([range(frame.lead), *pinned, range(cut, len(self._ledger.roles))])
        if (bridged := frame.bridge(cut)) is not None:
            chosen.inserts[bridged], chosen.steps = [BRIDGE], ["bridge"]
        return chosen

"""One try at bringing a request within a target, under a profile."""

from typing import TYPE_CHECKING

from middleout.chat.layout import Chunks
from middleout.chat.request import ChatRequest
from middleout.fit.budget import Budget
from middleout.fit.caller import Caller
from middleout.fit.needs import Needs
from middleout.fit.plan import Plan
from middleout.fit.planner import Planner, message_limit
from middleout.fit.summary import Summaries
from middleout.fit.thinking import strip_signed_thinking
from middleout.fit.workshop import Workshop
from middleout.tokens.rewrites import Rewrites
from middleout.tokens.work import Work

if TYPE_CHECKING:
    from middleout.fit.shrink.shrinker import Shrinker


class Shortening:
    def __init__(
        self,
        shop: Workshop,
        name: str,
        request: ChatRequest,
        budget: Budget,
        caller: Caller,
        work: Work,
    ) -> None:
        self.ledger = shop.ledger(request, budget.model, work, caller.tenant)
        self.needs = Needs()
        self.fields: dict[str, Chunks | None] = {}
        """Top-level fields that the profile changes."""
        self._shop, self._name, self._budget, self._caller = shop, name, budget, caller
        self._profile = shop.profiles[name]
        self._rewrites = Rewrites(self.ledger, shop.rewrites)
        self._tool_steps: tuple[str, ...] = ()

    def plan(self) -> Plan | None:
        """None if the request can't be fitted."""
        ledger, profile, budget = self.ledger, self._profile, self._budget
        can_fetch = self._prepare_tools() if profile.engines else False
        is_eager = profile.when == "always" or profile.summarize
        is_short = len(ledger.roles) <= message_limit(profile, budget)
        if not is_eager and is_short and ledger.surely_within(budget.target):
            return Plan([range(len(ledger.roles))], steps=list(self._tool_steps))
        summaries = None
        if profile.summarize and self._caller.tenant:
            summaries = Summaries(ledger, budget, self._caller.supplies.summaries, self.needs)
        shrinker = self._shrinker(can_fetch) if profile.engines else None
        chosen = Planner(ledger, profile, budget, shrinker, summaries).plan()
        if chosen is None:
            return None
        if profile.strip_signed_thinking and budget.model.signed_thinking:
            strip_signed_thinking(ledger, self._rewrites, chosen.kept, from_start=bool(self.fields))
        if ledger.edits:
            savings, blocks = self._rewrites.within(chosen.kept)
            chosen.savings = dict(sorted(savings.items()))
            self.needs.blocks += blocks
        if profile.summarize and "summary" not in chosen.steps and chosen.dropped(ledger):
            chosen.steps.append("summary-unavailable")
        chosen.steps = [*self._tool_steps, *chosen.savings, *chosen.steps]
        return chosen

    def _shrinker(self, can_fetch: bool) -> "Shrinker":
        from middleout.fit.shrink.shrinker import Shrinker

        stages = self._shop.stages(self._name)
        return Shrinker(stages, self.ledger, self._rewrites, self._caller, self.needs, can_fetch)

    def _prepare_tools(self) -> bool:
        """Edit the tools' descriptions, whatever the size, so that the prompt's start never moves.

        Gives whether the client can fetch a stored block.
        """
        ledger, shorten = self.ledger, bool(self._profile.tool_descriptions)
        if not shorten and not self._profile.needs_store:
            return False
        from middleout.fit.shrink.tools import prepare_tools

        stages, original = self._shop.stages(self._name), ledger.request.original_value("tools")
        key = hash((stages.tag, hash(ledger.salt + original)))
        if (tools := self._rewrites.recall(key)) is None:
            ledger.work.spend(2 * len(original))
            tools = prepare_tools(original, stages, ledger.estimator.count, shorten=shorten)
        self._rewrites.remember(key, tools, len(tools.edited))
        if tools.edited:
            self.fields["tools"], self._tool_steps = [tools.edited], tools.steps
            ledger.use_tools(tools.edited)
        return bool(tools.can_fetch)

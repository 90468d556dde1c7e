"""One request on its way through a fit. Each method is a clause of the rules."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from middleout.chat.layout import Chunks, Piece
from middleout.chat.request import ChatRequest
from middleout.fit import directive
from middleout.fit.budget import OUTPUT_KEYS, Budget, input_target, output_count, output_reserve
from middleout.fit.caller import Caller
from middleout.fit.needs import Block, Needs, block_key
from middleout.fit.overflow import Overflow
from middleout.fit.planner import Planner
from middleout.fit.result import FitResult, Outcome
from middleout.fit.rewrites import Rewrites
from middleout.fit.summary import Summaries, margin
from middleout.limits.table import Model
from middleout.tokens.ledger import Ledger
from middleout.tokens.work import Work

if TYPE_CHECKING:
    from middleout.fit.fitter import Fitter
    from middleout.fit.shrink.shrinker import Shrinker

_NOT_MADE_TO_FIT = Outcome.NOT_REQUESTED, Outcome.UNFITTABLE


class Attempt:
    def __init__(
        self, fitter: "Fitter", request: ChatRequest, model: Model, caller: Caller, work: Work
    ) -> None:
        self.result = FitResult(
            request.body,
            Outcome.NOT_REQUESTED,
            model=model.name,
            model_label=model.label,
            work=work,
        )
        self.request, self.model, self.caller = request, model, caller
        self._fitter, self._work = fitter, work
        self._default_reserve = fitter.settings.default_output_reserve
        self._history: list[Piece] | None = None
        self._fields: dict[str, Chunks | None] = {}

    @property
    def is_open(self) -> bool:
        """Whether it may still be too long, and so take a fallback or be refused."""
        return self.result.outcome in _NOT_MADE_TO_FIT

    def fit(self, name: str) -> None:
        profile, self.result.profile = self._fitter.profiles[name], name
        if not self.model.context_window and profile.assumed_window:
            self.model = replace(self.model, context_window=profile.assumed_window)
        cap = min(profile.max_output_tokens or 0, self.model.context_window // 2)
        if not self.model.context_window:
            self.result.outcome = Outcome.UNKNOWN_MODEL
        elif cap and output_reserve(self.request, cap + 1) > cap:
            if self._fit_to(name, self._target_under(name, cap)):
                self._limit_output(cap, "output-cap")
        else:
            reserve = output_reserve(self.request, self._default_reserve)
            self._fit_to(name, self._target_under(name, reserve))

    def clamp_output(self, name: str, floor: int) -> None:
        """Lower a `max_tokens` that leaves the input no room, but not below `floor`."""
        is_stuck = self.result.outcome in (Outcome.NO_ROOM, Outcome.UNFITTABLE)
        if not is_stuck or output_reserve(self.request, 0) <= floor:
            return
        refused = copy(self.result)
        if self._fit_to(name, self._target_under(name, floor)):
            left = self.model.context_window - self._estimate()
            self._limit_output(left, "clamp")
        else:
            self.result = refused

    def refit(self, name: str, overflow: Overflow) -> None:
        """Make a body that the backend refused as too long smaller."""
        ledger = self._ledger(self.model)
        estimate = ledger.total()
        rewrites = Rewrites(ledger, self._fitter.caches.rewrites, Needs())
        if shrinker := self._shrinker(name, rewrites):
            self.request = shrinker.without_references(self._fitter.settings.max_body_bytes)
        window = overflow.limit or self.model.context_window or estimate
        self.model = replace(self.model, context_window=window)
        reserves = [output_reserve(self.request, unsaid) for unsaid in (self._default_reserve, 0)]
        if any(self._fit_to(name, target) for target in overflow.targets(estimate, reserves)):
            self.result.steps += ("retry",)
        else:
            self.result.outcome = Outcome.UNFITTABLE

    def fall_back(self) -> None:
        """Take the first of the model's fallbacks that is within reach and has room."""
        model, tried, allowed = self.model, {self.model.name}, self.caller.backends
        if not self._is_over(model, self._target(model)):
            return
        while model.fallback and model.fallback not in tried:
            model = self._fitter.limits.lookup(model.fallback, allowed)
            if allowed is not None and not model.backends:
                return
            tried.add(model.name)
            target = self._target(model)
            if not model.context_window or (target > 0 and not self._is_over(model, target)):
                self.model, self._fields["model"] = model, [msgspec.json.encode(model.name)]
                self.result.outcome, self.result.fallback = Outcome.FALLBACK, model
                return

    def admit(self) -> None:
        """Refuse what the backend would. Our default reserve is no reason to: it isn't theirs."""
        reserve = output_reserve(self.request, 0)
        target = input_target(self.model, reserve)
        if self._is_over(self.model, target):
            self._note(target, self._ledger(self.model).total())
            self.result.outcome, self.result.output_reserve = Outcome.REJECTED, reserve

    def finish(self) -> FitResult:
        result = self.result
        must_go = self.model.rejects_unknown_fields and result.outcome is not Outcome.REJECTED
        if (result.is_fitted or must_go) and (spent := directive.spent(self.request)):
            self._fields |= spent
            result.steps += () if result.is_fitted else ("directive",)
        if self._fields or self._history is not None:
            result.body, result.changed = self.request.splice(self._history, self._fields), True
        return result

    def _target(self, model: Model) -> int:
        return input_target(model, output_reserve(self.request, self._default_reserve))

    def _note(self, target: int, estimate: int | Callable[[], int] | None) -> None:
        result = self.result
        result.context_window, result.target_input_tokens = self.model.context_window, target
        result.estimate = estimate

    def _is_over(self, model: Model, target: int) -> bool:
        if target <= 0:
            return False
        ledger = self._ledger(model)
        if ledger.surely_within(target):
            return False
        room = target - ledger.preamble()
        return room < 0 or ledger.newest_within(room, 0) > 0

    def _target_under(self, name: str, reserve: int) -> int:
        spare = margin(self.model.context_window) if self._fitter.profiles[name].summarize else 0
        return input_target(self.model, reserve + spare)

    def _limit_output(self, most: int, step: str) -> None:
        asked = {
            key: n for key in OUTPUT_KEYS if (n := output_count(self.request, key)) is not None
        }
        # Only OpenAI's own API insists on the newer name, and not every other backend knows it.
        unset = [OUTPUT_KEYS[0 if self.model.rejects_unknown_fields else 1]]
        for key in [key for key, count in asked.items() if count > most] if asked else unset:
            self._fields[key] = [b"%d" % most]
        self.result.outcome, self.result.estimate = Outcome.FITTED, self._estimate()
        self.result.steps += (step,)

    def _estimate(self) -> int:
        """The result's, counted under the meter if the fit has left that for later."""
        estimate = self.result.estimate
        return estimate if isinstance(estimate, int) else self._ledger(self.model).total()

    def _ledger(self, model: Model) -> Ledger:
        return self._fitter.ledger(self.request, model, self.caller.tenant, self._work)

    def _fit_to(self, name: str, target: int) -> bool:
        """Gives whether the request now fits."""
        result, model = self.result, self.model
        if target <= 0:
            self._note(target, None)
            result.outcome = Outcome.NO_ROOM
            return False
        # Without the meter, and without this attempt, which would make a cycle round the body.
        count_later = partial(self._fitter.ledger, self.request, model, self.caller.tenant)
        self._note(target, lambda: count_later().total())
        ledger, needs = self._ledger(model), Needs()
        chosen = self._planner(name, ledger, target, needs).plan()
        for text in self._work.raw_outputs:
            needs.blocks.append(Block("raw", block_key(text), text))
        result.needs = needs or None
        if chosen is None:
            result.outcome = Outcome.UNFITTABLE
            return False
        result.outcome, result.dropped = Outcome.FITS, chosen.dropped(ledger)
        if result.dropped or chosen.steps:
            self._history = chosen.pieces(ledger.edits)
            self._fields = {"tools": [ledger.tools]} if ledger.tools else {}
            result.outcome, result.estimate = Outcome.FITTED, chosen.tokens(ledger)
            result.kept, result.edits, result.added = chosen.kept, ledger.edits, chosen.added
            result.steps, result.savings = tuple(chosen.steps), chosen.savings
        return True

    def _planner(self, name: str, ledger: Ledger, target: int, needs: Needs) -> Planner:
        fitter, caller, profile = self._fitter, self.caller, self._fitter.profiles[name]
        budget = Budget(self.model, target, self._target_under(name, self._default_reserve))
        rewrites, summaries = Rewrites(ledger, fitter.caches.rewrites, needs), None
        if profile.summarize and caller.tenant:
            summaries = Summaries(ledger, budget, caller.supplies.summaries, needs)
        return Planner(rewrites, profile, budget, self._shrinker(name, rewrites), summaries)

    def _shrinker(self, name: str, rewrites: Rewrites) -> "Shrinker | None":
        if not self._fitter.profiles[name].engines:
            return None
        from middleout.fit.shrink.shrinker import Shrinker

        return Shrinker(self._fitter.stages(name), rewrites, self.caller)

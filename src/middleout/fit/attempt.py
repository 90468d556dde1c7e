"""One request on its way through a fit. Each method is a clause of the rules."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from middleout.chat.layout import Chunks, Piece
from middleout.chat.request import ChatRequest
from middleout.config.profiles import Profile
from middleout.fit import directive
from middleout.fit.budget import OUTPUT_KEYS, Budget, input_target, output_count, output_reserve
from middleout.fit.overflow import Overflow
from middleout.fit.planner import message_limit, plan
from middleout.fit.result import FitResult, Outcome
from middleout.limits.table import Model
from middleout.tokens.ledger import Ledger


class Attempt:
    def __init__(
        self,
        request: ChatRequest,
        model: Model,
        default_reserve: int,
        open_ledger: Callable[[ChatRequest, Model], Ledger],
    ) -> None:
        self.result = FitResult(request.body, Outcome.NOT_REQUESTED, model=model.name)
        self._request = request
        self._model = model
        self._default_reserve = default_reserve
        self._open_ledger = open_ledger
        self._history: list[Piece] | None = None
        self._fields: dict[str, Chunks | None] = {}

    def fit(self, profile: Profile) -> None:
        if self._model.context_window:
            self._fit_to(profile, self._target(self._model))
        else:
            self.result.outcome = Outcome.UNKNOWN_MODEL

    def clamp_output(self, profile: Profile, floor: int) -> None:
        """Lower a `max_tokens` that leaves the input no room, but not below `floor`."""
        asked = output_reserve(self._request, 0)
        if self.result.outcome not in (Outcome.NO_ROOM, Outcome.UNFITTABLE) or asked <= floor:
            return
        refused = replace(self.result)
        if not self._fit_to(profile, input_target(self._model, floor)):
            self.result = refused
            return
        left = self._model.context_window - (self.result.estimated_input_tokens or 0)
        for key in OUTPUT_KEYS:
            if (output_count(self._request, key) or 0) > left:
                self._fields[key] = [b"%d" % left]
        self.result.outcome = Outcome.FITTED
        self.result.steps += ("clamp",)

    def refit(self, profile: Profile, overflow: Overflow) -> None:
        """Make a body that the backend refused as too long smaller."""
        estimate = self._open_ledger(self._request, self._model).total()
        window = overflow.limit or self._model.context_window or estimate
        self._model = replace(self._model, context_window=window)
        reserves = (
            output_reserve(self._request, self._default_reserve),
            output_reserve(self._request, 0),
        )
        if any(self._fit_to(profile, target) for target in overflow.targets(estimate, reserves)):
            self.result.steps += ("retry",)
        else:
            self.result.outcome = Outcome.UNFITTABLE

    def fall_back(self, lookup: Callable[[str], Model | None]) -> None:
        """Take the first of the model's fallbacks with room. `lookup` finds those in reach."""
        model, tried = self._model, {self._model.name}
        if not model.fallback or not self._is_over(model, self._target(model)):
            return
        while model.fallback and model.fallback not in tried and (found := lookup(model.fallback)):
            model = found
            tried.add(model.name)
            target = self._target(model)
            if not model.context_window or (target > 0 and not self._is_over(model, target)):
                self._model, self._fields["model"] = model, [msgspec.json.encode(model.name)]
                self.result.outcome, self.result.fallback = Outcome.FALLBACK, model
                return

    def admit(self) -> None:
        """Refuse what the backend would. Our default reserve is no reason to: it isn't theirs."""
        reserve = output_reserve(self._request, 0)
        target = input_target(self._model, reserve)
        if self._is_over(self._model, target):
            self._note(target, self._open_ledger(self._request, self._model).total())
            self.result.outcome, self.result.output_reserve = Outcome.REJECTED, reserve

    def finish(self) -> FitResult:
        result = self.result
        must_go = self._model.rejects_unknown_fields and result.outcome is not Outcome.REJECTED
        if (result.is_fitted or must_go) and (spent := directive.spent(self._request)):
            self._fields |= spent
            result.steps += () if result.is_fitted else ("directive",)
        if self._fields or self._history is not None:
            result.body, result.changed = self._request.splice(self._history, self._fields), True
        return result

    def _target(self, model: Model) -> int:
        return input_target(model, output_reserve(self._request, self._default_reserve))

    def _note(self, target: int, estimate: int | Callable[[], int] | None) -> None:
        result = self.result
        result.context_window, result.target_input_tokens = self._model.context_window, target
        result.estimate = estimate

    def _is_over(self, model: Model, target: int) -> bool:
        if target <= 0:
            return False
        ledger = self._open_ledger(self._request, model)
        if ledger.surely_within(target):
            return False
        room = target - ledger.preamble()
        return room < 0 or ledger.newest_within(room, 0) > 0

    def _fit_to(self, profile: Profile, target: int) -> bool:
        """Gives whether the request now fits."""
        result = self.result
        if target <= 0:
            self._note(target, None)
            result.outcome = Outcome.NO_ROOM
            return False
        ledger = self._open_ledger(self._request, self._model)
        self._note(target, ledger.original_total)
        result.outcome = Outcome.FITS
        budget = Budget(self._model, target, input_target(self._model, self._default_reserve))
        messages = len(ledger.roles)
        if messages <= message_limit(profile, budget) and ledger.surely_within(target):
            return True
        chosen = plan(ledger, profile, budget)
        if chosen is None:
            result.outcome = Outcome.UNFITTABLE
            return False
        result.dropped = messages - sum(map(len, chosen.kept))
        if result.dropped or chosen.steps:
            self._history = chosen.pieces(ledger.edits)
            result.outcome, result.estimate = Outcome.FITTED, chosen.tokens
            result.kept, result.edits, result.steps = chosen.kept, ledger.edits, tuple(chosen.steps)
        return True

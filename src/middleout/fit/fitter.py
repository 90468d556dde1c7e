"""The way into the core: a body goes in, and a body with its story comes out."""

import math
from functools import cache

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.request import ChatRequest, split
from middleout.config.schema import Config, ImageFormula, ModelLimits
from middleout.fit import directive
from middleout.fit.budget import input_target, output_reserve
from middleout.fit.planner import plan
from middleout.fit.result import FitResult, Outcome
from middleout.limits.table import LimitsTable
from middleout.tokens.cache import Cache
from middleout.tokens.estimator import Estimator
from middleout.tokens.ledger import Entry, Ledger, Work
from middleout.tokens.openai import OpenAIEstimator
from middleout.tokens.vocabulary import load_encoding


@cache
def _estimator(tokenizer: str, images: ImageFormula) -> Estimator:
    return OpenAIEstimator(load_encoding(tokenizer), images)


class Fitter:
    """Fits requests under one snapshot of settings and limits. Safe to share between threads."""

    def __init__(self, config: Config, *, previous: "Fitter | None" = None) -> None:
        """`previous` is the fitter that this one replaces, whose cache it takes over."""
        self.config = config
        self._settings = config.proxy.middle_out
        self._limits = LimitsTable(config.limits.models)
        self._cache: Cache[Entry] = Cache(self._settings.cached_messages)
        if previous and previous._settings.cached_messages == self._settings.cached_messages:
            self._cache = previous._cache

    def fit(self, body: bytes, *, allowance: float = math.inf) -> FitResult:
        """Fit `body`. One that can't be read comes back untouched, with the reason."""
        if not self._settings.enabled:
            return FitResult(body, Outcome.DISABLED)
        if len(body) > self._settings.max_body_bytes:
            return FitResult(body, Outcome.TOO_LARGE)
        work = Work(allowance)
        try:
            result = self._fit(split(body), work)
        except UnreadableRequestError as error:
            return FitResult(body, Outcome(error.reason), detail=str(error))
        result.cache_hits, result.cache_misses = work.cache_hits, work.cache_misses
        return result

    def count(self, body: bytes) -> int:
        """The estimate for a whole request. Raises `UnreadableRequestError`."""
        return self.ledger(split(body)).total()

    def ledger(self, request: ChatRequest) -> Ledger:
        return self._ledger(request, self._limits.lookup(request.model), Work())

    def warm(self) -> None:
        """Load the vocabularies that the config names, so that no request waits for one."""
        named = {limits.tokenizer for limits in self.config.limits.models.values()}
        for tokenizer in named or {None}:
            load_encoding(tokenizer or "o200k_base")

    def _ledger(self, request: ChatRequest, limits: ModelLimits, work: Work) -> Ledger:
        estimator = _estimator(limits.tokenizer or "o200k_base", limits.images or "openai-tiles")
        return Ledger(request, estimator, self._cache, work)

    def _fit(self, request: ChatRequest, work: Work) -> FitResult:
        if not directive.is_requested(request):
            return FitResult(request.body, Outcome.NOT_REQUESTED)
        limits = self._limits.lookup(request.model)
        if not limits.context_window:
            return FitResult(request.body, Outcome.UNKNOWN_MODEL)
        target = input_target(
            limits, output_reserve(request, self._settings.default_output_reserve)
        )
        result = FitResult(
            request.body,
            Outcome.FITS,
            model=request.model,
            context_window=limits.context_window,
            target_input_tokens=target,
        )
        if target <= 0:
            result.outcome = Outcome.NO_ROOM
            return result
        ledger = self._ledger(request, limits, work)
        result.estimate = ledger.total
        if ledger.surely_within(target):
            return result
        chosen = plan(ledger, target)
        if chosen is None:
            result.outcome = Outcome.UNFITTABLE
        elif dropped := len(request.messages) - chosen.size:
            result.body = request.splice(chosen.kept, directive.spent(request))
            result.outcome, result.changed, result.dropped = Outcome.FITTED, True, dropped
            result.kept, result.estimate = chosen.kept, chosen.tokens
        return result

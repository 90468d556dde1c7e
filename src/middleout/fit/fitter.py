"""The way into the core: a body goes in, and a body with its story comes out."""

from collections.abc import Callable
from functools import partial

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.request import ChatRequest, split
from middleout.config.profiles import resolve_profiles
from middleout.config.schema import Config
from middleout.fit.attempt import Attempt
from middleout.fit.caller import ANYONE, Caller
from middleout.fit.overflow import Overflow
from middleout.fit.result import FitResult, Outcome
from middleout.fit.selection import Selection
from middleout.limits.table import LimitsTable, Model
from middleout.tokens.counting import estimator_for
from middleout.tokens.ledger import Ledger, Memory
from middleout.tokens.work import LOADING_A_VOCABULARY, Work

_NOT_MADE_TO_FIT = Outcome.NOT_REQUESTED, Outcome.UNFITTABLE


class Fitter:
    """Fits requests under one snapshot of settings and limits. Safe to share between threads."""

    def __init__(
        self, config: Config, limits: LimitsTable | None = None, previous: "Fitter | None" = None
    ) -> None:
        """`previous` is the fitter that this one replaces, whose caches it takes over."""
        self.config = config
        self.limits = limits or LimitsTable(config.limits)
        self._settings = settings = config.proxy.middle_out
        self.profiles = resolve_profiles(settings.profiles)
        self._selection = Selection(settings)
        self._memory: Memory = Memory(settings.cached_messages)
        if previous and previous._settings.cached_messages == settings.cached_messages:
            self._memory = previous._memory

    def fit(self, body: bytes, caller: Caller = ANYONE, work: Work | None = None) -> FitResult:
        """Fit `body`. One that can't be read comes back untouched, with the reason."""
        result = self._run(self._fit, body, caller, work or Work())
        if self._settings.shadow:
            return FitResult(body, Outcome.SHADOW, would=result)
        return result

    def refit(
        self, body: bytes, caller: Caller, work: Work, *, profile: str, overflow: Overflow
    ) -> FitResult:
        """Make smaller a body that the backend has refused as too long."""

        def shrink(attempt: Attempt, *_: object) -> None:
            if profile in self.profiles and not self._settings.shadow:  # a reload may intervene
                attempt.refit(self.profiles[profile], overflow)

        return self._run(shrink, body, caller, work)

    def count(self, body: bytes, caller: Caller = ANYONE) -> int:
        """The estimate for a whole request. Raises `UnreadableRequestError`."""
        request = split(body)
        return self.ledger(request, self.limits.lookup(request.model, caller.backends)).total()

    def ledger(
        self, request: ChatRequest, model: Model | None = None, work: Work | None = None
    ) -> Ledger:
        model, work = model or self.limits.lookup(request.model), work or Work()
        if not model.counting.is_loaded:
            work.spend(LOADING_A_VOCABULARY)
        return Ledger(request, estimator_for(model.counting), self._memory, work)

    def warm(self) -> None:
        """Load the vocabularies of the operator's models, so that no request waits for one."""
        for counting in set(self.limits.countings or [self.limits.lookup("").counting]):
            estimator_for(counting)

    def _run(
        self,
        decide: Callable[[Attempt, ChatRequest, Model, Caller], None],
        body: bytes,
        caller: Caller,
        work: Work,
    ) -> FitResult:
        if not self._settings.enabled:
            return FitResult(body, Outcome.DISABLED)
        if len(body) > self._settings.max_body_bytes:
            return FitResult(body, Outcome.TOO_LARGE)
        try:
            request = split(body)
            model = self.limits.lookup(request.model, caller.backends)
            if self._selection.is_excluded(model):
                return FitResult(body, Outcome.EXCLUDED)
            reserve = self._settings.default_output_reserve
            attempt = Attempt(request, model, reserve, partial(self.ledger, work=work))
            decide(attempt, request, model, caller)
            result = attempt.finish()
        except UnreadableRequestError as error:
            return FitResult(body, Outcome(error.reason), detail=str(error))
        result.cache_hits, result.cache_misses = work.cache_hits, work.cache_misses
        return result

    def _fit(self, attempt: Attempt, request: ChatRequest, model: Model, caller: Caller) -> None:
        settings = self._settings
        name = self._selection.profile(request, model, caller)
        if name and (profile := self.profiles[name]).drop:
            attempt.result.profile = name
            attempt.fit(profile)
            if settings.clamp_output_to:
                attempt.clamp_output(profile, settings.clamp_output_to)
        if attempt.result.outcome in _NOT_MADE_TO_FIT:
            attempt.fall_back(partial(self._within_reach, caller))
        if attempt.result.outcome in _NOT_MADE_TO_FIT and settings.reject_oversized:
            attempt.admit()

    def _within_reach(self, caller: Caller, name: str) -> Model | None:
        model = self.limits.lookup(name, caller.backends)
        return model if model.backends or caller.backends is None else None

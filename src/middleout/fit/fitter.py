"""The way into the core: a body goes in, and a body with its story comes out."""

from collections.abc import Callable
from functools import partial

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.request import ChatRequest, split
from middleout.config.schema import Config
from middleout.fit.attempt import Attempt
from middleout.fit.caller import ANYONE, Caller
from middleout.fit.overflow import Overflow
from middleout.fit.result import FitResult, Outcome
from middleout.fit.selection import Selection
from middleout.fit.workshop import LibraryFiles, Workshop
from middleout.limits.table import LimitsTable, Model
from middleout.tokens.counting import estimator_for
from middleout.tokens.ledger import Ledger
from middleout.tokens.work import Work

_NOT_MADE_TO_FIT = Outcome.NOT_REQUESTED, Outcome.UNFITTABLE


class Fitter:
    """Fits requests under one snapshot of settings and limits. Safe to share between threads."""

    def __init__(
        self,
        config: Config,
        limits: LimitsTable,
        files: LibraryFiles = (),
        previous: "Fitter | None" = None,
    ) -> None:
        """`previous` is the fitter that this one replaces, whose caches it takes over."""
        self.config, self.limits = config, limits
        self._settings = config.proxy.middle_out
        self._selection = Selection(self._settings)
        self.shop: Workshop = Workshop(self._settings, files, previous.shop if previous else None)
        self.profiles = self.shop.profiles

    def fit(self, body: bytes, caller: Caller = ANYONE, work: Work | None = None) -> FitResult:
        """Fit `body`. One that can't be read comes back untouched, with the reason."""
        if isinstance(body, str):
            raise TypeError("the body must be bytes, as it is on the wire")
        result = self._run(self._fit, body, caller, work or Work())
        if self._settings.shadow:
            return FitResult(body, Outcome.SHADOW, would=result)
        return result

    def refit(
        self, body: bytes, caller: Caller, work: Work, *, profile: str, overflow: Overflow
    ) -> FitResult:
        """Make smaller a body that the backend has refused as too long."""

        def shrink(attempt: Attempt) -> None:
            if profile in self.profiles and not self._settings.shadow:  # a reload may intervene
                attempt.refit(profile, overflow)

        return self._run(shrink, body, caller, work)

    def count(self, body: bytes, caller: Caller = ANYONE) -> int:
        """The estimate for a whole request. Raises `UnreadableRequestError`."""
        request = split(body)
        return self.ledger(request, self.limits.lookup(request.model, caller.backends)).total()

    def ledger(self, request: ChatRequest, model: Model | None = None) -> Ledger:
        return self.shop.ledger(request, model or self.limits.lookup(request.model), Work())

    def warm(self) -> None:
        """Load the vocabularies of the operator's models, so that no request waits for one."""
        for counting in set(self.limits.countings or [self.limits.lookup("").counting]):
            estimator_for(counting)

    def _run(
        self, decide: Callable[[Attempt], None], body: bytes, caller: Caller, work: Work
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
            attempt = Attempt(self.shop, request, model, caller, work)
            decide(attempt)
            return attempt.finish()
        except UnreadableRequestError as error:
            return FitResult(body, Outcome(error.reason), detail=str(error))

    def _fit(self, attempt: Attempt) -> None:
        settings, caller = self._settings, attempt.caller
        if name := self._selection.profile(attempt.request, attempt.model, caller):
            attempt.fit(name)
            if settings.clamp_output_to:
                attempt.clamp_output(name, settings.clamp_output_to)
        if attempt.result.outcome in _NOT_MADE_TO_FIT:
            attempt.fall_back(partial(self._within_reach, caller))
        if attempt.result.outcome in _NOT_MADE_TO_FIT and settings.reject_oversized:
            attempt.admit()

    def _within_reach(self, caller: Caller, name: str) -> Model | None:
        model = self.limits.lookup(name, caller.backends)
        return model if model.backends or caller.backends is None else None

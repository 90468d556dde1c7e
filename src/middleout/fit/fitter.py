"""The way into the core: a body goes in, and a body with its story comes out."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from middleout.cache import Cache
from middleout.chat.errors import UnreadableRequestError
from middleout.chat.request import ChatRequest, split
from middleout.chat.segments import Segment
from middleout.config.profiles import resolve_profiles
from middleout.config.schema import Config
from middleout.fit.attempt import Attempt
from middleout.fit.caller import ANYONE, Caller
from middleout.fit.overflow import Overflow
from middleout.fit.result import FitResult, Outcome
from middleout.fit.selection import Selection
from middleout.limits.table import LimitsTable, Model
from middleout.tokens.counting import estimator_for
from middleout.tokens.ledger import Entry, Ledger
from middleout.tokens.work import LOADING, Work

if TYPE_CHECKING:
    from middleout.fit.shrink.stages import Stages

LibraryFiles = tuple[tuple[str, bytes], ...]
"""The operator's filters and language packs, as names and contents."""

_REWRITE_BYTES_PER_MESSAGE = 256


class Caches:
    def __init__(self, messages: int) -> None:
        self.messages = messages
        self.segments: Cache[Segment] = Cache(messages)
        self.counts: Cache[Entry] = Cache(messages)
        self.rewrites: Cache[Any] = Cache(messages * _REWRITE_BYTES_PER_MESSAGE)


class Fitter:
    """Fits requests under one snapshot of settings and limits. Safe to share between threads."""

    def __init__(
        self,
        config: Config,
        limits: LimitsTable,
        files: LibraryFiles = (),
        caches: Caches | None = None,
    ) -> None:
        """`caches` are those of the fitter that this one replaces."""
        self.config, self.limits, self.files = config, limits, files
        self.settings = settings = config.proxy.middle_out
        self.profiles = resolve_profiles(settings.profiles)
        if not caches or caches.messages != settings.cached_messages:
            caches = Caches(settings.cached_messages)
        self.caches = caches
        self._selection = Selection(settings)
        self._stages: dict[str, Stages] = {}

    def fit(self, body: bytes, caller: Caller = ANYONE, work: Work | None = None) -> FitResult:
        """Fit `body`. One that can't be read comes back untouched, with the reason."""
        if isinstance(body, str):
            raise TypeError("the body must be bytes, as it is on the wire")
        result = self._run(self._fit, body, caller, work or Work())
        if self.settings.shadow:
            return FitResult(body, Outcome.SHADOW, would=result)
        return result

    def refit(
        self, body: bytes, caller: Caller, work: Work, *, profile: str, overflow: Overflow
    ) -> FitResult:
        """Make smaller a body that the backend has refused as too long."""

        def shrink(attempt: Attempt) -> None:
            if profile in self.profiles and not self.settings.shadow:  # a reload may intervene
                attempt.refit(profile, overflow)

        return self._run(shrink, body, caller, work)

    def count(self, body: bytes, caller: Caller = ANYONE) -> int:
        """The estimate for a whole request. Raises `UnreadableRequestError`."""
        request = split(body, self.caches.segments, caller.tenant)
        model = self.limits.lookup(request.model, caller.backends)
        return self.ledger(request, model, caller.tenant).total()

    def ledger(
        self,
        request: ChatRequest,
        model: Model | None = None,
        tenant: str = "",
        work: Work | None = None,
    ) -> Ledger:
        counting, work = (model or self.limits.lookup(request.model)).counting, work or Work()
        if not counting.is_loaded:
            work.spend(LOADING)
        return Ledger(request, estimator_for(counting), self.caches.counts, work, tenant)

    def stages(self, profile: str) -> "Stages":
        """A profile's engines. Raises `ValueError` if they or their settings are wrong."""
        if profile not in self._stages:
            from middleout.fit.shrink.stages import stages_for  # the default profile has none

            self._stages[profile] = stages_for(self.profiles[profile], self.files)
        return self._stages[profile]

    def warm(self) -> None:
        """Load the vocabularies of the operator's models, so that no request waits for one."""
        for counting in set(self.limits.countings or [self.limits.lookup("").counting]):
            estimator_for(counting)

    def _run(
        self, decide: Callable[[Attempt], None], body: bytes, caller: Caller, work: Work
    ) -> FitResult:
        if not self.settings.enabled:
            return FitResult(body, Outcome.DISABLED)
        if len(body) > self.settings.max_body_bytes:
            return FitResult(body, Outcome.TOO_LARGE)
        try:
            request = split(body, self.caches.segments, caller.tenant)
            model = self.limits.lookup(request.model, caller.backends)
            if self._selection.is_excluded(model):
                return FitResult(body, Outcome.EXCLUDED)
            attempt = Attempt(self, request, model, caller, work)
            decide(attempt)
            return attempt.finish()
        except UnreadableRequestError as error:
            return FitResult(body, Outcome(error.reason), detail=str(error))

    def _fit(self, attempt: Attempt) -> None:
        if profile := self._selection.profile(attempt.request, attempt.model, attempt.caller):
            attempt.fit(profile)
            if self.settings.clamp_output_to:
                attempt.clamp_output(profile, self.settings.clamp_output_to)
        if attempt.is_open and attempt.model.fallback:
            attempt.fall_back()
        if attempt.is_open and self.settings.reject_oversized:
            attempt.admit()

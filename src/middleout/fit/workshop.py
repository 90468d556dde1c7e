"""What every request under one fitter draws on: caches, estimators and engines."""

from typing import TYPE_CHECKING, Any

from middleout.chat.request import ChatRequest
from middleout.config.profiles import Profile, resolve_profiles
from middleout.config.schema import MiddleOut
from middleout.limits.table import Model
from middleout.tokens.cache import Cache
from middleout.tokens.counting import estimator_for
from middleout.tokens.ledger import Entry, Ledger
from middleout.tokens.work import LOADING, Work

if TYPE_CHECKING:
    from middleout.fit.shrink.stages import Stages

LibraryFiles = tuple[tuple[str, bytes], ...]
"""The operator's filters and language packs, as names and contents."""

_REWRITE_BYTES_PER_MESSAGE = 256


class Workshop:
    def __init__(
        self, settings: MiddleOut, files: LibraryFiles, previous: "Workshop | None"
    ) -> None:
        self.settings, self.files = settings, files
        self.profiles: dict[str, Profile] = resolve_profiles(settings.profiles)
        self._stages: dict[str, Stages] = {}
        self.counts: Cache[Entry] = Cache(settings.cached_messages)
        self.rewrites: Cache[Any] = Cache(settings.cached_messages * _REWRITE_BYTES_PER_MESSAGE)
        if previous and previous.settings.cached_messages == settings.cached_messages:
            self.counts, self.rewrites = previous.counts, previous.rewrites

    def ledger(self, request: ChatRequest, model: Model, work: Work, tenant: str = "") -> Ledger:
        if not model.counting.is_loaded:
            work.spend(LOADING)
        return Ledger(request, estimator_for(model.counting), self.counts, work, tenant)

    def stages(self, name: str) -> "Stages":
        """A profile's engines. Raises `ValueError` if they or their settings are wrong."""
        if name not in self._stages:
            from middleout.fit.shrink.stages import stages_for  # the default profile has none

            self._stages[name] = stages_for(self.profiles[name], self.files)
        return self._stages[name]

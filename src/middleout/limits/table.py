"""The immutable table that a request reads its model's limits from. Plain data, no I/O."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from middleout.config.schema import ModelLimits
from middleout.limits.builtin import BUILTIN_MODELS
from middleout.limits.patterns import PatternMap

MAX_MODEL_NAME = 256


class LimitsTable:
    def __init__(self, configured: Mapping[str, ModelLimits]) -> None:
        self._layers = PatternMap(configured), PatternMap(BUILTIN_MODELS)
        self._resolve = lru_cache(maxsize=4096)(self._merge)

    def lookup(self, model: str) -> ModelLimits:
        """Each fact comes from the first source, and its most specific entry, that states it."""
        return self._resolve(model) if len(model) <= MAX_MODEL_NAME else ModelLimits()

    def _merge(self, model: str) -> ModelLimits:
        facts = {}
        for entry in reversed([entry for layer in self._layers for entry in layer.all(model)]):
            facts.update(msgspec.to_builtins(entry))
        return ModelLimits(**facts)

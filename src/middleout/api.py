"""The Python API: the core's `Fitter`, with its limits read for it."""

from middleout.config.schema import Config, Limits
from middleout.fit import fitter
from middleout.limits.table import LimitsTable

SOURCE_SECONDS = 120


class Fitter(fitter.Fitter):
    """Fits requests under a config. Safe to share between threads.

    If the config names backends, a catalogue, a cache or tokenizers, they are read once, here.
    Fitting does no I/O.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config, _read_limits(config.limits))


def _read_limits(limits: Limits) -> LimitsTable:
    if not (limits.backends or limits.catalogue or limits.cache or limits.tokenizers):
        return LimitsTable(limits)
    from middleout.limits.sources.tracker import Tracker  # brings in an HTTP and a Redis client

    return Tracker(limits).start().wait(SOURCE_SECONDS).stop().table

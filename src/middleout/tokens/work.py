"""A meter for the work of one fit. The core has no clock, so it is in bytes tokenized."""

import math
from dataclasses import dataclass

# Other work, in the same unit.
PER_STEP = 64
PER_SEEN_MESSAGE = 8
DECODED_BYTES_PER_UNIT = 16
LOADING_A_VOCABULARY = 10_000_000


class OverAllowanceError(Exception):
    """The request needs more work than the caller allowed. What was done so far is cached."""


@dataclass(slots=True)
class Work:
    allowance: float = math.inf
    messages: int = 0
    cache_misses: int = 0

    @property
    def cache_hits(self) -> int:
        return max(0, self.messages - self.cache_misses)

    def spend(self, amount: int) -> None:
        self.allowance -= amount + PER_STEP
        if self.allowance < 0:
            raise OverAllowanceError

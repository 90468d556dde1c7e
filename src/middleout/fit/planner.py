"""Choose the messages that stay: pin, group, protect, drop."""

from dataclasses import dataclass

from middleout.chat.units import current_turn, leading_system_run, unit_at
from middleout.tokens.ledger import Ledger


@dataclass(slots=True)
class Plan:
    kept: list[range]
    tokens: int

    @property
    def size(self) -> int:
        return sum(map(len, self.kept))


def plan(ledger: Ledger, target: int) -> Plan | None:
    """The longest history within `target`; None if even the shortest allowed one is over it."""
    roles = ledger.roles
    pinned = range(leading_system_run(roles))
    room = target - ledger.preamble() - ledger.sum(pinned)
    if room < 0:
        return None
    cut = ledger.newest_within(room, pinned.stop)
    if cut > pinned.stop:
        cut = unit_at(roles, cut - 1).stop
        if cut > current_turn(roles):
            return None
    kept = range(cut, len(roles))
    preamble = ledger.preamble(0 if pinned else cut)
    return Plan([pinned, kept], preamble + ledger.sum(pinned) + ledger.sum(kept))

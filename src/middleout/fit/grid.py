"""Cuts at even spacing from the start of a conversation, which stay put as it grows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from msgspec import Struct

from middleout.chat.message import USER
from middleout.fit.frame import Frame

CELLS_PER_WINDOW = 4


class Grid(Struct):
    frame: Frame
    positions: Sequence[int]
    """Where each message starts, in tokens or in messages; then where the last one ends."""
    spacing: int

    def cuts(self, earliest: int) -> Iterator[int]:
        """In order, the allowed cut that follows each grid line, from `earliest` on."""
        origin = self.positions[self.frame.lead]
        line = (self.positions[earliest] - origin) // self.spacing
        while True:
            index = bisect_left(self.positions, origin + line * self.spacing)
            if index > self.frame.last_cut:
                return
            cut = self.frame.next_cut(index)
            if cut >= earliest:
                yield cut
            line = (self.positions[cut] - origin) // self.spacing + 1

    def cell_starts(self, roles: str) -> list[int]:
        """The cuts that will be there next turn too: one at a last user message may move on."""
        starts = list(self.cuts(self.frame.lead))
        if len(starts) > 1 and starts[-1] == self.frame.last_cut and roles[starts[-1]] == USER:
            starts.pop()
        return starts

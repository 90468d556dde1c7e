"""What a profile pins in a history, and where it allows a cut.

A cut is the index at which the history resumes. Everything before it goes, unless it is pinned.
"""

import re
from bisect import bisect_left

from middleout.chat.message import ASSISTANT, CALL, SYSTEM, USER
from middleout.chat.units import current_turn, leading_system_run, unit_at
from middleout.config.profiles import Profile
from middleout.fit.budget import Budget
from middleout.tokens.ledger import Ledger

_ASSISTANT = re.compile(f"[{ASSISTANT}{CALL}]")
_SYSTEM = re.compile(SYSTEM)
_MAX_TASK_SHARE = 0.5


class Frame:
    def __init__(self, ledger: Ledger, profile: Profile, budget: Budget) -> None:
        roles = self._roles = ledger.roles
        self.lead = leading_system_run(roles)
        self.lead_tokens = ledger.sum(range(self.lead))
        self.room = budget.target - ledger.preamble() - self.lead_tokens
        """The tokens left for what follows the leading run."""
        self.last_cut = max(self.lead, current_turn(roles))
        self.pins: list[int] = []
        """The pinned messages after the leading run, in order."""
        self._user_first = budget.model.user_first or bool(profile.keep_task)
        self._last_user = roles.rfind(USER)
        self._first_pinned_user = self._last_user
        if profile.cut_in_turn:
            self.last_cut = max(self.last_cut, roles.rfind(ASSISTANT), roles.rfind(CALL))
            self.pins = [self._last_user] if self._last_user >= 0 else []
        if profile.keep_task:
            self._pin_task(ledger, (budget.usual - self.lead_tokens) * _MAX_TASK_SHARE)
        self._has_gap = bool(roles[self._first_pinned_user + 1 : self._last_user].strip(SYSTEM))

    def next_cut(self, index: int) -> int:
        """The first cut that leaves a valid history, from `index` (at most `last_cut`) on."""
        if index <= self.lead:
            return self.lead
        if 0 <= self._first_pinned_user < index:  # a user has spoken, so an assistant is next
            reply = _ASSISTANT.search(self._roles, index, self.last_cut)
            return reply.start() if reply else self.last_cut
        if self._user_first and self._last_user >= 0:
            return self._roles.find(USER, index)
        return unit_at(self._roles, index - 1).stop

    def bridge(self, cut: int) -> int | None:
        """The user message that this cut would leave touching the task, if there is one."""
        return self._last_user if self._has_gap and 0 <= self._last_user <= cut else None

    def messages_left(self, cut: int) -> int:
        before = self.lead + bisect_left(self.pins, cut) + (self.bridge(cut) is not None)
        return before + len(self._roles) - cut

    def _pin_task(self, ledger: Ledger, most: float) -> None:
        task = self._roles.find(USER)
        pins = {*self.pins, *(found.start() for found in _SYSTEM.finditer(self._roles, self.lead))}
        if task >= 0 and ledger.tokens(task) <= most:
            self._first_pinned_user = task
            pins.add(task)
        self.pins = sorted(pins)

"""What kind of text each message holds."""

import re
from functools import cached_property
from itertools import repeat
from typing import Any

from middleout.chat.decoding import as_text
from middleout.chat.message import ASSISTANT, CALL, RESULT, USER, Message, decode_message
from middleout.engines.context import Context, Kind
from middleout.engines.origin import context_of_call, context_of_reply
from middleout.tokens.ledger import Ledger

PROSE = Context(Kind.PROSE)
_RESULTS = re.compile(f"{RESULT}{{2,}}")


class Reading:
    """It reads the messages as they came, so that no rewrite changes what a later one is."""

    def __init__(self, ledger: Ledger) -> None:
        self._request = ledger.request
        self._roles = ledger.roles
        self._opener: tuple[int, dict[str, Context | None]] = -1, {}
        self._keys = tuple(ledger.keys)

    def keys(self, indices: range, tag: int) -> list[int]:
        """Cache keys made of all that a `context` depends on: the message, and what it answers."""
        span = slice(indices.start, indices.stop)
        return list(map(hash, zip(self._keys[span], self._answered_keys[span], repeat(tag))))

    def joint_key(self, indices: range, tag: int) -> int:
        """One key for all of them. If any answers a message before them, so does the first."""
        start = indices.start
        return hash((tag, self._answered_keys[start], self._keys[start : indices.stop]))

    @cached_property
    def _first_results(self) -> dict[int, int]:
        """For each of several results in a row, where the first of them is."""
        runs = (range(*run.span()) for run in _RESULTS.finditer(self._roles))
        return {index: run.start for run in runs for index in run}

    @cached_property
    def _answered_keys(self) -> list[int]:
        """For each message, the key of the one before it or, for a result, of its call."""
        keys = [0, *self._keys]
        for index, first in self._first_results.items():
            keys[index] = keys[first]
        return keys

    def context(self, index: int) -> Context | None:
        """None for what engines leave alone, and for a user's own words."""
        role = self._roles[index]
        if role in (ASSISTANT, CALL):
            return PROSE
        if role == RESULT:
            return self._of_result(index)
        if role == USER and index and self._roles[index - 1] == ASSISTANT:
            return context_of_reply(self._text(index), self._text(index - 1))
        return None

    def _of_result(self, index: int) -> Context | None:
        opener = self._first_results.get(index, index) - 1
        if opener != self._opener[0]:
            calls = self._decoded(opener).calls if opener >= 0 else []
            self._opener = opener, _by_id(calls)
        contexts = self._opener[1]
        if len(contexts) == 1:
            return next(iter(contexts.values()))
        return contexts.get(as_text(self._decoded(index).tool_call_id))

    def _text(self, index: int) -> str:
        return "\n".join(filter(None, self._decoded(index).texts))

    def _decoded(self, index: int) -> Message:
        return decode_message(self._request.message(index))


def _by_id(calls: list[dict[str, Any]]) -> dict[str, Context | None]:
    """Without knowing its call we can't tell a file read from a log, so a shared id gives None."""
    contexts: dict[str, Context | None] = {}
    for call in calls:
        key = as_text(call.get("id"))
        contexts[key] = None if key in contexts else context_of_call(call)
    return contexts

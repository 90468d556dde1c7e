"""Remove signed thinking that a changed history has made invalid."""

from typing import Any

from middleout.chat.message import ASSISTANT, CALL
from middleout.chat.texts import RawMessage
from middleout.fit.rewrites import Draft, Rewrites
from middleout.tokens.ledger import Ledger

_SIGNED_TYPES = "redacted_thinking", "reasoning.encrypted"


def strip_signed_thinking(rewrites: Rewrites, kept: list[range]) -> None:
    """Edit the assistant messages from the first change on. Tools come before every message."""
    ledger, unchanged = rewrites.ledger, 0
    for run in () if ledger.tools else kept:
        unchanged = run.stop if run.start == unchanged else unchanged
    later = range(max(min([unchanged, *ledger.edits]), kept[-1].start), kept[-1].stop)
    replies = [index for index in later if ledger.roles[index] in (ASSISTANT, CALL)]
    keys = [hash((ledger.keys[index], "thinking")) for index in replies]
    rewrites.apply(replies, keys, lambda index: _unsigned(ledger, index))


def _unsigned(ledger: Ledger, index: int) -> Draft:
    # An assistant message must keep some content unless it calls tools.
    content = b"null" if ledger.roles[index] == CALL else b'"[Reasoning omitted.]"'
    arrays = {"content": content, "thinking_blocks": None, "reasoning_details": None}
    before = ledger.current(index)
    after = RawMessage(before).without(_is_signed, arrays)
    if after == before:
        return Draft()
    return Draft(after, (("thinking", ledger.tokens(index) - ledger.measure(after)),))


def _is_signed(block: Any) -> bool:
    return isinstance(block, dict) and (
        bool(block.get("signature")) or block.get("type") in _SIGNED_TYPES
    )

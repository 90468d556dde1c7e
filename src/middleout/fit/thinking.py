"""Remove signed thinking that a changed history has made invalid."""

from typing import Any

from middleout.chat.message import ASSISTANT, CALL
from middleout.chat.texts import RawMessage
from middleout.tokens.ledger import Ledger

_SIGNED_TYPES = "redacted_thinking", "reasoning.encrypted"


def strip_signed_thinking(ledger: Ledger, kept: list[range]) -> bool:
    """Edit the assistant messages after the first change. Gives whether any had such blocks."""
    unchanged = 0
    for run in kept:
        unchanged = run.stop if run.start == unchanged else unchanged
    unchanged = min([unchanged, *ledger.edits])
    later = range(max(unchanged, kept[-1].start), kept[-1].stop)
    replies = [index for index in later if ledger.roles[index] in (ASSISTANT, CALL)]
    return ledger.rewrite(replies, "thinking", lambda index: _unsigned(ledger, index))


def _unsigned(ledger: Ledger, index: int) -> bytes:
    # An assistant message must keep some content unless it calls tools.
    content = b"null" if ledger.roles[index] == CALL else b'"[Reasoning omitted.]"'
    arrays = {"content": content, "thinking_blocks": None, "reasoning_details": None}
    return RawMessage(ledger.current(index)).without(_is_signed, arrays)


def _is_signed(block: Any) -> bool:
    return isinstance(block, dict) and (
        bool(block.get("signature")) or block.get("type") in _SIGNED_TYPES
    )

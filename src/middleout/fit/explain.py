"""A fit told message by message, for people."""

from contextlib import suppress
from dataclasses import dataclass, field

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import Message, decode_message, text_of
from middleout.chat.request import split
from middleout.chat.units import current_turn, leading_system_run
from middleout.fit.fitter import Fitter
from middleout.fit.result import FitResult
from middleout.tokens.typescript import as_json

_PREVIEW = 60


@dataclass(frozen=True, slots=True)
class MessageFate:
    index: int
    role: str
    tokens: int
    fate: str
    preview: str


@dataclass(slots=True)
class Explanation:
    result: FitResult
    messages: list[MessageFate] = field(default_factory=list)
    preamble: int = 0
    tokens_before: int = 0


def explain(fitter: Fitter, body: bytes) -> Explanation:
    result = fitter.fit(body)
    story = Explanation(result)
    with suppress(UnreadableRequestError):
        ledger = fitter.ledger(split(body))
        story.preamble, story.tokens_before = ledger.preamble(), ledger.total()
        pinned, protected = leading_system_run(ledger.roles), current_turn(ledger.roles)
        kept = {index for run in result.kept for index in run}
        for index, raw in enumerate(ledger.request.messages):
            message = decode_message(raw)
            if result.dropped and index not in kept:
                fate = "dropped"
            else:
                fate = "pinned" if index < pinned else "protected" if index >= protected else "kept"
            tokens = ledger.tokens(index)
            story.messages.append(MessageFate(index, message.role, tokens, fate, _preview(message)))
    return story


def _preview(message: Message) -> str:
    words = [
        text_of(p) or f"[{p.get('type')}]" if isinstance(p, dict) else p for p in message.parts
    ]
    calls = [call.get("function", call) for call in message.tool_calls or []]
    words += [as_json(call) for call in (*calls, message.function_call) if call]
    text = " ".join(" ".join(word[: 4 * _PREVIEW] for word in words).split())
    return text if len(text) <= _PREVIEW else text[: _PREVIEW - 3] + "..."

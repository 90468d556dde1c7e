"""A fit told message by message, for people."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import Message, decode_message, text_of
from middleout.chat.request import split
from middleout.fit.budget import Budget, input_target
from middleout.fit.caller import ANYONE, Caller
from middleout.fit.fitter import Fitter
from middleout.fit.frame import Frame
from middleout.fit.result import FitResult
from middleout.tokens.ledger import Ledger
from middleout.tokens.typescript import as_json

_PREVIEW = 60


@dataclass(frozen=True, slots=True)
class MessageFate:
    index: int
    role: str
    tokens: int
    tokens_after: int
    fate: str
    preview: str


@dataclass(slots=True)
class Explanation:
    result: FitResult
    messages: list[MessageFate] = field(default_factory=list)
    preamble: int = 0
    tokens_before: int = 0
    tier: str = ""


def explain(fitter: Fitter, body: bytes, caller: Caller = ANYONE) -> Explanation:
    story = Explanation(fitter.fit(body, caller))
    with suppress(UnreadableRequestError):
        request = split(body)
        model = fitter.limits.lookup(request.model, caller.backends)
        ledger, result = fitter.ledger(request, model), story.result.would or story.result
        story.preamble, story.tokens_before = ledger.preamble(), ledger.total()
        story.tier = model.counting.tier
        usual = input_target(model, fitter.config.proxy.middle_out.default_output_reserve)
        profile = fitter.profiles[result.profile or "middle-out"]
        frame = Frame(ledger, profile, Budget(model, usual, usual))
        story.messages = list(_fates(ledger, frame, result))
    return story


def _fates(ledger: Ledger, frame: Frame, result: FitResult) -> Iterator[MessageFate]:
    kept = {index for run in result.kept or [range(len(ledger.roles))] for index in run}
    pinned = {*range(frame.lead), *frame.pins}
    for index, raw in enumerate(ledger.request.messages):
        tokens = after = ledger.tokens(index)
        if index not in kept:
            fate, after = "dropped", 0
        elif index in result.edits:
            fate, after = "shrunk", ledger.measure(result.edits[index])
        else:
            fate = (
                "pinned" if index in pinned else "protected" if index >= frame.last_cut else "kept"
            )
        message = decode_message(raw)
        yield MessageFate(index, message.role, tokens, after, fate, _preview(message))


def _preview(message: Message) -> str:
    words = [
        text_of(p) or f"[{p.get('type')}]" if isinstance(p, dict) else p for p in message.parts
    ]
    words += [as_json(call.get("function", call)) for call in message.calls]
    text = " ".join(" ".join(word[: 4 * _PREVIEW] for word in words).split())
    return text if len(text) <= _PREVIEW else text[: _PREVIEW - 3] + "..."

"""A fit told message by message, for people."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from middleout.chat.errors import UnreadableRequestError
from middleout.chat.message import decode_message, readable
from middleout.chat.request import split
from middleout.fit.budget import Budget, input_target
from middleout.fit.caller import ANYONE, Caller
from middleout.fit.fitter import Fitter
from middleout.fit.frame import Frame
from middleout.fit.result import FitResult, Outcome
from middleout.tokens.ledger import Ledger

_REASONS = {
    Outcome.FITS: "it is within the target",
    Outcome.UNFITTABLE: "what must be kept is itself over the target",
    Outcome.DISABLED: "proxy.middle_out.enabled is false in the config",
    Outcome.NOT_REQUESTED: (
        'it lacks "transforms": ["middle-out"] and an x-middle-out header that is allowed, '
        "or it opts out"
    ),
    Outcome.EXCLUDED: "its model is in proxy.middle_out.exclusions",
    Outcome.UNKNOWN_MODEL: "its model has no known context_window; give one in limits.models",
    Outcome.NO_ROOM: "the output reserve (max_tokens) takes the whole window",
    Outcome.TOO_LARGE: "it is over proxy.middle_out.max_body_bytes",
}


@dataclass(frozen=True, slots=True)
class MessageFate:
    index: int
    role: str
    tokens: int
    tokens_after: int
    fate: str
    before: str
    after: str | None
    """Only if it was shrunk."""


@dataclass(slots=True)
class Explanation:
    result: FitResult
    messages: list[MessageFate] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    preamble: int = 0
    tokens_before: int = 0
    context_window: int | None = None
    tier: str = ""


def reason(result: FitResult) -> str:
    """The outcome in one line."""
    if result.would:
        return f"untouched (shadow); otherwise {reason(result.would)}"
    steps = f" steps={','.join(result.steps)}" if result.steps else ""
    if result.fallback:
        return f"fallback: model={result.fallback.name}{steps}"
    if result.is_fitted or result.outcome is Outcome.REJECTED:
        figures = " ".join(f"{name}={value}" for name, value in result.figures.items())
        return f"{result.outcome}: {figures}{steps}"
    state = "directive removed" if result.changed else "untouched"
    return f"{state} ({result.outcome}): {result.detail or _REASONS[result.outcome]}"


def explain(fitter: Fitter, body: bytes, caller: Caller = ANYONE) -> Explanation:
    story = Explanation(fitter.fit(body, caller))
    with suppress(UnreadableRequestError):
        request = split(body)
        model = fitter.limits.lookup(request.model, caller.backends)
        ledger, result = fitter.ledger(request, model), story.result.would or story.result
        story.preamble, story.tokens_before = ledger.preamble(), ledger.total()
        story.tier = model.counting.tier
        story.context_window = result.context_window or model.context_window or None
        usual = input_target(model, fitter.settings.default_output_reserve)
        profile = fitter.profiles[result.profile or "middle-out"]
        frame = Frame(ledger, profile, Budget(model, usual, usual))
        story.messages = list(_fates(ledger, frame, result))
        story.added = [readable(decode_message(message)) for message in result.added]
    return story


def _fates(ledger: Ledger, frame: Frame, result: FitResult) -> Iterator[MessageFate]:
    kept = {index for run in result.kept or [range(len(ledger.roles))] for index in run}
    pinned = {*range(frame.lead), *frame.pins}
    for index in range(len(ledger.roles)):
        message, text_after = decode_message(ledger.request.message(index)), None
        tokens = after = ledger.tokens(index)
        if index not in kept:
            fate, after = "summarised" if "summary" in result.steps else "dropped", 0
        elif edited := result.edits.get(index):
            fate, after = "shrunk", ledger.measure(edited)
            text_after = readable(decode_message(edited))
        elif index in pinned:
            fate = "pinned"
        else:
            fate = "protected" if index >= frame.last_cut else "kept"
        yield MessageFate(index, message.role, tokens, after, fate, readable(message), text_after)

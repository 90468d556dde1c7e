"""Recognise a backend's "too long" error, and work out what to aim for next time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

STATUSES = 400, 413, 422
_MESSAGE_CHARS = 1000  # what an error echoes of the request comes after what it has to say
_SAFETY = 0.95
_BLIND_STEPS = 0.7, 0.85

# The first match wins. {limit} is the backend's; {input} is left out where it isn't the true count.
_PATTERNS = [
    re.compile(pattern.format(limit=r"(?P<limit>\d{1,10})", input=r"(?P<input>\d{1,10})"), re.S)
    for pattern in (
        # vLLM: "at least N" is only the limit plus one, less the output
        r"maximum context length is {limit} tokens.*at least \d+ input tokens",
        # OpenAI, Azure, vLLM
        r"maximum context length is {limit} tokens.*(?:resulted in|request has) {input} ",
        r"maximum context length is {limit} tokens.*\({input} in (?:the|your) (?:messages|prompt)",
        r"maximum context length is {limit} tokens",
        r"configured limit of {limit} tokens(?:.*resulted in {input} )?",
        # SGLang
        r"\({input} tokens\) (?:exceeds|is longer than) the [\w' ]+ length \({limit} tokens\)",
        r"Requested token count exceeds(?:\D+{limit} tokens.*: {input} tokens from the input)?",
        # llama.cpp, also as a proxy passes it on
        r"\({input} tokens\) exceeds the available context size \({limit} tokens\)",
        # TGI
        r"must be <= {limit}\. Given: {input} ",
        r"must have less than {limit} tokens\. Given: {input}",
        # Anthropic
        r"prompt is too long: {input} tokens > {limit} maximum",
        r"exceed context limit: {input} \+ \d+ > {limit}",
        # Gemini
        r"token count (?:\({input}\) )?exceeds the maximum number of tokens allowed \(?{limit}",
        # Mistral
        r"Prompt contains {input} tokens.* {limit} maximum context length",
        # Bedrock ("Too many tokens" is throttling), LiteLLM, and error codes
        r"Input is too long|ContextWindowExceededError",
        r"context_length_exceeded|exceed_context_size_error",
    )
]


@dataclass(frozen=True, slots=True)
class Overflow:
    """The error's figures, or 0 where it has none. They steer one request's retry, and no more."""

    limit: int = 0
    input: int = 0

    def targets(self, estimate: int, reserves: list[int]) -> list[int]:
        """What to fit to, best first, in our own tokens: we counted the refused body as `estimate`.

        `reserves` are the output tokens that we would like to leave, and that we must.
        """
        rooms = [self.limit - reserve for reserve in reserves]
        if self.limit and self.input:
            scale = _SAFETY * estimate / self.input
            targets = [int(room * scale) for room in rooms]
        else:
            most = _SAFETY * (max(rooms[0], rooms[1] // 2) if self.limit else estimate)
            targets = [int(min(estimate * step, most)) for step in (*_BLIND_STEPS, 1)]
        return [min(target, estimate - 1) for target in targets if target > 0]


def read_overflow(body: bytes) -> Overflow | None:
    """None unless `body` is an error that says the input is too long."""
    try:
        errors = list(_errors(msgspec.json.decode(body)))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    for error in errors:
        figures = error.get("n_ctx"), error.get("n_prompt_tokens")
        if error.get("type") == "exceed_context_size_error" and set(map(type, figures)) == {int}:
            return Overflow(error["n_ctx"], error["n_prompt_tokens"])
    said = (error.get(key) for error in errors for key in ("message", "error", "code", "type"))
    text = "\n".join(words[:_MESSAGE_CHARS] for words in said if isinstance(words, str))
    found = next(filter(None, (pattern.search(text) for pattern in _PATTERNS)), None)
    return found and Overflow(**{name: int(n) for name, n in found.groupdict().items() if n})


def _errors(value: Any) -> Iterator[dict[str, Any]]:
    """An error may be flat, under `error`, or inside an array."""
    if isinstance(value, list) and value:
        yield from _errors(value[0])
    elif isinstance(value, dict):
        yield value
        yield from _errors(value.get("error"))

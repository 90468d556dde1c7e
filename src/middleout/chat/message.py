"""One decoded chat message: only the fields that reach the model's prompt."""

from typing import Any, Final

import msgspec

from middleout.chat.decoding import as_json, decode, mask_lone_surrogates
from middleout.chat.errors import UnreadableRequestError

# A history's roles are a string with one of these letters a message, so that questions about
# its shape are string searches.
SYSTEM: Final = "s"
USER: Final = "u"
ASSISTANT: Final = "a"
CALL: Final = "c"  # an assistant message that calls tools
RESULT: Final = "r"
OTHER: Final = "o"

_LETTERS = {
    "system": SYSTEM,
    "developer": SYSTEM,
    "user": USER,
    "assistant": ASSISTANT,
    "tool": RESULT,
    "function": RESULT,
}

Part = dict[str, Any] | str


class Message(msgspec.Struct, omit_defaults=True, gc=False):
    role: str
    content: str | list[Part] | None = None
    name: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None
    tool_call_id: Any = None
    refusal: Any = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    thinking_blocks: Any = None

    @property
    def letter(self) -> str:
        if self.role == "assistant" and (self.tool_calls or self.function_call is not None):
            return CALL
        return _LETTERS.get(self.role, OTHER)

    @property
    def parts(self) -> list[Part]:
        return [self.content] if isinstance(self.content, str) else self.content or []

    @property
    def texts(self) -> list[str]:
        return [text for text in map(text_of, self.parts) if text is not None]

    @property
    def calls(self) -> list[dict[str, Any]]:
        legacy = [] if self.function_call is None else [self.function_call]
        return [*(self.tool_calls or ()), *legacy]

    @property
    def asides(self) -> list[Any]:
        """What an assistant said outside its content: refusals and reasoning."""
        thinking = self.reasoning_content, self.reasoning, self.reasoning_details
        return [aside for aside in (self.refusal, *thinking, self.thinking_blocks) if aside]

    @property
    def is_text(self) -> bool:
        return not isinstance(self.content, list) or None not in map(text_of, self.content)


def text_of(part: Part) -> str | None:
    """The text of a text part; None for any other kind."""
    if isinstance(part, str):
        return part
    text = part.get("text")
    return text if isinstance(text, str) and part.get("type") == "text" else None


_MESSAGE = msgspec.json.Decoder(Message)


def decode_message(raw: bytes) -> Message:
    try:
        return decode(_MESSAGE, raw)
    except UnreadableRequestError:
        return decode(_MESSAGE, mask_lone_surrogates(raw))


def readable(message: Message) -> str:
    """What a message says and calls, as plain text."""
    words = [
        part if isinstance(part, str) else text_of(part) or f"[{part.get('type')}]"
        for part in message.parts
    ]
    calls = (as_json(call.get("function", call)) for call in message.calls)
    return "\n".join([*words, *(f"calls {call}" for call in calls)])

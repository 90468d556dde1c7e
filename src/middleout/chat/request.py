"""A chat request split into raw messages and the few fields that decide a fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw

from middleout.chat.decoding import ANY, decode, mask_lone_surrogates
from middleout.chat.errors import UnreadableRequestError
from middleout.chat.layout import Chunks, Members, Piece, locate_members
from middleout.chat.texts import filter_array

MAX_JSON_VALUES = 3_000_000
"""Each value can become a Python object, so this bounds memory where the body's size doesn't."""

_ABSENT = Raw(b"null")


class _Fields(msgspec.Struct, gc=False):
    messages: list[Raw]
    model: Raw = _ABSENT
    transforms: Raw = _ABSENT
    plugins: Raw = _ABSENT
    max_completion_tokens: Raw = _ABSENT
    max_tokens: Raw = _ABSENT
    tools: Raw = _ABSENT
    tool_choice: Raw = _ABSENT
    functions: Raw = _ABSENT
    function_call: Raw = _ABSENT
    response_format: Raw = _ABSENT
    chat_template_kwargs: Raw = _ABSENT


class Declarations(msgspec.Struct, gc=False):
    """What a request adds to the prompt besides its messages."""

    tools: list[dict[str, Any]] | None = None
    tool_choice: Any = None
    functions: list[dict[str, Any]] | None = None
    function_call: Any = None
    response_format: Any = None
    chat_template_kwargs: dict[str, Any] | None = None


_FIELDS = msgspec.json.Decoder(_Fields)
_DECLARATIONS = msgspec.json.Decoder(Declarations)
_MODEL: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)
_DECLARED = b"{%s}" % b",".join(b'"%s":%%b' % f.encode() for f in Declarations.__struct_fields__)

_other_declarations = attrgetter(*Declarations.__struct_fields__[1:])


@dataclass(slots=True)
class ChatRequest:
    body: bytes
    model: str
    messages: list[Raw]
    _fields: _Fields
    _members: Members
    _decoded: dict[str, Any] = field(default_factory=dict)

    def value(self, key: str) -> Any:
        """A top-level field, decoded; None if it is absent."""
        raw = getattr(self._fields, key)
        if raw is not _ABSENT and key not in self._decoded:
            self._decoded[key] = decode(ANY, raw)
        return self._decoded.get(key)

    def entries(self, key: str) -> list[Any]:
        """A top-level array, decoded; empty if the field is anything else."""
        value = self.value(key)
        return value if isinstance(value, list) else []

    @property
    def declared(self) -> bytes:
        """The undecoded JSON of the request's `Declarations`."""
        return self.declared_with(self._fields.tools)

    def declared_with(self, tools: bytes | Raw) -> bytes:
        return _DECLARED % (tools, *_other_declarations(self._fields))

    def original_value(self, key: str) -> bytes:
        """A top-level field exactly as it came; `null` if it is absent."""
        raw = getattr(self._fields, key)
        if raw is _ABSENT:
            return b"null"
        start = self._members.value_start(key)
        return self.body[start : start + len(raw)]

    def without_entries(self, key: str, unwanted: Callable[[Any], bool]) -> Chunks | None:
        """A top-level array less some entries; None if that leaves it empty."""
        if all(map(unwanted, self.entries(key))):
            return None
        start = self._members.value_start(key)
        return filter_array(self.body, start, getattr(self._fields, key), unwanted)

    def original(self, index: int) -> bytes:
        """A message exactly as it came. `messages` has lone surrogates masked."""
        messages = self._members.arrays["messages"]
        return self.body[messages.starts[index] : messages.item_end(index)]

    def splice(self, history: Sequence[Piece] | None, fields: Mapping[str, Chunks | None]) -> bytes:
        """The body with another history and some fields set or removed; the rest as it was."""
        if history is not None:
            messages = self._members.arrays["messages"].rebuild(self.body, history)
            fields = {**fields, "messages": messages}
        return b"".join(self._members.edit(self.body, fields))


def decode_declarations(declared: bytes) -> Declarations:
    return decode(_DECLARATIONS, declared)


def split(body: bytes) -> ChatRequest:
    """Validate `body` as JSON and find its parts, leaving the messages undecoded."""
    # No value is shorter than two bytes, so most bodies needn't be scanned for this.
    if len(body) > 2 * MAX_JSON_VALUES and sum(map(body.count, b",[{")) > MAX_JSON_VALUES:
        raise UnreadableRequestError("too_large", f"over {MAX_JSON_VALUES:,} commas and brackets")
    readable = body
    try:
        fields = decode(_FIELDS, body)
    except UnreadableRequestError:
        readable = mask_lone_surrogates(body)
        fields = decode(_FIELDS, readable)
    try:
        members = locate_members(readable, msgspec.structs.asdict(fields))
    except RecursionError:
        raise UnreadableRequestError("too_deep", "JSON is nested too deeply") from None
    return ChatRequest(body, decode(_MODEL, fields.model) or "", fields.messages, fields, members)

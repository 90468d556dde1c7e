"""A chat request split into raw messages and the few fields that decide a fit."""

from array import array
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from operator import attrgetter, concat
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from middleout.cache import Cache
from middleout.chat.decoding import ANY, decode, mask_lone_surrogates
from middleout.chat.errors import UnreadableRequestError
from middleout.chat.layout import Chunks, Container, Members, Piece, locate_members
from middleout.chat.segments import SEGMENT_BYTES, Segment, Segments
from middleout.chat.texts import filter_array

MAX_JSON_VALUES = 3_000_000
"""Each value can become a Python object, so this bounds memory where the body's size doesn't."""

_ABSENT = Raw(b"null")


class _Fields(Struct, gc=False):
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


class Declarations(Struct, gc=False):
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


class ChatRequest(Struct):
    body: bytes
    model: str
    history: Container
    """Where the messages lie in `body`."""
    _outline: bytes
    """What was parsed: the body, less any messages that its segments had already located."""
    _fields: _Fields
    _members: Members
    _segments: Sequence[Segment] = ()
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
        return self._outline[start : start + len(raw)]

    def without_entries(self, key: str, unwanted: Callable[[Any], bool]) -> Chunks | None:
        """A top-level array less some entries; None if that leaves it empty."""
        if all(map(unwanted, self.entries(key))):
            return None
        start = self._members.value_start(key)
        return filter_array(self._outline, start, getattr(self._fields, key), unwanted)

    def message(self, index: int) -> bytes:
        """A message exactly as it came."""
        start = self.history.starts[index]
        return self.body[start : start + self.history.lengths[index]]

    def message_keys(self, salt: bytes) -> list[int]:
        """hash() is SipHash. Under a secret salt, clients can neither predict nor collide it."""
        keys: list[int] = []
        for segment in self._segments:
            if not (kept := segment.keys) or kept[0] != salt:
                indices = range(len(keys), len(keys) + len(segment.starts))
                kept = segment.keys = salt, array("q", _hashes(salt, map(self.message, indices)))
            keys += kept[1]
        parsed = self._fields.messages
        keys += _hashes(salt, parsed[len(keys) + len(parsed) - len(self.history.starts) :])
        return keys

    def splice(self, history: Sequence[Piece] | None, fields: Mapping[str, Chunks | None]) -> bytes:
        """The body with another history and some fields set or removed; the rest as it was."""
        messages: Chunks = [memoryview(self.body)[self.history.start : self.history.end]]
        if history is not None:
            messages = self.history.rebuild(self.body, history)
        return b"".join(self._members.edit(self._outline, {**fields, "messages": messages}))


def _hashes(salt: bytes, messages: Iterable[Any]) -> Iterator[int]:
    return map(hash, map(concat, repeat(salt), messages))


def decode_declarations(declared: bytes) -> Declarations:
    return decode(_DECLARATIONS, declared)


def split(body: bytes, seen: Cache[Segment] | None = None, tenant: str = "") -> ChatRequest:
    """Validate `body` as JSON and find its parts, leaving the messages undecoded."""
    # No value is shorter than two bytes, so most bodies needn't be scanned for this.
    if len(body) > 2 * MAX_JSON_VALUES and sum(map(body.count, b",[{")) > MAX_JSON_VALUES:
        raise UnreadableRequestError("too_large", f"over {MAX_JSON_VALUES:,} commas and brackets")
    if seen is None or len(body) < SEGMENT_BYTES:
        return _parse(body)
    segments = Segments(body, seen, tenant)
    starts, lengths = segments.located()
    request = _parse_after(body, starts, lengths) if starts else _parse(body)
    segments.learn(request.history)
    request._segments = segments.known
    return request


def _parse_after(body: bytes, starts: "array[int]", lengths: "array[int]") -> ChatRequest:
    """Parse all but the messages that are known to lie at `starts`, and add the rest to those."""
    try:
        # The last of them stays, in the first one's place, so that the commas still add up.
        request = _parse(body[: starts[0]] + memoryview(body)[starts[-1] :])
    except UnreadableRequestError:
        return _parse(body)  # for an error with the real body's offsets
    parsed, gap = request.history, starts[-1] - starts[0]
    starts.extend([start + gap for start in parsed.starts[1:]])
    lengths.extend(parsed.lengths[1:])
    request.body, request.history = body, Container(parsed.start, parsed.end + gap, starts, lengths)
    return request


def _parse(body: bytes) -> ChatRequest:
    readable = body
    try:
        fields = decode(_FIELDS, body)
    except UnreadableRequestError:
        # Many backends skip a byte order mark. Blanks in its place keep every offset.
        readable = mask_lone_surrogates(body).removeprefix(BOM_UTF8).rjust(len(body))
        fields = decode(_FIELDS, readable)
    try:
        members = locate_members(readable, msgspec.structs.asdict(fields))
    except RecursionError:
        raise UnreadableRequestError("too_deep", "JSON is nested too deeply") from None
    model = decode(_MODEL, fields.model) or ""
    request = ChatRequest(body, model, members.arrays["messages"], body, fields, members)
    if readable is not body:  # messages that differ only under the mask need keys of their own
        fields.messages = [Raw(request.message(i)) for i in range(len(fields.messages))]
    return request

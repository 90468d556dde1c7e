"""Edit a message's or a tool's JSON in place, leaving every other byte of it alone."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from middleout.chat.decoding import ANY, ITEMS, MEMBERS, decode, mask_lone_surrogates
from middleout.chat.layout import Chunks, Members, NewItem, Piece, locate_items, locate_members
from middleout.chat.message import text_of

_STRING = msgspec.json.Decoder(str)
# Runs of whole characters: no escape, surrogate pair or UTF-8 sequence is split.
_CHARACTERS = re.compile(
    rb"(?:[^\\\x80-\xff]++|[\xc0-\xdf].|[\xe0-\xef]..|[\xf0-\xff]..."
    rb"|\\[^u]|\\u(?![dD][89abAB])....|\\u[dD][89abAB].{8})*+",
    re.DOTALL,
)


class RawMessage:
    def __init__(self, original: bytes) -> None:
        self.original = original
        self._readable = mask_lone_surrogates(original)
        self._values, self._members = _object(self._readable)

    def text_spans(self) -> list[slice]:
        """Where each text of the content lies, between its quotes."""
        content = self._values.get("content")
        if content is None:
            return []
        start = self._members.value_start("content")
        if self._readable.startswith(b'"', start):
            return [slice(start + 1, start + len(content) - 1)]
        if not self._readable.startswith(b"[", start):
            return []
        parts, spans = ITEMS.decode(content), []
        for part, at in zip(parts, locate_items(self._readable, start, parts).starts, strict=True):
            value = decode(ANY, part)
            if isinstance(value, str):
                spans.append(slice(at + 1, at + len(part) - 1))
            elif text_of(value) is not None:
                fields, members = _object(bytes(part))
                at += members.value_start("text")
                spans.append(slice(at + 1, at + len(fields["text"]) - 1))
        return spans

    def text(self, span: slice) -> str:
        return decode(_STRING, b'"%s"' % self._readable[span])

    def with_content(self, content: bytes) -> bytes:
        return b"".join(self._members.edit(self.original, {"content": [content]}))

    def boundary(self, start: int, limit: int) -> int:
        """The last place from `start` to `limit` at which a text can be cut."""
        characters = _CHARACTERS.match(self._readable, start, limit)
        return characters.end() if characters else start

    def with_texts(self, changes: Mapping[int, str]) -> bytes:
        """The message with new text at some places of its `Message.texts`."""
        spans = self.text_spans()
        return self.with_spans([(spans[place], changes[place]) for place in sorted(changes)])

    def with_spans(self, changes: list[tuple[slice, str]]) -> bytes:
        """The message with each span, in order, holding new text."""
        chunks, position = [], 0
        for span, text in changes:
            chunks += [self.original[position : span.start], msgspec.json.encode(text)[1:-1]]
            position = span.stop
        return b"".join([*chunks, self.original[position:]])

    def without(
        self, unwanted: Callable[[Any], bool], emptied: Mapping[str, bytes | None]
    ) -> bytes:
        """The message less some entries of its arrays.

        `emptied` names the arrays, and what each becomes if nothing is left; None removes it.
        """
        edits: dict[str, Chunks | None] = {}
        for key, empty in emptied.items():
            is_array = bytes(self._values.get(key, b"")).startswith(b"[")
            if is_array and any(map(unwanted, decode(ANY, self._values[key]))):
                start = self._members.value_start(key)
                rest = filter_array(self.original, start, self._values[key], unwanted)
                edits[key] = rest or ([empty] if empty else None)
        return b"".join(self._members.edit(self.original, edits)) if edits else self.original


class RawTools:
    """A request's `tools`, whose descriptions can be edited in place."""

    def __init__(self, original: bytes) -> None:
        self._original = original
        self._readable = mask_lone_surrogates(original)
        self._tools = decode(ITEMS, self._readable) if original.startswith(b"[") else []

    def functions(self) -> Iterator[tuple[int, str, str]]:
        """Each function's index, name and description."""
        for index, raw in enumerate(self._tools):
            match decode(ANY, raw):
                case {"function": {"name": str(name), **rest}}:
                    description = rest.get("description")
                    yield index, name, description if isinstance(description, str) else ""

    def with_descriptions(self, changes: Mapping[int, str]) -> bytes:
        array, pieces = locate_items(self._readable, 0, self._tools), list[Piece]()
        for index, raw in enumerate(self._tools):
            tool = self._original[array.starts[index] : array.item_end(index)]
            if index in changes:
                values, members = _object(bytes(raw))
                start = members.value_start("function")
                function = tool[start : start + len(values["function"])]
                edit: dict[str, Chunks] = {"description": [msgspec.json.encode(changes[index])]}
                described = _object(bytes(values["function"]))[1].edit(function, edit)
                tool = b"".join(members.edit(tool, {"function": described}))
            pieces.append(NewItem(index, [tool]))
        return b"".join(array.rebuild(self._original, pieces))


def filter_array(
    source: bytes, start: int, array: Raw, unwanted: Callable[[Any], bool]
) -> Chunks | None:
    """The array at `start` less some entries; None if that leaves it empty."""
    readable = bytes(array)
    items = ITEMS.decode(readable)
    kept = [range(i, i + 1) for i, item in enumerate(items) if not unwanted(decode(ANY, item))]
    if not kept:
        return None
    return locate_items(readable, 0, items).rebuild(source[start : start + len(array)], kept)


def _object(source: bytes) -> tuple[dict[str, Raw], Members]:
    values = decode(MEMBERS, source)
    return values, locate_members(source, {k: v for k, v in values.items() if k.isascii()})

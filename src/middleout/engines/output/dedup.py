"""`session-dedup`: replace a run of lines that the model has already been shown by a reference.

A reference quotes the start of the run's first line, and means the nearest such line above. That
needs no message numbers, and holds whatever is dropped from before the cell.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta

from middleout.chat.decoding import as_json
from middleout.engines.context import Context, Kind
from middleout.engines.contract import Engine, EngineSettings
from middleout.engines.envelope import unwrap
from middleout.engines.exact import must_stay_exact, quotes_files
from middleout.engines.formats import is_data, minify_json
from middleout.engines.marker import left_out

_SHORTEST_ANCHOR = 12  # a line such as `}` names no place
_LONGEST_ANCHOR = 80
_NOTE = "same as above, from the nearest line that starts"
_REFERENCE = re.compile(rf"\[([1-9][0-9]{{0,8}}) lines? left out: {_NOTE} `(.*)`\]")


class DedupSettings(EngineSettings, frozen=True):
    min_chars: Annotated[
        int, Meta(ge=300, le=10_000, description="The shortest repeat that is replaced.")
    ] = 400


class SessionDedup(Engine[DedupSettings]):
    id = "session-dedup"
    takes = Kind.OUTPUT
    Settings = DedupSettings

    def run(self, text: str, context: Context) -> str:
        return self.run_cell([(text, context)])[0] or text

    def run_cell(self, outputs: Iterable[tuple[str, Context]]) -> list[str | None]:
        """For each output of one grid cell, in order, its replacement or None.

        File reads are referred to but never replaced: an agent reads a file again when it is
        about to edit it, and needs the text in front of it.
        """
        shown = _Shown(self.settings.min_chars)
        results = []
        for text, context in outputs:
            show = partial(shown.add, exact=not self.may_replace(text, context))
            result = unwrap(text).map(show).text
            results.append(None if result == text else result)
        return results

    def undo(self, texts: Iterable[str], most_chars: int) -> list[str]:
        """What `run_cell` was given, from what it gave. At most `most_chars` are put back."""
        shown = _Shown(self.settings.min_chars, most_chars)
        return [unwrap(text).map(shown.spell_out).text for text in texts]

    def has_reference(self, data: bytes) -> bool:
        return _NOTE.encode() in data

    def may_replace(self, text: str, context: Context) -> bool:
        if not self.settings.min_chars <= len(text) <= self.max_chars:
            return False
        return not (must_stay_exact(unwrap(text).content, context) or quotes_files(text, context))

    def signatures(self, text: str) -> list[int]:
        """A hash for each place that could be referred to. With none shared, nothing repeats."""
        found, least = [], self.settings.min_chars
        for body in unwrap(text).bodies:
            start, lines = 0, body + "\n"
            for line in body.split("\n"):
                if len(line) >= _SHORTEST_ANCHOR and start + least <= len(lines):
                    found.append(hash(lines[start : start + least]))
                start += len(line) + 1
        return found


class _Shown:
    """Every line that the model sees in full. Only these can be referred to."""

    def __init__(self, min_chars: int, room: int = 0) -> None:
        self._min_chars = min_chars
        self._room = room
        self._lines: list[str | None] = []  # None ends a run: a text ended, or has a reference
        self._nearest: dict[str, int] = {}

    def add(self, text: str, exact: bool) -> str:
        lines = text.split("\n")
        data = not exact and is_data(text)
        result = []
        i = 0
        while i < len(lines):
            place = None if exact or (data and i) else self._nearest.get(_anchor(lines[i]))
            length = 0 if place is None else self._repeat_length(lines, i, place)
            if data and length == len(lines):
                self._lines.append(None)
                return as_json(_reference(lines))  # JSON stays valid
            if length and not data:
                result.append(_reference(lines[i : i + length]))
                self._lines.append(None)
                i += length
                continue
            self._show(lines[i])
            result.append(lines[i])
            i += 1
        self._lines.append(None)
        return "\n".join(result)

    def spell_out(self, text: str) -> str:
        """The reverse of `add`."""
        is_quoted = text.startswith('"[') and _NOTE in text and minify_json(text) == text
        result = []
        for line in text.split("\n"):
            if repeat := self._referred_to(msgspec.json.decode(line) if is_quoted else line):
                self._lines.append(None)
            else:
                self._show(line)
            result += repeat or [line]
        self._lines.append(None)
        return "\n".join(result)

    def _show(self, line: str) -> None:
        if len(anchor := _anchor(line)) >= _SHORTEST_ANCHOR:
            self._nearest[anchor] = len(self._lines)
        self._lines.append(line)

    def _referred_to(self, line: str) -> list[str]:
        reference = _REFERENCE.fullmatch(line)
        if not reference or self._room <= 0 or (place := self._nearest.get(reference[2])) is None:
            return []
        run = self._lines[place : place + int(reference[1])]
        lines = [each for each in run if each is not None]
        self._room -= len(run) + sum(map(len, lines))
        return lines if len(lines) == int(reference[1]) and self._room >= 0 else []

    def _repeat_length(self, lines: list[str], start: int, place: int) -> int:
        """How many lines from `start` repeat those from `place`; 0 if too few to replace."""
        most = min(len(lines) - start, len(self._lines) - place)
        length = chars = 0
        while length < most and lines[start + length] == self._lines[place + length]:
            chars += len(lines[start + length]) + 1
            length += 1
        return length if chars >= self._min_chars else 0


def _anchor(line: str) -> str:
    return line.strip()[:_LONGEST_ANCHOR]


def _reference(lines: list[str]) -> str:
    return left_out(len(lines), "line", f"{_NOTE} `{_anchor(lines[0])}`")

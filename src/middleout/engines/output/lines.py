"""Choose the lines of a text that matter, and mark the gaps. `rtk` and `aging` share this."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from middleout.engines.marker import left_out
from middleout.engines.output.filter_file import Keep
from middleout.engines.patterns import MatchAll, any_of, compile_set, to_bytes, to_text

_DROP = 0  # the index of the drop patterns in the set; the keep rules follow
_DIGITS = b"0123456789"
_QUOTED_OR_PATH = re.compile(rb""""[^"]*+"|'[^']*+'|`[^`]*+`|/[\w./-]*+""")
_SHORTEST_FOLD = 5
_MARKER_CHARS = 24  # a smaller gap costs more to mark than to keep
_KEPT_LINE_ALLOWANCE = 4  # times `max_line_chars`, for a line that a keep rule matches


@dataclass(frozen=True)
class LineRules:
    drop: Sequence[str] = ()
    fold: bool = False
    keep: Sequence[Keep] = ()
    head: int | None = None
    tail: int | None = None
    whole_up_to: int = 0
    max_line_chars: int | None = None

    @cached_property
    def match(self) -> MatchAll:
        return compile_set(map(any_of, [self.drop, *(rule.match for rule in self.keep)]))

    def apply(self, lines: list[bytes]) -> tuple[list[bytes], int]:
        """What is left, markers included, and how many lines were chosen."""
        matches = list(map(self.match, lines))
        chosen = [i for i, found in enumerate(matches) if not found or _DROP not in found]
        if self.fold:
            chosen = list(_without_repeats(chosen, lines, matches))
        selective = self.keep or self.head is not None or self.tail is not None
        if selective and len(chosen) > self.whole_up_to:
            chosen = self._select(chosen, lines, matches)

        result: list[bytes] = []
        previous = -1
        for i in chosen:
            if i > previous + 1:
                result += _gap(lines[previous + 1 : i])
            line, previous = lines[i], i
            if self.max_line_chars and len(line) > self.max_line_chars:
                allowance = _KEPT_LINE_ALLOWANCE if matches[i] else 1
                line = _shorten(line, self.max_line_chars * allowance)
            result.append(line)
        return result + _gap(lines[previous + 1 :]), len(chosen)

    def _select(
        self, candidates: list[int], lines: list[bytes], matches: list[list[int] | None]
    ) -> list[int]:
        """The head, the tail, and what the keep rules match. Context skips dropped lines."""
        hits: list[list[int]] = [[] for _ in self.keep]
        for place, i in enumerate(candidates):
            for index in matches[i] or ():
                hits[index - 1].append(place)

        total = len(candidates)
        wanted = {
            *range(min(total, self.head or 0)),
            *range(max(0, total - (self.tail or 0)), total),
        }
        for rule, places in zip(self.keep, hits, strict=True):
            if rule.limit and len(places) > rule.limit:
                places = _thin(places, [lines[candidates[p]] for p in places], rule.limit)
            covered = 0
            for place in places:
                start, covered = max(covered, place - rule.before), place + rule.after + 1
                wanted.update(range(start, min(covered, total)))
        return [candidates[place] for place in sorted(wanted)]


def split_lines(text: str) -> list[bytes]:
    return to_bytes(text.removesuffix("\n")).split(b"\n")


def join_lines(lines: list[bytes], like: str) -> str:
    """The text of `lines`, which ends in a newline if `like` does."""
    return to_text(b"\n".join(lines)) + "\n" * like.endswith("\n")


def _without_repeats(
    candidates: list[int], lines: list[bytes], matches: list[list[int] | None]
) -> Iterator[int]:
    """Of each run of like lines, the first and the last. In a kept line, numbers matter too."""
    shapes = (lines[i] if matches[i] else lines[i].translate(None, _DIGITS) for i in candidates)
    start = 0
    for _, run in groupby(shapes):
        end = start + len(list(run))
        if end - start >= _SHORTEST_FOLD:
            yield from (candidates[start], candidates[end - 1])
        else:
            yield from candidates[start:end]
        start = end


def _thin(places: list[int], lines: list[bytes], limit: int) -> list[int]:
    """At most `limit` places: the earliest, the last, and the first of each kind of line."""
    first_of_kind: dict[bytes, int] = {}
    for place, line in zip(places, lines, strict=True):
        first_of_kind.setdefault(_QUOTED_OR_PATH.sub(b"", line.translate(None, _DIGITS)), place)
    kept = sorted({*places[: limit // 4], *first_of_kind.values(), places[-1]})
    if len(kept) > limit:
        del kept[(limit + 1) // 2 : len(kept) - limit // 2]
    return kept


def _gap(lines: list[bytes]) -> list[bytes]:
    if sum(map(len, lines)) + len(lines) <= _MARKER_CHARS:
        return lines
    return [left_out(len(lines), "line").encode()]


def _shorten(line: bytes, limit: int) -> bytes:
    text = to_text(line)
    excess = len(text) - limit
    if excess <= _MARKER_CHARS * 2:
        return line
    start = limit * 3 // 4
    return to_bytes(text[:start] + left_out(excess, "character") + text[start + excess :])

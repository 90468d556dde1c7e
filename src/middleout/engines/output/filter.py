"""An `rtk` filter, ready to run."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from middleout.engines.marker import left_out
from middleout.engines.output.filter_file import FilterFile, Replace
from middleout.engines.output.lines import LineRules, join_lines, split_lines
from middleout.engines.output.terminal import strip_escapes
from middleout.engines.patterns import Pattern, any_of, compile_pattern, compile_set, to_bytes

# One search is linear, but one search for each of a line's characters would not be.
_MOST_REPLACEMENTS_IN_LINE = 32


class Filter:
    def __init__(self, name: str, file: FilterFile) -> None:
        """`file` already holds what it inherits."""
        self.name = name
        self.file = file
        self._commands = compile_set([any_of(file.commands)])
        self._detect = _multiline(file.detect)
        self._replacements = [_Replacement(rule) for rule in file.replace]
        self._shortcuts = [
            (_multiline([rule.match]), _multiline(rule.unless), rule.text) for rule in file.shortcut
        ]
        self._group_by = compile_pattern(file.group_by) if file.group_by else None
        self._lines = LineRules(
            drop=file.drop,
            fold=bool(file.fold),
            keep=file.keep,
            head=file.head,
            tail=file.tail,
            whole_up_to=file.whole_up_to or 0,
            max_line_chars=file.max_line_chars,
        )

    def matches_command(self, program_lines: Sequence[bytes]) -> bool:
        return any(map(self._commands, program_lines))

    def matches_text(self, text: bytes) -> bool:
        return bool(self.file.detect and self._detect.search(text))

    def apply(self, text: str) -> str:
        lines = split_lines(text if self.file.strip_ansi is False else strip_escapes(text))
        notes = [note for rule in self._replacements if (note := rule.apply(lines))]
        if summary := self._shortcut(lines):
            return _instead_of(lines, summary, like=text)
        kept, chosen = self._lines.apply(lines)
        if self.file.if_empty and not chosen:
            return _instead_of(lines, self.file.if_empty, like=text)
        if self._group_by:
            kept = list(_grouped(kept, self._group_by))
        return join_lines(notes + kept, like=text)

    def _shortcut(self, lines: list[bytes]) -> str | None:
        whole = b"\n".join(lines) if self._shortcuts else b""
        for match, unless, summary in self._shortcuts:
            if match.search(whole) and not unless.search(whole):
                return summary
        return None


class _Replacement:
    def __init__(self, rule: Replace) -> None:
        self._pattern = compile_pattern(rule.match)
        self._is_in = compile_set([rule.match])  # says yes or no, at a fraction of the cost
        self._text = rule.text.encode()
        self._has_groups = b"\\" in self._text
        self._removes = rule.removes

    def apply(self, lines: list[bytes]) -> bytes | None:
        """Change `lines` in place, and return the marker for what they lost."""
        count = 0
        for i in [i for i, found in enumerate(map(self._is_in, lines)) if found]:
            line, done = lines[i], 0
            parts: list[bytes] = []
            for match in islice(self._pattern.finditer(line), _MOST_REPLACEMENTS_IN_LINE):
                start, end = match.span()
                text = match.expand(self._text) if self._has_groups else self._text
                parts += line[done:start], text
                done = end
                count += 1
            lines[i] = b"".join(parts) + line[done:]
        return left_out(count, self._removes).encode() if count and self._removes else None


def _multiline(patterns: Sequence[str]) -> Pattern:
    return compile_pattern(f"(?m){any_of(patterns)}")


def _instead_of(lines: list[bytes], summary: str, like: str) -> str:
    return join_lines([to_bytes(left_out(len(lines), "line", summary))], like)


def _grouped(lines: list[bytes], pattern: Pattern) -> Iterator[bytes]:
    """Say once the start that neighbouring lines share, and indent the rest of each under it."""

    def start_of(line: bytes) -> bytes:
        match = pattern.match(line)
        return line[: max(0, match.end(min(1, pattern.groups)))] if match else b""

    for start, neighbours in groupby(lines, start_of):
        group = list(neighbours)
        if start and len(group) > 1:
            yield start
            yield from (b" " + line[len(start) :] for line in group)
        else:
            yield from group

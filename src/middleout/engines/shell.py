"""Read a shell command well enough to tell which programs wrote its output."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_HEREDOC = re.compile(r"""(?<!<)<<-?[ ]?["']?(\w+)["']?(.*)(?s:.*?)(?:\n\t*\1$|\Z)""", re.M)
_TOKEN = re.compile(
    r"""\#.* | (?P<operator> &&|\|\||\|&?|[;\n()`] ) | (?P<redirect> [0-9&]?>>?&?[0-9]? )
      | (?P<word> (?: [^\s;&|()`>"'\\]+ | \\. | "(?:[^"\\]|\\(?s:.))*+"? | '[^']*+'? )++ )""",
    re.X,
)
# Words that come before the program that does the work.
_PREFIX = re.compile(
    r"""(?: (?: \w+=\S* | sudo | time | env | nice | nohup | command | exec | timeout | npx | bunx
              | if | then | else | do | [{!] | -\S+ | \d+[smh]?
              | (?:uv|poetry|pipenv|pdm|hatch|pixi)[ ]run | (?:pnpm|bundle)[ ]exec
              | \S*python[\d.]*[ ]-m ) [ ] )*+ (?:\S*/)?""",
    re.X,
)
_SUBSHELL = re.compile(
    r"(?:ba|z|da)?sh (?:-\w+ )*?-\w*c "
    r"|(?i:(?:powershell|pwsh|cmd)(?:\.exe)? (?:\S+ ){0,8}?[-/]c(?:ommand)? )"
)
_DEEPEST_SUBSHELL = 3

_PRINTER = (
    r"(?:(?:[bgx]?z|zstd)?cat|bat|tac|nl|head|tail|less|more|awk|cut|sed(?![ ]-i)|xxd|od|hexdump"
    r"|type|(?i:Get-Content))"
)
_READS_FILE = re.compile(
    rf"""(?: {_PRINTER} | open | goto | scroll_up | scroll_down | edit | create | str_replace_editor
           | git [ ] (?:\S+[ ])*? (?: blame | cat-file | show [ ] (?:-\S+[ ])* [^\s-]*:\S+ )
           | (?:xargs|find|ssh|docker|podman|kubectl) [ ] (?:\S+[ ])*? {_PRINTER}
         ) (?:[ ]|\Z)""",
    re.X,
)


class Program(NamedTuple):
    line: str  # from the program's bare name on, unquoted: `pytest -q tests`
    piped: bool  # it reads another program's output
    redirected: bool  # its output goes to a file

    @property
    def prints_file(self) -> bool:
        from_pipe = self.piped and not self.line.startswith("xargs ")
        return not (self.redirected or from_pipe) and bool(_READS_FILE.match(self.line))


@lru_cache(maxsize=4)  # each engine in a pipeline asks in turn
def programs(command: str, depth: int = 0) -> tuple[Program, ...]:
    found: list[Program] = []
    for words, piped, redirected in _simple_commands(command):
        line = _PREFIX.sub("", " ".join(words), count=1)
        if (shell := _SUBSHELL.match(line)) and depth < _DEEPEST_SUBSHELL:
            found += programs(line[shell.end() :], depth + 1)
        else:
            found.append(Program(line, piped, redirected))
    return tuple(found)


def _simple_commands(command: str) -> Iterator[tuple[list[str], bool, bool]]:
    words: list[str] = []
    piped = redirected = False
    script = _HEREDOC.sub(r"\2", command) if "<<" in command else command
    for token in _TOKEN.finditer(script.replace("\\\n", " ") + "\n"):
        if token.lastgroup == "word":
            word = token[0]
            words.append(word[1:-1] if word[0] in "\"'" and word[0] == word[-1] else word)
        elif token.lastgroup == "redirect":
            redirected |= token[0].lstrip("1&") in (">", ">>")
        elif token.lastgroup == "operator" and words:
            yield words, piped, redirected
            words, piped, redirected = [], token[0] in ("|", "|&"), False
    if words:  # an unclosed quote took the last newline
        yield words, piped, redirected

"""Find the parts of prose that no engine may reword."""

import re
from collections.abc import Iterable
from itertools import chain

from middleout.engines.prose.pack import Pack

Span = tuple[int, int]

# Each branch starts with a literal, which lets the scan skip ahead, and each either always
# succeeds or gives up within a line. Whatever is left unclosed is protected, not exposed.
_VERBATIM = re.compile(
    r"""
      `(?: (`{2,8}+) (?s:.*?) (?:`\1|\Z) | ` .*? (?:``|$) | [^`\n]*+ `? )
    | ~~~ (?s:.*?) (?:~~~|\Z)
    | <(?P<tag>[A-Za-z][\w:-]{0,40}+) (?:\s[^<>]{0,400}+)? (?: (?<=/)> | /> |
          >(?s:.*?) (?:</(?P=tag)>|\Z) )
    | " (?:[^"\n]++|\n(?!\n))*+ "?
    | ' (?<!\w') (?:[^'\n]|'(?=\w)){1,300}+ '
    | ‘ (?:[^‘’\n]|’(?=\w)){1,300}+ ’
    | “ [^”\n]*+ | „ [^“”\n]*+ [“”]? | « [^»\n]*+ | 「 [^」\n]*+ | 『 [^』\n]*+
    | \n (?: [ ]{4} | \t | [>$] | // | (?:def|class|import|from|for|if|elif|while|return)[ ]
             (?=.*[:)]$) ) .*
    | \n (?: [^\n=`"<]*+ = .* | [^\n`<]*+ (?<=[;{}]) $ )
    """,
    re.VERBOSE | re.MULTILINE,
)
# URLs, paths, numbers and identifiers.
_LITERAL = re.compile(r"(?<![!-~])(?=[!-~]*?(?:[\d/\\_@=<>]|\w\.\w|[a-z][A-Z]))[!-~]++")


def verbatim_spans(text: str) -> list[Span]:
    """Code, quotations and tagged blocks, in order."""
    return _spans(_VERBATIM, text)


def protected_spans(text: str, pack: Pack | None = None) -> list[Span]:
    """Those, with literals and the pack's negations, doubts and conditions: sorted and disjoint.

    This is for engines that may drop any word. A pack's rules need only `verbatim_spans`: they
    match whole listed words, and step over the protected ones as they go.
    """
    words = _spans(pack.protected, text) if pack else []
    return _merged(chain(verbatim_spans(text), _spans(_LITERAL, text), words))


def _spans(pattern: re.Pattern[str], text: str) -> list[Span]:
    # The added newline lets a pattern find the first line or word as it finds the others.
    return [(max(0, m.start() - 1), m.end() - 1) for m in pattern.finditer("\n" + text)]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged

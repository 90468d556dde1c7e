"""Find what a reader can't guess from its context if one character is misread."""

import re

_RUN = re.compile(r"(?:[\w./\\:@%+=?&#~$-]|(?<=\d),(?=\d))++")
_EXACT = re.compile(r"[\d_]|\w[.@]\w|[/\\]\w|\w/|^[a-fA-F]{7,}$")


def identifiers(text: str) -> list[str]:
    """Paths, URLs, hashes, numbers and snake_case names: each once, in order."""
    runs = (run.rstrip(".:?").lstrip(":") for run in _RUN.findall(text))
    return list(dict.fromkeys(filter(_EXACT.search, runs)))

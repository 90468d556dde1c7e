"""Reduce a stream meant for a terminal to what would be left on the screen."""

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])"
)
_COLOUR_IN_CARETS = re.compile(r"\^\[\[[0-9;]*+m")  # as `cat -v` and `gh` write escapes
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_COMPLAINT = re.compile(r"(?i)error|fail|fatal|warn|denied|exception")
_DIGITS = re.compile(r"[\W\d]+")


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def final_screen(text: str) -> str:
    """Without escape codes, and with only the last drawing of each redrawn line."""
    if "\x1b" in text:
        text = strip_escapes(_TO_LINE_START.sub("\r", text))
    if "^[[" in text:
        text = _COLOUR_IN_CARETS.sub("", text)
    if "\r" not in text:
        return text
    return "\n".join(map(_last_drawing, text.split("\n")))


def _last_drawing(line: str) -> str:
    """A complaint stays, even if the screen showed it only for a moment."""
    *earlier, last = line.rstrip("\r").split("\r")
    complaints = {_DIGITS.sub("", drawn): drawn for drawn in earlier if _COMPLAINT.search(drawn)}
    complaints.pop(_DIGITS.sub("", last) if complaints else "", None)  # a count of failures
    return "\n".join([*complaints.values(), last])

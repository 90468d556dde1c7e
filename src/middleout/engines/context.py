"""What is known about a text, apart from the text."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    OUTPUT = "output"
    PROSE = "prose"


@dataclass(frozen=True, slots=True)
class Context:
    kind: Kind
    command: str | None = None
    tool: str | None = None

"""What is known about a text, apart from the text."""

from collections.abc import Callable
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
    keep: Callable[[str], str] | None = None
    """Offers a text to the store and gives its hash. None if the model couldn't fetch it back."""

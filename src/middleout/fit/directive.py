"""The client's opt-in, and its removal once it is spent."""

from middleout.chat.layout import Chunks
from middleout.chat.request import ChatRequest


def _is_directive(entry: object) -> bool:
    return isinstance(entry, str) and entry.isascii() and entry.lower() == "middle-out"


def is_requested(request: ChatRequest) -> bool:
    return any(map(_is_directive, request.entries("transforms")))


def spent(request: ChatRequest) -> dict[str, Chunks | None]:
    """The top-level fields as they are without the directive."""
    return {"transforms": request.without_entries("transforms", _is_directive)}

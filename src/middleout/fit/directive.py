"""The client's opt-in in the body, and its removal once it is spent."""

from collections.abc import Callable
from typing import Any

from middleout.chat.layout import Chunks
from middleout.chat.request import ChatRequest


def _is_transform(entry: Any) -> bool:
    return isinstance(entry, str) and entry.isascii() and entry.lower() == "middle-out"


def _is_plugin(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("id") == "context-compression"


_DIRECTIVES: dict[str, Callable[[Any], bool]] = {"transforms": _is_transform, "plugins": _is_plugin}


def wish(request: ChatRequest) -> bool | None:
    """True for an opt-in, False for an opt-out, and None if the body doesn't say."""
    if plugins := list(filter(_is_plugin, request.entries("plugins"))):
        return all(plugin.get("enabled") is not False for plugin in plugins)
    return any(map(_is_transform, request.entries("transforms"))) or None


def spent(request: ChatRequest) -> dict[str, Chunks | None]:
    """The fields that hold a directive, as they are without it."""
    return {
        key: request.without_entries(key, is_directive)
        for key, is_directive in _DIRECTIVES.items()
        if any(map(is_directive, request.entries(key)))
    }

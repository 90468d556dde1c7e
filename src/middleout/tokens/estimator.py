"""The one interface through which a request's tokens are estimated."""

import math
from abc import ABC, abstractmethod
from secrets import token_bytes

from middleout.chat.decoding import as_json
from middleout.chat.message import Message, Part, text_of
from middleout.chat.request import Declarations
from middleout.config.schema import ImageFormula
from middleout.tokens.media import media_tokens
from middleout.tokens.vocabulary import CountText


class Estimator(ABC):
    """A request costs its `preamble` plus the cost of each `message`, wherever that stands.

    That independence is what lets counts be cached by message.
    """

    most_per_byte: float = 1
    """No text message costs more than this for each byte of its JSON..."""
    most_framing: int = 16
    """...plus this."""

    def __init__(self, count: CountText, images: ImageFormula) -> None:
        self.count = count
        self._images = images
        self.salt = token_bytes(16)
        """Sets this estimator's cache keys apart, and keeps them unknown to clients."""

    @abstractmethod
    def message(self, message: Message) -> int:
        """The cost of a message with its framing; at least 1."""

    @abstractmethod
    def preamble(self, declared: Declarations, system: Message | None) -> int:
        """The cost of all but the messages. `system` is the first of them, if it has that role."""

    def ceiling(self, size: int, messages: int) -> int:
        """The most that text messages with `size` bytes of JSON can cost."""
        return math.ceil(size * self.most_per_byte) + messages * self.most_framing

    def _content(self, message: Message) -> int:
        content = message.content
        return self.count(content) if isinstance(content, str) else self._parts(content or [])

    def _parts(self, parts: list[Part]) -> int:
        return sum(map(self._part, parts))

    def _part(self, part: Part) -> int:
        text = text_of(part)
        if text is not None or isinstance(part, str):
            return self.count(text or "")
        media = media_tokens(part, self._images)
        return self.count(as_json(part)) if media is None else media

    def _schema(self, declared: Declarations) -> int:
        shape = declared.response_format
        has_schema = isinstance(shape, dict) and shape.keys() - {"type"}
        return self.count(as_json(shape)) if has_schema else 0

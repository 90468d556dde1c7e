"""How many tokens a request's input may take."""

from msgspec import Struct

from middleout.chat.request import ChatRequest
from middleout.limits.table import Model

OUTPUT_KEYS = "max_completion_tokens", "max_tokens"


class Budget(Struct):
    model: Model
    target: int
    usual: int
    """The target under the default reserve. What must hold still from turn to turn is based on
    this, because `max_tokens` may vary."""


def output_count(request: ChatRequest, key: str) -> int | None:
    value = request.value(key)
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole and value >= 0 else None  # llama.cpp's -1 means "no limit"


def output_reserve(request: ChatRequest, default: int) -> int:
    for key in OUTPUT_KEYS:
        if (count := output_count(request, key)) is not None:
            return count
    return default


def input_target(model: Model, reserve: int) -> int:
    target = model.context_window - reserve
    return min(target, model.max_input_tokens or target)

"""How many tokens a request's input may take."""

from middleout.chat.request import ChatRequest
from middleout.config.schema import ModelLimits


def output_reserve(request: ChatRequest, default: int) -> int:
    for key in ("max_completion_tokens", "max_tokens"):
        value = request.value(key)
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        if is_whole and value >= 0:  # llama.cpp's -1 means "no limit", which is no count
            return int(value)
    return default


def input_target(limits: ModelLimits, reserve: int) -> int:
    target = (limits.context_window or 0) - reserve
    return min(target, limits.max_input_tokens or target)

"""How OpenAI's chat models frame messages and tools."""

from typing import Any

from middleout.chat.decoding import as_json, as_text
from middleout.chat.message import Message, text_of
from middleout.chat.request import Declarations
from middleout.tokens.estimator import Estimator
from middleout.tokens.typescript import declare

_PER_MESSAGE = 3
_PER_NAME = 1
_REPLY = 3
_DECLARATIONS = 9
_SHARED_SYSTEM_MESSAGE = -4
_LEGACY_CALL = 3
_LEGACY_RESULT = -2
_NAMED_FUNCTION_CALL = 4
_NAMED_TOOL_CHOICE = 7
# No measurement covers these three, so they lean high.
_TOOL_CALL = 12
_PARALLEL_CALLS = 16
_TOOL_RESULT = 8

_ONE_TOKEN_ROLES = frozenset({"system", "developer", "user", "assistant", "tool", "function"})


class OpenAIEstimator(Estimator):
    def message(self, message: Message) -> int:
        role = message.role
        tokens = _PER_MESSAGE + (1 if role in _ONE_TOKEN_ROLES else self.count(role))
        tokens += self._content(message)
        for aside in message.asides:
            tokens += self.count(as_text(aside))
        if message.name:
            tokens += _PER_NAME + self.count(message.name)
        if message.function_call is not None:
            tokens += _LEGACY_CALL + self._call(message.function_call)
        if calls := message.tool_calls:
            tokens += sum(_TOOL_CALL + self._call(call.get("function", call)) for call in calls)
            tokens += _PARALLEL_CALLS if len(calls) > 1 else 0
        if role == "tool":
            return tokens + _TOOL_RESULT
        return tokens + _LEGACY_RESULT if role == "function" else tokens

    def preamble(self, declared: Declarations, system: Message | None) -> int:
        tokens = _REPLY + self._schema(declared)
        if declared.functions:
            tokens += _DECLARATIONS + self.count(declare(declared.functions, legacy=True))
            tokens += self._choice(declared.function_call, _NAMED_FUNCTION_CALL)
        if declared.tools:
            tokens += _DECLARATIONS + self._tools(declared.tools)
            tokens += self._choice(declared.tool_choice, _NAMED_TOOL_CHOICE)
        if system and (declared.functions or declared.tools):
            # The declarations join the system message after a newline, which may merge.
            ending = (text_of(system.parts[-1]) or "")[-64:] if system.parts else ""
            tokens += _SHARED_SYSTEM_MESSAGE + self.count(ending + "\n") - self.count(ending)
        return tokens

    def _call(self, function: Any) -> int:
        if isinstance(function, dict) and "name" in function:
            arguments = as_text(function.get("arguments", ""))
            return self.count(as_text(function["name"])) + self.count(arguments)
        return self.count(as_json(function))

    def _tools(self, tools: list[dict[str, Any]]) -> int:
        functions = [tool["function"] for tool in tools if isinstance(tool.get("function"), dict)]
        others = [as_json(tool) for tool in tools if not isinstance(tool.get("function"), dict)]
        return self.count(declare(functions, legacy=False)) + sum(map(self.count, others))

    def _choice(self, choice: Any, named: int) -> int:
        if isinstance(choice, dict):
            function = choice.get("function", choice)
            return named + self._call(function)
        return 0 if choice in (None, "auto") else 1

"""Made-up conversations for the dashboard. It never shows live traffic."""

import json
from typing import Any

_Message = dict[str, Any]
_TOWNS = "Whitby", "Staithes", "Runswick", "Saltburn", "Filey", "Ravenscar"


def samples() -> list[tuple[str, int, dict[str, Any]]]:
    """Each is a name, a window and a request."""
    histories = [
        ("A coding agent", 8192, _coding_agent()),
        ("A long chat", 2048, _long_chat()),
        ("A support agent with JSON tools", 4096, _support_agent()),
    ]
    fields = {"model": "gpt-4o", "transforms": ["middle-out"], "max_tokens": 512}
    return [(name, window, {**fields, "messages": history}) for name, window, history in histories]


def _said(role: str, content: str) -> _Message:
    return {"role": role, "content": content}


def _round(
    number: int, thought: str, tool: str, arguments: dict[str, str], output: str
) -> list[_Message]:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    answer = {**_said("tool", output), "tool_call_id": call["id"]}
    return [{**_said("assistant", thought), "tool_calls": [call]}, answer]


def _coding_agent() -> list[_Message]:
    history = [
        _said("system", "You are a careful coding agent. Run the tests after every change."),
        _said(
            "user",
            "Invoices round the tax wrongly when a discount applies. Find out why, and fix it.",
        ),
    ]
    for step in range(11):
        source = "\n\n".join(
            f"def tax_{step}_{n}(line, rate):\n    return round(line.net * rate, {n % 3})"
            for n in range(14)
        )
        passed = [
            f"tests/test_tax.py::test_rate_{step}_{n} \x1b[32mPASSED\x1b[0m    " for n in range(36)
        ]
        failure = f"E   assert 19.{step}9 == 19.{step}8\n1 failed, 36 passed in 0.4{step}s"
        log = "\n".join(
            [*passed, "tests/test_tax.py::test_discount \x1b[31mFAILED\x1b[0m", failure]
        )
        history += _round(
            2 * step,
            "I will read the next module.",
            "read_file",
            {"path": f"tax_{step}.py"},
            source,
        )
        history += _round(2 * step + 1, "Now the tests.", "bash", {"command": "pytest -v"}, log)
    return history


def _long_chat() -> list[_Message]:
    history = [
        _said("system", "You help to plan a walk along the coast."),
        _said("user", "We are two adults and a dog, and can't manage more than 12 miles a day."),
    ]
    for day in range(1, 31):
        town = _TOWNS[day % len(_TOWNS)]
        advice = (
            f"On day {day} you should really just aim for {town}, in order to beat the "
            f"tide. It is basically {6 + day % 6} miles, and the inn by the harbour takes dogs."
        )
        history += [
            _said("assistant", advice),
            _said("user", f"Good. And what about the day after {town}?"),
        ]
    return history


def _support_agent() -> list[_Message]:
    history = [_said("system", "You answer questions about orders. Look everything up.")]
    for month in range(1, 7):
        orders = [
            {
                "order_id": 7000 + 20 * month + n,
                "status": "shipped",
                "town": _TOWNS[n % 6],
                "total": 9.5 * n,
            }
            for n in range(1, 17)
        ]
        history.append(_said("user", f"Which of my orders shipped in month {month}?"))
        history += _round(
            month,
            "Let me look.",
            "list_orders",
            {"month": str(month)},
            json.dumps(orders, indent=2),
        )
        history.append(_said("assistant", "All 16 of them shipped."))
    return [*history, _said("user", "Which was the dearest?")]

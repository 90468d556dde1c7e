"""The `middle-out` rule, stated as plainly as it can be and with no care for speed."""

import json


def units_of(messages):
    units = []
    for message in messages:
        opener = units[-1][0] if units else {}
        calls = opener.get("tool_calls") or opener.get("function_call") is not None
        if message["role"] in ("tool", "function") and opener.get("role") == "assistant" and calls:
            units[-1].append(message)
        else:
            units.append([message])
    return units


def fit_slowly(request, target, count):
    """The request after the fit, or None if it is left alone."""

    def size(messages):
        return count(json.dumps({**request, "messages": messages}).encode())

    rest = list(request["messages"])
    pinned = []
    while rest and rest[0]["role"] in ("system", "developer"):
        pinned.append(rest.pop(0))
    units = units_of(rest)
    with_user = [i for i, unit in enumerate(units) if unit[0]["role"] == "user"]
    protected = with_user[-1] if with_user else len(units) - 1

    if size(request["messages"]) <= target:
        return None
    for dropped in range(1, protected + 1):
        kept = pinned + [message for unit in units[dropped:] for message in unit]
        if size(kept) <= target:
            others = [t for t in request["transforms"] if str(t).lower() != "middle-out"]
            fitted = {**request, "messages": kept, "transforms": others}
            return {key: value for key, value in fitted.items() if key != "transforms" or others}
    return None


def orphans(messages):
    return [unit for unit in units_of(messages) if unit[0]["role"] in ("tool", "function")]

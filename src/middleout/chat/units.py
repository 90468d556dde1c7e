"""The shape of a history, read from its role letters.

A unit is what may be dropped as one: a tool call with the results directly after it, or any
other message alone. Results belong to a call by position, because real clients reuse ids.
"""

import re

from middleout.chat.message import CALL, RESULT, SYSTEM, USER

_UNIT = re.compile(f"{CALL}{RESULT}*|.")


def leading_system_run(roles: str) -> int:
    return len(roles) - len(roles.lstrip(SYSTEM))


def unit_at(roles: str, index: int) -> range:
    """The unit that holds the message at `index`."""
    opener = len(roles[: index + 1].rstrip(RESULT)) - 1
    unit = _UNIT.match(roles, opener) if opener >= 0 and roles[opener] == CALL else None
    return range(*unit.span()) if unit else range(index, index + 1)


def current_turn(roles: str) -> int:
    """Where the last user message is or, without one, where the last unit starts."""
    last_user = roles.rfind(USER)
    return last_user if last_user >= 0 else unit_at(roles, len(roles) - 1).start


def units(roles: str, start: int, stop: int) -> list[range]:
    return [range(*unit.span()) for unit in _UNIT.finditer(roles, start, stop)]

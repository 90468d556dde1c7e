"""Who may use the admin API."""

import os
from hmac import compare_digest
from typing import Literal

Scope = Literal["read", "write"]
VARIABLES: dict[Scope, str] = {
    "write": "MIDDLEOUT_ADMIN_TOKEN",
    "read": "MIDDLEOUT_ADMIN_READ_TOKEN",
}


def _tokens() -> dict[Scope, str]:
    given = {scope: os.environ.get(variable, "").strip() for scope, variable in VARIABLES.items()}
    return {scope: token for scope, token in given.items() if token}


def is_api_on() -> bool:
    return bool(_tokens())


def scope_of(authorization: str) -> Scope | None:
    scheme, _, offered = authorization.partition(" ")
    for scope, token in _tokens().items():
        if compare_digest(offered.strip().encode(), token.encode()) and scheme.lower() == "bearer":
            return scope
    return None

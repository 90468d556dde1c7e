"""Credentials, which the config only points at. They are read at each use, so they can rotate."""

import os
from pathlib import Path

from middleout.config.schema import Credential
from middleout.config.validate import ConfigError


def from_environment(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        raise ConfigError(f"the environment variable {variable} is not set")
    return os.environ[variable].strip() if variable else None


def bearer_header(credential: Credential) -> dict[str, str]:
    if credential.api_key_file:
        key: str | None = Path(credential.api_key_file).read_text("utf-8-sig").strip()
    else:
        key = from_environment(credential.api_key_env)
    return {"authorization": f"Bearer {key}"} if key else {}

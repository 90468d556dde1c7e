"""Connect to Valkey or Redis so that a dead server costs a second, and no more."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from middleout.config.secrets import from_environment

_TIMEOUT_SECONDS = 1


def connect_redis(url: str, password_env: str | None) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        password=from_environment(password_env),
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )

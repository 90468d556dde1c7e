"""Serve an ASGI app on a thread of its own, so that it outlives a stuck event loop."""

import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from middleout.config.validate import ConfigError


def serve_in_background(app: ASGIApp, address: str, key: str) -> None:
    """`key` is the setting to blame if the address can't be used."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"{key}: can't use {address}: {error}") from None
    settings = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, ws="none"
    )
    threading.Thread(target=uvicorn.Server(settings).run, args=[[listener]], daemon=True).start()

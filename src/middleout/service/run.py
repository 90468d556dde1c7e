"""`serve`: one worker in this process, or a supervisor with several."""

import socket
from contextlib import suppress
from pathlib import Path

from starlette.applications import Starlette

from middleout.admin.health import health_routes
from middleout.admin.server import listen_on, serve_in_background
from middleout.config.validate import ConfigError
from middleout.service.supervisor import Supervisor
from middleout.service.worker import Worker


def serve(path: Path | None, workers: int) -> None:
    service = Supervisor(path, workers) if workers > 1 else Worker(path)
    listen = service.state.config.listen
    _refuse_if_taken(listen.grpc)
    serve_in_background(
        Starlette(routes=health_routes(service)), listen_on(listen.admin, "listen.admin")
    )
    service.run()


def _refuse_if_taken(address: str) -> None:
    """Workers would share a TCP port with a stranger, and gRPC would replace its Unix socket."""
    if not address.startswith("unix:"):
        listen_on(address, "listen.grpc").close()
        return
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.connect(address.removeprefix("unix:"))
        raise ConfigError(f"listen.grpc: can't use {address}; something is listening there")

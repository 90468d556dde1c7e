"""Health and metrics over HTTP, on threads of their own so that they outlive a stuck loop."""

import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest


class AdminServer(ThreadingHTTPServer):
    def __init__(
        self, address: str, registry: CollectorRegistry, why_unready: Callable[[], str | None]
    ) -> None:
        host, _, port = address.rpartition(":")
        self.address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        self.registry = registry
        self.why_unready = why_unready
        super().__init__((host.strip("[]"), int(port)), _Handler)
        threading.Thread(target=self.serve_forever, name="admin", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: AdminServer
    timeout = 10

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self._send(HTTPStatus.OK, generate_latest(self.server.registry))
            case "/readyz" if reason := self.server.why_unready():
                self._send(HTTPStatus.SERVICE_UNAVAILABLE, f"{reason}\n".encode())
            case "/healthz" | "/readyz":
                self._send(HTTPStatus.OK, b"ok\n")
            case _:
                self._send(HTTPStatus.NOT_FOUND, b"try /healthz, /readyz or /metrics\n")

    def _send(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes arrive every few seconds, and would drown the log."""

"""The endpoints that need no token: health and metrics."""

from collections.abc import Iterable
from typing import Protocol

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route


class Observed(Protocol):
    """A worker, or the supervisor of several."""

    def is_alive(self) -> bool: ...

    def why_unready(self) -> str | None: ...

    def collect(self) -> Iterable[Metric]: ...


def health_routes(service: Observed) -> list[Route]:
    def alive(_: Request) -> Response:
        return (
            PlainTextResponse("ok\n") if service.is_alive() else PlainTextResponse("stuck\n", 503)
        )

    def ready(_: Request) -> Response:
        reason = service.why_unready()
        return PlainTextResponse(f"{reason or 'ok'}\n", 503 if reason else 200)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(service), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", metrics)]

"""The gRPC server: it moves messages between Envoy and a `Stream`, and reports the result."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from middleout.config.schema import MAX_BODY_BYTES
from middleout.extproc.ext_proc_pb2 import ProcessingRequest, ProcessingResponse
from middleout.extproc.route import Route
from middleout.extproc.scheduler import Scheduler
from middleout.extproc.stream import Stream
from middleout.fit.fitter import Fitter
from middleout.fit.result import FitResult, Outcome
from middleout.telemetry.report import Reporter

SERVICE = "envoy.service.ext_proc.v3.ExternalProcessor"

Context = grpc.aio.ServicerContext[ProcessingRequest, ProcessingResponse]

# Past any of grpcio's default limits, Envoy would fail open and nothing would be counted.
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_BODY_BYTES + (1 << 20)),
    ("grpc.server.max_pending_requests", 50_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
    ("grpc.so_reuseport", 0),  # a second process on our port should fail, not share it
]


def create_server(process: Callable[[Any, Context], Awaitable[None]]) -> grpc.aio.Server:
    handler = grpc.stream_stream_rpc_method_handler(
        process, ProcessingRequest.FromString, ProcessingResponse.SerializeToString
    )
    service = grpc.method_handlers_generic_handler(SERVICE, {"Process": handler})
    return grpc.aio.server(handlers=[service], options=_OPTIONS)


class Processor:
    def __init__(self, fitter: Fitter, reporter: Reporter) -> None:
        self.fitter = fitter
        """Replaced on a reload. A stream keeps the one that it started with."""
        self.open_streams = 0
        self._reporter = reporter
        self._scheduler = Scheduler()

    async def process(self, _: object, context: Context) -> None:
        fitter = self.fitter
        route = Route.from_call(dict(context.invocation_metadata() or ()))
        stream = Stream(fitter.config.proxy.middle_out, route)
        self.open_streams += 1
        try:
            await self._decide(fitter, stream, context)
            while not stream.done and await self._step(fitter, stream, context) is not None:
                pass
        finally:
            self.open_streams -= 1

    async def _decide(self, fitter: Fitter, stream: Stream, context: Context) -> None:
        """Run the stream until the request has gone on; only then spend time on reporting."""
        seconds: float | None = 0.0
        try:
            while stream.result is None and seconds is not None:
                seconds = await self._step(fitter, stream, context)
        finally:
            result = stream.result or FitResult(b"", Outcome.CANCELLED)
            request_id = stream.headers.get("x-request-id", b"")
            self._reporter.request(result, stream.size, seconds or 0, request_id)
            result.release()

    async def _step(self, fitter: Fitter, stream: Stream, context: Context) -> float | None:
        """Answer one event. Gives the seconds spent fitting, or None if Envoy has closed."""
        message = await context.read()
        if not isinstance(message, ProcessingRequest):
            return None
        replies, seconds = stream.receive(message), 0.0
        del message  # it holds a second copy of the body
        if isinstance(replies, bytes):
            started = time.perf_counter()
            replies = stream.finish(await self._scheduler.fit(fitter, replies))
            seconds = time.perf_counter() - started
        for reply in replies:
            await context.write(reply)
        return seconds

    def close(self) -> None:
        self._scheduler.close()

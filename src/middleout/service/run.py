"""Start the processor, keep its settings current, and stop it on a signal."""

import asyncio
import gc
import logging
import signal
import sys
import threading
from pathlib import Path

import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from middleout.admin.server import AdminServer
from middleout.config.load import ConfigError
from middleout.extproc.server import SERVICE, Processor, create_server
from middleout.logs import log
from middleout.service.gauges import Gauges
from middleout.service.state import State
from middleout.telemetry.metrics import Metrics
from middleout.telemetry.report import Reporter

_POLL_SECONDS = 0.2
_STALL_SECONDS = 0.9
_FIRST_LIMITS_SECONDS = 3
_GRACE_SECONDS = 5


class Service:
    def __init__(self, path: Path | None) -> None:
        self._state = state = State(path)
        self._listen = state.config.listen
        self._metrics = Metrics()
        self._processor = Processor(lambda: state.fitter, Reporter(self._metrics))
        self._metrics.registry.register(Gauges(state, self._processor))
        self._phase: str | None = "starting"

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        stopping = asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            self._loop.add_signal_handler(number, stopping.set)
        server, checks = create_server(self._processor.process), health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        try:
            AdminServer(self._listen.admin, self._metrics.registry, self._why_unready)
        except (OSError, OverflowError) as error:
            raise ConfigError(f"listen.admin: can't use {self._listen.admin}: {error}") from None
        self._state.start()
        try:
            server.add_insecure_port(self._listen.grpc)
        except RuntimeError:
            raise ConfigError(f"listen.grpc: can't use {self._listen.grpc}; is it taken?") from None
        # Not for long: a source that is down must not keep the other models from being fitted.
        await asyncio.to_thread(self._state.tracker.wait, _FIRST_LIMITS_SECONDS)
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        await server.start()
        gc.freeze()  # what start-up built needn't be walked by every collection
        self._phase = None
        enabled = self._state.config.proxy.middle_out.enabled
        log(
            logging.INFO,
            "serving",
            grpc=self._listen.grpc,
            admin=self._listen.admin,
            enabled=enabled,
        )
        reloading = asyncio.create_task(self._keep_current())

        await stopping.wait()
        self._phase = "stopping"
        reloading.cancel()
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)
        self._processor.close()
        log(logging.INFO, "stopped")

    def _why_unready(self) -> str | None:
        if self._phase:
            return self._phase
        turned = threading.Event()
        self._loop.call_soon_threadsafe(turned.set)
        return None if turned.wait(_STALL_SECONDS) else "the event loop is stalled"

    async def _keep_current(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await asyncio.to_thread(self._state.reload_if_changed)


def serve(path: Path | None) -> None:
    # A counting thread may keep the GIL this long while the loop waits; the default is 5 ms.
    sys.setswitchinterval(0.0002)
    uvloop.run(Service(path).run())

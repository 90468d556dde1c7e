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
from middleout.config.load import ConfigError, load_config
from middleout.config.watch import FileWatch
from middleout.extproc.server import SERVICE, Processor, create_server
from middleout.fit.fitter import Fitter
from middleout.telemetry.logs import configure_logs, log, log_failure
from middleout.telemetry.metrics import Metrics
from middleout.telemetry.report import Reporter

_POLL_SECONDS = 0.2
_STALL_SECONDS = 0.9
_GRACE_SECONDS = 5


class Service:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._watch = FileWatch([path] if path else [])
        config = load_config(path)
        configure_logs(config.log.level)
        self._listen = config.listen
        self._metrics = Metrics()
        self._metrics.config_is_current.set(1)
        self._processor = Processor(Fitter(config), Reporter(self._metrics))
        self._metrics.open_streams.set_function(lambda: self._processor.open_streams)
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
        self._processor.fitter.warm()
        try:
            server.add_insecure_port(self._listen.grpc)
        except RuntimeError:
            raise ConfigError(f"listen.grpc: can't use {self._listen.grpc}; is it taken?") from None
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        await server.start()
        gc.freeze()  # what start-up built needn't be walked by every collection
        self._phase = None
        enabled = self._processor.fitter.config.proxy.middle_out.enabled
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
            await asyncio.to_thread(self._reload_if_changed)

    def _reload_if_changed(self) -> None:
        if not self._watch.poll():
            return
        self._metrics.config_is_current.set(0)
        try:
            config = load_config(self._path)
            fitter = Fitter(config, previous=self._processor.fitter)
            fitter.warm()
        except ConfigError as error:
            log(logging.ERROR, "config_refused", error=str(error))
        except Exception as error:
            log_failure("config_refused", error)
        else:
            self._processor.fitter = fitter
            self._metrics.config_is_current.set(1)
            configure_logs(config.log.level)
            log(logging.INFO, "config_reloaded", enabled=config.proxy.middle_out.enabled)
            if config.listen != self._listen:
                log(logging.WARNING, "restart_needed", key="listen")


def serve(path: Path | None) -> None:
    # A counting thread may keep the GIL this long while the loop waits; the default is 5 ms.
    sys.setswitchinterval(0.0002)
    uvloop.run(Service(path).run())

"""Log and count what happened to a request."""

import logging

from middleout.fit.result import FitResult
from middleout.telemetry.logs import log
from middleout.telemetry.metrics import Metrics

_MAX_REQUEST_ID = 128


class Reporter:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def request(self, result: FitResult, size: int, seconds: float, request_id: bytes) -> None:
        metrics = self._metrics
        metrics.requests[result.outcome].inc()
        if seconds:
            metrics.seconds.observe(seconds)
            metrics.cache_hits.inc(result.cache_hits)
            metrics.cache_misses.inc(result.cache_misses)
        identity = request_id[:_MAX_REQUEST_ID].decode("latin-1")
        if not result.changed:
            log(logging.DEBUG, "untouched", request_id=identity, reason=result.outcome, bytes=size)
            return
        metrics.bytes_before.observe(size)
        metrics.bytes_after.observe(len(result.body))
        metrics.tokens_after.observe(result.estimated_input_tokens or 0)
        metrics.dropped.inc(result.dropped)
        log(logging.INFO, result.outcome, request_id=identity, model=result.model, **result.figures)

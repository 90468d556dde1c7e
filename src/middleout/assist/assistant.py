"""Meet a fit's needs, and fit again. Whatever can't be had in time is done without."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from middleout.assist.redact import redact
from middleout.assist.slow_runs import SlowRuns
from middleout.assist.summaries import Order, SummaryJobs
from middleout.fit.fitter import Fitter
from middleout.fit.needs import Block, Needs, SummaryNeed, Supplies
from middleout.fit.result import FitResult
from middleout.logs import log
from middleout.store.interface import Item, Put, Store, StoreError
from middleout.telemetry.metrics import Metrics
from middleout.tokens.counting import estimator_for

T = TypeVar("T")

_ROUNDS = 3
_STORE_SECONDS = 1
_RUN_SECONDS = 0.5
_POLL_SECONDS = 0.05


@dataclass(slots=True)
class Errand:
    """One request, as the assistant sees it."""

    fitter: Fitter
    tenant: str
    fit: Callable[[Supplies], Awaitable[FitResult]]
    ask_for_time: Callable[[float], Awaitable[float]]
    """Asks Envoy to wait so many seconds, and gives how many it will."""
    stored: set[Block] = field(default_factory=set)
    has_waited: bool = False
    store_is_down: bool = False


def order_for(fitter: Fitter, tenant: str, need: SummaryNeed) -> Order:
    settings = fitter.config.summary
    assert settings  # or the config would have been refused
    counting = fitter.limits.lookup(settings.model).counting
    return Order(tenant, need, settings, lambda text: estimator_for(counting).count(text))


class Assistant:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._threads = ThreadPoolExecutor(4)
        self._summaries = SummaryJobs(store, metrics)
        self._runs = SlowRuns(metrics)
        self._looking_ahead: set[asyncio.Task[Any]] = set()
        self._last_failure: str | None = None

    async def complete(self, result: FitResult, errand: Errand) -> FitResult:
        """`result` assumed that its blocks would be stored; what this gives is safe to send."""
        can_store, runs, summaries = True, dict[int, str](), dict[str, str]()
        for rounds_left in reversed(range(_ROUNDS)):
            if not (needs := result.needs):
                break
            known = can_store, len(runs), len(summaries)
            can_store = can_store and await self._keep(needs.blocks, errand)
            runs |= await self._runs.results(needs.runs, _RUN_SECONDS)
            summaries |= await self._summaries_for(needs, errand)
            if known == (can_store, len(runs), len(summaries)):
                break
            # What was supplied can move the cut, and so bring other blocks into the request.
            result = await errand.fit(Supplies(can_store and rounds_left > 0, runs, summaries))
        return result

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._runs.close()

    async def _keep(self, blocks: list[Block], errand: Errand) -> bool:
        new = [block for block in dict.fromkeys(blocks) if block not in errand.stored]
        errand.stored.update(new)
        return not new or await self._from_store(errand, False, self._put_all, errand.tenant, new)

    def _put_all(self, tenant: str, blocks: list[Block]) -> bool:
        """Gives whether every block that has a marker is stored."""
        store, is_whole = self._store, True
        present = store.renew(tenant, "block", [b.key for b in blocks if b.kind == "block"])
        for kind, key, text in blocks:
            if kind == "raw" or key not in present:
                until = time.time() + store.settings.ttl_seconds
                item = Item(tenant, kind, key, redact(text) if kind == "raw" else text, until)
                if store.put(item) is Put.FULL:
                    self._metrics.store_refusals.inc()
                    is_whole = is_whole and kind == "raw"
        return is_whole

    async def _summaries_for(self, needs: Needs, errand: Errand) -> dict[str, str]:
        if needs.next_summary:
            ahead = asyncio.create_task(
                self._find(order_for(errand.fitter, errand.tenant, needs.next_summary), errand)
            )
            self._looking_ahead.add(ahead)  # the loop holds a task only weakly
            ahead.add_done_callback(self._looking_ahead.discard)
        if not needs.summary:
            return {}
        order = order_for(errand.fitter, errand.tenant, needs.summary)
        text, is_coming = await self._find(order, errand)
        source = "missing" if text is None else "ready"
        if is_coming and order.settings.wait_seconds and not errand.has_waited:
            errand.has_waited = True
            deadline = time.monotonic() + await errand.ask_for_time(order.settings.wait_seconds)
            while is_coming and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                text, is_coming = await self._find(order, errand)
            source = "missing" if text is None else "awaited"
        self._metrics.summaries.labels(source).inc()
        return {} if text is None else {needs.summary.key: text}

    async def _find(self, order: Order, errand: Errand) -> tuple[str | None, bool]:
        return await self._from_store(errand, (None, False), self._summaries.find_or_start, order)

    async def _from_store(
        self, errand: Errand, otherwise: T, call: Callable[..., T], *arguments: Any
    ) -> T:
        if errand.store_is_down:
            return otherwise
        try:
            async with asyncio.timeout(_STORE_SECONDS):
                answer = await asyncio.wrap_future(self._threads.submit(call, *arguments))
        except (StoreError, TimeoutError) as error:
            errand.store_is_down, failure = True, str(error) or "it is too slow"
            self._metrics.store_failures.inc()
            if failure != self._last_failure:
                log(logging.WARNING, "store_failed", error=failure)
            self._last_failure = failure
            return otherwise
        self._last_failure = None
        return answer

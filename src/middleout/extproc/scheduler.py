"""Run each fit where it holds up nobody else."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

from middleout.fit.fitter import Fitter
from middleout.fit.result import FitResult, Outcome
from middleout.telemetry.logs import log_failure
from middleout.tokens.ledger import OverAllowanceError

# A hop to a thread costs more than most fits, so about a millisecond of work stays on the loop.
_LOOP_ALLOWANCE = 48_000
_LARGE_BODY = 1 << 20


class Scheduler:
    def __init__(self) -> None:
        # One thread a lane: more would only fight the loop for the GIL. Two lanes, so that a
        # new conversation of ordinary size doesn't queue behind one of many megabytes.
        self._ordinary = ThreadPoolExecutor(1, "fit")
        self._large = ThreadPoolExecutor(1, "fit-large")

    async def fit(self, fitter: Fitter, body: bytes) -> FitResult:
        is_large = len(body) > _LARGE_BODY
        try:
            if not is_large:
                with contextlib.suppress(OverAllowanceError):
                    return fitter.fit(body, allowance=_LOOP_ALLOWANCE)
            lane = self._large if is_large else self._ordinary
            return await asyncio.get_running_loop().run_in_executor(lane, fitter.fit, body)
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust library is not an Exception
            log_failure("fit_failed", error)
            return FitResult(body, Outcome.INTERNAL_ERROR)

    def close(self) -> None:
        for lane in self._ordinary, self._large:
            lane.shutdown(wait=False, cancel_futures=True)

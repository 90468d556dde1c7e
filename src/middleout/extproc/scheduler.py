"""Run each fit where it holds up nobody else."""

import asyncio
import math
import os
from concurrent.futures import ThreadPoolExecutor

from middleout.extproc.capacity import Capacity, Lease
from middleout.extproc.stream import Job
from middleout.fit.result import FitResult, Outcome
from middleout.logs import log_failure
from middleout.tokens.work import OverAllowanceError, Work

# A hop to a thread costs more than most fits, so about a millisecond of work stays on the loop.
_LOOP_ALLOWANCE = 32_000
_LARGE_BODY = 1 << 20
# About two seconds of counting. Behind a longer queue, Envoy would give up on us anyway.
_MAX_QUEUED_BYTES = 64 << 20


class _Lane:
    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)
        self._queue = Capacity(_MAX_QUEUED_BYTES)

    async def run(self, job: Job, work: Work) -> FitResult:
        place = Lease(self._queue)
        if not place.grow_to(len(job.body)):
            return FitResult(job.body, Outcome.OVERLOADED)
        try:
            return await asyncio.wrap_future(
                self.thread.submit(job.fit, job.body, job.caller, work)
            )
        finally:
            place.shrink_to(0)


class Scheduler:
    def __init__(self) -> None:
        # One thread a lane: more would only fight the loop for the GIL. Two lanes, so that a
        # new conversation of ordinary size doesn't queue behind one of many megabytes.
        self._ordinary, self._large = _Lane(), _Lane()

    async def run(self, job: Job) -> FitResult:
        is_large, work = len(job.body) > _LARGE_BODY, Work(_LOOP_ALLOWANCE)
        try:
            if not is_large:
                try:
                    return job.fit(job.body, job.caller, work)
                except OverAllowanceError:
                    pass
            work.allowance, work.pause = math.inf, os.sched_yield
            return await (self._large if is_large else self._ordinary).run(job, work)
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust library is not an Exception
            log_failure("fit_failed", error)
            return FitResult(job.body, Outcome.INTERNAL_ERROR)

    def close(self) -> None:
        for lane in self._ordinary, self._large:
            lane.thread.shutdown(wait=False, cancel_futures=True)

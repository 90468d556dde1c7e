"""A slow engine holds up no request: its result is used on a later turn."""

import asyncio
import threading

import pytest

from middleout import Caller
from middleout.assist.assistant import Assistant, Errand
from middleout.engines.prose.engines import Prune
from middleout.fit.needs import Supplies
from middleout.telemetry.metrics import Metrics
from tests.support.chats import encode, exchanges, fitter


@pytest.mark.parametrize("fails", [False, True])
def test_a_request_goes_on_without_it(monkeypatch, fails):
    release, threads = threading.Event(), set()

    def run(_, text, context):
        threads.add(threading.current_thread())
        release.wait(30)
        return text[: 9 // (not fails)]

    monkeypatch.setattr(Prune, "is_slow", True)
    monkeypatch.setattr(Prune, "run", run)
    ours = fitter(profile="slow", profiles={"slow": {"base": "lite", "engines": ["prune"]}})
    assistant, body = Assistant(None, Metrics()), encode(exchanges(12))

    async def fit(supplies):
        return ours.fit(body, Caller(tenant=str(fails), supplies=supplies))

    async def request():
        return await assistant.complete(await fit(Supplies(runs={})), Errand(ours, "", fit, None))

    async def main():
        first = await request()
        assert (first.outcome, first.savings) == ("fitted", {})
        release.set()
        async with asyncio.timeout(30):
            while (later := await request()).needs:
                await asyncio.sleep(0.01)
        assert bool(later.savings) != fails

    asyncio.run(main())
    assert threading.current_thread() not in threads

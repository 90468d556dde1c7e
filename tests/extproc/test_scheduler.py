import asyncio
import threading

import pytest

from middleout import Fitter
from middleout.extproc.scheduler import Scheduler
from tests.support.chats import encode, exchanges, fitter, user


@pytest.fixture
def finishes_on_the_loop(monkeypatch):
    threads, fit = [], Fitter.fit

    def spy(*arguments, **options):
        threads.append(threading.current_thread())
        return fit(*arguments, **options)

    def run(ours, body):
        assert asyncio.run(Scheduler().fit(ours, body)).changed
        return threads[-1] is threading.current_thread()

    monkeypatch.setattr(Fitter, "fit", spy)
    return run


def test_only_light_work_stays_on_the_loop(finishes_on_the_loop):
    ours, cold = fitter(50_000), encode(exchanges(200, size=200))
    ours.warm()
    assert not finishes_on_the_loop(ours, cold)
    assert finishes_on_the_loop(ours, cold)
    for heavy in encode(exchanges(600, size=200)), encode([user("a")] * 25_000):
        ours.fit(heavy)
        assert not finishes_on_the_loop(ours, heavy)


def test_a_panic_forwards_the_original_and_logs_no_text(monkeypatch, caplog):
    class Panic(BaseException):
        pass

    def panic(_, body, **options):
        raise Panic(body)

    monkeypatch.setattr(Fitter, "fit", panic)
    result = asyncio.run(Scheduler().fit(fitter(), b"SECRET"))
    assert (result.body, result.outcome) == (b"SECRET", "internal_error")
    [record] = caplog.records
    assert record.fields["error"] == "Panic"
    assert "SECRET" not in str(vars(record))

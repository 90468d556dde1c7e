import asyncio
import threading

from middleout import Caller
from middleout.extproc.scheduler import Scheduler
from middleout.extproc.stream import Job
from tests.support.chats import encode, exchanges, fitter, user


def run(fit, body):
    return asyncio.run(Scheduler().run(Job(body, Caller(), fit)))


def finishes_on_the_loop(ours, body):
    threads = []

    def spy(*arguments):
        threads.append(threading.current_thread())
        return ours.fit(*arguments)

    assert run(spy, body).changed
    return threads[-1] is threading.current_thread()


def test_only_light_work_stays_on_the_loop():
    ours, cold = fitter(50_000), encode(exchanges(200, size=200))
    ours.warm()
    assert not finishes_on_the_loop(ours, cold)
    assert finishes_on_the_loop(ours, cold)
    for heavy in encode(exchanges(600, size=200)), encode([user("a")] * 25_000):
        ours.fit(heavy)
        assert not finishes_on_the_loop(ours, heavy)


def test_a_panic_forwards_the_original_and_logs_no_text(caplog):
    class Panic(BaseException):
        pass

    def panic(body, *_):
        raise Panic(body)

    result = run(panic, b"SECRET")
    assert (result.body, result.outcome) == (b"SECRET", "internal_error")
    [record] = caplog.records
    assert record.fields["error"] == "Panic"
    assert "SECRET" not in str(vars(record))


def test_a_job_that_has_queued_too_long_is_not_started(monkeypatch):
    monkeypatch.setattr("middleout.extproc.scheduler._MAX_QUEUE_SECONDS", -1)
    body = encode(exchanges(600, size=200))
    result = run(fitter().fit, body)
    assert (result.outcome, result.body) == ("overloaded", body)

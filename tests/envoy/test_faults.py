"""Whatever happens to the processor, the original request arrives."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chats import HEADER, encode, exchanges, settings
from tests.support.envoy import Envoy
from tests.support.processor import Processor
from tests.support.programs import eventually

LONG = encode(exchanges(20))


@pytest.fixture
def processor(tmp_path):
    with Processor(tmp_path, settings()) as processor:
        yield processor


@pytest.fixture(params=["BUFFERED_PARTIAL", "BUFFERED"])
def envoy(request, tmp_path, processor, backend):
    envoy = Envoy(tmp_path, processor.grpc, backend.port).use_body_mode(request.param)
    envoy.filter()["message_timeout"] = "1s"
    with envoy:
        eventually(lambda: HEADER in envoy.post(LONG).headers)
        yield envoy


def assert_original_arrived(response, backend):
    assert (response.status_code, HEADER in response.headers) == (200, False)
    assert backend.last.body == LONG


def test_stopped_and_started_again(envoy, processor, backend):
    processor.process.terminate()
    assert processor.process.wait() == 0
    assert_original_arrived(envoy.post(LONG), backend)
    with processor:
        eventually(lambda: HEADER in envoy.post(LONG).headers)


def test_slow(envoy, processor, backend):
    processor.process.send_signal(signal.SIGSTOP)
    assert_original_arrived(envoy.post(LONG), backend)


def test_killed_while_it_holds_the_body(envoy, processor, backend):
    stat, replies = (f"http.chat.ext_proc.stream_msgs_{way}" for way in ("sent", "received"))

    def body():
        yield LONG[:100]
        eventually(lambda: envoy.stat(replies) == answered + 1)  # or Envoy would keep the body
        processor.process.send_signal(signal.SIGSTOP)
        yield LONG[100:]

    sent, answered = envoy.stat(stat), envoy.stat(replies)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(envoy.post, body())
        eventually(lambda: envoy.stat(stat) == sent + 2)
        processor.kill()
        assert_original_arrived(response.result(), backend)

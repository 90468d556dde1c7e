"""The official client sees the header on every kind of response, whichever way it is set."""

import json

import openai
import pytest

from tests.support.chats import HEADER, encode, exchanges, figures, fitter, messages_of
from tests.support.envoy import Envoy
from tests.support.programs import eventually, free_port

LONG = exchanges(20)
EXPECTED = fitter().fit(encode(LONG))


@pytest.fixture(scope="module", params=["metadata", "response headers"])
def wired(request, folder, processor):
    def wired(backend_port):
        envoy = Envoy(folder, processor.grpc, backend_port)
        return envoy if request.param == "metadata" else envoy.use_response_headers()

    return wired


@pytest.fixture(scope="module")
def envoy(wired, backend):
    with wired(backend.port) as envoy:
        yield envoy


def ask(envoy, headers=None, **options):
    return envoy.openai.chat.completions.with_raw_response.create(
        model="m",
        messages=LONG,
        extra_body={"transforms": ["middle-out"]},
        extra_headers=headers,
        **options,
    )


def test_buffered(envoy, backend):
    response = ask(envoy)
    assert response.parse().choices[0].message.content == "done"
    assert response.headers[HEADER] == (
        f"dropped={EXPECTED.dropped};estimated_input_tokens={EXPECTED.estimated_input_tokens};"
        "target_input_tokens=1000;context_window=1000"
    )
    assert json.loads(backend.last.body) == {"model": "m", "messages": messages_of(EXPECTED.body)}
    assert backend.last.headers["content-length"] == str(len(backend.last.body))


def test_sse_chunks_arrive_as_sent_and_hold_no_stream_of_ours(envoy, backend, processor):
    response = ask(envoy, {"x-test-stream": "gated"}, stream=True)
    assert figures(response.headers[HEADER]) == EXPECTED.figures
    eventually(lambda: processor.metric("open_streams") == 0)
    chunks = iter(response.parse())
    for word in "one", "two", "three":
        backend.send_next_chunk()
        assert next(chunks).choices[0].delta.content == word


def test_backend_error(envoy):
    with pytest.raises(openai.RateLimitError, match="as asked") as error:
        ask(envoy, {"x-test-status": "429"})
    assert figures(error.value.response.headers[HEADER]) == EXPECTED.figures


def test_envoys_own_503(wired):
    with wired(free_port()) as envoy, pytest.raises(openai.InternalServerError) as error:
        ask(envoy)
    assert error.value.status_code == 503
    assert figures(error.value.response.headers[HEADER]) == EXPECTED.figures


def test_envoys_own_504(wired, backend):
    envoy = wired(backend.port)
    for route in envoy.routes:
        route["route"]["timeout"] = "0.2s"
    with envoy, pytest.raises(openai.InternalServerError) as error:
        ask(envoy, {"x-test-delay": "30"})
    assert error.value.status_code == 504
    assert figures(error.value.response.headers[HEADER]) == EXPECTED.figures


def test_replaces_the_backends_copy(envoy):
    response = ask(envoy, {"x-test-headers": json.dumps({HEADER: "forged"})})
    assert figures(response.headers[HEADER]) == EXPECTED.figures


def test_absent_when_nothing_changed(envoy):
    assert HEADER not in envoy.post(encode(exchanges(1))).headers

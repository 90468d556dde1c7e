import pytest

from tests.support.chats import settings
from tests.support.envoy import Envoy
from tests.support.processor import Processor


@pytest.fixture(scope="module")
def processor(folder):
    with Processor(folder, settings(sections={"log": {"level": "debug"}})) as processor:
        yield processor


@pytest.fixture(scope="module")
def envoy(folder, processor, backend):
    with Envoy(folder, processor.grpc, backend.port) as envoy:
        yield envoy

import pytest

from tests.support.backend import Backend
from tests.support.chats import settings
from tests.support.envoy import Envoy
from tests.support.processor import Processor


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stack")


@pytest.fixture(scope="module")
def backend():
    with Backend() as backend:
        yield backend


@pytest.fixture(scope="module")
def processor(folder):
    with Processor(folder, settings(sections={"log": {"level": "debug"}})) as processor:
        yield processor


@pytest.fixture(scope="module")
def envoy(folder, processor, backend):
    with Envoy(folder, processor.grpc, backend.port) as envoy:
        yield envoy

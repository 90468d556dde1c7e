from contextlib import ExitStack

import pytest

from tests.support.envoy import Envoy
from tests.support.processor import Processor


@pytest.fixture
def start(tmp_path, backend):
    """Starts a processor and its Envoy; `adapt` may change the Envoy first."""
    with ExitStack() as stack:

        def start(config, adapt=lambda _: None, **options):
            processor = stack.enter_context(Processor(tmp_path, config, **options))
            envoy = Envoy(tmp_path, processor.grpc, backend.port)
            adapt(envoy)
            return processor, stack.enter_context(envoy)

        yield start

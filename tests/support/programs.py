"""Finding, starting and stopping the real programs that tests use."""

import os
import shutil
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.corpus import ROOT

TOOLS = ROOT / ".tools"
_PATH = os.pathsep.join(
    [os.environ["PATH"], sysconfig.get_path("scripts"), str(TOOLS / "conda/bin")]
)
_given_ports = set()


def missing(what):
    message = f"{what} is missing: run `make tools`"
    if os.environ.get("MIDDLEOUT_REQUIRE_TOOLS"):
        pytest.fail(message)
    pytest.skip(message)


def require(program):
    return shutil.which(program, path=_PATH) or missing(program)


def free_port():
    """A port below the ephemeral range, which no outgoing connection can take meanwhile."""
    for port in range(20_000 + os.getpid() % 100 * 100, 32_000):
        if port not in _given_ports:
            with socket.socket() as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                _given_ports.add(port)
                return port
    raise OSError("no free port")


def eventually(condition, seconds=30):
    """Poll until `condition` gives something true. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, ConnectionError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


_http = httpx.Client(trust_env=False, timeout=10, headers={"connection": "close"})


def get(port, path, **options):
    return _http.get(f"http://127.0.0.1:{port}{path}", **options)


def stop(process):
    process.kill()
    process.wait()


@contextmanager
def running(*command, log=None, **options):
    output = log or subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        stop(process)

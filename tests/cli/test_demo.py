"""What `make run` runs, on the shipped ports."""

import shlex
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.chats import HEADER
from tests.support.corpus import ROOT
from tests.support.programs import require


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_demo():
    require("envoy")
    ports = 8000, 9002, 9003, 9901, 10000
    if any(map(is_open, ports)):
        pytest.skip("one of the demo's ports is in use")
    command = [sys.executable, "-m", "middleout.demo"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as demo:
        try:
            story = ""
            while "Ctrl-C" not in story and (line := demo.stdout.readline()):
                story += line
            assert story.index("400 This model's maximum") < story.index("200 I read")
            curl = shlex.split(next(line for line in story.splitlines() if "curl" in line))
            with open(curl[-1].removeprefix("@"), "rb") as saved:  # noqa: PTH123
                response = httpx.post(curl[2], content=saved.read(), trust_env=False)
            assert HEADER in response.headers
            assert response.text.endswith("data: [DONE]\n\n")
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    assert not any(map(is_open, ports))

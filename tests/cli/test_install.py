"""An installed copy works outside the checkout, and reaches for no network."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.backend import Backend
from tests.support.chats import encode, exchanges, fitter, settings
from tests.support.corpus import ROOT
from tests.support.envoy import Envoy
from tests.support.processor import Processor
from tests.support.programs import eventually, require, running

LONG = encode(exchanges(20))
NO_NETWORK = """import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"network use: {arguments}")
sys.addaudithook(refuse)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def as_wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def as_git_url(folder):
    git, copy = require("git"), folder / "repository"
    shutil.copytree(ROOT / "src", copy / "src")
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, copy)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in ["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]:
        run(git, *step, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [as_wheel, as_git_url])
def test_serve_and_fit(tmp_path, source):
    site = tmp_path / "site"
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    run(sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source(tmp_path))
    (site / "sitecustomize.py").write_text(NO_NETWORK)
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": path, "HOME": str(tmp_path)}}
    where = run(sys.executable, "-c", "import middleout; print(middleout.__file__)", **outside)
    assert where.decode().startswith(str(site))

    command, processor = site / "bin/middleout", Processor(tmp_path, settings())
    expected = fitter().fit(LONG).body
    assert run(command, "fit", "-c", processor.path, input=LONG, **outside) == expected
    with running(command, "serve", "-c", processor.path, **outside), Backend() as backend:
        eventually(processor.is_ready)
        with Envoy(tmp_path, processor.grpc, backend.port) as envoy:
            envoy.post(LONG)
        assert backend.last.body == expected

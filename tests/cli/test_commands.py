import subprocess
import sys

import pytest

from tests.support.chats import call, encode, exchanges, fitter, result, settings, user
from tests.support.cli import config_file, middleout

LONG = encode(exchanges(20))


@pytest.fixture
def config(tmp_path):
    return config_file(tmp_path, settings())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_fit_prints_what_the_backend_would_get(tmp_path, config, encoding):
    (tmp_path / "r.json").write_text(LONG.decode(), encoding)
    ended = middleout("fit", "--config", config, tmp_path / "r.json")
    assert (ended.returncode, ended.stdout) == (0, fitter().fit(LONG).body)
    assert ended.stderr.startswith(b"fitted: dropped=")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (encode([], transforms=[]), b'lacks "transforms"'),
        (encode([], model="x"), b"limits.models"),
        (b"{", b"invalid_json"),
    ],
)
def test_fit_says_why_it_did_nothing(config, body, reason):
    ended = middleout("fit", "-c", config, stdin=body)
    assert (ended.returncode, ended.stdout) == (0, body)
    assert reason in ended.stderr


def test_fit_without_a_config_uses_the_built_in_limits():
    assert (
        b"context_window=8192"
        in middleout("fit", stdin=encode(exchanges(99), model="gpt-4")).stderr
    )


def test_explain(config):
    body = encode([*exchanges(1, 600)[:-1], user("\x1b[2J\nnow"), call("1"), result("1", "seen")])
    lines = middleout("fit", "-c", config, "--explain", stdin=body).stdout.decode().splitlines()
    assert [line.split()[:4] for line in lines[1:7]] == [
        ["0", "system", "7", "pinned"],
        ["1", "user", "607", "dropped"],
        ["2", "assistant", "605", "kept"],
        ["3", "user", "10", "protected"],
        ["4", "assistant", "23", "protected"],
        ["5", "tool", "13", "protected"],
    ]
    assert lines[4].endswith("?[2J now")
    assert lines[-1].startswith("fitted: dropped=1 ")


def test_explain_in_an_ascii_locale(config):
    ended = middleout(
        "fit",
        "-c",
        config,
        "--explain",
        stdin=encode([user("café")]),
        env={"PYTHONIOENCODING": "ascii"},
    )
    assert b"caf\\xe9" in ended.stdout


def test_check_notes_what_is_absent_here(tmp_path):
    limits = {
        "backends": [{"name": "a", "kind": "openai", "api_key_env": "NO_SUCH"}],
        "catalogue": {"source": "absent.json"},
    }
    config = config_file(
        tmp_path, settings(model={"fallback": "typo"}, sections={"limits": limits})
    )
    ended = middleout("check", config)
    assert ended.returncode == 0
    assert all(word in ended.stderr for word in (b"NO_SUCH", b"absent.json", b"'typo'"))


def test_check(config):
    assert b"valid" in middleout("check", "--config", config).stdout
    config.write_text("limit: {}")
    ended = middleout("check", config)
    assert ended.returncode == 1
    assert ended.stderr.endswith(b"limit: unknown key; did you mean 'limits'?\n")


@pytest.mark.parametrize("command", [["fit"], ["check"], ["serve", "--config"]])
def test_a_missing_file_is_one_clear_line(command):
    ended = middleout(*command, "absent")
    assert (ended.returncode, ended.stderr) == (
        1,
        b"middleout: absent: No such file or directory\n",
    )


def test_the_library_imports_no_server():
    code = "import sys, middleout; print({'grpc', 'tiktoken', 'asyncio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"

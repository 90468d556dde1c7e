import pytest

from middleout import ConfigError, load_config
from middleout.config.watch import FileWatch

CLEAN = """proxy:
  middle_out:
    enabled: true
limits:
  models:
    모델: {context_window: 8192}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "c.yaml")

    return load


def test_defaults(load):
    config = load("")
    assert config == load("tracing: off\nproxy: {middle_out: {clamp_output_to: off}}")
    assert config == load_config() == load("proxy:\nlimits:\n  models:\n")
    assert (config.listen.grpc, config.listen.admin) == ("127.0.0.1:9002", "127.0.0.1:9003")
    settings = config.proxy.middle_out
    assert (settings.enabled, settings.default_output_reserve) == (False, 1024)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \r\n"),
        "---\n# ours\n" + CLEAN.replace("  ", "    ").rstrip(),
    ],
)
def test_a_file_as_people_save_it(load, saved):
    assert load(saved) == load(CLEAN) != load("")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("proxy: {middleout: {}}", "proxy.middleout: unknown key; did you mean 'middle_out'?"),
        ("zzz: 1", "zzz: unknown key; expected one of: listen"),
        ("limits: {models: {a: {context_windw: 1}}}", "limits.models.a.context_windw: unknown"),
        ("limits: {models: {a: {context_window: 8k}}}", "limits.models.a.context_window: Expected"),
        ("limits: {models: {a: {images: gemni}}}", "did you mean 'gemini'?"),
        ("proxy: {middle_out: {default_output_reserve: -1}}", "default_output_reserve: Expected"),
        ("proxy: {middle_out: {default_output_reserve: 1000001}}", "<= 1000000"),
        ("proxy: {middle_out: {enabled: maybe}}", "proxy.middle_out.enabled: Expected `bool`"),
        ("listen: {grpc: nowhere}", "listen.grpc: "),
        ("proxy: {}\nproxy: {}", "line 2: 'proxy' is repeated"),
        ("proxy:\n\tmiddle_out: {}", "spaces, not tabs"),
        ("limits:\n  models:\n    *-mini: {}", "in quotes"),
        ("proxy:\u00a0\n  middle_out: {}", "no-break spaces"),
        ("proxy:\n  middle_out:\n    enabled:\u00a0true", "no-break spaces"),
        ("proxy:\n  middle_out:\n    enabled：true", "full-width colons"),
        ("listen: {grpc: '127.0.0.1:9003'}", "an address of its own"),
        ("tracing: {url: 'http://a:80a0'}", "tracing.url: "),
        ("- a", "top level: expected keys"),
        (b"log: \xff", "save it as UTF-8"),
        pytest.param("a: " + "[" * 100_000, "nesting", id="deep"),
    ],
)
def test_errors_say_where_and_what(load, content, message):
    with pytest.raises(ConfigError, match=r"c\.yaml: ") as error:
        load(content)
    assert message in str(error.value)


def test_watch_waits_for_a_write_to_settle(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text("old")
    watch = FileWatch(lambda: [path])
    path.write_text("")
    assert not watch.poll()
    path.write_text("new")
    assert [watch.poll() for _ in range(3)] == [False, True, False]

"""LiteLLM as a peer. Its pins clash with ours, so it runs from an environment of its own."""

import json
import os
import subprocess

import yaml

from tests.support.corpus import ROOT
from tests.support.programs import eventually, free_port, get, running

_BIN = ROOT / ".venv/litellm/bin"
_OFFLINE = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
KEY = "sk-bench-0123456789abcdef"
_TRIM = """import json, sys, time
from litellm.utils import trim_messages
messages, window = json.load(sys.stdin)
trim_messages(messages[-3:], "gpt-4o", max_tokens=9)  # loads its vocabulary
started = time.perf_counter()
assert trim_messages(messages, "gpt-4o", max_tokens=window) != messages
print((time.perf_counter() - started) * 1000)
"""


def trim_ms(messages, window):
    asked = json.dumps([messages, window]).encode()
    return float(subprocess.check_output([_BIN / "python", "-c", _TRIM], input=asked, env=_OFFLINE))


def start_proxy(rig):
    """A proxy that only forwards to the rig's backend. Gives its port."""
    upstream = {
        "model": "openai/m",
        "api_base": f"http://127.0.0.1:{rig.backend}/v1",
        "api_key": "a",
    }
    config = {
        "model_list": [{"model_name": "*", "litellm_params": upstream}],
        "general_settings": {"master_key": KEY},
    }
    path, port = rig.folder / "litellm.yaml", free_port()
    path.write_text(yaml.safe_dump(config))
    options = "--config", path, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"
    rig.enter_context(running(_BIN / "litellm", *options, env=_OFFLINE))
    eventually(lambda: get(port, "/health/liveliness").is_success, seconds=90)
    return port

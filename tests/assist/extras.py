"""What the tests and the benchmark of the optional engines share."""

import json
import os
import subprocess
import sys
from base64 import b64decode

from rapidfuzz.distance import LCSseq

from middleout.engines.envelope import unwrap
from middleout.engines.library import BUILT_IN
from middleout.engines.prose.protected import protected_spans
from tests.support.programs import require

_CHECK_CONFIG = """
import sys
blocked, name = sys.argv[1:]
sys.modules[blocked] = None
from middleout import ConfigError, Fitter
from middleout.config.load import build_config
try:
    Fitter(build_config({"proxy": {"middle_out": {"profiles": {"own": {"engines": [name]}}}}}))
except ConfigError as error:
    print(error)
"""


def config_error_without(module, engine_id):
    """In a process where `module` can't be imported. Empty if the config is accepted."""
    command = [sys.executable, "-c", _CHECK_CONFIG, module, engine_id]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def profile_with(engine_id, **settings):
    """Options for `fitter`."""
    own = {"base": "standard", "engines": [engine_id], "engine_settings": {engine_id: settings}}
    return {"profile": "own", "profiles": {"own": own}}


def spans_kept(text, output):
    """For each protected span of `text`, whether its line in `output` has it as often."""
    kept = []
    for before, after in zip(text.split("\n"), output.split("\n"), strict=True):
        spans = protected_spans(before, BUILT_IN.languages.detect(before))
        phrases = [before[start:end].strip() for start, end in spans]
        kept += [after.count(phrase) >= phrases.count(phrase) for phrase in phrases]
    return kept


def pages_of(parts):
    urls = (part["image_url"]["url"] for part in json.loads(parts) if "image_url" in part)
    return [b64decode(url.removeprefix("data:image/png;base64,")) for url in urls]


def read_back(text, parts):
    """How many of the characters of `text`, blanks aside, tesseract finds in order; and of what."""
    command = [require("tesseract"), "stdin", "stdout", "--psm", "6"]
    options = {"capture_output": True, "check": True, "env": os.environ | {"OMP_THREAD_LIMIT": "1"}}
    read = b" ".join(subprocess.run(command, input=p, **options).stdout for p in pages_of(parts))
    ours, theirs = ("".join(each.split()) for each in (unwrap(text).content, read.decode()))
    return LCSseq.similarity(ours, theirs), len(ours)

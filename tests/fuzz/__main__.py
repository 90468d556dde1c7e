"""python -m tests.fuzz TARGET [libFuzzer's options]"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["middleout", "imagesize", "tinytag"]):
    import tinytag  # noqa: F401 (imported late otherwise, and so not instrumented)

    from tests.fuzz import targets

target = getattr(targets, sys.argv[1])
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(targets.seeds(target)):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-max_len=3000", "-timeout=10", *sys.argv[2:]], target)
    atheris.Fuzz()

"""The fuzz targets on their seeds, and on what the fuzzer has found."""

import pytest

from tests.fuzz import targets

FINDINGS = {
    "the retry filter in duplex mode swallowed the body": (targets.stream, b"\x05"),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_finding(name):
    target, data = FINDINGS[name]
    target(data)


@pytest.mark.parametrize("name", ["body", "stream", "media", "engines"])
def test_seeds(name):
    target = getattr(targets, name)
    seeds = targets.seeds(target)
    assert seeds
    for seed in seeds:
        target(seed)

"""Which source wins, and which backends count."""

import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from middleout.config.load import build_config
from middleout.config.patterns import PatternMap
from middleout.limits.snapshot import CATALOGUE, Listing, Report
from middleout.limits.table import LimitsTable
from middleout.tokens.calibrated import LEANING_HIGH


def table(models=None, backends=(), **reported):
    limits = build_config({"limits": {"models": models, "backends": list(backends)}}).limits
    reports = {
        CATALOGUE if name == "catalogue" else name: Report("llama.cpp", 0, listings)
        for name, listings in reported.items()
    }
    return LimitsTable(limits, reports)


def test_config_then_backend_then_catalogue_then_built_in():
    sources = {
        "models": {"gpt-*": {"context_window": 1}},
        "pool": {"gpt-4o": Listing(2)},
        "catalogue": {"gpt-4o": Listing(3)},
    }
    for expected in (1, "config"), (2, "pool"), (3, CATALOGUE), (128_000, "built-in"):
        model = table(**sources).lookup("gpt-4o")
        assert (model.context_window, model.source) == expected
        sources = dict(list(sources.items())[1:])


def test_each_fact_comes_from_the_most_specific_entry_that_states_it():
    models = {"*": {"context_window": 1, "max_messages": 1, "fallback": "x"}}
    models |= {"a-*": {"context_window": 2, "max_messages": 2}, "a-b": {"context_window": 3}}
    model = table(models).lookup("a-b")
    assert (model.context_window, model.max_messages, model.fallback) == (3, 2, "x")


def test_the_smallest_limit_among_the_backends_in_reach():
    pools = table(a={"m": Listing(4000, 3900)}, b={"m": Listing(8000, 3000)}, c={"n": Listing(10)})
    reaches = [None, frozenset("b"), frozenset("ac"), frozenset("c")]
    found = [pools.lookup("m", allowed) for allowed in reaches]
    assert [(m.context_window, m.max_input_tokens) for m in found] == [
        (4000, 3000),
        (8000, 3000),
        (4000, 3900),
        (0, None),
    ]


def test_a_backend_cannot_name_a_pattern():
    assert table(pool={"*": Listing(10)}).lookup("m").context_window == 0


def test_a_one_model_backend_takes_the_operators_other_names():
    backend = {"name": "pool", "kind": "llama.cpp", "url": "http://a", "models": ["chat-*"]}
    assert (
        table(None, [backend], pool={"x.gguf": Listing(99)}).lookup("chat-1").context_window == 99
    )


def test_a_calibration_beats_a_guess_from_the_name_but_not_the_operator():
    measured = {"gpt-4o": Listing(10, calibration=LEANING_HIGH.__copy__())}
    assert table().lookup("gpt-4o").counting.method == "o200k_base"
    assert table(pool=measured).lookup("gpt-4o").counting.tier == "calibrated"
    named = table({"gpt-4o": {"tokenizer": "cl100k_base"}}, pool=measured)
    assert named.lookup("gpt-4o").counting.method == "cl100k_base"
    assert table({"m": {"tokenizer": "not/loaded"}}).lookup("m").counting.tier == "estimate"


@pytest.mark.parametrize(
    ("name", "user_first", "signed_thinking"),
    [
        ("google/Gemma-3-27b-it", True, False),
        ("mistralai/Mistral-Small", True, False),
        ("gemini-2.5-pro", True, False),
        ("us.anthropic.claude-opus-5-1", True, True),
        ("claude-sonnet-4-5", False, False),
        ("gpt-4o", False, False),
    ],
)
def test_families(name, user_first, signed_thinking):
    model = table().lookup(name)
    assert (model.user_first, model.signed_thinking) == (user_first, signed_thinking)
    assert not table({name: {"user_first": False}}).lookup(name).user_first


def test_built_in_snapshots_and_input_limits():
    model = table().lookup("gpt-5-2025-08-07")
    assert (model.context_window, model.max_input_tokens) == (400_000, 272_000)


@given(st.lists(st.text("ab*", max_size=12), max_size=8), st.text("ab", max_size=12))
def test_patterns_match_as_globs_do(patterns, name):
    found = PatternMap({pattern: pattern for pattern in patterns}).all(name)
    assert sorted(found) == sorted({p for p in patterns if fnmatch.fnmatchcase(name, p)})

"""Opt-ins, rules, exclusions, shadow mode and the clamp."""

import json

import pytest

from middleout import Caller, ConfigError
from tests.support.chats import encode, exchanges, fitter, user, words

LONG = exchanges(20)
PLUGIN = {"id": "context-compression"}
EVERYONE = [{"require_opt_in": False}]


def profile_of(fields=None, choice="", route="", **options):
    body = encode(LONG, **{"transforms": None, **(fields or {})})
    fit = fitter(**options).fit(body, Caller(route=route, choice=choice))
    assert fit.changed == bool(fit.profile)
    return fit.profile


@pytest.mark.parametrize(
    ("plugins", "left"), [([PLUGIN], "absent"), ([{"id": "web"}, PLUGIN], [{"id": "web"}])]
)
def test_the_plugin_opts_in_and_is_spent(plugins, left):
    fit = fitter().fit(encode(LONG, transforms=None, plugins=plugins))
    assert json.loads(fit.body).get("plugins", "absent") == left


def test_an_opt_out_beats_every_opt_in():
    declined = {"plugins": [{**PLUGIN, "enabled": False}], "transforms": ["middle-out"]}
    assert not profile_of(declined, "on", rules=EVERYONE)
    assert not profile_of({"transforms": ["middle-out"]}, "OFF", rules=EVERYONE)


def test_the_header_picks_only_what_the_operator_allows():
    assert profile_of(choice=" On") == profile_of(choice="middle-out") == "middle-out"
    assert profile_of(choice="agent", client_profiles=["agent"]) == "agent"
    assert not profile_of(choice="agent")
    assert profile_of({"plugins": [PLUGIN]}, "agent") == "middle-out"


def test_the_first_matching_rule_assigns_the_profile():
    rules = [{"model": "x*", "profile": "off"}, {"route": "code-*", "profile": "agent"}, *EVERYONE]
    assert profile_of(choice="on", route="code-1", rules=rules) == "agent"
    assert not profile_of(route="code-1", rules=rules)
    assert profile_of(route="chat", rules=rules) == "middle-out"
    assert not profile_of(choice="agent", client_profiles=["agent"], rules=[{"profile": False}])


def test_enabled_false_beats_everything():
    assert not profile_of({"plugins": [PLUGIN]}, "on", enabled=False, rules=EVERYONE)


@pytest.mark.parametrize(
    ("pattern", "is_excluded"), [("M", True), ("AZURE/*", True), ("?", False), ("vllm/*", False)]
)
def test_exclusions(pattern, is_excluded):
    limits = {"backends": [{"name": "a", "kind": "azure", "models": ["m"]}]}
    fit = fitter(exclusions=[pattern], sections={"limits": limits}).fit(encode(LONG))
    assert (fit.outcome == "excluded", fit.changed) == (is_excluded, not is_excluded)


def test_own_profiles_inherit():
    profiles = {"steady": {"grid": True}, "loose": {"base": "agent", "grid": False}}
    resolved = fitter(profiles=profiles).profiles
    assert (resolved["steady"].grid, bool(resolved["steady"].keep_task)) == (True, False)
    assert (resolved["loose"].grid, resolved["loose"].keep_task) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "agnet"}, r"middle_out\.profile: .*did you mean 'agent'"),
        ({"rules": [{"profile": "x"}]}, r"rules\[0\]\.profile"),
        ({"profiles": {"a": {"base": "b"}, "b": {"base": "a"}}}, "cycle"),
        ({"profiles": {"agent": {}}}, "a new name"),
        ({"model": {"tokenizer": "o200k_bse"}}, r"models\.m\.tokenizer: .*'o200k_base'"),
    ],
)
def test_whatever_is_named_must_exist(options, message):
    with pytest.raises(ConfigError, match=message):
        fitter(**options)


def test_shadow_decides_but_changes_nothing():
    shadow = fitter(shadow=True, reject_oversized=True)
    for body, would in (encode(LONG), "fitted"), (encode([user(words(2000))]), "rejected"):
        fit = shadow.fit(body)
        assert (fit.body, fit.changed, fit.outcome, fit.would.outcome) == (
            body,
            False,
            "shadow",
            would,
        )


def test_the_clamp_lowers_only_an_impossible_max_tokens():
    ours = fitter(clamp_output_to=100)
    short = ours.fit(encode([user(words(93))], max_tokens=5000))
    assert (json.loads(short.body)["max_tokens"], short.dropped, short.steps) == (
        900,
        0,
        ("clamp",),
    )
    long = ours.fit(encode(LONG, max_completion_tokens=1000))
    assert json.loads(long.body)["max_completion_tokens"] == 1000 - ours.count(long.body) >= 100
    assert json.loads(ours.fit(encode(LONG, max_tokens=500)).body)["max_tokens"] == 500
    hopeless = ours.fit(encode([user(words(950))], max_tokens=5000))
    assert (hopeless.changed, hopeless.outcome) == (False, "no_room")

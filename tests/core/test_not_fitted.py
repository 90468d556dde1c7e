"""Fallback, admission, `user_first`, and backends that refuse unknown fields."""

import json

import pytest

from middleout import Caller
from tests.support.chats import assistant, encode, exchanges, fitter, messages_of, user, words

LONG, HUGE = encode(exchanges(20)), encode([user(words(1500))])
NOT_OPTED_IN = encode(exchanges(20), transforms=[])


def with_models(fallback="big", backends=(), **options):
    models = {
        name: {"context_window": window, "tokenizer": "o200k_base", "fallback": then}
        for name, window, then in [("big", 5000, "m"), ("middling", 1200, "big")]
    }
    limits = {"models": models, "backends": list(backends)}
    return fitter(model={"fallback": fallback}, sections={"limits": limits}, **options)


def hosted(name, *models):
    return {"name": name, "kind": "openai", "models": list(models)}


@pytest.mark.parametrize("body", [HUGE, NOT_OPTED_IN], ids=["unfittable", "not opted in"])
@pytest.mark.parametrize("fallback", ["big", "middling"])
def test_fallback_changes_only_the_model(body, fallback):
    fit = with_models(fallback, reject_oversized=True).fit(body)
    assert (fit.outcome, fit.body) == ("fallback", body.replace(b'"m"', b'"big"'))


def test_no_fallback_when_fitted_small_or_too_large_for_all():
    ours = with_models()
    assert (ours.fit(LONG).outcome, ours.fit(LONG).fallback) == ("fitted", None)
    assert not ours.fit(encode([user("hi")], transforms=[])).changed
    assert ours.fit(encode([user(words(9000))])).outcome == "unfittable"
    assert ours.fit(encode([user(words(1500))], max_tokens=1000)).outcome == "no_room"


def test_fallback_stays_within_the_allow_list():
    ours = with_models(backends=[hosted("a", "m"), hosted("b", "big"), hosted("c", "big")])
    assert ours.fit(HUGE, Caller(frozenset("a"))).outcome == "unfittable"
    assert ours.fit(HUGE, Caller(frozenset("ac"))).fallback.backends == ("c",)


@pytest.mark.parametrize("off", [{"enabled": False}, {"exclusions": ["M"]}])
def test_disabling_and_excluding_turn_both_off(off):
    fit = with_models(reject_oversized=True, **off).fit(HUGE)
    assert (fit.body, fit.outcome in ("disabled", "excluded")) == (HUGE, True)


def test_admission():
    strict = fitter(reject_oversized=True, default_output_reserve=500)
    assert strict.fit(LONG).outcome == "fitted"
    assert fitter().fit(HUGE).outcome == "unfittable"
    for body in HUGE, NOT_OPTED_IN:
        refused = strict.fit(body)
        assert (refused.outcome, refused.estimated_input_tokens) == ("rejected", strict.count(body))
    near = [user(words(900))]
    assert strict.fit(encode(near)).outcome == "unfittable"  # the backend would accept it
    assert strict.fit(encode(near, max_tokens=200)).outcome == "rejected"


def test_user_first_moves_the_cut_on():
    history = [
        user(words(500)),
        assistant("a"),
        assistant("b"),
        user("c"),
        assistant("d"),
        user("e"),
    ]
    assert messages_of(fitter(100).fit(encode(history)).body) == history[1:]
    assert (
        messages_of(fitter(100, model={"user_first": True}).fit(encode(history)).body)
        == history[3:]
    )


@pytest.mark.parametrize("models", [["m"], []])
def test_a_strict_backend_never_gets_the_directive(models):
    ours = fitter(sections={"limits": {"backends": [hosted("openai", *models)]}})
    for messages in [user("hi")], [user(words(1500))]:
        fit = ours.fit(encode(messages))
        assert json.loads(fit.body) == {"model": "m", "messages": messages}
        assert (fit.changed, fit.dropped, fit.steps) == (True, 0, ("directive",))
    assert not ours.fit(encode([user("hi")]), Caller(frozenset(["other"]))).changed

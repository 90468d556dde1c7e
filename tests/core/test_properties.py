"""The promises, checked against the plain statement of the rule."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chats import encode, exchanges, fitter, messages_of, request, user
from tests.support.corpus import CONVERSATION_FILES, needs_data, records
from tests.support.reference import fit_slowly, orphans
from tests.support.strategies import json_values, requests, styles

count = fitter().count


@given(requests(), styles, st.integers(20, 110))
def test_gives_the_bytes_of_the_plain_rule(whole, style, percent):
    body = json.dumps(whole, **style).encode()
    window = max(1, count(body) * percent // 100)
    expected = fit_slowly(whole, window, count)
    fit = fitter(window).fit(body)
    assert fit.body == (body if expected is None else json.dumps(expected, **style).encode())
    assert fit.changed == (expected is not None)
    assert fit.estimated_input_tokens == count(fit.body)
    assert (fit.estimated_input_tokens <= window) == (fit.outcome != "unfittable")


@given(st.lists(requests(), min_size=2, max_size=3), st.integers(10, 300))
def test_what_a_replica_has_seen_changes_nothing(seen, window):
    veteran = fitter(window, cached_messages=1000)
    history = []
    for whole in seen:
        history += whole["messages"]
        body = json.dumps({**whole, "messages": history}).encode()
        ours, fresh = veteran.fit(body), fitter(window).fit(body)
        assert (ours.body, ours.outcome, ours.figures) == (fresh.body, fresh.outcome, fresh.figures)


@given(st.lists(st.sampled_from([",", ", ", " ,", "\n,\n"]), min_size=7, max_size=7))
def test_uneven_spacing_survives(separators):
    items = [json.dumps(message) for message in exchanges(3)]
    spaced = [gap + item for gap, item in zip(["", *separators], items, strict=True)]
    template = '{"model":"m","messages":[%s]%s}'
    fit = fitter(150).fit((template % ("".join(spaced), ',"transforms":["middle-out"]')).encode())
    assert fit.body.decode() == template % ("".join([spaced[0], *spaced[5:]]), "")


FIELDS = ["tools", "tool_choice", "functions", "function_call", "response_format", "max_tokens"]
MESSAGE_FIELDS = ["content", "name", "tool_calls", "function_call", "reasoning_content"]
PART_TYPES = ["text", "image_url", "image", "input_audio", "file"]


@given(
    st.sampled_from(FIELDS),
    st.sampled_from(MESSAGE_FIELDS),
    st.sampled_from(PART_TYPES),
    json_values,
)
def test_no_value_in_any_place_raises(field, message_field, kind, value):
    tool = {"function": {"name": value, "parameters": {"properties": {"a": value}}}}
    for body in (
        encode(exchanges(3), **{"tools": [tool], field: value}),
        encode([*exchanges(3), {"role": "assistant", message_field: value}]),
        encode([*exchanges(3), user([{"type": kind, kind: value}])]),
    ):
        fit = fitter(200).fit(body)
        assert count(fit.body) <= 200 if fit.changed else fit.body == body


@given(st.integers(0, 900), st.integers(0, 3), st.binary(max_size=3))
def test_damaged_json_is_forwarded_or_still_json(at, length, noise):
    whole = encode(exchanges(4, size=12))
    body = whole[:at] + noise + whole[at + length :]
    fit = fitter(80).fit(body)
    if fit.changed:
        before, after = (messages_of(b.decode("utf-8-sig", "replace")) for b in (body, fit.body))
        assert after[-1] == before[-1]
    else:
        assert fit.body == body


@needs_data
@pytest.mark.parametrize("name", CONVERSATION_FILES)
def test_every_corpus_conversation_at_several_windows(name):
    fitted = 0
    for record in records(name):
        whole = request(**{**record["request"], "model": "m"})
        body = json.dumps(whole).encode()
        size = count(body)
        for window in 2048, 8192, 32_768, size // 2, size - 1:
            fit = fitter(window).fit(body)
            expected = fit_slowly(whole, window, count)
            assert fit.body == (json.dumps(expected).encode() if expected else body)
            assert len(orphans(messages_of(fit.body))) <= len(orphans(whole["messages"]))
            fitted += fit.changed
    assert fitted or name in ("browser", "agent-coding-rewrapped")  # those are a single turn

"""A body's remembered segments change how fast it is split, and nothing else."""

import json
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from middleout import Caller
from middleout.chat import request, segments
from tests.support.chats import assistant, encode, exchanges, fitter, segments_of, user
from tests.support.strategies import requests, styles


def story(fit):
    return fit.body, fit.outcome, fit.figures, fit.steps, fit.detail


def assert_segments_change_nothing(bodies, size, window, **settings):
    expected = [story(fitter(window, **settings).fit(body)) for body in bodies]
    veteran = fitter(window, **settings)
    with segments_of(size):
        assert [story(veteran.fit(body)) for body in bodies] == expected


@given(
    requests(),
    styles,
    st.integers(7, 400),
    st.integers(10, 300),
    st.sampled_from(["middle-out", "agent"]),
)
def test_a_conversation_that_grows_and_shrinks(whole, style, size, window, profile):
    history = whole["messages"]
    ends = [len(history) // 2, len(history), len(history), len(history) // 3, 0]
    bodies = [json.dumps({**whole, "messages": history[:end]}, **style).encode() for end in ends]
    assert_segments_change_nothing(bodies, size, window, profile=profile)


@given(
    st.integers(7, 200),
    st.integers(0, 900),
    st.integers(0, 3),
    st.sampled_from([b"", b"]", b",", b'"', b"x", b"\\ud83d", b'],"messages":[', b"},{"]),
)
def test_a_seen_body_that_is_then_damaged(size, at, length, noise):
    whole = encode(exchanges(4, size=12))
    damaged = whole[:at] + noise + whole[at + length :]
    assert_segments_change_nothing([whole, damaged, damaged, whole], size, 80)


def test_only_the_end_of_a_seen_large_body_is_parsed_and_only_for_its_tenant():
    history, ours = exchanges(400, size=600), fitter(50_000)
    ours.fit(encode(history), Caller(tenant="a"))
    body = encode([*history, assistant("Done."), user("Next.")])
    assert len(body) > 2 * segments.SEGMENT_BYTES
    with patch.object(request, "_parse", wraps=request._parse) as parse:
        same, other = (ours.fit(body, Caller(tenant=tenant)) for tenant in "ab")
    first, second = (len(call.args[0]) for call in parse.call_args_list)
    assert first < segments.SEGMENT_BYTES
    assert second == len(body)
    assert story(same) == story(other) == story(fitter(50_000).fit(body))


def test_messages_that_differ_only_in_half_an_emoji_are_not_confused():
    salt, halves = b"salt", [encode([user(half)]) for half in ("\ud83d", "\ud83e")]
    assert len({request.split(body).message_keys(salt)[0] for body in halves}) == 2

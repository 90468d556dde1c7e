"""The `middle-out` profile, clause by clause."""

import json

import pytest

from middleout import Fitter, load_config
from middleout.tokens.work import Work
from tests.support.chats import (
    assistant,
    call,
    encode,
    exchanges,
    fitter,
    messages_of,
    result,
    system,
    user,
    words,
)

LONG = exchanges(20)


def test_drops_the_oldest_and_stops_as_soon_as_it_fits():
    fit = fitter(1000).fit(encode(LONG))
    assert messages_of(fit.body) == [LONG[0], *LONG[1 + fit.dropped :]]
    one_more = encode([LONG[0], *LONG[fit.dropped :]])
    assert fit.estimated_input_tokens == fitter().count(fit.body) <= 1000 < fitter().count(one_more)
    assert (fit.outcome, fit.changed, fit.context_window) == ("fitted", True, 1000)


def test_acts_only_above_the_target():
    body = encode(LONG)
    size = fitter().count(body)
    at_target = fitter(size).fit(body)
    assert (at_target.body, at_target.outcome, at_target.changed) == (body, "fits", False)
    assert at_target.estimated_input_tokens == size
    assert fitter(size - 1).fit(body).dropped == 1


def test_needs_the_operator():
    assert Fitter(load_config()).fit(encode(LONG)).outcome == "disabled"


@pytest.mark.parametrize(
    "transforms",
    [None, [], ["other"], "middle-out", {"middle-out": 1}, [["middle-out"]], ["mıddle-out"]],
)
def test_needs_the_client(transforms):
    assert fitter().fit(encode(LONG, transforms=transforms)).outcome == "not_requested"


@pytest.mark.parametrize(
    ("transforms", "left"),
    [
        (["MIDDLE-Out"], "absent"),
        (["middle-out", "middle-out"], "absent"),
        (["a", "middle-out", 7, "Middle-Out"], ["a", 7]),
    ],
)
def test_spends_the_directive(transforms, left):
    fit = fitter().fit(encode(LONG, transforms=transforms))
    assert json.loads(fit.body).get("transforms", "absent") == left


@pytest.mark.parametrize(
    ("fields", "reserve"),
    [
        ({}, 77),
        ({"max_tokens": 200}, 200),
        ({"max_tokens": 0}, 0),
        ({"max_tokens": 200.0}, 200),
        ({"max_tokens": 200, "max_completion_tokens": 300}, 300),
        ({"max_tokens": 200, "max_completion_tokens": None}, 200),
        ({"max_tokens": 200, "max_completion_tokens": -1}, 200),
        *[({"max_tokens": no_count}, 77) for no_count in (-1, True, "5", 1.5, [])],
    ],
)
def test_reserve(fields, reserve):
    fit = fitter(default_output_reserve=77).fit(encode(LONG, **fields))
    assert fit.target_input_tokens == 1000 - reserve


def test_input_limit_caps_the_target():
    capped = fitter(model={"max_input_tokens": 600})
    assert capped.fit(encode(LONG)).target_input_tokens == 600
    assert capped.fit(encode(LONG, max_tokens=500)).target_input_tokens == 500


def test_pins_only_the_leading_system_run():
    head = [system("a"), {"role": "developer", "content": "b"}]
    messages = [*head, user(words(500)), system(words(500)), user("now")]
    assert messages_of(fitter(100).fit(encode(messages)).body) == [*head, user("now")]


def test_protects_the_last_user_message_and_all_after_it():
    body = encode([user(words(50)), user("task"), call("1"), result("1", words(300))])
    assert fitter(360).fit(body).dropped == 1
    refused = fitter(300).fit(body)
    assert (refused.body, refused.outcome, refused.changed) == (body, "unfittable", False)


def test_without_a_user_message_protects_the_last_unit():
    last = [call("1"), result("1", words(50))]
    body = encode([system("s"), assistant(words(200)), *last])
    assert messages_of(fitter(150).fit(body).body) == [system("s"), *last]
    assert fitter(75).fit(body).outcome == "unfittable"


@pytest.mark.parametrize(
    "unit",
    [
        pytest.param([call("a", arguments=words(300)), result("a", "ok")], id="one call"),
        pytest.param(
            [call("a", "b", "c"), result("a", words(300)), result("b", "x"), result("c", "y")],
            id="parallel calls",
        ),
        pytest.param(
            [
                {"role": "assistant", "function_call": {"name": "f", "arguments": words(300)}},
                {"role": "function", "name": "f", "content": "ok"},
            ],
            id="legacy call",
        ),
    ],
)
def test_a_cut_inside_a_unit_takes_the_whole_unit(unit):
    after = [call("a"), result("a", "the same id again"), assistant("done"), user("next")]
    assert messages_of(fitter(200).fit(encode([user("go"), *unit, *after])).body) == after


def test_an_empty_call_list_makes_no_unit():
    messages = [{**assistant(words(300)), "tool_calls": []}, result("a", "stray"), user("next")]
    assert messages_of(fitter(100).fit(encode(messages)).body) == messages[1:]


def test_a_request_that_is_surely_small_is_not_tokenized():
    body = encode([user(words(20_000))])
    assert fitter(200_000).fit(body, work=Work(len(body) // 4)).outcome == "fits"


def test_counting_stops_once_the_cut_is_known():
    body = encode([user(words(200_000)), assistant(words(2000)), user("now")])
    assert fitter(1000).fit(body, work=Work(len(body) // 4)).dropped == 2

"""Each backend's way of saying "too long"."""

import json

import pytest

from middleout.fit.overflow import Overflow, read_overflow

MAXIMUM = "This model's maximum context length is 4096 tokens. However, "


def nested(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("error", "limit", "tokens"),
    [
        (nested(MAXIMUM + "your messages resulted in 5000 tokens."), 4096, 5000),
        (
            nested(
                MAXIMUM + "you requested 5100 tokens (5000 in the messages, 100 in the completion)."
            ),
            4096,
            5000,
        ),
        (
            nested(
                "Input tokens exceed the configured limit of 4096 tokens. Your messages resulted in 5000 tokens."
            ),
            4096,
            5000,
        ),
        (nested("Too much.", code="context_length_exceeded"), 0, 0),
        ({"message": MAXIMUM + "your request has 5000 input tokens."}, 4096, 5000),
        (nested(MAXIMUM + "your prompt contains at least 3997 input tokens"), 4096, 0),
        (
            {
                "message": "Input length (5000 tokens) exceeds the maximum allowed length (4096 tokens)."
            },
            4096,
            5000,
        ),
        ({"message": "Requested token count exceeds the model's limit"}, 0, 0),
        (
            nested("", type="exceed_context_size_error", n_ctx=4096, n_prompt_tokens=5000),
            4096,
            5000,
        ),
        (
            {
                "error": "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens"
            },
            4096,
            5000,
        ),
        ({"error": "`inputs` must have less than 4096 tokens. Given: 5000"}, 4096, 5000),
        (nested("prompt is too long: 5000 tokens > 4096 maximum"), 4096, 5000),
        (
            nested("input length and `max_tokens` exceed context limit: 5000 + 100 > 4096"),
            4096,
            5000,
        ),
        (
            [
                nested(
                    "The input token count (5000) exceeds the maximum number of tokens allowed (4096)."
                )
            ],
            4096,
            5000,
        ),
        ({"message": "Input is too long for requested model."}, 0, 0),
        (
            {
                "message": "Prompt contains 5000 tokens, too large for model with 4096 maximum context length"
            },
            4096,
            5000,
        ),
        (
            nested(
                "litellm.ContextWindowExceededError: prompt is too long: 5000 tokens > 4096 maximum"
            ),
            4096,
            5000,
        ),
    ],
)
def test_recognised(error, limit, tokens):
    body = json.dumps(error).replace(">", "\\u003e").encode()
    assert read_overflow(body) == Overflow(limit, tokens)


@pytest.mark.parametrize(
    "body",
    [
        b'{"message": "Too many tokens, please wait before trying again."}',
        b'{"error": {"message": "Invalid role", "input": "Input is too long"}}',
        b"Input is too long",
        b"[]",
        b"\xff",
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_not_an_overflow(body):
    assert read_overflow(body) is None


@pytest.mark.parametrize(
    "overflow", [Overflow(), Overflow(900), Overflow(900, 10), Overflow(900, 2000)]
)
def test_a_target_is_always_smaller_than_what_was_refused(overflow):
    assert all(0 < target < 1000 for target in overflow.targets(1000, (100, 0)))


def test_real_figures_correct_our_count():
    assert Overflow(1100, 4000).targets(2000, (100, 100))[0] == 475

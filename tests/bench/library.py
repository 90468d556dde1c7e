"""`Fitter.fit` beside LangChain's and LiteLLM's `trim_messages`.

They are given messages as objects, so their times leave out parsing and writing JSON.
"""

import os
import statistics
from functools import partial
from unittest.mock import patch

import tiktoken
from langchain_core.messages import convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_openai import ChatOpenAI

from middleout import Fitter
from middleout.config.load import build_config
from tests.bench.peers import trim_ms, vocabulary_cache
from tests.bench.report import elapsed_ms, table
from tests.bench.workloads import SIZES, config, workload


def fit(fitter, body):
    assert fitter.fit(body).changed


def _row(work, settings, exact):
    veteran = Fitter(settings)
    fit(veteran, work.body())
    objects = convert_to_messages(work.next_turn())
    trim = partial(trim_messages, objects, max_tokens=work.window, include_system=True)
    rough_window = count_tokens_approximately(objects) * 3 // 4
    rounds = []
    for _ in range(3 if SIZES[work.name] > 1e6 else 11):
        turns = [work.body() for _ in range(9)]
        rounds.append(
            (
                elapsed_ms(fit, Fitter(settings), work.body()),
                statistics.median(elapsed_ms(fit, veteran, turn) for turn in turns),
                elapsed_ms(partial(trim, token_counter=exact)),
                elapsed_ms(
                    partial(trim, token_counter=count_tokens_approximately, max_tokens=rough_window)
                ),
            )
        )
    cold, seen, theirs, rough = map(statistics.median, zip(*rounds, strict=True))
    # LiteLLM's time grows with the square of the messages: at 5 MB it would take many minutes.
    lite = trim_ms(work.next_turn(), work.window) if SIZES[work.name] < 1e6 else ""
    ratios = theirs / cold, theirs / seen, rough / seen
    return work.name, len(work.history), cold, seen, theirs, rough, lite, *ratios


def main():
    with vocabulary_cache() as cache, patch.dict(os.environ, cache):
        tiktoken.get_encoding("o200k_base")
    settings, exact = build_config(config()), ChatOpenAI(model="gpt-4o", api_key="unused")
    header = (
        "Body",
        "Messages",
        "Never seen",
        "Next turn",
        "LangChain exact",
        "approximate",
        "LiteLLM",
    )
    ratios = "exact ÷ never seen", "exact ÷ next turn", "approximate ÷ next turn"
    rows = [_row(workload(name), settings, exact) for name in SIZES]
    table("Median ms to cut a conversation to 75%", (*header, *ratios), rows)

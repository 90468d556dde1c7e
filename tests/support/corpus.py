"""Public conversations for checks and benchmarks. They aren't part of this repository."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("MIDDLEOUT_DATA", ROOT.parent / "shared" / "data"))
CONVERSATION_FILES = (
    "agent-coding",
    "agent-coding-rewrapped",
    "agent-tools",
    "browser",
    "chat-long",
    "multilingual",
)

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public corpus is absent; MIDDLEOUT_DATA names its folder"
)


@cache
def records(name):
    with gzip.open(DATA / "corpus" / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def joined_pi_mono():
    """One very long coding conversation."""
    parts = [r["request"]["messages"] for r in records("agent-coding") if r["id"].startswith("pi-")]
    return [message for part in parts for message in part]


def kinds_of_text():
    """The corpus's conversations, by the kind of text that fills them."""
    multilingual = records("multilingual")
    korean = [r for r in multilingual if r["meta"].get("lang") == "ko"]
    joined = [
        m for r in korean for m in r["request"]["messages"] if m["role"] != "system"
    ]  # all short
    groups = {
        "English": records("chat-long"),
        "code": records("agent-coding") + records("agent-coding-rewrapped"),
        "JSON": records("agent-tools"),
        "Korean": [{"request": {"messages": joined}}],
        "other languages": [r for r in multilingual if r not in korean],
    }
    return {kind: [r["request"] for r in group] for kind, group in groups.items()}


def turns_of(request, most):
    """Up to `most` of the requests that led to a conversation, evenly spread."""
    messages = request["messages"]
    roles = [*(message["role"] for message in messages), "end"]
    ends = [
        i for i in range(1, len(roles)) if roles[i - 1] in ("user", "tool") and roles[i] != "tool"
    ]
    newest_first = ends[:: -max(1, len(ends) // most)]
    return [{**request, "messages": messages[:end]} for end in newest_first[:most]]

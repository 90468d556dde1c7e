"""The manual names everything that it should, and its examples are valid."""

import re
from typing import get_args

import pytest
import yaml
from msgspec import inspect

from middleout import Outcome
from middleout.admin.operations import OPERATIONS
from middleout.config.load import build_config
from middleout.config.profiles import BUILTIN_PROFILES, Profile
from middleout.config.schema import BackendKind, Config
from middleout.telemetry.metrics import Metrics
from tests.support.corpus import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def keys_of(kind):
    if isinstance(kind, inspect.StructType) and kind.cls is not Profile:
        return {name for field in kind.fields for name in (field.name, *keys_of(field.type))}
    inner = [getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name)]
    return {name for each in (*inner, *getattr(kind, "types", ())) for name in keys_of(each)}


def metric_names():
    families = [f for f in Metrics().registry.collect() if f.name.startswith("middleout_")]
    return [f.name.removeprefix("middleout_") + "_total" * (f.type == "counter") for f in families]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("config", keys_of(inspect.type_info(Config)) - {"proxy", "middle_out"}),
        ("profiles", [*Profile.__struct_fields__, *BUILTIN_PROFILES]),
        ("limits", get_args(BackendKind)),
        ("operations", [*Outcome, *metric_names()]),
        ("admin", [operation.name for operation in OPERATIONS]),
    ],
)
def test_nothing_is_left_out(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_config_examples_are_valid():
    blocks = [b for page in PAGES for b in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    documents = [d for d in map(yaml.safe_load, blocks) if isinstance(d, dict)]
    configs = [d for d in documents if d.keys() & {"proxy", "limits"}]
    assert len(list(map(build_config, configs))) >= 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from middleout.engines.library import BUILT_IN
from middleout.engines.prose.protected import protected_spans
from tests.engines.support import run, seeded

LEAD = "Please note that this is really the thing that you have to see:"


def harshest(text):
    return run("prune", run("caveman", text, intensity="ultra"))


def test_never_and_not_are_not_deleted():
    text = "This is probably not safe; never run it if x > 5"
    assert run("caveman", text, intensity="ultra") == text
    assert run("prune", text) == "This probably not safe; never run it if x > 5"


@pytest.mark.parametrize(
    ("intensity", "expected"),
    [
        ("lite", "you really have to restart the server in order to load it."),
        ("full", "you have to restart the server to load it."),
        ("ultra", "you have to restart server to load it."),
    ],
)
def test_intensities(intensity, expected):
    text = "Basically, you really have to restart the server in order to load it."
    assert run("caveman", text, intensity=intensity) == expected


@pytest.mark.parametrize(
    "kept",
    [
        "`it is really the end`",
        "``it is ` really the end``",
        "\n```\nthis is really the end\n\nand that is the rest\n```",
        "\n```\nthis is really the end of an unclosed block",
        '"it is really the end"',
        "'it isn't really the very end'",
        "“it is really the end”",
        "<note id='1'>it is really\nthe end of it</note>",
        "\n> it is really the end",
        "\n    print(it is really the end)",
        "\nx = it if it is a else the end",
        "https://example.com/the/very/a?really /usr/the/a 1,000.50",
        "isn’t really safe",
        "not just slow",
        "if not very safe",
        "from The Hague with Plan A today",
        "when a > 5",
        "make sure!",
    ],
)
def test_protected_text_stays(kept):
    result = harshest(f"{LEAD} {kept}")
    assert result.endswith(kept)
    assert not result.startswith(LEAD)


@pytest.mark.parametrize(
    "foreign",
    [
        "Vado a casa e poi a scuola, um momento, per favore.",
        "Het is een mooie dag of niet, en de zon is er ook.",
        "这个设置非常重要，本当不要删除。",
        "Voy a casa y los niños, and then you go to the shop with a friend.",
    ],
)
def test_no_rules_apply_to_a_language_that_is_unknown_or_mixed(foreign):
    assert harshest(foreign) == foreign


def test_each_paragraph_gets_its_own_language():
    english = "The die is cast and you really have to go."
    german = "Ich gehe um acht an die Arbeit und bin sehr müde."
    assert run("prune", f"{english}\n{german}") == (
        "die cast and you have to go.\nIch gehe um acht an Arbeit und bin müde."
    )
    assert run("prune", german, languages=["en"]) == german


@seeded
@given(st.data())
def test_no_pack_loses_a_protected_word(data):
    pack = data.draw(st.sampled_from(list(BUILT_IN.packs.values())))
    phrases = [old for level in ("lite", "full", "ultra", "prune") for old, _ in pack.rules(level)]
    filler = st.lists(st.sampled_from([*phrases, *sorted(pack.markers)]), max_size=8).map(" ".join)
    protected = data.draw(st.sampled_from(pack.file.protected))
    assert (
        f" {protected} " in f" {harshest(f'{data.draw(filler)} {protected} {data.draw(filler)}')}"
    )


def test_the_span_finder_covers_literals_and_negations():
    text = "Never use `rm -r` on /srv/data or my_dir, as 3 of them may be gone"
    spans = protected_spans(text, BUILT_IN.packs["en"])
    found = [text[start:end].strip() for start, end in spans]
    assert found == ["Never use", "`rm -r`", "/srv/data", "my_dir,", "3", "may be"]

import io
import json

import pytest
from PIL import Image, ImageFont, ImageOps

from middleout import compress
from middleout.assist.omniglyph.identifiers import identifiers
from middleout.assist.omniglyph.pages import HEIGHT, LINE_END, TAB, WIDTH, can_draw, render
from middleout.engines.errors import EngineError
from middleout.engines.registry import build_engine
from tests.assist.extras import config_error_without, pages_of, profile_with, read_back
from tests.engines.support import PROSE, run
from tests.support.chats import assistant, call, encode, fitter, messages_of, result, system, user

MINUTES = (
    "The board met on Tuesday, and agreed to move the archive before the winter.\n"
    "Nobody objected, though Ana asked who would pay for the shelves.\n"
) * 20


def test_parts_are_a_note_then_pages_then_exact_spellings():
    text = f"{MINUTES}See docs/plan.md at 9fceb02."
    note, page, spellings = json.loads(run("omniglyph", text))
    assert note["text"].startswith(f"[{len(text)} characters of text shown as images;")
    assert page["type"] == "image_url"
    assert spellings["text"] == "[exact spellings in the images: docs/plan.md 9fceb02]"
    assert run("omniglyph", text) == run("omniglyph", text)


def test_a_harnesss_wrapper_stays_text():
    opening, closing = "<returncode>1</returncode>\n<output>\n", "\n</output>"
    first, _, last = json.loads(run("omniglyph", opening + MINUTES + closing))
    assert (first["text"].startswith(opening), last["text"]) == (True, closing)


def test_identifiers_are_whole_and_listed_once():
    exact = "https://a.io/b?c=1&d=e#f ~/x/y C:\\tmp\\z -1,200.50 deadbeef a@b.org max_age 12:30"
    text = "Well, see: " + ", or (".join(exact.split() * 2) + "."
    assert identifiers(text) == exact.split()


def test_tesseract_reads_every_page_back():
    parts = run("omniglyph", text := MINUTES * 6)
    found, total = read_back(text, parts)
    assert len(pages_of(parts)) == 2
    assert found / total > 0.97


@pytest.mark.parametrize("font_size", [9, 20])
@pytest.mark.parametrize("unit", ["W", "@", "™", "a\n", "AV fj "])
def test_nothing_runs_off_a_page(unit, font_size):
    for png in render(unit * 3000, font_size):
        page = Image.open(io.BytesIO(png)).convert("L")
        *_, right, bottom = ImageOps.invert(page).getbbox()
        assert right < page.width == WIDTH
        assert bottom < page.height <= HEIGHT


def test_the_font_has_every_character_that_is_drawn():
    font = ImageFont.load_default(12)
    drawn = {*filter(can_draw, map(chr, range(32, 0x10000))), LINE_END, TAB}
    assert bytes(font.getmask("\uffff")) not in {bytes(font.getmask(c)) for c in drawn}


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (MINUTES[:1999], None),
        (MINUTES + "日本語", None),
        (MINUTES + LINE_END, None),
        (MINUTES, "cat minutes.txt"),
        (MINUTES, "grep -r board ."),
        (json.dumps({"minutes": MINUTES}), None),
        (MINUTES * 3 + "```\nx = 1\n```\n" + MINUTES * 3, None),
    ],
    ids=["short", "no glyph", "a mark", "file", "search", "JSON", "fenced code"],
)
def test_what_stays_text(text, command):
    assert run("omniglyph", text, command) == text


def test_source_that_a_user_pasted_stays_text():
    source = "def area(side):\n    return side * side\n" * 100
    assert build_engine("omniglyph").run(source, PROSE) == source


def conversation(turns=20):
    history = [system(MINUTES)]
    for _ in range(turns):
        history += [user(MINUTES), assistant("Noted.")]
    return [*history, user(MINUTES)]


def imaged(history, images="anthropic", **settings):
    """The indices of the messages that became parts."""
    options = profile_with("omniglyph", **{"models": ["m*"], **settings})
    ours = fitter(16_000, model={"images": images}, **options)
    fit = ours.fit(encode(history))
    assert ours.count(fit.body) == ours.count(encode(history)) - fit.savings.get("omniglyph", 0)
    return [i for i, m in enumerate(messages_of(fit.body)) if isinstance(m["content"], list)]


@pytest.mark.parametrize(
    ("settings", "young"),
    [
        ({"preset": "aggressive"}, 1),
        ({}, 8),
        ({"preset": "coding-safe"}, 12),
        ({"preset": "coding-safe", "young_turns": 1}, 12),
        ({"preset": "aggressive", "young_turns": 14}, 14),
    ],
)
def test_system_text_the_task_and_young_turns_stay_text(settings, young):
    history = conversation()
    indices = imaged(history, **settings)
    assert indices[0] == 3
    assert indices[-1] < len(history) - 2 * young


@pytest.mark.parametrize(
    "settings",
    [{"models": []}, {"models": ["other-*"]}, {"preset": "passthrough"}, {"images": "gemini"}],
)
def test_only_for_listed_models_that_charge_less(settings):
    assert imaged(conversation(), **settings) == []


def test_tool_results_only_if_the_operator_says_so():
    history = [user("Go."), *[call("1"), result("1", MINUTES)] * 20]
    assert imaged(history) == []
    assert imaged(history, tool_results=True)[0] == 2


def test_compress_refuses_it():
    with pytest.raises(EngineError, match="omniglyph: gives content parts, not text"):
        compress(MINUTES, ["lite", "omniglyph"])


def test_the_extra_is_needed_only_if_the_engine_is_named():
    assert config_error_without("PIL", "omniglyph").endswith("with the extra [omniglyph]")
    assert config_error_without("PIL", "llmlingua") == ""

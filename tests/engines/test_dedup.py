import json
import re
import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from middleout.engines.context import Context, Kind
from middleout.engines.output.dedup import SessionDedup
from tests.engines.support import OUTPUT, chatter, seeded

REFERENCE = re.compile(r"\[(\d+) lines? left out: same as above, .* starts `(.*)`\]")
BLOCK = chatter(30)


def dedup(*outputs):
    return SessionDedup().run_cell([(text, OUTPUT) for text in outputs])


def follow(outputs):
    """What a reader gets by doing as each reference says."""
    seen = []
    for text in outputs:
        lines = []
        for line in text.split("\n"):
            if reference := REFERENCE.fullmatch(line):
                start = max(i for i, old in enumerate(seen) if old.strip()[:80] == reference[2])
                lines += seen[start : start + int(reference[1])]
            else:
                lines.append(line)
            seen.append(line)
        yield "\n".join(lines)


PIECES = st.sampled_from([BLOCK, chatter(20, 10), chatter(3), "\n", "done\n", "x" * 500 + "\n"])


@seeded
@given(st.lists(st.lists(PIECES, min_size=1, max_size=5).map("".join), min_size=1, max_size=6))
def test_references_lead_back_to_the_text_and_never_look_ahead(outputs):
    results = dedup(*outputs)
    assert list(follow(new or old for new, old in zip(results, outputs, strict=True))) == outputs
    assert dedup(*outputs[:-1]) == results[:-1]


def test_identical_results_keep_their_messages_and_refer_to_what_is_in_view():
    reference = (
        "[31 lines left out: same as above, from the nearest line that starts "
        "`INFO worker handled job a`]"
    )
    assert dedup(BLOCK, BLOCK, BLOCK) == [None, reference, reference]


def test_wrappers_stay():
    first, second = (f"<returncode>{n}</returncode>\n<output>\n{BLOCK}</output>" for n in (0, 1))
    lines = dedup(first, second)[1].split("\n")
    assert lines[:2] + lines[3:] == ["<returncode>1</returncode>", "<output>", "</output>"]


def test_a_file_that_is_read_again_is_shown_again():
    read = BLOCK, Context(Kind.OUTPUT, "cat notes.txt")
    assert SessionDedup().run_cell([read, read]) == [None, None]


def test_json_is_replaced_whole_or_not_at_all_and_stays_valid():
    flat = json.dumps({"lines": BLOCK.splitlines()})
    assert REFERENCE.fullmatch(json.loads(dedup(flat, flat)[1]))
    first, second = (json.dumps([*BLOCK.splitlines(), n], indent=1) for n in (1, 2))
    assert dedup(first, second) == [None, None]


def test_640_kb_of_repeats_takes_megabytes_not_gigabytes():
    outputs = [chatter(1) * 250, BLOCK * 8] * 50
    tracemalloc.start()
    try:
        dedup(*outputs)
        assert tracemalloc.get_traced_memory()[1] < 10 * sum(map(len, outputs))
    finally:
        tracemalloc.stop()


_RUNS = ["\n".join(f"{name} has a line that is number {n}" for n in range(15)) for name in "abc"]
_ROWS = json.dumps([{"id": n, "name": f"row number {n}"} for n in range(20)])
_texts = st.lists(st.sampled_from([*_RUNS, "ok", ""]), max_size=4).map("\n".join) | st.just(_ROWS)


@given(st.lists(_texts | _texts.map("<output>\n{}\n</output>".format), max_size=6))
def test_undo_gives_back_every_text(texts):
    engine = SessionDedup()
    results = engine.run_cell([(text, OUTPUT) for text in texts])
    sent = [new or old for new, old in zip(results, texts, strict=True)]
    assert engine.undo(sent, 1 << 20) == texts


def test_undo_puts_back_no_more_than_it_is_allowed():
    engine = SessionDedup()
    _, reference = engine.run_cell([(_RUNS[0], OUTPUT)] * 2)
    assert engine.undo([_RUNS[0], *[reference] * 3], 1200)[1:] == [_RUNS[0], _RUNS[0], reference]

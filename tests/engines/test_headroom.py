import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from middleout import compress
from middleout.engines.formats import minify_json
from middleout.engines.output.tables import decode_tables
from tests.engines.support import run, seeded
from tests.support.corpus import DATA, needs_data

# JSON is drawn as text, so that spellings which a parser would lose are in it.
NUMBERS = st.sampled_from(["0", "-0", "1.50", "1e3", "1E+03", "1e999", "9" * 30, "true", "null"])
AWKWARD = ["", " a", "a.b", "1.50", "null", "[1]", "{", "},{", "a\tb", "é\u2028", '"', "(key)", "]"]
STRINGS = st.one_of(
    st.builds(
        json.dumps, st.sampled_from(AWKWARD) | st.text(max_size=4), ensure_ascii=st.booleans()
    ),
    st.sampled_from(['"\\/"', '"x[2 rows, tab-separated:"']),
)
KEYS = st.sampled_from(['"id"', '"name"', '"a.b"', '""', '"\\u0069d"', '"t\\t"', '"(key)"', '"é"'])


def as_array(items):
    return f"[{','.join(items)}]"


def as_object(members):
    return "{" + ",".join(f"{key}:{value}" for key, value in members if value) + "}"


def similar_objects(values):
    def with_keys(keys):
        row = st.tuples(*[values | st.none()] * len(keys))
        return st.lists(row.map(lambda cells: as_object(zip(keys, cells, strict=True))), min_size=2)

    return st.lists(KEYS, min_size=1, max_size=3).flatmap(with_keys)


def containers(values):
    rows = similar_objects(values)
    return st.one_of(
        rows.map(as_array),
        rows.map(lambda items: as_object((f'"{i}"', item) for i, item in enumerate(items))),
        st.lists(values, max_size=3).map(as_array),
        st.lists(st.tuples(KEYS, values), max_size=3).map(as_object),
    )


@seeded
@given(st.recursive(NUMBERS | STRINGS, containers, max_leaves=30))
def test_any_json_decodes_back_exactly(value):
    # Long keys make a table worth its heading, so that every example has one.
    rows = as_array([as_object([(f'"{"k" * 40}"', value), ('"n"', "1")])] * 3)
    for text in value, rows, as_object([('"under"', rows), ('"beside"', value)]):
        assert decode_tables(run("headroom", text, min_rows=2)) == text


def test_a_table_declares_its_rows_and_quotes_only_where_it_must():
    users = [
        {"id": 1, "name": "Ada", "home": {"city": "Oslo"}},
        {"id": 2, "home": {"city": "42"}},
        {"id": 3, "name": "", "home": {"city": None}},
    ]
    assert run("headroom", json.dumps({"users": users})) == (
        '{"users":[3 rows, tab-separated:\n'
        "id\tname\thome.city\n"
        "1\tAda\tOslo\n"
        '2\t\t"42"\n'
        '3\t""\tnull\n'
        "]}"
    )


def test_large_arrays_inside_rows_become_the_tables():
    groups = [{"members": [{"name": f"n{n}", "rank": n} for n in range(20)]} for _ in range(3)]
    assert run("headroom", json.dumps(groups)).count("[20 rows") == 3


@pytest.mark.parametrize(
    "text", ['[{"a":1},{"b":2},{"c":3}]', '[{"a":1},{"a":2},', "[" * 100_000 + "]" * 100_000]
)
def test_anything_else_is_left_alone(text):
    assert run("headroom", text) == text


@needs_data
@pytest.mark.parametrize("wrapper", ["%s", '{"data": {"users": %s}}'])
def test_records_halve_and_decode(wrapper):
    text = wrapper % (DATA / "records.json").read_text()
    result = compress(text, ["lite", "headroom"])
    assert result.tokens_saved >= 0.53 * result.tokens_before
    assert decode_tables(result.text) == minify_json(text)

"""One suite for both stores."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from middleout.store.interface import Put, StoreError, tenant_from
from tests.support.cli import config_file, middleout
from tests.support.corpus import ROOT
from tests.support.programs import eventually, free_port
from tests.support.stores import item, store_at

AWKWARD = "'; DROP TABLE items; -- *:한\x00\r\n\u2028😀"


def test_items_are_whole_immutable_and_each_tenants_own(store_url):
    store, tenant = store_at(store_url), "a' OR 1=1 *:블록"
    assert store.put(item("k", AWKWARD, tenant)) is Put.STORED
    assert store.put(item("k", "other", tenant)) is Put.EXISTS
    assert store_at(store_url).get(tenant, "block", "k") == AWKWARD
    assert store.get("a", "block", "k") is store.get(tenant, "raw", "k") is None
    assert (store.renew(tenant, "block", ["k", "x"]), store.renew("a", "block", ["k"])) == (
        {"k"},
        set(),
    )
    store.delete(tenant, "block", "k")
    assert store.usage() == {}


def test_caps_refuse_and_evict_nothing(store_url):
    store = store_at(store_url, max_block_bytes=10, max_tenant_bytes=15, max_bytes=22)
    offers = [("a", 11), ("a", 10), ("a", 6), ("a", 5), ("b", 8), ("b", 7)]
    results = [
        store.put(item(str(n), "x" * size, tenant)) for n, (tenant, size) in enumerate(offers)
    ]
    assert results == [Put.FULL, Put.STORED] * 3
    assert store.usage() == {"a": 15, "b": 7}


def test_expiry_gives_room_back_unless_renewed(store_url):
    store = store_at(store_url, max_bytes=8)
    store.put(item("stays", seconds=0.5))
    assert store.renew("a", "block", ["stays"])
    store.put(item("goes", seconds=0.5))
    eventually(lambda: store.get("a", "block", "goes") is None)
    assert store.put(item("new")) is Put.STORED
    assert {found.key for found in store.items("a")} == {"stays", "new"}


def test_a_writer_from_before_a_clear_is_refused(store_url):
    store = store_at(store_url)
    before = store.generation("a")
    for tenant in "ab":
        store.put(item("k", tenant=tenant))
    assert store.clear("a") == 1
    assert store.put(item("late"), before) is Put.STALE
    assert store.usage() == {"b": 4}
    assert store.put(item("new"), store.generation("a")) is Put.STORED


def test_of_many_writers_one_wins(store_url):
    with ThreadPoolExecutor(8) as pool:
        claims = pool.map(lambda n: store_at(store_url).put(item("k", str(n))), range(8))
        assert sorted(claims) == [Put.STORED, *[Put.EXISTS] * 7]
        assert (
            sum(pool.map(lambda n: store_at(store_url).write_overrides(0, str(n)), range(8))) == 1
        )


def test_overrides_outlive_caps_and_clears(store_url):
    store = store_at(store_url, max_bytes=1, ttl_seconds=0.05)
    assert store.read_overrides() == (0, "")
    assert store.write_overrides(0, AWKWARD)
    store.clear("a")
    assert store_at(store_url).read_overrides() == (1, AWKWARD)


WRITER = """import itertools, sys
from tests.support.stores import item, store_at
store = store_at(sys.argv[1])
for n in itertools.islice(itertools.count(int(sys.argv[2])), 500):
    store.put(item(str(n), f"{n:010}" * 20_000))
    print(n, flush=True)
"""


def test_a_writer_that_is_killed_leaves_everything_whole(store_url):
    confirmed = set()
    for start in "0", "1000", "2000":
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, store_url, start], cwd=ROOT, stdout=subprocess.PIPE
        ) as writer:
            confirmed |= {writer.stdout.readline().strip().decode() for _ in range(15)}
            writer.kill()
    store = store_at(store_url)
    found = list(store.items("a"))
    assert confirmed <= {each.key for each in found}
    assert all(each.text == f"{int(each.key):010}" * 20_000 for each in found)
    assert store.usage() == {"a": 200_000 * len(found)}


def test_a_store_that_cannot_be_used_says_so(tmp_path):
    (tmp_path / "junk").write_text("not a database, but long enough to be taken for one " * 9)
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version = 2")
    for url in (
        f"redis://127.0.0.1:{free_port()}",
        *(f"sqlite://{tmp_path}/{n}" for n in ("junk", "newer")),
    ):
        with pytest.raises(StoreError):
            store_at(url).get("a", "block", "k")


def test_sqlite_keeps_text_private_and_really_clears_it(tmp_path):
    store = store_at(f"sqlite://{tmp_path}/s/db")
    store.put(item("k", "SECRET" * 2000))
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "s").iterdir()} == {0}
    store.clear("a")
    assert not any(b"SECRET" in file.read_bytes() for file in (tmp_path / "s").iterdir())


@pytest.mark.parametrize("value", [b"", b" ", b"a\nb", b"\xff", b"x" * 257])
def test_what_cannot_be_a_tenant(value):
    assert tenant_from(value) == ""


def command(folder, url, *arguments):
    return middleout("store", *arguments, "-c", config_file(folder, {"store": {"url": url}}))


@pytest.mark.parametrize("backwards", [False, True])
def test_export_then_import_loses_nothing(tmp_path, store_url, backwards):
    urls = [store_url, f"sqlite://{tmp_path}/other.db"][:: -1 if backwards else 1]
    source, target = map(store_at, urls)
    items = {item(k, AWKWARD, t, k) for t in "ab" for k in ("block", "raw", "summary")}
    for each in items:
        source.put(each)
    source.write_overrides(0, "document")
    assert command(tmp_path, urls[0], "export", tmp_path / "all.jsonl").returncode == 0
    assert (
        command(tmp_path, urls[1], "import", tmp_path / "all.jsonl").stdout
        == b"stored: 6, overrides stored: 1\n"
    )
    assert {*target.items("a"), *target.items("b")} == items
    assert target.read_overrides()[1] == "document"

    assert command(tmp_path, urls[1], "clear", "--tenant", "a").stdout == b"removed 3 items\n"
    assert command(tmp_path, urls[1], "show").stdout.splitlines()[1].split()[:4] == [
        b"b",
        b"1",
        b"1",
        b"1",
    ]


VERSION_1 = [
    {"format": "middleout-store", "version": 1, "overrides": ""},
    {"tenant": "a", "kind": "block", "key": "k", "text": "t", "expires_at": 9e9},
    {"items": 1},
]


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        (VERSION_1, b"stored: 1"),
        (VERSION_1[:2], b"cut short"),
        ([{**VERSION_1[0], "version": 2}], b"line 1"),
    ],
)
def test_import_reads_version_1_and_notices_damage(tmp_path, lines, says):
    (tmp_path / "in").write_text("\n".join(map(json.dumps, lines)), "utf-8-sig", newline="\r\n")
    ended = command(tmp_path, f"sqlite://{tmp_path}/db", "import", tmp_path / "in")
    assert (says in ended.stdout + ended.stderr, ended.returncode) == (
        True,
        int(lines != VERSION_1),
    )


def test_the_command_alone_shows_the_store():
    assert b"0 of 2,147,483,648 bytes used" in middleout("store", check=True).stdout

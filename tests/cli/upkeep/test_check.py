"""`check` against each kind of damage."""

import sqlite3
from contextlib import closing

import pytest
from histories import History
from support import Warehouse

CACHES = ["node_block", "vector_summary", "rollup", "rollup_summary"]
REPAIRABLE = [
    "UPDATE vector SET total = total + 1 WHERE id = (SELECT max(id) FROM vector)",
    "UPDATE sample SET value = value + 1",
    "UPDATE vector_summary SET entries = substr(entries, 1, 3)",
    "UPDATE vector_summary SET entries = (SELECT max(entries) FROM vector_summary)",
    "UPDATE rollup_summary SET entries = (SELECT max(entries) FROM rollup_summary)",
    "UPDATE node_block SET nodes = x'00'",
    "UPDATE measurement SET base_time_ns = NULL",
    *(f"DROP TABLE {table}" for table in CACHES),
    "DROP INDEX profile_periods",
    "DROP VIEW stacks",
    "DROP VIEW samples",
]
BEYOND_REPAIR = [
    "UPDATE stack SET parent_id = id WHERE id = (SELECT max(id) FROM stack)",
    "UPDATE path SET parent_id = id + 1",
    "DELETE FROM frame WHERE id = 1",
    "DELETE FROM profile WHERE id = 1",
    "DELETE FROM warehouse",
    "UPDATE vector SET decimals = 99",
    "UPDATE label_set SET labels = '{'",
    "UPDATE label_set SET units = '{'",
    "UPDATE profile SET dropped = '{'",
    "DROP TABLE sample",
    "DROP TABLE measurement",
    "ALTER TABLE measurement DROP COLUMN work",
]
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return History(Warehouse(tmp_path_factory.mktemp("sound")), 1, "cumulative", "positive", long=True).warehouse


@pytest.mark.parametrize("edit", REPAIRABLE + BEYOND_REPAIR)
def test_damage_is_found(sound, warehouse, edit):
    sound.run("backup", warehouse.path)
    assert warehouse.json("check")["ok"]
    warehouse.sql(edit)
    before = warehouse.path.read_bytes()
    assert warehouse.json("check", status=1)["rows"]
    assert warehouse.path.read_bytes() == before
    warehouse.run("check", "--repair", status=int(edit in BEYOND_REPAIR))
    if edit in REPAIRABLE and "sample " not in edit:
        assert warehouse.top() == sound.top()
        assert warehouse.sql(SCHEMA) == sound.sql(SCHEMA)


@pytest.mark.parametrize("table", CACHES)
def test_an_emptied_cache_is_no_damage_and_is_rebuilt(sound, warehouse, table):
    sound.run("backup", warehouse.path)
    warehouse.sql(f"DELETE FROM {table}")
    assert "--repair" in warehouse.run("check").err
    assert {row["status"] for row in warehouse.json("check", "--repair")["rows"]} == {"repaired"}
    assert warehouse.json("check")["warnings"] == []
    assert warehouse.sql(f"SELECT count(*) FROM {table}")[0][0] > 0
    assert warehouse.top() == sound.top()


def test_an_index_that_lacks_entries_is_rebuilt(sound, warehouse):
    sound.run("backup", warehouse.path)
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.executescript("""
            DROP INDEX profile_by_time; CREATE INDEX profile_by_time ON profile (time_ns) WHERE id > 3;
            PRAGMA writable_schema = ON;
            UPDATE sqlite_master SET sql = replace(sql, ' WHERE id > 3', '') WHERE name = 'profile_by_time'""")
    assert {row["status"] for row in warehouse.json("check", status=1)["rows"]} == {"repairable"}
    assert warehouse.json("check", "--repair")["ok"]
    assert warehouse.sql("PRAGMA integrity_check") == [("ok",)]

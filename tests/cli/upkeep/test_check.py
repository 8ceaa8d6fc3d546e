"""`check` against each kind of damage."""

import sqlite3
from contextlib import closing

import pytest
from histories import History
from pprof_writer import pprof
from support import Warehouse

CACHES = ["node_block", "vector_summary", "rollup", "rollup_summary", "function_summary", "label_summary"]
REPAIRABLE = [
    "UPDATE vector SET total = total + 1 WHERE id = (SELECT max(id) FROM vector)",
    "UPDATE sample SET value = value + 1",
    "UPDATE vector_summary SET entries = substr(entries, 1, 3)",
    "UPDATE vector_summary SET entries = (SELECT max(entries) FROM vector_summary)",
    "UPDATE rollup_summary SET entries = (SELECT max(entries) FROM rollup_summary)",
    "UPDATE node_block SET nodes = x'00'",
    "UPDATE measurement SET base_time_ns = NULL",
    "DELETE FROM node_branch WHERE key = (SELECT max(key) FROM node_branch)",
    "UPDATE node_branch SET id = id + 1",
    "INSERT INTO node_branch VALUES (1 << 60, 1)",
    *(f"DROP TABLE {table}" for table in [*CACHES, "tally", "node_branch"]),
    "DROP INDEX profile_periods",
    "DROP VIEW stacks",
    "DROP VIEW samples",
    "DROP VIEW samples; CREATE VIEW samples AS SELECT 0 AS value",
    "DROP INDEX profile_by_time; CREATE INDEX profile_by_time ON profile (id)",
    "ALTER TABLE rollup ADD COLUMN extra",
    'CREATE UNIQUE INDEX "my ""own"" one" ON source (id)',
    "CREATE TRIGGER profile AFTER INSERT ON profile BEGIN DELETE FROM sample; END",
    "CREATE TRIGGER quiet INSTEAD OF DELETE ON Samples BEGIN SELECT 1; END",
]
BEYOND_REPAIR = [
    "UPDATE stack SET parent_id = id WHERE id = (SELECT max(id) FROM stack)",
    "UPDATE path SET parent_id = id + 1",
    "INSERT INTO stack SELECT max(id) + 1, parent_id, frame_id, path_id FROM stack",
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
    "DROP VIEW samples; CREATE TABLE samples (mine)",
    "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, 'work REAL', 'work TEXT')",
]
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    made = History(Warehouse(tmp_path_factory.mktemp("sound")), 1, "cumulative", "positive", long=True).warehouse
    for text in ("main;a 1\nmain;b 2\n", "main 3\n"):  # only deltas have summaries
        made.ingest(text, "--service", "batch", "--time", "2026-01-06")
    labelled = [(f"main;f{at // 2}", at + 1, {"endpoint": f"e{at % 2}"}) for at in range(80)]
    made.ingest(pprof(labelled), "--service", "labelled", "--time", "2026-01-06")
    return made


def answers(warehouse):
    return [warehouse.top("--service", service) for service in ("api", "web", "batch")]


@pytest.mark.parametrize("edit", REPAIRABLE + BEYOND_REPAIR)
def test_damage_is_found(sound, warehouse, edit):
    sound.run("backup", warehouse.path)
    assert warehouse.json("check")["ok"]
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.executescript(edit)
    before = warehouse.path.read_bytes()
    assert warehouse.json("check", status=1)["rows"]
    assert warehouse.path.read_bytes() == before
    warehouse.run("check", "--repair", status=int(edit in BEYOND_REPAIR))
    if edit in REPAIRABLE and not edit.startswith("UPDATE sample "):
        assert answers(warehouse) == answers(sound)
        assert warehouse.sql(SCHEMA) == sound.sql(SCHEMA)


@pytest.mark.parametrize("table", CACHES)
def test_an_emptied_cache_is_no_damage_and_is_rebuilt(sound, warehouse, table):
    sound.run("backup", warehouse.path)
    warehouse.sql(f"DELETE FROM {table}")
    assert "--repair" in warehouse.run("check").err
    assert {row["status"] for row in warehouse.json("check", "--repair")["rows"]} == {"repaired"}
    assert warehouse.json("check")["warnings"] == []
    assert warehouse.sql(f"SELECT count(*) FROM {table}")[0][0] > 0
    assert answers(warehouse) == answers(sound)


def test_ingest_refuses_a_branch_that_leads_to_another_stack(warehouse):
    warehouse.ingest("main;a 1\nmain;b 10\nmain;c 100\n", "--time", "2026-01-01")
    warehouse.sql("UPDATE node_branch SET id = id + 1 WHERE id < (SELECT max(id) FROM node_branch)")
    warehouse.write("next.folded", "main;b 20\n")
    assert "profdb check" in warehouse.run("ingest", "next.folded", status=1).err
    warehouse.run("check", "--repair")
    warehouse.run("ingest", "next.folded")
    assert warehouse.top()["b"] == (30, 30)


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


def test_the_users_own_tables_and_views_are_named_and_kept(sound, warehouse):
    sound.run("backup", warehouse.path)
    warehouse.run("sql", "--write", """CREATE TABLE notes (text); CREATE INDEX by_text ON notes (text);
        CREATE VIEW recent AS SELECT * FROM profiles; ANALYZE""")
    before = warehouse.sql(SCHEMA)
    answer = warehouse.json("check", "--repair")
    assert answer["ok"] and [warning.split(" was")[0] for warning in answer["warnings"]] == [
        "TABLE notes", "INDEX by_text", "VIEW recent"]
    assert warehouse.sql(SCHEMA) == before


def test_no_command_runs_a_trigger_from_the_file(warehouse):
    warehouse.ingest("main 1\n", "--time", "2026-01-01")
    warehouse.sql("CREATE TABLE fired (what)")
    for table, event in [("profile", "INSERT"), ("profile", "DELETE"), ("warehouse", "UPDATE")]:
        warehouse.sql(f"CREATE TRIGGER on_{event} AFTER {event} ON {table} BEGIN INSERT INTO fired VALUES (1); END")
    warehouse.ingest("main 2\n", "--time", "2026-01-01 01:00")
    warehouse.run("compact", "--to", "now")
    assert "never runs" in warehouse.run("sql", "--write", "UPDATE warehouse SET revision = revision + 1").err
    assert warehouse.sql("SELECT * FROM fired") == [] and warehouse.top() == {"main": (3, 3)}
    warehouse.sql("UPDATE warehouse SET revision = revision + 1")
    assert warehouse.sql("SELECT * FROM fired") == [(1,)]

"""A damaged or hand-edited warehouse gives answers, or errors that point to `check`; never a crash or a hang.

PROFDB_DAMAGES is how many seeded damages of each kind to try, besides the written ones."""

import os
import random
import re
import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest
from small_history import INGEST, reset, write_history
from support import PROGRAM, Warehouse

SEEDS = [f"{os.environ.get('PROFDB_SEED', '')}{n}" for n in range(int(os.environ.get("PROFDB_DAMAGES", 4)))]
CACHES = ["tally", "node_block", "vector_summary", "rollup", "rollup_summary"]
DROP_CACHES = "".join(f"DELETE FROM {table};" for table in CACHES)
COMMANDS = [
    ["ls", "--profiles"],
    ["top"],
    ["top", "--metric", "alloc_space", "--granularity", "line", "--rate"],
    ["tree", "--invert", "--by", "user,@stack", "--focus", "f1", "--height", "samples"],
    ["categories", "--metric", "inuse_space", "--all-instances"],
    ["heatmap"],
    ["timeline", "--top", "2", "--by", "pod"],
    ["diff", "--where", "pod=a", "--base-where", "pod=b"],
    ["regress"],
    ["flame", "-o", "flame.html"],
    ["report", "-o", "report", "--to", "2026-01-07"],
    ["export", "--format", "pprof", "-o", "export.pb.gz"],
    ["export", "--format", "collapsed", "--granularity", "line"],
    ["export", "--format", "jsonl", "--metric", "alloc_space"],
    [*INGEST, "new"],
    [*INGEST, "--replace", "--work", "2", "new"],
    ["merge", "other.db"],
    ["relabel", "--where", "pod=b", "--set-label", "pod=c"],
    ["rm", "--to", "2026-01-05 03:00"],
    ["compact", "--to", "2026-01-06", "--drop-lines", "--drop-label", "pod"],
    ["backup", "--replace", "backup.db"],
]
# Edits can also leave a warehouse that merely holds other things than the command asks for.
ORDINARY_REFUSALS = re.compile("unknown (metric|field)|several metrics|no profile|not a profdb|upgrade|its limit")

EDITS = [
    "UPDATE stack SET parent_id = id WHERE id % 7 = 3",
    "UPDATE path SET parent_id = (SELECT max(id) FROM path) WHERE parent_id = 0",
    "UPDATE stack SET frame_id = 99999 WHERE id % 5 = 1",
    "UPDATE stack SET path_id = 2000000000 WHERE id % 5 = 1",
    "DELETE FROM stack WHERE id % 4 = 1; DELETE FROM path WHERE id % 4 = 2",
    "DELETE FROM function WHERE id % 3 = 0",
    "INSERT INTO path VALUES (2147483000, 0, 1, 1); "
    "INSERT INTO function VALUES (2147483000, 'f', '', 0, 'f', 0, 0, 0, 0, 0, 0)",
    "UPDATE sample SET id = id + 1000000 WHERE id % 9 = 0",
    "UPDATE vector_summary SET entries = substr(entries, 1, 9); UPDATE rollup_summary SET entries = x''",
    "UPDATE node_block SET nodes = substr(nodes, 1, length(nodes) - 1)",
    "UPDATE label_set SET labels = '[1, {' WHERE id",
    "UPDATE measurement SET scale = 9223372036854775807, weight = 'many' WHERE profile_id % 2",
    "UPDATE node_branch SET id = id + 1 WHERE key % 3 = 0; DELETE FROM node_branch WHERE key % 3 = 1",
    "DROP TABLE frame",
]
VALUES = ["0", "-1", "{0} + 1", "{0} - 1", "{0} + 1000", "2147483647", "4294967297", "9223372036854775807",
          "-9223372036854775808", "1e300", "0.5", "''", "'text'", "'[[]]'", "'{{\"a\":null}}'", "x'ff00fe'", "NULL",
          "substr({0}, 1, 5)", "(SELECT max({0}) FROM {1})"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    made = Warehouse(tmp_path_factory.mktemp("damage"), "sound.db")
    write_history(made, "old", range(44))
    write_history(made, "new", range(41, 45))
    made.run(*INGEST, "old")
    write_history(made, "other", range(45, 49))
    made.run(*INGEST, "--db", "other.db", "other")
    made.run("rules", "add", "mine", "f2")
    return made.path


@pytest.fixture
def victim(sound):
    warehouse = Warehouse(sound.parent)
    reset(warehouse, sound)
    return warehouse


def edit(warehouse, script):
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA ignore_check_constraints = ON; {script}")


def limit_process():
    """A hang then ends in a signal, however busy the machine is."""
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def wrong_ends(warehouse):
    wrong = []
    for command in [["check"], *COMMANDS, ["check", "--repair"]]:
        done = subprocess.run([PROGRAM, *command], cwd=warehouse.folder, env=warehouse.env, capture_output=True,
                              timeout=300, preexec_fn=limit_process)
        errors = done.stderr.decode(errors="replace")
        failure = "".join(line for line in errors.splitlines() if "warning:" not in line)
        explained = command[0] == "check" or "`profdb check" in failure or ORDINARY_REFUSALS.search(failure)
        if done.returncode and not (done.returncode in (1, 2) and explained):
            wrong.append(f"{' '.join(command)}: status {done.returncode}: {errors[:1500]}")
    return "\n".join(wrong)


def test_every_command_works_on_the_sound_warehouse(victim):
    for command in COMMANDS:
        victim.run(*command)


@pytest.mark.parametrize("script", EDITS)
def test_a_written_edit(victim, script):
    edit(victim, script)
    assert not wrong_ends(victim)


@pytest.mark.parametrize("script", EDITS[:8])
def test_a_written_edit_that_no_summary_hides(victim, script):
    edit(victim, DROP_CACHES + script)
    assert not wrong_ends(victim)


@pytest.mark.parametrize("script", [
    "DROP TABLE frame",
    "ALTER TABLE measurement DROP COLUMN work",
    "UPDATE label_set SET labels = '[1, {' WHERE id",
    "INSERT INTO sample (id, value) SELECT (((SELECT max(id) FROM sample_group) + 1) << 32) + id, 1 FROM stack",
])
def test_a_statement_that_fails_on_broken_tables_or_rows_reports_damage(victim, script):
    edit(victim, script)
    assert "the warehouse is damaged" in victim.run("compact", "--to", "2026-01-06", status=1).err
    report = victim.json("check", status=1)["rows"]
    assert report and not any("profdb check" in row["problem"] for row in report)


def test_a_statement_that_fails_on_a_sound_warehouse_does_not(victim):
    script = """CREATE TEMP TRIGGER bug BEFORE UPDATE ON main.warehouse BEGIN SELECT RAISE(ABORT, 'refused'); END;
                CREATE TABLE mine (x); INSERT INTO mine VALUES (1)"""
    message = victim.run("sql", "--write", script, status=1).err
    assert "internal error: refused" in message and "is damaged" not in message
    victim.run("check")


def random_edit(warehouse, chance):
    table = chance.choice(warehouse.sql("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"))[0]
    columns = [row[1] for row in warehouse.sql(f"PRAGMA table_info({table})")]
    column, every = chance.choice(columns), chance.choice([1, 2, 7])
    key = "profile_id" if "profile_id" in columns else columns[0]
    rows = f"WHERE {key} % {every} = {1 % every}"
    update = f"UPDATE OR IGNORE {table} SET {column} = {chance.choice(VALUES).format(column, table)} {rows}"
    drop = f"DROP TABLE IF EXISTS {table}" if table != "sqlite_sequence" else update
    return chance.choices([update, f"DELETE FROM {table} {rows}", drop], [16, 3, 1])[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_seeded_edits(victim, seed):
    chance = random.Random(seed)
    script = DROP_CACHES if chance.random() < 0.5 else ""
    edit(victim, script)
    for _ in range(chance.choice([1, 2, 3])):
        statement = random_edit(victim, chance)
        try:
            edit(victim, statement)
            script += statement + ";"
        except sqlite3.IntegrityError:
            pass  # SQLite keeps the type of a primary key
    wrong = wrong_ends(victim)
    assert not wrong, script.replace(DROP_CACHES, "no caches; ")


@pytest.mark.parametrize("seed", SEEDS)
def test_seeded_damage_to_pages(victim, seed):
    chance = random.Random(seed)
    if chance.random() < 0.5:
        edit(victim, DROP_CACHES)
    size = victim.sql("PRAGMA page_size")[0][0]
    data = bytearray(victim.path.read_bytes())
    page, other = (size * chance.randrange(len(data) // size) for _ in range(2))
    way = chance.choice(["flip"] * 5 + ["cut", "zero", "misplace"])
    if way == "flip":
        # Most of a small warehouse is unused space.
        used = [at for at in range(page, page + size) if data[at]] or [page]
        for at in chance.choices(used, k=chance.choice([1, 4, 20])):
            data[at] ^= 1 << chance.randrange(8)
    elif way == "cut":
        del data[page + chance.choice([0, 1000]) or 50 :]
    else:
        data[page : page + size] = bytes(size) if way == "zero" else data[other : other + size]
    victim.path.write_bytes(data)
    wrong = wrong_ends(victim)
    assert not wrong, f"{way} at page {page // size + 1}"

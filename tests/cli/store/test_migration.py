"""How a warehouse of format 1 becomes one of the current format."""

import gzip
import os
import random
import resource
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import BUILD, FIXTURES, PROGRAM, Warehouse, needs_plain_build

FORMAT_1 = gzip.decompress((FIXTURES / "formats/1.db.gz").read_bytes())
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"
TOP = ["--service", "api"]


@pytest.fixture
def old(warehouse):
    warehouse.path.write_bytes(FORMAT_1)
    return warehouse


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    made = Warehouse(tmp_path_factory.mktemp("migrated"))
    made.path.write_bytes(FORMAT_1)
    made.run("ls")
    return made


def edit(warehouse, script):
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.executescript(script)


def test_a_query_leaves_the_schema_of_a_new_warehouse(migrated, warehouse):
    warehouse.ingest("main 1\n")
    assert migrated.sql(SCHEMA) == warehouse.sql(SCHEMA)
    assert migrated.sql("PRAGMA user_version") == warehouse.sql("PRAGMA user_version") != [(1,)]


def test_many_processes_may_open_it_at_once(old, migrated):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: old.top(*TOP), range(4))) == [migrated.top(*TOP)] * 4


def run_doomed(warehouse, point):
    """With a fast clock, and killed at that file operation unless it is 0."""
    return subprocess.run([BUILD / "tests/faults/doomed", "ls"], env={**warehouse.env, "KILL_AT": f"file:{point}"},
                          capture_output=True, text=True, timeout=300)


def start_again(warehouse):
    for file in warehouse.folder.glob("profiles.db*"):
        file.unlink()
    warehouse.path.write_bytes(FORMAT_1)


def require_whole(warehouse, migrated):
    """It is wholly of one format or the other, and the next command finishes the job."""
    if warehouse.sql("PRAGMA user_version") == [(1,)]:
        assert not warehouse.sql("SELECT 1 FROM sqlite_master WHERE name = 'rollup'")
    assert warehouse.top(*TOP) == migrated.top(*TOP)
    assert warehouse.folded() == migrated.folded()
    warehouse.run("check")


def test_a_long_migration_shows_its_progress_and_a_short_one_nothing(old):
    assert "igrating" not in old.run("ls").err
    start_again(old)
    said = run_doomed(old, 0).stderr
    assert "Migrating" in said and "naming functions: " in said and "%" in said
    assert "igrating" not in run_doomed(old, 0).stderr


def test_a_migration_survives_a_kill(old, migrated):
    points, formats = int(run_doomed(old, 0).stderr.split()[-1]), set()
    chance, kills = random.Random(os.environ.get("PROFDB_SEED", "")), int(os.environ.get("PROFDB_KILLS", 24)) // 8
    for point in [points // 20, points - 2, *chance.sample(range(1, points), kills)]:
        start_again(old)
        assert run_doomed(old, point).returncode == -signal.SIGKILL
        formats.add(old.sql("PRAGMA user_version")[0][0])
        require_whole(old, migrated)
    assert formats == {1, 2}


@pytest.mark.parametrize("share", [0.1, 0.6, 1, 1.5, 2.5])
def test_a_migration_survives_a_full_disk(old, migrated, share):
    room = int(share * len(FORMAT_1))
    done = subprocess.run([PROGRAM, "rules", "add", "mine", "^never$"], env=old.env, capture_output=True, text=True,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (done.returncode == 0 and share >= 1) or "File too large" in done.stderr, done.stderr
    require_whole(old, migrated)


def test_the_users_own_views_and_triggers_stay(old):
    edit(old, """CREATE VIEW "my ""hot"" ones" AS SELECT name FROM hotspots('api');
        CREATE VIEW big AS SELECT * FROM profiles; CREATE TABLE log (what);
        CREATE TRIGGER noted INSTEAD OF DELETE ON big BEGIN INSERT INTO log SELECT count(*) FROM samples; END""")
    own = "SELECT sql FROM sqlite_master WHERE name IN ('my \"hot\" ones', 'big', 'noted') ORDER BY name"
    before = old.sql(own)
    assert "parse" in old.run("sql", 'SELECT * FROM "my ""hot"" ones"').out
    assert old.sql(own) == before and len(before) == 3


def test_a_lost_cache_table_index_or_view_is_no_obstacle(old, migrated):
    edit(old, "DROP TABLE period; DROP INDEX profile_by_time; DROP VIEW stacks")
    assert old.top(*TOP) == migrated.top(*TOP)
    assert old.sql(SCHEMA) == migrated.sql(SCHEMA)


@pytest.mark.parametrize("script, cause", [("CREATE TABLE rollup_summary (mine)", "rollup_summary"),
                                           ("DROP TABLE source_alias", "source_alias")])
def test_a_migration_that_fails_changes_nothing(old, script, cause):
    edit(old, script)
    before = old.path.read_bytes()
    message = old.run("ls", status=1).err
    assert "cannot migrate" in message and cause in message
    assert old.path.read_bytes() == before


def test_a_file_that_cannot_be_migrated_can_be_backed_up(old):
    edit(old, "CREATE TABLE frame_file (mine); INSERT INTO frame_file VALUES (7)")
    old.run("backup", "copy.db")
    assert Warehouse(old.folder, "copy.db").sql("SELECT mine FROM frame_file") == [(7,)]
    assert "cannot migrate" in old.run("check", status=1).err


def test_the_migration_takes_no_likely_name(old):
    names = "copied", "file", "module", "branch"
    edit(old, "".join(f"CREATE TABLE {name} (mine); INSERT INTO {name} VALUES (7);" for name in names))
    old.run("ls")
    assert [old.sql(f"SELECT mine FROM {name}") for name in names] == [[(7,)]] * 4


def test_merge_leaves_the_other_file_as_it_is(old, migrated):
    merged = Warehouse(old.folder, "merged.db")
    merged.run("merge", old.path)
    assert old.path.read_bytes() == FORMAT_1
    assert merged.top(*TOP) == migrated.top(*TOP)
    merged.run("check")


@needs_plain_build
def test_the_extension_answers_from_a_copy(old, migrated):
    def ask(warehouse):
        command = ["sqlite3", warehouse.path, f".load {BUILD}/profdb", "SELECT name, self FROM hotspots('api')"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    assert "parse" in ask(migrated) == ask(old)
    assert old.path.read_bytes() == FORMAT_1


@needs_plain_build
@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_the_extension_answers_within_a_statement_that_writes(old, migrated, journal):
    script = f"PRAGMA journal_mode = {journal}; CREATE TABLE mine AS SELECT name, self FROM hotspots('api')"
    subprocess.run(["sqlite3", old.path, f".load {BUILD}/profdb", script], check=True)
    assert dict(old.sql("SELECT * FROM mine")) == {name: own for name, (own, _) in migrated.top(*TOP).items()}
    assert old.sql("PRAGMA user_version") == [(1,)]


def test_a_trigger_may_have_the_name_of_a_view(old):
    edit(old, "CREATE TABLE log (what); CREATE TRIGGER samples AFTER INSERT ON log BEGIN SELECT 1; END")
    old.run("ls")
    assert old.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'") == [("samples",)]


@pytest.mark.parametrize("command", [
    "check", "backup copy.db", "rm --service api --dry-run", "rm --all --keep-size 1M --dry-run",
    "compact --to now --dry-run", "relabel --service api --set-service web --dry-run", "merge other.db --dry-run",
    "ingest --dry-run new.folded", "names rewrite parse read --dry-run"])
def test_a_command_that_changes_nothing_does_not_migrate(old, command):
    Warehouse(old.folder, "other.db").run("ingest", old.write("new.folded", "main 1\n"))
    done = old.run(*command.split())
    assert old.path.read_bytes() == FORMAT_1
    if command.startswith("backup"):
        copy = Warehouse(old.folder, "copy.db")
        assert (copy.sql("PRAGMA user_version"), copy.sql(SCHEMA)) == ([(1,)], old.sql(SCHEMA))
        assert copy.top(*TOP) == old.top(*TOP)
    elif "--keep-size" not in command:
        old.run("ls")
        assert old.run(*command.split()).out.splitlines()[:2] == done.out.splitlines()[:2]

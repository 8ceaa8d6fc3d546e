"""Many processes on one warehouse, and a warehouse that cannot be written to."""

import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from small_history import INGEST, answers, reset, side_files, write_history
from support import FIXTURES, PROGRAM, Warehouse

NOBODY = 65534


def start(warehouse, *arguments):
    return subprocess.Popen([PROGRAM, *arguments], cwd=warehouse.folder, env=warehouse.env, stderr=subprocess.PIPE,
                            stdout=subprocess.DEVNULL, text=True)


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors


def read_until_done(warehouse, writers):
    """Each profile's total is 1000, so any whole state shows in the ratio."""
    seen = -1
    while seen < 0 or any(writer.poll() is None for writer in writers):
        done = warehouse.run("top", "--format", "json", status=None)
        if done.returncode:
            assert "no warehouse" in done.err and seen < 0, done.err
            assert any(writer.poll() is None for writer in writers) or warehouse.run("top")
            continue
        top = json.loads(done.out)
        assert sum(row["self"] for row in top["rows"]) == (top["total"] or 0) == 1000 * top["profiles"] >= 1000 * seen
        seen = top["profiles"]


@pytest.mark.parametrize("attempt", range(int(os.environ.get("PROFDB_RACES", 3))))
def test_eight_writers_race_to_create_it_while_others_read(warehouse, attempt):
    for writer in range(9):
        for file in range(4):
            stacks = "".join(f"main;w{writer};f{(file + line) % 40};g{line} 10\n" for line in range(100))
            warehouse.write(f"in{writer}/{writer}-{file}.folded", stacks)
    # All of them also bring the ninth folder, which must go in once.
    writers = [start(warehouse, "ingest", f"in{writer}", "in8") for writer in range(8)]
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read_until_done, warehouse, writers) for _ in range(3)]
        for reader in readers:
            reader.result()
    for writer in writers:
        finish(writer)
    top = warehouse.top()
    assert top["main"] == (0, 36000) and all(top[f"w{writer}"] == (0, 4000) for writer in range(9))
    assert warehouse.sql("SELECT count(*) - count(DISTINCT folded) FROM stacks") == [(0,)]
    warehouse.run("check")


def test_writers_wait_their_turn_and_readers_do_not(warehouse):
    write_history(warehouse, "in", range(24))
    warehouse.run(*INGEST, "in/")
    expected = answers(warehouse)
    warehouse.write("late.folded", "main 1\n")
    commands = [["ingest", "late.folded"], ["rules", "add", "mine", "f1"], ["rm", "--where", "pod=b"],
                ["compact", "--older-than", "1d", "--step", "1d", "--where", "pod=a"]]
    with closing(sqlite3.connect(warehouse.path, isolation_level=None)) as holder:
        holder.executescript("BEGIN IMMEDIATE; DELETE FROM measurement")
        writers = [start(warehouse, *command) for command in commands]
        assert answers(warehouse) == expected
        with pytest.raises(subprocess.TimeoutExpired):
            writers[0].wait(0.5)
        assert [writer.poll() for writer in writers] == [None] * len(writers)
    for writer in writers:
        finish(writer)
    assert warehouse.sql("SELECT sum(merged_count), max(merged_count) FROM profiles") == [(25, 12)]
    assert "mine" in warehouse.run("rules", "--own").out
    warehouse.run("check")


class Locked(Warehouse):
    """A warehouse in a folder that `as_reader` can only read. Root may write anywhere, so it reads as nobody."""

    def __init__(self, top):
        super().__init__(top / "data")
        self.folder.mkdir()
        self.program = shutil.copy(PROGRAM, top)
        top.chmod(0o755)

    def lock(self):
        for path in self.folder.glob("profiles.db*"):
            path.chmod(0o444)
        self.folder.chmod(0o555)

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.glob("profiles.db*")}

    def as_reader(self, *arguments, status=0):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        done = subprocess.run([self.program, *arguments], cwd=self.folder, env=self.env, capture_output=True,
                              text=True, input="main 1\n", timeout=300, **user)
        assert done.returncode == status, done.stderr
        return done


@pytest.fixture
def locked():
    with tempfile.TemporaryDirectory() as top:
        made = Locked(Path(top))
        write_history(made, "in", range(20))
        made.run(*INGEST, "in")
        yield made
        made.folder.chmod(0o755)


def leave_log(warehouse):
    """A writer commits a change to the log, writes part of another there, and is killed."""
    script = """if True:
        import os, sqlite3, sys
        connection = sqlite3.connect(sys.argv[1], isolation_level=None)
        connection.executescript('''UPDATE service SET name = 'logged'; PRAGMA cache_size = 1;
            BEGIN; UPDATE service SET name = 'unfinished'; DELETE FROM sample; UPDATE function SET name = 'x';
            CREATE TABLE filler AS SELECT zeroblob(1000000)''')
        os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script, warehouse.path]).returncode == -9
    assert [path.name[-3:] for path in side_files(warehouse)] == ["shm", "wal"]


QUERIES = [["ls"], ["top"], ["tree", "--where", "user=x"], ["categories"], ["heatmap"], ["timeline"], ["regress"],
           ["diff", "--where", "pod=a", "--base-where", "pod=b"], ["export", "--format", "jsonl"], ["check"],
           ["sql", "SELECT name, total FROM hotspots"]]


@pytest.mark.parametrize("left", ["nothing", "log and index", "log alone"])
def test_a_read_only_warehouse_answers_queries(locked, tmp_path, left):
    if left != "nothing":
        leave_log(locked)
    if left == "log alone":
        side_files(locked)[0].unlink()
    ordinary = Warehouse(tmp_path)
    for name, content in locked.files().items():
        ordinary.write(name, content)
    locked.lock()
    before = locked.files()
    for query in QUERIES:
        assert locked.as_reader(*query).stdout == ordinary.run(*query).out.replace(str(tmp_path), str(locked.folder))
    assert ("logged" in locked.as_reader("ls").stdout) == (left != "nothing")
    assert "read-only" in locked.as_reader("ingest", "-", status=1).stderr
    assert locked.files() == before


def test_an_older_format_that_cannot_be_written_is_read_from_a_copy(locked):
    locked.path.write_bytes(gzip.decompress((FIXTURES / "formats/1.db.gz").read_bytes()))
    writable = Warehouse(locked.folder.parent)
    shutil.copy(locked.path, writable.path)
    locked.lock()
    before = locked.files()
    for command in (["top", "--service", "api"], ["sql", "SELECT name, self FROM hotspots('api')"], ["check"]):
        assert locked.as_reader(*command).stdout == writable.run(*command).out
    assert "read-only" in locked.as_reader("ingest", "-", status=1).stderr
    assert locked.files() == before


def test_upkeep_reads_a_read_only_warehouse_and_refuses_to_change_it(locked):
    out = locked.folder.parent / "out"
    out.mkdir()
    out.chmod(0o777)
    locked.lock()
    before = locked.files()
    locked.as_reader("backup", out / "copy.db")
    locked.as_reader("merge", "--db", out / "merged.db", "profiles.db")
    assert answers(Warehouse(out, "copy.db")) == answers(Warehouse(out, "merged.db"))
    for command in (["rm", "--all"], ["compact", "--to=now"], ["relabel", "--all", "--set-service=x"],
                    ["merge", out / "copy.db"], ["check", "--repair"]):
        assert "read-only" in locked.as_reader(*command, status=1).stderr
    assert locked.files() == before


def test_a_folder_that_refuses_a_new_warehouse_is_named_as_the_cause(locked):
    reset(locked, None)
    locked.lock()
    assert "Permission denied" in locked.as_reader("ingest", "-", status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_a_reader_without_locks_never_mixes_two_states_or_stays_behind(locked):
    locked.lock()
    options = {"cwd": locked.folder, "env": locked.env, "user": NOBODY, "group": NOBODY, "extra_groups": [],
               "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    script = "SELECT zeroblob(1000000); SELECT sum(value) FROM samples"  # it waits at the full pipe
    with subprocess.Popen([locked.program, "sql", "-f", "csv", script], **options) as query, \
            subprocess.Popen([locked.program, "serve", "--port", "0"], **options) as server:
        try:
            address = re.search(r"http://\S+/", server.stdout.readline())[0]
            for count in (1, 2):
                query.stdout.read(1)
                urllib.request.urlopen(address + "api/ls").close()
                locked.ingest(f"late {count}\n", "--service", "late")
                with urllib.request.urlopen(address + "api/top?service=late") as answer:
                    assert json.load(answer)["total"] == (1, 3)[count - 1]
        finally:
            server.terminate()
        assert "try again" in query.communicate()[1] and query.returncode == 1

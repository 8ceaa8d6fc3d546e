"""What a command removed cannot be found in the bytes of the warehouse or its log."""

import gzip
import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from pprof_writer import pprof
from support import FIXTURES, Warehouse

START = 1767571200
LABELS = ["--path-labels", "{service}/{pod}/*"]


def write(warehouse, service="api", pod="one", function="work", tenant="all", version="1", files=3):
    """Random names, so that their pages split and merge among those of the other profiles."""
    draw = random.Random(service + pod + function)
    for number in range(files):
        names = [f"{draw.getrandbits(40):x}.{function}" for _ in range(400)]
        samples = [([("main", "main.go", 1), (name, f"{name}.go", 2)], 1, {"tenant": f"{name[:2]}{tenant}"})
                   for name in names]
        warehouse.write(f"in/{service}/{pod}/{number}.pb", pprof(samples, time_ns=(START + number) * 10**9))
    paths = sorted((warehouse.folder / "in" / service / pod).iterdir())
    warehouse.run("ingest", *LABELS, "--label", f"version={version}", *paths)


def traces(warehouse, word=b"SECRET"):
    """Read by another process, since closing a file here would drop this one's locks on it."""
    found = subprocess.run(["cat", *warehouse.folder.glob("profiles.db*")], capture_output=True, check=True)
    return found.stdout.count(word)


@pytest.fixture
def busy(warehouse):
    """Another connection stays open, as a server's does, so that the log is never deleted."""
    write(warehouse, files=8)
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.execute("SELECT * FROM profiles").fetchall()
        yield warehouse


EVERYWHERE = dict.fromkeys(["service", "pod", "function", "tenant", "version"], "SECRET")


@pytest.mark.parametrize("names, command, profiles", [
    (EVERYWHERE, "rm --service SECRET", 11),
    ({**EVERYWHERE, "service": "api"}, "rm --where pod=SECRET", 11),
    ({"pod": "SECRET", "tenant": "SECRET", "version": "SECRET"},
     "compact --to now --drop-label pod --drop-label tenant --drop-label version", 1),
    ({"pod": "two", "version": "SECRET"}, "relabel --where pod=two --set-label version=2", 14),
])
def test_nothing_is_left(busy, names, command, profiles):
    write(busy, **names)
    write(busy, pod="later")
    assert traces(busy)
    for _ in range(2):
        assert busy.run(*command.split()).err == ""
        assert traces(busy) == 0
    assert busy.sql("SELECT count(*) FROM profiles") == [(profiles,)]
    assert busy.json("check")["warnings"] == []


def test_a_removed_file_is_still_known_and_its_service_may_return(busy):
    write(busy, **EVERYWHERE)
    for _ in range(2):
        busy.run("rm", "--service", "SECRET")
        write(busy, **EVERYWHERE)
        assert traces(busy) == 0
        assert busy.json("ingest", *LABELS, "--label", "version=SECRET", "--replace",
                         "in/SECRET/SECRET/0.pb")["replaced"] == 1
        assert busy.json("top", "--service", "SECRET")["total"] == 400
    busy.run("rm", "--service", "SECRET")
    for command in ("rm", "top"):
        assert busy.run(command, "--service", "other", status=1).err.rstrip().endswith("api")


@pytest.mark.parametrize("command", ["ingest --replace --service web new.folded",
                                     "relabel --service SECRET --set-service web --drop-label user"])
def test_nothing_is_left_of_a_wrong_service_or_label(busy, command):
    busy.write("new.folded", "main 1\n")
    busy.run("ingest", "--service", "SECRET", "--label", "user=SECRET", "new.folded")
    busy.run(*command.split())
    assert traces(busy) == 0 and busy.top("--service", "web") == {"main": (1, 1)}


def test_nothing_is_left_of_tags_whose_rows_had_moved(warehouse):
    """With this seed, SQLite leaves a copy of a row behind when it joins pages, and a later removal takes that row."""
    draw, kept = random.Random(2), set(range(120))
    for pod in kept:
        samples = [(f"main;f{n}", 1, {"span": f"SPAN{pod}x{n}y", "ten": str(n % (1 + pod % 50))})
                   for n in range(draw.choice([9, 40, 200, 400]))]
        warehouse.write(f"in/{pod}/a.pb", pprof(samples, time_ns=(START + pod * 60) * 10**9))
    warehouse.run("ingest", "--path-labels={pod}/*", "--threads=1", "in")
    warehouse.sql("CREATE TABLE ballast AS SELECT zeroblob(9000000)")  # so that the file is not rewritten
    for _ in range(3):
        removed = draw.sample(sorted(kept), 35)
        kept -= set(removed)
        warehouse.run("rm", "--where=pod=~" + "|".join(map(str, removed)))
        assert {int(pod) for pod in re.findall(rb"SPAN(\d+)x", warehouse.path.read_bytes())} == kept
    assert warehouse.sql("PRAGMA integrity_check") == [("ok",)]


def snapshots(warehouse, hours, zone="east", status=0):
    """Of a counter that grows by 10 an hour."""
    paths = [f"in/api/SECRET/{hour}.pb" for hour in hours]
    for hour, path in zip(hours, paths):
        samples = [([("main", "main.go", 1)], 100 + 10 * hour, {})]
        warehouse.write(path, pprof(samples, [("n", "count")], time_ns=(START + 3600 * hour) * 10**9))
    warehouse.run("ingest", *LABELS, "--temporality=n=cumulative", f"--label=zone={zone}", *paths, status=status)


def total(warehouse):
    assert warehouse.json("check")["warnings"] == []
    return warehouse.json("top", "--from", START)["total"]


@pytest.fixture
def absorbed(warehouse):
    """Only a period is left, with the increase from hour 0 to hour 4."""
    snapshots(warehouse, [0, 1, 3, 4, 5])
    warehouse.run("compact", "--to=now", "--drop-label=pod")
    assert traces(warehouse)
    assert warehouse.json("rm", "--where=pod=SECRET")["removed"] == 2
    assert (traces(warehouse), total(warehouse)) == (0, 40)
    return warehouse


@pytest.mark.parametrize("command, zone", [("compact --to=now --step=1w --drop-lines", "east"),
                                           ("relabel --all --set-label=zone=west", "west")])
def test_an_erased_cumulative_series_is_still_known(absorbed, command, zone):
    absorbed.run(*command.split())
    snapshots(absorbed, [2], zone, status=1)
    assert (traces(absorbed), total(absorbed)) == (0, 40)
    snapshots(absorbed, [-1, 6, 7], zone)  # the increase from -1 to 6 would count the period again
    assert total(absorbed) == 50
    assert absorbed.json("rm", "--where=pod=SECRET")["removed"] == 3
    assert (traces(absorbed), total(absorbed)) == (0, 40)


def test_an_erased_cumulative_series_is_known_in_a_merge(absorbed):
    empty, around, within = (Warehouse(absorbed.folder, name) for name in ("empty.db", "around.db", "within.db"))
    empty.run("merge", absorbed.path)
    assert b"SECRET" not in empty.path.read_bytes()
    snapshots(empty, [2], status=1)
    snapshots(within, [2])
    for one, other in ((within, absorbed), (absorbed, within)):
        assert "overlaps a stretch" in one.run("merge", other.path, status=1).err
    assert traces(absorbed) == 0
    snapshots(around, [-1, 6, 7])
    empty.run("merge", around.path)
    around.run("merge", absorbed.path)
    assert total(around) == total(empty) == 50


def test_files_that_are_not_taken_do_not_bring_an_erased_label_back(absorbed):
    copy = Warehouse(absorbed.folder, "copy.db")
    snapshots(copy, [0, 1, 3, 4, 5])
    write(copy, "web", files=1)
    assert absorbed.json("merge", copy.path)["added"] == 1
    assert traces(absorbed) == 0
    snapshots(copy, [2])
    write(copy, "zoo", files=1)
    absorbed.run("ingest", *LABELS, "--temporality=n=cumulative", "--label=zone=east", "in", status=1)
    assert absorbed.json("top", "--service=zoo")["total"] == 400
    assert traces(absorbed) == 0


def test_relabelling_joins_an_erased_cumulative_series(absorbed):
    snapshots(absorbed, [-1, 2, 6, 7], "west")
    for old, new in (("east", "west"), ("west", "east")):
        assert "cannot join" in absorbed.run("relabel", f"--where=zone={old}", f"--set-label=zone={new}", status=1).err
    absorbed.run("rm", "--where=zone=west")
    snapshots(absorbed, [-2, 8, 9], "west")
    absorbed.run("relabel", "--where=zone=east", "--set-label=zone=west")
    assert total(absorbed) == 50


def test_nothing_is_left_of_what_release_1_0_deleted(warehouse):
    warehouse.path.write_bytes(gzip.decompress((FIXTURES / "formats/1.db.gz").read_bytes()))

    def leave_trace():
        with closing(sqlite3.connect(warehouse.path)) as connection:
            connection.executescript("""PRAGMA secure_delete = OFF;
                INSERT INTO category_rule VALUES (99, printf('%50s', 'SECRET'), 'leaf', 'x');
                DELETE FROM category_rule WHERE id = 99""")
        assert traces(warehouse)

    leave_trace()
    warehouse.run("ls")
    assert traces(warehouse) == 0
    # As after a migration that had no room to rewrite the file.
    warehouse.sql("INSERT INTO chore VALUES ('vacuum')")
    leave_trace()
    warehouse.run("rm", "--service", "costs")
    assert traces(warehouse) == traces(warehouse, b"dollars") == 0

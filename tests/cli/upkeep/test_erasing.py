"""What a command removed cannot be found in the bytes of the warehouse or its log."""

import gzip
import random
import sqlite3
import subprocess
from contextlib import closing

import pytest
from pprof_writer import pprof
from support import FIXTURES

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


def test_nothing_is_left_of_what_release_1_0_deleted(warehouse):
    warehouse.path.write_bytes(gzip.decompress((FIXTURES / "formats/1.db.gz").read_bytes()))
    with closing(sqlite3.connect(warehouse.path)) as connection:
        connection.executescript("""PRAGMA secure_delete = OFF;
            INSERT INTO category_rule VALUES (99, printf('%50s', 'SECRET'), 'leaf', 'x');
            DELETE FROM category_rule WHERE id = 99""")
    warehouse.run("ls")
    assert traces(warehouse)
    warehouse.run("rm", "--service", "costs")
    assert traces(warehouse) == traces(warehouse, b"dollars") == 0

"""Files that release 1.0 read with other types, times or values.

fixtures/cases/read-by-1.0.db.gz is what `profdb ingest --service s$NUMBER FILE` of that release made of FILES."""

import gzip
import json
import shutil

import pytest
from support import FIXTURES, Warehouse

FILES = [
    "jfr/quiet/window-2.jfr.gz",
    "jfr/sampled/lock10ms.jfr.gz",
    "jfr/sampled/itimer1ms.jfr.gz",
    "perf/idle.txt",
    "perf/offcpu.txt",
    "perf/hybrid.txt",
    "go/seconds/heap-grow-1.pb.gz",
    "cases/go-deltas/steady/delta_heap1.pb.gz",
    "cases/two-heaps/tcmalloc0.pb.gz",
    "cases/wallclock-period.pb.gz",
    "cases/zero-first-time.cpuprofile.gz",
    "cases/zero-then-epoch.cpuprofile",
]


@pytest.fixture
def old(warehouse):
    warehouse.path.write_bytes(gzip.decompress((FIXTURES / "cases/read-by-1.0.db.gz").read_bytes()))
    return warehouse


def load(warehouse, *options):
    """Each file's outcome, after no warning about the stored one."""
    found = []
    for number, name in enumerate(FILES):
        done = warehouse.run("ingest", "--format", "json", "--service", f"s{number}", *options, FIXTURES / name)
        assert "already present" not in done.err
        found += [outcome for outcome in ("added", "replaced", "present") if json.loads(done.out)[outcome]]
    return found


def contents(warehouse):
    query = """SELECT profiles.service, profiles.duration_ns, metric, temporality, total
               FROM profile_totals JOIN profiles ON profiles.id = profile_id"""
    return sorted(warehouse.sql(query), key=str)


def test_they_are_present_until_replace_swaps_in_the_better_reading(old, tmp_path):
    fresh = Warehouse(tmp_path, "fresh.db")
    load(fresh)
    assert load(old) == ["present"] * len(FILES)
    stale = {row[0] for row in set(contents(old)) ^ set(contents(fresh))}
    assert len(stale) == len(FILES)
    assert load(old, "--replace") == ["replaced"] * len(FILES)
    assert contents(old) == contents(fresh)
    assert load(old, "--replace") == ["present"] * len(FILES)


@pytest.mark.parametrize("name", ["jfr/quiet/window-2.jfr.gz", "cases/wallclock-period.pb.gz"])
def test_a_renamed_copy_is_present_too(old, name):
    copy = old.write("copy", gzip.decompress((FIXTURES / name).read_bytes()))
    assert old.json("ingest", "--service", f"s{FILES.index(name)}", copy)["present"] == 1
    assert old.json("ingest", "--service", "another", copy)["added"] == 1


def test_merge_knows_both_readings_as_one(old, tmp_path):
    fresh = Warehouse(tmp_path, "fresh.db")
    load(fresh)
    before = contents(fresh)
    shutil.copy(old.path, tmp_path / "old.db")
    fresh.run("merge", "old.db")
    assert contents(fresh) == before

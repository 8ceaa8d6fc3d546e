"""compact, rm, relabel, merge and backup, on seeded random histories. PROFDB_SEED tries others."""

import os
import random

import pytest
from histories import DAY, START, History
from pprof_writer import pprof
from small_history import INGEST, write_history
from support import Warehouse

KINDS = [("delta", "signed"), ("gauge", "fractional"), ("cumulative", "positive")]
WINDOWS = [[], [f"--from={START + DAY // 2}"], [f"--from={START + DAY // 2}", f"--to={START + DAY}"]]


@pytest.fixture(params=KINDS, ids="-".join)
def history(request, warehouse):
    return History(warehouse, f"{os.environ.get('PROFDB_SEED', 0)}{request.param}", *request.param, long=False)


def answers(warehouse, *selection, windows=WINDOWS, ways=("--aggregate=sum", "--aggregate=mean")):
    assert warehouse.json("check")["ok"]
    tops = [warehouse.top(*selection, *window, way) for window in windows for way in ways]
    return [{name: pair for name, pair in top.items() if any(pair)} for top in tops]


def snapshot(warehouse, second, value, *options, status=0):
    content = pprof([([("f", "f.go", 7)], value)], [("n", "count")], time_ns=(START + second) * 10**9)
    return warehouse.ingest(content, "--type=t", "--temporality=n=cumulative", *options, status=status)


def test_compacting_keeps_the_answers(history):
    warehouse = history.warehouse
    ways = ["--aggregate=sum", "--aggregate=mean"] + ["--rate", "--per-work"] * (history.temporality != "gauge")
    before = answers(warehouse, "--where=version!=v3", ways=ways)
    for options in (["--step=6h"], ["--step=12h", "--drop-lines", "--drop-label=instance"]):
        assert warehouse.json("compact", "--to=now", *options)["periods"]
        assert answers(warehouse, "--where=version!=v3", ways=ways) == before
        assert warehouse.json("compact", "--to=now", *options)["periods"] == 0
    assert warehouse.sql("SELECT sum(merged_count) FROM profiles") == [(len(history.profiles),)]
    assert "dropped the lines" in warehouse.run("top", "--granularity=line").err
    assert "dropped the label" in warehouse.run("top", "--where=instance=a").err
    [(edge,)] = warehouse.sql("SELECT max(last_time_ns) / 1000000000 FROM profile WHERE merged_count > 1")
    assert "rounded" in warehouse.run("top", f"--to={edge}").err


def test_removing_leaves_the_rest_as_it_was(history):
    warehouse, since = history.warehouse, f"--from={START + DAY}"
    before = answers(warehouse, since, windows=[[]])
    warehouse.run("rm", f"--to={START + DAY}")
    assert answers(warehouse, since, windows=[[]]) == before
    warehouse.run("rm", "--all")
    assert [warehouse.sql(f"SELECT * FROM {table}") for table in ("path", "function", "sample")] == [[]] * 3


def test_merging_in_any_split_and_order(history, tmp_path):
    ids, whole = [each.id for each in history.profiles], Warehouse(tmp_path, "whole.db")
    random.Random(history.seed).shuffle(ids)
    for number, part in enumerate([ids[:15], ids[10:30], ids[25:]]):
        Warehouse(tmp_path, f"{number}.db").run("merge", "profiles.db", "--profile", ",".join(map(str, part)))
    merged = whole.json("merge", "2.db", "0.db", "1.db")
    assert (merged["added"], merged["present"], merged["rules_added"]) == (len(ids), 10, 2)
    assert answers(whole) == answers(history.warehouse)


def test_relabelling_is_like_ingesting_so(history, tmp_path):
    # Queries refuse counters that are joined side by side, so those are joined end to end.
    key, old, new = ("version", "v2", "v1") if history.temporality == "cumulative" else ("instance", "b", "a")
    service = "new" if history.temporality == "cumulative" else "web"
    history.warehouse.run("relabel", f"--where={key}={old}", f"--set-label={key}={new}")
    history.warehouse.run("relabel", "--service=api", f"--from={START + DAY}", f"--set-service={service}")
    relabelled, history.warehouse = history.warehouse, Warehouse(tmp_path / "fresh")
    for profile in history.profiles:
        profile.service = service if profile.service == "api" and profile.time >= START + DAY else profile.service
        profile.labels.update({key: new} if profile.labels.get(key) == old else {})
    history.load(random.Random(0))
    assert answers(relabelled, f"--service={service}") == answers(history.warehouse, f"--service={service}")
    assert answers(relabelled) == answers(history.warehouse)


def test_known_files_stay_known(warehouse):
    snapshot(warehouse, 0, 1, "--service=old")
    warehouse.run("relabel", "--all", "--set-service=new")
    for service in ("old", "new"):
        snapshot(warehouse, 0, 1, "--service", service)
    assert warehouse.sql("SELECT service FROM profiles") == [("new",)]
    warehouse.run("backup", "copy.db")
    warehouse.run("backup", "copy.db", status=1)
    warehouse.run("rm", "--all")
    snapshot(warehouse, 0, 1, "--service=old")
    assert warehouse.json("merge", "copy.db")["removed_before"] == 1
    assert warehouse.sql("SELECT * FROM profiles") == []


@pytest.mark.parametrize("drop", ["--drop-lines", "--drop-label=pod"])
def test_a_compacted_series_goes_on(warehouse, tmp_path, drop):
    for second in (10, 20, 30, 40, 50):
        snapshot(warehouse, second, second, "--label=pod=a")
    Warehouse(tmp_path, "part.db").run("merge", "profiles.db", "--profile=2")
    warehouse.run("compact", "--to=now", drop)
    assert "partly overlaps" in Warehouse(tmp_path, "part.db").run("merge", "profiles.db", status=1).err
    snapshot(warehouse, 25, 25, "--label=pod=a", status=1)
    snapshot(warehouse, 60, 67, "--label=pod=a")
    assert warehouse.top() == {"f": (67, 67)}


def pod_history(warehouse, seconds):
    for second in seconds:
        snapshot(warehouse, second, second, "--label=pod=a")
    return warehouse


def test_no_increase_reaches_across_a_period_without_the_label(warehouse):
    pod_history(warehouse, (10, 20, 30, 40)).run("compact", "--to=now", "--drop-label=pod")
    warehouse.run("rm", f"--from={START + 40}")
    pod_history(warehouse, (50, 60))
    assert warehouse.top() == {"f": (40, 40)}
    assert "only as a baseline: the snapshot before it" in warehouse.run("top").err
    snapshot(warehouse, 25, 25, "--label=pod=a", status=1)
    snapshot(warehouse, 40, 40, "--label=pod=a", "--replace")
    assert warehouse.top() == {"f": (50, 50)}


@pytest.mark.parametrize("drop", ["--drop-lines", "--drop-label=pod"])
@pytest.mark.parametrize("newer", [(40, 50, 60), (50, 60)])
def test_a_series_split_over_two_warehouses(tmp_path, drop, newer):
    old = pod_history(Warehouse(tmp_path, "old.db"), (10, 20, 30, 40))
    new = pod_history(Warehouse(tmp_path, "new.db"), newer)
    old.run("compact", f"--to={START + 40}", drop)
    for name, order in (("a.db", ["old.db", "new.db"]), ("b.db", ["new.db", "old.db"])):
        whole = Warehouse(tmp_path, name)
        whole.run("merge", *order)
        assert whole.json("merge", *order)["added"] == 0
        assert answers(whole, windows=[[], [f"--from={START + 40}"]], ways=["--aggregate=sum"]) == [
            {"f": (60, 60)}, {"f": (30, 30)}]
    assert new.top() == {"f": (60, 60)}


@pytest.mark.parametrize("drop", ["--drop-lines", "--drop-label=pod"])
def test_a_period_and_its_members_are_the_same(warehouse, tmp_path, drop):
    pod_history(warehouse, (10, 20, 30, 40)).run("backup", "raw.db")
    warehouse.run("compact", "--to=now", drop)
    warehouse.run("backup", "twin.db")
    assert warehouse.json("merge", "raw.db", "twin.db")["added"] == 0
    assert Warehouse(tmp_path, "raw.db").json("merge", "profiles.db")["added"] == 0
    assert warehouse.top() == Warehouse(tmp_path, "raw.db").top() == {"f": (40, 40)}


def test_periods_that_would_collide_are_not_relabelled(warehouse):
    for second in range(10, 70, 10):
        snapshot(warehouse, second, second, f"--label=pod={second % 20}")
    warehouse.run("compact", "--to=now")
    before = warehouse.sql("SELECT * FROM profiles")
    for dry in (["--dry-run"], []):
        assert "cannot join" in warehouse.run("relabel", "--all", "--drop-label=pod", *dry, status=1).err
    assert warehouse.sql("SELECT * FROM profiles") == before
    assert "'pdo' to drop" in warehouse.run("relabel", "--all", "--drop-label=pdo").err


def test_removing_one_of_two_snapshots_of_the_same_time(warehouse):
    for second, value in ((10, 1), (10, 3), (20, 7)):
        snapshot(warehouse, second, value)
    warehouse.run("rm", "--profile=2")
    assert answers(warehouse, windows=[[]], ways=["--aggregate=sum"]) == [{"f": (5, 5)}]


@pytest.mark.parametrize("drop", ["--drop-lines", "--drop-label=pod"])
def test_compacted_snapshots_of_the_same_time_can_be_merged(warehouse, tmp_path, drop):
    for second, value in ((10, 1), (20, 9), (20, 5), (20, 3), (30, 12), (30, 11), (40, 15)):
        snapshot(warehouse, second, value, "--label=pod=a")
    warehouse.run("compact", f"--to={START + 40}", drop)
    Warehouse(tmp_path, "copy.db").run("merge", "profiles.db")
    for each in (warehouse, Warehouse(tmp_path, "copy.db")):
        assert answers(each, windows=[[]], ways=["--aggregate=sum"]) == [{"f": (15, 15)}]


def test_a_period_too_large_for_one_transaction(warehouse):
    events = "".join(f'{{"t": {START + second}, "f": "f{second % 3}", "n": {second}}}\n' for second in range(10050))
    warehouse.ingest(events, "--frames=f", "--values=n:count", "--time-field=t:s", "--slice=1s")
    before = answers(warehouse, "--metric=n", windows=[[]])
    done = warehouse.json("compact", "--to=now")
    assert (done["compacted"], done["periods"]) == (10050, 1)
    assert answers(warehouse, "--metric=n", windows=[[]]) == before


def test_merging_leaves_no_empty_warehouse_behind(warehouse, tmp_path):
    snapshot(warehouse, 0, 1)
    part = Warehouse(tmp_path, "part.db")
    assert part.json("merge", "profiles.db", "--dry-run")["added"] == 1
    part.run("merge", "profiles.db", "--service=mistyped", status=1)
    part.run("merge", "mistyped.db", status=1)
    assert not part.path.exists()


def test_a_likely_slip_of_the_unit_is_refused(warehouse):
    pod_history(warehouse, (10, 20, 30))
    for command in ("rm --to=6m", "rm --to=now-6m", "compact --to=3m", "compact --older-than=30",
                    "compact --older-than=3m", "backup -"):
        warehouse.run(*command.split(), status=2)
    assert warehouse.json("compact", "--older-than=10m", "--step=1m")["compacted"] == 2


QUERIES = ["top", "tree", "categories", "heatmap", "timeline", "regress", "diff --base-to=2026-01-06",
           "flame -o flame.svg", *(f"export -o out --format={each}" for each in ("pprof", "collapsed", "jsonl"))]
TABLES = ["hotspots", "flame", "categories", "line_heat", "timeline", "regressions", "diff"]


def test_every_query_says_what_compaction_took(warehouse):
    write_history(warehouse, "in", range(48))
    warehouse.run(*INGEST, "in")
    warehouse.run("compact", "--to=2026-01-06", "--drop-lines", "--drop-label=pod", "--drop-label=user")
    for flag, argument, value, warning in [("from", "since", "2026-01-05 07:00", "window was rounded"),
                                           ("where", "filter", "pod=a", "dropped the label 'pod'"),
                                           ("where", "filter", "user=x", "dropped the label 'user'"),
                                           ("granularity", "granularity", "line", "dropped the lines")]:
        for name in QUERIES + [f"sql {table}" for table in TABLES]:
            command = [*name.split(), f"--{flag}={value}"]
            if command[0] == "sql":
                base = " AND base_until = '2026-01-06'" * (command[1] == "diff")
                command[1:] = [f"SELECT * FROM {command[1]} WHERE {argument} = '{value}'{base}"]
            if value != "line" or not ("timeline" in name or "regress" in name):
                assert warning in warehouse.run(*command).err, command
    assert warehouse.json("top", "--to=2026-01-06")["warnings"] == []


def test_rm_deletes_no_more_than_was_meant(warehouse):
    warehouse.ingest(pprof([("f", 1, {"tenant": "x"})]), "--label=version=1")
    for flags in ([], ["--where=tenant!=y"], ["--metric=cpu"], ["--keep-size=10"]):
        warehouse.run("rm", *flags, status=2)
    warehouse.run("rm", "--where=verison!=1", status=1)
    assert warehouse.json("rm", "--all", "--dry-run")["removed"] == 1
    assert warehouse.top() == {"f": (1, 1)}


def test_keep_size_deletes_the_oldest(warehouse):
    for day in range(12):
        warehouse.ingest("".join(f"main;f{day}_{n} 1\n" for n in range(2000)), "--time", START + day * DAY)
    removed = warehouse.json("rm", "--keep-size=2M")["removed"]
    assert 1.5 * 2**20 < warehouse.path.stat().st_size <= 2 * 2**20
    assert warehouse.sql("SELECT min(id), max(id) FROM profiles") == [(removed + 1, 12)]


def test_keep_size_keeps_to_its_selection(warehouse):
    for day in range(12):
        stacks = "".join(f"main;f{day}_{n} 1\n" for n in range(2000))
        warehouse.ingest(stacks, "--time", START + day * DAY, "--service", "rare" if day in (0, 5) else "api")
    assert "would not fit" in warehouse.run("rm", "--keep-size=3M", "--service=rare", status=1).err
    assert 0 < warehouse.json("rm", "--keep-size=3M", "--dry-run")["removed"] < 12
    assert warehouse.sql("SELECT count(*) FROM profiles") == [(12,)]
    removed = warehouse.json("rm", "--keep-size=3M", "--service=api")["removed"]
    assert warehouse.path.stat().st_size <= 3 * 2**20
    assert [row[0] for row in warehouse.sql("SELECT id FROM profiles ORDER BY id")] == sorted(
        [1, 6, *[2, 3, 4, 5, 7, 8, 9, 10, 11, 12][removed:]])
    assert warehouse.json("rm", "--keep-size=3M")["removed"] == 0


def test_keep_size_deletes_nothing_for_a_size_out_of_reach(warehouse):
    pod_history(warehouse, (10, 20, 30))
    assert "empty tables" in warehouse.run("rm", "--keep-size=1M", status=1).err
    warehouse.sql("""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO source SELECT NULL, randomblob(16), i, 0, hex(zeroblob(99)), i, 1, i, NULL, 0 FROM n""")
    assert "record of known files" in warehouse.run("rm", "--keep-size=1500K", status=1).err
    assert warehouse.top() == {"f": (30, 30)}


def test_periods_share_rows_and_never_wrap(warehouse):
    types = [("samples", "count"), ("cpu", "nanoseconds")]
    for second in range(4):
        warehouse.ingest(pprof([("f", [3, 3 * 2**60])], types, time_ns=(START + second) * 10**9))
    assert warehouse.json("compact", "--to=now")["periods"] == 2
    assert warehouse.sql("SELECT count(*) FROM vector") == [(2,)]
    assert answers(warehouse, windows=[[]])[0] == {"f": (12 * 2**60, 12 * 2**60)}

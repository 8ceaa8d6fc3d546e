"""Totals over instances that come and go, against simulated fleets whose true figures are known."""

import gzip
import json
import random

import pytest
from fleet import Fleet, Pod, replicas
from histories import DAY, HOUR, START
from pprof_writer import pprof
from pytest import approx
from support import FIXTURES, Warehouse

QUESTIONS = {
    "cores": ["-m", "cpu:cpu", "--rate", "--all-instances"],
    "live": ["-m", "inuse_space", "--all-instances"],
    "allocating": ["-m", "alloc_space", "--rate", "--all-instances"],
}
LAST = ["-m", "inuse_space", "--aggregate", "last"]
COMPACTIONS = {"raw": None, "compacted": [], "without pods": ["--drop-label=pod"],
               "without labels": ["--drop-label=pod", "--drop-label=version"]}


def autoscaled():
    """Three pods all day, and five more from 08:00 to 20:00, under the same names on both days."""
    pods = [Pod({"version": "v1", "pod": f"p{n}"}, 0, 2 * DAY, phase=100 * n) for n in range(3)]
    return pods + [Pod({"version": "v1", "pod": f"p{n}"}, day + 8 * HOUR, day + 20 * HOUR, phase=100 * n, cores=0.1)
                   for n in range(3, 8) for day in (0, DAY)]


def unequal():
    """A canary is profiled far more often than the others, and all the time."""
    canary = Pod({"version": "v1", "pod": "canary"}, 0, DAY, cores=1, live=10**9, interval=120, recording=120)
    return [canary, *replicas(3, DAY, 6 * HOUR)]


# Each with how far the profiles' times leave the truth open, as a part of it.
FLEETS = {
    "waves": (Fleet(replicas(4, 2 * DAY, 2 * HOUR), 2 * DAY), 1e-9),
    "staggered": (Fleet(replicas(6, 2 * DAY, 4 * HOUR, staggered=True), 2 * DAY, jitter=2), 0.02),
    "continuous": (Fleet(replicas(3, 2 * HOUR, 1200, staggered=True, interval=60, recording=60), 2 * HOUR, 0.1), 0.02),
    "autoscaled": (Fleet(autoscaled(), 2 * DAY), 0.02),
    "unequal": (Fleet(unequal(), DAY), 0.02),
}


def window(since, until):
    return [f"--from={START + since}", f"--to={START + until}"]


def total(warehouse, *flags):
    return warehouse.json("top", *flags)["total"]


def steps(warehouse, *flags):
    return warehouse.json("timeline", *flags)["rows"]


@pytest.fixture(scope="module", params=FLEETS)
def loaded(request, tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("fleet"))
    fleet, tolerance = FLEETS[request.param]
    fleet.load(warehouse)
    # The counters of a pod that comes back under its old name cannot show that it was away.
    traits = [each for each in QUESTIONS if (request.param, each) != ("autoscaled", "allocating")]
    return warehouse, fleet, tolerance, traits


@pytest.mark.parametrize("compaction", COMPACTIONS)
def test_totals_are_true_at_any_step_and_after_compaction(loaded, compaction, tmp_path):
    original, fleet, tolerance, traits = loaded
    warehouse = Warehouse(tmp_path)
    original.run("backup", warehouse.path)
    half = fleet.span // 2
    for step in (half // 2, half) if compaction != "raw" else ():
        warehouse.run("compact", f"--to={START + fleet.span}", f"--step={step}", *COMPACTIONS[compaction])
    for trait in traits:
        for flags in [], ["--step=1d"], ["--step=1m"]:
            assert total(warehouse, *QUESTIONS[trait], *flags) == approx(fleet.mean(trait), tolerance), (trait, flags)
        found = total(warehouse, *QUESTIONS[trait], *window(half, fleet.span))
        assert found == approx(fleet.mean(trait, half), tolerance), trait
        found = [row["value"] for row in steps(warehouse, *QUESTIONS[trait], f"--step={half}")]
        assert found == approx([fleet.mean(trait, 0, half), fleet.mean(trait, half)], tolerance), trait
    assert total(warehouse, *LAST) == fleet.mean("live", fleet.span - 1)
    assert warehouse.json("check")["ok"]


def test_windows_and_steps_may_cut_lives_and_be_shorter_than_the_interval(loaded):
    warehouse, fleet, tolerance, traits = loaded
    since, interval = fleet.span * 9 // 16, fleet.pods[-1].interval
    for trait in traits[:2]:
        for length in interval // 3, interval * 5 // 2, fleet.span // 8:
            found = total(warehouse, *QUESTIONS[trait], *window(since, since + length))
            assert found == approx(fleet.mean(trait, since, since + length), 0.2), (trait, length)
        until = since + 8 * interval
        rows = steps(warehouse, *QUESTIONS[trait], f"--step={interval // 5}", *window(since, until))
        values = [row["value"] for row in rows if row["value"] is not None]
        assert len(values) >= 8 and sum(values) / len(values) == approx(fleet.mean(trait, since, until), 0.05)
    found = total(warehouse, *LAST, *window(since, since + interval // 3))
    assert found == approx(fleet.mean("live", since, since + 1), 0.2)


def test_the_versions_of_a_rollout_add_up_to_the_fleet(loaded):
    warehouse, fleet, tolerance, _ = loaded
    rows = steps(warehouse, *QUESTIONS["cores"], "--by=version", "--step=1w")
    for row in rows:
        assert row["value"] == approx(fleet.mean("cores", **row["labels"]), abs=tolerance * fleet.mean("cores"))
    assert sum(row["step_share"] for row in rows) == approx(1)


def test_the_report_and_a_merged_copy_agree(loaded, tmp_path):
    original, fleet, tolerance, _ = loaded
    copy, merged = Warehouse(tmp_path, "copy.db"), Warehouse(tmp_path)
    original.run("backup", copy.path)
    copy.run("compact", f"--to={START + fleet.span}", "--drop-label=pod")
    merged.run("merge", copy.path)
    assert total(merged, *QUESTIONS["cores"]) == approx(total(copy, *QUESTIONS["cores"]), 1e-12)
    merged.run("report", "-o", "report", *QUESTIONS["cores"], *window(0, fleet.span))
    report = json.loads((tmp_path / "report" / "summary.json").read_text())
    assert report["services"][0]["cost"] == approx(fleet.mean("cores"), tolerance)


def test_restarts_change_no_total(warehouse):
    pods = [Pod({"pod": f"p{n}"}, 0, DAY, phase=n, restarts=(n + 6 * HOUR + 1, n + 15 * HOUR + 1))
            for n in (0, 200, 400)]
    fleet = Fleet(pods, DAY).load(warehouse, ["heap"])
    for trait in "live", "allocating":
        assert total(warehouse, *QUESTIONS[trait]) == approx(fleet.mean(trait), 1e-3)


@pytest.mark.parametrize("name, pods, span", [
    ("one round", [Pod({"pod": f"p{n}"}, 0, 900, phase=170 * n) for n in range(5)], 900),
    ("waves", replicas(5, DAY, 2 * HOUR, interval=2 * HOUR), DAY),
    ("whole runs", replicas(4, 4 * HOUR, 300, interval=300, recording=300), 4 * HOUR),
    ("beside others", replicas(3, 6 * HOUR, 900) + [Pod({"version": "v1", "pod": "old"}, 0, 6 * HOUR)], 6 * HOUR),
])
def test_pods_with_a_single_profile(warehouse, name, pods, span):
    fleet = Fleet(pods, span).load(warehouse)
    for compacted in False, True:
        if compacted:
            warehouse.run("compact", f"--to={START + DAY}", "--drop-label=pod")
        assert total(warehouse, *QUESTIONS["cores"], "--step=1d") == approx(fleet.mean("cores"))
        assert total(warehouse, *LAST) == fleet.mean("live", span - 1)


def test_processes_with_no_label_count_where_their_recordings_overlap(warehouse):
    pods = [Pod({"host": "h"}, 0, 900 if n < 3 else 600, interval=15, recording=15, phase=2 * n, cores=0.5)
            for n in range(4)]
    fleet = Fleet(pods, 900).load(warehouse, ["cpu"])
    assert total(warehouse, *QUESTIONS["cores"]) == approx(fleet.mean("cores"), 0.02)


def test_a_late_profile_of_a_compacted_time_adds_no_instance(warehouse):
    Fleet([Pod({"pod": "a"}, 0, DAY)], DAY).load(warehouse, ["cpu"])
    warehouse.run("compact", f"--to={START + DAY}")
    Fleet([Pod({"pod": "a"}, 0, DAY - HOUR, phase=450)], DAY).load(warehouse, ["cpu"])
    assert total(warehouse, *QUESTIONS["cores"]) == approx(0.02)
    warehouse.run("compact", f"--to={START + DAY}")
    assert total(warehouse, *QUESTIONS["cores"]) == approx(0.02)


def test_the_last_total_forgives_one_missing_profile_and_a_service_that_lags(warehouse):
    pods = [Pod({"service": service, "pod": name}, 0, end, live=live, interval=HOUR) for service, name, end, live in [
        ("api", "alive", 48 * HOUR, 1), ("api", "late", 47 * HOUR, 10), ("api", "gone", 46 * HOUR, 100),
        ("lagging", "a", 40 * HOUR, 1000), ("retired", "a", 10 * HOUR, 10000)]]
    Fleet(pods, 2 * DAY).load(warehouse, ["heap"])
    assert total(warehouse, *LAST) == 1011
    assert total(warehouse, *LAST, "-s", "retired") == 10000


def test_a_warehouse_of_format_1_gets_the_true_numbers(warehouse):
    """Release 1.0 loaded each service's profiles, and compacted the first day of `fleet` without its `pod` label."""
    warehouse.path.write_bytes(gzip.decompress((FIXTURES / "instances" / "format-1.db.gz").read_bytes()))
    fleet = Fleet(replicas(2, 2 * DAY, 8 * HOUR, interval=HOUR), 2 * DAY)
    for trait, flags in QUESTIONS.items():
        assert total(warehouse, "-s", "fleet", *flags) == approx(fleet.mean(trait), 0.03), trait
    assert total(warehouse, "-s", "fleet", *LAST) == fleet.mean("live")
    assert total(warehouse, "-s", "unlabelled", "-m", "alloc_space", "--rate") == 10
    assert total(warehouse, "-s", "line-directives", "-m", "alloc_space", "--from=0", "--focus=main.parse") == 2**21
    assert warehouse.json("check")["ok"]


def test_pods_that_are_picked_at_random_do_not_come_and_go(warehouse):
    rng = random.Random(1)
    for minute in range(600):
        content = pprof([("main", 10**9)], time_ns=(START + 60 * minute) * 10**9, duration_ns=10**10)
        warehouse.write(f"in/p{rng.randrange(10)}/{minute}.pb", content)
    warehouse.run("ingest", "--path-labels={pod}/*", "in")
    window = [f"--from={START + 3600}", f"--to={START + 9 * 3600}"]
    assert warehouse.json("top", "--rate", "--all-instances", *window)["total"] == pytest.approx(1, rel=0.005)

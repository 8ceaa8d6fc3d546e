"""Cumulative series: first snapshots, restarts, and series that are not one process's counters."""

import random

import pytest
from histories import START
from pprof_writer import pprof
from support import FIXTURES

MIB = 2**20
TYPES = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
INGEST = ["ingest", "--temporality=alloc_space=cumulative"]
ALLOCATED = ["top", "-m", "alloc_space", f"--from={START}"]


def write(warehouse, folder, second, stacks):
    samples = [(stack, [value, 1000]) for stack, value in stacks.items()]
    content = pprof(samples, TYPES, time_ns=(START + second) * 10**9)
    return warehouse.write(f"{folder}/{second:05}.pb", content)


def load_totals(warehouse, totals, *flags, folder="in"):
    for at, value in enumerate(totals):
        write(warehouse, folder, 15 * at, {"main;work": value})
    warehouse.run(*INGEST, *flags, folder)


def test_a_lone_snapshot_neither_inflates_a_window_nor_hides_the_rate(warehouse):
    load_totals(warehouse, [100, 130, 160], "-lpod=a")
    load_totals(warehouse, [10**6], "-lpod=old", folder="old")
    assert warehouse.json(*ALLOCATED)["total"] == 60
    for flags in ["--rate"], ["--rate", "--all-instances"]:
        assert warehouse.json("top", "-m", "alloc_space", *flags)["total"] == 2
    assert [row["value"] for row in warehouse.json("timeline", "-m", "alloc_space", "--step=15s")["rows"]] == [30, 30]
    alone = warehouse.json(*ALLOCATED, "--where=pod=old")
    assert alone["profiles"] == 0 and "baseline" in alone["warnings"][0]
    assert warehouse.json(*ALLOCATED, "--profile=4")["total"] == 10**6
    assert warehouse.json("top", "-m", "alloc_space")["total"] == 10**6 + 160


def test_snapshots_of_whole_runs_count_whole(warehouse):
    for build in 1, 2, 3:
        load_totals(warehouse, [100 * build], f"-lbuild={build}", folder=f"build{build}")
        assert warehouse.json(*ALLOCATED, "--aggregate=mean")["total"] == 50 * (build + 1)


def test_a_go_function_that_changes_its_file_is_no_restart(warehouse):
    warehouse.run("ingest", FIXTURES / "go" / "line-directives")
    timeline = ["timeline", "-m", "alloc_space", "--step=1s", "--ignore=main.snapshot|runtime.gcStart"]
    assert [row["value"] for row in warehouse.json(*timeline)["rows"] if row["profiles"]] == [MIB, MIB]
    assert warehouse.json("check")["ok"]


def test_a_stack_that_falls_while_it_changes_its_file_is_a_restart(warehouse):
    write(warehouse, "in", 0, {(("f", "a.y", 1),): 50, "g": 10})
    write(warehouse, "in", 10, {(("f", "b.y", 1),): 40, "g": 100})
    warehouse.run(*INGEST, "in")
    assert warehouse.json(*ALLOCATED)["total"] == 140


@pytest.mark.parametrize("totals, increase", [
    ([100, 200, 300, 50, 150, 250, 350], 550),
    ([100, 300, 600, 150], 650),
    ([100, 200, 50, 80, 20], 200),
    ([10, 20, 30, 40] * 5, 190),
    ([1000, 1002, 1004, 1000, 1002, 1004, 1006], 1010),
], ids=["once", "above the first", "twice", "crash loop", "costly start"])
def test_restarts_are_not_refused(warehouse, totals, increase):
    load_totals(warehouse, totals)
    assert warehouse.json(*ALLOCATED)["total"] == increase


@pytest.mark.parametrize("totals", [
    [100, 102, 105, 103, 106, 108],
    [100, 90, 110, 95, 105, 100],
    [100, 5000, 110, 5010],
    [size + 7 * at for at in range(5) for size in (1000, 2000, 3000, 4000, 5000)],
    [size * at for at in range(1, 5) for size in (10, 100)],
    [*range(1, 300), *(size + at for at in range(6) for size in (9000, 400)), *range(9100, 9400)],
], ids=["steady deltas", "noisy deltas", "two rounds", "five processes", "young processes", "for a while"])
def test_what_is_no_one_process_is_refused_with_the_remedy(warehouse, totals):
    load_totals(warehouse, totals)
    for command in ["top"], ["top", "--rate"], ["timeline"], ["export", "-o", "out.pb.gz"], ["flame", "-o", "out.svg"]:
        refused = warehouse.run(*command, "-m", "alloc_space", status=1)
        assert "--label instance=" in refused.err and "--temporality alloc_space=delta" in refused.err
    warehouse.run("sql", "SELECT * FROM hotspots WHERE metric = 'alloc_space'", status=1)
    assert warehouse.json("top", "-m", "inuse_space")["total"] == 1000
    assert warehouse.json("compact", "--to=now")["compacted"] == 0
    warehouse.run("ingest", "--replace", "--temporality=alloc_space=delta", "in")
    assert warehouse.json(*ALLOCATED)["total"] == sum(totals)


def interleaved(warehouse, processes, rounds):
    """Each process has its own mix of start-up allocations, and then allocates 600 bytes a minute."""
    rng, files = random.Random(processes), []
    for process in range(processes):
        start = {f"main;init{at}": rng.randint(1, 1000) * MIB for at in range(20)}
        for at in range(rounds):
            files.append(write(warehouse, "in", 60 * at + process, {**start, "main;work": 600 * at}))
    return files


@pytest.mark.parametrize("processes, shuffled", [(2, False), (5, False), (5, True)])
def test_processes_are_told_apart_by_their_counters(warehouse, processes, shuffled):
    files = interleaved(warehouse, processes, 8)
    files = random.Random(0).sample(files, len(files)) if shuffled else sorted(files)
    for part in files[:7], files[7:]:
        warehouse.run(*INGEST, "--threads=1", *part)
    assert warehouse.json(*INGEST, "in")["added"] == 0
    for compacted in False, True:
        if compacted:
            assert warehouse.json("compact", "--to=now")["periods"] == processes
        assert warehouse.json(*ALLOCATED)["total"] == 600 * 7 * processes
        assert warehouse.json(*ALLOCATED, "--rate")["total"] == 10
        assert warehouse.json(*ALLOCATED, "--rate", "--all-instances")["total"] == pytest.approx(10 * processes)
        assert warehouse.json("top", "-m", "inuse_space", "--aggregate=last")["total"] == 21000 * processes
    assert warehouse.json("check")["ok"]


def test_a_process_that_covers_another_is_told_apart_by_what_stays_the_same(warehouse):
    for at in range(4):
        for process, size in enumerate([100, 5000, 9000]):
            write(warehouse, "in", 60 * at + process, {"init": size * MIB, "common": 7, "work": 600 * at + process})
    warehouse.run(*INGEST, "in")
    assert warehouse.json(*ALLOCATED, "--rate")["total"] == 10


@pytest.mark.parametrize("processes, rounds", [(2, 2), (59, 2)])
def test_too_few_rounds_to_tell_processes_apart_are_refused(warehouse, processes, rounds):
    interleaved(warehouse, processes, rounds)
    warehouse.run(*INGEST, "in")
    warehouse.run(*ALLOCATED, status=1)


def test_separate_runs_with_the_same_labels_each_count_whole(warehouse):
    interleaved(warehouse, 12, 1)
    warehouse.run(*INGEST, "in")
    stored = warehouse.sql("SELECT sum(total) FROM profile_totals WHERE metric LIKE '%alloc_space%'")[0][0]
    assert warehouse.json("top", "-m", "alloc_space")["total"] == stored


@pytest.mark.parametrize("seed", range(6))
def test_runs_that_differ_by_noise_are_not_split_into_processes(warehouse, seed):
    rng = random.Random(seed)
    for run in range(20):
        noisy = {f"work{at}": round(rng.gauss(100, 3)) * MIB for at in range(1 + seed % 2)}
        write(warehouse, "in", 3600 * run, {"init": 4 * MIB, **noisy})
    warehouse.run(*INGEST, "in")
    assert "inferred_process" not in warehouse.run("ls", "--profiles", "--format=json").out
    warehouse.run(*ALLOCATED, status=1)


@pytest.mark.parametrize("restarted", [False, True])
def test_an_increase_from_long_before_the_window_is_only_a_baseline(warehouse, restarted):
    back = 80000
    for second in 0, 60:
        write(warehouse, "in", second, {"work": second, "init": 1 + restarted})
    for second in 0, 60, 120:
        write(warehouse, "in", back + second, {"work": 10**6 + 10 * second, "init": 1})
    warehouse.run(*INGEST, "in")
    window = ["top", "-m", "alloc_space", f"--from={START + back - 30}"]
    assert warehouse.json(*window)["total"] == 1200
    for flags in ["--rate"], ["--rate", "--all-instances"]:
        assert warehouse.json(*window, *flags)["total"] == 10
    assert warehouse.json(*ALLOCATED)["total"] == 10**6 + 1200 + 61 * restarted

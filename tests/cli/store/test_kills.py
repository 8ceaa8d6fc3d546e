"""SIGKILL in the middle of each command that writes. PROFDB_KILLS is how many to land in all.

Kills come in three ways: at a seeded file operation (which may tear a write) and at a seeded allocation, both in the
program as linked with tests/faults/doomed.c, and from outside after a seeded time, in the program as it ships. The
former has a fast clock, and so commits every few profiles."""

import os
import random
import signal
import subprocess
import time
from collections import Counter

import pytest
from small_history import INGEST, answers, reset, side_files, whole_profiles, write_history
from support import BUILD, PROGRAM, Warehouse

DOOMED = BUILD / "tests/faults/doomed"
JOBS = {
    "create": [*INGEST, "old"],
    "ingest": [*INGEST, "--threads", "1", "new"],
    "replace": [*INGEST, "--replace", "--work", "5", "old"],
    "compact": ["compact", "--older-than", "1d", "--step", "4h", "--drop-lines", "--drop-label", "user"],
    "compact pods": ["compact", "--older-than", "1d", "--step", "4h", "--drop-label", "pod"],
    "rm": ["rm", "--to", "2026-01-05 20:00"],
    "relabel": ["relabel", "--from", "2026-01-05 06:00", "--to", "2026-01-06", "--set-label", "zone=east"],
    "merge": ["merge", "other.db"],
}
KILLS_EACH = -(-int(os.environ.get("PROFDB_KILLS", 24)) // len(JOBS))
WAYS = ["file", "time", "file", "memory"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    start = Warehouse(tmp_path_factory.mktemp("kills"), "start.db")
    write_history(start, "old", range(30))
    write_history(start, "new", range(24, 44))
    start.run(*INGEST, "old")
    start.run(*INGEST, "--db", "other.db", "new")
    write_history(start, "later", range(44, 60))
    start.run(*INGEST, "--db", "other.db", "later")
    start.run("compact", "--db", "other.db", "--from", "2026-01-06 12:00", "--to", "2026-01-07 06:00", "--step", "4h",
              "--drop-label", "pod")
    return start.folder


def run_doomed(warehouse, command, way, point):
    env = {**warehouse.env, "KILL_AT": f"{way}:{point}"}
    return subprocess.run([DOOMED, *command], cwd=warehouse.folder, env=env, capture_output=True, timeout=300)


def run_until(warehouse, command, seconds):
    """Kills it so long after it has opened the warehouse. Returns its status, and how long it had it open."""
    with subprocess.Popen([PROGRAM, *command], cwd=warehouse.folder, env=warehouse.env, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not side_files(warehouse):
            time.sleep(0.0005)
        opened = time.monotonic()
        while process.poll() is None and time.monotonic() < opened + seconds:
            time.sleep(0.0005)
        process.kill()
        return process.wait(), time.monotonic() - opened


def outcome_of_kill(warehouse, before, after):
    """Checks what a kill has left, and names it."""
    checked = warehouse.run("check", status=None)
    if checked.returncode and not before:
        assert "no warehouse" in checked.err
        return "no warehouse"
    assert checked.returncode == 0, checked.out + checked.err
    now = whole_profiles(warehouse)
    assert before & after <= now <= before | after
    members = [sum(profile[-2] for profile in state.elements()) for state in (before, now, after)]
    assert min(members[0], members[2]) <= members[1] <= max(members[0], members[2])
    return "not begun" if now == before else "all done" if now == after else "partly done"


@pytest.mark.parametrize("job", JOBS)
def test_a_killed_command_loses_nothing_and_can_be_finished(folder, job):
    warehouse, command, start = Warehouse(folder), JOBS[job], None if job == "create" else folder / "start.db"
    reset(warehouse, start)
    before = whole_profiles(warehouse) if start else Counter()
    status, seconds = run_until(warehouse, command, 300)
    after, expected = whole_profiles(warehouse), answers(warehouse)
    assert status == 0 and after != before
    points = {}
    for way in ("file", "memory"):
        reset(warehouse, start)
        points[way] = int(run_doomed(warehouse, command, way, 0).stderr.split()[-1])

    chance, outcomes, missed = random.Random(job + os.environ.get("PROFDB_SEED", "")), Counter(), 0
    early, late = 1, points["memory"]
    while outcomes.total() < KILLS_EACH or not outcomes["partly done"]:
        # Until one has come between two transactions, kills close in on that by halving.
        aiming = not outcomes["partly done"]
        way = "memory" if aiming else WAYS[(outcomes.total() - 1) % len(WAYS)]
        reset(warehouse, start)
        if way == "time":
            status, took = run_until(warehouse, command, chance.uniform(0, seconds))
            seconds = took if status == 0 else seconds
        else:
            point = (early + late) // 2 if aiming else chance.randint(1, points[way])
            status = run_doomed(warehouse, command, way, point).returncode
        assert status in (0, -signal.SIGKILL)
        # A kill counts only if the warehouse was open, which the side files that it leaves behind show.
        landed = status and side_files(warehouse)
        outcome = outcome_of_kill(warehouse, before, after)
        warehouse.run(*command)
        assert whole_profiles(warehouse) == after and answers(warehouse) == expected
        warehouse.run("check")
        if aiming:
            early, late = (early, point) if outcome == "all done" else (point, late)
        outcomes[outcome] += bool(landed)
        missed += not landed
        assert missed + outcomes.total() < 20 + 2 * KILLS_EACH
    print(f"\n{job}: {outcomes.total()} kills landed {dict(outcomes)}; {missed} more came too early or too late")

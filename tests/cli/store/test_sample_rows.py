"""Runs of samples, and snapshots that are stored as sums: stock SQL and the commands must give back what went in."""

import json
import os
import random
from collections import Counter

import pytest
from pprof_writer import pprof
from support import Warehouse

SEED = int(os.environ.get("PROFDB_SEED", 1))
START, MINUTE = 1767571200 * 10**9, 60 * 10**9
HEAP = (("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))


@pytest.mark.parametrize("values", [
    [1] * 70,
    [10**7 * (1 + at % 5) for at in range(33)],
    [(-1) ** at * (at + 1) for at in range(65)],
    [2**62, 1, -(2**62), 3, 2**58 + 1, 5, 7],
    [-(2**63) + 1, 2**63 - 1, 1],
    [2**62 + 1, -(2**62) - 1],
], ids=["ones", "multiples", "signs", "large", "extremes", "opposites"])
def test_any_values_come_back_exactly(warehouse, values):
    wanted = {f"f{at}": value for at, value in enumerate(values)}
    warehouse.ingest(pprof(list(wanted.items())))
    assert warehouse.folded() == wanted
    warehouse.sql("DELETE FROM vector_summary")
    assert {name: own for name, (own, _) in warehouse.top().items()} == wanted
    warehouse.run("check")


@pytest.mark.parametrize("run", ["[]", "[1,", "[01]", "[1.5]", "[1]x", "[" + "0," * 40 + "0]", f"[{2**64}]"])
def test_a_broken_run_is_reported_as_damage(warehouse, run):
    warehouse.ingest("a 1\nb 2\nc 3\n")
    warehouse.sql("UPDATE sample SET run = ?", run)
    warehouse.sql("DELETE FROM vector_summary")
    assert "damaged" in warehouse.run("top", status=1).err
    warehouse.run("check", status=1)


def write_snapshots(warehouse, rng, count, restart_at=None):
    """By minute: the file, and its allocated bytes by stack and size."""
    made, counters = {}, Counter()
    for minute in range(count):
        if minute == restart_at:
            counters.clear()
        counters["main;start", 8] = 3 if restart_at is None or minute < restart_at else 2
        counters.update((f"main;f{rng.randrange(40)}", rng.choice((16, 48))) for _ in range(9))
        samples = [(stack, (n, n * size, 1, size), {"bytes": size}) for (stack, size), n in counters.items()]
        file = warehouse.write(f"heap{minute}.pb", pprof(samples, HEAP, START + minute * MINUTE))
        made[minute] = file, {(stack, size): n * size for (stack, size), n in counters.items()}
    return made


def require_snapshots(warehouse, made):
    found = {}
    for time_ns, folded, labels, value in warehouse.sql(
        "SELECT time_ns, folded, s.labels, value FROM profiles AS p JOIN snapshots AS s ON profile_id = p.id"
        " JOIN stacks ON stacks.id = stack_id WHERE metric LIKE '%alloc_space%'"
    ):
        found.setdefault((time_ns - START) // MINUTE, {})[folded, json.loads(labels)["bytes"]] = value
    assert found == {minute: counters for minute, (_, counters) in made.items()}
    warehouse.run("check")


@pytest.mark.parametrize("order", ["forward", "backward", "shuffled"])
def test_snapshots_stay_whole_whatever_comes_and_goes(warehouse, order):
    rng = random.Random(SEED)
    made = write_snapshots(warehouse, rng, 80, restart_at=70)
    minutes = rng.sample(list(made), len(made)) if order == "shuffled" else sorted(made, reverse=order == "backward")
    for at, minute in enumerate(minutes):
        made[minute][0].rename(made[minute][0].with_name(f"heap-{at:02}.pb"))
    warehouse.run("ingest", *sorted(warehouse.folder.glob("heap-*.pb")))
    require_snapshots(warehouse, made)
    assert warehouse.sql("SELECT count(*) FROM vector_sum")[0][0] > 2 * 65, "few snapshots are stored whole"

    def profile_at(minute):
        return warehouse.sql("SELECT id FROM profiles WHERE time_ns = ?", START + minute * MINUTE)[0][0]

    for minute in (0, 33, 34, 79, rng.randrange(40, 69)):
        warehouse.run("rm", "--profile", profile_at(minute))
        del made[minute]
    require_snapshots(warehouse, made)
    for minute in (5, 6, 20):
        warehouse.run("relabel", "--profile", profile_at(minute), "--set-label", "instance=other")
    require_snapshots(warehouse, made)
    merged = Warehouse(warehouse.folder, "merged.db")
    merged.run("merge", warehouse.path)
    require_snapshots(merged, made)


def test_a_sum_that_contains_itself_is_reported_as_damage(warehouse):
    made = write_snapshots(warehouse, random.Random(SEED), 4)
    warehouse.run("ingest", *(file for file, _ in list(made.values())[:3]))
    warehouse.sql("UPDATE vector_sum SET base_id = vector_id")
    assert "damaged" in warehouse.run("ingest", made[3][0], status=1).err
    warehouse.run("check", status=1)

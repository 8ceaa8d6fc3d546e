"""Memory that grows within each process's life is found with no flags, across restarts and instances."""

import math
import random
import shlex

import pytest
from pprof_writer import pprof
from simulation import HOUR, START, text_of
from support import FIXTURES

MIB = 1 << 20


def record_lives(warehouse, held, *, instances=3, hours=72, life=12, version=lambda hour: "v1", counters=True):
    """`held(age, hour, instance)` is the MiB that `keep` holds, in a process that is `age` hours old."""
    rng = random.Random(1)
    types = [("inuse_space", "bytes")] + [("alloc_space", "bytes")] * counters
    for instance in range(instances):
        for hour in range(hours):
            age = (hour + 5 * instance * (life < 24)) % life
            sizes = {"main;load": 60, "main;serve;buffer": rng.uniform(15, 25),
                     "main;serve;keep": held(age, hour, instance)}
            allocated = [(age + 1) * 200 * MIB] * counters
            rows = [(stack, [round(size * MIB) + 1, *allocated]) for stack, size in sizes.items()]
            profile = pprof(rows, types, (START + hour * HOUR) * 10**9)
            warehouse.write(f"in/{version(hour)}/{instance}/{hour}.pb", profile)
    warehouse.run("ingest", "--type", "heap", "--path-labels", "{version}/{instance}/*", "in")


def leaks(warehouse, *arguments):
    return warehouse.json("regress", "--metric", "inuse_space", *arguments)["rows"]


def test_a_leak_that_each_restart_resets(warehouse):
    record_lives(warehouse, lambda age, hour, instance: 2 + 1.5 * age)
    (row,) = leaks(warehouse)
    assert (row["function"], row["change"]) == ("keep", "growth")
    assert row["growth_per_hour"] == pytest.approx(1.5 * MIB, rel=0.02)
    assert "keep leaks 1.50 MiB an hour" in warehouse.run("regress").out


def test_restarts_show_in_the_level_where_there_is_no_counter(warehouse):
    record_lives(warehouse, lambda age, hour, instance: 2 + 20 * age, counters=False)
    assert [row["growth_per_hour"] for row in leaks(warehouse)] == pytest.approx([20 * MIB], rel=0.02)


def test_a_leak_in_one_instance(warehouse):
    record_lives(warehouse, lambda age, hour, instance: 2 + age * (instance == 1), life=72)
    assert [(row["function"], round(row["growth_per_hour"] / MIB, 1)) for row in leaks(warehouse)] == [("keep", 1)]


def test_a_leak_is_dated_to_its_version_and_ends_with_its_fix(warehouse):
    record_lives(warehouse, lambda age, hour, instance: 2 + age * (24 <= hour < 48), life=24,
                 version=lambda hour: f"v{hour // 24}")
    (row,) = leaks(warehouse, "--to", text_of(48 * HOUR))
    assert (row["version"], row["last_good_version"], row["deploy"]) == ("v1", "v0", True)
    assert leaks(warehouse) == []


@pytest.mark.parametrize("life", [12, 72])
@pytest.mark.parametrize("held", [
    lambda age, life: 40 * (1 - math.exp(-6 * age / life)),
    lambda age, life: min(40, 120 * age / life),
    lambda age, life: 2 + 0.016 * age / life,
], ids=["a cache that fills slowly", "a cache that fills to its limit", "a few KiB"])
def test_no_leak_in(warehouse, held, life):
    record_lives(warehouse, lambda age, hour, instance: held(age, life), life=life)
    result = warehouse.json("regress", "--metric", "inuse_space", "--check")
    assert result["rows"] == []


def test_a_real_go_service_with_a_restart(warehouse):
    warehouse.run("ingest", "--service", "sessions", "--path-labels", "{version}/{instance}/*.pb.gz", FIXTURES / "leak")
    (row,) = warehouse.json("regress", "--check", status=3)["rows"]
    assert (row["function"], row["version"], row["last_good_version"]) == ("main.remember", "v2", "v1")
    # The program keeps 1,200 KiB and sleeps for a second between two profiles.
    assert row["growth_per_hour"] == pytest.approx(1200 * 1024 * 3600, rel=0.25)
    shown = {each["name"]: each for each in warehouse.json(*shlex.split(row["command"])[1:])["rows"]}
    assert shown["main.remember"]["total_change"] > 5 * MIB
    assert {each["function"] for each in leaks(warehouse, "--by", "instance,version")} == {"main.remember"}
    assert warehouse.json("regress", "--where", "version=v1")["rows"] == []

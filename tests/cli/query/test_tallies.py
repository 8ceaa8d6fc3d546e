"""Crowded histories, in which tallies and short rollups stand for the profiles. PROFDB_SEED tries others."""

import os
import random
import shutil
from collections import Counter

import pytest
from pprof_writer import pprof
from support import Warehouse

SEED = os.environ.get("PROFDB_SEED", "")
START, MINUTE, HOUR, DAY = 1767225600, 60, 3600, 86400
TYPES = {
    "cpu": [("samples", "count"), ("cpu", "nanoseconds")],
    "heap": [("alloc_space", "bytes"), ("inuse_space", "bytes")],
}
STACKS = ["main;read", "main;read;parse", "main;write", "main", "gc"]


def write_burst(warehouse, rng, folder, kind, start):
    """Pods that are profiled together, a few times. Returns the service, labels, time and values of each profile."""
    service, version = rng.choice(["api", "db"]), f"v{rng.randrange(3)}"
    gap, spread = rng.choice([10, MINUTE, 25 * MINUTE, 7 * HOUR]), rng.choice([0, 1, 100])
    odd = rng.choice([None, None, None, "labels", "scale", "duration"])
    made = []
    for turn in range(rng.randint(1, 4)):
        for pod in range(rng.choice([3, 17, 20])):
            time, is_odd = start + turn * gap + pod * spread, odd if pod == 1 else None
            counts = {stack: turn * 50 + rng.randrange(1, 50) for stack in STACKS[: 2 + pod % 4]}
            scale = 7 if is_odd == "scale" else 10
            values = {stack: [n, n * scale if kind == "cpu" else rng.randrange(1, 99)] for stack, n in counts.items()}
            own = [{"tenant": "a"}] if is_odd == "labels" else []
            duration_ns = 0 if is_odd == "duration" or kind == "heap" else 10**10 + pod
            content = pprof([(*each, *own) for each in values.items()], TYPES[kind], time * 10**9, duration_ns)
            labels = {"version": version, "pod": f"{folder}x{pod}"}
            warehouse.write(f"{folder}/{service}/{version}/{labels['pod']}/{turn}.pb", content)
            made.append((service, labels, time, {stack: pair[1] for stack, pair in values.items()}))
    return made


def fill(warehouse, rng, kind, name, bursts):
    """The bursts come in no order, each in a commit of its own."""
    made = []
    for burst in range(bursts):
        start = START + rng.choice([0, 0, 1, 11, 12]) * DAY + rng.choice([0, 1, 23]) * HOUR + rng.randrange(0, 200, 50)
        made += write_burst(warehouse, rng, f"{name}{burst}", kind, start)
        warehouse.run("ingest", "--path-labels", "{service}/{version}/{pod}/*", f"{name}{burst}")
    return made


def questions(rng):
    for _ in range(2):
        window = []
        for flag, days in ("--from", [0, 1]), ("--to", [11, 12, 13]):
            edge = START + rng.choice(days) * DAY + rng.choice([0, 70, HOUR, HOUR + 130])
            window += rng.choice([[], [flag, edge]])
        where = rng.choice(["version=v1", "version!=v0", "pod=~.*x1.*", "tenant=a", "service=api", "typo=1"])
        selection = window + rng.choice([[], ["--where", where]])
        yield ["ls", *window]
        yield ["ls", *selection]
        yield ["top", "--limit=0", *selection, *rng.choice([[], ["--rate"], ["--aggregate=mean"], ["--aggregate=sum"]])]
        yield ["tree", *selection, *rng.choice([[], ["--by=version,stack"], ["--granularity=line"]])]
        yield ["timeline", *selection, *rng.choice([[], ["--by=version"], ["--by=service"], ["--by=tenant"]])]
        yield ["timeline", *selection, "--top=2", "--step", rng.choice(["1d", "1h", "90m", "7d"])]
    yield ["timeline", "--from", START, "--to", START + 20 * MINUTE]
    yield ["categories"]


def assert_same_without_tallies(warehouse, rng):
    assert warehouse.json("check")["rows"] == []
    bare = Warehouse(warehouse.folder, "bare.db")
    shutil.copy(warehouse.path, bare.path)
    assert bare.sql("DELETE FROM tally RETURNING 1")
    bare.sql("DELETE FROM rollup")
    for question in questions(rng):
        ours, plain = (each.run(*question, "--format=json", status=None) for each in (warehouse, bare))
        assert (ours.out, ours.err) == (plain.out, plain.err), question


@pytest.mark.parametrize("kind", TYPES)
def test_upkeep_keeps_tallies_exact(warehouse, kind):
    rng = random.Random(f"{SEED}{kind}")
    fill(warehouse, rng, kind, "a", 14)
    other = Warehouse(warehouse.folder, "other.db")
    fill(other, rng, kind, "b", 4)
    assert_same_without_tallies(warehouse, rng)
    steps = [
        ["rm", "--where", "pod=~.*x(2|11)"],
        ["rm", "--to", START + 100],
        ["relabel", "--where", "pod=~.*x[3-6]", "--set-service", "db"],
        ["merge", other.path],
        ["compact", "--to", START + DAY, "--older-than", "1d", "--step", "1h"],
    ]
    for step in rng.sample(steps, len(steps)):
        warehouse.run(*step)
        assert_same_without_tallies(warehouse, rng)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("crowd"))
    return warehouse, fill(warehouse, random.Random(SEED), "cpu", "a", 24)


def test_tallied_answers_are_those_of_the_files(crowd):
    warehouse, made = crowd
    assert warehouse.sql("SELECT count(DISTINCT span) FROM tally") == [(4,)]
    assert warehouse.sql("SELECT count(*) FROM tally WHERE length(label_values) GROUP BY service_id, metric_id")[0] == (
        2,
    )
    assert warehouse.sql("SELECT 1 FROM rollup JOIN rollup_summary AS s ON s.id / 2 = rollup.id WHERE tier > 2")
    leaves, hours = Counter(), Counter()
    for _, _, time, values in made:
        hours[(time - START) // HOUR] += sum(values.values())
        for stack, value in values.items():
            leaves[stack.split(";")[-1]] += value
    assert {name: own for name, (own, _) in warehouse.top().items()} == leaves
    steps = [row["value"] for row in warehouse.json("timeline", "--step=1h")["rows"] if row["series"] == "total"]
    assert steps == [hours.get(hour) for hour in range(min(hours), max(hours) + 1)]
    listing = warehouse.json("ls")
    assert listing["profiles"] == len(made)
    for row in listing["rows"]:
        own = [labels["pod"] for service, labels, *_ in made if service == row["service"]]
        assert (row["profiles"], row["series"], set(row["labels"]["pod"])) == (len(own), len(set(own)), set(own))


def test_removed_label_values_cannot_be_read_from_a_tally(warehouse):
    for pod in range(40):
        warehouse.write(
            f"in/{'secret' if pod % 2 else 'open'}{pod}.pb", pprof([("main", 1)], time_ns=(START + pod) * 10**9)
        )
    warehouse.run("ingest", "--path-labels={pod}.pb", "in")
    assert warehouse.sql("SELECT 1 FROM tally WHERE instr(label_values, CAST('secret' AS BLOB))")
    warehouse.run("rm", "--where=pod=~secret.*")
    assert warehouse.json("ls")["rows"][0]["labels"] == {"pod": [f"open{pod}" for pod in range(0, 40, 2)]}
    assert b"secret" not in warehouse.path.read_bytes()


def test_a_mistyped_value_is_answered_with_all_that_a_tally_has(warehouse):
    for pod in range(18):
        warehouse.write(f"in/v{pod % 3}/{pod}.pb", pprof([("main", 1)], time_ns=(START + pod) * 10**9))
    warehouse.run("ingest", "--path-labels={version}/*", "in")
    [warning] = warehouse.json("top", "--where=version=v11")["warnings"]
    assert warning.endswith("there are: v0, v1, v2")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE tally SET figures = substr(figures, 2) WHERE span = 1",
        "UPDATE tally SET figures = (SELECT max(figures) FROM tally) WHERE span = 3",
        "INSERT INTO tally SELECT NULL, service_id, metric_id, span, -start_ns, figures, label_values FROM tally",
        "INSERT INTO tally SELECT NULL, service_id + 9, metric_id, span, start_ns, figures, label_values FROM tally",
        "UPDATE tally SET label_values = (SELECT max(label_values) FROM tally) WHERE span = 3",
        "DELETE FROM tally WHERE span > 0",
    ],
)
def test_check_finds_and_repairs_a_wrong_tally(crowd, warehouse, damage):
    tallies = "SELECT service_id, metric_id, span, start_ns, figures, label_values FROM tally ORDER BY 1, 2, 3, 4"
    shutil.copy(crowd[0].path, warehouse.path)
    warehouse.sql(damage)
    found = warehouse.run("check", status=None)
    assert "absent" in found.err if damage.startswith("DELETE") else "tally differs" in found.out
    warehouse.run("check", "--repair")
    assert warehouse.sql(tallies) == crowd[0].sql(tallies)

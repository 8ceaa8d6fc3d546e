"""Seeded random sequences of ingest, compact, rm, relabel and merge on two warehouses, against a naive oracle.

PROFDB_SEQUENCES is how many to run, and PROFDB_SEED chooses others."""

import json
import os
import random
from collections import defaultdict
from copy import copy
from dataclasses import replace

import pytest
from histories import HOUR, START
from pprof_writer import pprof
from support import Warehouse
from upkeep_oracle import File, Held, Model

SEEDS = [f"{os.environ.get('PROFDB_SEED', '')}{n}" for n in range(int(os.environ.get("PROFDB_SEQUENCES", 5)))]
TEMPORALITIES = ["delta", "gauge", "cumulative"]
INGEST = ["ingest", "--type=t", "--duration=10s", "--path-labels={service}/{zone}/{pod}/*", "--threads=1"]
INGEST += [f"--temporality={kind}={kind}" for kind in TEMPORALITIES]
EDGES = [START + 12 * HOUR * n for n in range(1, 4)]
PLACES = [("api", "east", "a"), ("api", "east", "b"), ("api", "west", "a"), ("web", "east", "a")]


def random_files(rng):
    def some_values():
        return {(rng.choice("fgh"), rng.randint(1, 2), rng.choice("xy")): rng.randint(1, 999) for _ in range(3)}

    counters = defaultdict(dict)
    for time in sorted(rng.sample(range(START, START + 48 * HOUR, 600), 70)):
        place = rng.choice(PLACES + PLACES[:1] * 2)
        before = counters[place] if rng.random() < 0.9 else {}
        counters[place] = {**before, **{key: before.get(key, 0) + more for key, more in some_values().items()}}
        values = {"delta": some_values(), "gauge": some_values(), "cumulative": counters[place]}
        values.pop(rng.choice([*TEMPORALITIES, *[None] * 15]), None)
        yield File(f"{time}.pb", dict(zip(("service", "zone", "pod"), place)), time, values)


def content(file):
    keys = sorted({key for values in file.values.values() for key in values})
    samples = [
        ([(name, "a.go", line)], [values.get((name, line, tenant), 0) for values in file.values.values()],
         {"tenant": tenant})
        for name, line, tenant in keys
    ]
    return pprof(samples, [(kind, "count") for kind in file.values], time_ns=file.time * 10**9)


class Site:
    """A warehouse and its model."""

    file_names = {}  # by the digest of their content, since compaction erases their paths

    def __init__(self, folder, name, rng, files):
        self.warehouse, self.model, self.rng, self.files = Warehouse(folder, name), Model(), rng, files
        self.name, self.runs = name, 0

    def run(self, *arguments):
        print(self.name, *arguments)
        return self.warehouse.run(*arguments, "--format=json", status=None)

    def ingest(self, other=None):
        rng, self.runs = self.rng, self.runs + 1
        start, share = rng.randrange(-20, len(self.files) - 10), rng.choice([1, 1, 0.6])
        files = [each for each in self.files[max(start, 0) : start + 35] if rng.random() < share]
        files, folder = rng.sample(files, len(files)), f"{self.name}-{self.runs}"
        for file in files:
            self.warehouse.write("/".join([folder, *file.labels.values(), file.name]), content(file))
        self.run(*INGEST, folder)
        stored = self.stored()
        for file in (each for each in files if not self.model.knows(each.name)):
            assert file.name in stored or self.may_conflict([Held(file, file.labels)], self.model)
        self.model.add([Held(file, file.labels) for file in files if file.name in stored.keys() - self.model.held])

    def compact(self, other):
        rng = self.rng
        options = [f"--step={rng.choice([3, 6, 12, 12])}h", f"--to={START + 3 * HOUR * rng.randint(4, 17)}"]
        options += [each for each in ("--drop-lines", "--drop-label=pod", "--where=zone=east") if rng.random() < 0.4]
        options += [f"--from={rng.choice(EDGES)}"] * (rng.random() < 0.15)
        done = self.run("compact", *options)
        assert done.returncode == 0 or "before it starts" in done.err

    def select(self):
        """Flags, and the profiles that they pick."""
        rng, everything = self.rng, list(self.model.held.values())
        way, edge = rng.choice(["ids", "label", "from", "to"]), rng.choice(EDGES)
        if way == "ids" and everything:
            ids = {each.stored for each in rng.choices(everything, k=rng.choice([1, 4]))}
            return [f"--profile={number}" for number in ids], [each for each in everything if each.stored in ids]
        if way == "label":
            key, value = rng.choice([("zone", "west"), ("zone", "east"), ("pod", "b"), ("service", "web")])
            return [f"--where={key}={value}"], [each for each in everything if each.visible_labels.get(key) == value]
        return [f"--{'to' if way == 'to' else 'from'}={edge}"], [
            each for each in everything if (each.time < edge) == (way == "to")
        ]

    def rm(self, other):
        flags, picked = self.select()
        assert self.run("rm", *flags).returncode == 0
        self.model.remove(picked)

    def relabel(self, other):
        flags, picked = self.select()
        key, value = self.rng.choice([("service", "web"), ("service", "new"), ("zone", "west"), ("zone", "north")])
        flags.append(f"--set-service={value}" if key == "service" else f"--set-label={key}={value}")
        rehearsed, done = self.run("relabel", *flags, "--dry-run"), self.run("relabel", *flags)
        assert rehearsed.returncode == done.returncode
        if not done.returncode:
            return self.model.relabel(picked, {key: value})
        moved = [replace(each, labels={**each.labels, key: value}) for each in picked]
        after = copy(self.model)
        after.held = {**after.held, **{each.file.name: each for each in moved}}
        assert "cannot join" in done.err and self.may_conflict(moved, after)

    def merge(self, other):
        flags, picked = other.select() if self.rng.random() < 0.6 else ([], list(other.model.held.values()))
        known = defaultdict(set)
        for each in picked:
            known[each.stored].add(self.model.knows(each.file.name))
        done = self.run("merge", other.name, *flags)
        if {True, False} in known.values():
            assert done.returncode == 1 and "overlaps" in done.err
        elif done.returncode:
            assert "overlaps a stretch" in done.err
            assert self.may_conflict([each for each in picked if not self.model.knows(each.file.name)], self.model)
        else:
            assert json.loads(done.out)["added"] == list(known.values()).count({False})
            self.model.merge(picked)

    @staticmethod
    def may_conflict(newcomers, model):
        """Only where a cumulative profile meets a compacted one of its series."""
        return any(
            one.compacted or two.compacted
            for one in newcomers if "cumulative" in one.file.values
            for two in model.series(one.labels) if two.file is not one.file
        )

    def stored(self):
        rows = self.warehouse.sql(
            """SELECT content, name, p.id, p.source_id IS NULL, labels ->> 'pod' IS NULL FROM profile AS p
               JOIN profiles USING (id) LEFT JOIN former_profile AS f ON f.period_id = p.id
               JOIN source ON source.id = coalesce(p.source_id, f.source_id)"""
        )
        self.file_names.update((digest, name.rsplit("/", 1)[1]) for digest, name, *_ in rows if name)
        found = {self.file_names[digest]: rest for digest, _, *rest in rows}
        assert len(found) == len(rows)
        return found

    def questions(self):
        rng = self.rng
        kinds = sorted({kind for held in self.model.held.values() for kind in held.file.values})
        yield from ((kind, "sum", None, None, {}) for kind in kinds)
        for kind in kinds * 4:
            since, until = sorted(rng.sample(EDGES, 2))
            where = rng.choice([{}, {}, {"zone": "east"}, {"service": "api"}, {"tenant": "x"}])
            way = rng.choice(["sum", "mean", "rate"][: 2 if kind == "gauge" else 3])
            yield kind, way, rng.choice([None, since]), rng.choice([None, until]), where

    def verify(self):
        stored = self.stored()
        assert stored.keys() == self.model.held.keys()
        for name, held in self.model.held.items():
            held.stored, held.compacted, held.absorbed = stored[name]
        assert not self.model.counts_twice()
        questions, selects = list(self.questions()), ["SELECT 0 AS question, '' AS name, 0 AS self WHERE 0"]
        for number, (kind, way, since, until, where) in enumerate(questions):
            given = {"metric": kind, "since": since, "until": until, "aggregate": way != "rate" and way,
                     "rate": way == "rate" and 1, "filter": where and "=".join(*where.items())}
            tests = " AND ".join(f"{name} = '{value}'" for name, value in given.items() if value)
            selects.append(f"SELECT {number}, name, self FROM hotspots WHERE {tests}")
        done = self.warehouse.run("sql", " UNION ALL ".join(selects), "--format=json", status=None)
        if done.returncode:  # relabelling has put the counters of two processes into one series
            series = [self.model.series(held.labels) for held in self.model.snapshots()]
            joined = [{str(held.file.labels) for held in each} for each in series]
            assert "no one process's counters" in done.err and max(map(len, joined)) > 1
            others = " UNION ALL ".join(each for each in selects if "'cumulative'" not in each)
            done = self.warehouse.run("sql", others, "--format=json")
            questions = [each if each[0] != "cumulative" else None for each in questions]
        rows = json.loads(done.out)["rows"]
        for number, question in filter(lambda pair: pair[1], enumerate(questions)):
            found = {row["name"]: row["self"] for row in rows if row["question"] == number and row["self"]}
            assert found == pytest.approx(self.model.top(*question) or {}, rel=1e-12), question


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_sequence(tmp_path, seed):
    rng = random.Random(seed)
    files = list(random_files(rng))
    sites = [Site(tmp_path, name, rng, files) for name in ("one.db", "two.db")]
    for site in sites:
        site.ingest()
        site.verify()
    for _ in range(14):
        site, other = rng.sample(sites, 2)
        rng.choices([site.ingest, site.compact, site.rm, site.relabel, site.merge], [2, 3, 1, 1, 3])[0](other)
        site.verify()
    for site in sites:
        assert site.warehouse.json("check")["warnings"] == []


def test_compaction_does_not_count_a_baseline_in_a_mean(warehouse):
    def load(*hours):
        for hour in hours:
            warehouse.ingest(f"f {100 * hour}\n", "--temporality=samples=cumulative", "--label=pod=a",
                             f"--time={START + hour * HOUR}")

    load(1, 2, 3, 4)
    warehouse.run("compact", "--to=now", "--drop-label=pod")
    warehouse.run("rm", "--where=pod=a")
    load(5, 6, 7, 8)
    assert warehouse.top("--aggregate=mean") == {"f": (100, 100)}
    warehouse.run("compact", "--to=now", "--drop-label=pod")
    assert warehouse.top("--aggregate=mean") == {"f": (100, 100)}

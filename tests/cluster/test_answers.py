"""A cluster gives the answers of one file with the same profiles. PROFDB_SEED tries other histories."""

import gzip
import json
import os
import random
import time

import pytest
import simulation
from clusters import Database, assert_same, comparable
from deploys import load
from histories import History, arguments
from pprof_writer import pprof
from relay import Relay
from serving import Server
from support import FIXTURES, Warehouse

SEED = int(os.environ.get("PROFDB_SEED", 0))
SETTLING_SECONDS = 6  # newer rows are listed one by one, and older ones in tallies
START = 1767571200
KINDS = [
    ("delta", "signed", True),
    ("delta", "fractional", False),
    ("gauge", "positive", False),
    ("cumulative", "positive", False),
]
REPORTS = [
    ["top", "--limit=0"],
    ["top", "--by=tenant"],
    ["tree", "--min-fraction=0"],
    ["tree", "--invert", "--by=instance"],
    ["categories"],
    ["heatmap"],
    ["timeline", "--step=6h"],
    ["timeline", "--step=100m", "--by=version"],
    ["timeline", "--step=1d", "--top=3"],
    ["diff", "--base-where=version=v1"],
]


def compare_randomly(history, database, name, count):
    rng, answered = random.Random(f"{history.seed}{name}"), 0
    for number in range(count):
        selection = history.random_selection(rng, ("function", "function", "line", "file"))
        selection.profiles = []
        report = REPORTS[number % len(REPORTS)]
        selection.step = None if report[0] == "timeline" else selection.step
        answered += bool(assert_same(history.warehouse, database, *report, *arguments(selection)))
    assert answered > count / 2
    assert_same(history.warehouse, database, "ls")


def drawn(warehouse, *command):
    done = warehouse.run(*command, status=None)
    return (
        done.err,
        (warehouse.folder / command[2]).read_text() if "-o" in command and not done.returncode else done.out,
    )


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join(kind[:2]))
def test_two_collectors_give_one_files_answers(database, kind):
    """Both collectors have the profiles of one instance."""
    history = History(database.collector("whole"), f"{SEED}{kind}", *kind)
    for name, condition in ("one", "instance=~a|b"), ("two", "instance!=a"):
        collector = database.collector(name)
        collector.run("merge", "--where", condition, history.warehouse.path)
        database.ship(collector)
        database.stop_merges()
    original, history.warehouse = history.warehouse, database.collector("merged")
    history.warehouse.run("merge", "one.db", "two.db")  # so that profiles of one moment arrive in the same order
    settled = time.monotonic() + SETTLING_SECONDS
    compare_randomly(history, database, "fresh", 10)
    time.sleep(max(0, settled - time.monotonic()))
    compare_randomly(history, database, "settled", 30)
    for command in (
        ["flame"],
        ["flame", "-o", "graph.svg", "--rate"],
        ["export", "--format=collapsed", "--where=tenant!=x"],
    ):
        ours, theirs = (drawn(each, *command) for each in (database, history.warehouse))
        assert ours == theirs
    assert database.ship(original)["shipped"] == 0


@pytest.mark.parametrize("temporality", ["delta", "gauge", "cumulative"])
def test_compacted_periods_move_too(database, temporality):
    history = History(database.collector("whole"), f"{SEED}{temporality}", temporality, "positive", False)
    members = database.collector("members")
    members.run("merge", history.warehouse.path)
    history.warehouse.run("compact", "--to", START + 86400, "--step", "6h", "--drop-label", "instance")
    assert history.warehouse.sql("SELECT count(*) FROM profiles WHERE merged_count > 1") > [(0,)]
    database.ship(history.warehouse)
    assert database.ship(members)["shipped"] == 0
    compare_randomly(history, database, "compacted", 20)


def test_real_recordings_through_every_command(database):
    file = database.collector("file")
    for folder in "go", "jfr", "spans", "node", "callgrind":
        file.run("ingest", "--service", folder, FIXTURES / folder, status=None)
    database.ship(file)
    rows = assert_same(file, database, "ls")["rows"]
    assert len({row["service"] for row in rows}) == 5
    for row in rows:
        selection = ["--service", row["service"], "--metric", row["metric"]]
        assert_same(file, database, "top", "--limit=0", "--granularity=line", *selection)
    for service in "go", "spans":
        for form in "collapsed", "jsonl":
            ours, theirs = (
                each.run("export", "--format", form, "--service", service).out.splitlines() for each in (database, file)
            )
            if form == "jsonl":
                ours, theirs = (
                    [json.dumps(comparable(json.loads(line))) for line in lines] for lines in (ours, theirs)
                )
            assert sorted(ours) == sorted(theirs) != []
        assert database.run("flame", "--service", service).out == file.run("flame", "--service", service).out
    copy = database.collector("copy")
    copy.ingest(database.run("export", "--format=pprof", "--service=go", "--metric=cpu").stdout)
    assert copy.top() == file.top("--service=go", "--metric=cpu")
    ours, theirs = (each.json("ls", "--profiles", "--service=go")["rows"] for each in (database, file))
    assert sorted(map(json.dumps, comparable(ours))) == sorted(map(json.dumps, comparable(theirs)))
    one = next(row for row in theirs if row["source"].endswith("heap-2.pb.gz"))
    twin = next(row for row in ours if row["source"] == one["source"])
    assert database.top("--profile", twin["id"]) == file.top("--profile", one["id"])


@pytest.mark.parametrize("language", ["node", "python"])
def test_names_follow_the_evidence_of_all_collectors(database, language):
    """Neither collector alone can tell that the release folders succeed each other."""
    file = database.collector("file")
    for day, path in enumerate(sorted((FIXTURES / "identity" / language).glob("*/*"))):
        for each in file, database.collector(path.parent.name):
            load(each, day, path.read_bytes(), version=path.parent.name)
    for version in "12":
        database.ship(database.collector(version))
    assert any("*" in row["name"] for row in assert_same(file, database, "top", "--limit=0")["rows"])
    assert assert_same(file, database, "diff", "--where=version=2", "--base-where=version=1")["verdict"] == "regression"
    assert_same(file, database, "names", "price")


def test_versions_with_one_time_keep_their_order(database):
    file = database.collector("file")
    slower = simulation.under("rank", 2)
    simulation.record_commits(file, [simulation.PROGRAM] * 8 + [slower] * 8, times=[0] * 16)
    database.ship(file)
    assert assert_same(file, database, "regress")["rows"]


def test_own_rules_travel(database):
    file = database.collector("file")
    file.ingest("main;job_17;pack 3\nmain;job_x;pack 4\nmain;(*conn).serve 5\n")
    database.ship(file)
    file.run("names", "rewrite", "^job_.*", "job")
    file.run("rules", "add", "packing", "pack")
    database.ship(file)
    assert database.top()["job"] == (0, 7)
    assert "packing" in json.dumps(assert_same(file, database, "categories"))
    assert database.top("--focus", "(*conn).serve")["main"] == (0, 5)


def test_regress_report_and_serve(database):
    file = database.collector("file")
    simulation.record(file, simulation.step(12 * simulation.DAY, simulation.under("rank", 2)))
    database.ship(file)
    assert assert_same(file, database, "regress")["rows"]
    for each, folder in (file, "theirs"), (database, "ours"):
        each.run("report", "-o", folder)
    pages = [
        sorted(path.relative_to(database.folder / name) for path in (database.folder / name).rglob("*"))
        for name in ("ours", "theirs")
    ]
    assert pages[0] == pages[1] and len(pages[0]) > 3
    with Server(database) as server:
        assert comparable(server.get("/api/top").json) == comparable(file.json("top"))
        assert server.get("/api/moment").json["last_profile"] == 0
        server.get("/api/top", {"last-profile": 5}, status=400)
        file.ingest(
            "main;late 1000000000000\n", "--service=shop", "--type=cpu", "--sample-type=cpu", "--unit=nanoseconds"
        )
        database.ship(file)
        assert server.get("/api/top").json["rows"][0]["name"] == "late"
        assert gzip.decompress(server.get("/profile").body)


def test_users_text_is_data(database):
    nasty = "a'b\\\"c`; DROP TABLE x; --{x}%s\t\u00e9\U0001f600"
    file = database.collector("file")
    samples = [([(nasty, nasty, 3)], 5, {nasty: nasty, "size": 7}), ("main", 2, {nasty: "other"})]
    file.ingest(pprof(samples, [(nasty, "count")]), "--service", nasty, "--label", f"pod={nasty}")
    database.ship(file)
    for command in (
        ["ls"],
        ["top", "--service", nasty, "--where", f"pod={nasty}"],
        ["top", "--by", nasty],
        ["top", "--where=size=7"],
    ):
        assert assert_same(file, database, *command)["rows"]


def test_sums_beyond_64_bits_and_very_deep_stacks(database):
    file = database.collector("file")
    deep = ";".join(f"f{number % 7}" for number in range(3000))
    for number in range(5):
        file.ingest(
            pprof(
                [(deep, 2**62 + number), ("low", -(2**61))], [("cost", "count")], time_ns=(START + number) * 10**9
            )
        )
    database.ship(file)
    time.sleep(SETTLING_SECONDS)
    assert database.top() == file.top() and database.top()["f0"][1] == 5 * 2**62 + 10


def test_what_a_query_transfers_does_not_grow_with_the_profiles(cluster, tmp_path):
    samples = [(f"main;f{number}", 1 + number, {"tenant": "xy"[number % 2]}) for number in range(50)]
    databases = []
    for count in 48, 960:
        database = Database(cluster, tmp_path)
        file = database.collector(f"of{count}")
        for number in range(count):
            file.write(
                f"{count}/{number}.pb",
                pprof(samples, time_ns=(START + number * 172800 // count) * 10**9, duration_ns=10**10),
            )
        file.run("ingest", count)
        database.ship(file)
        databases.append(database)
    time.sleep(SETTLING_SECONDS)
    for command in (
        ["ls"],
        ["top"],
        ["top", "--where=tenant=x"],
        ["tree", "--rate"],
        ["flame"],
        ["heatmap"],
        ["export", "--format=pprof"],
        ["timeline", "--step=1d", "--by=tenant"],
    ):
        sizes = []
        for database in databases:
            with Relay(cluster.servers[0].port) as relay:
                database.run(*command, "--db", f"clickhouse://{relay.host}/{database.name}")
                sizes.append(relay.bytes)
        assert sizes[1] < sizes[0] * 1.1, command


def test_many_services_take_no_more_requests(database):
    file, counts = database.collector("file"), []
    for services in 2, 20:
        for number in range(services):
            for minute in range(2):
                file.write(
                    f"all/s{number}/{minute}.pb",
                    pprof([("main", 5 + minute)], [("cost", "bytes")], time_ns=(START + 60 * minute) * 10**9),
                )
        file.run("ingest", "--temporality=cost=cumulative", "--path-labels={service}/*", "all")
        database.ship(file)
        with Relay(database.cluster.servers[0].port) as relay:
            assert database.top("--db", f"clickhouse://{relay.host}/{database.name}")["main"] == (6 * services,) * 2
            counts.append(relay.requests)
    assert counts[0] == counts[1] > 0


def test_the_documented_views(database):
    file = Warehouse(database.folder)
    file.run("ingest", "--service=shop", "--label=version=v1", *(FIXTURES / "go").glob("*.pb.gz"))
    database.ship(file)
    queries = (FIXTURES.parent / "docs/cluster.md").read_text().split("```sql\n")[1:]
    totals, hotspots = (database.ask(text.split("```")[0].replace("profiles.", "DB.")).splitlines() for text in queries)
    top = file.json("top", "--metric=cpu")
    assert [line.split("\t")[1:] for line in totals] == [["v1", str(top["total"])]]
    assert hotspots[0].split("\t") == [top["rows"][0]["name"], str(top["rows"][0]["self"])]

"""The file: what is refused, what the views show, and what the tables hold."""

import json
import sqlite3
from contextlib import closing

import pytest
from pprof_writer import pprof
from support import Warehouse

DAY = 1767571200 * 10**9
GO_CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def make_foreign(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    "script", [None, "CREATE TABLE t (x)", "PRAGMA journal_mode = WAL; CREATE TABLE t (x)", "PRAGMA application_id = 7"]
)
def test_a_foreign_file_is_refused_untouched(warehouse, script):
    make_foreign(warehouse.path, script) if script else warehouse.path.write_text("notes\n")
    before = warehouse.path.read_bytes()
    assert "not a profdb warehouse" in warehouse.ingest("main 1\n", status=1).err
    assert "not a profdb warehouse" in warehouse.run("top", status=1).err
    assert warehouse.path.read_bytes() == before and list(warehouse.folder.iterdir()) == [warehouse.path]


def test_a_newer_file_is_refused_untouched(warehouse):
    warehouse.ingest("main 1\n")
    make_foreign(warehouse.path, "PRAGMA user_version = 999")
    before = warehouse.path.read_bytes()
    assert "upgrade" in warehouse.ingest("main 2\n", status=1).err
    assert warehouse.path.read_bytes() == before


@pytest.mark.parametrize("name", [":memory:", "file:x?mode=memory", "a#b%20 c.db"])
def test_any_file_name_is_a_file(tmp_path, name):
    warehouse = Warehouse(tmp_path)
    warehouse.ingest("main 1\n", "--db", name)
    assert warehouse.top("--db", name) == {"main": (1, 1)}
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_the_file_is_marked_and_in_wal_mode(warehouse):
    warehouse.ingest("main 1\n")
    pragmas = [warehouse.sql(f"PRAGMA {name}")[0][0] for name in ("application_id", "journal_mode", "auto_vacuum")]
    assert pragmas == [int.from_bytes(b"PROF", "big"), "wal", 2]


def test_the_views_need_nothing_loaded(warehouse):
    stack = [("main", "main.go", 3), ("work", "work.go", 9)]
    samples = [(stack, [2, 20], {"user": "a", "size": 2**60 + 1}), (stack[:1], [1, 10]), ([], [4, 40])]
    warehouse.ingest(pprof(samples, GO_CPU, DAY + 5, 10**9), "--service", "api", "--label", "v=1", "--work", 3)
    assert warehouse.sql(
        "SELECT id, service, date(time), time_ns, duration_ns, work, labels, source, sample_count, merged_count"
        " FROM profiles"
    ) == [(1, "api", "2026-01-05", DAY + 5, 10**9, 3, '{"v":"1"}', "-", 3, 1)]
    assert warehouse.sql("SELECT metric, unit, temporality, total FROM profile_totals ORDER BY 1") == [
        ("cpu:cpu:nanoseconds", "nanoseconds", "delta", 70),
        ("cpu:samples:count", "count", "delta", 7),
    ]
    assert warehouse.sql(
        "SELECT folded, depth, function, file, line, labels, value FROM samples JOIN stacks ON id = stack_id"
        " WHERE unit = 'nanoseconds' ORDER BY depth"
    ) == [
        ("", 0, None, None, None, "{}", 40),
        ("main", 1, "main", "main.go", 3, "{}", 10),
        ("main;work", 2, "work", "work.go", 9, f'{{"size":{2**60 + 1},"user":"a"}}', 20),
    ]
    assert warehouse.sql("SELECT count(*) FROM vector_sample") == [(3,)], "the two metrics share their rows"


def test_a_stack_is_stored_once_whatever_service_or_run_brings_it(warehouse):
    first, second = "".join(f"main;a{n};leaf 1\n" for n in range(700)), "other;x 1\nmain;b 1\n"
    for service, text in [("a", first), ("b", second), ("a", second + "other;x;y 1\n"), ("b", first)]:
        warehouse.ingest(text, "--service", service)
    assert warehouse.sql("SELECT count(*), count(DISTINCT folded), max(parent_id >= id) FROM stacks WHERE depth") == [
        (1405, 1405, 0)
    ]
    assert warehouse.top("--service", "a")["x"] == (1, 2)


def test_sums_never_wrap(warehouse):
    largest = 2**63 - 1
    for second in range(20):
        warehouse.ingest(pprof([("main;work", largest)], time_ns=DAY + second * 10**9))
    assert warehouse.top() == {"work": (20 * largest,) * 2, "main": (0, 20 * largest)}
    assert "2^63" in warehouse.ingest(pprof([("a", largest), ("b", 1)]), status=1).err


def test_one_name_in_two_files_is_one_function_with_one_path(warehouse):
    def stack(file):
        return [("main", "main.c", 1), ("init", file, 5), ("leaf", "leaf.c", 2)]

    warehouse.ingest(pprof([(stack("a.c"), 1), (stack("b.c"), 2), (stack("b.c")[:2], 4)]))
    rows = {row["name"]: row for row in warehouse.json("top")["rows"]}
    assert [rows["init"][key] for key in ("self", "total", "paths", "file", "line")] == [4, 7, 1, "b.c", 5]
    assert rows["leaf"]["paths"] == 1


def test_a_very_deep_stack_takes_no_recursion(warehouse):
    warehouse.ingest(";".join(f"f{n % 50}" for n in range(60000)) + " 3\n")
    assert warehouse.top()["f0"] == (0, 3)
    assert warehouse.run("tree", "--invert", "--format", "csv").out.count("\n") == 60002


def test_summaries_are_what_a_whole_day_is_read_from(warehouse):
    for hour in range(48):
        warehouse.write(f"in/{hour}.pb", pprof([("main", [1, 10])], GO_CPU, DAY + hour * 3600 * 10**9))
    warehouse.run("ingest", "in")
    warehouse.sql("DELETE FROM sample")
    warehouse.sql("DELETE FROM vector_summary")
    assert warehouse.top("--to", "2026-01-06") == {"main": (240, 240)}
    assert warehouse.top("--granularity", "line", "--metric", "samples") == {"main": (48, 48)}


def test_what_is_missing_or_ambiguous_is_named(warehouse):
    warehouse.ingest(pprof([("main", [1, 10])], GO_CPU, DAY), "--service", "checkout")
    warehouse.ingest(pprof([("main", [1, 10])], (("samples", "count"), ("wall", "ms")), DAY), "--service", "checkout")
    assert "did you mean 'checkout'" in warehouse.run("top", "--service", "chekout", status=1).err
    assert "cpu:cpu:nanoseconds" in warehouse.run("top", "--metric", "heap", status=1).err
    assert "wall:samples:count" in warehouse.run("top", "--metric", "samples", status=2).err
    assert "from 2026-01-05T00:00:00Z" in warehouse.run("top", "--to", "2020-01-01").err
    assert "'verison'" in warehouse.run("top", "--where", "verison!=1").err
    assert warehouse.json("top")["metric"] == "cpu:cpu:nanoseconds"
    assert warehouse.json("top", "--metric", "wall")["total"] == 10**7


def test_interleaved_processes_are_refused(warehouse):
    for second, value in enumerate([100, 5, 110, 6, 120, 7]):
        warehouse.ingest(pprof([("main", value)], (("alloc_space", "bytes"),), DAY + second * 10**9))
    assert "instance" in warehouse.run("top", status=1).err


def test_a_service_gets_only_the_metrics_that_it_was_measured_by(warehouse):
    def spans(service, number, attributes):
        span = {"traceId": "ab" * 16, "spanId": f"{number:016x}", "name": service, "attributes": attributes}
        span |= {"startTimeUnixNano": str(DAY), "endTimeUnixNano": str(DAY + 7)}
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
        return {"resource": resource, "scopeSpans": [{"spans": [span]}]}

    cost = [{"key": "tokens", "value": {"intValue": "100"}}]
    trace = {"resourceSpans": [spans("paid", 1, cost), spans("free", 2, [])]}
    warehouse.ingest(json.dumps(trace), "--cost-attr", "tokens")
    assert warehouse.top("--service", "free") == {"free": (7, 7)}
    assert warehouse.top("--metric", "tokens", "--aggregate", "mean") == {"paid": (100, 100)}

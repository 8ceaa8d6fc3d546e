"""The query that anyone would write first, in stock SQLite, against the commands and against known values."""

import json
import re

import pytest
from daily_history import write_history
from histories import DAY, HOUR, START, History
from pprof_writer import pprof

MIB = 1 << 20
HEAP = [("alloc_space", "bytes"), ("inuse_space", "bytes")]


def load_heap(warehouse, hour, allocated, pod="a"):
    content = pprof([("main;grow", [allocated * MIB, MIB])], HEAP, time_ns=(START + hour * HOUR) * 10**9)
    warehouse.ingest(content, "--label", f"pod={pod}")


def sums(warehouse, condition="", *window):
    """In MiB: of the two views, and of `top`."""
    query = ("SELECT sum({}) FROM profiles JOIN {} ON profile_id = id"
             f" WHERE metric = 'heap:alloc_space:bytes' {condition}")
    return [warehouse.sql(query.format("value", "samples"))[0][0] / MIB,
            warehouse.sql(query.format("total", "profile_totals"))[0][0] / MIB,
            warehouse.json("top", "--metric", "alloc_space", *window)["total"] / MIB]


def test_counters_add_up_to_their_increase(warehouse):
    for hour, allocated in enumerate([10, 20, 30, 4, 34]):  # with a restart
        load_heap(warehouse, hour, allocated)
    assert sums(warehouse) == [64] * 3
    assert warehouse.sql("SELECT value >> 20 FROM snapshots ORDER BY profile_id") == [(10,), (20,), (30,), (4,), (34,)]
    assert warehouse.sql("SELECT total >> 20, is_baseline FROM profile_totals WHERE temporality = 'cumulative'"
                         " ORDER BY profile_id") == [(10, 1), (10, 0), (10, 0), (4, 0), (30, 0)]
    load_heap(warehouse, 2, 9000, pod="old")
    load_heap(warehouse, 3, 9001, pod="old")
    since = "2026-01-05 02:00"
    assert sums(warehouse, f"AND time >= '{since}' AND NOT is_baseline", "--from", since) == [45] * 3
    warehouse.run("compact", "--to", "now", "--drop-label", "pod")
    assert sums(warehouse) == [9065] * 3


@pytest.mark.parametrize("temporality", ["delta", "cumulative"])
@pytest.mark.parametrize("values", ["positive", "fractional"])
def test_each_functions_sum_is_that_of_top(warehouse, temporality, values):
    History(warehouse, 3, temporality, values, long=False)
    for change in (["check"], ["compact", "--to", "now", "--step", "12h"], ["rm", "--to", START + DAY // 2]):
        warehouse.run(*change)
        for service, metric, total in warehouse.sql(
                """SELECT service, metric, sum(total) FROM profiles JOIN profile_totals ON profile_id = id
                   GROUP BY 1, 2"""):
            top = warehouse.json("top", "--service", service, "--metric", metric)
            own = warehouse.sql("""SELECT function, sum(value) FROM profiles AS p JOIN samples ON profile_id = p.id
                JOIN stacks ON stacks.id = stack_id WHERE service = ? AND metric = ? AND stack_id GROUP BY 1""",
                                service, metric)
            assert total == pytest.approx(top["total"], rel=1e-12)
            assert dict(own) == pytest.approx({row["name"]: row["self"] for row in top["rows"] if row["self"]})


def test_a_compacted_gauge_shows_its_mean(warehouse):
    for hour, in_use in enumerate([10, 20, 30, 41]):
        content = pprof([("main;keep", in_use)], HEAP[1:], time_ns=(START + hour * HOUR) * 10**9)
        warehouse.ingest(content)
    warehouse.run("compact", "--to", "now")
    assert warehouse.sql("SELECT total FROM profile_totals") == warehouse.sql("SELECT value FROM samples") == [(25.25,)]
    assert warehouse.json("top")["total"] == 25.25


def ask(warehouse, query):
    return [tuple(row.values()) for row in warehouse.json("sql", query)["rows"]]


def test_times_compare_with_those_of_sqlite(warehouse):
    for hour in range(24):
        warehouse.ingest("main 1\n", "--time", f"2026-01-30T{hour:02}:00:00.25Z")
    noon = "datetime('2026-01-30 12:00')"
    assert warehouse.sql(f"SELECT count(*), min(time) FROM profiles WHERE time >= {noon}") == [
        (12, "2026-01-30 12:00:00")]
    assert ask(warehouse, f"SELECT count(*) FROM timeline WHERE step = '1h' AND time >= {noon}") == [(12,)]
    assert ask(warehouse, "SELECT count(*) FROM profiles JOIN timeline USING (time) WHERE step = '1h'") == [(24,)]
    for since, count in [(noon, 12), (f"unixepoch({noon})", 12), ("'2026-01-30 12:00:00.500'", 11),
                         ("(SELECT max(time) FROM profiles)", 1)]:
        assert ask(warehouse, f"SELECT self FROM hotspots WHERE since = {since}") == [(count,)]
    assert ask(warehouse, "SELECT summary ->> 'first_time' FROM hotspots") == [("2026-01-30 00:00:00",)]
    assert ask(warehouse, "SELECT time FROM timeline WHERE step = '250ms' AND until = '2026-01-30 00:00:01'"
                          " AND value") == [("2026-01-30 00:00:00.250",)]
    assert "datetime(" in warehouse.run("sql", "SELECT 1 FROM profiles WHERE time < '2026-01-30T12:00Z'").err
    assert warehouse.run("sql", "SELECT 1 FROM hotspots WHERE since = '2026-01-30T12:00Z'").err == ""


def test_a_regressions_times_find_its_profiles(warehouse):
    write_history(warehouse, "api", slow_from=9)
    warehouse.run("ingest", "--path-labels", "{service}/{version}/*", "in")
    (row,) = warehouse.json("sql", "SELECT *, summary FROM regressions")["rows"]
    times = [row[column] for column in ("time", "earliest", "latest", "from", "to")]
    assert all(re.fullmatch(r"2026-01-\d\d \d\d:\d\d:\d\d", time) for time in times)
    assert json.loads(row["summary"])["first_time"] == "2026-01-01 00:00:00"
    assert not re.search(r'time":"[\d-]+T', row["summary"])
    assert warehouse.sql("SELECT labels ->> 'version', count(*) FROM profiles WHERE time >= ? GROUP BY 1",
                         row["time"]) == [("v2", 20)]

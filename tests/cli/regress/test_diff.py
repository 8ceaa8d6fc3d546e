"""diff's numbers against top's and against arithmetic, and its intervals against the truth of seeded histories."""

import math
import random

import pytest
from simulation import DAY, PROGRAM, cpu_profile, record, record_commits, renamed, step, text_of, under
from pprof_writer import pprof

VERSIONS = ("--where", "version=b", "--base-where", "version=a")
WINDOWS = ("--base-to", text_of(9 * DAY))


def rows_of(result):
    return {row["name"]: row for row in result["rows"]}


def causes(result):
    return {row["name"]: row["cause"] for row in result["rows"] if row["cause"]}


def ingest_pair(warehouse, before, after):
    warehouse.ingest(before, "--label", "version=a")
    warehouse.ingest(after, "--label", "version=b")


def test_values_shares_and_sampling_error(warehouse):
    ingest_pair(warehouse, "m;f 100\nm;g 800\nm;old 100\n", "m;f 600\nm;g 1200\nm;g;new 200\n")
    result = warehouse.json("diff", *VERSIONS)
    assert [result[key] for key in ("base_total", "total", "measure", "method")] == [1000, 2000, "share", "sampling"]
    assert "sampling error" in result["warnings"][0]
    rows = rows_of(result)
    assert [rows["g"][key] for key in ("base_self", "self", "base_total", "total")] == [800, 1200, 800, 1400]
    assert (rows["g"]["self_change"], rows["g"]["total_change"]) == pytest.approx((-0.2, -0.1))
    statuses = {name: row["status"] for name, row in rows.items()}
    assert statuses == {"f": "grew", "g": "shrank", "new": "new", "old": "vanished", "m": "noise"}
    margin = 1.96 * math.sqrt(0.1 * 0.9 / 1000 + 0.3 * 0.7 / 2000)
    interval = (rows["f"]["total_change_low"], rows["f"]["total_change_high"])
    assert interval == pytest.approx((0.2 - margin, 0.2 + margin), rel=1e-3)
    assert rows_of(warehouse.json("diff", *VERSIONS, "--absolute"))["g"]["total_change"] == 600


def test_large_values_stay_exact(warehouse):
    ingest_pair(warehouse, f"f {2**60}\n", f"f {2**60 + 1}\n")
    assert warehouse.json("diff", *VERSIONS, "--absolute")["rows"][0]["self_change"] == 1


@pytest.mark.parametrize("flags", [(), ("--rate",), ("--aggregate", "mean"), ("--focus", "search", "--hide", "rank")])
def test_each_side_is_what_top_says(warehouse, flags):
    record(warehouse, step(9 * DAY, under("parse", 1.5)), days=12)
    rows = rows_of(warehouse.json("diff", *WINDOWS, *flags))
    for side, flag in (("", "--from"), ("base_", "--to")):
        values = {name: (row[f"{side}self"], row[f"{side}total"]) for name, row in rows.items()}
        assert values == warehouse.top(flag, WINDOWS[1], *flags)


def test_unequal_windows_of_the_same_program_are_noise(warehouse):
    record(warehouse, days=12)
    result = warehouse.json("diff", *WINDOWS, "--check")
    assert (result["method"], result["base_profiles"], result["profiles"]) == ("spread", 72, 24)
    statuses = [row["status"] for row in result["rows"]]
    assert set(statuses) <= {"noise", "unproven"} and statuses.count("unproven") <= len(statuses) / 5


def test_intervals_cover_the_truth_when_runs_differ_by_more_than_sampling(warehouse):
    rng = random.Random(5)
    for trial in range(30):
        for run in range(10):
            stacks = {f"m;f{i}": 5 * math.exp(rng.gauss(0, 0.2)) for i in range(20)}
            warehouse.write(f"in/s{trial}/{'ab'[run // 5]}/{run}.pb", cpu_profile(rng, stacks, run, 10000))
    warehouse.run("ingest", "--path-labels", "{service}/{version}/*.pb", "in")
    results = [warehouse.json("diff", "--service", f"s{trial}", *VERSIONS) for trial in range(30)]
    rows = [row for result in results for row in result["rows"] if row["name"] != "m"]
    assert 0.93 < sum(row["self_change_low"] < 0 < row["self_change_high"] for row in rows) / len(rows) < 0.995
    assert sum(bool(result["regressions"] or result["suspects"]) for result in results) <= 1


@pytest.mark.parametrize("after, expected, status", [
    (under("parse", 1.5), {"parse": "regression"}, 3),
    (under("compress", 0.2), {"compress": "improvement"}, 0),
    (renamed("parse", "read"), {"parse": "moved", "read": "moved"}, 0),
])
def test_only_a_cause_fails_the_check(warehouse, after, expected, status):
    record(warehouse, step(9 * DAY, after), days=12)
    result = warehouse.json("diff", *WINDOWS, "--check", status=status)
    assert causes(result) == expected
    assert result["rows"][0]["name"] in expected
    warehouse.run("diff", *WINDOWS, "--check", "--min-change", "80%")


def test_a_cost_that_stayed_has_not_moved_when_the_whole_grew(warehouse):
    ingest_pair(warehouse, "m 300\nm;parse 100\n", "m 300\nm;parse 600\nm;fresh 200\n")
    assert causes(warehouse.json("diff", *VERSIONS)) == {"parse": "regression", "fresh": "regression"}


def test_work_is_the_measure_where_it_is_known(warehouse):
    slow = {stack: 2 * cost for stack, cost in PROGRAM.items()}
    record_commits(warehouse, [PROGRAM] * 3 + [slow] * 3, fixed_time=True)
    one_run = warehouse.json("diff", "--where", "version=1.4", "--base-where", "version=1.3", "--check", status=4)
    assert one_run["suspects"][0]["function"] is None
    sides = ("--base-where", "version=~1.[123]", "--check")
    result = warehouse.json("diff", *sides, status=3)
    assert (result["measure"], result["unit"]) == ("value", "nanoseconds/work")
    assert result["total"] / result["base_total"] == pytest.approx(2, rel=0.1)
    warehouse.run("diff", *sides, "--shares")


def test_it_says_when_it_cannot_tell(warehouse):
    wall = (("wall", "nanoseconds"),)
    ingest_pair(warehouse, pprof([("f", 1234567), ("g", 7654321)], wall), pprof([("f", 2234561), ("g", 7654321)], wall))
    result = warehouse.json("diff", *VERSIONS, "--check", status=4)
    assert (result["method"], result["rows"][0]["status"], result["rows"][0]["self_change_low"]) == ("none", None, None)
    assert "no profiles" in warehouse.json("diff", "--base-where", "version=c", "--check", status=4)["reason"]
    assert "--base-from" in warehouse.run("diff", status=2).err


def test_few_samples_prove_nothing(warehouse):
    ingest_pair(warehouse, "f 5\ng 5\n", "f 8\ng 4\n")
    warehouse.run("diff", *VERSIONS, "--check", status=4)


def test_the_selection_defaults_to_what_the_base_is_not(warehouse):
    ingest_pair(warehouse, "f 1\n", "f 2\n")
    for base in (("--base-where", "version=a"), ("--base-profile", 1)):
        result = warehouse.json("diff", *base)
        assert (result["base_total"], result["total"]) == (1, 2)


def test_labels_of_samples_in_one_profile(warehouse):
    warehouse.ingest(pprof([("f", 3, {"tenant": "a"}), ("f", 5, {"tenant": "b"}), ("g", 5, {"tenant": "b"})]))
    rows = rows_of(warehouse.json("diff", "--where", "tenant=b", "--base-where", "tenant=a"))
    assert (rows["f"]["base_self_share"], rows["f"]["self_share"], rows["g"]["status"]) == (1, 0.5, "new")


def test_the_tree_keeps_what_is_wide_on_either_side(warehouse):
    ingest_pair(warehouse, "m;f 9900\nm;g 100\n", "m;f 5\nm;h 5\n")
    (top,) = warehouse.json("diff", *VERSIONS, "--tree", "--min-fraction", "5%")["root"]["c"]
    assert (top["bt"], top["t"]) == (10000, 10)
    nodes = [(node["n"], node["bt"], node["t"], round(node["d"], 6)) for node in top["c"]]
    assert nodes == [("f", 9900, 5, -0.49), ("h", 0, 5, 0.5)]
    leaves = warehouse.json("diff", *VERSIONS, "--tree", "--invert")["root"]["c"]
    assert [node["n"] for node in leaves] == ["f", "g", "h"]


def test_markdown_and_sql(warehouse):
    ingest_pair(warehouse, "m;a|b 100\nm;g 900\n", "m;a|b 300\nm;g 900\n")
    text = warehouse.run("diff", *VERSIONS, "--format", "markdown").out
    assert text.startswith("**1 regression**") and "`a\\|b`" in text and "+15.0%" in text
    query = "SELECT name FROM diff WHERE filter = 'version=b' AND base_filter = 'version=a' AND cause = 'regression'"
    assert warehouse.json("sql", query)["rows"] == [{"name": "a|b"}]


def test_sums_of_unequally_many_profiles_are_flagged(warehouse):
    for day, version in enumerate("abb", 1):
        warehouse.ingest("f 500\n", "--label", f"version={version}", "--time", f"2026-01-0{day}", "--duration", "1s")

    def flagged(*flags):
        return "1 profile in the base and 2 in" in "".join(warehouse.json("diff", *VERSIONS, *flags)["warnings"])

    assert flagged("--absolute")
    assert not flagged() and not flagged("--rate") and not flagged("--absolute", "--aggregate", "mean")


def test_a_differential_tree_names_its_structure_as_a_plain_one_does(warehouse):
    ingest_pair(warehouse, "f 1\n", "f 2\n")
    assert warehouse.run("diff", *VERSIONS, "--tree", "--format", "csv").out.startswith("id,parent_id,depth,name,")

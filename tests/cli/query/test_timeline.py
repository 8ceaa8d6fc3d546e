"""Timelines: worked cases for steps, gaps and denominators, and the grid."""

import pytest
from pprof_writer import pprof

SECOND = 10**9
START = 1767571200  # 2026-01-05, a Monday


def load(warehouse, minute, version, samples):
    samples = [(stack, seconds * SECOND, {"tenant": tenant}) for stack, seconds, tenant in samples]
    content = pprof(samples, time_ns=(START + minute * 60) * SECOND, duration_ns=10 * SECOND)
    warehouse.ingest(content, "--label", f"version={version}")


@pytest.fixture
def loaded(warehouse):
    """Three profiles of 10 s in the first hour, none in the second, and one in the third."""
    load(warehouse, 0, "v9", [("main;f;f", 6, "x"), ("main;g", 2, "y")])
    load(warehouse, 20, "v9", [("main;f;time.Sleep", 4, "x")])
    load(warehouse, 40, "v10", [("main;f", 3, "y")])
    load(warehouse, 120, "v10", [("main;g", 5, "y")])
    return warehouse


def series(warehouse, *arguments, key="value"):
    found = {}
    for row in warehouse.json("timeline", "--step", "1h", *arguments)["rows"]:
        found.setdefault(row["series"], []).append(row[key])
    return found


def test_a_step_with_no_profiles_is_missing_and_one_with_no_samples_is_zero(loaded):
    assert series(loaded) == {"total": [15 * SECOND, None, 5 * SECOND]}
    assert series(loaded, "--function", "f") == {"f": [13 * SECOND, None, 0]}
    assert series(loaded, "--function", "f", "--self") == {"f": [9 * SECOND, None, 0]}
    assert series(loaded, key="profiles") == {"total": [3, 0, 1]}
    assert series(loaded, key="time")["total"][1] == "2026-01-05T01:00:00Z"


def test_a_profile_label_divides_by_its_own_profiles(loaded):
    rates = series(loaded, "--by", "version", "--rate")
    assert list(rates.items()) == [("version=v9", [0.6, None, None]), ("version=v10", [0.3, None, 0.5])]


def test_a_sample_label_divides_by_all_profiles(loaded):
    rates = series(loaded, "--by", "tenant", "--rate", "--function", "f")
    assert rates == {"tenant=x f": [pytest.approx(10 / 30), None, 0], "tenant=y f": [0.1, None, 0]}
    assert series(loaded, "--by", "version,tenant", "--rate") == {
        "version=v9 tenant=x": [0.5, None, None],
        "version=v9 tenant=y": [0.1, None, None],
        "version=v10 tenant=y": [0.3, None, 0.5],
    }


def test_a_samples_label_wins_over_its_profiles(warehouse):
    samples = [("f", 6 * SECOND, {"tenant": "x"}), ("f", 2 * SECOND)]
    warehouse.ingest(pprof(samples, time_ns=START * SECOND, duration_ns=10 * SECOND), "--label", "tenant=y")
    assert series(warehouse, "--by", "tenant", "--rate") == {"tenant=x": [0.6], "tenant=y": [0.2]}
    assert series(warehouse, "--where", "tenant=x", "--rate") == {"total": [0.6]}


def test_a_share_is_of_the_next_wider_total(loaded):
    assert series(loaded, "--focus", "^g", key="share") == {"total": [2 / 15, None, 1]}
    assert series(loaded, "--by", "version", "--rate", key="share")["version=v9"] == [0.8, None, None]
    assert series(loaded, "--by", "version", "--function", "f", key="share")["version=v10 f"] == [1, None, 0]
    assert series(loaded, "--by", "version", "--function", "f", key="step_share")["version=v10 f"] == [0.2, None, 0]
    assert series(loaded, "--categories", key="share")["sleep"] == [4 / 15, None, 0]


def test_top_and_limit_keep_the_largest(loaded):
    assert list(series(loaded, "--top", 2)) == ["f", "g"]
    assert list(series(loaded, "--top", 1, "--function", "main")) == ["main", "f"]
    assert list(series(loaded, "--by", "version", "--limit", 1)) == ["version=v9"]


def test_the_default_step_is_no_shorter_than_the_usual_gap(loaded):
    assert loaded.json("timeline")["step_ns"] == 1800 * SECOND
    load(loaded, 40 * 1440, "v10", [("main", 1, "x")])
    assert loaded.json("timeline")["step_ns"] == 86400 * SECOND


def test_weeks_start_on_monday(warehouse):
    load(warehouse, -1, "v1", [("main", 1, "x")])
    assert warehouse.json("timeline", "--step", "1w")["rows"][0]["time"] == "2025-12-29T00:00:00Z"


def test_an_empty_window_has_no_rows(loaded):
    assert loaded.json("timeline", "--from", "2030-01-01", "--top", 3)["rows"] == []
    assert loaded.run("timeline", "--from", "2030-01-01").err


def test_a_table_holds_numbers_where_they_fit_and_else_a_grid(loaded):
    lines = loaded.run("timeline", "--step", "1h", "--width", 100).out.splitlines()
    assert [line.split() for line in lines if line.startswith("g ")] == [["g", "2.00", "s", "-", "5.00", "s"]]
    lines = loaded.run("timeline", "--step", "5m", "--width", 60).out.splitlines()
    assert "▄   ·   ·" + " " * 15 + "█" in next(line for line in lines if line.startswith("g "))
    lines = loaded.run("timeline", "--step", "1m", "--width", 70).out.splitlines()
    assert max(map(len, lines)) <= 70 and sum(line.startswith("total") for line in lines) > 1


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--step", "1ms"], 1, "the limit is 50000"),
        (["--step", "150ms", "--categories", "--top", 3, "--by", "tenant"], 1, "more than 1000000 rows"),
        (["--function", "mian"], 1, "main"),
        (["--by", "tenat"], None, "tenant"),
        (["--self", "--categories"], 2, "--function"),
        (["--granularity", "line"], 2, "lines"),
    ],
)
def test_mistakes(loaded, arguments, status, message):
    done = loaded.run("timeline", *arguments, status=status)
    assert done.returncode and message in done.err

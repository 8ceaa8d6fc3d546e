"""regress finds what was planted in seeded histories, and nothing else."""

import json
import random
import re
import shlex

import pytest
from simulation import (DAY, HOUR, PROGRAM, busy_hours, cpu_profile, record, record_commits, record_heap, renamed,
                        seconds_of, step, text_of, under)
from support import FIXTURES

SLOW = under("parse", 1.5)


def findings(warehouse, *arguments):
    return warehouse.json("regress", *arguments)["rows"]


def causes(warehouse, *arguments):
    return sorted((row["function"] or "", row["change"]) for row in findings(warehouse, *arguments))


def only(warehouse, *arguments):
    (row,) = findings(warehouse, *arguments)
    return row


def run_command(warehouse, row):
    return warehouse.json(*shlex.split(row["command"])[1:])


def test_a_step_is_named_dated_and_priced(warehouse):
    record(warehouse, step(9 * DAY, SLOW), load=lambda time: 1)
    row = only(warehouse)
    assert (row["service"], row["metric"], row["function"]) == ("shop", "cpu:cpu:nanoseconds", "parse")
    assert (row["change"], row["direction"], row["measure"]) == ("step", "regression", "share")
    assert (row["time"], row["deploy"]) == (text_of(9 * DAY), True)
    assert (row["version"], row["last_good_version"]) == ("v3", "v2")
    assert row["before"] == row["share_before"] == pytest.approx(0.09, rel=0.05)
    assert row["after"] == row["share_after"] == pytest.approx(13.5 / 104.5, rel=0.05)
    assert row["ratio"] == pytest.approx(1.5, rel=0.05)
    assert (row["cost"], row["unit"]) == (pytest.approx(0.045, rel=0.1), "cores")
    assert (row["profiles_before"], row["profiles_after"]) == (72, 96)
    assert row["path"] == ["main", "serve", "search", "parse"]
    assert row["confidence"] > 0.999
    shown = run_command(warehouse, row)["rows"][0]
    assert (shown["name"], shown["cause"]) == ("parse", "regression")
    assert (shown["base_total_share"], shown["total_share"]) == pytest.approx((row["before"], row["after"]))


@pytest.mark.parametrize("costs, function, part, callee", [
    ({"main;serve;search;rank": 18}, "rank", "self", None),
    ({"main;serve;search;render;malloc": 7}, "render", "call", "malloc"),
    (under("malloc", 1.6), "malloc", "total", None),
    (under("upload", 1.4), "upload", "total", None),
    ({"main;serve;login;retry;backoff": 2}, "retry", "total", None),
    ({"main;serve;search;parse": 9, "main;serve;search;parse;lex": 5.5, "main;serve;search;parse;malloc": 3},
     "parse", "total", None),
])
def test_one_cause_is_one_finding(warehouse, costs, function, part, callee):
    record(warehouse, step(9 * DAY, {**PROGRAM, **costs}))
    row = only(warehouse, "--improvements")
    assert (row["function"], row["part"], row["callee"]) == (function, part, callee)


def test_several_causes_at_one_time_and_several_times_of_one_cause(warehouse):
    both = under("hash", 1.5, SLOW)
    record(warehouse, lambda time: under("parse", 1.5, both) if time >= 15 * DAY else step(6 * DAY, both)(time))
    rows = findings(warehouse)
    assert sorted(f"{row['function']} {row['version']}" for row in rows) == ["hash v2", "parse v2", "parse v5"]
    assert [row["ratio"] for row in rows] == pytest.approx([1.5] * 3, rel=0.06)
    assert len({row["id"] for row in rows}) == 3


def test_a_change_between_deploys_is_placed_to_the_profile(warehouse):
    record(warehouse, step(10 * DAY + 15 * HOUR, under("parse", 2)))
    row = only(warehouse)
    assert (row["time"], row["version"], row["deploy"]) == (text_of(10 * DAY + 15 * HOUR), "v3", False)
    assert row["earliest"] <= row["time"] <= row["latest"]


def test_an_improvement_is_no_regression_of_the_rest(warehouse):
    record(warehouse, step(9 * DAY, under("compress", 0.2)))
    assert findings(warehouse) == []
    row = only(warehouse, "--improvements", "--check")
    assert (row["function"], row["direction"]) == ("compress", "improvement")
    assert row["cost"] < 0


def test_a_reverted_optimisation_is_a_regression(warehouse):
    record(warehouse, lambda time: under("parse", 0.4) if 6 * DAY <= time < 12 * DAY else PROGRAM)
    assert (only(warehouse)["function"], only(warehouse)["version"]) == ("parse", "v4")


def window(start, end, stacks):
    return lambda time: stacks if start <= time < end else PROGRAM


SPLIT = {**PROGRAM, "main;serve;search;rank": 5, "main;serve;search;score": 7}
EXTRACTED = {**PROGRAM, "main;serve;search;rank": 9, "main;serve;search;rank;weigh": 3}
QUIET = {
    "daily and weekly load": {},
    "a history that starts at a weekend": {"start": 5 * DAY, "days": 11},
    "one day's load": {"days": 1, "every": HOUR // 2},
    "a mix that wanders for days": {"wander": (0.15, 0.95), "days": 30},
    "a weekend's mix": {"costs": lambda time: under("upload", 2) if time // DAY % 7 >= 5 else PROGRAM},
    "a nightly job": {"costs": lambda time: under("flush", 4) if time % DAY >= 18 * HOUR else PROGRAM, "days": 7},
    "missing days": {"instances": lambda time: 0 if 7.4 * DAY < time < 12.4 * DAY else 1},
    "more instances": {"instances": lambda time: 3 if time >= 9 * DAY else 1},
    "fewer instances with the same load": {"instances": lambda time: 1 if time >= 9 * DAY else 2,
                                           "load": lambda time: busy_hours(time) * (2 if time >= 9 * DAY else 1)},
    "a holiday": {"load": lambda time: busy_hours(time) * (0.5 if 7 * DAY <= time < 12 * DAY else 1)},
    "a spike": {"costs": window(10 * DAY, 10.5 * DAY, under("parse", 5))},
    "a spike on the last day": {"costs": window(20 * DAY, 20.4 * DAY, under("parse", 5)),
                                "version": lambda time: f"v{time // DAY}"},
    "a regression that was fixed": {"costs": window(9 * DAY, 15 * DAY, under("compress", 3))},
    "a regression that was just fixed": {"costs": window(9 * DAY, 20 * DAY, under("parse", 2))},
    "a rename": {"costs": step(9 * DAY, renamed("parse", "parseQuery"))},
    "a rename between deploys": {"costs": step(10.5 * DAY, renamed("parse", "parseQuery"))},
    "a package's rename": {"costs": step(9 * DAY, renamed("malloc", "v2.malloc", renamed("parse", "v2.parse")))},
    "a split": {"costs": step(9 * DAY, SPLIT)},
    "an extracted function": {"costs": step(9 * DAY, EXTRACTED)},
    "inlining": {"costs": step(9 * DAY, renamed("escape", ""))},
    "a new wrapper": {"costs": step(9 * DAY, renamed("serve", "traced;serve"))},
}


@pytest.mark.parametrize("case", QUIET)
def test_no_alarm_for(warehouse, case):
    record(warehouse, **QUIET[case])
    result = warehouse.json("regress", "--improvements")
    assert (result["rows"], result["verdict"]) == ([], "ok")


@pytest.mark.parametrize("case", ["missing days", "more instances", "a spike", "a rename", "a weekend's mix"])
def test_a_regression_is_still_found_beside(warehouse, case):
    setting = {"costs": lambda time: PROGRAM, **QUIET[case]}
    costs = setting.pop("costs")
    record(warehouse, lambda time: under("hash", 1.8, costs(time)) if time >= 9 * DAY else costs(time), **setting)
    assert causes(warehouse) == [("hash", "step")]


def test_a_step_after_a_spike_in_the_same_function(warehouse):
    record(warehouse, lambda time: under("parse", 6) if 4 * DAY <= time < 5 * DAY else step(12 * DAY, SLOW)(time))
    assert (only(warehouse)["function"], only(warehouse)["version"]) == ("parse", "v4")


def test_a_step_under_a_strongly_wandering_mix_shows_within_its_caller(warehouse):
    record(warehouse, step(15 * DAY, SLOW), wander=(0.15, 0.95), days=30)
    assert (only(warehouse)["function"], only(warehouse)["version"]) == ("parse", "v5")


def test_a_rollout_over_days_is_one_finding(warehouse):
    record(warehouse, lambda time: under("parse", 1 + min(1, max(0, time / (3 * DAY) - 3))))
    row = only(warehouse)
    assert row["function"] == "parse" and 9 * DAY <= seconds_of(row["time"]) <= 12 * DAY


def test_renamed_code_is_measured_against_what_it_replaced(warehouse):
    record(warehouse, step(9 * DAY, renamed("parse", "read", under("parse", 2))))
    row = only(warehouse, "--improvements")
    assert (row["function"], row["alike"]) == ("read", ["parse"])
    assert (row["before"], row["ratio"]) == pytest.approx((0.09, 2), rel=0.05)


def test_a_large_regression_does_not_make_a_small_one_look_moved(warehouse):
    record(warehouse, step(9 * DAY, under("deflate", 3, under("audit", 2))), samples=5000)
    assert causes(warehouse, "--improvements") == [("audit", "step"), ("deflate", "step")]


def test_two_rises_are_not_taken_for_a_fall_of_the_rest(warehouse):
    record(warehouse, step(9 * DAY, under("gc", 1.5, under("write", 1.6))))
    assert causes(warehouse, "--improvements") == [("gc", "step"), ("write", "step")]


def test_the_whole_service_rises_under_daily_and_weekly_load(warehouse):
    record(warehouse, load=lambda time: busy_hours(time) * (1.3 if time >= 9 * DAY else 1))
    row = only(warehouse)
    assert (row["function"], row["change"], row["measure"], row["version"]) == (None, "service", "rate", "v3")
    assert row["ratio"] == pytest.approx(1.3, rel=0.03)


def test_steady_growth_of_a_share(warehouse):
    record(warehouse, lambda time: under("sort", 1 + time / (21 * DAY)))
    assert causes(warehouse) == [("sort", "growth")]


def test_a_leak_and_more_allocation_are_found_beside_cpu_once_each(warehouse):
    record(warehouse, step(9 * DAY, SLOW))
    record_heap(warehouse, lambda time: under("audit", 1 + max(0, time - 7 * DAY) / DAY),
                allocations=step(12 * DAY, under("escape", 2)))
    rows = {row["metric"]: row for row in findings(warehouse)}
    assert causes(warehouse) == [("audit", "growth"), ("escape", "step"), ("parse", "step")]
    leak = rows["heap:inuse_space:bytes"]
    assert (leak["function"], leak["measure"], leak["unit"]) == ("audit", "level", "bytes")
    assert seconds_of(leak["time"]) == pytest.approx(7 * DAY, abs=1.5 * DAY)
    assert leak["before"] == pytest.approx(10 << 20, rel=0.2) and leak["after"] > 100 << 20
    assert rows["heap:alloc_space:bytes"]["time"] == text_of(12 * DAY)
    assert causes(warehouse, "--metric", "inuse_objects") == [("audit", "growth")]


def test_ten_commits(warehouse):
    record_commits(warehouse, [PROGRAM] * 6 + [SLOW] * 4)
    row = only(warehouse)
    assert (row["function"], row["version"], row["last_good_version"]) == ("parse", "1.7", "1.6")


def test_the_latest_commit_counts_but_one_bad_commit_among_good_ones_does_not(warehouse):
    programs = [PROGRAM] * 4 + [under("hash", 3)] + [PROGRAM] * 4 + [under("parse", 2.5)]
    record_commits(warehouse, programs)
    assert [(row["function"], row["version"]) for row in findings(warehouse)] == [("parse", "1.10")]


def test_a_fixed_time_benchmark_is_judged_by_its_work(warehouse):
    record_commits(warehouse, [PROGRAM] * 6 + [under("main", 2, under("gc", 2))] * 4, fixed_time=True)
    row = only(warehouse)
    assert (row["change"], row["version"]) == ("service", "1.7")
    assert (row["measure"], row["unit"]) == ("work", "nanoseconds/work")
    assert row["ratio"] == pytest.approx(2, rel=0.1)
    assert run_command(warehouse, row)["verdict"] == "regression"


def test_one_slow_build_is_a_suspect_and_a_few_are_a_change_of_the_whole(warehouse):
    rng = random.Random(1)
    for number, samples in enumerate([8200, 7400, 7100, 6900, 11500, 12800, 12100, 12500], 1):
        profile = cpu_profile(rng, PROGRAM, number * HOUR, samples)
        warehouse.ingest(profile, "--label", f"build={number}", "--label", f"version=abc{number}", "--work", 1000)
    early = warehouse.json("regress", "--order-by", "build", "--where", "build=~[1-5]", "--check", status=4)
    assert [(suspect["function"], suspect["version"]) for suspect in early["suspects"]] == [(None, "5")]
    result = warehouse.json("regress", "--order-by", "build")
    assert [(row["change"], row["rank"]) for row in result["rows"]] == [("service", "5")]
    assert result["warnings"] == []
    assert "since 5, abc5 (last good 4, abc4)" in warehouse.run("regress", "--order-by", "build").out


def test_a_function_of_a_fixed_time_benchmark_on_a_noisy_machine(warehouse):
    record_commits(warehouse, [PROGRAM] * 5 + [SLOW] * 5, fixed_time=True, noise=0.1, samples=5000)
    assert causes(warehouse, "--improvements") == [("parse", "step")]


def test_old_commits_profiled_in_any_order_and_kept_apart(warehouse):
    times = [HOUR * number for number in (7, 2, 11, 5, 0, 9, 3, 10, 1, 8, 4, 6)]
    record_commits(warehouse, [PROGRAM] * 9 + [SLOW] * 3, times=times, labels=["runner=it's big"], samples=5000)
    record_commits(warehouse, [under("gc", 3)] * 12, times=times, labels=["runner=small"], seed=2)
    row = only(warehouse, "--order-by", "version", "--by", "runner")
    assert (row["function"], row["group"]) == ("parse", {"runner": "it's big"})
    assert (row["rank"], row["last_good_rank"], row["version"], row["last_good_version"]) == ("1.10", "1.9") * 2
    shown = run_command(warehouse, row)
    assert (shown["base_profiles"], shown["profiles"], shown["rows"][0]["name"]) == (9, 3, "parse")
    assert "runner" in warehouse.run("regress", "--by", "runer", status=1).err


@pytest.mark.parametrize("runner", ["~ci", '"ci"'])
def test_a_command_selects_a_group_whose_value_looks_like_syntax(warehouse, runner):
    record_commits(warehouse, [PROGRAM] * 9 + [SLOW] * 3, labels=[f"runner={runner}"], samples=5000)
    row = only(warehouse, "--order-by", "version", "--by", "runner")
    assert row["group"] == {"runner": runner}
    shown = run_command(warehouse, row)
    assert (shown["base_profiles"], shown["profiles"]) == (9, 3)


def test_too_little_data_is_not_all_well(warehouse):
    record_commits(warehouse, [PROGRAM] * 3)
    result = warehouse.json("regress", "--check", status=4)
    assert (result["verdict"], result["histories"][0]["status"]) == ("unknown", "too_little_data")
    assert "too little data" in warehouse.run("regress").out
    warehouse.run("regress", "--check", "--from", "2030-01-01", status=4)


def test_a_silent_service_is_not_all_well(warehouse):
    record(warehouse)
    warehouse.run("regress", "--check")
    warehouse.run("regress", "--check", "--to", text_of(30 * DAY), status=4)
    record(warehouse, service="mail", days=15)
    result = warehouse.json("regress", "--check", status=4)
    assert {row["service"]: row["status"] for row in result["histories"]} == {"mail": "silent", "shop": "searched"}


def test_thresholds(warehouse):
    record(warehouse, step(9 * DAY, SLOW))
    warehouse.run("regress", "--check", "--min-change", "40%", "--min-share", "3%", status=3)
    assert findings(warehouse, "--check", "--min-change", "70%") == []
    assert findings(warehouse, "--check", "--min-share", "6%") == []


def test_ids_last_and_known_findings_pass_the_check(warehouse):
    record(warehouse, lambda time: under("hash", 2, SLOW) if time >= 18 * DAY else step(9 * DAY, SLOW)(time), days=24)
    check = ("regress", "--check", "--known", warehouse.write("last.json", ""), "--format", "json", "-o", "last.json")
    for day, status in ((8, 0), (12, 3), (17, 0), (21, 3), (24, 0)):
        warehouse.run(*check, "--to", text_of(day * DAY), status=status)
    last = json.loads((warehouse.folder / "last.json").read_text())
    assert [row["known"] for row in last["rows"]] == [True, True]
    ids = {row["function"]: row["id"] for row in last["rows"]}
    assert only(warehouse, "--to", text_of(12 * DAY))["id"] == ids["parse"]
    assert {row["function"]: row["id"] for row in findings(warehouse, "--from", text_of(2 * DAY))} == ids
    assert "not JSON" in warehouse.run("regress", "--known", warehouse.write("bad", "{"), status=1).err
    assert "none.json" in warehouse.run("regress", "--known", "none.json", status=1).err


def test_a_known_finding_does_not_excuse_a_later_one_in_the_same_function(warehouse):
    record(warehouse, lambda time: under("parse", 2.5) if time >= 24 * DAY else step(6 * DAY, SLOW)(time), days=32,
           version=lambda time: "v1")
    warehouse.run("regress", "--to", text_of(16 * DAY), "--format", "json", "-o", "last.json")
    row = only(warehouse, "--from", text_of(12 * DAY), "--known", "last.json")
    assert not row["known"]
    assert row["id"] != only(warehouse, "--to", text_of(16 * DAY))["id"]


def test_markdown_and_sql(warehouse):
    record(warehouse, step(9 * DAY, under("<b>|`x", 2, renamed("parse", "<b>|`x")), renamed("parse", "<b>|`x")))
    text = warehouse.run("regress", "--format", "markdown").out
    assert text.startswith("**1 regression**") and "`v3` (last good `v2`)" in text
    assert re.search(r"`` ?<b>\|`x ?``", text)
    rows = warehouse.json("sql", "SELECT function, version FROM regressions WHERE service = 'shop'")["rows"]
    assert rows == [{"function": "<b>|`x", "version": "v3"}]


def test_a_real_slowdown(warehouse):
    warehouse.run("ingest", "--service", "orders", "--path-labels", "{version}/*.pb.gz", FIXTURES / "slowdown")
    row = only(warehouse)
    assert (row["function"], row["version"], row["last_good_version"]) == ("main.(*catalog).find", "v1.1", "v1.0")
    compared = warehouse.json("diff", "--where", "version=v1.1", "--base-where", "version=v1.0", "--check", status=3)
    assert [row["name"] for row in compared["rows"] if row["cause"] == "regression"] == ["main.(*catalog).find"]
    few_samples = warehouse.json("regress", "--where", "version=v1.0", "--check", status=4)
    assert few_samples["rows"] == few_samples["suspects"] == []

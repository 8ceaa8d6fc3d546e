"""What "ok", "cannot tell" and a finding promise, on real recordings and on seeded histories."""

import itertools
import json
import lzma
import os
import random
import shlex

import pytest
from pprof_writer import pprof
from simulation import (DAY, HOUR, PROGRAM, START, cpu_profile, record, record_commits, record_heap, renamed, step,
                        text_of, under)
from support import FIXTURES, ROOT

LUA = ("--rate", 1999, "--work", 1)
BRANCHES = ("--where", "branch=pr", "--base-where", "branch=main")
WINDOWS = ("--base-to", text_of(9 * DAY))


def regressions(result):
    return [row["name"] for row in result["rows"] if row["cause"] == "regression"]


def assert_consistent(result):
    for row in result["rows"]:
        signs = {1 if row[f"{kind}_change_low"] > 0 else -1 if row[f"{kind}_change_high"] < 0 else 0
                 for kind in ("self", "total")}
        assert row["status"] != "noise" or (signs == {0} and not row["significant"]), row
        assert row["status"] not in ("grew", "shrank") or (1 if row["status"] == "grew" else -1) in signs, row
        assert row["cause"] != "regression" or (row["status"] in ("grew", "new") and row["significant"]), row


def test_the_lua_pull_request_fails_and_more_runs_never_make_it_pass(warehouse):
    warehouse.run("ingest", *LUA, "--path-labels", "{branch}/*", FIXTURES / "lua/pull-request")
    result = warehouse.json("diff", *BRANCHES, "--check", status=3)
    assert regressions(result) == ["str_reverse"]
    assert_consistent(result)
    for runs in ("1", "1,2"):
        later = ",".join(str(int(run) + 3) for run in runs.split(","))
        result = warehouse.json("diff", "--base-profile", runs, "--profile", later)
        assert result["verdict"] != "ok"
        assert "str_reverse" in regressions(result) + [suspect["function"] for suspect in result["suspects"]]


def test_the_lua_history_never_loses_its_finding(warehouse):
    warehouse.run("ingest", *LUA, "--path-labels", "{build}/*", FIXTURES / "lua/commits")
    answers = {}
    for last in (10, *range(16, 21)):
        builds = "build=~" + "|".join(map(str, range(1, last + 1)))
        answers[last] = warehouse.json("regress", "--order-by", "build", "--where", builds)
    assert answers[10]["rows"] == [] and len(answers[20]["rows"]) == 1
    assert all(answers[last]["verdict"] != "ok" for last in range(16, 21))
    for last in range(17, 21):
        assert (answers[last]["rows"][0]["function"], answers[last]["rows"][0]["rank"]) == ("str_reverse", "15")
    warehouse.run("regress", "--order-by", "build", "--check", status=3)


def test_one_run_a_side_of_real_unchanged_code_does_not_fail(warehouse):
    recorded = json.loads(lzma.decompress((ROOT / "scripts/bench/ci-runs/node.json.xz").read_bytes()))
    for number, run in enumerate(recorded["runs"][:20]):
        warehouse.write(f"in/{number:02}.folded", "".join(f"{recorded['stacks'][at]} {count}\n" for at, count in run))
    warehouse.run("ingest", "--work", 1, "in")
    for base, head in itertools.pairwise(range(1, 21)):
        result = warehouse.json("diff", "--base-profile", base, "--profile", head)
        assert result["verdict"] != "regression"
        assert_consistent(result)


def record_runs(warehouse, runs, factor):
    rng = random.Random(runs)
    for branch, run in itertools.product(("main", "pr"), range(runs)):
        stacks = under("parse", (factor if branch == "pr" else 1) * (1.1 if run % 2 else 0.9))
        warehouse.write(f"in/{runs}/{branch}/{run}.pb", cpu_profile(rng, stacks, run * HOUR, 1000))
    warehouse.run("ingest", "--path-labels", "{service}/{branch}/*", "in")


def test_a_suspect_is_settled_by_about_the_runs_that_it_asks_for(warehouse):
    record_runs(warehouse, 2, 1.6)
    result = warehouse.json("diff", *BRANCHES, "--check", status=4)
    (suspect,) = result["suspects"]
    assert (suspect["function"], result["rows"][0]["name"], result["rows"][0]["cause"]) == ("parse", "parse", None)
    assert "suspect: parse adds" in warehouse.run("diff", *BRANCHES).out
    enough = 2 + 2 * suspect["runs_needed"]
    record_runs(warehouse, enough, 1.6)
    assert regressions(warehouse.json("diff", "--service", enough, *BRANCHES)) == ["parse"]


def test_what_could_have_been_missed_is_seen_when_it_is_there(warehouse):
    record_commits(warehouse, [PROGRAM] * 10, labels=["trial=0"])
    result = warehouse.json("regress", "--check")
    assert 0.1 < result["detectable_large"] < result["detectable"] == result["histories"][0]["detectable"]
    assert "could have missed: ×" in warehouse.run("regress").out
    slow = under("parse", 1.1 + result["detectable_large"])
    for trial in (1, 2, 3):
        record_commits(warehouse, [PROGRAM] * 5 + [slow] * 5, seed=trial + 1, labels=[f"trial={trial}"])
        assert warehouse.json("regress", "--where", f"trial={trial}")["verdict"] != "ok"


def test_runs_that_differ_wildly_prove_nothing(warehouse):
    rng = random.Random(1)
    programs = [{stack: cost * rng.lognormvariate(0, 1.2) for stack, cost in PROGRAM.items()} for _ in range(6)]
    record_commits(warehouse, programs)
    assert "differ too much" in warehouse.json("regress", "--check", status=4)["reason"]
    compared = warehouse.json("diff", "--base-where", "version=~1.[123]", "--check", status=4)
    assert "differ too much" in compared["reason"]


def test_ok_needs_the_power_to_see_half_as_much_again(warehouse):
    recorded = json.loads(lzma.decompress((ROOT / "scripts/bench/ci-runs/noisy/c.json.xz").read_bytes()))
    for number, run in enumerate(recorded["runs"][20:30]):
        stacks = "".join(f"{recorded['stacks'][at]} {count}\n" for at, count in run)
        warehouse.write(f"in/{'ab'[number // 7]}/{START + number * HOUR}.folded", stacks)
    warehouse.run("ingest", "--path-labels", "{side}/*", "in")
    for question in ("regress",), ("diff", "--base-where", "side=a"):
        result = warehouse.json(*question, "--check", status=4)
        assert "rule out ×1.5" in result["reason"] and result["detectable_large"] > 0.5
        warehouse.run(*question, "--check", "--min-change", 2)


def test_a_quiet_metric_does_not_vouch_for_a_noisy_one(warehouse):
    record(warehouse, days=2, every=6 * HOUR, samples=60)
    record_heap(warehouse, lambda time: PROGRAM, days=2)
    assert "in cpu:cpu:nanoseconds" in warehouse.json("regress", "--check", status=4)["reason"]


@pytest.mark.parametrize("factor, status", [(1, 0), (1.5, 4)])
def test_one_run_a_side_passes_only_if_the_runs_agree(warehouse, factor, status):
    record_commits(warehouse, [PROGRAM, under("rank", factor)])
    warehouse.run("diff", "--base-where", "version=1.1", "--check", status=status)


def test_an_inconsistent_metric_leaves_the_others_to_be_judged(warehouse):
    record(warehouse, step(5 * DAY, under("parse", 2)), days=10)
    for at in range(20):
        rows = [("main;work", [1000 * (1 + at % 5) + 7 * at])]
        warehouse.write(f"mixed/{at}.pb", pprof(rows, [("alloc_space", "bytes")], (START + at * 12 * HOUR) * 10**9))
    warehouse.run("ingest", "--service", "shop", "--temporality=alloc_space=cumulative", "mixed")
    result = warehouse.json("regress", "--check", status=3)
    assert statuses(result) == {("shop", "cpu"): "searched", ("shop", "alloc_space"): "inconsistent"}
    warehouse.write("known.json", json.dumps(result))
    for command in ("regress",), ("report", "-o", "report", "--to", text_of(10 * DAY)):
        warehouse.run(*command, "--check", status=3)
        assert "--label instance=" in warehouse.run(*command, "--check", "--known", "known.json", status=4).err


@pytest.mark.parametrize("day", [0.3, 1.5, 14.7])
def test_a_deploy_within_the_first_or_last_days_is_found_at_its_full_size(warehouse, day):
    record(warehouse, step(day * DAY, under("parse", 2)), days=15, every=HOUR, version=lambda time: time >= day * DAY)
    (row,) = warehouse.json("regress")["rows"]
    assert (row["function"], row["ratio"]) == ("parse", pytest.approx(2, rel=0.1))


def test_a_small_slowdown_of_the_whole_shows_on_a_quiet_machine(warehouse):
    slow = {stack: 1.2 * cost for stack, cost in PROGRAM.items()}
    record_commits(warehouse, [PROGRAM] * 8 + [slow] * 8, fixed_time=True, noise=0.01, samples=10000)
    assert [row["change"] for row in warehouse.json("regress")["rows"]] == ["service"]


def test_a_row_agrees_with_itself_when_the_load_changes_too(warehouse):
    record(warehouse, step(9 * DAY, under("parse", 1.5)), load=lambda time: 0.5 if time >= 9 * DAY else 1)
    (row,) = warehouse.json("regress")["rows"]
    assert row["cost_after"] / row["cost_before"] == pytest.approx(row["ratio"])
    assert row["cost_after"] - row["cost_before"] == pytest.approx(row["cost"])
    assert f"cores (×{row['ratio']:.3g})" in warehouse.run("regress").out
    for flags in ((), ("--rate",)):
        assert_consistent(warehouse.json("diff", *WINDOWS, *flags))


def roll_out(warehouse, version_of):
    rng = random.Random(1)
    for time, instance in itertools.product(range(0, 21 * DAY, 6 * HOUR), range(4)):
        version = version_of(time, instance)
        profile = cpu_profile(rng, under("parse", 2 if version == "v2" else 1), time)
        warehouse.write(f"in/{version}/{instance}/{time}.pb", profile)
    warehouse.run("ingest", "--path-labels", "{version}/{instance}/*", "in")


@pytest.mark.parametrize("starts", [(9, 11, 13, 15), (17, 18, 99, 99)])
def test_a_rollout_compares_the_versions_own_profiles(warehouse, starts):
    roll_out(warehouse, lambda time, instance: "v2" if time >= starts[instance] * DAY else "v1")
    (row,) = warehouse.json("regress")["rows"]
    assert (row["function"], row["version"], row["time"]) == ("parse", "v2", text_of(starts[0] * DAY))
    assert row["ratio"] == pytest.approx(2, rel=0.05)
    shown = warehouse.json(*shlex.split(row["command"])[1:])
    assert (shown["base_profiles"], shown["profiles"]) == (row["profiles_before"], row["profiles_after"])


def test_a_version_that_was_rolled_back_is_no_regression(warehouse):
    roll_out(warehouse, lambda time, instance: "v2" if (9 + instance) * DAY <= time < 15 * DAY else "v1")
    warehouse.run("regress", "--check")


def statuses(result):
    return {(row["service"], row["metric"].split(":")[1]): row["status"] for row in result["histories"]}


def test_a_metric_that_stops_is_silent(warehouse):
    record(warehouse, every=6 * HOUR)
    record_heap(warehouse, lambda time: PROGRAM, days=15)
    result = warehouse.json("regress", "--check", status=4)
    assert (statuses(result)["shop", "cpu"], statuses(result)["shop", "inuse_space"]) == ("searched", "silent")


def test_a_service_that_is_long_gone_is_retired(warehouse):
    record(warehouse, step(5 * DAY, under("parse", 2)), service="old", days=10, every=12 * HOUR)
    record(warehouse, days=40, every=12 * HOUR)
    assert statuses(warehouse.json("regress", "--check")) == {("old", "cpu"): "retired", ("shop", "cpu"): "searched"}
    warehouse.run("report", "--check", "--to", text_of(40 * DAY), "-o", "report")
    warehouse.run("regress", "--check", "--service", "old", status=3)
    stopped = warehouse.json("regress", "--check", "--from", text_of(20 * DAY), "--to", text_of(99 * DAY), status=4)
    assert statuses(stopped) == {("shop", "cpu"): "silent"}


def test_compaction_leaves_a_service_retired(warehouse):
    record(warehouse, service="old", days=10, every=6 * HOUR)
    record(warehouse, days=27, every=6 * HOUR)
    assert warehouse.json("compact", "--to", text_of(24 * DAY), "--step", "1d")["compacted"]
    assert statuses(warehouse.json("regress", "--check"))["old", "cpu"] == "retired"


def test_a_renamed_chain_is_paired_and_a_slowdown_within_it_is_named(warehouse):
    after = renamed("compress", "pack", renamed("deflate", "squeeze", under("deflate", 1.5)))
    record(warehouse, step(9 * DAY, after), days=15)
    (row,) = warehouse.json("regress", "--improvements")["rows"]
    assert (row["function"], row["ratio"]) == ("squeeze", pytest.approx(1.5, rel=0.05))
    result = warehouse.json("diff", *WINDOWS, "--check", status=3)
    causes = {row["name"]: row["cause"] for row in result["rows"] if row["cause"]}
    assert causes == {"squeeze": "regression", "deflate": "moved", "compress": "moved", "pack": "moved"}


def test_a_finding_stays_known_when_its_function_is_renamed(warehouse):
    slow = under("parse", 2)
    record(warehouse, lambda time: renamed("parse", "read", slow) if time >= 15 * DAY else step(6 * DAY, slow)(time))
    warehouse.run("regress", "--to", text_of(12 * DAY), "--format", "json", "-o", "last.json")
    (row,) = warehouse.json("regress", "--check", "--known", "last.json")["rows"]
    assert (row["function"], row["known"]) == ("read", True)


def test_renames_that_cannot_be_paired_are_not_all_well(warehouse):
    def leaves(build, costs):
        return {f"main;{name}_b{build}": cost for name, cost in zip(("tax", "ship", "price"), costs)} | {"gc": 40}

    record(warehouse, step(9 * DAY, leaves(18, (10, 10, 40)), leaves(17, (20, 20, 20))), days=15)
    for question in (("regress",), ("diff", *WINDOWS)):
        reason = warehouse.json(*question, "--check", status=4)["reason"]
        assert "price_b17 and price_b18" in reason and "profdb names rewrite" in reason
    warehouse.run(*shlex.split(reason.split("`")[1])[1:])
    assert [name for name in warehouse.top() if name.startswith("price")] == ["price_*"]


def test_a_real_slowdown_across_release_folders(warehouse):
    warehouse.run("ingest", "--path-labels", "{version}/*", FIXTURES / "identity/release-folders")
    (row,) = warehouse.json("regress", "--check", status=3)["rows"]
    assert (row["function"].split()[0], row["version"]) == ("price", "5")


def test_a_rise_that_began_within_the_base_is_not_passed(warehouse):
    noise = random.Random(1)
    for at in range(32):
        costs = {"encode": 4000 if at >= 24 else 2000, "decode": 5000, "store": 3000}
        text = "".join(f"main;{name} {cost + noise.randrange(40)}\n" for name, cost in costs.items())
        warehouse.write(f"in/{at}.txt", text)
        os.utime(warehouse.folder / f"in/{at}.txt", (1_760_000_000 + at * 21_600,) * 2)
    warehouse.run("ingest", "in")
    result = warehouse.json("diff", "--base-to", 1_760_000_000 + 28 * 21_600, "--check", status=4)
    assert "encode" in result["reason"]
    assert warehouse.json("diff", "--to", 1_760_000_000 + 24 * 21_600, "--base-to", 1_760_000_000 + 20 * 21_600)[
        "verdict"] == "ok"

"""diff of runs that were made in pairs, and of exact counts, against the truth of seeded simulations."""

import math
import random

import pytest

SHARES = {"parse": 0.1, "sort": 0.35, "render": 0.3, "look_up": 0.17, "log": 0.05, "escape": 0.03}
SAMPLED = ("--rate", 1000)
EXACT = ("--sample-type", "instructions", "--type", "cpu")


def sampled(draw, changes=(), drift=0.0, speed=0.03, samples=2500):
    """One pair's two profiles. Both runs have the same `drift` in each function, and each its own speed and samples."""
    state = {name: draw.gauss(0, drift) for name in SHARES}
    profiles = []
    for factors in {}, dict(changes):
        own = draw.gauss(0, speed)
        means = {name: samples * SHARES[name] * factors.get(name, 1) * math.exp(state[name] + own) for name in SHARES}
        profiles.append({name: round(draw.gauss(mean, math.sqrt(mean))) for name, mean in means.items()})
    return profiles


def exact(draw, changes=(), noise=()):
    """The same for exact counts, of which those in `noise` vary."""
    return [
        {
            name: round(1e9 * share * factors.get(name, 1) * math.exp(draw.gauss(0, dict(noise).get(name, 0))))
            for name, share in SHARES.items()
        }
        for factors in ({}, dict(changes))
    ]


def load(warehouse, comparisons, flags=SAMPLED, folder="runs"):
    """Stores each comparison's pairs under the labels that compare gives them."""
    for comparison, pairs in enumerate(comparisons):
        for number, pair in enumerate(pairs):
            for side, counts in zip(("base", "head"), pair):
                text = "".join(f"main;{name} {count}\n" for name, count in counts.items())
                warehouse.write(f"{folder}/{comparison}/{side}/{number:02}/{1767225600 + number}.folded", text)
    warehouse.run("ingest", *flags, "--work", 1, "--path-labels", "{comparison}/{side}/{pair}/*", folder)


def diff(warehouse, *flags, comparison=0):
    return warehouse.json("diff", "--where", f"comparison={comparison}", "--base-where", "side=base", *flags)


def looks(warehouse, comparison, most, *flags):
    """The result at which compare would stop."""
    for pairs in range(2, most + 1):
        result = diff(warehouse, "--to", 1767225600 + pairs, *flags, comparison=comparison)
        if result["settled"]:
            break
    return result


def blamed(result):
    return [row["name"] for row in result["rows"] if row["cause"] == "regression"]


def test_pairs_cancel_the_drift_that_hides_a_change_from_unpaired_runs(warehouse):
    draw = random.Random(1)
    load(warehouse, [[sampled(draw, {"parse": 1.3}, drift=0.4) for _ in range(10)]])
    paired = diff(warehouse)
    assert (blamed(paired), paired["settled"]) == (["parse"], True)
    warehouse.run("relabel", "--where", "side=head", "--where", "pair=03", "--set-label", "pair=other")
    unpaired = diff(warehouse)
    assert (unpaired["verdict"], unpaired["settled"]) == ("unknown", None)


def test_looking_after_every_pair_finds_a_change_and_never_passes_it(warehouse):
    draw = random.Random(2)
    load(warehouse, [[sampled(draw, {"parse": 1.3}, drift=0.1) for _ in range(16)] for _ in range(10)])
    results = [looks(warehouse, comparison, 16) for comparison in range(10)]
    assert [blamed(result) for result in results] == [["parse"]] * 10
    assert sum(result["profiles"] for result in results) < 10 * 10


def test_looking_after_every_pair_passes_unchanged_code_early(warehouse):
    draw = random.Random(3)
    load(warehouse, [[sampled(draw, drift=0.1) for _ in range(16)] for _ in range(10)])
    results = [looks(warehouse, comparison, 16) for comparison in range(10)]
    assert [result["verdict"] for result in results] == ["ok"] * 10
    assert max(result["detectable_large"] for result in results) <= 0.25
    assert sum(result["profiles"] for result in results) < 10 * 10


@pytest.mark.parametrize("pairs, options", [(1, {"samples": 10**6}), (3, {"samples": 300}), (6, {"speed": 0.4})])
def test_pairs_that_could_hide_a_change_do_not_pass(warehouse, pairs, options):
    draw = random.Random(4)
    load(warehouse, [[sampled(draw, **options) for _ in range(pairs)]])
    result = diff(warehouse)
    assert (result["verdict"], result["settled"]) == ("unknown", False)


def test_a_slowdown_of_everything_is_one_of_the_whole(warehouse):
    draw = random.Random(5)
    load(warehouse, [[sampled(draw, dict.fromkeys(SHARES, 1.25)) for _ in range(12)]])
    assert looks(warehouse, 0, 12)["reason"] == "1 regression: the whole selection costs more"


def test_min_change_is_both_what_is_reported_and_what_a_pass_rules_out(warehouse):
    draw = random.Random(6)
    load(warehouse, [[sampled(draw, {"parse": factor}) for _ in range(8)] for factor in (1.3, 1)])
    assert looks(warehouse, 0, 8, "--min-change", "80%")["verdict"] == "ok"
    assert looks(warehouse, 1, 8, "--min-change", "2%")["verdict"] == "unknown"


def test_cost_that_only_moved_passes(warehouse):
    draw = random.Random(7)
    pairs = [sampled(draw) for _ in range(12)]
    for _, head in pairs:
        head["sort;split_off"] = head["sort"] // 2
        head["sort"] -= head["sort;split_off"]
    load(warehouse, [pairs])
    result = looks(warehouse, 0, 12)
    assert (result["verdict"], result["settled"]) == ("ok", True)


def test_runs_that_only_wait_longer_do_not_pass(warehouse):
    draw = random.Random(8)
    for number in range(8):
        for side, counts, seconds in zip(("base", "head"), sampled(draw, samples=10**4), (10, 30)):
            labels = ("-l", "comparison=0", "-l", f"side={side}", "-l", f"pair={number}")
            text = "".join(f"main;{name} {count}\n" for name, count in counts.items())
            times = ("--duration", f"{seconds}s", "--time", 1767225600 + number)
            warehouse.ingest(text, *SAMPLED, *labels, *times, "--work", 1)
    result = looks(warehouse, 0, 8)
    assert result["verdict"] == "unknown" and "×3 as long" in result["reason"]


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({}, []),
        ({"parse": 1.02}, ["parse"]),
        ({"parse": 1.002}, []),
        ({"sort": 0.5}, []),
        ({"sort": 0.5, "parse": 1.02}, ["parse"]),
        ({"sort": 1.03, "parse": 1.02}, ["sort", "parse"]),
        ({"sort": 1.013, "render": 1.009, "look_up": 1.009}, ["sort"]),
    ],
)
def test_two_pairs_of_exact_counts_settle_it(warehouse, changes, expected):
    load(warehouse, [[exact(random.Random(0), changes)] * 2], EXACT)
    result = diff(warehouse)
    assert (blamed(result), result["settled"]) == (expected, True)
    assert result["verdict"] == ("regression" if expected else "ok")


@pytest.mark.parametrize("factor, verdict", [(1, "ok"), (1.005, "ok"), (1.03, "regression"), (1.2, "regression")])
@pytest.mark.parametrize("move", ["inlined", "split"])
def test_exact_counts_that_moved_must_not_have_grown(warehouse, move, factor, verdict):
    base, head = exact(random.Random(0))
    if move == "inlined":
        base["sort;parse"] = base.pop("parse")
        head["sort"] += round(head.pop("parse") * factor)
    else:
        head["sort;split_off"] = round(10**8 * factor)
        head["sort"] -= 10**8
    load(warehouse, [[[base, head]] * 2], EXACT)
    assert diff(warehouse)["verdict"] == verdict


def test_a_count_that_varies_by_itself_is_no_regression(warehouse):
    draw = random.Random(9)
    load(warehouse, [[exact(draw, noise={"look_up": 0.05}) for _ in range(4)] for _ in range(15)], EXACT)
    assert "regression" not in [looks(warehouse, comparison, 4)["verdict"] for comparison in range(15)]


def test_one_exact_run_of_each_commit_shows_a_small_step(warehouse):
    for commit in range(10):
        counts = exact(random.Random(commit), {"parse": 1.02 if commit >= 6 else 1})[1]
        text = "".join(f"main;{name} {count}\n" for name, count in counts.items())
        warehouse.ingest(text, *EXACT, "--work", 1, "--label", f"version=v{commit}", "--time", 1767225600 + 60 * commit)
    assert [(row["function"], row["version"]) for row in warehouse.json("regress")["rows"]] == [("parse", "v6")]
    assert blamed(warehouse.json("diff", "--where", "version=v6", "--base-where", "version=v5")) == ["parse"]
    assert warehouse.json("diff", "--where", "version=v5", "--base-where", "version=v4")["verdict"] == "ok"


def test_regress_does_not_take_paired_runs_for_a_history(warehouse):
    draw = random.Random(10)
    load(warehouse, [[sampled(draw, {"parse": 3 if number >= 6 else 1}) for number in range(12)]])
    result = warehouse.json("regress")
    assert (result["verdict"], result["profiles"], result["rows"]) == ("unknown", 0, [])
    for run in range(8):
        text = "".join(f"main;{name} {count}\n" for name, count in sampled(draw, samples=10**4)[0].items())
        warehouse.ingest(text, *SAMPLED, "--work", 4, "--time", 1767225500 + run)
    result = warehouse.json("regress")
    assert (result["verdict"], result["profiles"]) == ("ok", 8)

"""Sums by function and by sample label, on profiles that are large enough to have them. PROFDB_SEED tries others."""

import csv
import io
import json
import os
import random
import shutil
from collections import Counter

import pytest
from histories import DAY, HOUR, START
from pprof_writer import pprof
from support import Warehouse

SEED = int(os.environ.get("PROFDB_SEED", 0))
CACHES = ["vector_summary", "rollup", "rollup_summary", "function_summary", "label_summary"]
NAMES = [*(f"app.f{n}" for n in range(12)), "time.Sleep", "runtime.gopark"]
QUESTIONS = [
    ["top", "--limit=0"],
    ["top", "--limit=0", "--service=api", "--aggregate=last"],
    ["top", "--limit=0", f"--from={START + 5 * HOUR}", "--where=version=v1", "--aggregate=mean"],
    ["top", "--limit=0", "--where=endpoint!=e1"],
    ["top", "--limit=0", "--by=endpoint,version,@stack"],
    ["categories"],
    ["timeline", "--step=1d", "--top=4", "--by=version"],
    ["timeline", "--step=1d", "--top=2", "--self", "--categories"],
    ["timeline", "--step=1d", "--by=endpoint"],
]


def random_stacks(rng):
    """They recurse, and each name is in two files."""
    stacks = [()]
    while len(stacks) < 400:
        frame = rng.choice(NAMES), rng.choice(["a.go", "a.go", "b.go"]), rng.randint(1, 3)
        stacks.append((*rng.choice(stacks)[:6], frame))
    return stacks


def random_samples(rng, stacks, count, unique):
    def labels():
        some = {"endpoint": f"e{rng.randrange(3)}"}
        some |= {"span": f"{rng.getrandbits(48):x}", "seq": rng.getrandbits(40)} if unique else {}
        return {key: value for key, value in some.items() if rng.random() < 0.9}

    return [(list(rng.choice(stacks)), rng.randint(1, 99), labels()) for _ in range(count)]


def write_history(warehouse, rng, folder, temporality):
    """Two metrics, of which one is a multiple of the other. Returns the samples of all files."""
    stacks, everything, counts_on = random_stacks(rng), [], temporality == "cumulative"
    for service, version, days in ("api", "v1", (0, 1)), ("api", "v2", (1,)), ("web", "v1", (0,)):
        samples = []
        for time in (START + day * DAY + hour * HOUR for day in days for hour in range(0, 24, 6)):
            samples = samples * counts_on + random_samples(rng, stacks, 120, not counts_on)
            both = [(stack, [value, value * 10], labels) for stack, value, labels in samples]
            content = pprof(both, [("events", "count"), ("cost", "bytes")], time_ns=time * 10**9, duration_ns=10**10)
            warehouse.write(f"{folder}/{service}/{version}/{time}.pb", content)
            everything += samples
    return everything


def load(warehouse, folder, temporality, *options):
    kinds = [f"--temporality={metric}={temporality}" for metric in ("events", "cost")]
    warehouse.run("ingest", "--type=cost", *kinds, "--path-labels={service}/{version}/*", *options, folder)


def check_function_totals(warehouse):
    """Against the samples, one stack at a time."""
    expected = Counter()
    rows = warehouse.sql("""
        SELECT service, metric, p.labels, date(time), is_baseline, stack_id,
               sum(value * iif(temporality = 'gauge', merged_count, 1))
        FROM profiles AS p JOIN samples ON profile_id = id GROUP BY 1, 2, 3, 4, 5, 6""")
    folded = dict(warehouse.sql("SELECT id, folded FROM stacks"))
    for *key, stack, value in rows:
        names = [name or None for name in folded[stack].split(";")]
        expected[*key, names[-1], "self"] += value
        for name in set(names):
            expected[*key, name, "total"] += value
    got = {}
    query = """SELECT service, metric, labels, day, is_baseline, function, sum(self), sum(total)
               FROM function_totals GROUP BY 1, 2, 3, 4, 5, 6"""
    for *key, own, total in warehouse.sql(query):
        got |= {(*key, "self"): own, (*key, "total"): total}
    assert {key: value for key, value in got.items() if value} == {key: round(n) for key, n in expected.items()}


def check_answers(warehouse, bare, questions):
    assert warehouse.json("check")["rows"] == []
    assert warehouse.sql("SELECT count(*) FROM function_summary")[0][0] >= 2
    if warehouse.sql("SELECT 1 FROM series WHERE temporality = 'delta'"):
        assert warehouse.sql("SELECT count(*) FROM label_summary")[0][0] >= 2
    shutil.copy(warehouse.path, bare.path)
    for table in CACHES:
        bare.sql(f"DELETE FROM {table}")
    for question in questions:
        answer = warehouse.json(*question, "--metric=cost:cost")
        assert answer["rows"] and answer == bare.json(*question, "--metric=cost:cost"), question
        # A pattern that matches nothing makes the report build its tree.
        assert answer["rows"] == warehouse.json(*question, "--metric=cost:cost", "--hide=^$")["rows"], question
    check_function_totals(warehouse)
    return bare


@pytest.mark.parametrize("temporality", ["delta", "gauge", "cumulative"])
def test_answers_are_the_same_without_summaries_after_each_change(tmp_path, temporality):
    rng = random.Random(f"{SEED}{temporality}")
    warehouse, bare, other = (Warehouse(tmp_path, name) for name in ("ours.db", "bare.db", "other.db"))
    write_history(warehouse, rng, "first", temporality)
    load(warehouse, "first", temporality)
    check_function_totals(check_answers(warehouse, bare, QUESTIONS))

    def replace():
        load(warehouse, "first", temporality, "--replace", "--label=pass=2")

    def merge():
        write_history(other, rng, "second", temporality)
        load(other, "second", temporality, "--label=zone=b")
        warehouse.run("merge", other.path)

    changes = [
        lambda: warehouse.run("rules", "add", "other", "app.f1", "--scope=below"),
        lambda: warehouse.run("names", "rewrite", r"^app\.f[2-5]$", "app.joined"),
        lambda: warehouse.run("rm", f"--from={START + 6 * HOUR}", f"--to={START + 7 * HOUR}"),
        lambda: warehouse.run("relabel", "--service=web", "--set-label=team=x"),
        merge,
    ]
    last = [lambda: warehouse.run("compact", "--older-than=1d", "--step=12h", "--drop-label=span")]
    for change in [replace, *rng.sample(changes, len(changes)), *last]:
        change()
        check_answers(warehouse, bare, [QUESTIONS[0], rng.choice(QUESTIONS[1:])])


@pytest.fixture
def tagged(warehouse):
    """A warehouse, and the samples in it."""
    samples = write_history(warehouse, random.Random(SEED), "files", "delta")
    odd = ['quo"te', "a|b", "back\\slash", "\x01", "#\x02", "é", "x" * 65, "12 34", "007"]
    extra = [(["app.f0"], 1, {"span": f"s{n}", "seq": -1 - n}) for n in range(40)]
    extra += [(["app.f0"], 2, {key: text, "seq": 5}) for text in odd for key in ("span", "note")]
    both = [(stack, [value, value * 10], labels) for stack, value, labels in extra]
    warehouse.write("files/web/v1/odd.pb", pprof(both, [("events", "count"), ("cost", "bytes")], START * 10**9))
    load(warehouse, "files", "delta")
    return warehouse, samples + extra


def sums_by_labels(samples, without=()):
    sums = Counter()
    for _, value, labels in samples:
        kept = {key: label for key, label in sorted(labels.items()) if key not in without}
        sums[json.dumps(kept, separators=(",", ":"), ensure_ascii=False)] += value
    return sums


def stored_sums(warehouse):
    return dict(warehouse.sql("SELECT labels, sum(value) FROM samples WHERE metric LIKE '%events%' GROUP BY labels"))


def test_unique_labels_take_no_label_sets_and_come_back_whole(tagged):
    warehouse, samples = tagged
    assert warehouse.sql("SELECT count(*) FROM label_set")[0][0] < 60
    assert stored_sums(warehouse) == sums_by_labels(samples)
    for key in "span", "seq", "endpoint":
        expected = Counter()
        for _, value, labels in samples:
            expected[str(labels.get(key, ""))] += value
        rows = warehouse.json("top", f"--by={key}", "--metric=events")["rows"]
        assert {row["labels"][key]: row["total"] for row in rows} == expected
        wanted = next(text for text in expected if text)
        assert warehouse.json("top", f"--where={key}={wanted}", "--metric=events")["total"] == expected[wanted]

    copy = Warehouse(warehouse.folder, "copy.db")
    warehouse.run("export", "--format=pprof", "--metric=events", "-o", "all.pb.gz")
    copy.run("ingest", "all.pb.gz")
    assert stored_sums(copy) == sums_by_labels(samples)
    merged = Warehouse(warehouse.folder, "merged.db")
    merged.run("merge", warehouse.path)
    assert stored_sums(merged) == sums_by_labels(samples)


@pytest.mark.parametrize("dropped", [["span"], ["seq"], ["endpoint"], ["span", "seq"]])
def test_compaction_drops_a_unique_label_and_keeps_the_others(tagged, dropped):
    warehouse, samples = tagged
    warehouse.run("compact", "--older-than=1d", "--step=1d", *(f"--drop-label={key}" for key in dropped))
    assert stored_sums(warehouse) == sums_by_labels(samples, dropped)
    span = next(labels["span"] for _, _, labels in samples if "span" in labels)
    assert (span.encode() in warehouse.path.read_bytes()) == ("span" not in dropped)
    assert warehouse.json("check")["rows"] == []


@pytest.mark.parametrize(
    "edit, harmless",
    [
        ("UPDATE function_summary SET lists = (SELECT max(lists) FROM function_summary)", False),
        ("UPDATE function_summary SET lists = substr(lists, 2)", False),
        ("UPDATE function_summary SET totals = replace(totals, '1]', '2]')", False),
        ("UPDATE function_summary SET rules_digest = 1", True),
        ("DELETE FROM function_summary", True),
        ("UPDATE label_summary SET sections = (SELECT max(sections) FROM label_summary)", False),
        ("UPDATE label_summary SET key = 'span'", False),
        ("DELETE FROM label_summary", True),
    ],
)
def test_check_finds_and_repairs_a_wrong_summary(tagged, edit, harmless):
    warehouse, _ = tagged
    tables = [
        "SELECT * FROM function_summary ORDER BY 1",
        "SELECT vector_id, key, length(sections) FROM label_summary ORDER BY 1, 2",
    ]
    before = [warehouse.sql(query) for query in tables]
    warehouse.sql(edit)
    found = warehouse.json("check", status=None)
    assert found["ok"] == harmless
    assert ("summaries_absent" if harmless else edit.split()[1]) in json.dumps(found)
    warehouse.run("check", "--repair")
    assert [warehouse.sql(query) for query in tables] == before


def test_one_more_profile_is_in_the_view_at_once(tagged):
    warehouse, _ = tagged
    content = pprof([("app.f0;app.new;app.f0", [3, 30])], [("events", "count"), ("cost", "bytes")], START * 10**9)
    warehouse.write("late/api/v1/late.pb", content)
    load(warehouse, "late", "delta")
    rows = warehouse.sql("SELECT unit, day, self, total FROM function_totals WHERE function = 'app.new' ORDER BY unit")
    assert rows == [("bytes", "2026-01-05", 0, 30), ("count", "2026-01-05", 0, 3)]
    check_function_totals(warehouse)


def test_top_by_gives_each_value_its_own_mean_in_every_format(warehouse):
    first = [("main;a", 6, {"endpoint": "buy"}), ("main;b;main", 2, {"endpoint": "list"}), ("main", 1)]
    for service, time, samples in ("api", 1, first), ("api", 2, first[:1]), ("web", 3, [("main", 9)]):
        warehouse.ingest(pprof(samples), "--service", service, "--time", START + time)

    def ask(*options):
        return [(row["name"], row["self"], row["total"]) for row in warehouse.json("top", *options)["rows"]]

    assert ask("--by=endpoint") == [("buy", 12, 12), ("(none)", 10, 10), ("list", 2, 2)]
    assert ask("--by=service", "--aggregate=mean") == [("web", 9, 9), ("api", 7.5, 7.5)]
    assert ask("--by=service,endpoint", "--aggregate=mean", "--limit=2") == [("web (none)", 9, 9), ("api buy", 6, 6)]
    assert ask("--by=endpoint", "--focus=^b$") == [("list", 2, 2)]
    assert ask("--by=endpoint,@stack", "--where=endpoint=list") == [("main", 2, 2), ("b", 0, 2)]
    assert warehouse.run("top", "--by=endpoint").out.splitlines()[3].split() == ["12", "ns", "50.0%", "buy"]
    row = next(csv.DictReader(io.StringIO(warehouse.run("top", "--by=endpoint", "--format=csv").out)))
    assert (row["labels"], row["total_share"]) == ('{"endpoint":"buy"}', "0.5")
    query = "SELECT labels ->> 'endpoint' AS endpoint, total FROM hotspots WHERE group_by = 'endpoint' LIMIT 1"
    assert warehouse.json("sql", query)["rows"] == [{"endpoint": "buy", "total": 12}]
    assert "endpoint" in warehouse.run("top", "--by=endpont", status=2).err
    assert "needs a label" in warehouse.run("top", "--by=@stack", status=2).err


def test_shares_have_the_fewest_digits_that_read_back(warehouse):
    rng = random.Random(SEED)
    values = [*(2**n for n in range(40)), *(10**n for n in range(12)), *(rng.randrange(1, 10**9) for _ in range(2000))]
    for service, whole in ("binary", 2**42), ("decimal", 10**13), ("odd", 3 * 10**12 + 7):
        text = "".join(f"f{n} {value}\n" for n, value in enumerate([*values, whole - sum(values)]))
        warehouse.ingest(text, "--service", service)
        for row in csv.DictReader(io.StringIO(warehouse.run("top", "--service", service, "--format=csv").out)):
            share = int(row["self"]) / whole
            assert row["self_share"] == next(t for t in (f"{share:.{n}g}" for n in (15, 16, 17)) if float(t) == share)


def test_a_comparison_judges_noise_alike_without_summaries(warehouse):
    """A sample's weight is told from the values, which a summary holds as sums."""
    rng = random.Random(SEED)
    write_history(warehouse, rng, "first", "delta")
    load(warehouse, "first", "delta")
    question = ["diff", "--service=api", "--metric=cost:cost", "--base-where=version=v1", "--where=version=v2"]
    answer = warehouse.json(*question)
    warehouse.sql("DELETE FROM vector_summary")
    assert warehouse.json(*question)["detectable"] == pytest.approx(answer["detectable"], rel=1e-5)


def test_a_regression_is_measured_alike_without_summaries_where_values_cancel(warehouse):
    for hour in range(40):
        own = 1000 * (1 + (hour >= 20)) + hour % 3
        samples = [("main;f", own + 500, {"k": "a"}), ("main;f", -500, {"k": "b"}), ("main;g", 9000)]
        warehouse.write(f"in/{hour}.pb", pprof(samples, [("samples", "count")], time_ns=(START + hour * HOUR) * 10**9))
    warehouse.run("ingest", "in")
    found = warehouse.json("regress", status=None)["rows"]
    for table in CACHES:
        warehouse.sql(f"DELETE FROM {table}")
    assert found and warehouse.json("regress", status=None)["rows"] == found

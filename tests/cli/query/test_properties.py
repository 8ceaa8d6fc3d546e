"""Holds every report to the naive oracle, on seeded random histories. PROFDB_SEED tries others."""

import csv
import io
import json
import math
import os
import random
import shutil
from collections import Counter
from datetime import datetime
from fractions import Fraction

import oracle
import pytest
from histories import ALL_CATEGORIES, DAY, FILES, HOUR, RULES, History, arguments, random_stacks
from pprof_writer import pprof
from support import Warehouse

SEED = int(os.environ.get("PROFDB_SEED", 0))
KINDS = [
    ("delta", "positive", False),
    ("delta", "signed", False),
    ("delta", "fractional", False),
    ("gauge", "positive", False),
    ("gauge", "fractional", False),
    ("cumulative", "positive", False),
    ("cumulative", "fractional", False),
    ("delta", "positive", True),
    ("cumulative", "positive", True),
    ("gauge", "signed", True),
]
CACHES = ["tally", "node_block", "vector_summary", "rollup", "rollup_summary", "function_summary", "label_summary"]
ALL_GRANULARITIES = ("function", "function", "line", "file")


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: "-".join(kind[:2]) + "-long" * kind[2])
def history(request, tmp_path_factory):
    return History(Warehouse(tmp_path_factory.mktemp("history")), f"{SEED}{request.param}", *request.param)


def cases(history, name, granularities=("function",)):
    return history.cases(name, 4 if history.long else 8, granularities)


def ask(history, report, answer, *options):
    command = [report, *arguments(answer.selection), *options]
    print("profdb", *command)  # pytest shows these with a failure
    return json.loads(history.warehouse.run(*command, "--format", "json").stdout, parse_float=Fraction)


def divides(answer):
    selection = answer.selection
    return answer.aggregate == "mean" or selection.rate or selection.per_work or selection.all_instances


def same(got, expected, exact):
    if isinstance(expected, (tuple, list)):
        return len(got) == len(expected) and all(same(*pair, exact) for pair in zip(got, expected))
    if exact or got is None or expected is None:
        return got == expected
    return math.isclose(got, expected, rel_tol=1e-9, abs_tol=1e-9)


def check(got, expected, answer):
    """Compares dictionaries. Sums must be exact, and only what is divided may be rounded."""
    assert got.keys() == expected.keys()
    assert not {key: (got[key], expected[key]) for key in got if not same(got[key], expected[key], not divides(answer))}


def symbol_of(name, file, line, granularity):
    return (name, file or "", line or 0) if granularity == "line" else name


def test_top(history):
    for _, answer, samples in cases(history, "top", ALL_GRANULARITIES):
        granularity = answer.selection.granularity
        got = ask(history, "top", answer, "--limit=0")
        rows = {symbol_of(row["name"], row["file"], row["line"], granularity): row for row in got["rows"]}
        assert len(rows) == len(got["rows"])
        sums = {key: (row["self"], row["total"]) for key, row in rows.items()}
        check(sums, oracle.hotspots(samples, granularity), answer)
        totals = {"total": oracle.total(samples), "unfiltered_total": answer.unfiltered_total()}
        check({key: got.get(key, got["total"]) for key in totals}, totals, answer)
        assert got["aggregate"] == answer.aggregate
        assert got["profiles"] == len(answer.weights(answer.profiles))


def test_top_gives_paths_kind_and_hottest_line(history):
    if history.values == "signed":
        pytest.skip("with values of both signs, 'most' and 'has samples' have no one meaning")
    for _, answer, samples in cases(history, "details"):
        rows = ask(history, "top", answer, "--limit=0")["rows"]
        assert {row["name"]: row["paths"] for row in rows} == oracle.paths(samples)
        assert [row["self"] for row in rows] == sorted((row["self"] for row in rows), reverse=True)
        for row in rows:
            kinds = oracle.leaders(samples, row["name"], lambda sample: sample.category)
            assert row["kind"] in (kinds or {oracle.classify([(row["name"],)], RULES)}), row
            lines = oracle.leaders(samples, row["name"], lambda sample: sample.stack[-1][2])
            assert not lines or 0 in lines or row["line"] in lines, row


def flatten(root, granularity, keys=("v", "t")):
    nodes, waiting = {}, [((), root)]
    while waiting:
        path, node = waiting.pop()
        assert path not in nodes
        nodes[path] = [node.get(key, 0) for key in keys]
        children = node.get("c", [])
        assert [child["n"] for child in children] == sorted(child["n"] for child in children)
        for child in children:
            waiting.append(((*path, symbol_of(child["n"], child.get("file"), child.get("line"), granularity)), child))
    return nodes


def test_tree(history):
    for rng, answer, samples in cases(history, "tree", ALL_GRANULARITIES):
        granularity, invert = answer.selection.granularity, rng.random() < 0.5
        names = sorted(oracle.hotspots(samples)) if granularity == "function" else []
        function = rng.choice(names) if names and rng.random() < 0.5 else None
        got = ask(history, "tree", answer, *["--invert"] * invert, *[f"--function={function}"] * bool(function))
        expected = oracle.tree(samples, granularity, invert=invert, function=function)
        check(flatten(got["root"], granularity), expected, answer)


def test_tree_by_labels(history):
    for rng, answer, samples in cases(history, "by"):
        keys = {key for sample in samples for key in sample.labels}
        keys = sorted(key for key in keys if all(key in sample.labels for sample in samples))
        by = rng.sample([*keys, "@stack"], rng.randint(1, len(keys) + 1))
        got = ask(history, "tree", answer, "--by", ",".join(by))
        check(flatten(got["root"], "function"), oracle.tree_by_labels(answer, by), answer)


def test_top_by_labels(history):
    for rng, answer, samples in cases(history, "top by"):
        keys = {key for sample in samples for key in sample.labels}
        keys = sorted(key for key in keys if all(";" not in sample.labels.get(key, ";") for sample in samples))
        if not keys or not samples:
            continue
        by = rng.sample(keys, rng.randint(1, len(keys)))
        rows = ask(history, "top", answer, "--by", ",".join(by))["rows"]
        tree = oracle.tree_by_labels(answer, by)
        expected = {path: sums[1] for path, sums in tree.items() if len(path) == len(by) and sums[1]}
        check({tuple(row["labels"].values()): row["total"] for row in rows}, expected, answer)


def test_pruned_tree(history):
    if history.values == "signed":
        pytest.skip("the oracle prunes positive values only")
    for rng, answer, samples in cases(history, "pruned"):
        invert, fraction = rng.random() < 0.5, rng.choice(["0.01", "0.07", "0.3", "0.9"])
        got = ask(history, "tree", answer, "--min-fraction", fraction, *["--invert"] * invert)
        expected = oracle.pruned(oracle.tree(samples, invert=invert), Fraction(fraction))
        check(flatten(got["root"], "function"), expected, answer)


def test_categories(history):
    for _, answer, samples in cases(history, "categories"):
        got = ask(history, "categories", answer)
        check(got["categories"], oracle.categories(samples, ALL_CATEGORIES), answer)
        assert same(sum(got["categories"].values()), got["total"], not divides(answer))


def test_heatmap(history):
    for rng, answer, samples in cases(history, "heatmap"):
        threshold = rng.choice(["0.5", "1", "0.29", "1/3", "0.01"])
        expected = oracle.line_heat(samples, Fraction(threshold))
        file = rng.choice([None, "parse.go", "go/runtime.go"])
        rows = ask(history, "heatmap", answer, "--threshold", threshold, *[f"--file={file}"] * bool(file))["rows"]
        keys = "self", "total", "level", "global_level"
        got = {(row["file"], row["line"]): [row[key] for key in keys] for row in rows}
        assert list(got) == sorted(got) and len(got) == len(rows)
        check(got, {place: heat for place, heat in expected.items() if place[0].endswith(file or "")}, answer)


def test_heatmap_of_files(history):
    for _, answer, samples in cases(history, "files"):
        lines = oracle.line_heat(samples, Fraction(1, 2))
        places = [([frame[1] if frame[2] else None for frame in sample.stack], sample.value) for sample in samples]
        expected = {
            file: (*sums, max(heat[3] for place, heat in lines.items() if place[0] == file))
            for file, sums in oracle.self_and_total(places).items()
            if file
        }
        rows = ask(history, "heatmap", answer, "--list=files")["rows"]
        check({row["file"]: (row["self"], row["total"], row["global_level"]) for row in rows}, expected, answer)


def test_collapsed_export(history):
    for _, answer, samples in cases(history, "export"):
        print("profdb export", *arguments(answer.selection))
        got = Counter()
        text = history.warehouse.run("export", "--format=collapsed", *arguments(answer.selection)).out
        for line in text.splitlines():
            stack, _, value = line.rpartition(" ")
            got[tuple(stack.split(";"))] += Fraction(value)
        expected = oracle.collapsed(samples)
        rounding = Fraction(len(got), 10**9) if divides(answer) else 0  # each line has nine decimals
        assert abs(sum(got.values()) - oracle.total(samples)) <= rounding * (1 + abs(oracle.total(samples)) / 1000)
        named = {stack: value for stack, value in expected.items() if stack}
        check({stack: value for stack, value in got.items() if stack[0] in FILES}, named, answer)


def test_timeline(history):
    for rng, whole, _ in cases(history, "timeline"):
        step = whole.selection.step = rng.choice([7 * DAY, 10 * DAY] if history.long else [6 * HOUR, DAY])
        answer = history.answer(whole.selection, history=True)
        samples = whole.samples() and answer.profiles and answer.samples()
        if not samples:
            continue
        keys = sorted({key for sample in samples for key in sample.labels})
        by = rng.sample(keys, rng.choice([0, 1, 1, 2]))
        names = sorted(oracle.hotspots(samples))
        functions = rng.sample(names, min(len(names), rng.choice([0, 1, 2])))
        categories, own = rng.random() < 0.3, bool(functions) and rng.random() < 0.3
        options = [f"--by={','.join(by)}"] * bool(by) + [f"--function={name}" for name in functions]
        rows = ask(history, "timeline", answer, *options, *["--categories"] * categories, *["--self"] * own)["rows"]

        starts = [oracle.step_start(profile.time, step) for profile in answer.profiles]
        groups = {tuple(sample.labels.get(key, "") for key in by) for sample in samples}
        seen = Counter(tuple((row["labels"] or {}).values()) for row in rows)
        size = len(range(starts[0], starts[-1] + 1, step)) * max(1, len(functions)) * (6 if categories else 1)
        assert groups <= seen.keys() and set(seen.values()) == {size}
        for row in rng.sample(rows, min(len(rows), 12)):
            start = int(datetime.fromisoformat(row["time"].replace("Z", "+00:00")).timestamp())
            labels = row["labels"] or {}
            try:
                point = oracle.timeline_point(answer, start, step, labels, row["category"], row["function"], own)
            except oracle.Unclear:
                continue
            value, group, profiles = point
            assert same(row["value"], value, not divides(answer)) and row["profiles"] == profiles, (row, point)
            if group and (categories or functions):
                assert same(row["share"], value / group, False), (row, point)


def test_table_functions_agree_with_the_commands(history):
    renamed = {"from": "since", "to": "until", "where": "filter", "by": "group_by"}
    reports = [
        ("top", "hotspots", [], "name, self, total, paths, kind, line"),
        ("tree", "flame", ["--invert"], "id, parent_id, name, self, total"),
        ("categories", "categories", [], "category, value"),
        ("heatmap", "line_heat", ["--threshold=0.8"], "file, line, self, total, level, global_level"),
        ("timeline", "timeline", ["--by=service", "--top=2"], "series, value, profiles"),
    ]
    for _, answer, _ in history.cases("sql", 3):
        for report, table, options, columns in reports:
            flags = [*arguments(answer.selection), *options]
            settings = [flag[2:].partition("=") for flag in flags]
            conditions = [f"{renamed.get(name, name).replace('-', '_')} = '{text or 1}'" for name, _, text in settings]
            query = f"SELECT {columns} FROM {table} WHERE {' AND '.join(conditions)}"
            tables = [history.warehouse.run(*each, "--format=csv").out for each in ([report, *flags], ["sql", query])]
            printed, selected = (list(csv.DictReader(io.StringIO(text))) for text in tables)
            assert len(printed) == len(selected), query
            for left, right in zip(printed, selected):
                assert all(left[key] == right[key] or float(left[key]) == float(right[key]) for key in right), query


def everything(warehouse, history, name):
    """The output of each report, for some selections."""
    outputs = []
    for _, answer, _ in history.cases(name, 3):
        selection = arguments(answer.selection)
        for report in ["top", "--limit=0"], ["tree", "--invert"], ["categories"], ["heatmap"], ["timeline", "--top=3"]:
            outputs.append((report, selection, warehouse.json(*report, *selection)))
    return outputs


def test_answers_are_the_same_without_the_caches(history, tmp_path):
    if history.long:
        tiers = "SELECT count(DISTINCT tier) FROM rollup JOIN rollup_summary AS s ON s.id / 2 = rollup.id"
        assert history.warehouse.sql(tiers)[0][0] >= 2
    bare = Warehouse(tmp_path)
    shutil.copy(history.warehouse.path, bare.path)
    for table in CACHES:
        bare.sql(f"DELETE FROM {table}")
    assert everything(bare, history, "caches") == everything(history.warehouse, history, "caches")


@pytest.mark.threads
@pytest.mark.parametrize("temporality", ["delta", "cumulative"])
def test_answers_are_the_same_with_one_thread_or_many(tmp_path, temporality):
    outputs = []
    for threads in 1, 8:
        made = History(Warehouse(tmp_path / str(threads)), SEED, temporality, "positive", False, threads)
        outputs.append(everything(made.warehouse, made, "threads"))
    assert outputs[0] == outputs[1]


def test_height_is_the_other_metrics_tree(warehouse):
    rng = random.Random(SEED)
    stacks = random_stacks(rng, True)
    samples = [(list(stack), [rng.randint(1, 99), rng.choice([0, rng.randint(1, 9999)])]) for stack in stacks * 2]
    warehouse.ingest(pprof(samples, [("alloc_objects", "count"), ("alloc_space", "bytes")], duration_ns=10**9))
    for invert in False, True:
        width, height = (
            oracle.tree([oracle.Sample(stack, {}, "", values[column]) for stack, values in samples], invert=invert)
            for column in (0, 1)
        )
        options = ["--metric=alloc_objects", "--height=alloc_space", "--min-fraction=0.03", *["--invert"] * invert]
        got = flatten(warehouse.json("tree", *options)["root"], "function", ("t", "ht"))
        assert got == {path: [width[path][1], height[path][1]] for path in oracle.pruned(width, Fraction(3, 100))}

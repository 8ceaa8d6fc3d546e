"""Tables, JSON, CSV and markdown."""

import csv
import io
import json
import re
import sys

import pytest
from pprof_writer import pprof
from terminal import on_terminal, width_of

HOSTILE = [
    "esc\x1b[2Jape",
    "new\nline",
    "bidi\u202eexe",
    "c1\x9b2J",
    "del\x7f",
    'q"uo,te',
    "a|b`c<img>",
    "back\\|slash",
]
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def load(warehouse, names):
    warehouse.ingest(pprof([(["main", name], (len(names) - at) * 10**9) for at, name in enumerate(names)]))


def test_a_table_has_a_heading_human_units_and_percentages(warehouse):
    warehouse.ingest(
        pprof([("main;a", 1_500_000_000), ("main;b", 499_999_000), ("main;c", 1000)]), "--time", "2026-01-05"
    )
    heading, gap, titles, *rows = warehouse.run("top").out.splitlines()
    assert heading == "cpu:cpu:nanoseconds · total 2.00 s · 1 profile · 2026-01-05 00:00:00 UTC" and gap == ""
    assert titles.split()[-1] == "name"
    assert re.search(r"1\.50 s.* 75\.0%.* a$", rows[0]) and re.search(r"1\.00 µs.* <0\.01%.* c$", rows[2])
    assert "(75.0% of 2.00 s)" in warehouse.run("top", "--focus", "^a$").out
    assert "file" not in titles and "first time" in warehouse.run("top", "--details").out


def test_a_rate_is_not_called_a_sum(warehouse):
    for day in (1, 2):
        warehouse.ingest(pprof([("a", 5 * 10**9)], duration_ns=10**10), "--time", f"2026-01-0{day}")
    assert "total 10.0 s · sum of 2 profiles" in warehouse.run("top").out
    assert "total 0.500 cores · 2 profiles" in warehouse.run("top", "--rate").out


def test_ls_shows_the_labels_below_the_table(warehouse):
    for version in (1, 2):
        samples = [("a", [1, 2], {"tenant": "t"})]
        warehouse.ingest(pprof(samples, [("samples", "count"), ("cpu", "ns")]), "-s", "api", "-l", f"version={version}")
    table, labels = warehouse.run("ls").out.split("\n\n")
    assert [line.split()[1] for line in table.splitlines()] == ["metric", "cpu:cpu:nanoseconds", "cpu:samples:count"]
    assert len(labels.splitlines()) == 3 and "version=1,2" in labels and "tenant" in labels


def test_a_tree_is_drawn_with_branches(warehouse):
    warehouse.ingest("a;b;c 1\na;b;d 1\na;e;f 1\ng 1\n")
    lines = warehouse.run("tree").out.splitlines()[2:]
    start = lines[0].index("name")
    assert [line[start:] for line in lines[2:]] == ["├ a", "│ ├ b", "│ │ ├ c", "│ │ └ d", "│ └ e", "│   └ f", "└ g"]
    assert warehouse.run("tree", "--format", "markdown").out.endswith("└ g\n```\n")


def test_a_very_deep_tree_fits_the_width_and_nests_in_json(warehouse):
    depth = 3000
    warehouse.ingest(";".join(f"f{level}" for level in range(depth)) + " 1\nz 1\n")
    lines = warehouse.run("tree", "--width", 80).out.splitlines()
    assert max(map(len, lines)) <= 80 and lines[-2].endswith(f"└ f{depth - 1}")
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(4 * depth)
    try:
        root = warehouse.json("tree")["root"]
    finally:
        sys.setrecursionlimit(limit)
    node = root
    for level in range(depth):
        node = node["c"][0]
        assert node["n"] == f"f{level}"
    assert "c" not in node and root["c"][1]["n"] == "z"


@pytest.mark.parametrize("columns", [76, 80, 101])
def test_tables_fit_the_terminal_and_keep_the_telling_part_of_a_name(warehouse, columns):
    load(warehouse, ["example.com/" + "folder/" * 20 + "pkg.Parse", "Begin" + "漢字e\u0301" * 40 + "End", "short"])
    for command in ("top", "tree", "ls"):
        shown = on_terminal(warehouse, command, columns=columns, env={"NO_COLOR": "1"})
        assert max(map(width_of, shown.splitlines())) <= columns
        assert command == "ls" or (re.search(r"…\S*/pkg\.Parse\n", shown) and re.search(r"Begin\S*…\S*End\n", shown))
    assert "…" not in warehouse.run("top").out + on_terminal(warehouse, "top", "--width", 0, columns=columns)


def test_columns_line_up_after_wide_characters(warehouse):
    warehouse.ingest("a 1\n")
    lines = warehouse.run("sql", "SELECT column1 AS a, 'x' AS x FROM (VALUES ('漢字漢'), ('e\u0301'), ('🔥'))").out
    assert {width_of(line) for line in lines.splitlines()} == {9}


def test_colour_is_for_terminals_and_heeds_no_color(warehouse):
    load(warehouse, ["a"])
    assert "\x1b[" in on_terminal(warehouse, "top")
    assert "\x1b[" in warehouse.run("top", "--color", "always", env={"NO_COLOR": "1"}).out
    assert "\x1b" not in warehouse.run("top").out
    assert "\x1b" not in on_terminal(warehouse, "top", env={"NO_COLOR": "1"})
    assert "\x1b" not in on_terminal(warehouse, "top", env={"TERM": "dumb"})
    assert "\x1b" not in on_terminal(warehouse, "top", "--color", "never")


@pytest.mark.parametrize(
    "line",
    [
        "top",
        "tree",
        "top -f json",
        "top -f csv",
        "top -f markdown",
        "export -f collapsed",
        "export -f jsonl",
        "export -f speedscope",
        "sql SELECT(function)FROM(frames)",
    ],
)
def test_control_characters_never_reach_a_terminal(warehouse, line):
    load(warehouse, HOSTILE)
    shown = on_terminal(warehouse, *line.split(), columns=200, env={"NO_COLOR": "1"})
    assert not UNSAFE.search(shown) and "new\nline" not in shown and "bidi\\u202eexe" in shown


def test_json_and_csv_give_names_back_exactly(warehouse):
    load(warehouse, HOSTILE)
    assert list(warehouse.top()) == [*HOSTILE, "main"]
    rows = list(csv.DictReader(io.StringIO(warehouse.run("top", "--format", "csv").out, newline="")))
    assert {row["name"]: (int(row["self"]), int(row["total"])) for row in rows} == warehouse.top()


def test_csv_cells_that_look_like_formulas_stay_text(warehouse):
    warehouse.ingest("a 1\n")
    query = """SELECT '=1+1' AS "=t", '+x', '-[A b]', '@c', ' =d', char(9) || 'e', 'a;=b', -5, '-5', '', NULL"""
    titles, row = warehouse.run("sql", "--format", "csv", query).out.splitlines()
    assert titles.startswith("'=t,")
    assert row == """'=1+1,'+x,'-[A b],'@c,' =d,"'\te","a;=b",-5,-5,"","""


def test_markdown_cells_cannot_break_out(warehouse):
    load(warehouse, HOSTILE)
    table = warehouse.run("top", "--format", "markdown").out.splitlines()[2:]
    assert len(table) == 2 + len(HOSTILE) + 1
    assert len({re.sub(r"\\.", "", line).count("|") for line in table}) == 1
    assert any(line.endswith("| `` a\\|b`c<img> `` |") for line in table)


def test_sums_beyond_64_bits_and_fractions_are_exact(warehouse):
    for day in (1, 2, 3):
        warehouse.ingest(pprof([("a", 2**62 + 1)]), "--service", "big", "--time", f"2026-01-0{day}")
    warehouse.ingest("a 0.1\na;b 0.2\n", "--service", "small")
    assert warehouse.top("--service", "big")["a"][0] == 3 * (2**62 + 1)
    assert str(3 * (2**62 + 1)) in warehouse.run("top", "--service", "big", "--format", "csv").out
    assert json.loads(warehouse.run("top", "-s", "small", "-f", "json").out, parse_float=str)["total"] == "0.3"


@pytest.mark.parametrize("command", ["top", "tree", "diff --tree --base-profile 1"])
def test_a_table_of_lines_shows_which_line_each_row_is(warehouse, command):
    for day in (1, 2):
        warehouse.ingest(pprof([([("f", "f.go", 137)], 3), ([("f", "f.go", 246)], 2)]), "--time", f"2026-01-0{day}")
    table = warehouse.run(*command.split(), "--granularity", "line").out
    assert re.findall(r"(137|246) .* f$", table, re.M) == ["137", "246"]
    assert "137" not in warehouse.run(*command.split()).out


def test_a_tree_shows_its_height_in_its_own_unit(warehouse):
    warehouse.ingest(pprof([("f", [3, 2048])], types=[("inuse_objects", "count"), ("inuse_space", "bytes")]))
    assert re.search(r" 2\.00 KiB .* f$", warehouse.run("tree", "-m", "inuse_objects", "--height", "bytes").out, re.M)
    assert "height" not in warehouse.run("tree").out

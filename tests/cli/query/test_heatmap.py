"""Line heat: worked cases, look-ups and annotated source."""

import os

import pytest
from pprof_writer import pprof

MAIN, DECODE, CLOSURE = "main.main", "example.com/app/json.(*Decoder).Decode", "example.com/app/json.walk.func1"
WALK = "example.com/app/json.walk"
MAIN_FILE, JSON_FILE = "/build/app/main.go", "/build/app/json/decode.go"


@pytest.fixture
def loaded(warehouse):
    main, decode = (MAIN, MAIN_FILE, 3), (DECODE, JSON_FILE, 10)
    walk, closure = (WALK, JSON_FILE, 20), (CLOSURE, JSON_FILE, 20)
    samples = [
        ([main, decode, walk, closure, walk, (WALK, JSON_FILE, 21)], 50),
        ([main, decode, walk, closure], 20),
        ([main, (DECODE, JSON_FILE, 12)], 20),
        ([(MAIN, MAIN_FILE, 4)], 6),
        ([main, "stub"], 4),
    ]
    warehouse.ingest(pprof(samples))
    return warehouse


def table(warehouse, *arguments, keys=("line", "self", "total", "level", "global_level")):
    return [tuple(row[key] for key in keys) for row in warehouse.json("heatmap", *arguments)["rows"]]


def test_lines_count_a_sample_once_and_ties_share_a_level(loaded):
    json_lines = [(10, 0, 70, 5, 4), (12, 20, 20, 0, 0), (20, 20, 70, 5, 4), (21, 50, 50, 0, 0)]
    assert table(loaded) == [*json_lines, (3, 0, 94, 5, 5), (4, 6, 6, 0, 0)]
    assert table(loaded, "--threshold", 1, keys=["global_level"]) == [(5,), (2,), (5,), (3,), (5,), (1,)]
    assert loaded.json("heatmap")["unplaced"] == 4


def test_the_threshold_is_not_cut_by_binary_rounding(warehouse):
    warehouse.ingest(pprof([([("f", "f.c", line)], line) for line in range(1, 101)]))
    assert sum(level > 0 for level, in table(warehouse, "--threshold", 0.29, keys=["level"])) == 29


@pytest.mark.parametrize(
    "look_up, lines",
    [
        (["--file", "main.go"], [3, 4]),
        (["--file", MAIN_FILE], [3, 4]),
        (["--file", "./json/decode.go", "--line", "12-20"], [12, 20]),
        (["--file", "code.go"], []),
        (["--line", "21"], [21]),
        (["--line", "20-"], [20, 21]),
        (["--function", DECODE], [10, 12]),
        (["--function", "Decode"], [10, 12]),
        (["--function", "Decoder.Decode"], [10, 12]),
        (["--function", CLOSURE], [20]),
        (["--type", "Decoder"], [10, 12]),
        (["--package", "json"], [10, 12, 20, 21]),
        (["--package", "son"], []),
        (["--limit", 2], [10, 3]),
        (["--limit", 2, "--sort", "self"], [21, 20]),
    ],
)
def test_look_ups_choose_rows_and_keep_levels(loaded, look_up, lines):
    everything = {row[0]: row for row in table(loaded)}
    assert table(loaded, *look_up) == [everything[line] for line in lines]
    assert bool(loaded.json("heatmap", *look_up)["warnings"]) == (not lines)


def test_functions_and_files_give_their_highest_levels(loaded):
    keys = ["function", "line", "lines", "self", "total", "level", "global_level"]
    assert table(loaded, "--list", "functions", keys=keys) == [
        (DECODE, 10, 2, 20, 90, 5, 4),
        (WALK, 20, 2, 50, 70, 5, 4),
        (CLOSURE, 20, 1, 20, 70, 5, 4),
        (MAIN, 3, 2, 6, 100, 5, 5),
    ]
    keys = ["file", "lines", "self", "total"]
    assert table(loaded, "--list", "files", keys=keys) == [(JSON_FILE, 4, 90, 90), (MAIN_FILE, 2, 6, 100)]
    keys = ["package", "type", "short_name"]
    assert table(loaded, "--line", 10, keys=keys) == [("example.com/app/json", "Decoder", "Decode")]


def test_lines_of_functions_with_no_file_stay_apart(warehouse):
    warehouse.ingest(pprof([([("a", "", 7)], 1), ([("b", "", 7)], 2)]))
    assert table(warehouse, keys=["file", "function", "total", "level"]) == [(None, "a", 1, 5), (None, "b", 2, 5)]


def test_profiles_with_no_lines_say_so(warehouse):
    warehouse.ingest("a;b 1\n")
    assert "no line numbers" in warehouse.run("heatmap").err


def test_mixed_versions_of_one_service_warn(warehouse):
    for service, version in ("api", 1), ("web", 2), ("api", 3):
        assert warehouse.path.exists() == (version > 1)
        warehouse.ingest(pprof([([("f", "f.c", 1)], 1)]), "--service", service, "--label", f"version={version}")
        assert ("mixes versions" in warehouse.run("heatmap").err) == (version == 3)
    assert "mixes versions" not in warehouse.run("heatmap", "--where", "version=3").err


def numbered(name, count=30):
    return "".join(f"{name} {line}\n" for line in range(1, count + 1))


def test_source_is_matched_by_its_longest_ending(loaded):
    for path in "decode.go", "vendor/xml/decode.go", "pkg/json/decode.go", "main.go", "cmd/main.go":
        loaded.write(f"src/{path}", numbered(path))
    texts = table(loaded, "--source", "src", "--limit", 2, keys=["source"])
    assert texts == [("pkg/json/decode.go 10",), ("main.go 3",)]


def test_context_shows_neighbours_with_their_own_values(loaded):
    loaded.write("src/decode.go", "\ufeff" + numbered("x", 21).replace("\n", "\r\n"))
    rows = table(loaded, "--source", "src", "--line", 20, "--context", 2, keys=["source", "total"])
    assert rows == [("x 18", 0), ("x 19", 0), ("x 20", 70), ("x 21", 50)]
    rows = table(loaded, "--source", "src", "--file", "decode.go", "--context", 99, keys=["source"])
    assert rows == [(text,) for text in numbered("x", 21).splitlines()]


def test_doubtful_source_warns(loaded):
    loaded.write("src/a/main.go", numbered("a"))
    loaded.write("src/b/main.go", numbered("b"))
    loaded.write("src/decode.go", numbered("short", 11))
    answer = loaded.json("heatmap", "--source", "src")
    assert [row["source"] for row in answer["rows"]] == ["short 10", None, None, None, None, None]
    assert "has no line 21" in answer["warnings"][0] and "match it equally" in answer["warnings"][1]


def test_nothing_outside_the_folder_is_read(warehouse):
    outside = warehouse.write("src-private/private.c", "private text\n")
    folder = warehouse.write("src/real.c", "public text\n").parent
    (folder / "link.c").symlink_to(outside)
    (folder / "linked").symlink_to(outside.parent)
    (folder / "alias.c").symlink_to("real.c")
    os.mkfifo(folder / "pipe.c")
    paths = [str(outside), "../src-private/private.c", "link.c", "linked/private.c", "pipe.c", "linked", "alias.c"]
    warehouse.ingest(pprof([([("f", path, 1)], 1) for path in paths]))
    texts = dict(table(warehouse, "--source", folder, keys=["file", "source"]))
    assert texts == {**dict.fromkeys(paths), "alias.c": "public text"}


def test_the_listing_keeps_control_characters_off_the_terminal(loaded):
    loaded.write("src/main.go", b"one\ntwo\n\tthree \x1b[2J \xff\nfour\n")
    shown = loaded.run("heatmap", "--source", "src", "--file", "main.go").out
    assert MAIN_FILE in shown and "two" in shown and r"    three \x1b[2J \xff" in shown


@pytest.mark.parametrize(
    "arguments, status",
    [
        (["--threshold", 0], 2),
        (["--threshold", 1.5], 2),
        (["--line", "9-3"], 2),
        (["--line", "x"], 2),
        (["--granularity", "file"], 2),
        (["--source", ".", "--list", "files"], 2),
        (["--source", "nowhere"], 1),
    ],
)
def test_mistakes(loaded, arguments, status):
    assert loaded.run("heatmap", *arguments, status=status).err

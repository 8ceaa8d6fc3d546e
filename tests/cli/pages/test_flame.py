"""flame: the page's data and the picture, against sums taken straight from the stacks."""

import json
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from pprof_writer import pprof
from support import FIXTURES, ROOT

SVG = "{http://www.w3.org/2000/svg}"
SMALL = "main;parse;lex 30\nmain;parse 10\nmain;eval;eval;lex 40\nmain;eval 15\nidle 5\n"
HOSTILE = pprof([("</script><!--<script>;\"quoted\" & 'so';bad\udcff\udcfebytes;\x1b[31m\uffff]]>", 3)])


def random_stacks(seed, count=400):
    draw = random.Random(seed)
    stacks = Counter()
    for _ in range(count):
        stack = tuple(draw.choice("aaabbcdefg") for _ in range(draw.randint(1, 7)))
        stacks[stack] += draw.choice([1, 2, 3, 50, 1000])
    return stacks


def folded(stacks):
    return "".join(f"{';'.join(stack)} {value}\n" for stack, value in stacks.items())


def true_totals(stacks, invert=False, function=None):
    """Each path's total in a view."""
    totals = Counter()
    for stack, value in stacks.items():
        if function and function not in stack:
            continue
        if function:
            stack = stack[: stack.index(function)] if invert else stack[stack.index(function):][1:]
        walked = stack[::-1] if invert else stack
        for length in range(len(walked) + 1):
            totals[walked[:length]] += value
    return totals


def boxes(data, view):
    """Each path's values."""
    found, path = {}, []
    for row in view["nodes"]:
        node = dict(zip(data["node_columns"], row))
        path[node["depth"]:] = [data["symbols"][node["symbol"]][0]]
        found[tuple(path[1:])] = node
    return found


def totals(data, view):
    return {path: node["total"] for path, node in boxes(data, view).items()}


def parts(data, node, name, column=None, whole="total"):
    values = next(split["values"] for split in data["splits"] if split["name"] == name)
    cell = node[column or name]
    pairs = zip(cell[::2], cell[1::2]) if isinstance(cell, list) else [(cell, node[whole])]
    return {values[index]: amount for index, amount in pairs}


def rectangles(picture):
    """Each box's name and rect."""
    groups = ElementTree.fromstring(picture).iter(SVG + "g")
    return [(group.find(SVG + "title").text.split("\n")[0], group.find(SVG + "rect").attrib) for group in groups]


def test_a_small_page_holds_every_view_whole(warehouse):
    stacks = random_stacks(1, 60)
    warehouse.ingest(folded(stacks))
    data = warehouse.json("flame")
    assert len(data["views"]) == 2 + 2 * len({name for stack in stacks for name in stack})
    for view in data["views"]:
        assert "pruned" not in view
        assert totals(data, view) == true_totals(stacks, view.get("invert"), view.get("function"))


@pytest.mark.parametrize("seed", [2, 3])
def test_pruned_views_keep_true_totals(warehouse, seed):
    stacks = random_stacks(seed, 3000)
    warehouse.ingest(folded(stacks))
    data = warehouse.json("flame", "--min-fraction", 0.02)
    for view in data["views"]:
        truth = true_totals(stacks, view.get("invert"), view.get("function"))
        least = view["min_fraction"] * truth[()]
        assert view["pruned"] > 0
        shown = totals(data, view)
        assert shown.items() <= truth.items() and len(shown) < len(truth)
        assert shown.keys() >= {path for path, total in truth.items() if total >= least}


@pytest.mark.parametrize("function", [None, "b"])
@pytest.mark.parametrize("invert", [False, True])
def test_a_view_rooted_at_a_path_is_that_part_of_the_whole(warehouse, invert, function):
    stacks = random_stacks(4)
    warehouse.ingest(folded(stacks))
    flags = ["--invert"] * invert + ["--function", function] * bool(function)
    data = json.loads(warehouse.run("flame", "--format", "view", "--path", "a", "--path", "c", *flags).out)
    truth = true_totals(stacks, invert, function)
    (view,) = data["views"]
    assert totals(data, view) == {path[2:]: total for path, total in truth.items() if path[:2] == ("a", "c")}


def test_paths_name_lines_at_line_granularity(warehouse):
    frames = {name: (name[0], "x.go", int(name[1])) for name in ("f1", "f2", "g3", "h4")}
    samples = [([frames[name] for name in stack.split()], value) for stack, value in (("f1 g3", 5), ("f2 g3 h4", 7))]
    warehouse.ingest(pprof(samples))
    for flags in ([], ["--function", "f"]):
        text = warehouse.run("flame", "--format", "view", "--granularity", "line", "--path", "f x.go:2", *flags).out
        data = json.loads(text)
        assert totals(data, data["views"][0]) == {(): 7, ("g",): 7, ("g", "h"): 7}


def test_symbols_agree_with_top(warehouse):
    warehouse.run("ingest", FIXTURES / "go" / "cpu.pb.gz")
    data = warehouse.json("flame")
    symbols = [dict(zip(data["symbol_columns"], row)) for row in data["symbols"][1:]]
    kinds = data["splits"][0]["values"]
    files = data["files"]
    ours = {s["name"]: (s["self"], s["total"], files[s["file"]], s["line"], kinds[s["category"]]) for s in symbols}
    rows = warehouse.json("top", "--limit", 0)["rows"]
    assert ours == {r["name"]: (r["self"], r["total"], r["file"], r["line"] or 0, r["kind"]) for r in rows}
    by_category = {name: value for name, value in warehouse.json("categories")["categories"].items() if value}
    assert parts(data, boxes(data, data["views"][0])[()], "category") == by_category


def test_huge_and_fractional_values_keep_their_digits(warehouse):
    warehouse.ingest("a 9007199254740993\nb 1000\n", "--service", "huge", "--input-format", "collapsed")
    warehouse.ingest("a 0.125\nb 1000.5\n", "--service", "fine")
    cases = {"huge": ["9007199254741993", "9007199254740993", 1000], "fine": [1000.625, 0.125, 1000.5]}
    for service, expected in cases.items():
        data = warehouse.json("flame", "--service", service)
        assert list(totals(data, data["views"][0]).values()) == expected


def test_a_label_splits_each_box_and_rare_values_share_a_part(warehouse):
    warehouse.ingest(pprof([("main;serve", 100 - n, {"route": f"/{n}"}) for n in range(14)] + [("main", 500)]))
    data = warehouse.json("flame", "--color", "label:route")
    found = boxes(data, data["views"][0])
    served = {f"/{n}": 100 - n for n in range(11)} | {"(others)": 89 + 88 + 87}
    assert parts(data, found["main", "serve"], "label:route") == served
    assert parts(data, found[("main",)], "label:route") == served | {"(none)": 500}


def test_spans_carry_their_resources_durations_and_leases(warehouse):
    warehouse.run("ingest", FIXTURES / "spans" / "render.otlp.jsonl")
    data = warehouse.json("flame", "--service", "render", "--metric", "lease_cost_byte_secs")
    found = boxes(data, data["views"][0])
    scene, rays = found[("render scene",)], found["render scene", "trace rays"]
    assert data["start"]["color"] == "label:resource"
    assert parts(data, scene, "label:resource") == {"mem": 75, "cpu": 25, "gpu": 300, "gpu_mem": 100}
    assert parts(data, scene, "label:resource", "own:label:resource", "self") == {"mem": 75, "cpu": 25}
    assert [(node["spans"], node["span_duration_ns"]) for node in (scene, rays)] == [(1, 1e9), (1, 6e8)]
    leases = [sorted(data["leases"][at] for at in node["leases"]) for node in (scene, rays)]
    assert leases == [["scene"], ["device", "scene"]]
    picture = warehouse.run("flame", "--service", "render", "--metric", "lease_cost_byte_secs", "-f", "svg").out
    tooltips = [title.text.split("\n") for title in ElementTree.fromstring(picture).iter(SVG + "title")]
    (facts,) = [lines[2:] for lines in tooltips if lines[0] == "render scene"]
    assert [" ".join(fact.split()[:2]) for fact in facts[:4]] == ["gpu 300", "gpu_mem 100", "mem 75", "cpu 25"]
    assert facts[4:] == ["spans 1", "their duration 1.00 s", "lease scene"]


@pytest.mark.parametrize("flags, factor", [([], 0.2), (["--absolute"], 1)])
def test_a_differential_graph_has_both_sides_and_what_vanished(warehouse, flags, factor):
    warehouse.ingest("a 400\ngone 100\n", "--label", "version=1")
    warehouse.ingest("a 60\nnew 40\n", "--label", "version=2")
    data = warehouse.json("flame", "--where", "version=2", "--base-where", "version=1", *flags)
    sides = {path: (node["base_total"], node["total"]) for path, node in boxes(data, data["views"][0]).items()}
    assert sides == {(): (500, 100), ("a",): (400, 60), ("gone",): (100, 0), ("new",): (0, 40)}
    assert (data["start"]["color"], data["base"]["factor"]) == ("diff", pytest.approx(factor))


def test_the_picture_places_boxes_in_proportion(warehouse):
    warehouse.ingest(SMALL)
    warehouse.run("flame", "-o", "graph.SVG")
    found = rectangles((warehouse.folder / "graph.SVG").read_bytes())
    left, top, width = (float(found[0][1][key]) for key in ("x", "y", "width"))

    def hundredths(length):
        return round(100 * length / width)

    placed = [(name, (float(r["y"]) - top) / 18, hundredths(float(r["x"]) - left), hundredths(float(r["width"])))
              for name, r in found]
    assert placed == [("all", 0, 0, 100), ("idle", 1, 0, 5), ("main", 1, 5, 95), ("eval", 2, 5, 55), ("eval", 3, 5, 40),
                      ("lex", 4, 5, 40), ("parse", 2, 60, 40), ("lex", 3, 60, 30)]
    upward = rectangles(warehouse.run("flame", "--format", "svg", "--layout", "flame").stdout)
    assert max(upward, key=lambda box: float(box[1]["y"]))[0] == "all"


def test_leaves_in_the_picture_are_as_tall_as_the_second_metric(warehouse):
    types = (("calls", "count"), ("written", "bytes"))
    warehouse.ingest(pprof([("m;a", (1, 0)), ("m;b", (1, 50)), ("m;c", (1, 100))], types))
    picture = warehouse.run("flame", "--format", "svg", "--metric", "calls", "--height", "written").stdout
    heights = {name: float(rect["height"]) for name, rect in rectangles(picture)}
    assert heights == {"all": 17, "m": 17, "a": 17, "b": 80, "c": 143}


def test_names_stay_text(warehouse):
    warehouse.ingest(HOSTILE, "--service", "</title><b>")
    page = warehouse.run("flame").stdout.decode()
    assert page.count("</script") == 2 and "<!--" not in page and "<b>" not in page
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    names = list(totals(data, data["views"][0]))[-1]
    assert names[:3] == ("</script><!--<script>", "\"quoted\" & 'so'", "bad\\xff\\xfebytes")
    assert [name for name, _ in rectangles(warehouse.run("flame", "--format", "svg").stdout)][1:4] == list(names[:3])


def test_a_very_deep_stack_gives_a_page_of_bounded_size(warehouse):
    warehouse.ingest(";".join(f"f{depth % 500}" for depth in range(20000)) + " 1\n")
    data = warehouse.json("flame")
    assert len(data["views"][0]["nodes"]) == 20001
    assert data["views"][1]["pruned"] == 1
    assert sum(len(view["nodes"]) for view in data["views"]) < 50000


@pytest.mark.parametrize("form", ["html", "svg", "json", "view"])
def test_an_empty_selection_gives_a_graph_and_a_warning(warehouse, form):
    warehouse.ingest(SMALL, "--time", "2026-01-01")
    done = warehouse.run("flame", "--format", form, "--to", "2020-01-01")
    assert "no profiles" in done.err and "no profiles" in done.out


@pytest.mark.parametrize("flags, status, message", [
    (["--color", "pakage"], 2, "package"),
    (["--color", "diff"], 2, "needs a base"),
    (["--color", "label:nothing"], None, "nothing"),
    (["--min-fraction", "2"], 2, "from 0 to 1"),
    (["--path", "main"], 2, "--path"),
    (["--format", "svg", "--path", "lex"], 1, "no sample follows"),
    (["--function", "nothing"], 1, "nothing"),
])
def test_bad_options_are_refused_and_write_nothing(warehouse, flags, status, message):
    warehouse.ingest(SMALL)
    done = warehouse.run("flame", "-o", "x.out", *flags, status=status)
    assert done.returncode and message in done.err
    assert not (warehouse.folder / "x.out").exists()


@pytest.mark.parametrize("levels", ["@stack,k", "k,@stack", "service,@stack,k"])
def test_label_levels_leave_each_function_its_self(warehouse, levels):
    expected = Counter()
    for seed in (5, 6):
        stacks = random_stacks(seed, 60)
        warehouse.ingest(folded(stacks), "--label", f"k=v{seed}")
        for stack, value in stacks.items():
            expected[stack[-1]] += value
    data = warehouse.json("flame", "--by", levels)
    symbols = [dict(zip(data["symbol_columns"], row)) for row in data["symbols"]]
    assert {symbol["name"]: symbol["self"] for symbol in symbols if symbol["self"]} == expected


def test_charts_colour_the_categories_as_flame_graphs_do(warehouse):
    warehouse.ingest("main 1\n")
    for name in "abcdefgh":
        warehouse.run("rules", "add", name, f"{name}.*")
    colors = warehouse.json("flame")["splits"][0]["colors"]
    listed = re.search(r"CATEGORY_COLORS = \[(.*?)\]", (ROOT / "src/web/chart.js").read_text(), re.S)[1]
    assert colors == (re.findall(r"#\w+", listed) * 2)[:13]


def test_a_profile_of_the_type_span_needs_no_count_of_spans(warehouse):
    warehouse.ingest("request;query 3\n", "--type=span")
    assert "query" in warehouse.run("flame", "--format=svg", "-o", "-").out

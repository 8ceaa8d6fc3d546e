"""Callgrind, Xdebug, cProfile and stackprof, against their own reports and against known stacks."""

import gzip
import json
import marshal
import os
import pstats
import random
import re
from collections import Counter

import pytest
from support import FIXTURES, Warehouse

SEED = int(os.environ.get("PROFDB_SEED", 1))
NOTE = "call paths are estimates"


def content(name):
    data = (FIXTURES / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def is_estimated(warehouse, *arguments):
    return "estimated_paths" in warehouse.json(*(arguments or ["tree"])).get("warning_codes", [])


def annotated(name):
    """callgrind_annotate's rows, as (function, cost)."""
    rows = re.findall(r"^ *([\d,]+) +(?:php:internal|[^:]*):(.*?)(?: \[/.*\])?$", content(name).decode(), re.M)
    return [(function, int(cost.replace(",", ""))) for cost, function in rows]


@pytest.mark.parametrize("name, estimated", [("pairs", True), ("stacks", False), ("detailed", True)])
def test_valgrind_agrees_with_callgrind_annotate(warehouse, name, estimated):
    assert warehouse.run("ingest", "--strict", FIXTURES / f"callgrind/{name}.callgrind.gz").err == ""
    own = Counter()
    for function, cost in annotated("callgrind/pairs.inclusive-no.txt.gz"):
        own[re.sub(r"@.*|'2$", "", function)] += cost
    totals = dict(annotated("callgrind/pairs.inclusive-yes.txt.gz"))
    top = warehouse.top()
    plain = [function for function in own if re.fullmatch(r"[a-z_]\w+", function)]
    assert len(plain) > 100
    assert {function: top[function][0] for function in plain} == {function: own[function] for function in plain}
    # It has several rows for a name that is in several files or libraries. A cycle's totals need true stacks.
    rows = Counter(re.sub("@.*", "", function) for function, _ in annotated("callgrind/pairs.inclusive-no.txt.gz"))
    plain = [name for name in plain if name in totals and rows[name] == 1 and not (estimated and rows[name + "'2"])]
    assert len(plain) > 100 and {"main", "lookup", "hash"} <= set(plain)
    assert {function: top[function][1] for function in plain} == {function: totals[function] for function in plain}
    result = warehouse.json("top")
    assert (result["metric"], result["total"]) == ("cpu:instructions:count", sum(own.values()))
    assert is_estimated(warehouse) == estimated


def test_separate_callers_give_the_stacks_that_ran(warehouse):
    warehouse.run("ingest", FIXTURES / "callgrind/stacks.callgrind.gz")
    stacks = {stack.partition(";main;")[2]: value for stack, value in warehouse.folded().items()}
    by_price, by_ship = stacks["price;lookup;hash"], stacks["ship;lookup;hash"] // 50
    by_parser = stacks["parse_value;parse_list;" * 4 + "hash"]
    per_round = (by_price - by_ship) / (1000 - 2)
    assert per_round == (by_parser - by_ship) / (20 - 2) > 0


def test_joined_files_add_up_and_damage_shows(warehouse):
    text = content("callgrind/stacks.callgrind.gz")
    total = int(text.split()[-1])
    warehouse.ingest(text + text)
    assert warehouse.json("top")["total"] == 2 * total and not is_estimated(warehouse)
    assert "cut short" in warehouse.ingest(text[: text.index(b"\n\nfn=", 9000)]).err
    assert "add up to" in warehouse.ingest(text.replace(b"totals: ", b"totals: 1"), status=1).err


def test_positions_inlined_files_and_units(warehouse):
    warehouse.ingest(
        "positions: instr line\nevents: Ir us\nfl=(1) a.c\nfn=(1) f\n0x10 7 1 2\n+2 +1 10\nfi=b.h\n* 99 100\n"
        "fe=(1)\njump=1 +4 3\n+1 8\n-1 -1 1000\n"
    )
    rows = warehouse.json("top", "--granularity", "line")["rows"]
    assert {row["line"] or 0: row["self"] for row in rows} == {7: 1001, 8: 10, 0: 100}
    assert warehouse.folded("callgrind:time:nanoseconds") == {"f": 2000}


@pytest.mark.parametrize("text, message", [
    ("fn=(3)\n", "line 3: no earlier line gives (3) a name"),
    ("1 2\n", "line 3: costs come before any fn= line"),
    ("fn=f\n1 2 3\n", "more costs than"),
    ("fn=f\n1 2x\n", "'2x' is not a whole number"),
    ("fn=f\ncalls=1 1\n", "no cfn= line"),
    ("fn=f\ncfn=g\ncalls=1 1\nfn=g\n", "has no costs"),
    (f"fn=f\n1 {2**63 - 1}\n1 1\n", "limit"),
])
def test_bad_callgrind_is_refused(warehouse, text, message):
    assert message in warehouse.ingest("# callgrind format\nevents: Ir\n" + text, status=1).err


def test_xdebug_agrees_with_callgrind_annotate_and_has_true_stacks(warehouse):
    assert warehouse.run("ingest", FIXTURES / "xdebug/shop.xdebug").err == ""
    own, totals = (dict(annotated(f"xdebug/shop.inclusive-{word}.txt")) for word in ("no", "yes"))
    # callgrind_annotate counts a recursive call again at each level.
    totals["fib"] = int(re.search(r"^31 (\d+)", content("xdebug/shop.xdebug").decode(), re.M)[1])
    top = {name.split(" (")[0]: values for name, values in warehouse.top().items()}
    # Xdebug rounds each figure to 10 ns, so a call's total is not quite the sum of its parts.
    assert top == {name: (10 * own[name], pytest.approx(10 * totals[name], abs=100)) for name in own}
    stacks = {stack.replace(" (/app/shop.php)", "") for stack in warehouse.folded("wall:%")}
    assert {"{main};" + "fib;" * 6 + "lookup", "goodbye;lookup", "{main};Cart->ship;items;lookup"} <= set(stacks)
    assert warehouse.top("-m", "heap:growth:bytes")["php::str_repeat"][0] >= 100000
    assert not is_estimated(warehouse)


def test_xdebug_calls_out_of_order_are_pairs(warehouse):
    warehouse.ingest(
        "version: 1\ncreator: xdebug 2.9.8\nevents: Time Memory\nfl=a.php\nfn=f\n1 7 -5\nfn=g\n1 2 0\n"
        "fn={main}\n1 1 0\ncfn=g\ncalls=1 0 0\n2 2 0\ncfn=f\ncalls=1 0 0\n3 7 -5\nsummary: 10 0\n"
    )
    assert warehouse.top() == {"{main} (a.php)": (1000, 10000), "f (a.php)": (7000, 7000), "g (a.php)": (2000, 2000)}
    assert warehouse.json("top", "-m", "growth")["total"] == -5 and is_estimated(warehouse)


def by_place(warehouse):
    rows = warehouse.json("top", "--limit", 0, "--granularity", "line")["rows"]
    return {(row["name"].split(" (")[0], row["line"] or 0): (row["self"], row["total"]) for row in rows}


@pytest.mark.parametrize("name", ["cprofile/shop.prof.gz", "cases/cprofile.prof"])
def test_cprofile_agrees_with_pstats(warehouse, name):
    path = warehouse.write("shop.prof", content(name))
    warehouse.run("ingest", path)
    ours, checked = by_place(warehouse), 0
    statistics = pstats.Stats(str(path)).stats
    places = Counter((name, line) for _, line, name in statistics)
    for (_, line, name), (outermost, calls, own, total, _) in statistics.items():
        if places[name, line] == 1 and " at 0x" not in name:
            assert ours[name, line][0] == round(own * 1e9), name
            assert ours[name, line][1] == pytest.approx(round(total * 1e9), rel=0.1 * (outermost != calls), abs=0), name
            checked += 1
    assert checked > 0.8 * len(statistics) and is_estimated(warehouse)


def as_pstats(stacks):
    """What cProfile would save of these stacks, which have their own nanoseconds."""
    own, total, pairs, recursive = Counter(), Counter(), Counter(), set()
    for stack, value in stacks.items():
        own[stack[-1]] += value
        total.update(dict.fromkeys(stack, value))
        pairs.update(dict.fromkeys(zip(stack, stack[1:]), value))
        recursive |= {name for name in stack if stack.count(name) > 1}
    callers = {name: {} for name in total}
    for (caller, callee), value in pairs.items():
        callers[callee]["a.py", 1, caller] = (1, 1, 0.0, value / 1e9)
    roots = {stack[0] for stack in stacks}
    calls = {name: len(callers[name]) + (name in roots) for name in total}
    statistics = {
        ("a.py", 1, name): (
            calls[name] - (name in recursive), calls[name], own[name] / 1e9, total[name] / 1e9, callers[name])
        for name in total
    }
    return marshal.dumps(statistics), own, total, pairs


@pytest.mark.parametrize("case", range(12))
def test_random_stacks_keep_their_self_values_and_totals(warehouse, case):
    generator = random.Random(SEED * 1000 + case)
    stacks, cyclic = {}, case % 2
    for _ in range(generator.choice([5, 60, 400])):
        numbers = sorted(generator.sample(range(40), generator.randint(1, 8)))
        if cyclic:  # f20 to f24 call each other in any order
            numbers = [n for n in numbers if n < 20] + generator.choices(range(20, 25), k=generator.randint(0, 5))
            numbers += sorted(generator.sample(range(25, 40), 2))
        stacks[("main", *(f"f{n}" for n in numbers))] = generator.randint(1, 10 ** generator.randint(0, 9))
    data, own, total, pairs = as_pstats(stacks)
    warehouse.ingest(data)
    ours = {name: values for (name, _), values in by_place(warehouse).items()}
    assert {name: values[0] for name, values in ours.items() if values[0]} == own
    for name in total:
        assert (cyclic and name[1:] in ("20", "21", "22", "23", "24")) or ours[name][1] == total[name], name
    if not cyclic:
        found = Counter()
        for stack, value in warehouse.folded().items():
            names = stack.replace(" (a.py)", "").split(";")
            found.update(dict.fromkeys(zip(names, names[1:]), value))
        assert found == pairs


@pytest.mark.parametrize("case", range(6))
def test_functions_that_call_each_other_without_recursion_keep_their_totals(warehouse, case):
    generator = random.Random(SEED * 1000 + case)
    stacks = {("main", "a", "b"): 60, ("main", "a"): 40, ("main", "b", "a"): 30, ("main", "b"): 20}
    # Handlers that run within each other, each through the same recursive dispatcher.
    for _ in range(40 * case):
        handlers = generator.sample(range(30), generator.randint(1, 3))
        stacks[("main", *(name for n in handlers for name in ("dispatch", f"h{n}")))] = generator.randint(1, 10**6)
    data, own, total, _ = as_pstats(stacks)
    warehouse.ingest(data)
    assert by_place(warehouse) == {(name, 1): (own[name], total[name]) for name in total}


def test_a_shared_callee_is_split_in_proportion(warehouse):
    stacks = {("m", "a", "c", "x"): 3000, ("m", "b", "c", "y"): 1000}
    warehouse.ingest(as_pstats(stacks)[0])
    found = {stack.replace(" (a.py)", ""): value for stack, value in warehouse.folded().items()}
    assert found == {"m;a;c;x": 2250, "m;a;c;y": 750, "m;b;c;x": 750, "m;b;c;y": 250}


def test_functions_that_cprofile_overwrote_still_count_for_their_callers(warehouse):
    main, init, work = ("a.py", 1, "main"), ("<string>", 2, "__init__"), ("a.py", 5, "work")
    # Another __init__ took 1 s by itself and 4 s in work, and its entry was overwritten.
    warehouse.ingest(marshal.dumps({
        main: (1, 1, 1.0, 11.0, {}),
        init: (1, 1, 3.0, 5.0, {main: (1, 1, 3.0, 5.0)}),
        work: (2, 2, 6.0, 6.0, {init: (2, 2, 6.0, 6.0)}),
    }))
    seconds = {name: (own / 1e9, total / 1e9) for (name, _), (own, total) in by_place(warehouse).items()}
    assert seconds == {"main": (1, 11), "__init__": (3, 5), "work": (6, 6), "(not recorded)": (1, 5)}


@pytest.mark.parametrize("version", [2, 4])
def test_the_profile_module_only_counts_calls(warehouse, version):
    a, b, c = (("a.py", 1, name) for name in "abc")
    statistics = {a: (1, 1, 0, 3, {}), b: (1, 1, 0, 1, {}), c: (2**40, 2**40, 4.0, 4.0, {a: 3 * 2**38, b: 2**38})}
    warehouse.ingest(marshal.dumps(statistics, version))
    assert warehouse.folded() == {"a (a.py);c (a.py)": 3e9, "b (a.py);c (a.py)": 1e9}


def test_bad_cprofile_is_refused(warehouse):
    data = content("cprofile/shop.prof.gz")
    assert "cut short" in warehouse.ingest(data[:4999], status=1).err
    assert "each file by itself" in warehouse.ingest(data * 2, status=1).err
    assert "function 1: a function's figures" in warehouse.ingest(marshal.dumps({("a", 1, "f"): 2}), status=1).err


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_dense_graph_gives_a_bounded_tree(warehouse, cyclic):
    """Each of 60 functions calls all later ones, or all others: 2^58 paths or more."""
    count, lines, arriving = 60, ["events: Ir"], [10**15] + [0] * 59
    for caller in range(count):
        each = arriving[caller] // (count - caller)
        lines += [f"fn=f{caller}", f"1 {arriving[caller] - each * (count - caller - 1)}"]
        for callee in range(0 if cyclic else caller + 1, count):
            lines += [f"cfn=f{callee}", "calls=1 1", f"1 {each}"]
            arriving[callee] += each if callee > caller else 0
    warehouse.ingest("\n".join(lines))
    top = warehouse.top()
    assert sum(own for own, _ in top.values()) == 10**15
    assert cyclic or [top[f"f{number}"][1] for number in range(count)] == arriving
    assert warehouse.sql("SELECT count(*) FROM stacks")[0][0] < 200_000


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("mode, metric, scale", [
    ("cpu", "cpu:samples:count", 1), ("wall", "wall:samples:count", 1), ("object", "heap:alloc_objects:count", 5000),
])
def test_stackprof_agrees_with_its_report(warehouse, mode, metric, scale, raw):
    profile = json.loads(content(f"stackprof/{mode}.json.gz"))
    kept = {key: value for key, value in profile.items() if raw or "raw" not in key}
    assert warehouse.ingest(json.dumps(kept)).err == ""
    top = {name.split(" (")[0]: values for name, values in warehouse.top("-m", metric).items()}
    rows = re.findall(r"^ +(\d+) +\S+ +(\d+) +\S+ +(.+)", content(f"stackprof/{mode}.txt").decode(), re.M)
    assert len(rows) > 10
    for total, own, name in rows:
        assert top[name][0] == int(own) * scale, name
        in_cycle = name in ("Cart#lookup", "Enumerable#map", "Integer#times", "Enumerator#each")
        assert (in_cycle and not raw) or top[name][1] == int(total) * scale, name
    assert is_estimated(warehouse) != raw
    if raw and mode == "wall":
        assert warehouse.json("top")["total"] == 1000 * sum(profile["raw_timestamp_deltas"])


def test_estimates_say_so_everywhere(warehouse):
    for minute, rounds in enumerate((1, 2)):
        stacks = {("m", "a", "c", "x"): 3000 * rounds, ("m", "b", "c", "y"): 1000}
        warehouse.ingest(as_pstats(stacks)[0], "--service", "shop", "--time", f"2025-01-05T10:0{minute}:00Z")
    assert "cannot be dropped" in warehouse.run(
        "compact", "--older-than", "1d", "--step", "1d", "--drop-label", "estimated_paths", status=2).err
    warehouse.run("compact", "--older-than", "1d", "--step", "1d", "--drop-lines")
    merged = Warehouse(warehouse.folder, "merged.db")
    merged.run("merge", warehouse.path)
    assert merged.sql("SELECT count(*) FROM profiles") == [(1,)]
    for command in (["tree"], ["top"], ["tree", "--invert"]):
        assert is_estimated(merged, *command) and NOTE in merged.run(*command).err
    for name in ("flame.html", "flame.svg"):
        merged.run("flame", "-o", name)
        assert NOTE in (merged.folder / name).read_text()
    merged.run("report", "--to", "2025-01-06", "-o", "report")
    assert any(NOTE in page.read_text() for page in (merged.folder / "report").rglob("*.html"))
    assert "estimated_paths" in merged.run("export", "--format", "jsonl").out
    for form in ("pprof", "collapsed", "speedscope"):
        assert NOTE in merged.run("export", "--format", form, "-o", f"out.{form}").err
        again = Warehouse(warehouse.folder, f"{form}.db")
        again.run("ingest", f"out.{form}")
        assert is_estimated(again), form


def test_a_picture_has_room_for_the_whole_warning(warehouse, tmp_path):
    warehouse.ingest(content("callgrind/pairs.callgrind.gz"))
    warning = warehouse.run("flame", "-o", tmp_path / "flame.svg").err.split("warning: ")[1].splitlines()[0]
    picture = (tmp_path / "flame.svg").read_text()
    notes = re.findall(r'<text class="muted" x="12" y="([\d.]+)">([^<]*)', picture)
    assert NOTE in warning and warning in "".join(text for _, text in notes)
    assert "Hatching" in notes[-1][1] and float(notes[-1][0]) < int(re.search(r'height="(\d+)"', picture)[1])


def test_stackprof_keeps_its_times_when_a_sample_was_pending(warehouse):
    profile = json.loads(content("stackprof/wall.json.gz"))
    warehouse.ingest(json.dumps(profile | {"samples": profile["samples"] + 1}))
    assert warehouse.json("top", "-m", "wall:wall:nanoseconds")["total"] == 1000 * sum(profile["raw_timestamp_deltas"])

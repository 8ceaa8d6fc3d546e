"""One function has one history, whatever builds, deploys and restarts do to its name; different ones stay apart."""

import itertools
import json
import random

import pytest
from deploys import app, cpuprofile, exported_leaves, load, selves, stack_count
from pprof_writer import pprof
from support import FIXTURES, Warehouse

CASES = FIXTURES / "identity"
PAIRS = [line.split("\t") for line in (CASES / "pairs.tsv").read_text().splitlines()[1:]]
SAMPLES = ["--metric", "samples"]


@pytest.mark.parametrize("expect, kind, first, second", PAIRS, ids=[f"{row[0]} {row[1]}" for row in PAIRS])
def test_pairs_of_spellings(warehouse, expect, kind, first, second):
    if expect == "same":
        load(warehouse, 1, f"{first};leaf 3\n")
        load(warehouse, 2, f"{second};leaf 4\n")
    else:
        load(warehouse, 1, f"{first};leaf 3\n{second};leaf 4\n")
    assert sorted(warehouse.folded().values()) == ([7] if expect == "same" else [3, 4])
    assert len(warehouse.top()) == (3 if expect == "apart" else 1 if kind == "process or thread" else 2)


def test_a_slowdown_is_found_across_release_folders(warehouse):
    warehouse.run("ingest", "--path-labels", "{version}/*", CASES / "release-folders")
    rows = warehouse.json("regress", "--check", status=3)["rows"]
    assert [(row["function"], row["version"]) for row in rows] == [("price (/srv/app/releases/*/app.js)", "5")]


@pytest.mark.parametrize("language, price, others", [
    ("node", "price (/srv/shop/*/shop.js)",
     ["parse (/srv/shop/*/shop.js)", "(anonymous) (/srv/shop/*/shop.js:17)", "(anonymous) (/srv/shop/*/shop.js:22)"]),
    ("python", "price (/srv/shop/releases/*/shop.py)",
     ["parse (/srv/shop/releases/*/shop.py)", "forward (/opt/python/lib/python*/fractions.py)"]),
    ("c", "price", ["parse", "render"]),
])
def test_real_programs_line_up_and_their_slowdown_is_named(warehouse, language, price, others):
    for day, path in enumerate(sorted((CASES / language).glob("*/*"))):
        load(warehouse, day, path.read_bytes(), version=path.parent.name)
    for version in (1, 2):
        assert {price, *others} <= warehouse.top("--where", f"version={version}").keys()
    rows = warehouse.json("diff", "--where", "version=2", "--base-where", "version=1", "--check", status=3)["rows"]
    assert rows[0]["name"] == price


def test_bare_names_carry_their_file_in_pprof_input(warehouse):
    warehouse.run("ingest", CASES / "three-runs.pb.gz")
    rows = warehouse.json("top", "--limit", 0)["rows"]
    assert rows[0]["name"].startswith("render (")
    assert len([row for row in rows if row["name"].startswith("run (")]) == 3


def test_anonymous_functions_on_one_line_differ_by_column(warehouse):
    warehouse.run("ingest", CASES / "one-line-bundle.cpuprofile")
    found = selves(warehouse, *SAMPLES)
    assert (found["(anonymous) (/srv/web/min.js:1:19)"], found["(anonymous) (/srv/web/min.js:1:90)"]) == (215, 46)


def test_pseudo_leaves_leave_their_time_to_the_function_above(warehouse):
    warehouse.run("ingest", CASES / "pseudo-leaves.speedscope.json")
    assert warehouse.folded() == {"Shop!Shop.Program.Main();Shop!Shop.Cart.Price(int32)": 700_000_000,
                                  "Shop!Shop.Program.Main();Shop!Shop.Cart.Ship()": 300_000_000}
    assert selves(warehouse, "--where", "state=CPU_TIME") == {"Shop!Shop.Cart.Price(int32)": 700_000_000}


def test_process_and_thread_frames_become_labels_only_where_they_belong(warehouse):
    warehouse.ingest('process 1:"sh";process 2:"python a.py";thread (7): Main;work 3\nP9;T0:7f;P10;Threads 4\n'
                     "Threads;T1 5\n[gc tid=4] 6\n")
    rows = warehouse.sql("SELECT folded, labels FROM samples JOIN stacks ON id = stack_id ORDER BY value")
    assert [(folded, json.loads(labels)) for folded, labels in rows] == [
        ("work", {"pid": "2", "process": "python a.py", "thread": "Main", "tid": "7"}),
        ("", {"pid": "10", "tid": "7f"}),
        ("Threads;T1", {}),
        ("", {"thread": "gc", "tid": "4"})]


def test_brackets_that_hold_no_file(warehouse):
    warehouse.ingest("thread (7): a.b (run);f(int) (.cold) 1\nThread (8) (.NET ThreadPool);f(int) 2\n")
    assert warehouse.folded() == {"f(int)": 3}


@pytest.mark.parametrize("name", ["(anonymous)", "<anonymous>", "(anonymous function)", "anonymous"])
def test_anonymous_functions_differ_by_column_however_they_are_spelled(warehouse, name):
    warehouse.ingest(f"{name} (a.js:3:1) 1\n{name} (a.js:3:90) 2\n")
    assert warehouse.folded() == {"(anonymous) (a.js:3:1)": 1, "(anonymous) (a.js:3:90)": 2}


@pytest.mark.parametrize("files", [("deployments/v1/a.py", "deployments/v2/a.py"), ("python2/a.py", "python3/a.py"),
                                   ("releases/2fa/a.py", "releases/3ds/a.py"), ("a.vue?script", "a.vue?template")])
def test_paths_that_people_may_have_named_stay_apart_in_one_profile(warehouse, files):
    warehouse.ingest("".join(f"f (/app/{file}:1) 1\n" for file in files))
    assert warehouse.folded() == {f"f (/app/{file})": 1 for file in files}


def test_the_frames_of_event_logs_stay_frames(warehouse):
    warehouse.ingest("worker-1234;read 1\n")
    warehouse.run("ingest", "--frames", "who,what", warehouse.write("log.csv", "who,what\nworker-1234,read\n"))
    assert warehouse.folded() == {"read": 1, "worker-1234;read": 1}


def test_files_and_lines_have_the_same_identity_everywhere(warehouse):
    load(warehouse, 1, "/srv/releases/1/cart.py:price:12 3\n")
    load(warehouse, 2, "/srv/releases/2/cart.py:price:12 4\n/srv/releases/2/cart.py:price:13 5\n")
    file = "/srv/releases/*/cart.py"
    assert selves(warehouse, "--granularity", "file") == {file: 12}
    assert [(row["file"], row["line"], row["self"]) for row in warehouse.json("heatmap")["rows"]] == [
        (file, 12, 7), (file, 13, 5)]
    assert warehouse.sql("SELECT DISTINCT function, file FROM frames") == [(f"price ({file})", file)]
    assert warehouse.json("sql", "SELECT name FROM hotspots('shop')")["rows"] == [{"name": f"price ({file})"}]
    assert warehouse.sql("SELECT count(DISTINCT raw_name), count(DISTINCT raw_file) FROM frames") == [(3, 2)]


def test_source_is_found_for_a_path_with_a_star(warehouse):
    load(warehouse, 1, "price (/srv/releases/1/dist/server-XR2WSW52.js:2) 3\n")
    warehouse.write("src/dist/server-GWEV4W4X.js", "one\ntwo\n")
    warehouse.write("src/dist/client-GWEV4W4X.js", "other\n")
    assert [row["source"] for row in warehouse.json("heatmap", "--source", "src")["rows"]] == ["two"]


REDEPLOYS = {
    "release folders": lambda n: app(f"/srv/releases/{n}"),
    "folders that no rule knows": lambda n: app("/srv/" + ["ash", "birch", "cedar", "elm"][n]),
    "threads": lambda n: f"[main tid=40{n}];run;work 3\n",
    "templates": lambda n: f"main;#<Class:0x7f{n}>#_app_show_html_erb__{n}88831520026_4{n};escape 3\n",
    "lambdas": lambda n: "".join(f"run;A$$Lambda${n}{k}.0x0000000800c3b0{n}{k}.run;work{k} 3\n" for k in (1, 2)),
    "crate hashes": lambda n: f"main;_ZN4shop3pay17h0123456789abcde{n}E;memcpy 3\n",
    "perf maps": lambda n: f"node {n} 1.0: 1 cpu-clock:\n\t1 JS:*price /srv/a.js:1:5 (/tmp/perf-{n}.map)\n\n",
}


@pytest.mark.parametrize("profile", REDEPLOYS.values(), ids=REDEPLOYS)
def test_redeploying_unchanged_code_adds_no_stacks_and_exports_keep_raw_names(warehouse, tmp_path, profile):
    load(warehouse, 0, profile(0))
    stacks = stack_count(warehouse)
    for day in (1, 2, 3):
        load(warehouse, day, profile(day))
    assert stack_count(warehouse) == stacks
    alone = Warehouse(tmp_path, "alone.db")
    load(alone, 2, profile(2))
    for hidden in ("^$", "escape|work|memcpy"):
        assert exported_leaves(warehouse, "--where", "version=2", "--hide", hidden) == exported_leaves(
            alone, "--hide", hidden)
    warehouse.run("check")


def test_the_pprof_export_keeps_the_shapes_that_pgo_needs(warehouse):
    names = [f"main.Sum[go.shape.{kind}]" for kind in ("int", "string")]
    for day, name in enumerate(names):
        load(warehouse, day, pprof([([(name, f"/go/pkg/mod/a.com/b@v1.{day}.0/sum.go", 3)], 5 + day)]))
    assert selves(warehouse) == {"main.Sum[...]": 11}
    assert exported_leaves(warehouse) == {(names[0], "/go/pkg/mod/a.com/b@v1.0.0/sum.go"): 5,
                                          (names[1], "/go/pkg/mod/a.com/b@v1.1.0/sum.go"): 6}


def files_after(warehouse, *profiles):
    """The files of `price`, once the profiles have been loaded on successive days."""
    for day, content in enumerate(profiles):
        load(warehouse, day, content)
    return sorted(name[len("price ("):-1] for name in warehouse.top() if name.startswith("price"))


ASH, ELM = app("/srv/ash"), app("/srv/elm")
BOTH, ONE = ["/srv/ash/cart.py", "/srv/elm/cart.py"], ["/srv/*/cart.py"]
OTHER = "main (/srv/main.py:1) 1\n"
SUCCESSIONS = {
    "a deploy": ([ASH, ASH, ELM], ONE),
    "a rollback": ([ASH] * 3 + [ELM] * 3 + [ASH] * 3, ONE),
    "a rolling deploy": ([ASH] * 5 + [ELM, ASH] + [ELM] * 5, ONE),
    "two programs side by side": ([ASH, ELM] * 4, BOTH),
    "one profile has both": ([ASH, ELM, ELM, ASH + ELM], BOTH),
    "other code": ([ASH, "price (/srv/elm/cart.py:1) 1\n" + "a (/srv/elm/a.py:1);b (/srv/elm/b.py:1) 1\n"], BOTH),
    "code that is seldom sampled": ([OTHER] * 4 + [OTHER + ASH, OTHER + ELM] + [OTHER] * 4, BOTH),
    "two families in one folder": (
        [app(f"/srv/shop-{name}") + app(f"/srv/bank-{name}").replace("render", "pay").replace("handle", "serve")
         for name in ("ash", "elm")], ["/srv/bank-*/cart.py", "/srv/shop-*/cart.py"]),
    "files that people named": (["price (/srv/cart.py:1) 1\n", "price (/srv/order.py:1) 1\n"],
                                ["/srv/cart.py", "/srv/order.py"]),
    "a hash that no rule recognises, between two that one does": (
        [f"price (/dist/index-{word}.js:1) 1\n" for word in ("XR2WSW52", "Diwrgtda", "GWEV4W4X")],
        ["/dist/index-*.js"]),
    "a generated file name": (["price (/srv/app.k3x.js:1) 1\n", "price (/srv/app.p9q.js:1) 1\n"], ["/srv/app.*.js"]),
    "two bundles that only look like one": (
        ["price (/dist/index-XR2WSW52.js:1) 1\nprice (/dist/index-GWEV4W4X.js:1) 1\n"],
        ["/dist/index-GWEV4W4X.js", "/dist/index-XR2WSW52.js"]),
}


@pytest.mark.parametrize("profiles, files", SUCCESSIONS.values(), ids=SUCCESSIONS)
def test_paths_are_one_file_only_if_they_succeed_each_other(warehouse, profiles, files):
    assert files_after(warehouse, *profiles) == files
    warehouse.run("check")


@pytest.mark.parametrize("version, files", [(1, BOTH), (2, ONE)])
def test_at_the_same_time_only_another_version_is_a_successor(warehouse, version, files):
    load(warehouse, 1, ASH, version=1)
    load(warehouse, 1, ELM, version=version)
    assert files_after(warehouse) == files


@pytest.mark.parametrize("release, files", [([ASH, ASH, ELM, ELM], ONE), ([ASH, ELM, ASH, ELM], BOTH)])
def test_folders_may_take_turns_only_from_release_to_release(warehouse, release, files):
    for day, content in enumerate(release * 3):
        load(warehouse, day, content, version=day // 2)
    assert files_after(warehouse) == files


def test_paths_in_different_services_are_no_succession(warehouse):
    load(warehouse, 1, ASH, service="a")
    load(warehouse, 2, ELM, service="b")
    assert len(warehouse.sql("SELECT DISTINCT file FROM frames")) == 6
    warehouse.run("relabel", "--service", "b", "--set-service", "a")
    assert len(warehouse.sql("SELECT DISTINCT file FROM frames")) == 3


MOVES = {
    "code above grows": ([("", 10, 5, 1), ("", 20, 9, 2)], [("", 13, 5, 1), ("", 23, 9, 2)], {"10": 2, "20": 4}),
    "in one column": ([("", 10, 5, 1), ("", 20, 5, 2)], [("", 13, 5, 1), ("", 25, 5, 2)], {"10": 2, "20": 4}),
    "a new one comes first": ([("", 10, 5, 1), ("f", 20, 1, 7)], [("", 3, 5, 3), ("", 16, 5, 1), ("f", 26, 1, 7)],
                              {"10": 2, "3": 3}),
    "a bundle's line grows": ([("", 2, 30, 1), ("", 2, 80, 2)], [("", 2, 37, 1), ("", 2, 87, 2)],
                              {"2:30": 2, "2:80": 4}),
    "nothing moved": ([("", 10, 5, 1), ("f", 60, 1, 7)], [("", 50, 5, 2), ("f", 60, 1, 7)], {"10": 1, "50": 2}),
    "one lands where another was": ([("", 10, 5, 1), ("", 20, 5, 2)], [("", 20, 5, 1), ("", 30, 5, 2)],
                                    {"10": 2, "20": 4}),
}


@pytest.mark.parametrize("move, folders", [(move, folders) for move in MOVES for folders in ("11", "12")
                                           if (move, folders) != ("one lands where another was", "11")])
def test_anonymous_functions_keep_their_identity_when_code_moves(warehouse, move, folders):
    *profiles, expected = MOVES[move]
    for day, functions in enumerate(profiles):
        load(warehouse, day, cpuprofile(functions, f"/releases/{folders[day]}/a.js"))
    found = {name: value for name, value in selves(warehouse, *SAMPLES).items() if name.startswith("(anonymous)")}
    assert found == {f"(anonymous) (/releases/*/a.js:{place})": value for place, value in expected.items()}
    warehouse.run("check")


def random_history(rng):
    """Deploys in folders that no rule knows, with moving anonymous functions and now and then two folders at once."""
    profiles = []
    for deploy, folder in enumerate(rng.sample(["ash", "birch", "cedar", "elm"], 3)):
        for _ in range(rng.randint(1, 2)):
            functions = [("", 10 + 3 * deploy, 5, 1), ("", 20 + 3 * deploy, 5, 2), ("price", 30 + 3 * deploy, 1, 3)]
            profiles.append(cpuprofile(rng.sample(functions, rng.randint(2, 3)), f"/srv/{folder}/a.js"))
            profiles.append(app(f"/opt/{folder}", rng.randint(1, 9)) + (app("/opt/ash") if rng.random() < 0.15 else ""))
    return list(enumerate(profiles))


@pytest.mark.parametrize("seed", range(4))
def test_neither_the_order_of_ingest_nor_merging_nor_compaction_matters(tmp_path, seed):
    rng = random.Random(seed)
    history = random_history(rng)
    ordered, shuffled, part = (Warehouse(tmp_path, f"{name}.db") for name in "abc")
    for day, content in history:
        load(ordered, day, content)
    for (day, content), into in zip(rng.sample(history, len(history)), itertools.cycle([shuffled, shuffled, part])):
        load(into, day, content)
    shuffled.run("merge", part.path)
    expected = ordered.folded(), exported_leaves(ordered, *SAMPLES)
    assert (shuffled.folded(), exported_leaves(shuffled, *SAMPLES)) == expected
    shuffled.run("compact", "--to", "2027-01-01", "--step", "400d", "--drop-label", "version")
    assert (shuffled.folded(), exported_leaves(shuffled, *SAMPLES)) == expected
    shuffled.run("check")


def test_a_long_load_ends_with_its_names_settled(warehouse):
    """With so many files the evidence is weighed only now and then, so the last deploy is left to the end."""
    warehouse.write("in/2026-09-01.folded", ASH + "".join(f"f (/lib/{n}.py:1) 1\n" for n in range(5000)))
    warehouse.write("in/2026-09-02.folded", ELM)
    warehouse.write("in/2026-09-03.folded", app("/srv/oak"))
    warehouse.run("ingest", "in")
    assert files_after(warehouse) == ONE
    assert warehouse.sql("SELECT pending FROM name_state") == [(0,)]


def test_removing_a_profile_takes_its_evidence_away(warehouse):
    assert files_after(warehouse, ASH, ELM, ASH + ELM) == BOTH
    warehouse.run("rm", "--where", "version=2")
    assert files_after(warehouse) == ONE
    warehouse.run("rm", "--where", "version=0")
    assert files_after(warehouse) == ["/srv/elm/cart.py"]
    warehouse.run("check")
    warehouse.run("rm", "--all")
    for table in ("frame_file", "function", "frame", "sighting", "spelling", "spelling_frame", "spelled_profile"):
        assert warehouse.sql(f"SELECT * FROM {table}") == []

"""Collapsed stacks, as people have them."""

import pytest
from support import FIXTURES

CASES = FIXTURES / "cases"


def totals(warehouse):
    return dict(warehouse.sql("SELECT metric, total FROM profile_totals"))


@pytest.mark.parametrize("name, expected", [
    ("shared-leaf", {"main": (5, 100), "parse": (20, 45), "render": (15, 50), "alloc": (40, 40), "read": (20, 20)}),
    ("recursion", {"walk": (6, 10), "visit": (4, 7)}),
])
def test_cases_worked_on_paper(warehouse, name, expected):
    warehouse.run("ingest", CASES / f"{name}.folded")
    assert warehouse.top() == expected


def test_py_spy_recording(warehouse):
    path = FIXTURES / "py-spy" / "wordcount.folded"
    warehouse.run("ingest", "--rate", 100, "--strict", path)
    top = warehouse.json("top")
    assert top["total"] == 10**7 * sum(int(line.split()[-1]) for line in path.read_text().splitlines())
    assert (top["rows"][0]["name"], top["rows"][0]["file"]) == ("edit_distance (wordcount.py)", "wordcount.py")


@pytest.mark.parametrize("text", [
    "a;b c 3\nd 4\n",
    "a;b c 3\r\nd 4",
    "a;b c 3\rd 4\r",
    "a;b c\t3\nd\t4\n",
    "\n\n\n# total: 7\n// note 1\n  a; b c   3  \n \t\nd 4\n\n",
    "a;b c; 3\n;d 4\n",
    "a;b c 1\nd 4.0\na;b c 2e0\ne 0\n",
    "\ufeffa;b c 3\n\ufeffd 4\n",
    "a;b c 3\nd 4\n\x1a",
])
def test_spellings_of_the_same_stacks(warehouse, text):
    warehouse.ingest(text, "--strict")
    assert warehouse.folded() == {"a;b c": 3, "d": 4}


def test_fractions_negatives_and_the_empty_stack(warehouse):
    warehouse.ingest("a;b 0.1\na;b 0.2\na;c -1.25\n 5\n")
    assert warehouse.folded() == {"a;b": 0.3, "a;c": -1.25, "": 5}


@pytest.mark.parametrize("text, function, file, line", [
    ("sys_read_[k]", "sys_read", None, None),
    ("Shop.pay_[j]", "Shop.pay", None, None),
    ("com/example/Shop.pay:12_[i]", "com/example/Shop.pay", None, 12),
    ("work (app/jobs.py:8)", "work (app/jobs.py)", "app/jobs.py", 8),
    ("work (jobs.py)", "work (jobs.py)", "jobs.py", None),
    (r"f (C:\Program Files (x86)\a.py:3)", r"f (C:\Program Files (x86)\a.py)", r"C:\Program Files (x86)\a.py", 3),
    ("_load (<frozen importlib>:4)", "_load (<frozen importlib>)", "<frozen importlib>", 4),
    ("block in each - lib/a.rb:9", "block in each (lib/a.rb)", "lib/a.rb", 9),
    ("operator() (int)", "operator() (int)", None, None),
    ("kworker/0:1", "kworker/0:1", None, None),
    ("example.com:443", "example.com:443", None, None),
])
def test_frames(warehouse, text, function, file, line):
    warehouse.ingest(f"main;{text} 1\n")
    assert warehouse.sql("SELECT function, file, line FROM stacks WHERE depth = 2") == [(function, file, line)]


def test_roots_that_look_like_comments_or_json(warehouse):
    warehouse.ingest("[main];a 1\n{closure};a 2\n#<Class:A>;a 3\n//pkg:lib;a 4\n#a;b 5\n")
    assert warehouse.folded() == {"[main];a": 1, "{closure};a": 2, "#<Class:A>;a": 3, "//pkg:lib;a": 4}


@pytest.mark.parametrize("mode, metric, total", [
    ("wall", "wall:wall:nanoseconds", 105000),
    ("cpu", "cpu:cpu:nanoseconds", 105000),
    ("memory", "heap:growth:bytes", 105),
])
def test_austins_header_says_what_it_measured(warehouse, mode, metric, total):
    warehouse.ingest(f"# austin: 3.3.0\n# mode: {mode}\n\nP1;T1;/a.py:work:8 105\n\n# duration: 2000\n")
    assert warehouse.sql("SELECT metric, total FROM profile_totals") == [(metric, total)]
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(2_000_000,)]


def test_austin(warehouse):
    text = "# austin: 3.3.0\n\nP1;T1;/a.py:work:8 105\n"
    assert "--unit us" in warehouse.ingest(text, "--dry-run").err
    warehouse.ingest(text, "--sample-type", "wall", "--unit", "us")
    assert warehouse.folded("wall:wall:nanoseconds") == {"work (/a.py)": 105000}


@pytest.mark.parametrize("options, expected", [
    ((), {"cpu:samples:count": 3}),
    (("--sample-type", "alloc_space", "--unit", "KiB"), {"heap:alloc_space:bytes": 3072}),
    (("--rate", 99), {"cpu:samples:count": 3, "cpu:cpu:nanoseconds": 30303030}),
    (("--rate", 10, "--type", "wall"), {"wall:samples:count": 3, "wall:wall:nanoseconds": 3 * 10**8}),
    (("--rate", 10, "--sample-type", "wall"), {"wall:samples:count": 3, "wall:wall:nanoseconds": 3 * 10**8}),
])
def test_options_give_the_metric(warehouse, options, expected):
    warehouse.ingest("a;b 3\n", *options)
    assert totals(warehouse) == expected


def test_a_rate_does_not_go_with_a_unit(warehouse):
    assert "--unit" in warehouse.ingest("a;b 3\n", "--rate", 100, "--unit", "ms", status=2).err


def test_a_heading_names_several_metrics(warehouse):
    warehouse.ingest("samples/count cpu/nanoseconds\na;b 1 10\na 2 20\n", "--strict")
    assert totals(warehouse) == {"cpu:samples:count": 3, "cpu:cpu:nanoseconds": 30}


@pytest.mark.parametrize("counts, total", [(None, 75), ("before", 60), ("after", 75), ("diff", 15), ("one", 75)])
def test_two_counts(warehouse, counts, total):
    done = warehouse.run("ingest", *(["--counts", counts] if counts else []), CASES / "two-counts.folded")
    assert ("two numbers" in done.err) == (counts is None)
    assert warehouse.json("top")["total"] == total
    assert ("render 40" in warehouse.top()) == (counts == "one")


def test_a_frame_may_end_in_a_number(warehouse):
    assert "two numbers" not in warehouse.ingest("main;thread 123 45\nmain;idle 5\n").err
    assert warehouse.folded() == {"main;thread 123": 45, "main;idle": 5}


def test_a_guess_of_two_counts_that_proves_wrong_is_refused(warehouse):
    text = f"{'a' * 1000};thread 1 5\n" * 5000 + "main;idle 5\n"
    assert "line 5001: it ends in one number" in warehouse.ingest(text, status=1).err


def test_stacks_without_counts(warehouse):
    assert "--counts none" in warehouse.ingest("a;b\n", "--input-format", "collapsed", status=1).err
    warehouse.ingest("a;b\na;b\na;c 7\n", "--counts", "none")
    assert warehouse.folded() == {"a;b": 2, "a;c 7": 1}


def test_bad_lines_are_counted_and_strict_refuses_them(warehouse):
    text = "a;b 1\na;c 1,5\nnonsense\na;d 2\n"
    assert "line 2: its count has a comma" in warehouse.ingest(text, "--strict", status=1).err
    warning = warehouse.ingest(text).err
    assert "2 lines could not be read" in warning and "a;c 1,5" in warning
    assert warehouse.folded() == {"a;b": 1, "a;d": 2}


def test_a_first_line_longer_than_the_head(warehouse):
    warehouse.ingest(";".join(["frame"] * 20000) + " 2\n")
    assert warehouse.top() == {"frame": (2, 2)}


@pytest.mark.parametrize("text", [
    "It was late; the clock struck 12\nand nobody came.\nThe end, see page 7\n",
    "2026-01-05 14:00:00 GET /a 200\n2026-01-05 14:00:01 GET /b 404\n",
    '{\n  "a;b": 1\n}\n',
    "name;size\na;1\nb;2\n",
    "name, size\na, 1\nb, 2\n",
    "Threads: 4\nVmSwap: 0\n",
    "1 2 3\n4 5 6\n",
    "# only\n# comments\n",
])
def test_other_text_is_not_taken_for_stacks(warehouse, text):
    warehouse.ingest(text, status=1)


def test_a_space_after_each_semicolon(warehouse):
    warehouse.ingest("main; parse; read 20\nmain; work (jobs.py:8) 15\nmain; operator new; malloc 1\n")
    assert warehouse.folded() == {"main;parse;read": 20, "main;work (jobs.py)": 15, "main;operator new;malloc": 1}
    warehouse.ingest("It rained all day; we stayed until 5\nThen it stopped; we left at 6\n", status=1)


def test_austins_full_mode_has_three_metrics(warehouse):
    warehouse.ingest("# austin: 3.7.0\n# mode: full\n\nP1;T0:1;a.py:f:8 105,0,4096\nP1;T0:1;a.py:g:9 200,1,-1024\n")
    assert dict(warehouse.sql("SELECT metric, total FROM profile_totals")) == {
        "wall:wall:nanoseconds": 305000, "cpu:cpu:nanoseconds": 105000, "heap:growth:bytes": 3072}

"""`profdb names`: the user's own rules, and the raw names behind a function."""

import pytest
from deploys import app, exported_leaves, load, selves
from pprof_writer import pprof
from support import Warehouse


@pytest.fixture
def shop(warehouse):
    for day, folder in enumerate(["/srv/releases/1", "/srv/releases/2"]):
        load(warehouse, day, app(folder, 10 + day) + f"main;job_{day};fold.part.{day} {day + 1}\n")
    return warehouse


def answers(warehouse):
    asked = [["top"], ["top", "--granularity", "line"], ["top", "--granularity", "file"], ["tree"], ["heatmap"]]
    return [warehouse.json(*question) for question in asked], warehouse.folded(), exported_leaves(warehouse)


def renamed(warehouse, *arguments):
    return [(row["before"], row["after"]) for row in warehouse.json("names", *arguments)["rows"]]


RULES = [
    (["rewrite", r"^(job)_\d+$", "$1"], {"job": (0, 3)}),
    (["rewrite", "--paths", r"^/srv/releases/\*/", ""], {"price (cart.py)": (21, 21)}),
    (["keep", r"\.part\."], {"fold.part.0": (1, 1), "fold.part.1": (2, 2)}),
    (["keep", "--paths", "cart"], {"price (/srv/releases/1/cart.py)": (10, 10),
                                   "price (/srv/releases/2/cart.py)": (11, 11)}),
]


@pytest.mark.parametrize("rule, expected", RULES)
def test_a_rule_can_be_previewed_applies_to_all_history_and_can_be_undone(shop, rule, expected):
    before = answers(shop)
    preview = renamed(shop, *rule, "--dry-run")
    assert expected.keys() <= {after for _, after in preview}
    assert answers(shop) == before and shop.json("names")["rows"] == []
    assert renamed(shop, *rule) == preview
    assert expected.items() <= shop.top().items()
    assert exported_leaves(shop) == before[2]
    shop.run("check")
    shop.run("names", "remove", shop.json("names")["rows"][0]["pattern"])
    assert answers(shop) == before
    shop.run("check")


@pytest.mark.parametrize("rule, expected", RULES)
def test_a_rule_holds_for_later_profiles_and_travels_with_merge(shop, tmp_path, rule, expected):
    other = Warehouse(tmp_path, "other.db")
    load(other, 5, "idle 1\n")
    other.run("names", *rule)
    assert shop.json("merge", other.path)["rules_added"] == 1
    assert shop.json("merge", other.path)["rules_added"] == 0
    other.run("merge", shop.path)
    assert expected.items() <= shop.top().items()
    assert other.top() == shop.top()


@pytest.mark.parametrize("options", [[], ["--drop-lines"]])
def test_what_a_rule_joined_can_be_parted_after_compaction(warehouse, options):
    load(warehouse, 0, "main 1\n", version=1)
    warehouse.run("names", "rewrite", r"_\d", "")
    for day in (1, 2, 3):
        load(warehouse, day, f"main;job_{day};work {day}\n", version=1)
    warehouse.run("compact", "--to", "2027-01-01", "--step", "400d", *options)
    assert warehouse.folded() == {"main": 1, "main;job;work": 6}
    warehouse.run("names", "remove", r"_\d")
    assert warehouse.folded() == {"main": 1, **{f"main;job_{day};work": day for day in (1, 2, 3)}}
    warehouse.run("check")


def test_rules_may_name_a_path_as_the_evidence_shows_it(warehouse):
    for day, folder in enumerate(["/api/v1", "/api/v2"]):
        load(warehouse, day, app(folder, 1 + day))
    assert selves(warehouse)["price (/api/*/cart.py)"] == 3
    warehouse.run("names", "rewrite", "--paths", r"/api/\*/", "")
    assert selves(warehouse)["price (cart.py)"] == 3
    warehouse.run("names", "keep", "--paths", r"/api/v\d/")
    assert selves(warehouse)["price (/api/v2/cart.py)"] == 2


def test_keep_parts_overloads_and_functions_of_different_files(warehouse):
    warehouse.ingest(pprof([([("_Z3addi", "", 0)], 1), ([("_Z3addd", "", 0)], 2), ([("init", "a.c", 1)], 3),
                            ([("init", "b.c", 1)], 4)]))
    assert selves(warehouse) == {"add": 3, "init": 7}
    warehouse.run("names", "keep", "^(add|init)$")
    assert selves(warehouse) == {"add(int)": 1, "add(double)": 2, "init (a.c)": 3, "init (b.c)": 4}


def test_show_gives_each_raw_name_and_why(shop):
    shop.run("names", "rewrite", "^fold$", "crease")
    why = "a compiler's copy of a function; your rule from '^fold$' to 'crease'"
    assert shop.json("names", "show", "fold.part.1")["rows"] == [
        {"function": "crease", "raw_name": f"fold.part.{number}", "raw_file": None, "why": why} for number in (0, 1)]
    assert [(row["raw_file"], row["why"]) for row in shop.json("names", "show", "price")["rows"]] == [
        (f"/srv/releases/{number}/cart.py", "a release's folder") for number in (1, 2)]
    assert "no function has 'absent'" in shop.run("names", "show", "absent", status=1).err


@pytest.mark.parametrize("arguments, status, message", [
    (["rewrite", "(", "x"], 2, "is no regular expression"),
    (["rewrite", "(a)", "$2"], 2, "$ needs the number of a group"),
    (["rewrite", "(a)", r"\1"], 2, "write $1"),
    (["rewrite", "a"], 2, "takes an expression and its replacement"),
    (["keep", ""], 2, "an expression must be"),
    (["remove", "a"], 1, "no rule of your own"),
])
def test_a_bad_rule_changes_nothing(shop, arguments, status, message):
    assert message in shop.run("names", *arguments, status=status).err
    assert shop.json("names")["rows"] == []


def test_a_rule_without_effect_says_so_and_none_takes_a_whole_name(shop):
    before = shop.top()
    assert "--paths" in shop.run("names", "keep", "releases").err
    shop.run("names", "rewrite", ".*", "")
    assert shop.top() == before


def test_check_finds_and_repairs_names_that_the_rules_do_not_give(shop):
    before = shop.top()
    shop.sql("UPDATE function SET name = 'other' WHERE name = 'fold'")
    assert "name" in shop.run("check", status=1).out
    shop.run("check", "--repair")
    assert shop.top() == before

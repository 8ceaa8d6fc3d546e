"""profdb sql, the table functions, the loadable extension, and the recipes in docs/sql.md."""

import csv
import io
import json
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from pprof_writer import pprof
from support import BUILD, ROOT, Warehouse, needs_plain_build

SECOND, DAY = 10**9, 86400
TODAY = int(time.time()) // DAY * DAY
MANUAL = (ROOT / "docs/sql.md").read_text()
RECIPES = dict(re.findall(r"^### (.*)\n(?:[^#`].*\n|\n)*```sql\n([^`]*)```", MANUAL.split("## Recipes")[1], re.M))
MAIN, PARSE, FRESH = (
    ("main.main", "src/main.go", 5),
    ("main.parse", "src/parse.go", 20),
    ("main.fresh", "src/new.go", 1),
)


def ago(days, shown_as="%F %T"):
    return time.strftime(shown_as, time.gmtime(TODAY - days * DAY))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """api: version 1 twenty days ago, version 2 three days ago, and two heap profiles. web: one profile."""
    warehouse = Warehouse(tmp_path_factory.mktemp("shop"))

    def load(service, days, version, samples, **options):
        labels = ["--label", f"version={version}", "--label", "instance=one"]
        warehouse.ingest(pprof(samples, **options), "--service", service, "--time", ago(days), *labels)

    ten = {"duration_ns": 10 * SECOND}
    load("api", 20, 1, [([MAIN, PARSE], 1 * SECOND, {"tenant": "a"}), ([MAIN], 3 * SECOND, {"tenant": "b"})], **ten)
    load(
        "api", 3, 2, [([MAIN, PARSE], 6 * SECOND, {"tenant": "a"}), ([MAIN, FRESH], 2 * SECOND, {"tenant": "b"})], **ten
    )
    load("web", 2, 7, [(["runtime.gcBgMarkWorker"], 1 * SECOND), (["serve"], 4 * SECOND)], **ten)
    heap = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_space", "bytes")]
    load("api", 3, 2, [([MAIN, PARSE], [1, 100, 10])], types=heap)
    load("api", 2.5, 2, [([MAIN, PARSE], [5, 320, 30])], types=heap)
    return warehouse


def rows(warehouse, query, *arguments):
    return [tuple(row.values()) for row in warehouse.json("sql", query, *arguments)["rows"]]


@pytest.mark.parametrize(
    "query, reason",
    [
        ("hotspots WHERE since = '--to'", "cannot read `since` '--to'"),
        ("hotspots WHERE max_rows = 'x'", "`max_rows` takes a whole number"),
        ("hotspots WHERE filter = 'a=~('", "`filter` '(' is no regular expression"),
        ("hotspots WHERE service = 'web' AND rate = 1 AND per_work = 1", "`per_work` goes with neither `rate` nor"),
        ("flame WHERE service = 'web' AND min_fraction = 2", "`min_fraction` must be from 0 to 1"),
        ("diff", "give `base_since`, `base_until`, `base_filter`"),
        ("line_heat WHERE line_arg = 'x' AND service = 'web'", "`line_arg` takes a line"),
    ],
)
def test_a_reason_names_arguments_as_sql_does(shop, query, reason):
    assert reason in shop.run("sql", f"SELECT * FROM {query}", status=1).err


def test_the_command_keeps_its_own_wording_after_a_table_function_has_run(shop):
    script = "SELECT count(*) FROM hotspots('web'); SELECT :x"
    assert "needs --param x=VALUE" in shop.run("sql", script, status=2).err
    assert "--min-fraction must be" in shop.run("tree", "-s", "web", "--min-fraction", 2, status=2).err


ANSWERS = {
    "What is here?": [
        ("api", "cpu:cpu:nanoseconds", 2, ago(20), ago(3)),
        *[
            ("api", f"heap:{name}", 2, ago(3), ago(2.5))
            for name in ("alloc_objects:count", "alloc_space:bytes", "inuse_space:bytes")
        ],
        ("web", "cpu:cpu:nanoseconds", 1, ago(2), ago(2)),
    ],
    "When each version ran": [("1", ago(20), ago(20)), ("2", ago(3), ago(2.5))],
    "Instances that have gone silent": [("api", "one", ago(2.5)), ("web", "one", ago(2))],
    "The busiest profiles, in cores": [(2, ago(3), 0.8), (1, ago(20), 0.4)],
    "Memory in use by day": [(ago(3, "%F"), 20)],
    "Cost by a sample label": [("a", 7), ("b", 5)],
    "The hottest whole stacks": [("main.main;main.parse", 7), ("main.main", 3), ("main.main;main.fresh", 2)],
    "A week's total by function": [("main.main", 8), ("main.parse", 6), ("main.fresh", 2)],
    "A function's share by version": [("1", 0.25), ("2", 0.75)],
    "Functions that are new this week": [("main.fresh", 2 * SECOND)],
    "Each service's hottest function": [("api", "main.parse", 7 / 12), ("web", "serve", 0.8)],
    "Cores by tenant and day": [(ago(3, "%F"), "a", 0.6), (ago(3, "%F"), "b", 0.2)],
    "The collector's share of each service": [("web", 0.2), ("api", 0)],
    "Who calls a function": [("main.main", 7 * SECOND)],
    "Cost by source file": [("src/parse.go", 7 * SECOND), ("src/main.go", 3 * SECOND), ("src/new.go", 2 * SECOND)],
    "A function's hottest lines": [("src/parse.go", 20, 7 * SECOND)],
    "Bytes for each allocated object": [("main.parse", 64)],
    "The frames of the latest profile's hottest stack": [(1, *MAIN), (2, *PARSE)],
}


@pytest.mark.parametrize("title", sorted(RECIPES.keys() | ANSWERS.keys()))
def test_each_recipe_gives_the_worked_answer(shop, title):
    found = rows(shop, RECIPES[title], "--param", "service=api", "--param", "function=main.parse")
    assert [row for row in found if row[-1] is not None] == [pytest.approx(row) for row in ANSWERS[title]]


def test_the_first_nine_recipes_need_nothing_loaded(shop):
    with closing(sqlite3.connect(shop.path)) as connection:
        for title in list(RECIPES)[:9]:
            parameters = {"service": "api", "function": "main.parse"}
            assert connection.execute(RECIPES[title], parameters).fetchall() == ANSWERS[title]


def test_the_manual_names_every_view_table_function_and_column(shop):
    views = [name for (name,) in shop.sql("SELECT name FROM sqlite_schema WHERE type = 'view'")]
    views.remove("vector_sample")  # it is private
    stock = {name for (name,) in shop.sql("SELECT name FROM pragma_module_list")}
    functions = {name for (name,) in rows(shop, "SELECT name FROM pragma_module_list")} - stock
    assert {"hotspots", "flame", "categories", "line_heat", "timeline", "stack_frames"} <= functions
    assert not functions & {name for (name,) in shop.sql("SELECT name FROM sqlite_schema")}
    for view in views:
        section = MANUAL.split(f"### {view}\n")[1].split("\n##")[0]
        assert [row[1] for row in shop.sql(f"PRAGMA table_info({view})") if f"`{row[1]}`" not in section] == []
    for function in functions:
        assert f"`{function}" in MANUAL
        columns = [row[1] for row in rows(shop, f"PRAGMA table_xinfo({function})")]
        assert [column for column in columns if f"`{column.removesuffix('_arg')}`" not in MANUAL] == []
        assert function == "stack_frames" or {"service", "metric", "since", "until", "filter", "rate", "step"} < set(
            columns
        )


@pytest.mark.parametrize(
    "command, query",
    [
        ("top", "hotspots"),
        ("top -s api -m alloc_space", "hotspots('api', 'alloc_space')"),
        ("top -s api -s web", """hotspots WHERE service = '["api", "web"]'"""),
        ("top -w tenant=a -w version=2", "hotspots WHERE filter = 'tenant=a' AND filter = 'version=2'"),
        ("top -w tenant=a -w version=2", "hotspots WHERE filter = json_array('tenant=a', 'version=2')"),
        ("top --from 7d --to now --rate", "hotspots WHERE since = '7d' AND until = 'now' AND rate = 1"),
        (
            "top --focus main --ignore fresh --hide parse",
            "hotspots WHERE focus = 'main' AND ignore = 'fresh' AND hide = 'parse'",
        ),
        (
            "top --profile 1,3 --sort total --limit 2",
            "hotspots WHERE profile = '1,3' AND sort = 'total' AND max_rows = 2",
        ),
        (
            "top -m inuse_space --aggregate last",
            "hotspots WHERE metric = 'inuse_space' AND aggregate = 'last' AND since IS NULL",
        ),
        ("tree --invert --min-fraction 0.2", "flame WHERE invert = 1 AND min_fraction = 0.2"),
        ("tree --by service,@stack", "flame WHERE group_by = 'service,@stack'"),
        (
            "tree -m alloc_objects --height alloc_space",
            "flame WHERE metric = 'alloc_objects' AND height = 'alloc_space'",
        ),
        ("diff -s api --base-where version=1", "diff WHERE service = 'api' AND base_filter = 'version=1'"),
        ("categories -s web", "categories('web')"),
        ("heatmap --file parse.go", "line_heat WHERE file_arg = 'parse.go'"),
        ("timeline --step 1d --function parse", "timeline WHERE step = '1d' AND function = 'parse'"),
    ],
)
def test_a_table_function_gives_what_its_command_gives(shop, command, query):
    def table(*arguments):
        lines = csv.reader(io.StringIO(shop.run(*arguments, "--format", "csv").out))
        return [[{"true": "1", "false": "0"}.get(cell, cell) for cell in line] for line in lines]

    expected = [[re.sub(r"^([\d-]{10})T([\d:]{8})Z$", r"\1 \2", cell) for cell in line]
                for line in table(*command.split())]
    assert len(expected) > 1 and table("sql", f"SELECT * FROM {query}") == expected


def test_in_and_joins_run_the_report_for_each_value(shop):
    totals = [("api", 12 * SECOND), ("web", 5 * SECOND)]
    for source in (
        "hotspots AS h WHERE service IN ('api', 'web')",
        "hotspots AS h WHERE service = 'api' OR service = 'web'",
        "hotspots AS h, (SELECT DISTINCT service FROM profiles) AS p WHERE h.service = p.service",
    ):
        assert rows(shop, f"SELECT h.service, sum(self) FROM {source} GROUP BY 1") == totals
    versions = "(SELECT '1' AS version UNION SELECT '2') JOIN hotspots ON filter = 'version=' || version"
    query = f"SELECT version, sum(self) / 1e9 FROM {versions} WHERE filter = 'tenant=b' GROUP BY 1"
    assert rows(shop, query) == [("1", 3), ("2", 2)]
    both = (
        "hotspots a JOIN hotspots b USING (name, service) WHERE service = 'api' AND a.since = '7d' AND b.until = '7d'"
    )
    assert sorted(rows(shop, f"SELECT name, (a.self - b.self) / 1e9 FROM {both}")) == [
        ("main.main", -3),
        ("main.parse", 5),
    ]


@pytest.mark.parametrize(
    "condition, message",
    [
        ("since > '2026-01-01'", "since is an argument"),
        ("service != 'api'", "service is an argument"),
        ("service LIKE 'a%'", "service is an argument"),
        ("lower(service) = 'api'", "service is an argument"),
        ("service = 'api' OR self > 0", "service is an argument"),
        ("service NOT IN ('api')", "service is an argument"),
        ("rate", "rate is an argument"),
        ("service = NULL", "service is NULL"),
        ("service = 'api' AND service = 'web'", "two values"),
        ("since = '1d' AND since = '2d'", "two values"),
        ("service = 'apo'", "'api'"),
        ("service = 'api' || char(0)", "NUL"),
        ("service = '[]'", "names no service"),
        ("""filter = '["a=b", 1]'""", "no JSON array of strings"),
        ("granularity = 'lines'", "did you mean 'line'"),
        ("since = 'whenever'", "whenever"),
        ("focus = '('", "focus"),
        (" AND ".join(f"filter = 'version!={number}x'" for number in range(17)), "JSON array"),
    ],
)
def test_a_condition_that_cannot_be_honoured_is_an_error(shop, condition, message):
    done = shop.run("sql", f"SELECT count(*) FROM hotspots WHERE {condition}", status=1)
    assert message in done.err and not done.out


def test_arguments_keep_their_digits_and_case(warehouse):
    names = ["007", "1.10", "7", "API", "api"]
    for value, name in enumerate(names, 1):
        warehouse.ingest(f"f {value}\n", "--service", name)
    query = f"SELECT service, sum(self) FROM hotspots WHERE service IN {tuple(names)} GROUP BY 1 ORDER BY 1"
    assert rows(warehouse, query) == [(name, value) for value, name in enumerate(names, 1)]


def test_service_and_metric_on_regressions_choose_what_is_searched(shop):
    assert rows(shop, "SELECT * FROM regressions WHERE service = 'api' AND metric = 'cpu'") == []
    for condition in ("service = 'apo'", "metric = 'nonesuch'"):
        assert condition.split()[-1] in shop.run("sql", f"SELECT * FROM regressions WHERE {condition}", status=1).err


def test_warnings_and_fields_are_reachable(shop):
    empty = "SELECT * FROM hotspots WHERE since = '2090-01-01'"
    expected = shop.json("top", "--from", "2090-01-01")["warnings"]
    done = shop.run("sql", empty, "--format", "json")
    assert expected and json.loads(done.out)["warnings"] == expected and expected[0] in done.err
    (warnings, summary), top = rows(shop, "SELECT warnings, summary FROM hotspots LIMIT 1")[0], shop.json("top")
    top.update(first_time=ago(20), last_time=ago(2))
    assert {**json.loads(summary), "warnings": json.loads(warnings), "rows": top["rows"]} == top


def test_stack_frames_agrees_with_folded(shop):
    query = (
        "SELECT group_concat(f.function, ';'), sum(is_leaf), folded FROM stacks JOIN stack_frames(id) AS f GROUP BY id"
    )
    found = rows(shop, query)
    assert len(found) >= 5 and all(joined == folded and leaves == 1 for joined, leaves, folded in found)
    assert rows(shop, "SELECT * FROM stack_frames(0) UNION SELECT * FROM stack_frames(NULL)") == []
    assert "needs a stack" in shop.run("sql", "SELECT * FROM stack_frames", status=1).err


def test_sql_comes_from_an_operand_a_file_or_standard_input(shop):
    script = "\ufeff-- two results\r\nSELECT 1 AS a;\r\nSELECT 2 AS b; -- end\r\n"
    shop.write("my query.sql", script)
    for arguments, stdin in (
        ([script[1:]], ""),
        (["my query.sql"], ""),
        (["--file", "my query.sql"], ""),
        (["-"], script),
        ([], script),
    ):
        assert shop.run("sql", "-f", "csv", *arguments, stdin=stdin).out == "a\n1\n\nb\n2\n"
    assert "line 3: no such column: x" in shop.run("sql", "SELECT 1;\nSELECT\nx", status=1).err
    assert "not UTF-8" in shop.run("sql", stdin="SELECT 1".encode("utf-16"), status=1).err
    assert "cannot read missing.sql" in shop.run("sql", "missing.sql", status=1).err
    assert "no SQL statement" in shop.run("sql", " ", status=2).err


@pytest.mark.parametrize(
    "text, value",
    [("7", 7), ("-1.5", -1.5), ("007", "007"), ("1.10", "1.10"), ("'7'", "7"), ("a=b'; --", "a=b'; --"), ("", "")],
)
def test_parameters_are_bound_not_pasted(shop, text, value):
    assert rows(shop, "SELECT :x, @x, $x", "--param", f"x={text}") == [(value,) * 3]


def test_a_missing_or_unused_parameter_is_reported(shop):
    assert "--param x=VALUE" in shop.run("sql", "SELECT :x", status=2).err
    assert "twice" in shop.run("sql", "SELECT :x", "-p", "x=1", "-p", "x=2", status=2).err
    assert "does not use --param y" in shop.run("sql", "SELECT 1", "-p", "y=1").err


def test_values_are_exact_and_long_results_are_whole(shop):
    query = "SELECT 9223372036854775807 AS a, 0.1 AS a, x'00ff' AS b, NULL AS c, CAST(x'61ff' AS TEXT) AS d"
    assert shop.json("sql", query)["rows"] == [{"a": 2**63 - 1, "a:2": 0.1, "b": "00ff", "c": None, "d": "a\\xff"}]
    assert "9223372036854775807" in shop.run("sql", query).out
    for count in (0, 4096, 5000):
        series = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT {count}"
        assert rows(shop, series) == [(number + 1,) for number in range(count)]
        for shown_as in ("csv", "table"):
            assert shop.run("sql", series, "-f", shown_as).out.split() == ["i", *map(str, range(1, count + 1))]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM sample",
        "SELECT 1; DROP VIEW profiles",
        "WITH x AS (SELECT 1) DELETE FROM sample RETURNING id",
        "PRAGMA query_only = 0; CREATE TABLE t(a)",
        "PRAGMA user_version = 99",
        "PRAGMA journal_mode = DELETE",
        "ATTACH 'other.db' AS other",
        "ATTACH 'file:other.db?mode=rwc' AS other",
        "VACUUM INTO 'other.db'",
        "BEGIN IMMEDIATE",
    ],
)
def test_without_write_nothing_changes(shop, statement):
    before = shop.path.read_bytes()
    assert "--write" in shop.run("sql", statement, status=1).err
    assert shop.path.read_bytes() == before and not (shop.folder / "other.db").exists()


def test_write_commits_raises_the_revision_and_rolls_back_an_open_transaction(warehouse):
    warehouse.ingest("a 1\na;b 2\n")
    before = warehouse.sql("SELECT revision FROM warehouse")
    done = warehouse.run("sql", "--write", "CREATE TABLE mine(name); INSERT INTO mine SELECT name FROM hotspots")
    assert "2 rows changed" in done.err and warehouse.sql("SELECT revision FROM warehouse") > before
    assert "rolled back" in warehouse.run("sql", "--write", "BEGIN; DELETE FROM mine", status=1).err
    assert warehouse.sql("SELECT name FROM mine") == [("b",), ("a",)]


@needs_plain_build
def test_the_extension_loads_into_the_shell_and_calls_only_its_host(shop):
    command = ["sqlite3", "-json", shop.path, f".load {BUILD}/profdb", "SELECT name, self FROM hotspots('api')"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {row["name"]: row["self"] for row in found} == {
        name: own for name, (own, _) in shop.top("-s", "api").items()
    }
    symbols = subprocess.run(["nm", "-D", BUILD / "profdb.so"], capture_output=True, check=True, text=True).stdout
    assert re.findall(r"\b(?:sqlite3|profdb|pdb)_\w+", symbols) == ["sqlite3_profdb_init"]


@needs_plain_build
def test_the_extension_loads_into_python(shop):
    with closing(sqlite3.connect(f"file:{shop.path}?mode=ro", uri=True)) as connection:
        connection.enable_load_extension(True)
        for _ in range(2):
            connection.load_extension(str(BUILD / "profdb"))
        query = "SELECT sum(self) FROM hotspots WHERE service = ? AND since IS ?"
        assert connection.execute(query, ("api", None)).fetchall() == [(12 * SECOND,)]
        assert connection.execute(query, ("api", "2090-01-01")).fetchall() == [(None,)]
        warnings = [json.loads(connection.execute("SELECT profdb_warnings()").fetchone()[0]) for _ in range(2)]
        assert warnings[0] and not warnings[1]
        with pytest.raises(sqlite3.OperationalError, match="unknown service"):
            connection.execute(query, ("nonesuch", None))
        assert not connection.in_transaction
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.enable_load_extension(True)
        connection.load_extension(str(BUILD / "profdb"))
        with pytest.raises(sqlite3.OperationalError, match="warehouse"):
            connection.execute("SELECT * FROM hotspots")


def test_a_condition_on_a_timeline_s_function_narrows_those_chosen_otherwise(shop):
    def followed(conditions):
        query = f"SELECT function FROM timeline('api') WHERE step = '5200w' AND {conditions} ORDER BY 1"
        return [name.removeprefix("main.") for (name,) in rows(shop, query)]

    assert followed("top = 2") == ["main", "parse"]
    assert followed("top = 2 AND function = 'main.parse'") == ["parse"]
    assert followed("top = 2 AND function IN ('main.parse', 'main.main', 'main.fresh')") == ["main", "parse"]
    assert followed("function_arg = 'parse' AND function = 'main.fresh'") == []

"""With --repo, history is in commit order, and a finding leads to its commit and its lines."""

import json
import random
import shlex
import shutil

import pytest
from repositories import START, Repository
from serving import Server
from support import Warehouse

MAIN = """#include "shop.h"

int main(void) {
    for (int i = 0; i < ROUNDS; i++) {
        total += handle(i);
        total += compress(i);
    }
    return report(total);
}
"""
SHOP = """#include "shop.h"

static int parse(int request)
{
    int size = measure(request);
    for (int i = 0; i < size; i++)
        sum += digit(request, i);
    return sum;
}

static int render(int page) {
    return draw(page) * 2;
}

int handle(int request) {
    int page = parse(request);
    return render(page);
}
"""
SLOW_LINE = "        sum += recount(request, size);"
HANDLE = ("main", "main.c", "handle(i)")
PARSE = (HANDLE, ("handle", "src/shop.c", "= parse("))
COSTS = {
    (*PARSE, ("parse", "src/shop.c", "measure(")): 300,
    (*PARSE, ("parse", "src/shop.c", "digit(")): 700,
    (*PARSE, ("parse", "src/shop.c", "recount(")): 1000,
    (HANDLE, ("handle", "src/shop.c", "return render("), ("render", "src/shop.c", "draw(")): 3000,
    (("main", "main.c", "compress(i)"),): 5000,
}
GUILTY = 10
# The guilty commit has a neighbour that touches its caller, and one that only comments on its function.
CHANGES = {
    0: ("Start", ("main.c", MAIN), ("src/shop.c", SHOP)),
    4: ("Add a licence", ("src/shop.c", '#include "shop.h"', '/* Free.\n */\n#include "shop.h"')),
    GUILTY: ("Check each digit `twice` <b>", ("src/shop.c", "i++)\n        sum += digit(request, i);\n",
                                              f"i++) {{\n        sum += digit(request, i);\n{SLOW_LINE}\n    }}\n")),
    11: ("Log requests", ("src/shop.c", "    int page =", "    log_request(request);\n    int page =")),
    12: ("Explain parse", ("src/shop.c", "    int size =", "    /* Sizes vary. */\n    int size =")),
    16: ("Tidy parse", ("src/shop.c", "return sum;", "return (sum);")),
}


def build(folder):
    repository = Repository(folder / "repo")
    commits = [repository.commit(*CHANGES.get(at, (f"Note {at}", ("NOTES", f"parse({at})\n")))) for at in range(20)]
    return repository, commits


def load(warehouse, repository, commits, name=lambda commit: commit[:12], runs=3, **options):
    """Measures the commits in the order given."""
    for at, commit in enumerate(commits):
        for run in range(runs):
            warehouse.write(f"{warehouse.path.stem}/{name(commit)}/{at}-{run}.pb",
                            repository.profile(commit, COSTS, at * runs + run, **options))
    warehouse.run("ingest", "--service", "shop", "--path-labels", "{version}/*.pb", warehouse.path.stem)
    return warehouse


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Every third of twenty commits, measured in no order."""
    folder = tmp_path_factory.mktemp("history")
    repository, commits = build(folder)
    measured = commits[::3]
    random.Random(4).shuffle(measured)
    return load(Warehouse(folder), repository, measured), repository, commits


def other(history, name):
    return Warehouse(history[0].folder, name + ".db")


def test_the_guilty_commit_comes_first_with_its_line(history):
    warehouse, repository, commits = history
    result = warehouse.json("regress", "--repo", "repo")
    (row,) = result["rows"]
    assert not result["warnings"]
    assert (row["function"], row["last_good_version"], row["version"]) == ("parse", commits[9][:12], commits[12][:12])
    assert row["commit_count"] == 3
    assert row["commits"] == [
        {"hash": commits[GUILTY], "subject": CHANGES[GUILTY][0], "touches": "function", "function": "parse"},
        {"hash": commits[11], "subject": "Log requests", "touches": "path", "function": "handle"},
        {"hash": commits[12], "subject": "Explain parse", "touches": "file", "function": None}]
    lines = {line["source"]: line for line in row["changed_lines"]}
    assert lines[SLOW_LINE] == {
        "file": "src/shop.c", "function": "parse", "change": "added", "base_line": None,
        "line": repository.line_of(commits[12], "src/shop.c", "recount("), "source": SLOW_LINE,
        "commit": commits[GUILTY], "share_before": None, "share_after": pytest.approx(0.1, abs=0.01)}
    kept = lines["        sum += digit(request, i);"]
    assert (kept["change"], kept["base_line"], kept["line"]) == (None, 9, 10)
    assert (kept["share_before"], kept["share_after"]) == pytest.approx((0.078, 0.07), abs=0.008)
    assert warehouse.json(*shlex.split(row["command"])[1:])["rows"][0]["name"] == "parse"


def test_people_see_the_commits_and_lines_as_text(history):
    warehouse, _, commits = history
    text = warehouse.run("regress", "--repo", "repo", "--check", status=3).out
    assert f"{commits[GUILTY][:12]} {CHANGES[GUILTY][0]} (changes parse)" in text
    assert any(line.lstrip().startswith("+") and line.endswith(SLOW_LINE) and "%" in line for line in text.splitlines())
    markdown = warehouse.run("regress", "--repo", "repo", "--format", "markdown").out
    assert "``Check each digit `twice` <b>``" in markdown.replace("`` ", "``").replace(" ``", "``")
    assert markdown.count("```") == 2


def test_profiles_without_lines_or_files_still_rank_the_commits(history):
    _, repository, commits = history
    warehouse = load(other(history, "bare"), repository, commits[::3], lines=False)
    (row,) = warehouse.json("regress", "--repo", "repo")["rows"]
    assert [(commit["hash"], commit["touches"]) for commit in row["commits"]] == [
        (commits[GUILTY], "function"), (commits[11], "path"), (commits[12], None)]
    assert {(line["share_before"], line["share_after"]) for line in row["changed_lines"]} == {(None, None)}


def test_a_timeline_has_a_step_for_each_commit(history):
    warehouse, _, commits = history
    rows = warehouse.json("timeline", "--repo", "repo", "--function", "parse")["rows"]
    assert [row["rank"] for row in rows] == [commit[:12] for commit in commits[::3]]
    for row in rows:
        assert row["value"] == pytest.approx(warehouse.top("--where", "version=" + row["rank"])["parse"][1] / 3)
    assert commits[18][:12] in warehouse.run("timeline", "--repo", "repo").out
    assert {row["rank"] for row in warehouse.json("timeline", "--repo", "repo", "--step", "1h")["rows"]} == {None}


def test_a_report_follows_the_commits_too(history):
    warehouse, _, commits = history
    warehouse.run("report", "--repo", "repo", "--to", START + 3600, "-o", "out", "--check", status=3)
    summary = json.loads((warehouse.folder / "out/summary.json").read_text())
    assert summary["rows"][0]["commits"][0]["hash"] == commits[GUILTY]
    assert summary["services"][0]["version"] == commits[18][:12]
    ranks = json.dumps([commit[:12] for commit in commits[::3]], separators=(",", ":"))
    assert all(f'"ranks":{ranks}' in page.read_text() for page in (warehouse.folder / "out").glob("*.html"))


def test_a_report_takes_a_label_s_order(history):
    warehouse, repository, commits = other(history, "builds"), *history[1:]
    load(warehouse, repository, commits[18::-3], lambda commit: str(commits.index(commit)))
    warehouse.run("report", "--order-by", "version", "--to", START + 3600, "-o", "builds-out")
    summary = json.loads((warehouse.folder / "builds-out/summary.json").read_text())
    assert [(row["function"], row["last_good_rank"], row["rank"]) for row in summary["rows"]] == [("parse", "9", "12")]
    assert summary["services"][0]["version"] == "18"


def test_a_server_s_repository_serves_its_queries_but_no_url_names_one(history):
    warehouse, _, commits = history
    with Server(warehouse, "--repo", "repo") as server:
        assert server.get("/api/regress").json["rows"][0]["commits"][0]["hash"] == commits[GUILTY]
        server.get("/api/heatmap", {"repo": "."}, status=400)


def test_a_timeline_by_a_label_orders_numbers_and_refuses_what_needs_time(warehouse):
    for at, build_number in enumerate([10, 9, 10, 100]):
        warehouse.ingest(f"main {build_number + at}\n", "--label", f"build={build_number}", "--time", START + at)
    rows = warehouse.json("timeline", "--order-by", "build")["rows"]
    assert [(row["rank"], row["value"], row["profiles"]) for row in rows] == [
        ("9", 10, 1), ("10", 11, 2), ("100", 103, 1)]
    assert "steps of time" in warehouse.run("timeline", "--order-by", "build", "--step", "1h", status=2).err
    assert "build" in warehouse.run("timeline", "--order-by", "biuld", status=None).err


def test_tags_descriptions_and_pseudo_versions_are_commits_but_branches_are_not(warehouse, tmp_path):
    repository = Repository(tmp_path / "repo")
    commits = [repository.commit(f"Change {at}") for at in range(6)]
    repository.git("tag", "-a", "-m", "first", "v9", commits[0])
    repository.git("tag", "v1.0", commits[1])
    names = ["v9", "1.0", repository.git("describe", "--tags", commits[2]), f"v0.0.0-20260101000000-{commits[3][:12]}",
             commits[4][:7] + "-dirty", commits[5]]
    strangers = ["main", "HEAD~2", ":/Change 1", "--output=made", "v9^{tree}", "v9\nv1.0"]
    for at, name in enumerate(names[::-1] + strangers):
        warehouse.ingest(f"main {at + 1}\n", "--label", f"version={name}", "--time", START + at)
    result = warehouse.json("timeline", "--repo", "repo")
    assert [row["rank"] for row in result["rows"]] == names + strangers
    assert "lacks 6 of the 12 versions" in result["warnings"][0]
    assert not list(tmp_path.rglob("made"))


def test_a_version_that_was_not_fetched_is_still_judged(history):
    _, repository, commits = history
    repository.git("clone", "-q", "--depth", "15", f"file://{repository.folder}", "../shallow")
    named = {commit: "f" * 11 + str(at) for at, commit in enumerate(commits[10:14])}
    warehouse = load(other(history, "unfetched"), repository, commits[9:4:-1] + commits[10:14],
                     lambda commit: named.get(commit, commit[:12]))
    result = warehouse.json("regress", "--repo", "shallow", "--check", status=3)
    assert (result["rows"][0]["version"], result["rows"][0]["commits"]) == (named[commits[10]], None)
    assert all("--unshallow" in warning for warning in result["warnings"]) and len(result["warnings"]) == 2


def test_a_service_that_was_deployed_in_order_keeps_its_times(history):
    _, repository, commits = history
    warehouse = other(history, "deployed")
    for hour in range(7 * 8):
        commit = commits[hour // 8 * 3]
        warehouse.write(f"deployed/{commit}/{hour}.pb", repository.profile(commit, COSTS, hour * 60))
    warehouse.run("ingest", "--path-labels", "{commit}/*.pb", "--label", "version=unreleased", "deployed")
    (row,) = warehouse.json("regress", "--repo", "repo")["rows"]
    assert (row["rank"], row["version"], row["commits"][0]["hash"]) == (None, commits[12], commits[GUILTY])
    assert row["from"] < row["time"] < row["to"]


def test_versions_on_several_branches_are_warned_of(warehouse, tmp_path):
    repository = Repository(tmp_path / "repo")
    root, trunk = repository.commit("Root"), repository.commit("Trunk")
    repository.git("checkout", "-q", "-b", "side", root)
    for at, commit in enumerate([repository.commit("Side"), trunk, root]):
        warehouse.ingest(f"main {at + 1}\n", "--label", f"version={commit}", "--time", START + at)
    result = warehouse.json("timeline", "--repo", "repo")
    assert result["rows"][0]["rank"] == root and "2 branches" in result["warnings"][0]


def test_a_folder_that_is_no_repository_is_refused(history, tmp_path):
    warehouse = history[0]
    env = {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent), "GIT_DIR": str(history[1].folder / ".git")}
    assert f"git cannot read {tmp_path}" in warehouse.run("regress", "--repo", tmp_path, status=1, env=env).err
    assert "no program git" in warehouse.run("regress", "--repo", "repo", status=None, env={"PATH": str(tmp_path)}).err


@pytest.mark.parametrize("flag", ["--repo", "--source"])
def test_source_is_that_of_the_revision_that_was_profiled(history, flag):
    warehouse, repository, commits = history
    result = warehouse.json("heatmap", "--where", "version=" + commits[3][:12], flag, "repo", "--context", 1)
    assert result["commit"] == commits[3] and not result["warnings"] and len(result["rows"]) > 12
    for row in result["rows"]:
        text = repository.snapshots[commits[3]][row["file"].removeprefix("/build/")]
        assert row["source"] == text.splitlines()[row["line"] - 1]


@pytest.mark.parametrize("flags", [("--repo", "repo"), ()])
@pytest.mark.parametrize("order", [(3, 18), (18, 3)])
def test_heat_with_a_base_pairs_each_line_with_itself(history, flags, order):
    warehouse, repository, commits = history
    before, after = (commits[at] for at in order)
    sides = [("--where", "version=" + commit[:12]) for commit in (before, after)]
    command = ("heatmap", *sides[1], "--base-where", sides[0][1], *flags)
    result = warehouse.json(*command)
    places = {(path, text) for stack in COSTS for _, path, text in stack}
    expected = {("/build/" + path, *(repository.line_of(commit, path, text) for commit in (before, after)))
                for path, text in places}
    assert {(row["file"], row["base_line"], row["line"]) for row in result["rows"]} == expected
    assert len(result["rows"]) == len(expected) and bool(result["warnings"]) == (not flags)
    alone = [{(row["file"], row["line"]): row for row in warehouse.json("heatmap", *side)["rows"]} for side in sides]
    for row in result["rows"]:
        then, now = (rows.get((row["file"], row[key]), {"total": 0, "total_share": 0})
                     for rows, key in zip(alone, ("base_line", "line")))
        assert (row["base_total"], row["total"]) == (then["total"], now["total"])
        assert row["change"] == pytest.approx(now["total_share"] - then["total_share"])
    (most,) = warehouse.json(*command, "--sort", "self", "-n", 1)["rows"]
    assert most["function"] == "parse" and None in (most["line"], most["base_line"])
    assert most["source"] == (SLOW_LINE if flags else None)


def test_functions_compare_with_a_base_in_sql_too(history):
    warehouse, _, commits = history
    query = f"""SELECT function, base_total, total, change FROM line_heat WHERE list = 'functions' AND absolute = 1
                AND filter = 'version={commits[18][:12]}' AND base_filter = 'version={commits[0][:12]}'"""
    rows = json.loads(warehouse.run("sql", query, "--format", "json").out)
    rows = rows["rows"] if isinstance(rows, dict) else rows
    before, after = (warehouse.top("--where", "version=" + commits[at][:12]) for at in (0, 18))
    assert {row["function"]: (row["base_total"], row["total"], row["change"]) for row in rows} == {
        name: (before[name][1], after[name][1], after[name][1] - before[name][1]) for name in after}


def profile_pair(warehouse, repository, good, bad, path="src/shop.c", costs=COSTS, suffix=""):
    """Measures two commits. The shop's file is at `path` in the second."""
    moved = {tuple((name, file.replace("src/shop.c", path), text) for name, file, text in stack): count
             for stack, count in costs.items()}
    for run in range(12):
        version, data = (good, repository.profile(good, costs, run)) if run < 6 else (
            bad + suffix, repository.profile(bad, moved, run))
        warehouse.write(f"runs/{version}/{run}.pb", data)
    warehouse.run("ingest", "--path-labels", "{version}/*.pb", "runs")


@pytest.mark.parametrize("later", ["renames", "formatter", "edit", "revert"])
def test_later_commits_do_not_hide_the_guilty_one(warehouse, tmp_path, later):
    repository, path = Repository(tmp_path / "repo"), "src/shop.c"
    good = repository.commit(*CHANGES[0])
    repository.commit("Before", (path, "return sum;", "return (sum);"))
    if later == "renames":
        repository.rename(path, path := "src/store.c")
    guilty = repository.commit("Guilty", (path, *CHANGES[GUILTY][1][1:]))
    if later == "renames":
        repository.rename(path, path := "lib/market.c")
    elif later == "formatter":
        repository.commit("Format", (path, repository.files[path].replace("    ", "\t").replace(", ", ",")))
    elif later == "edit":
        repository.commit("Edit", (path, "recount(request, size)", "recount(request, (size))"))
    else:
        repository.commit("Try", (path, "measure(request)", "measure(request) * 9"))
        repository.git("revert", "--no-edit", "HEAD")
        repository.files[path] = (repository.folder / path).read_text()
    bad = repository.commit("After", (path, "return (sum);", "return +sum;"))
    profile_pair(warehouse, repository, good, bad, path)
    (row,) = warehouse.json("regress", "--repo", "repo")["rows"]
    assert (row["commits"][0]["hash"], row["commits"][0]["touches"]) == (guilty, "function")
    rows = warehouse.json("heatmap", "--repo", "repo", "--where", "version=" + bad, "--base-where", "version=" + good,
                          "--function", "parse")["rows"]
    if later != "formatter":
        assert [(row["file"], row["base_line"], row["line"]) for row in rows] == [
            ("/build/" + path, *lines) for lines in ((5, 5), (7, 7), (None, 8))]


def test_a_file_whose_diffs_git_hides_is_read_all_the_same(warehouse, tmp_path):
    repository = Repository(tmp_path / "repo")
    good = repository.commit(*CHANGES[0], (".gitattributes", "shop.c -diff\n"))
    moving = repository.commit(*CHANGES[4])
    bad = repository.commit("Note", ("NOTES", "none\n"))
    for commit in good, bad:
        warehouse.write(f"runs/{commit}/0.pb", repository.profile(commit, COSTS, 0))
    warehouse.run("ingest", "--path-labels", "{version}/*.pb", "runs")
    rows = warehouse.json("heatmap", "--repo", "repo", "--where", "version=" + bad, "--base-where", "version=" + good,
                          "--function", "parse")["rows"]
    assert [(row["base_line"], row["line"]) for row in rows] == [(5, 7), (7, 9)]

    guilty = repository.commit(*CHANGES[GUILTY])
    later = Warehouse(warehouse.folder, "later.db")
    shutil.rmtree(warehouse.folder / "runs")
    profile_pair(later, repository, moving, repository.commit("Picture", ("logo.png", "\0\n+++ b/x\n\0")))
    (row,) = later.json("regress", "--repo", "repo")["rows"]
    assert (row["commits"][0]["hash"], row["commits"][0]["touches"]) == (guilty, "function")


def test_the_hot_line_is_shown_among_many_changes(warehouse, tmp_path):
    repository = Repository(tmp_path / "repo")
    steps = "".join(f"    step({at}, {'OLD' if at % 10 == 0 else 0});\n" for at in range(119))
    repository.commit(*CHANGES[0])
    good = repository.commit("Steps", ("src/shop.c", "    int size", steps + "    int size"))
    repository.commit("Busy", ("src/shop.c", repository.files["src/shop.c"].replace("OLD", "NEW")))
    bad = repository.commit(*CHANGES[GUILTY])
    profile_pair(warehouse, repository, good, bad)
    text = warehouse.run("regress", "--repo", "repo").out
    assert SLOW_LINE in text and f"since {bad[:12]} (last good {good[:12]})" in text
    assert text.count("\n      …\n") == 3  # between three groups of lines, and at the end


def test_lines_are_paired_between_builds_in_different_folders(warehouse, tmp_path):
    repository = Repository(tmp_path / "repo")
    commits = [repository.commit(*CHANGES[at]) for at in (0, 4)]
    for commit, root in zip(commits, ("/ci/base/", "/ci/")):
        warehouse.write(f"runs/{commit}/0.pb", repository.profile(commit, COSTS, 0, root=root))
    warehouse.run("ingest", "--path-labels", "{version}/*.pb", "runs")
    command = ("heatmap", "--where", "version=" + commits[1], "--base-where", "version=" + commits[0])
    for flags in (), ("--repo", "repo"):
        rows = warehouse.json(*command, *flags, "--function", "parse")["rows"]
        assert [(row["file"], row["base_line"], row["line"]) for row in rows] == [
            ("/ci/src/shop.c", 5, 7), ("/ci/src/shop.c", 7, 9)]
        rows = warehouse.json(*command, *flags, "--list", "functions")["rows"]
        assert len(rows) == 4 and all(row["total"] and row["base_total"] for row in rows)


def test_a_dirty_version_lends_no_heat_to_its_commit_s_lines(history):
    _, repository, commits = history
    warehouse = other(history, "dirty")
    load(warehouse, repository, commits[3:15:3], lambda commit: commit + "-dirty" * (commit == commits[12]))
    result = warehouse.json("regress", "--repo", "repo")
    assert {line["share_after"] for line in result["rows"][0]["changed_lines"]} == {None}
    assert "changes that no commit has" in result["warnings"][0]


def test_a_shallow_clone_s_oldest_commit_is_not_blamed_for_all_before_it(history):
    _, repository, commits = history
    repository.git("init", "-q", "../cut")
    repository.git("-C", "../cut", "fetch", "-q", "--depth", "1", f"file://{repository.folder}", *commits[9:13:3])
    warehouse = load(other(history, "cut-runs"), repository, commits[9:13:3], runs=6)
    result = warehouse.json("regress", "--repo", "cut")
    assert [row["commits"] for row in result["rows"]] == [None]
    assert all("--unshallow" in warning for warning in result["warnings"]) and result["warnings"]


LANGUAGES = {
    "go": ("main.(*Cart).Price", """
func (o *Order) Price() int {
\tINNOCENT
}

func (c *Cart) Price(a int) int {
\tfor _, x := range c.items {
\t\tGUILTY
\t}
}

func other() {
\tif c.Price(1) {
\t\tCALLER
\t}
}
"""),
    "py": ("Cart.price (a.py)", """
class Order:
    def price(self):
        INNOCENT
class Cart:
    async def price(
        self,
    ):
        try:
            GUILTY
    def other(self):
        price(
            CALLER)
"""),
    "java": ("shop.Cart.price", """
class Cart {
  int prices() {
    INNOCENT
  }
  public static Map<A, B> price(int a)
      throws E {
    GUILTY
  }
  void b() {
    return price(
      CALLER);
  }
}
"""),
    "js": ("price (a.js)", """
export const price = async (a) => {
  items.map((x) => {
    GUILTY
  });
};
INNOCENT
function b() {
  price(function () {
    CALLER
  });
}
"""),
    "rs": ("shop::Cart::price", """
impl Order {
    fn price() {
        INNOCENT
    }
}
impl Cart {
    pub(crate) fn price<T>(a: T)
    where
        T: A,
    {
        GUILTY
    }
    fn b() {
        match price(1) {
            CALLER
        }
    }
}
"""),
    "cc": ("shop::Cart::price(int)", """
int price(int);
INNOCENT
std::vector<int>
Cart::price(int a) const
{
#if A
out:
    GUILTY
#endif
}
void b() {
    while (price(1)) {
        CALLER
    }
}
"""),
    "rb": ("Cart#price", """
class Cart
  def self.price
    GUILTY
  end
  INNOCENT
  def b
    price do
      CALLER
    end
  end
end
"""),
}


@pytest.mark.parametrize("ending", LANGUAGES)
def test_a_change_is_placed_in_its_function_in_each_language(warehouse, tmp_path, ending):
    name, text = LANGUAGES[ending]
    path = f'a "b"/a.{ending}'
    repository = Repository(tmp_path / "repo")
    good = repository.commit("Start", (path, text))
    for word in "INNOCENT", "GUILTY", "CALLER":
        bad = repository.commit(word, (path, word, word.lower()))
    for run in range(12):
        stacks = f"root;{name} {(1000 if run < 6 else 3000) + run}\nroot;a {4000 - run}\nroot;b {5000 + run % 3}\n"
        warehouse.write(f"runs/{good if run < 6 else bad}/{run}.txt", stacks)
    warehouse.run("ingest", "--path-labels", "{version}/*.txt", "runs")
    (row,) = warehouse.json("regress", "--repo", "repo")["rows"]
    assert [commit["subject"] for commit in row["commits"] if commit["touches"] == "function"] == ["GUILTY"]
    assert row["commits"][0]["subject"] == "GUILTY"

"""report: its verdict and summaries, and the folder that appears whole or not at all."""

import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess

import pytest
from daily_history import write_history
from pprof_writer import pprof
from support import PROGRAM, ROOT, Warehouse

END = ["--to", "2026-01-15"]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    made = Warehouse(tmp_path_factory.mktemp("history"))
    write_history(made, "api", slow_from=9)
    write_history(made, "calm")
    write_history(made, "quiet", days=10)
    made.run("ingest", "--path-labels", "{service}/{version}/*", "in")
    return made


@pytest.fixture
def fleet(loaded, warehouse):
    shutil.copy(loaded.path, warehouse.path)
    return warehouse


def report(warehouse, *flags, folder="out", status=0):
    warehouse.run("report", "-o", folder, *flags, status=status)
    return json.loads((warehouse.folder / folder / "summary.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.S)[1])


def test_the_summary_has_the_regressions_the_costs_and_the_silent(fleet):
    summary = report(fleet, *END)
    assert [summary[key][:10] for key in ("base_from", "base_to", "from", "to")] == [
        "2026-01-07", "2026-01-14", "2026-01-14", "2026-01-15"]
    assert [(row["service"], row["function"], row["version"]) for row in summary["rows"]] == [("api", "encode", "v2")]
    assert summary["silent"] == [{"service": "quiet", "last_time": "2026-01-10T18:00:00Z"}]
    assert [entry["service"] for entry in summary["services"]] == ["api", "calm"]
    for entry in summary["services"]:
        for key, start, end in (("cost", "2026-01-14", "2026-01-15"), ("base_cost", "2026-01-07", "2026-01-14")):
            top = fleet.json("top", "--service", entry["service"], "--rate", "--from", start, "--to", end)
            assert (entry[key], entry["unit"]) == (top["total"], "cores")
        assert entry["change"] == pytest.approx(entry["cost"] / entry["base_cost"] - 1)
        assert (fleet.folder / "out" / entry["page"]).is_file()
    text = (fleet.folder / "out" / "summary.md").read_text()
    assert text.index("`encode`") < text.index("## Services") < text.index("- quiet")


@pytest.mark.threads
def test_several_threads_give_what_one_does(fleet):
    def outputs(folder):
        report(fleet, *END, folder=folder)
        return fleet.json("regress"), contents(fleet.folder / folder)

    processors = os.sched_getaffinity(0)
    several = outputs("several")
    os.sched_setaffinity(0, [min(processors)])
    try:
        assert outputs("one") == several
    finally:
        os.sched_setaffinity(0, processors)


def test_a_page_has_the_deploys_the_change_point_and_the_source(fleet):
    fleet.write("code/m.go", "func main() {\n\n\tdecode()\n\tstore()\n\tencode() // <b>\n}\n")
    summary = report(fleet, *END, "--service", "api", "--source", "code")
    data = page_data(fleet.folder / "out" / summary["services"][0]["page"])
    assert data["deploys"] == [{"time": "2026-01-10T00:00:00Z", "version": "v2", "rollback": False}]
    assert data["findings"][0]["chart"]["series"][0]["values"] == pytest.approx([0.2] * 36 + [1 / 3] * 20, abs=0.015)
    assert {row["line"]: row["source"] for row in data["heat"]["rows"]}[5].strip() == "encode() // <b>"
    assert "nowhere" in fleet.run("report", "-o", "out", *END, "--source", "nowhere", status=1).err


def test_check_fails_once_for_a_regression_and_always_for_silence(fleet):
    both = ["--service", "api", "--service", "calm"]
    assert report(fleet, *END, *both, "--check", status=3)["verdict"] == "regression"
    for _ in range(2):
        summary = report(fleet, *END, *both, "--check", "--known", "out/summary.json")
        assert (summary["verdict"], [row["known"] for row in summary["rows"]]) == ("ok", [True])
    assert "quiet" in report(fleet, *END, "--check", "--known", "out/summary.json", status=4)["reason"]


def test_regressions_are_sought_beyond_a_short_window(fleet):
    summary = report(fleet, *END, "--from", "2026-01-14 18:00", "--base-from", "2026-01-14")
    assert [row["function"] for row in summary["rows"]] == ["encode"]


def test_data_that_ends_early_is_said_with_the_time_that_reaches_it(fleet):
    done = fleet.run("report", "-o", "out", "--to", "2027-06-01", "--check", status=4)
    reaching = re.search(r"give --to (\S+)", done.err)[1]
    for name in ("index.html", "summary.md", "summary.json"):
        assert f"--to {reaching}" in (fleet.folder / "out" / name).read_text()
    summary = report(fleet, "--to", reaching)
    assert summary["notice"] is None and summary["services"][0]["last_time"] == "2026-01-14T18:00:00Z"


def test_the_same_data_gives_the_same_bytes_in_any_order_of_ingest(fleet, loaded, tmp_path_factory):
    other = Warehouse(tmp_path_factory.mktemp("other"))
    for service, version in (("quiet", "v1"), ("calm", "v1"), ("api", "v2"), ("api", "v1")):
        folder = loaded.folder / "in" / service / version
        other.run("ingest", "--service", service, "--label", f"version={version}", folder)
    report(fleet, *END)
    report(other, *END)
    assert contents(fleet.folder / "out") == contents(other.folder / "out")


def test_services_names_never_choose_a_path(warehouse):
    names = ["../x", "__/x", "a/b", "API", "api", ".", "index", "-rf", "é" * 100]
    for name in names:
        warehouse.ingest("main;work 5\n", f"--service={name}", "--time", "2026-01-14 12:00")
    pages = {entry["service"]: entry["page"] for entry in report(warehouse, *END)["services"]}
    assert sorted(pages) == sorted(names) and len({page.lower() for page in pages.values()}) == len(names)
    assert all(re.fullmatch(r"\w[\w.-]*\.html", page, re.A) for page in pages.values())
    assert [page_data(warehouse.folder / "out" / pages[name])["service"] for name in names] == names
    assert {path.name for path in warehouse.folder.iterdir() if "profiles.db" not in path.name} == {"out"}


def test_each_metric_gets_a_page_but_for_one_that_repeats_another(warehouse):
    profiles = ROOT / "fixtures" / "go"
    warehouse.run("ingest", "--time", "2026-01-14 12:00", profiles / "cpu.pb.gz", profiles / "mutex.pb.gz")
    services = report(warehouse, *END)["services"]
    assert [entry["metric"] for entry in services] == [
        "cpu:cpu:nanoseconds", "mutex:contentions:count", "mutex:delay:nanoseconds"]
    assert all(entry["cost"] > 0 for entry in services)


@pytest.mark.parametrize("flags", [["--rate"], ["--all-instances"], ["--per-work"], ["--aggregate", "last"]])
def test_every_way_of_weighing_keeps_every_page(warehouse, flags):
    profiles = ROOT / "fixtures" / "go"
    for time in ("2026-01-13 12:00", "2026-01-14 12:00"):
        warehouse.run("ingest", "--time", time, "--work", 10, profiles / "cpu.pb.gz", profiles / "goroutine.pb.gz")
    changes = [(entry["metric"], entry["change"]) for entry in report(warehouse, *END, *flags)["services"]]
    assert changes == [("cpu:cpu:nanoseconds", 0), ("goroutine:goroutine:count", 0)]


def test_a_page_judges_by_work_as_diff_does_and_passes_on_its_warnings(warehouse):
    for day, factor in ((13, 1), (14, 3)):
        warehouse.write("p.folded", f"main;a {60000 * factor}\nmain;b {40000 * factor}\n")
        warehouse.run("ingest", "--service", "api", "--time", f"2026-01-{day} 12:00", "--work", 10, "p.folded")
    sides = ["--from", "2026-01-14", "--base-from", "2026-01-07"]
    diff = warehouse.json("diff", *sides)
    assert diff["verdict"] != "ok" and diff["warning_codes"] == ["single_run"]
    service = page_data(warehouse.folder / "out" / report(warehouse, *END)["services"][0]["page"])
    for graph in (service["flame"], warehouse.json("flame", *sides)):
        assert all(graph[key] == diff[key] for key in ("verdict", "reason", "measure", "warnings"))


def test_a_folder_that_is_no_report_is_never_replaced(fleet):
    fleet.write("site/index.html", "mine")
    fleet.write("file", "mine")
    assert "not a profdb report" in fleet.run("report", "-o", "site", *END, status=1).err
    fleet.run("report", "-o", "file", *END, status=1)
    assert contents(fleet.folder / "site") == {"index.html": b"mine"} and (fleet.folder / "file").read_text() == "mine"
    assert not list(fleet.folder.glob(".*"))


def test_a_new_report_drops_old_pages_and_keeps_other_files_the_mode_and_a_link(fleet):
    (fleet.folder / "out").mkdir(mode=0o750)
    (fleet.folder / "link").symlink_to("out")
    report(fleet, *END)
    fleet.write("out/notes/todo.txt", "mine")
    report(fleet, *END, "--service", "calm", folder="link/")
    assert sorted(os.listdir(fleet.folder / "out")) == [
        ".profdb-report", "calm.cpu.cpu.nanoseconds.html", "index.html", "notes", "summary.json", "summary.md"]
    assert (fleet.folder / "out/notes/todo.txt").read_text() == "mine"
    assert (fleet.folder / "link").is_symlink() and (fleet.folder / "out").stat().st_mode & 0o777 == 0o750
    assert not list(fleet.folder.glob(".*"))


@pytest.mark.parametrize("on_limit", [signal.SIG_IGN, signal.SIG_DFL])
def test_a_run_that_fails_or_dies_while_writing_leaves_the_old_report(fleet, on_limit):
    report(fleet, *END, "--service", "calm")
    before = contents(fleet.folder / "out")

    def limit_files():
        signal.signal(signal.SIGXFSZ, on_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))

    command = [PROGRAM, "report", "-o", "out", *END]
    done = subprocess.run(command, cwd=fleet.folder, env=fleet.env, capture_output=True, preexec_fn=limit_files)
    assert done.returncode == -signal.SIGXFSZ or b"cannot write 'out/api" in done.stderr
    assert contents(fleet.folder / "out") == before
    report(fleet, *END, "--service", "calm")
    assert contents(fleet.folder / "out") == before and not list(fleet.folder.glob(".*"))


def test_two_runs_do_not_write_one_folder(fleet):
    report(fleet, *END)
    held = os.open(fleet.folder / "out", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert "another report" in fleet.run("report", "-o", "out", *END, status=1).err
    os.close(held)


def test_all_parts_of_a_report_see_one_state_while_ingest_goes_on(fleet):
    loop = 'for n in $(seq 100 999); do "$0" ingest --service api --label version=v2 --time 1768400$n late.pb; done'
    fleet.write("late.pb", pprof([([("late", "m.go", 9)], 10**7)], duration_ns=10**10))
    writer = subprocess.Popen(["sh", "-c", loop, PROGRAM], cwd=fleet.folder, env=fleet.env, start_new_session=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        seen = set()
        while len(seen) < 4 and writer.poll() is None:
            summary = report(fleet, *END, "--service", "api")
            page = page_data(fleet.folder / "out" / summary["services"][0]["page"])
            assert summary["profiles"] - 52 == page["profiles"] == page["flame"]["profiles"] == page["heat"]["profiles"]
            seen.add(page["profiles"])
        assert len(seen) == 4
    finally:
        os.killpg(writer.pid, signal.SIGKILL)
        writer.wait()


@pytest.mark.parametrize("flags, message", [
    ([], "-o DIR"),
    (["-o", "out", "--from", "2026-02-01", *END], "before it ends"),
    (["-o", "out", *END, "--base-to", "2026-01-15"], "the base must end"),
    (["-o", "out", "--granularity", "line"], "--granularity"),
])
def test_wrong_usage_is_refused(fleet, flags, message):
    assert message in fleet.run("report", *flags, status=2).err
    assert not (fleet.folder / "out").exists()


def test_sums_over_windows_of_unequal_length_are_flagged(fleet):
    flags = ["report", "-o", "out", "--service", "calm", *END, "--aggregate", "sum"]
    assert "differ in length" in fleet.run(*flags).err
    assert "differ in length" not in fleet.run(*flags, "--base-from", "2026-01-13").err

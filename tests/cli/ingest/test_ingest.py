"""Which files go in, under what service, labels and time, and when a file counts as known."""

import gzip
import os

import pytest
from pprof_writer import pprof

DAY = 1767571200 * 10**9  # 2026-01-05


def counts(warehouse, *arguments, **options):
    answer = warehouse.json("ingest", *arguments, **options)
    return {key: answer[key] for key in ("added", "replaced", "present", "refused") if answer[key]}


def profiles(warehouse):
    return warehouse.sql("SELECT service, labels, time FROM profiles ORDER BY 1, 2, 3")


def test_path_labels_name_service_and_labels_and_pass_over_the_rest(warehouse):
    for name in ("api/v1/a.pb.gz", "api/v2/b.pb.gz", "web/v1/c.pb.gz", "api/v1/deeper/d.pb.gz", "notes.txt"):
        warehouse.write(f"in/{name}", gzip.compress(pprof([(name, 1)], time_ns=DAY)))
    assert counts(warehouse, "--path-labels", "{service}/{version}/*.pb.gz", "in/") == {"added": 3}
    assert [row[:2] for row in profiles(warehouse)] == [
        ("api", '{"version":"v1"}'),
        ("api", '{"version":"v2"}'),
        ("web", '{"version":"v1"}'),
    ]


def test_options_win_over_the_path_and_a_single_file_matches_by_its_ending(warehouse):
    file = warehouse.write("in/api/v1/eu-a.txt", "main 1\n")
    warehouse.run("ingest", "--path-labels", "{service}/{version}/{zone}-*.txt", "--label", "version=9", file)
    assert [row[:2] for row in profiles(warehouse)] == [("api", '{"version":"9","zone":"eu"}')]


def test_a_pattern_that_matches_nothing_is_an_error(warehouse):
    warehouse.write("in/a.txt", "main 1\n")
    assert "'a.txt'" in warehouse.run("ingest", "--path-labels", "{service}/*.txt", "in", status=1).err


def test_a_folder_may_hold_the_warehouse_hidden_files_and_a_loop(warehouse):
    warehouse.write("a.txt", "main 1\n")
    warehouse.write(".git/config", "[core]\n")
    os.symlink(".", warehouse.folder / "loop")
    os.mkfifo(warehouse.folder / "pipe")
    assert counts(warehouse, ".") == {"added": 1}
    assert counts(warehouse, ".") == {"present": 1}


@pytest.mark.parametrize(
    "name, own_ns, flags, expected",
    [
        ("20250102T030405Z.pb", DAY, ["--time", "2024-02-29 14:00"], "2024-02-29 14:00:00"),
        ("20250102T030405Z.pb", DAY, ["--time", "2024-02-29T14:00:00+02:00"], "2024-02-29 12:00:00"),
        ("20250102T030405Z.pb", DAY, [], "2026-01-05 00:00:00"),
        ("20250102T030405Z.pb", 15 * 10**9, [], "2025-01-02 03:04:05"),
        ("cpu_2025-01-02_03-04-05.pb", 0, [], "2025-01-02 03:04:05"),
        ("api-7-2025-01-02.pb", 0, [], "2025-01-02 00:00:00"),
        ("1735787045.pb", 0, [], "2025-01-02 03:04:05"),
        ("1735787045000000000.pb", 0, [], "2025-01-02 03:04:05"),
        ("build-12345678.pb", 0, [], "2020-09-13 12:26:40"),
    ],
)
def test_the_time_is_given_else_own_else_in_the_name_else_modified(warehouse, name, own_ns, flags, expected):
    file = warehouse.write(name, pprof([("main", 1)], time_ns=own_ns))
    os.utime(file, (1600000000, 1600000000))
    warehouse.run("ingest", file, *flags)
    assert profiles(warehouse) == [("default", "{}", expected)]


def test_a_file_is_the_same_when_touched_moved_or_compressed(warehouse):
    file = warehouse.write("a/cpu.txt", "main 1\n")
    warehouse.run("ingest", file)
    revision = warehouse.sql("SELECT revision FROM warehouse")
    os.utime(file, (1600000000, 1600000000))
    warehouse.write("b/cpu.txt", gzip.compress(b"main 1\n"))
    assert counts(warehouse, "a", "b", "--service", "default") == {"present": 2}
    assert warehouse.sql("SELECT revision FROM warehouse") == revision
    assert counts(warehouse, warehouse.write("a/other.txt", "main 1\n")) == {"added": 1}


def test_other_labels_are_told_of_and_replace_swaps(warehouse):
    file = warehouse.write("a.pb", pprof([("main", 5)], time_ns=DAY))
    warehouse.run("ingest", file, "--label", "v=1")
    assert counts(warehouse, file, "--label", "v=2", "--replace") == {"replaced": 1}
    assert warehouse.sql("SELECT id, labels FROM profiles") == [(2, '{"v":"2"}')]
    assert "--replace" in warehouse.run("ingest", file, "--label", "v=3").err
    assert warehouse.top() == {"main": (10, 10)}


def test_replace_spares_another_instance_with_the_same_content(warehouse):
    for instance in "ab":
        warehouse.write(f"in/{instance}/cpu.pb", pprof([("idle", 1)], time_ns=DAY))
        warehouse.run("ingest", "--replace", "--path-labels", "{instance}/*.pb", "in")
    assert [row[1] for row in profiles(warehouse)] == ['{"instance":"a"}', '{"instance":"b"}']


def test_other_reading_options_change_nothing_without_replace(warehouse):
    file = warehouse.write("a.txt", "main 5\n")
    warehouse.run("ingest", file, "--rate", 100)
    assert "other options" in warehouse.run("ingest", file, "--rate", 50).err
    assert warehouse.json("top")["total"] == 5 * 10**7
    assert counts(warehouse, file, "--rate", 50, "--replace") == {"replaced": 1}
    assert warehouse.json("top")["total"] == 10**8
    assert counts(warehouse, file, "--rate", 50, "--replace") == {"present": 1}


@pytest.mark.parametrize("lines", [1, 1_300_000])
def test_a_grown_file_is_never_counted_twice(warehouse, lines):
    file = warehouse.write("a.txt", "main 1\n" * lines)
    warehouse.run("ingest", file)
    warehouse.write("a.txt", "main 1\n" * lines + "more 2\n")
    assert "grown" in warehouse.run("ingest", file, status=1).err
    assert counts(warehouse, file, "--replace") == {"replaced": 1}
    assert warehouse.top() == {"main": (lines, lines), "more": (2, 2)}
    warehouse.write("a.txt", "tomorrow 7\n" * 3)
    assert counts(warehouse, file, "--replace") == {"added": 1}


@pytest.mark.threads
def test_a_bad_file_is_refused_whole_and_the_others_go_in(warehouse):
    for number in range(80):
        content = gzip.compress(pprof([("main;work", 1)], time_ns=DAY + number))
        warehouse.write(f"in/{number}.pb.gz", content[:-9] if number == 41 else content)
    done = warehouse.run("ingest", "--threads", 4, "in", "missing", status=1)
    assert "in/41.pb.gz: byte" in done.err and "cut short" in done.err and "missing: cannot open" in done.err
    assert warehouse.top() == {"work": (79, 79), "main": (0, 79)}


def test_a_dry_run_tells_what_would_happen(warehouse):
    files = [warehouse.write(f"{name}.pb", pprof([(name[0], 1)], time_ns=DAY)) for name in ("a", "b", "b2")]
    assert counts(warehouse, "--dry-run", *files) == {"added": 2, "present": 1}
    assert not warehouse.path.exists()
    warehouse.run("ingest", files[0])
    assert counts(warehouse, "--dry-run", *files) == {"added": 1, "present": 2}
    assert len(profiles(warehouse)) == 1


@pytest.mark.parametrize("label", ["version", "=1", "a b=1", "service=x", "a!=1"])
def test_a_label_that_no_query_could_name_is_wrong_usage(warehouse, label):
    warehouse.ingest("main 1\n", "--label", label, status=2)


@pytest.mark.parametrize("stack", ["m;a", "main", "a b"])
def test_a_long_count_is_not_taken_for_an_address_in_perf_text(warehouse, stack):
    warehouse.ingest(f"{stack} 9007199254740993\nm;b 1000\n")
    assert warehouse.folded() == {stack: 9007199254740993, "m;b": 1000}

"""The nightly job, run as the shipped cron line runs it."""

import os
import re
import shlex
import subprocess
import time

from daily_history import write_history
from support import BUILD, FIXTURES, ROOT

LABELS = ["--path-labels", "{service}/{version}/*"]


def run(warehouse, command):
    env = {**warehouse.env, "PATH": f"{BUILD}:{ROOT / 'scripts'}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=warehouse.folder, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def night(warehouse, *options):
    return run(warehouse, ["profdb-nightly", warehouse.path, "in", "report", *LABELS, *options])


def write_days(warehouse, service="api", days=40, ended=0, **options):
    now = int(warehouse.write("stamp", "").stat().st_mtime)
    write_history(warehouse, service, days=days, start=now - (days + ended) * 86400, **options)


def test_the_shipped_cron_line_speaks_once_of_a_regression_and_keeps_all_history(warehouse):
    write_days(warehouse, slow_from=34)
    line = (ROOT / "scripts/nightly/profdb.cron").read_text().splitlines()[-1]
    unit = re.search("ExecStart=(.*)", (ROOT / "scripts/nightly/profdb-nightly.service").read_text())[1]
    assert shlex.split(line)[6:] == shlex.split(unit.replace("%S", "/var/lib"))
    command = [word.replace("/var/lib/profdb/", "").replace("incoming", "in") for word in shlex.split(line)[6:]]
    status, said = run(warehouse, command)
    assert status == 3 and "`encode`" in said
    assert run(warehouse, command) == (0, "")
    assert warehouse.sql("SELECT max(merged_count), count(*) FROM profiles") == [(1, 160)]


def test_each_step_gets_its_own_options(warehouse):
    write_days(warehouse)
    options = ["--compact", "--older-than", "30d", "--report", "--title", "It's  $HOME *", "--rm", "--to", "now-35d"]
    assert night(warehouse, "--label", "zone=b", *options)[0] == 0
    assert (warehouse.folder / "report/summary.md").read_text().startswith("# It's  ")
    assert warehouse.sql("SELECT max(merged_count), min(time) > datetime('now', '-36 days'), min(labels ->> 'zone')"
                         " FROM profiles") == [(4, 1, "b")]
    for step in ("--report", "--compact", "--rm"):
        status, said = night(warehouse, "--label", "zone=b", step, "--nonsense")
        assert status == 1 and "--nonsense" in said


def test_retention_that_cuts_a_period_is_quiet(warehouse):
    write_days(warehouse)
    assert night(warehouse, "--compact", "--older-than", "30d") == (0, "")
    ((period, start),) = warehouse.sql("SELECT id, unixepoch(time) FROM profiles WHERE merged_count = 4"
                                       " ORDER BY time LIMIT 1 OFFSET 2")
    edge = f"--to={start + 3600}"
    for narrower in ("--from=2001-01-01", f"--profile={period}"):
        assert "partly outside" in warehouse.run("rm", edge, narrower, "--dry-run").err
    assert night(warehouse, "--compact", "--older-than", "30d", "--rm", edge) == (0, "")
    assert warehouse.sql("SELECT id FROM profiles ORDER BY time LIMIT 1") == [(period,)]


def test_a_broken_or_misplaced_file_fails_one_night(warehouse):
    write_days(warehouse, days=12)
    whole = (FIXTURES / "go/heap-1.pb.gz").read_bytes()
    for name, content in [("in/api/v1/cut.pb.gz", whole[:200]), ("in/misplaced.pb.gz", whole),
                          ("in/api/v1/cut.pb.gz", whole[:300])]:
        time.sleep(0.02)  # file times tick slowly
        warehouse.write(name, content)
        status, said = night(warehouse)
        assert status == 1 and name in said and len(said.splitlines()) == 1
        assert night(warehouse) == (0, "")


def test_a_missing_folder_or_a_broken_warehouse_fails_every_night(warehouse):
    write_days(warehouse, days=12)
    warehouse.write("in/api/v1/bad.pb.gz", b"\x1f\x8b")
    night(warehouse)
    (warehouse.folder / "in").rename(warehouse.folder / "away")
    assert [night(warehouse)[0] for _ in range(2)] == [1, 1]
    (warehouse.folder / "away").rename(warehouse.folder / "in")
    warehouse.sql("DROP TABLE source")
    assert [night(warehouse)[0] for _ in range(2)] == [1, 1]


def test_warnings_are_shown(warehouse):
    write_days(warehouse, days=12)
    warehouse.write("in/api/v1/odd.folded", "main;parse 1\n" * 50 + "no count here\n")
    assert "warning: in/api/v1/odd.folded" in night(warehouse)[1]
    said = night(warehouse, "--report", "--to", "now-100d")[1]
    assert "profdb: warning: " in said and "wrote" not in said


def test_a_retired_service_does_not_fail_the_night(warehouse):
    write_days(warehouse, days=12)
    write_days(warehouse, "old", days=12, ended=30)
    assert night(warehouse)[0] == 0

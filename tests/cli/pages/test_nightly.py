"""The nightly job, run as the shipped cron line runs it."""

import os
import re
import shlex
import subprocess

from daily_history import write_history
from support import BUILD, ROOT


def test_the_shipped_cron_line_speaks_once_of_a_regression_and_compacts(warehouse):
    now = int(warehouse.write("stamp", "").stat().st_mtime)
    write_history(warehouse, "api", days=40, slow_from=34, start=now - 40 * 86400)
    line = (ROOT / "scripts/nightly/profdb.cron").read_text().splitlines()[-1]
    unit = re.search("ExecStart=(.*)", (ROOT / "scripts/nightly/profdb-nightly.service").read_text())[1]
    assert shlex.split(line)[6:] == shlex.split(unit.replace("%S", "/var/lib"))
    command = [word.replace("/var/lib/profdb/", "").replace("incoming", "in") for word in shlex.split(line)[6:]]
    env = {**warehouse.env, "PATH": f"{BUILD}:{ROOT / 'scripts'}:{os.environ['PATH']}"}
    nights = [subprocess.run(command, cwd=warehouse.folder, env=env, capture_output=True, text=True) for _ in range(2)]
    assert nights[0].returncode == 3 and "`encode`" in nights[0].stdout
    assert (nights[1].returncode, nights[1].stdout, nights[1].stderr) == (0, "", "")
    assert warehouse.sql("SELECT max(merged_count), sum(merged_count) FROM profiles") == [(4, 160)]

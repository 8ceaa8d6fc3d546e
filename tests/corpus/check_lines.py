"""Holds the heat map's lines to `go tool pprof -lines -top`, on Go's profiles."""

import os
import re
import subprocess
from collections import defaultdict

import pytest
from corpus import content, files

ROW = re.compile(r"\s*(-?\d+)\S*\s+\S+%\s+\S+%\s+(-?\d+)\S*\s+\S+%\s+.* (\S+\.(?:go|s)):(\d+)(?: \(.*inline\))?")
UNITS = {"nanoseconds": "ns", "bytes": "B"}


def is_from_go(path):
    data = content(path)
    return b"runtime/proc.go" in data or b"runtime/asm_" in data


def pprof_lines(path, sample, unit):
    """Each (file, line) with a (flat, cum) for every function on it."""
    options = ["-symbolize=none", "-lines", "-top", "-nodefraction=0", f"-sample_index={sample}"]
    options.append(f"-unit={UNITS.get(unit, unit)}")
    text = subprocess.run(["go", "tool", "pprof", *options, path], capture_output=True, check=True).stdout
    lines = defaultdict(list)
    for row in filter(None, map(ROW.fullmatch, text.decode(errors="replace").splitlines())):
        lines[os.path.normpath(row[3]), int(row[4])].append((int(row[1]), int(row[2])))
    return lines


@pytest.mark.parametrize("path", filter(is_from_go, files("pprof")), ids=lambda path: path.name)
def test_lines_equal_pprofs(warehouse, path):
    done = warehouse.run("ingest", path, status=None)
    if "--type" in done.err and done.returncode:
        warehouse.run("ingest", "--type", "block", path)
    warehouse.run("names", "keep", "--paths", ".")
    for (metric,) in warehouse.sql("SELECT metric FROM profile_totals WHERE total <> 0"):
        rows = warehouse.json("heatmap", "--metric", metric)["rows"]
        rows = [row for row in rows if row["file"].endswith((".go", ".s"))]
        ours = {(os.path.normpath(row["file"]), row["line"]): row for row in rows}
        theirs = pprof_lines(path, *metric.split(":")[1:])
        assert ours and ours.keys() == {place for place, sums in theirs.items() if any(map(any, sums))}
        for place, row in ours.items():
            flats, cums = zip(*theirs[place])
            assert row["self"] == sum(flats), place
            # pprof lists the functions that share a line apart, and a sample may pass through several of them.
            assert max(cums) <= row["total"] <= sum(cums), place
    assert warehouse.sql("SELECT count(*) FROM profiles") == [(1,)]

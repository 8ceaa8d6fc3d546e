"""Old files open whole and old programs keep working: this build against what scripts/record-format has kept."""

import gzip
import json
import shlex
import subprocess
import sys
import tarfile

import pytest
from support import BUILD, FIXTURES, ROOT

FORMATS = FIXTURES / "formats"
LAST_RELEASED_FORMAT = 1  # all changes to the tables since then make one new format
VERSIONS = sorted(int(path.name.split(".")[0]) for path in FORMATS.glob("*.db.gz"))


def records(version, kind):
    lines = gzip.decompress((FORMATS / f"{version}.answers.jsonl.gz").read_bytes()).splitlines()
    found = [record for record in map(json.loads, lines) if kind in record]
    assert found
    return found


def assert_holds(now, then, place):
    """Keys and columns may have been added."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for key in then:
            assert_holds(now[key], then[key], f"{place}: {key}")
    elif isinstance(then, list):
        now = now[:len(then)] if place.endswith(": columns") else now
        assert len(now) == len(then), place
        for index, item in enumerate(then):
            assert_holds(now[index], item, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then), place


def assert_recorded_answers(warehouse, version):
    for record in records(version, "ask"):
        answer = warehouse.json(*shlex.split(record["ask"]))
        if record["ask"].startswith("sql"):  # a view may have gained columns at its end
            del answer["columns"][len(record["answer"]["columns"]):]
        assert_holds(answer, record["answer"], record["ask"])


@pytest.fixture(params=VERSIONS)
def version(request, warehouse):
    warehouse.path.write_bytes(gzip.decompress((FORMATS / f"{request.param}.db.gz").read_bytes()))
    return request.param


def test_every_released_format_is_kept(warehouse):
    warehouse.ingest("main 1\n")
    assert VERSIONS == list(range(1, LAST_RELEASED_FORMAT + 1))
    assert warehouse.sql("PRAGMA user_version")[0][0] in (LAST_RELEASED_FORMAT, LAST_RELEASED_FORMAT + 1)


def test_a_kept_warehouse_gives_its_answers_with_and_without_its_summaries(warehouse, version):
    assert_recorded_answers(warehouse, version)
    warehouse.run("check")
    for table in ("node_block", "vector_summary", "rollup_summary", "rollup"):
        assert warehouse.sql(f"DELETE FROM {table} RETURNING 1"), f"the kept warehouse should use {table}"
    assert_recorded_answers(warehouse, version)


@pytest.mark.parametrize("repacked", [False, True], ids=["the same bytes", "the same content"])
def test_its_files_are_still_known(warehouse, version, repacked):
    with tarfile.open(FORMATS / f"{version}.inputs.tar.gz") as inputs:
        files = {entry.name: inputs.extractfile(entry).read() for entry in inputs}
    for name, content in files.items():
        warehouse.write(name, gzip.compress(content) if repacked else content)
    counts = [warehouse.json("ingest", *shlex.split(record["ingest"])) for record in records(version, "ingest")]
    assert sum(count["present"] for count in counts) == len(files)
    assert_recorded_answers(warehouse, version)


def test_symbols_fields_constants_flags_and_columns_are_only_added_to():
    command = [sys.executable, ROOT / "scripts/record-format", "--show-interface", BUILD]
    offered = set(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines())
    promised = set((FORMATS / "interface.txt").read_text().splitlines())
    assert {line.split()[0] for line in promised} == {"symbol", "field", "constant", "flag", "column"}
    if sys.maxsize < 2**32:
        promised = {line for line in promised if not line.startswith("field")}  # recorded with 64-bit pointers
    assert sorted(promised - offered) == []

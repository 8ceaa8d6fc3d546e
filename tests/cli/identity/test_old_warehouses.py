"""A warehouse and a list of findings that release 1.0 wrote get today's identities."""

import gzip
import json

import pytest
from deploys import exported_leaves, old_history
from support import FIXTURES, Warehouse

KNOWN = FIXTURES / "identity/format-1.known.json"
TOTALS = """SELECT profile_id, m.metric_id, scale * given.total, increase.total FROM measurement AS m
            JOIN vector AS given ON given.id = vector_id LEFT JOIN vector AS increase ON increase.id = increase_id
            ORDER BY 1, 2"""
SAMPLES = """SELECT profile_id, metric, folded, file, line, labels, value FROM samples JOIN stacks ON id = stack_id
             ORDER BY 1, 2, 3, 4, 5, 6"""
FRAMES = "SELECT function, raw_name, file, raw_file, line FROM frames ORDER BY 1, 2, 3, 4, 5"


@pytest.fixture
def old(warehouse):
    warehouse.path.write_bytes(gzip.decompress((FIXTURES / "identity/format-1.db.gz").read_bytes()))
    return warehouse


def test_it_becomes_what_a_new_ingest_gives_with_every_total_unchanged(old, tmp_path):
    totals = old.sql(TOTALS)
    assert "CPU_TIME" in {name for name, in old.sql("SELECT function FROM frames")}
    old.run("ls")
    old.run("check")
    new = Warehouse(tmp_path, "new.db")
    for arguments, content in old_history():
        new.ingest(content, *arguments)
    assert old.sql(TOTALS) == totals
    assert old.sql(SAMPLES) == new.sql(SAMPLES)
    assert old.sql(FRAMES) == new.sql(FRAMES)
    for service in ("mixed", "heap", "dotnet", "node"):
        assert old.top("--service", service) == new.top("--service", service)
        assert exported_leaves(old, "--service", service) == exported_leaves(new, "--service", service)
    assert old.top("--service", "mixed")["price (/srv/*/cart.py)"] == (30, 30)


def test_its_files_are_still_known(old):
    totals = old.sql(TOTALS)
    for arguments, content in old_history():
        assert old.json("ingest", *arguments, "-", stdin=content)["present"] == 1
    assert old.sql(TOTALS) == totals


def test_its_findings_are_not_raised_again(old):
    before = {row["function"]: row["id"] for row in json.loads(KNOWN.read_text())["rows"]}
    renamed = {"price (/opt/python3.11/cart.py)": "price (/opt/python*/cart.py)", "fold.isra.0": "fold",
               "run": "run (cart.js)"}
    old.run("regress", "--check", status=3)
    rows = old.json("regress", "--known", KNOWN, status=0)["rows"]
    assert {row["function"]: (row["id"], row["known"]) for row in rows} == {
        renamed[name]: (before[name], True) for name in renamed}
    old.run("names", "rewrite", "^fold$", "crease")
    assert old.run("regress", "--check", "--known", KNOWN, status=None).returncode != 3

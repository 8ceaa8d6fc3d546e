"""Holds collapsed stacks to a line-by-line reading."""

import re
from collections import Counter
from decimal import Decimal

import pytest
from corpus import CORPUS, content

COUNTED = re.compile(r"(.*?)\s+(\d+(?:\.\d+)?)")


@pytest.mark.parametrize("path", sorted((CORPUS / "collapsed").glob("*")), ids=lambda path: path.name)
def test_each_depth_has_the_sum_of_its_lines(warehouse, path):
    data = content(path)
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith(("#", "//"))]
    counted = [match for match in map(COUNTED.fullmatch, lines) if match]
    factor = 1000 if re.search(r"^# mode: (wall|cpu)$", text, re.M) else 1  # Austin's microseconds are stored as ns
    by_depth = Counter()
    for match in counted:
        stack = re.sub(r"^P\d+;T\d+", "", match[1])  # Austin's process and thread become labels
        by_depth[sum(bool(frame.strip()) for frame in stack.split(";"))] += Decimal(match[2]) * factor

    warnings = warehouse.run("ingest", path).err
    assert warehouse.json("top")["total"] == float(sum(by_depth.values()))
    stored = warehouse.sql("SELECT depth, sum(value) FROM samples JOIN stacks ON id = stack_id GROUP BY depth")
    assert dict(stored) == pytest.approx({depth: float(total) for depth, total in by_depth.items() if total}, rel=1e-12)
    unread = re.search(r"(\d+) lines? could not be read", warnings)
    assert (int(unread[1]) if unread else 0) == len(lines) - len(counted)

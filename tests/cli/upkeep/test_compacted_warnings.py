"""Groupings, steps and listings say when compaction has taken what they need."""

import pytest
from small_history import INGEST, write_history


@pytest.fixture
def compacted(warehouse):
    write_history(warehouse, "in", range(96))
    warehouse.run(*INGEST, "in")
    warehouse.run("compact", "--to=2026-01-07", "--drop-label=pod")
    return warehouse


def test_a_dropped_label_is_named(compacted):
    for command in ("flame -o f.svg --by pod,@stack", "flame -o f.svg --color label:pod", "tree --by pod",
                    "timeline --by pod", "regress --by pod", "regress --order-by pod", "regress --version-label pod"):
        assert "dropped the label 'pod'" in compacted.run(*command.split()).err, command
    refused = compacted.run("export", "--where=pod=gone", "-o", "out.pb.gz", status=1)
    assert "dropped the label 'pod'" in refused.err


def test_a_rounded_window_is_named(compacted):
    for command in ("ls", "report -o report --to 2026-01-08"):
        assert "rounded: 2026-01-06T07:00" in compacted.run(*command.split(), "--from=2026-01-06 07:00").err, command
        assert "rounded" not in compacted.run(*command.split(), "--from=2026-01-06").err, command


def test_the_default_step_holds_whole_periods(compacted):
    for window in ([], ["--to=2026-01-06"]):
        result = compacted.json("timeline", "--metric=cpu", *window)
        assert (result["step_ns"], result["warnings"]) == (86400 * 10**9, [])
    (warning,) = compacted.json("timeline", "--metric=cpu", "--step=2h")["warnings"]
    assert "steps were rounded" in warning

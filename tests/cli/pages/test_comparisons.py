"""Graphs and categories compare the same sides as diff, and say the same of them."""

import pytest


@pytest.fixture
def versions(warehouse):
    for day, (version, lock) in enumerate([("1.8", 100), ("1.8", 101), ("1.8", 99), ("1.9", 400), ("1.9", 401)], 1):
        stacks = f"main;work 1000\nmain;pthread_mutex_lock {lock}\n"
        warehouse.ingest(stacks, "--label", f"version={version}", "--time", f"2026-01-0{day}")
    return warehouse


@pytest.mark.parametrize("base", [["--base-where", "version=1.8"], ["--base-to", "2026-01-04"],
                                  ["--from", "2026-01-01", "--base-from", "2026-01-01", "--base-to", "2026-01-04"]])
def test_the_base_is_left_out_of_the_selection(versions, base):
    diff, flame, categories = (versions.json(command, *base) for command in ("diff", "flame", "categories"))
    assert (diff["base_profiles"], diff["profiles"], diff["verdict"]) == (3, 2, "regression")
    for key in ("profiles", "base_profiles", "where", "base_where", "base_last_time"):
        assert flame[key] == categories[key] == diff[key]
    assert (flame["verdict"], flame["reason"]) == (diff["verdict"], diff["reason"])
    lock = next(row for row in categories["rows"] if row["category"] == "lock")
    assert (lock["base_value"], lock["value"]) == (300, 801)
    assert lock["share_change"] == pytest.approx(801 / 2801 - 300 / 3300)


@pytest.mark.parametrize("command", ["diff", "flame", "categories"])
def test_sums_over_unequal_sides_are_flagged(versions, command):
    assert "unequal_sides" in versions.json(command, "--base-where", "version=1.8", "--absolute")["warning_codes"]


def test_against_an_empty_base_nothing_is_new(versions):
    typo = ["--base-where", "version=1.80"]
    flame, diff = versions.json("flame", *typo), versions.json("diff", *typo)
    assert "base" not in flame and (flame["start"]["color"], flame["verdict"]) == ("package", "unknown")
    assert {row["status"] for row in diff["rows"]} == {None}
    assert any(text.startswith("in the base") and "did you mean '1.8'" in text for text in diff["warnings"])

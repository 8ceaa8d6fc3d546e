"""Worked cases for selections whose numbers are easily misread, and for the warnings that say so."""

import pytest
from pprof_writer import pprof

SECOND = 10**9


def load(warehouse, service, time, seconds, *labels, own=None):
    """A profile of 10 s."""
    content = pprof([("main;f", seconds * SECOND, own or {})], duration_ns=10 * SECOND)
    warehouse.ingest(content, "-s", service, "--time", f"2026-01-05 {time}", *(f"-l{label}" for label in labels))


def warnings(warehouse, line):
    return " | ".join(warehouse.json(*line.split())["warnings"])


@pytest.fixture
def deployed(warehouse):
    """One instance of api that always takes half a core, with a deploy at 02:00; and web, at a tenth of a core."""
    for hour, version in enumerate([1, 1, 2, 2]):
        load(warehouse, "api", f"0{hour}:00", 5, f"version={version}")
    load(warehouse, "web", "03:00", 1, "version=7")
    return warehouse


def test_versions_that_followed_each_other_count_once(deployed):
    for flags, total in [
        ("--aggregate last", 6 * SECOND),
        ("--aggregate last --from 2026-01-05T02:00:00Z", 6 * SECOND),
        ("-s api --aggregate last --rate", 0.5),
        ("-s api --rate --all-instances", 0.5),
        ("-s api --rate --all-instances --step 1d", 0.5),
    ]:
        result = deployed.json("top", *flags.split())
        assert (result["total"], result["warnings"]) == (total, []), flags


def test_the_times_of_last_are_those_of_the_profiles_that_count(deployed):
    result = deployed.json("top", "-s", "api", "--aggregate", "last")
    assert result["first_time"] == result["last_time"] == "2026-01-05T03:00:00Z"
    result = deployed.json("diff", "--base-where", "version=1", "--aggregate", "last")
    assert result["base_first_time"] == result["base_last_time"] == "2026-01-05T01:00:00Z"


def test_compaction_keeps_the_times_of_the_first_and_the_last_profile(deployed):
    def times():
        top, diff = deployed.json("top", "-s", "api"), deployed.json("diff", "--base-where", "version=1")
        return top["first_time"], top["last_time"], diff["base_last_time"]

    before = times()
    deployed.run("compact", "--older-than", "1d", "--step", "1d")
    assert deployed.sql("SELECT count(*) FROM profiles") == [(3,)]
    assert times() == before == ("2026-01-05T00:00:00Z", "2026-01-05T03:00:00Z", "2026-01-05T01:00:00Z")


@pytest.mark.parametrize("flags", ["--rate", "--aggregate=mean"])
@pytest.mark.parametrize("by", ["service", "service,version,@stack", "@stack,version,service"])
def test_each_node_of_a_tree_has_the_mean_of_its_own_profiles(deployed, by, flags):
    def check(node, keys, where):
        assert node["t"] == pytest.approx(deployed.json("top", flags, *where)["total"]), where
        for child in node.get("c", []):
            if child["n"] in ("main", "f"):
                check(child, keys, where)
            else:
                check(child, keys[1:], [*where, f"--where={keys[0]}={child['n'].replace('(none)', '')}"])

    result = deployed.json("tree", "--by", by, flags)
    assert result["root"]["c"] and not result["warnings"]
    check(result["root"], [key for key in by.split(",") if key != "@stack"], [])


def test_a_flame_graph_says_when_its_levels_are_parts_of_one_average(deployed):
    flame = ["flame", "--by=service,@stack", "--rate", "-o", "out.svg"]
    assert "each service is averaged over all selected profiles" in deployed.run(*flame).err
    assert "averaged" not in deployed.run(*flame, "--all-instances").err


def test_a_function_needs_the_stack_among_the_levels(deployed):
    assert "needs @stack" in deployed.run("tree", "--by", "version", "--function", "f", status=2).err
    assert deployed.json("tree", "--by", "@stack,version", "--function", "f")["root"]["t"] == 21 * SECOND


def test_a_service_that_measures_something_else_is_never_left_out_silently(deployed):
    deployed.ingest("main 3\n", "-s", "script", "-l", "zone=b")
    deployed.ingest(pprof([("main", 1)], types=[("inuse_space", "bytes")]), "-s", "cache", "-l", "zone=c")
    for flags, names in [
        ("", "cache, script"),
        ("-m cpu", "script"),
        ("-m cpu -s api -s cache", "cache"),
        ("-w version!=1", "cache, script"),
        ("-w service=~api|script", "script"),
    ]:
        assert warnings(deployed, f"top {flags}") == f"left out, having no cpu:cpu:nanoseconds: {names}"
    for flags in ["-m inuse_space", "-m cpu:cpu", "-w version=1", "-w service=api", "-s api -s web"]:
        assert warnings(deployed, f"top {flags}") == ""


def test_a_sample_label_called_service_loses_nothing_and_dilutes_nothing(warehouse):
    load(warehouse, "a", "00:00", 2, own={"service": "rpc"})
    load(warehouse, "b", "00:00", 3, own={"service": "rpc"})
    load(warehouse, "c", "00:00", 4)
    rows = warehouse.json("timeline", "--by", "service")["rows"]
    assert {row["series"]: row["value"] for row in rows} == {"service=rpc": 5 * SECOND, "service=c": 4 * SECOND}
    assert warehouse.json("top", "--where", "service=rpc", "--rate")["total"] == 0.25


def test_a_cumulative_rate_spans_a_restart_and_needs_two_profiles(warehouse):
    def snapshot(second, value):
        content = pprof([("main", value)], types=[("alloc_space", "bytes")])
        warehouse.ingest(content, "--time", f"2026-01-05T00:00:{second}Z")

    snapshot(10, 500)
    result = warehouse.json("top", "--rate")
    assert result["total"] is None
    assert len(result["warnings"]) == 1 and "takes a second profile" in result["warnings"][0]
    snapshot(20, 600)
    snapshot(30, 60)
    assert warehouse.json("top", "--rate")["total"] == (100 + 60) / 20


def test_a_base_needs_an_end(deployed):
    for command in ("diff", "flame -o f.html", "export -o f.pb.gz"):
        assert "where the base ends" in deployed.run(*command.split(), "--base-from=2026-01-05 02:00", status=2).err


def test_filters_change_neither_sides_profiles_and_hold_for_both(warehouse):
    for hour in range(3):
        content = pprof([("main;f", 10 + hour, {"tenant": "a"}), ("main;g", 100, {"tenant": "b"})])
        warehouse.ingest(content, "--time", f"2026-01-05 0{hour}:00", f"-lversion={min(hour, 1)}")
    for flags, expected in [
        ("--base-profile 1 --focus f", (2, 23, 1, 10)),
        ("--base-profile 1 --where tenant=a", (2, 23, 1, 10)),
        ("--base-profile 1 --where tenant=a --where version=1", (2, 23, 1, 10)),
        ("--base-where version=0 --where version=~.* --ignore g", (2, 23, 1, 10)),
        ("--base-where tenant=b", (3, 33, 3, 300)),
    ]:
        result = warehouse.json("diff", *flags.split())
        assert tuple(result[key] for key in ("profiles", "total", "base_profiles", "base_total")) == expected, flags


def test_a_year_or_a_count_of_days_is_not_silently_all_time(deployed):
    for start in ("7", "2026", "202601"):
        assert "1970" in warnings(deployed, f"top --from {start}")
        assert "1970" in deployed.run("rm", "--from", start, status=2).err
    assert warnings(deployed, "top --from 0") == warnings(deployed, "top --from 20260105") == ""


def test_adding_up_instances_is_said(deployed):
    assert deployed.json("top", "--rate", "--all-instances")["all_instances"] is True
    assert "all instances together" in deployed.run("top", "--rate", "--all-instances").out


def test_a_flame_graph_of_labels_alone_has_no_function(deployed):
    assert "@stack" in deployed.run("flame", "--by=version", "--function=f", "-o", "f.html", status=2).err

"""Deploys and the latest version, through rollouts and rollbacks, in timeline and in the report."""

import json
import re

import pytest

START = 1767225600


def load(warehouse, instances):
    """Each instance's text has a letter for the version that it ran in each hour. Later instances report later."""
    for number, hours in enumerate(instances):
        for hour, version in enumerate(hours):
            stacks = f"main (m.py:{ord(version)}) 5\n"
            warehouse.write(f"in/{version}/{number}/{START + 3600 * hour + 60 * number}.folded", stacks)
    warehouse.run("ingest", "--service", "api", "--path-labels", "{version}/{instance}/*", "in")


@pytest.mark.parametrize("instances, deploys, latest", [
    (["aaaabbbb", "aaaaaaaa"], [("04:00", "b", False)], "b"),  # a rollout under way
    (["aaaabbbbbbbb", "aaaaaaaabbbb"], [("04:00", "b", False)], "b"),
    (["zzzzaaaa", "zzzzzzzz"], [("04:00", "a", False)], "a"),  # names need not rise
    (["bbbbbbbb", "aaaaaaaa"], [], "b"),  # both were there at the start
    (["aaaabbbba"], [("04:00", "b", False), ("08:00", "a", True)], "a"),
    (["aaaabbbbaaaabbbb"], [("04:00", "b", False), ("08:00", "a", True), ("12:00", "b", False)], "b"),
    (["aaaabbaaaaaa", "aaaaaaaaaaaa"], [("04:00", "b", False), ("05:01", "a", True)], "a"),  # a canary, withdrawn
    (["abcd"], [("01:00", "b", False), ("02:00", "c", False), ("03:00", "d", False)], "d"),
])
def test_deploys_and_the_latest_version(warehouse, instances, deploys, latest):
    load(warehouse, instances)
    found = warehouse.json("timeline", "--deploys")["deploys"]
    assert [(it["time"][11:16], it["version"], it["rollback"]) for it in found] == deploys
    warehouse.run("report", "-o", "out", "--to", "2026-01-02")
    text = (warehouse.folder / "out/api.cpu.samples.count.html").read_text()
    page = json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])
    assert (page["deploys"], page["version"]) == (found, latest)
    assert [row["line"] for row in page["heat"]["rows"]] == [ord(latest)]


def test_several_services_have_no_common_deploys(warehouse):
    load(warehouse, ["aabb"])
    warehouse.ingest("main 1\n", "--service", "web", "--time", START)
    assert warehouse.json("timeline", "--deploys")["deploys"] is None

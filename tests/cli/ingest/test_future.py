"""A time well in the future comes from a wrong clock."""

import json
import os
import time

import pytest
from pprof_writer import pprof
from serving import Server

HOUR, YEAR = 3600, 365 * 86400


def profile(ahead, value=1):
    return pprof([("main", value)], time_ns=int(time.time() + ahead) * 10**9)


def test_a_file_from_the_future_is_refused_wherever_its_time_is(warehouse):
    later = int(time.time()) + YEAR
    os.utime(warehouse.write("touched.folded", "main 1\n"), (later, later))
    warehouse.write("inside.pb", profile(YEAR))
    warehouse.write(f"named-{later}.folded", "main 2\n")
    for name in "touched.folded", "inside.pb", f"named-{later}.folded":
        refused = warehouse.run("ingest", name, status=1)
        assert name in refused.err and "in the future" in refused.err and "--time" in refused.err
        assert warehouse.json("ingest", name, "--time", later)["added"] == 1


def test_a_local_time_that_is_read_as_utc_passes(warehouse):
    warehouse.ingest(profile(14 * HOUR))


def test_a_stream_from_the_future_is_refused(warehouse):
    line = json.dumps({"time": int(time.time()) + YEAR, "op": "read", "n": 1}) + "\n"
    flags = ["--follow", "--frames=op", "--values=n", "--time-field=time"]
    assert "in the future" in warehouse.ingest(line, *flags, status=1).err
    warehouse.ingest(line, *flags, "--time=2026-01-05")
    assert warehouse.json("top")["total"] == 1


@pytest.mark.parametrize("record, flags", [
    ('{{"time": {}, "op": "read"}}\n', ["--frames=op", "--time-field=time"]),
    ("app 1 [000] {}.000000: 1 cycles:\n\t4005d0 read+0x10 (/bin/app)\n\n", []),
], ids=["events", "perf"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_stream_outlasts_one_record_from_the_future(warehouse, record, flags, place):
    times = [int(time.time()) - 2, int(time.time()) - 1]
    times.insert(place, times[0] + YEAR)
    assert "in the future" in warehouse.ingest("".join(map(record.format, times)), "--follow", *flags).err
    assert warehouse.json("top", "--to=now")["total"] == warehouse.json("top")["total"] == 2


@pytest.mark.threads
def test_a_push_from_the_future_is_refused(warehouse):
    later = int(time.time()) + YEAR
    with Server(warehouse, "--accept-pushes") as server:
        server.push(profile(YEAR), status=400)
        server.push(b"main 1\n", {"name": "app", "from": later, "until": later + 10}, status=400)
        assert warehouse.sql("SELECT count(*) FROM profiles") == [(0,)]
        server.push(profile(YEAR), {"time": later})


def test_one_that_is_stored_ends_no_other_instance(warehouse):
    for ahead, value, pod in (-2 * HOUR, 1, "a"), (-HOUR, 2, "a"), (YEAR, 100, "b"):
        warehouse.ingest(profile(ahead, value), f"--label=pod={pod}", "--time", int(time.time() + ahead))
    assert warehouse.json("top", "--aggregate=last")["total"] == 2

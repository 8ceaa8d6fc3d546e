"""Holds the reader of OTLP profiles to Pyroscope's results for the same bytes, and to a short decoder."""

import gzip
import json
from collections import Counter

import pytest
from corpus import content, files
from serving import Server


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data, wanted):
    at, found = 0, []
    while at < len(data):
        tag, at = varint(data, at)
        value, end = varint(data, at) if tag & 7 in (0, 2) else (8 if tag & 7 == 1 else 4, at)
        if tag & 7:
            value, end = data[end:end + value], end + value
        found += [value] * (tag >> 3 == wanted)
        at = end
    return found


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def stacks_in(pprof):
    """A pprof file's totals by raw names, leaf first."""
    strings = fields(pprof, 6)
    names = {fields(function, 1)[0]: strings[fields(function, 2)[0]].decode() for function in fields(pprof, 5)}
    lines = {fields(each, 1)[0]: [names[fields(line, 1)[0]] for line in fields(each, 4)] for each in fields(pprof, 4)}
    totals = Counter()
    for sample in fields(pprof, 2):
        stack = tuple(name for location in packed(fields(sample, 1)[0]) for name in lines[location])
        totals[stack] += sum(packed(fields(sample, 2)[0]))
    return totals


def decoded_totals(data, values_field):
    strings = fields(fields(data, 2)[0], 5)
    totals = Counter()
    for profile in (each for r in fields(data, 1) for scope in fields(r, 2) for each in fields(scope, 2)):
        is_cpu = strings[fields(fields(profile, 1)[0], 1)[0]] == b"samples"
        for sample in fields(profile, 2):
            values = b"".join(fields(sample, values_field))
            total = sum(packed(values)) if values else len(b"".join(fields(sample, 5))) // 8
            if is_cpu:
                totals.update({"cpu:samples:count": total, "cpu:cpu:nanoseconds": total * fields(profile, 6)[0]})
            else:
                totals["offcpu:offcpu:nanoseconds"] += total
    return totals


def name_of(path):
    return path.name


def our_totals(warehouse):
    return dict(warehouse.sql("SELECT metric, sum(total) FROM profile_totals GROUP BY metric"))


@pytest.mark.parametrize("path", [path for path in files("otlp-profiles") if ".json" not in path.name], ids=name_of)
def test_totals_are_those_of_the_release_in_the_files_name(warehouse, path):
    if "v1.7" in path.name:
        assert "layout of 1.7 or earlier" in warehouse.run("ingest", path, status=1).err
        return
    warehouse.run("ingest", path)
    assert our_totals(warehouse) == decoded_totals(content(path), 4 if "v1.10" in path.name else 2)


@pytest.mark.parametrize("path", [path for path in files("otlp-profiles") if "v1.10" in path.name], ids=name_of)
@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_stacks_are_pyroscopes(warehouse, path, kind):
    """Pyroscope's answer is for the processes whose executable has no name, which it keeps as one service."""
    expected = Counter()
    for sample in json.loads((path.parent / f"pyroscope-ebpf-v1.10.pb.bin.{kind}.expected").read_text())["samples"]:
        names = (line.split("[]@")[0] for location in sample["locations"] for line in location["lines"])
        expected[tuple(names)] += int(sample["values"])
    warehouse.run("ingest", path)
    selection = "--metric", f"{kind}:nanoseconds", "--where", "process.executable.name="
    warehouse.run("export", *selection, "-o", "ours.pb.gz")
    assert stacks_in(content(warehouse.folder / "ours.pb.gz")) == expected


@pytest.mark.parametrize("path", [path for path in files("otlp-profiles") if "v1.7" not in path.name], ids=name_of)
def test_a_recorded_request_is_the_same_profile_over_http(warehouse, path):
    media_type = "application/json" if ".json" in path.name else "application/x-protobuf"
    headers = {"Content-Type": media_type, "Content-Encoding": "gzip"}
    with Server(warehouse, "--accept-pushes") as server:
        server.request("POST", "/v1development/profiles", (), gzip.compress(content(path)), headers)
    pushed = our_totals(warehouse)
    assert pushed and "already present" in warehouse.run("ingest", path).err
    assert our_totals(warehouse) == pushed

"""OTLP profiles: the layouts of several releases, in protobuf and JSON, alone and as the Collector frames them."""

import gzip
import json
import os
import random
import subprocess

import pytest
from otlp_writer import CPU, SECOND, START_NS, Message, framed, host_report
from pprof_writer import block, number
from support import FIXTURES

SEED = int(os.environ.get("PROFDB_SEED", 1))
MS = 10**6


def as_json(message):
    return json.dumps(message.json()).encode()


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def profiles(warehouse):
    """Each measurement's service, labels, start and duration in seconds, metric, temporality and total."""
    rows = warehouse.sql(
        """SELECT service, labels, time_ns, p.duration_ns, metric, temporality, total
           FROM profiles AS p JOIN (SELECT profile_id, metric, temporality, total FROM profile_totals)
           ON profile_id = id ORDER BY time_ns, service, labels, metric"""
    )
    return [
        (service, json.loads(labels), (time - START_NS) / SECOND, (duration or 0) / SECOND, *rest)
        for service, labels, time, duration, *rest in rows
    ]


def one_profile(*samples, **options):
    message = Message()
    return message.resource({}, message.profile([message.sample(*sample) for sample in samples], **options))


ENCODINGS = {
    "1.10": Message.binary,
    "1.9": lambda message: message.binary("1.9"),
    "backwards": lambda message: message.binary("1.9", backwards=True),
    "gzip": lambda message: gzip.compress(message.binary()),
    "json": as_json,
    "framed": lambda message: framed(message.binary()),
    "framed zstd": lambda message: framed(zstd(message.binary())),
    "framed json": lambda message: framed(zstd(as_json(message))),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_machines_processes_make_one_profile(warehouse, encoding):
    warehouse.ingest(ENCODINGS[encoding](host_report()))
    host = "default", {"host.name": "alpha"}, 0, 5
    assert profiles(warehouse) == [
        (*host, "cpu:cpu:nanoseconds", "delta", 350 * MS),
        (*host, "cpu:samples:count", "delta", 7),
        (*host, "offcpu:offcpu:nanoseconds", "delta", 12000),
    ]
    assert warehouse.folded("cpu:samples:%") == {"[libc.so.6];handle (app.py)": 3, "outer;inner;schedule": 4}
    where = ["process.pid=42", "thread.id=142", "container.id=c42", "process.executable.name=shop"]
    assert warehouse.json("top", *(f"--where={each}" for each in where))["total"] == 200 * MS


def test_frames_keep_their_places(warehouse):
    warehouse.run("ingest", FIXTURES / "otlp/host.otlp")
    rows = warehouse.sql("SELECT function, line, inlined, module, build_id, address FROM frames")
    assert {(name, line or 0, inlined) for name, line, inlined, *_ in rows} >= {("inner", 20, 1), ("outer", 10, 0)}
    assert [row[3:] for row in rows if row[0] == "[libc.so.6]"] == [("libc.so.6", "ab12", "0x7123")]


@pytest.mark.parametrize("name", ["collector-1.9.otlp", "collector.jsonl"])
def test_each_message_of_a_collectors_file_keeps_its_time(warehouse, name):
    warehouse.run("ingest", FIXTURES / "otlp" / name)
    assert [row[2:4] for row in profiles(warehouse) if row[4] == "cpu:samples:count"] == [(0, 5), (5, 5)]
    assert warehouse.json("top", "--rate")["total"] == 0.07


def test_a_service_has_a_series_for_each_instance_and_none_for_its_processes(warehouse):
    message = Message()
    for instance, pid in ("a", 1), ("a", 2), ("b", 3):
        resource = {"service.name": "api", "service.instance.id": instance, "service.version": "1.4", "shard id": 7}
        resource |= {"process.pid": pid, "process.command_line": "api --password x", "host.ip": ["::1"], "empty": ""}
        message.resource(resource, message.profile([message.sample("main", [pid], attributes={"ok": True, "p": 0.5})]))
    warehouse.ingest(message.binary())
    shared = {"version": "1.4", "shard_id": "7"}
    assert [(row[0], row[1], row[-1]) for row in profiles(warehouse)] == [
        ("api", {"instance": instance, **shared}, 3) for instance in "ab"
    ]
    assert warehouse.json("top", "-w", "ok=true", "-w", "p=0.5", "-w", "process.pid=2")["total"] == 2
    assert b"password" not in warehouse.path.read_bytes()


def test_attributes_may_refer_to_the_table_of_strings(warehouse):
    message = one_profile(("main", [1]))
    key, value = (message.index("string", text) for text in ("service.name", "api"))
    message.resources[0]["resource"]["attributes"] = [{"keyStrindex": key, "value": {"stringValueStrindex": value}}]
    warehouse.ingest(message.binary())
    assert profiles(warehouse)[0][0] == "api"


def test_a_profile_has_only_its_own_metrics_and_levels_are_not_added_over_time(warehouse):
    message = Message()
    in_use = "inuse_space", "By"
    heaps = [message.profile([message.sample("f", [8], [at])], in_use, start=at, seconds=0) for at in (1, 2)]
    idle = message.profile([], start=5)
    probe = message.profile([message.sample("f", (), [1, 2])], ("events", "{event}"))
    message.resource({}, message.profile([message.sample("f", [30])]), *heaps, idle, probe)
    warehouse.ingest(message.binary())
    assert [row[2:] for row in profiles(warehouse)] == [
        (0, 5, "cpu:cpu:nanoseconds", "delta", 30),
        (0, 5, "other:events:count", "delta", 2),
        (1, 0, "heap:inuse_space:bytes", "gauge", 8),
        (2, 0, "heap:inuse_space:bytes", "gauge", 8),
        (5, 5, "cpu:cpu:nanoseconds", "delta", 0),
    ]


def test_time_that_is_given_beside_its_count_counts_once(warehouse):
    message = Message()
    counts = message.profile([message.sample("f", [2])], **CPU)
    message.resource({}, counts, message.profile([message.sample("f", [99 * MS])], period=CPU["period"]))
    warehouse.ingest(message.binary())
    assert [row[-1] for row in profiles(warehouse)] == [99 * MS, 2]


@pytest.mark.parametrize("seconds, temporality", [(0, "cumulative"), (5, "delta")])
def test_allocations_with_no_duration_are_counters(warehouse, seconds, temporality):
    warehouse.ingest(one_profile(("f", [8]), kind=("alloc_space", "bytes"), seconds=seconds).binary())
    assert profiles(warehouse)[0][-2] == temporality


def test_containers_that_were_timed_by_their_own_samples_share_their_machines_time(warehouse):
    message = Message()
    for name, times in ("busy", [0, 1, 2, 4]), ("quiet", [3]):
        samples = [message.sample("f", (), times, {"thread.id": 1})]
        profile = message.profile(samples, start=times[0], seconds=times[-1] - times[0], **CPU)
        message.resource({"service.name": name}, profile)
    warehouse.ingest(message.binary("1.9"))
    assert warehouse.json("top", "--service", "quiet", "--rate")["total"] == 0.05 / 4


def report(turn, services):
    """A machine's report of five seconds, with a little jitter. Each service has one sample."""
    message = Message()
    for name in services:
        start = 5 * turn + turn % 3 / 1000
        profile = message.profile([message.sample("f", (), [start + 1], {"thread.id": 1})], start=start, **CPU)
        message.resource({"service.name": name} if name else {}, profile)
    return message.binary()


@pytest.mark.parametrize("witness", ["", "steady"])
@pytest.mark.parametrize("in_one_file", [False, True])
def test_a_rate_covers_the_reports_in_which_a_service_was_idle_and_none_that_were_lost(warehouse, witness, in_one_file):
    turns = [turn for turn in range(13) if turn not in (4, 5, 6)]
    reports = [report(turn, [witness, "cron"] if turn in (0, 9, 12) else [witness]) for turn in turns]
    for content in [framed(*reports)] if in_one_file else reports + reports[-1:]:
        warehouse.ingest(content)
    assert warehouse.json("top", "-s", "cron", "--rate")["total"] == pytest.approx(3 * 0.05 / 50, rel=1e-3)
    assert warehouse.json("top", "-s", "cron", "--aggregate", "mean")["total"] == 3 * 50 * MS / 10
    assert warehouse.json("top", "-s", witness or "default", "--rate")["total"] == pytest.approx(0.01)
    warehouse.run("check")


def test_a_service_that_was_away_for_over_an_hour_was_not_idle(warehouse):
    warehouse.ingest(framed(*(report(turn, ["", "cron"] if turn in (0, 730) else [""]) for turn in (0, 1, 729, 730))))
    assert warehouse.json("top", "-s", "cron", "--rate")["total"] == pytest.approx(0.01)


@pytest.mark.parametrize("join", [lambda ms: framed(*map(Message.binary, ms)), lambda ms: b"".join(map(as_json, ms))])
def test_a_message_that_was_sent_again_counts_once(warehouse, join):
    warehouse.ingest(join([host_report(), host_report(5), host_report()]))
    assert warehouse.json("top")["total"] == 700 * MS


@pytest.mark.parametrize("release", ["1.9", "1.10"])
@pytest.mark.parametrize("packed", [True, False])
def test_no_layout_is_taken_for_the_other(warehouse, release, packed):
    """Small values and few fields are the hard cases, since those values are also valid indexes."""
    chance, expected = random.Random(SEED), {}
    for case in range(120):
        message, samples, total = Message(), [], 0
        has_values, has_times = chance.choice([(1, 0), (0, 1), (1, 1)])
        keys, has_link = chance.randrange(3), chance.random() < 0.3
        frame = {"lines": [("f", "", 0)], **chance.choice([{}, {"kind": "go"}])}
        for _ in range(chance.randint(1, 3)):
            count = chance.randint(1, 2)
            values = [chance.randint(1, 3) for _ in range(count * has_values)]
            labels = {f"key{key}": chance.choice("ab") for key in range(keys)}
            span = has_link and chance.randint(1, 3)
            samples.append(message.sample([frame], values, range(count * has_times), labels, span))
            total += sum(values) or count
        message.resource({"service.name": f"s{case}"}, message.profile(samples))
        warehouse.write(f"in/{case}.otlp", message.binary(release, packed=packed))
        expected[f"s{case}"] = total
    done = warehouse.run("ingest", "in", status=None)
    refused = done.err.count("do not show whether they have the layout of OTLP 1.9 or of 1.10")
    found = {row[0]: row[-1] for row in profiles(warehouse)}
    assert found == {service: expected[service] for service in found}
    assert len(found) + refused == len(expected) and not (packed and refused)


def old_json():
    message = one_profile(("f", [1])).json()
    profile = message["resourceProfiles"][0]["scopeProfiles"][0]["profiles"][0]
    profile.update(sample=profile.pop("samples"), sampleType=[profile["sampleType"]])
    return json.dumps(message)


def with_profile(body, dictionary=block(2, block(5, b""))):
    return block(1, block(2, block(2, block(1, number(1, 1)) + body))) + dictionary


def changed(change, *samples, **options):
    message = one_profile(*samples or [("f", [1])], **options)
    change(message.resources[0]["scopeProfiles"][0]["profiles"][0], message.tables)
    return message


def with_attributes(profile, tables):
    profile["attributeIndices"] = [0]


BAD_STACK = {"locationIndices": [-1]}
REFUSED = {
    "layout of 1.7 or earlier": with_profile(block(2, number(2, 1) + block(3, b"\1")) + block(3, b"\0")),
    "OTLP 1.6 or earlier": with_profile(block(10, b""), b""),
    "layout of 1.8,": changed(with_attributes).binary("1.8"),
    "layout of 1.8 or earlier": old_json(),
    "2 messages joined": host_report().binary() * 2,
    "cut short within this field": host_report().binary()[:-9],
    "message 1: it is incomplete": framed(host_report().binary())[:-9],
    "stack 9 is referred to": changed(lambda profile, _: profile["samples"][0].update(stackIndex=9)).binary(),
    "location -1 is referred to": as_json(changed(lambda _, tables: tables["stackTable"][1].update(BAD_STACK))),
    "line 1: values is '1.5'": as_json(changed(lambda profile, _: profile["samples"][0].update(values=["1.5"]))),
    "add up to more than 2^63": one_profile(("f", [2**63 - 1, 1])).binary(),
    "holds no OTLP profiles": '{"resourceProfiles":[{"scopeProfiles":[]}]}',
    "unpacked, the message is larger": block(1, block(2, block(2, block(1, number(1, 1))) + block(2, b"") * 200_000))
    + block(2, b""),
    "--input-format otlp-profiles-json": b'{"resourceLogs":[]}\n' * 5000 + as_json(host_report()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_named(warehouse, message):
    assert message in warehouse.ingest(REFUSED[message], status=1).err


def test_a_file_that_is_still_being_written_gives_its_whole_messages(warehouse):
    content = (FIXTURES / "otlp/collector-1.9.otlp").read_bytes()[:-9]
    assert "message 2: it is incomplete" in warehouse.ingest(content, "--strict", status=1).err
    assert "message 2 is incomplete" in warehouse.ingest(content).err
    assert warehouse.json("top")["total"] == 350 * MS


def test_a_file_with_spans_too_says_so_whichever_is_read(warehouse):
    content = as_json(host_report()) + b"\n" + (FIXTURES / "spans/render.otlp.jsonl").read_bytes()
    assert "also holds profiles" in warehouse.ingest(content).err
    assert "also holds spans" in warehouse.ingest(content, "--input-format", "otlp-profiles-json").err


def test_references_and_compression_cannot_multiply_the_work(warehouse):
    message = one_profile(([{"lines": [("f", "", 1)] * 1000}], [1]))
    message.tables["stackTable"] += [{"locationIndices": [1] * 60}] * 200
    message.resources[0]["scopeProfiles"][0]["profiles"][0]["samples"] = [
        {"stackIndex": index, "values": [1]} for index in range(2, 202)
    ]
    assert "for each byte of the file" in warehouse.ingest(message.binary(), status=1).err
    padded = gzip.compress(host_report().binary() + block(99, bytes(50_000)))
    assert "--max-size" in warehouse.ingest(framed(*[padded] * 3), "--max-size", "100K", status=1).err

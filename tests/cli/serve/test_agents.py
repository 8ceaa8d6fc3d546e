"""Requests as the sources of Pyroscope's SDKs, Alloy, profilecli and the OpenTelemetry Collector make them."""

import base64
import gzip
import json
import os
import random
import sqlite3
from contextlib import closing

import pytest
from jfr_writer import Chunk, trace
from otlp_writer import host_report
from pprof_writer import block, number, pprof
from serving import Server
from support import FIXTURES

pytestmark = pytest.mark.threads
PUSH, OTLP = "/push.v1.PusherService/Push", "/v1development/profiles"
SECOND = 10**9
START = 1767225600 * SECOND
PROTO = {"Content-Type": "application/proto"}
ALLOY = {**PROTO, "Connect-Protocol-Version": "1", "Connect-Timeout-Ms": "10000", "Accept-Encoding": "gzip"}
RUST = {**PROTO, "Content-Encoding": "gzip"}
COLLECTOR = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
JSON = {"Content-Type": "application/json; charset=utf-8"}
GO_HEAP = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes")]
CONTENTION = [("contentions", "count"), ("delay", "nanoseconds")]
CPU = pprof([("main;work", 7)], time_ns=START, duration_ns=10 * SECOND)


@pytest.fixture
def server(warehouse):
    with Server(warehouse, "--accept-pushes", "--max-body", "1M") as running:
        yield running


def series(labels, *profiles, ids=()):
    pairs = labels.items() if isinstance(labels, dict) else labels
    body = b"".join(block(1, block(1, name.encode()) + block(2, value.encode())) for name, value in pairs)
    for at, profile in enumerate(profiles):
        body += block(2, block(1, profile) + (block(2, ids[at].encode()) if ids else b""))
    return block(1, body)


def post(server, body, headers=ALLOY, path=PUSH, parameters=(), **options):
    compressed = headers.get("Content-Encoding") == "gzip"
    return server.request("POST", path, parameters, gzip.compress(body) if compressed else body, headers, **options)


def stored(warehouse):
    return sorted(warehouse.sql("SELECT metric, temporality, total FROM profile_totals"))


def series_of(warehouse):
    return {(service, labels) for service, labels in warehouse.sql("SELECT service, labels FROM profiles")}


def test_the_python_ruby_and_rust_sdks_send_gzip_and_a_retry_is_harmless(warehouse, server):
    """Python's memory profile has Go's sample types and a duration, but its levels are no changes."""
    labels = {"service_name": "shop", "env": "prod", "otel.scope.name": "com.grafana.pyroscope/python"}
    heap = pprof([("main", [2, 64, 1, 32])], GO_HEAP, START, 10 * SECOND)
    body = series({"__name__": "process_cpu", **labels}, CPU, ids=["1f"])
    body += series({"__name__": "memory", **labels}, heap, ids=["2e"])
    for _ in range(2):
        reply = post(server, body, RUST)
        assert (reply.body, reply.headers["Content-Type"]) == (b"", "application/proto")
    assert stored(warehouse) == [
        ("cpu:cpu:nanoseconds", "delta", 7),
        ("heap:alloc_objects:count", "delta", 2),
        ("heap:alloc_space:bytes", "delta", 64),
        ("heap:inuse_objects:count", "gauge", 1),
        ("heap:inuse_space:bytes", "gauge", 32),
    ]
    assert series_of(warehouse) == {("shop", '{"env":"prod","otel.scope.name":"com.grafana.pyroscope/python"}')}


def test_the_dotnet_sdk_sends_a_request_for_each_type(warehouse, server):
    """It adds the user's tags after its own, also those with the same names, and keeps an address's last slash."""
    kinds = {
        "process_cpu": [("cpu", "nanoseconds"), ("cpu_samples", "count")],
        "gc": [("cpu", "nanoseconds"), ("cpu_samples", "count")],
        "memory": [("alloc_samples", "count"), ("alloc_size", "bytes")],
        "lock": [("lock_count", "count"), ("lock_time", "nanoseconds")],
    }
    for name, types in kinds.items():
        labels = [("__name__", name), ("service_name", "app"), ("spy_name", "dotnetspy"), ("spy_name", "mine")]
        post(server, series(labels, pprof([("App!Main", [3, 5])], types, START, 15 * SECOND)), PROTO, "/" + PUSH)
    totals = {metric: total for metric, temporality, total in stored(warehouse) if temporality == "delta"}
    expected = {"cpu:cpu:nanoseconds": 3, "heap:alloc_space:bytes": 5, "lock:delay:nanoseconds": 5}
    assert totals.items() > expected.items() and totals["gc:cpu:nanoseconds"] == 3
    assert series_of(warehouse) == {("app", '{"spy_name":"mine"}')}
    assert warehouse.json("top", "-m", "cpu")["metric"] == "cpu:cpu:nanoseconds"


@pytest.mark.parametrize(
    "mark, rate",
    [({"otel.scope.name": "com.grafana.pyroscope/dotnet"}, 0.4), ({"jfr_event": "itimer"}, 0.4), ({}, 1)],
)
def test_a_rate_covers_the_reports_that_left_out_a_type_with_no_samples(warehouse, server, mark, rate):
    """The third report is lost."""
    for turn in 0, 1, 3, 4, 5:
        time = START + 10 * SECOND * turn
        if turn in (0, 5):
            post(server, series({"__name__": "mutex", **mark}, pprof([("f", [10, 9])], CONTENTION, time, 10 * SECOND)))
        cpu = pprof([("f", 7)], time_ns=time, duration_ns=10 * SECOND)
        post(server, series({"__name__": "process_cpu", **mark}, cpu))
    assert warehouse.json("top", "-m", "contentions", "--rate")["total"] == rate


@pytest.mark.parametrize(
    "labels, client, total",
    [
        ({"otel.scope.name": "com.grafana.pyroscope/python"}, "Alloy/v1", 14),
        ({}, "pyroscope-rs/rbspy/1.0 reqwest", 14),
        ({}, "pyroscope/1.14", 7),
    ],
)
def test_two_workers_may_send_the_same_bytes_but_a_file_is_uploaded_once(warehouse, server, labels, client, total):
    for each in "a", "b", "a":
        post(server, series(labels, CPU, ids=[each]), {**RUST, "User-Agent": client})
    assert warehouse.json("top")["total"] == total


@pytest.mark.parametrize(
    "labels, duration",
    [({"__name__": "memory", "__delta__": "false"}, 15 * SECOND), ({"__name__": "godeltaprof_memory"}, 0)],
)
def test_alloys_deltas_are_not_taken_again(warehouse, server, labels, duration):
    for turn in range(2):
        heap = pprof([("main", [4, 600, 1, 8])], GO_HEAP, START + 15 * SECOND * turn, duration)
        post(server, series({**labels, "instance": "a:80", "service_name": "api"}, gzip.compress(heap)))
    assert [warehouse.json("top", "-m", metric)["total"] for metric in ("alloc_space", "inuse_space")] == [1200, 8]


def test_a_restart_that_alloy_subtracted_across_takes_nothing_away(warehouse, server):
    profile = pprof([("old", [-5, -900]), ("new", [1, 30])], CONTENTION, START, 15 * SECOND)
    post(server, series({"__name__": "block", "__delta__": "false"}, profile))
    assert stored(warehouse) == [("block:contentions:count", "delta", 1), ("block:delay:nanoseconds", "delta", 30)]
    assert "the process has restarted" in server.log.read_text()


@pytest.mark.parametrize(
    "name, types, metric, temporality",
    [
        ("mutex", CONTENTION, "mutex:delay:nanoseconds", "cumulative"),
        ("offcpu", [("offcpu", "nanoseconds")], "offcpu:offcpu:nanoseconds", "delta"),
        ("memory", [("live", "count")], "heap:live:count", "gauge"),
        ("goroutine", [("goroutine", "count")], "goroutine:goroutine:count", "gauge"),
        ("unknown", [("wall", "nanoseconds")], "wall:wall:nanoseconds", "delta"),
    ],
)
def test_the_name_says_what_the_content_does_not(warehouse, server, name, types, metric, temporality):
    post(server, series({"__name__": name}, pprof([("main", [9] * len(types))], types, START)))
    assert (metric, temporality, 9) in stored(warehouse)


def test_what_profilecli_uploads_means_what_the_files_do(warehouse, server):
    files = [(FIXTURES / f"go/heap-{turn}.pb.gz").read_bytes() for turn in (1, 2, 3)]
    labels = {"__name__": "memory", "service_name": "profilecli-upload"}
    post(server, b"".join(series(labels, file, ids=[str(at)]) for at, file in enumerate(files)))
    warehouse.run("ingest", "--service", "files", *(FIXTURES / f"go/heap-{turn}.pb.gz" for turn in (1, 2, 3)))
    for metric in "alloc_space", "inuse_space":
        assert warehouse.top("-m", metric, "-s", "profilecli-upload") == warehouse.top("-m", metric, "-s", "files")


def test_an_id_tells_apart_equal_profiles_that_have_no_time(warehouse, server):
    for each in "a", "b", "a":
        post(server, series({}, pprof([("main", 7)]), ids=[each]))
    assert warehouse.json("top")["total"] == 14


@pytest.mark.parametrize("encode", [base64.b64encode, lambda data: base64.urlsafe_b64encode(data).rstrip(b"=")])
def test_connect_takes_json(warehouse, server, encode):
    sample = {"ID": "1", "rawProfile": encode(gzip.compress(CPU)).decode()}
    body = {"series": [{"labels": [{"name": "service_name", "value": "é"}], "samples": [sample], "annotations": None}]}
    assert post(server, json.dumps(body).encode(), JSON).json == {}
    assert (series_of(warehouse), stored(warehouse)) == ({("é", "{}")}, [("cpu:cpu:nanoseconds", "delta", 7)])


def test_a_request_with_many_profiles_stores_the_good_ones_and_names_the_bad(warehouse, server):
    good = [pprof([("main", 1)], time_ns=START + turn * SECOND) for turn in range(300)]
    for _ in range(2):
        reply = post(server, series({"service_name": "api"}, *good[:200], b"\x0a\x7f", *good[200:]), status=400)
        assert reply.json["message"].startswith("profile 201 of 301, for api: ")
    assert warehouse.json("top")["total"] == 300


BOMB = gzip.compress(pprof([("main", 1)]) + block(99, bytes(10 << 20)))
CONNECT_REFUSALS = [
    (b"\x0a\x7f", ALLOY, 400, "invalid_argument", "damaged"),
    (b'{"series": [{"samples": [{"rawProfile": "!"}]}]}', JSON, 400, "invalid_argument", "not base64"),
    (series({"a b": "c"}, CPU), ALLOY, 400, "invalid_argument", "'a b' cannot be a label's key"),
    (series({"a=b": "c"}, CPU), ALLOY, 400, "invalid_argument", "'a=b' cannot be a label's key"),
    (b"", {**ALLOY, "Connect-Protocol-Version": "2"}, 400, "invalid_argument", "must be 1"),
    (b"", {"Content-Type": "application/grpc"}, 415, "unimplemented", "not gRPC"),
    (b"", {**ALLOY, "Content-Encoding": "br"}, 501, "unimplemented", "use gzip"),
    (bytes(2 << 20), ALLOY, 413, "invalid_argument", "--max-body"),
    (bytes(2 << 20), RUST, 413, "invalid_argument", "--max-body"),
    (block(1, b"") * 300_000, RUST, 413, "invalid_argument", "unpacked"),
    (series({}, BOMB, BOMB), ALLOY, 413, "invalid_argument", "decompressed"),
]


def test_connects_refusals_have_its_codes(warehouse, server):
    for body, headers, status, code, reason in CONNECT_REFUSALS:
        refusal = post(server, body, headers, status=status).json
        assert refusal["code"] == code and reason in refusal["message"]
    post(server, b"")
    assert stored(warehouse) == []


def test_the_collectors_push_is_stored_once_in_either_encoding(warehouse, server):
    for _ in range(2):
        reply = post(server, host_report().binary(), COLLECTOR, OTLP)
        assert (reply.body, reply.headers["Content-Type"]) == (b"", "application/x-protobuf")
        assert post(server, json.dumps(host_report(5).json()).encode(), JSON, OTLP).json == {}
    post(server, host_report(10).binary("1.9"), COLLECTOR, OTLP, {"service": "fleet", "label": "env=prod"})
    assert [warehouse.json("top", "-w", where)["total"] for where in ("service=default", "env=prod")] == [7e8, 3.5e8]


def test_an_empty_otlp_request_succeeds_and_stores_nothing(warehouse, server):
    for body, headers in (b"", JSON), (b"{}", JSON), (block(2, block(5, b"")), COLLECTOR), (b"", COLLECTOR):
        post(server, body, headers, OTLP)
    assert stored(warehouse) == []


def test_otlps_refusals_are_a_status_in_the_requests_encoding(server):
    reply = post(server, host_report().binary()[:-3], COLLECTOR, OTLP, status=400)
    assert reply.body == number(1, 3) + block(2, reply.body[4:]) and b"cut short" in reply.body
    assert post(server, b"{", JSON, OTLP, status=400).json["code"] == 3
    post(server, bytes(20 << 20), COLLECTOR, OTLP, status=413)
    post(server, b"", {**COLLECTOR, "Content-Encoding": "snappy"}, OTLP, status=415)
    post(server, b"", {"Content-Type": "text/plain"}, OTLP, status=415)


ROUTES = [(series({}, CPU), ALLOY, PUSH), (host_report().binary(), COLLECTOR, OTLP)]


def test_the_token_guards_each_route_and_an_answered_push_survives_a_kill(warehouse):
    with Server(warehouse, "--accept-pushes", env={"PROFDB_TOKEN": "sesame"}) as server:
        assert post(server, *ROUTES[0], status=401).json["code"] == "unauthenticated"
        assert post(server, *ROUTES[1], status=401).body.startswith(number(1, 16))
        assert stored(warehouse) == []
        for body, headers, path in ROUTES:
            post(server, body, {**headers, "Authorization": "Basic " + base64.b64encode(b"any:sesame").decode()}, path)
        server.process.kill()
    assert warehouse.json("top", "-m", "cpu")["total"] == 350_000_007
    with Server(warehouse) as server:
        assert post(server, *ROUTES[0], status=403).json["code"] == "permission_denied"


def test_a_push_that_cannot_commit_is_one_to_retry(warehouse, server):
    with closing(sqlite3.connect(warehouse.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert post(server, *ROUTES[0], status=503).json["code"] == "unavailable"
    assert stored(warehouse) == []


def test_an_unknown_route_lists_the_known_ones(server):
    message = post(server, b"", path="/v1/profiles", status=404).json["error"]
    assert all(route in message for route in ["GET /api/QUERY", "POST /ingest", f"POST {PUSH}", f"POST {OTLP}"])


def test_the_java_agents_labels_reach_their_samples(warehouse, server):
    fields = "startTime:long sampledThread:Thread* stackTrace:Trace* spanId:long spanName:long contextId:long"
    chunk, stack = Chunk({"jdk.ExecutionSample": fields}), trace(("App", "run", 1, "Interpreted"))
    for context, span in (0, 0), (7, 0), (7, 3), (8, 0), (99, 0):
        chunk.add("jdk.ExecutionSample", stackTrace=stack, contextId=context, spanName=span, spanId=span)
    labels = b"".join(
        block(1, number(1, context) + block(2, block(1, number(1, 1) + number(2, value))))
        for context, value in [(7, 2), (8, 4)]
    )
    for at, text in enumerate([b"car", b"van", b"GET", b"bus"], 1):
        labels += block(2, number(1, at) + block(2, text))
    parts = {"jfr": gzip.compress(bytes(chunk)), "labels": gzip.compress(labels)}
    assert server.push_form(parts, {"name": "rides", "format": "jfr", "sampleRate": 100})["warnings"] == []
    for where, total in {"car=van": 2, "car=bus": 1, "car=": 2, "span_name=GET": 1}.items():
        assert warehouse.json("top", "-m", "samples", "-w", where)["total"] == total
    assert series_of(warehouse) == {("rides", "{}")}
    refusal = server.push_form({**parts, "labels": b"\x0a\x7f"}, {"name": "other"}, status=400)
    assert "LabelsSnapshot message is damaged" in refusal["error"]


FORMS = [
    ("multipart/form-data; boundary=edge; charset=UTF-8", 'form-data; name="profile"'),
    ("Multipart/Form-Data;charset=UTF-8;boundary=edge", 'form-data; filename="name=a;b"; NAME="profile"'),
    ('multipart/form-data; boundary="edge"', "form-data; name=profile; filename=cpu.pb; filename*=utf-8''cpu.pb"),
]


def form(disposition):
    heading = f"ignored\r\n--edge \r\nContent-Type: a/b\r\ncontent-disposition: {disposition}\r\n\r\n"
    return heading.encode() + CPU + b"\r\n--edge--"


@pytest.mark.parametrize("media_type, disposition", FORMS)
def test_forms_are_read_as_their_senders_write_them(warehouse, server, media_type, disposition):
    server.push(form(disposition), {"name": "app"}, headers={"Content-Type": media_type})
    assert warehouse.folded() == {"main;work": 7}


def test_damaged_requests_are_refused_or_stored_and_the_server_goes_on(server):
    chance = random.Random(int(os.environ.get("PROFDB_SEED", 1)))
    requests = [(form(FORMS[2][1]), {"Content-Type": FORMS[2][0]}, "/ingest"), (series({"a": "b"}, CPU), ALLOY, PUSH)]
    for body, headers, path in requests * 100:
        at = chance.randrange(len(body))
        damaged = body[:at] + chance.choice([b"", b'"', b"\r\n", b"\xff"]) + body[at + chance.choice([0, 1, 999]):]
        assert post(server, damaged, headers, path, status=None).status in (200, 400, 413)


def test_a_name_has_an_ending_only_with_plain_stacks(warehouse, server):
    server.push(pprof([("main", 5)], [("samples", "count")]), {"name": "tv.live{env=a}", "format": "pprof"})
    server.push_form({"jfr": (FIXTURES / "jfr/work.jfr.gz").read_bytes()}, {"name": "door.lock"})
    server.push(b"main 1\n", {"name": "radio.live"})
    assert series_of(warehouse) == {("tv.live", '{"env":"a"}'), ("door.lock", "{}"), ("radio", "{}")}
    assert warehouse.json("top", "-s", "tv.live")["metric"] == "cpu:samples:count"

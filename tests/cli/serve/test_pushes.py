"""Plain pushes, and requests in the shapes that Pyroscope's agents send."""

import gzip
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pprof_writer import pprof
from serving import Server
from support import FIXTURES, Warehouse

pytestmark = pytest.mark.threads
START = 1767225600
SECOND = 10**9
HEAP = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
GO_UNITS = [("objects", "count"), ("space", "bytes")]
CONTENTION = [("contentions", "count"), ("delay", "nanoseconds")]


@pytest.fixture
def server(warehouse):
    with Server(warehouse, "--accept-pushes", "--max-body", "1M") as running:
        yield running


def window(number=0, **more):
    return {"name": "app", "from": START + 10 * number, "until": START + 10 * number + 10, **more}


def stored(warehouse):
    return set(warehouse.sql("SELECT metric, temporality, total FROM profile_totals"))


def times(warehouse):
    """Each profile's start and duration, in seconds from START."""
    rows = warehouse.sql("SELECT time_ns, duration_ns FROM profiles ORDER BY time_ns")
    return [(time / SECOND - START, duration and duration / SECOND) for time, duration in rows]


@pytest.mark.parametrize("until", [START, START - 5])
def test_a_flush_has_the_profiles_own_times(warehouse, server, until):
    cpu = pprof([("main", 7)], time_ns=(START + 1) * SECOND, duration_ns=2 * SECOND)
    server.push_form({"profile": cpu}, window(until=until))
    for number in 1, 2, 2:
        server.push(b"main 1\n", window(number, until=until))
    assert times(warehouse) == [(1, 2), (10, None), (20, None)]


def push_go_heap(server, since, until, taken):
    """As the Go agent sends godeltaprof's heap profile. The times are seconds from START."""
    types = [(f"{kind}_{name}", unit) for kind in ("alloc", "inuse") for name, unit in GO_UNITS]
    config = {name: {"aggregation": "average"} if "inuse" in name else {} for name, _ in types}
    since, until, taken = (START * SECOND + round(time * SECOND) for time in (since, until, taken))
    heap = pprof([("main", [1, 600, 1, 8])], types, taken)
    parts = {"profile": heap, "sample_type_config": json.dumps(config).encode()}
    return server.push_form(parts, {"name": "app", "from": since, "until": until})


def test_a_heap_delta_covers_the_pushes_that_the_agent_skipped(warehouse, server):
    for since in 0, 60, 60, 75:
        push_go_heap(server, since, since + 15, since + 15)
    assert times(warehouse) == [(0, 15), (15, 60), (75, 15)]
    assert warehouse.json("top", "--metric", "alloc_space", "--rate")["total"] == 1800 / 90


@pytest.mark.parametrize("cpu_arrived, expected", [(False, (600, 15)), (True, (15, 600))])
def test_a_long_gap_in_heap_deltas_is_an_outage_unless_cpu_profiles_came(warehouse, server, cpu_arrived, expected):
    push_go_heap(server, 0, 15, 15)
    for since in [585] * cpu_arrived + [600]:
        covered = {"from": START + since, "until": START + since + 15}
        server.push_form({"profile": pprof([("main", 1)])}, window(**covered))
    push_go_heap(server, 600, 615, 615)
    assert expected in times(warehouse)
    rate = warehouse.json("top", "--metric", "alloc_space", "--rate")["total"]
    assert rate == pytest.approx(1200 / (15 + expected[1]))


def test_flushed_heap_deltas_follow_each_other(warehouse, server):
    for since, until, taken in (0.5, 0, 4), (0, 0, 9), (0, 15.5, 15.5), (15.5, 30.5, 30.5):
        push_go_heap(server, since, until, taken)
    assert times(warehouse) == [(0.5, 3.5), (4, 5), (9, 6.5), (15.5, 15)]


def test_the_deltas_of_processes_with_the_same_labels_keep_their_times(warehouse, server):
    starts = [15 * turn + 4 * process for turn in range(4) for process in range(3)]
    for since in starts:
        push_go_heap(server, since, since + 15, since + 15)
    assert times(warehouse) == [(since, 15) for since in starts]
    assert warehouse.json("top", "--metric", "inuse_space", "--aggregate=last")["total"] == 3 * 8


def test_an_agents_rate_serves_a_jfr_file_with_no_settings(warehouse, server):
    for number, name in enumerate(["busy", "idle"]):
        content = (FIXTURES / f"jfr/no-settings/{name}.jfr.gz").read_bytes()
        server.push_form({"jfr": content}, window(number, sampleRate=100))
    result = warehouse.json("top", "--metric", "cpu")
    assert (result["total"], result["profiles"]) == (980_000_000, 2)


@pytest.mark.parametrize("name", ["go/cpu.pb.gz", "go/goroutine.debug2.txt", "jfr/work.jfr.gz"])
def test_a_pushed_file_gives_what_ingest_does(warehouse, server, tmp_path, name):
    other = Warehouse(tmp_path, "other.db")
    other.run("ingest", "-s", "api", "-l", "version=1", "--time", START, FIXTURES / name)
    options = {"service": "api", "label": "version=1", "time": START}
    assert server.push((FIXTURES / name).read_bytes(), options)["outcome"] == "added"
    assert server.push_form({"file": (FIXTURES / name).read_bytes()}, options)["outcome"] == "present"
    assert (warehouse.json("ls"), warehouse.folded()) == (other.json("ls"), other.folded())


def test_a_retry_without_a_time_is_harmless_and_a_key_tells_equal_files_apart(warehouse, server):
    keys = [{}, {}, {"Idempotency-Key": "1"}, {"Idempotency-Key": "2"}, {"Idempotency-Key": "1"}]
    outcomes = [server.push(b"main 1\n", headers=key)["outcome"] for key in keys]
    assert outcomes == ["added", "present", "added", "added", "present"]
    assert server.push(b"main 1\nother 1\n")["outcome"] == "added"
    assert warehouse.json("top", "--from", "1h")["total"] == 5


def test_a_push_is_answered_with_the_names_of_its_parameters(server):
    assert "`label` '--time' must be key=value" in server.push(b"main 1\n", {"label": "--time"}, status=400)["error"]
    assert "`counts` none" in server.push(b"a;b\n", {"input-format": "collapsed"}, status=400)["error"]

    def warnings(number):
        return server.push(f"main {number + 1}\n".encode(), {"slice": "1s"})["warnings"]

    with ThreadPoolExecutor(8) as clients:  # pushes that share a commit are decoded by worker threads
        for texts in clients.map(warnings, range(32)):
            assert texts == ["its samples have no times, so `slice` does not cut it"]


def test_an_agent_gets_no_advice_on_options_that_it_cannot_send(server):
    assert server.push(b"main 1\n", window(sampleRate=100))["outcome"] == "added"
    assert server.push(b"main 1\n", window(sampleRate=100, format="lines"))["warnings"] == []
    assert server.push(b"other 1\n", {"time": START})["outcome"] == "added"
    assert "other options" in server.push(b"other 1\n", {"time": START, "counts": "none"})["warnings"][0]


def test_the_file_name_can_give_the_type_and_the_time(warehouse, server):
    server.push(b"main 1\n", {"filename": "wall-20260105T140000Z.folded"}, headers={"Idempotency-Key": "1767225600"})
    [row] = warehouse.json("ls")["rows"]
    assert (row["metric"], row["first_time"]) == ("wall:samples:count", "2026-01-05T14:00:00Z")


@pytest.mark.parametrize(
    "body, parameters, status, reason",
    [
        (b"", {}, 400, "empty"),
        (b"\0\1\2\3", {}, 400, "none of the formats"),
        (b"main 1\n", {"label": "nonsense"}, 400, "key=value"),
        (b"main 1\n", {"time": "now"}, 400, "retry"),
        (b"main 1\n", {"max-size": "1T"}, 400, "unknown option"),
        pytest.param(b"main 1\n" * 200000, {}, 413, "--max-body", id="large"),
        pytest.param(iter([b"main 1\n" * 100000] * 2), {}, 413, "--max-body", id="large in chunks"),
        pytest.param(gzip.compress(b"m" * 20000000 + b" 1\n"), {}, 413, "limit", id="large once decompressed"),
        (b"main 1\n", window(name="app{env"), 400, "does not end in }"),
        (b"main 1\n", {"name": "cpu.folded", "service": "api"}, 400, "use `filename`"),
        (b"main 1\n", window(name="app{env}"), 400, "'env'"),
        (b"main 1\n", window(until="now"), 400, "no fixed time"),
        (b"main 1\n", window(format="trie"), 400, "folded"),
        (b"main 1\n", window(sampleRate="fast"), 400, "sampleRate"),
        (b"main 1\n", window(aggregationType="max"), 400, "average"),
        (b"main 1\n", window(name="app.cpu", units="bytes"), 400, "does not go with"),
    ],
)
def test_a_bad_push_is_refused_with_its_reason_and_logged(warehouse, server, body, parameters, status, reason):
    assert reason in server.push(body, parameters, status=status)["error"]
    assert reason in server.log.read_text()
    assert warehouse.sql("SELECT count(*) FROM profiles") == [(0,)]


def test_a_push_may_name_its_encoding(warehouse, server):
    server.push("日本語 1\n".encode("shift_jis"), {"encoding": "klingon"}, status=400)
    server.push("日本語 1\n".encode("shift_jis"), {"encoding": "shift_jis"})
    assert warehouse.folded() == {"日本語": 1}


def test_a_bad_form_is_refused(warehouse, server):
    cut = b'--edge\r\nContent-Disposition: form-data; name="file"\r\n\r\nmain 1\nother 2'
    server.push(cut, headers={"Content-Type": "multipart/form-data; boundary=edge"}, status=400)
    server.push(cut, headers={"Content-Type": "multipart/form-data"}, status=400)
    server.push_form({"one": b"main 1\n", "two": b"main 2\n"}, status=400)
    server.push_form({"other": b"main 1\n"}, window(), status=400)
    server.push_form({"profile": pprof([("main", 1)]), "sample_type_config": b"[1"}, window(), status=400)
    assert warehouse.sql("SELECT count(*) FROM profiles") == [(0,)]


def test_a_body_that_is_cut_off_stores_nothing(warehouse, server):
    with closing(server.connect()) as connection:
        connection.request("POST", "/ingest", b"main 1\n", {"Content-Length": "100"})
    server.push(b"whole 1\n")
    assert warehouse.folded() == {"whole": 1}


def test_bodies_that_wait_are_bounded(server):
    connections = [server.connect() for _ in range(10)]
    for connection in connections:
        connection.request("POST", "/ingest", b"m" * 1000000, {"Content-Length": "1000003"})
    refusals = (server.push(b"#" * 1000000, status=None)["error"] for _ in range(200))
    assert any("waiting" in refusal for refusal in refusals)
    for connection in connections:
        connection.close()


@pytest.mark.parametrize(
    "parameters, expected",
    [
        ({}, {"cpu:samples:count": 6, "cpu:cpu:nanoseconds": 60000000}),
        ({"name": "app.itimer", "sampleRate": 50}, {"cpu:samples:count": 6, "cpu:cpu:nanoseconds": 120000000}),
        ({"name": "app.wall", "units": "samples"}, {"wall:samples:count": 6, "wall:wall:nanoseconds": 60000000}),
        ({"name": "app.cpu", "units": "milliseconds"}, {"cpu:cpu:nanoseconds": 6000000}),
        ({"name": "app.alloc_space", "sampleRate": 100}, {"heap:alloc_space:bytes": 6}),
        ({"name": "app.alloc", "units": "objects"}, {"heap:alloc_samples:count": 6}),
        ({"name": "app.mutex_duration", "units": "lock_nanoseconds"}, {"mutex:delay:nanoseconds": 6}),
        ({"units": "bytes", "aggregationType": "sum"}, {"heap:alloc_space:bytes": 6}),
        ({"units": "bytes", "aggregationType": "average"}, {"heap:inuse_space:bytes": 3}),
        ({"units": "bytes", "aggregrationType": "average"}, {"heap:inuse_space:bytes": 3}),
        ({"name": "app{__delta__=false}"}, {"cpu:samples:count": 6, "cpu:cpu:nanoseconds": 60000000}),
        ({"units": "queries", "aggregationType": "average"}, {"other:queries:queries": 3}),
    ],
)
def test_folded_stacks_mean_what_the_agent_says(warehouse, server, parameters, expected):
    for number, stacks in enumerate([b"main;work 7 2\n", b"main;work 7 4\n"]):
        assert server.push(stacks, window(number, **parameters))["warnings"] == []
    assert {(row["service"], row["metric"]) for row in warehouse.json("ls")["rows"]} == {("app", m) for m in expected}
    assert {metric: warehouse.top("--metric", metric)["work 7"][0] for metric in expected} == expected


@pytest.mark.parametrize(
    "name, service, labels",
    [
        ("my.app.cpu{env=prod, region = eu }", "my.app", {"env": "prod", "region": "eu"}),
        ("shop.example{}", "shop.example", {}),
        ("app{service_name=api,service=web,__delta__=false}", "api", {"service_tag": "web"}),
        ("app{__session_id__=7f}", "app", {"instance": "7f"}),
        ("app{__session_id__=7f,instance=a}", "app", {"instance": "a"}),
    ],
)
def test_the_name_gives_the_service_and_labels(warehouse, server, name, service, labels):
    server.push(b"main 1\n", window(name=name))
    [row] = warehouse.json("ls", "--profiles")["rows"]
    assert (row["service"], row["labels"]) == (service, labels)


def test_times_come_in_any_unit_and_a_retry_is_harmless(warehouse, server):
    times = [{"from": START * scale, "until": (START + 10) * scale} for scale in (1, 10**3, 10**6, 10**9)]
    assert [server.push(b"main 1\n", window(**each))["outcome"] for each in times] == ["added"] + ["present"] * 3
    assert warehouse.sql("SELECT time_ns, duration_ns FROM profiles") == [(START * SECOND, 10 * SECOND)]


def test_lines_count_one_each_and_an_idle_interval_lowers_the_rate(warehouse, server):
    server.push(gzip.compress(b"main;a\n" * 1000), window(format="lines"), headers={"Content-Encoding": "gzip"})
    server.push(b"", window(1, format="folded"))
    assert server.push(b"", window(2, format="pprof"))["outcome"] == "empty"
    assert warehouse.top("--rate") == {"main": (0, 0.5), "a": (0.5, 0.5)}


def test_a_pprof_keeps_its_own_units_and_duration(warehouse, server):
    profile = pprof([("main", 5 * SECOND)], duration_ns=9500000000)
    server.push_form({"profile": profile}, window(units="samples", sampleRate=100, aggregationType="sum"))
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(9500000000,)]
    assert stored(warehouse) == {("cpu:cpu:nanoseconds", "delta", 5 * SECOND)}


def test_a_bare_pprof_takes_the_agents_duration_and_aggregation(warehouse, server):
    server.push(pprof([("main", 4)], [("sessions", "count")]), window(format="pprof", aggregationType="average"))
    assert stored(warehouse) == {("other:sessions:count", "gauge", 4)}
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(10 * SECOND,)]


def test_a_delta_that_the_agent_took_is_not_taken_again(warehouse, server):
    config = json.dumps({"alloc_space": {"units": "bytes"}, "inuse_space": {"aggregation": "average"}}).encode()
    for number, values in enumerate([(100, 10), (150, 20), (200, 60)]):
        parts = {"profile": gzip.compress(pprof([("main", values)], HEAP)), "sample_type_config": config}
        server.push_form(parts, window(number, units="", aggregationType=""))
    assert warehouse.json("top", "-m", "alloc_space")["total"] == 450
    assert warehouse.json("top", "-m", "alloc_space", "--rate")["total"] == 15
    assert warehouse.json("top", "-m", "inuse_space")["total"] == 30


@pytest.mark.parametrize("config", [b'{"alloc_space": {"cumulative": true}}', b"null"])
def test_cumulative_pushes_count_their_increase_once(warehouse, server, config):
    profiles = [pprof([("main", (allocated, 1))], HEAP) for allocated in (70, 100, 150, 210)]
    for number in range(3):
        parts = {"profile": profiles[number + 1], "prev_profile": profiles[number], "sample_type_config": config}
        server.push_form(parts, window(number))
    assert warehouse.json("top", "-m", "alloc_space", "--from", START + 10)["total"] == 110


@pytest.mark.parametrize(
    "parameters, config, allocated",
    [
        ({"name": "app{__delta__=false}"}, b"", 450),
        ({"name": "app{__delta__=true}"}, b"", 200),
        ({"name": "app{__delta__=false}", "aggregationType": "average"}, b"", 450),
        ({"aggregationType": "average", "units": "bytes"}, b"", 200),
        ({}, b'{"alloc_space": {"units": "bytes"}, "inuse_space": {"units": "bytes"}}', 450),
    ],
)
def test_a_heap_profiles_counters_and_levels_stay_apart(warehouse, server, parameters, config, allocated):
    for number, values in enumerate([(100, 10), (150, 20), (200, 60)]):
        parts = {"profile": pprof([("main", values)], HEAP), "sample_type_config": config}
        assert server.push_form(parts, window(number, **parameters))["warnings"] == []
    assert [warehouse.json("top", "-m", metric)["total"] for metric, _ in HEAP] == [allocated, 30]


def test_the_operator_hears_what_an_agents_push_lost_but_not_of_equal_instances(server):
    for instance in "a", "b":
        assert server.push(b"main 1\n", window(name=f"app{{instance={instance}}}"))["warnings"] == []
    server.push(b"main 1\nno count\n", window(1))
    assert "for app: 200, 1 line could not be read" in server.log.read_text()


def test_the_display_name_tells_mutex_from_block(warehouse, server):
    for kind in "mutex", "block":
        config = {"contentions": {"display-name": f"{kind}_count"}, "delay": {"display-name": f"{kind}_duration"}}
        parts = {"profile": pprof([("main", (2, 9))], CONTENTION), "sample_type_config": json.dumps(config).encode()}
        server.push_form(parts, window())
    assert {("mutex:delay:nanoseconds", "delta", 9), ("block:delay:nanoseconds", "delta", 9)} < stored(warehouse)


def test_jfr_comes_raw_or_in_a_form(warehouse, server, tmp_path):
    recording, other = (FIXTURES / "jfr/work.jfr.gz").read_bytes(), Warehouse(tmp_path, "other.db")
    other.ingest(recording)
    reply = server.push_form({"jfr": recording, "labels": b"\x12\x00"}, window(name="app.itimer", format="jfr"))
    assert reply["warnings"] == []
    assert server.push(recording, window(name="app.itimer", format="jfr"))["outcome"] == "present"
    assert stored(warehouse) == stored(other)


def test_pushes_that_share_a_commit_each_get_their_own_outcome(warehouse, server):
    def push(number):
        body = b"\0bad" if number % 5 == 0 else f"main;f{number // 2} 1\n".encode()
        reply = server.request("POST", "/ingest", {"time": START + number // 2}, body, status=None)
        top = server.get("/api/top").json
        assert top["total"] == top["profiles"] or not top["profiles"]
        assert reply.status == 400 or f"f{number // 2}" in [row["name"] for row in top["rows"]]
        return reply.json.get("outcome", "refused")

    with ThreadPoolExecutor(20) as clients:
        outcomes = list(clients.map(push, range(100)))
    assert [number for number, outcome in enumerate(outcomes) if outcome == "refused"] == list(range(0, 100, 5))
    assert outcomes.count("added") == 50
    assert warehouse.folded() == {f"main;f{number}": 1 for number in range(50)}


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_every_acknowledged_push_survives_the_servers_end_exactly_once(warehouse, ending):
    acknowledged, enough = set(), threading.Event()

    def push(server, number):
        try:
            if "outcome" in server.push(f"f{number} 1\n".encode(), status=None):
                acknowledged.add(f"f{number}")
        except (OSError, http.client.HTTPException):
            pass
        if len(acknowledged) >= 30:
            enough.set()

    with Server(warehouse, "--accept-pushes") as server, ThreadPoolExecutor(10) as clients:
        pushes = clients.map(push, [server] * 200, range(200))
        assert enough.wait(60)
        getattr(server.process, ending)()
        server.process.wait(60)
        list(pushes)
    assert acknowledged <= set(warehouse.folded())
    with Server(warehouse, "--accept-pushes") as server, ThreadPoolExecutor(10) as clients:
        list(clients.map(push, [server] * 200, range(200)))
    assert warehouse.folded() == {f"f{number}": 1 for number in range(200)}

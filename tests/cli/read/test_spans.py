"""OTLP, Jaeger and Chrome traces."""

import json
import random
from collections import Counter
from fractions import Fraction

import json_oracles as oracle
import pytest
from json_oracles import Span, jaeger, otlp, totals
from support import FIXTURES

T = 1767621600 * 10**9
COST = "lease_cost_byte_secs"


def labelled(warehouse, metric):
    query = "SELECT folded, labels, value FROM samples JOIN stacks ON id = stack_id WHERE metric LIKE ?"
    return [(stack, json.loads(labels), value) for stack, labels, value in warehouse.sql(query, metric)]


def by_resource(warehouse, metric=f"span:{COST}:%"):
    costs = Counter()
    for stack, labels, value in labelled(warehouse, metric):
        costs[stack, labels["resource"]] += value
    return costs


def random_forest(seed, tick):
    """Children overlap each other and stick out of their parents, and some parents are missing."""
    generator, spans = random.Random(seed), []
    for number in range(1, 150):
        start = T + generator.randrange(300) * tick
        keys = generator.sample(["ops.mem", "ops.mem.free", "ops.net"], 2)
        attributes = {key: generator.randrange(5) for key in keys}
        attributes[COST] = generator.randrange(10**12)
        parent = generator.choice([None, 999] + list(range(1, number)) * 2)
        spans.append(Span(number, parent, generator.choice("abc"), start, start + generator.randrange(200) * tick,
                          generator.choice(["shop", "stock"]), attributes))
    generator.shuffle(spans)
    return spans


@pytest.mark.parametrize("seed, write, tick, options", [
    (1, otlp, 1, []), (2, otlp, 10**9 + 1, ["--slice", "1m"]),
    (3, jaeger, 1000, []), (4, jaeger, 10**9, ["--slice", "45s"]),
])
def test_random_forests_match_a_naive_reading(warehouse, seed, write, tick, options):
    spans = random_forest(seed, tick)
    warehouse.ingest(write(spans), *options)
    own, counts = oracle.span_times(spans)
    assert warehouse.folded("span:wall:nanoseconds") == own
    assert warehouse.folded("span:count:count") == counts
    costs, fair = Counter(), Counter()
    for span, stack in zip(spans, oracle.span_stacks(spans)):
        costs[stack] += span.attributes[COST]
        operations = [(key.split(".")[1], count) for key, count in span.attributes.items() if key != COST and count]
        for resource, count in operations or [("unknown", 1)]:
            fair[stack, resource] += Fraction(span.attributes[COST] * count, sum(n for _, n in operations) or 1)
    assert warehouse.folded(f"span:{COST}:%") == costs
    found = by_resource(warehouse)
    assert set(found) == set(fair) and all(abs(found[key] - fair[key]) < counts[key[0]] for key in fair)
    for service in ("shop", "stock"):
        expected = sum(span.attributes[COST] for span in spans if span.service == service)
        assert warehouse.json("top", "--service", service)["total"] == expected


def test_the_written_trace_gives_the_documented_result(warehouse):
    assert "warning" not in warehouse.run("ingest", FIXTURES / "spans/render.otlp.jsonl").err
    assert warehouse.top() == {"render scene": (100, 575), "trace rays": (400, 400), "load textures": (50, 75),
                               "fetch": (25, 25)}
    assert {(stack.split(";")[-1], resource): cost for (stack, resource), cost in by_resource(warehouse).items()} == {
        ("render scene", "mem"): 75, ("render scene", "cpu"): 25, ("trace rays", "gpu"): 300,
        ("trace rays", "gpu_mem"): 100, ("load textures", "block"): 50, ("fetch", "unknown"): 25}
    assert warehouse.top("--metric", "wall")["render scene"][0] == 350 * 10**6
    assert warehouse.sql("SELECT service, time_ns, duration_ns FROM profiles ORDER BY service") == [
        ("assets", T + 50 * 10**6 + 1, 250 * 10**6), ("render", T + 1, 10**9)]


@pytest.mark.parametrize("write, leases", [(otlp, ["b", "a", "b"]), (otlp, "a, b"), (jaeger, ["a", "b"])])
def test_labels_hold_leases_resources_and_durations(warehouse, write, leases):
    warehouse.ingest(write([Span(1, None, "a", T, T + 9000, attributes={COST: 5, "lease_ids": leases})]))
    keys = {metric: labelled(warehouse, f"span:{metric}:%")[0][1] for metric in ("wall", "count", COST)}
    assert keys == {"wall": {"lease_ids": ["a", "b"]}, "count": {"lease_ids": ["a", "b"], "span_duration_ns": 9000},
                    COST: {"lease_ids": ["a", "b"], "resource": "unknown"}}


@pytest.mark.parametrize("cost, parts", [(100, [34, 33, 33]), (2**62 + 1, [2**62 // 3 + 1] * 2 + [2**62 // 3]),
                                         (0.01, [0.00334, 0.00333, 0.00333]), ("-4", [-2, -1, -1])])
def test_a_split_loses_no_remainder(warehouse, cost, parts):
    attributes = {"usd": cost, "ops.net": 1, "ops.gpu": 1, "ops.block": 1, COST: 9}
    warehouse.ingest(otlp([Span(1, None, "a", T, T + 1, attributes=attributes)]), "--cost-attr", "usd")
    assert by_resource(warehouse, "span:usd:%") == dict(zip([("a", "block"), ("a", "gpu"), ("a", "net")], parts))
    assert warehouse.json("top")["metric"] == "span:usd:count"


@pytest.mark.parametrize("cost", [1, -1])
def test_many_small_costs_keep_the_proportions(warehouse, cost):
    attributes = {COST: cost, "ops.mem": 5, "ops.net": 3, "ops.gpu": 2}
    warehouse.ingest(otlp([Span(n, None, "a", T, T + 1, attributes=attributes) for n in range(1, 101)]))
    assert by_resource(warehouse) == {("a", "mem"): 50 * cost, ("a", "net"): 30 * cost, ("a", "gpu"): 20 * cost}


def test_without_a_cost_wall_time_is_the_default(warehouse):
    done = warehouse.ingest(otlp([Span(1, None, "a", T, T + 7)]), "--cost-attr", "tokens")
    assert "no span has the attribute 'tokens'" in done.err
    assert warehouse.top() == {"a": (7, 7)}


def test_own_time_is_cut_at_slices(warehouse):
    second = 10**9
    warehouse.ingest(otlp([Span(1, None, "a", T + 4 * second, T + 30 * second)]), "--slice", "10s")
    query = "SELECT time_ns, total FROM profiles JOIN profile_totals ON id = profile_id WHERE metric LIKE '%wall%'"
    assert dict(warehouse.sql(query)) == {T + 4 * second: 6 * second, T + 10 * second: 10 * second,
                                          T + 20 * second: 10 * second}
    assert warehouse.sql("SELECT sum(duration_ns) FROM profiles") == [(26 * second,)]


@pytest.mark.parametrize("options", [["--service", "shop"], ["--path-labels", "{service}/*"]])
def test_a_trace_under_one_given_service_is_one_profile(warehouse, options):
    spans = [Span(1, None, "a", T, T + 10, "web"), Span(2, 1, "b", T + 2, T + 12, "stock")]
    warehouse.write("traces/shop/trace.json", otlp(spans))
    warehouse.run("ingest", *options, "traces")
    assert warehouse.sql("SELECT service, time_ns, duration_ns FROM profiles") == [("shop", T, 12)]
    assert warehouse.top("--aggregate", "mean") == {"a": (2, 12), "b": (10, 10)}


ROOT = Span(1, None, "a", T, T + 10)


@pytest.mark.parametrize("warning, spans, own", [
    ("1 orphan span", [Span(2, 9, "b", T, T + 3)], {"b": 3}),
    ("2 cycles", [Span(1, 2, "b", T + 1, T + 3), Span(2, 1, "a", T, T + 9), Span(3, 3, "c", T, T + 1)],
     {"a": 7, "a;b": 2, "c": 1}),
    ("counted once", [ROOT, ROOT] + [Span(2, 1, "b", T, T + 3)] * 3, {"a": 7, "a;b": 3}),
    ("duplicate id", [ROOT, Span(1, None, "c", T, T + 5), Span(2, 1, "b", T, T + 3)], {"a": 7, "a;b": 3, "c": 5}),
    ("2 spans with no start, no end", [ROOT, Span(2, 1, "b", 0, T + 3), Span(3, 1, "c", T + 1, 0)], {"a": 10}),
])
def test_flawed_traces_load_with_a_warning(warehouse, warning, spans, own):
    assert warning in warehouse.ingest(otlp(spans)).err
    assert warehouse.folded("span:wall:%") == own


def test_a_long_chain_or_cycle_reaches_the_depth_limit(warehouse):
    ring = [Span(n, n % 3000 + 1, "a", T, T + 1) for n in range(1, 3001)]
    assert "--max-depth" in warehouse.ingest(otlp(ring), "--max-depth", 2999, status=1).err
    warehouse.ingest(otlp(ring))
    assert warehouse.top() == {"a": (1, 1)}


def test_ids_belong_to_their_trace_and_parents_may_be_on_later_lines(warehouse):
    child = otlp([Span(2, 1, "b", T, T + 3)])
    logs = json.dumps({"resourceLogs": [{"body": "x" * 100000}]})
    warehouse.ingest("\n".join([logs, child, "", child.replace("abab", "cdcd"), otlp([ROOT])]))
    assert warehouse.folded("span:wall:%") == {"a": 7, "a;b": 3, "b": 3}


def test_jaegers_protobuf_model(warehouse):
    span = {"trace_id": "AAE=", "span_id": "AAI=", "operation_name": "a", "process": {"service_name": "shop"},
            "start_time": "2026-01-05T15:00:00.000000001+01:00", "duration": "1.5s",
            "tags": [{"key": COST, "v_int64": "7"}]}
    child = {**span, "span_id": "AAM=", "duration": "20ns", "references": [{"trace_id": "AAE=", "span_id": "AAI="}]}
    warehouse.ingest(json.dumps({"spans": [span, child]}))
    assert warehouse.folded("span:wall:%") == {"a": 1499999980, "a;a": 20}
    assert warehouse.top() == {"a": (14, 14)}
    assert warehouse.sql("SELECT service, time_ns FROM profiles") == [("shop", T + 1)]


def event(phase, name, ts, tid=1, **more):
    return {"ph": phase, "name": name, "ts": ts, "pid": 1, "tid": tid, **more}


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_chrome_events_nest_by_time(warehouse, seed):
    generator, spans, events = random.Random(seed), [], []
    for tid in (1, "2"):
        pending = [(None, 0, 10**6)]
        while pending and len(spans) < 150 * int(tid):
            parent, start, end = pending.pop(0)
            edges = sorted(generator.sample(range(start + 1, end), min(6, max(0, end - start - 1))))
            for start, end in zip(edges[::2], edges[1::2]):
                span = Span(len(spans) + 1, parent, generator.choice("abc"), start, end)
                spans.append(span)
                pending.append((span.id, start, end))
                halves = [event("B", span.name, start / 1000, tid), event("E", "", str(end / 1000), tid)]
                complete = event("X", span.name, start / 1000, tid, dur=(end - start) / 1000)
                events += generator.choice([halves, [complete]])
    generator.shuffle(events)
    warehouse.ingest(json.dumps(events)[:-1] + ",\n")
    assert (warehouse.folded("span:wall:%"), warehouse.folded("span:count:%")) == oracle.span_times(spans)


def test_chrome_names_costs_and_unfinished_spans(warehouse):
    events = [
        event("B", "a", 0, args={"ops.mem": 1}), event("X", "b", 1, dur=2, args={COST: 50}),
        event("E", "a", 10, args={COST: 100}), event("E", "stray", 11), event("B", "open", 12),
        event("b", "load", 0, id=1), event("e", "load", 20, tid=2, id=1), event("C", "memory", 90),
        event("M", "process_name", 0, args={"name": "shop"}), event("M", "thread_name", 0, args={"name": "main"}),
    ]
    done = warehouse.ingest(json.dumps({"traceEvents": events, "beginningOfTime": T // 1000}))
    assert "1 end event with no beginning" in done.err and "1 span with no end" in done.err
    assert warehouse.top("--service", "shop", "--where", "thread=main") == {"a": (100, 150), "b": (50, 50)}
    assert by_resource(warehouse) == {("a", "mem"): 100, ("a;b", "unknown"): 50}
    assert warehouse.folded("span:wall:%") == {"a": 8000, "a;b": 2000, "open": 8000}
    assert warehouse.folded("span:async_wall:%") == {"load": 20000}
    assert warehouse.sql("SELECT time_ns, duration_ns FROM profiles") == [(T, 20000)]


def test_clang_writes_inner_events_first_and_totals_last(warehouse):
    events = [event("X", "c", 2, dur=1), event("X", "b", 1, dur=8), event("X", "a", 1, dur=8),
              event("X", "Total a", 0, tid=2, dur=8, args={"count": 1, "avg ms": 0})]
    warehouse.ingest(json.dumps({"traceEvents": events}))
    assert warehouse.folded("span:wall:%") == {"a;b": 7000, "a;b;c": 1000}


def test_a_rounding_error_does_not_nest_a_sibling(warehouse):
    events = [event("X", "a", 0, dur=10.001), event("X", "b", 10, dur=5)]
    assert "warning" not in warehouse.ingest(json.dumps(events)).err
    assert warehouse.folded("span:wall:%") == {"a": 10001, "b": 5000}


def test_a_cpu_profile_in_chunks_equals_the_whole(warehouse):
    profile = json.loads((FIXTURES / "node/orders.cpuprofile").read_text())
    events = [event("P", "Profile", 1, id="0x1", args={"data": {"startTime": profile["startTime"]}})]
    for at in range(0, len(profile["samples"]), 50):
        chunk = {"nodes": profile["nodes"] * (at == 0), "samples": profile["samples"][at:at + 50]}
        data = {"cpuProfile": chunk, "timeDeltas": profile["timeDeltas"][at:at + 50]}
        events.append(event("P", "ProfileChunk", 2 + at, tid=9, id="0x1", args={"data": data}))
    warehouse.ingest(json.dumps(events[::-1]))
    _, cpu, idle = oracle.v8_cpu(profile)
    assert warehouse.folded("cpu:cpu:%") == cpu and totals(warehouse)["idle:idle:nanoseconds"] == idle
    assert warehouse.json("top", "--where", "tid=1")["total"] == sum(cpu.values())


def test_samples_with_stack_frames(warehouse):
    samples = [{"ts": "1", "sf": 2, "weight": "3"}, {"ts": "2", "sf": "top"}]
    frames = {"2": {"name": "b", "parent": "top"}, "top": {"name": "a"}}
    warehouse.ingest(json.dumps({"traceEvents": [], "samples": samples, "stackFrames": frames}))
    assert warehouse.folded("wall:samples:count") == {"a": 1, "a;b": 3}


REFUSALS = {
    f"span 2: {COST} is 'lots'": otlp([ROOT, Span(2, 1, "b", T, T, attributes={COST: "lots"})]),
    "span 1: endTimeUnixNano is": otlp([Span(1, None, "a", T, T * 1000)]),
    "line 2: the JSON is cut short": otlp([ROOT]) + "\n" + otlp([ROOT])[:-20],
    "a server's error message": '{"data":null,"errors":[{"code":404,"msg":"trace not found"}]}',
    "it holds no spans": '{"resourceSpans":[]}',
    "event 2: `ts` is missing": json.dumps([event("X", "a", 0, dur=1), {"ph": "B"}]),
    "event 1: the JSON is cut short": json.dumps([event("X", "a", 0, dur=1)])[:-4],
    "a Chrome trace with no spans": json.dumps([event("C", "memory", 0)]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_traces_are_refused_with_the_place_and_cause(warehouse, message):
    assert message in warehouse.ingest(REFUSALS[message], status=1).err

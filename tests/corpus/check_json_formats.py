"""Every JSON file of the corpus in PROFDB_CORPUS, against a naive reading of it or upstream's own result."""

import gzip
import os
import re
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import json_oracles as oracle
import pytest
from json_oracles import Span, totals, whole

CORPUS = Path(os.environ["PROFDB_CORPUS"])
REFUSED = {"speedscope-invalid-incomplete-trace.json": "ends with frame 0 still open"}


def each_file(folder, pattern="*"):
    paths = sorted(path for path in (CORPUS / folder).glob(pattern) if ".expected" not in path.name)
    assert paths, f"no files in {CORPUS / folder}"
    return pytest.mark.parametrize("path", paths, ids=[path.name for path in paths])


def text_of(path):
    content = path.read_bytes()
    return (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content).decode()


@each_file("v8")
def test_v8(warehouse, path):
    warehouse.run("ingest", path)
    profile = oracle.loads(text_of(path))
    if "samples" not in profile:
        assert oracle.as_written(warehouse, "heap:inuse_space:bytes") == oracle.v8_heap(profile)
        return
    counts, cpu, idle = oracle.v8_cpu(profile)
    assert oracle.as_written(warehouse, "cpu:samples:%") == counts
    assert oracle.as_written(warehouse, "cpu:cpu:%") == cpu
    assert totals(warehouse).get("idle:idle:nanoseconds", 0) == idle


@each_file("speedscope")
def test_speedscope(warehouse, path):
    if path.name in REFUSED:
        assert REFUSED[path.name] in warehouse.run("ingest", path, status=1).err
        return
    warehouse.run("ingest", path)
    assert oracle.as_written(warehouse) == oracle.speedscope(oracle.loads(text_of(path)))


def firefox_threads(profile):
    for thread in profile["threads"] + profile.get("processes", []):
        thread = oracle.loads(thread) if isinstance(thread, str) else thread
        yield from firefox_threads(thread) if "threads" in thread else [thread]


def column(table, name):
    if "schema" in table:
        return [row[table["schema"][name]] for row in table["data"]] if name in table["schema"] else None
    return table.get(name)


@each_file("firefox")
def test_firefox(warehouse, path):
    """Compares the weight at each depth, which checks the stack table without repeating the parsing of names."""
    warehouse.run("ingest", path)
    profile = oracle.loads(text_of(path))
    profile = profile.get("profile", profile)
    depths, cpu = Counter(), 0
    for thread in firefox_threads(profile):
        strings = thread.get("stringTable", thread.get("stringArray")) or profile.get("shared", {}).get("stringArray")
        names = column(thread["frameTable"], "location")
        names = names or [thread["funcTable"]["name"][func] for func in thread["frameTable"]["func"]]
        depth, table = {None: 0}, thread["stackTable"]
        for index, (frame, prefix) in enumerate(zip(column(table, "frame"), column(table, "prefix"))):
            depth[index] = depth[prefix] + (strings[names[frame]] != "(root)")
        stacks = column(thread["samples"], "stack")
        for stack, weight in zip(stacks, column(thread["samples"], "weight") or [1] * len(stacks)):
            depths[depth[stack]] += weight
        cpu += 1000 * sum(filter(None, (column(thread["samples"], "threadCPUDelta") or [])[1:]))
    query = "SELECT depth, sum(value) FROM samples JOIN stacks ON id = stack_id WHERE metric = ? GROUP BY depth"
    assert dict(warehouse.sql(query, "wall:samples:count")) == depths
    assert totals(warehouse)["wall:wall:nanoseconds"] == sum(depths.values()) * profile["meta"]["interval"] * 10**6
    assert totals(warehouse).get("cpu:cpu:nanoseconds", 0) == cpu


def assert_spans(warehouse, spans, prefix=""):
    own, counts = oracle.span_times(spans)
    assert warehouse.folded(f"span:{prefix}wall:%") == own
    assert warehouse.folded(f"span:{prefix}count:%") == counts


def assert_linked_spans(warehouse, spans):
    assert_spans(warehouse, list({span[:6]: span for span in spans}.values()))
    assert {service for service, in warehouse.sql("SELECT service FROM profiles")} == {span.service for span in spans}


def otlp_spans(request):
    for resource in request.get("resourceSpans", request.get("batches", [])):
        service, = [a["value"]["stringValue"] for a in resource["resource"]["attributes"] if a["key"] == "service.name"]
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            yield Span((span["traceId"], span["spanId"]), (span["traceId"], span.get("parentSpanId")), span["name"],
                       int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"]), service)


def jaeger_spans(file):
    traces = file.get("data", file)
    for trace in traces if isinstance(traces, list) else [traces]:
        for span in trace["spans"]:
            if "spanId" in span:
                seconds, fraction, zone = re.fullmatch(r"(.*)\.(\d{9})(.*)", span["startTime"]).groups()
                start = int(datetime.fromisoformat(seconds + zone).timestamp()) * 10**9 + int(fraction)
                keys, duration, process = ("traceId", "spanId"), int(span["duration"][:-2]), span["process"]
            else:
                start, duration = span["startTime"] * 1000, span["duration"] * 1000
                keys, process = ("traceID", "spanID"), trace["processes"][span["processID"]]
            own, *others = [tuple(item[key] for key in keys) for item in [span] + span.get("references", [])]
            parent = next((other for other in others if other[0] == own[0]), None)
            yield Span(own, parent, span["operationName"], start, start + duration, process["serviceName"])


@each_file("otlp-trace")
def test_otlp(warehouse, path):
    warehouse.run("ingest", path)
    documents = text_of(path).splitlines() if ".jsonl" in path.name else [text_of(path)]
    assert_linked_spans(warehouse, [span for text in documents for span in otlp_spans(oracle.loads(text))])
    expected = path.with_name(path.name + ".expected")
    if expected.exists():
        assert_linked_spans(warehouse, list(jaeger_spans(oracle.loads(text_of(expected)))))


@each_file("jaeger")
def test_jaeger(warehouse, path):
    warehouse.run("ingest", path)
    assert_linked_spans(warehouse, list(jaeger_spans(oracle.loads(text_of(path)))))


def chrome_cpu_profiles(events):
    chunked = defaultdict(lambda: {"nodes": [], "samples": [], "timeDeltas": []})
    for event in events:
        data = event.get("args", {}).get("data")
        if event.get("name") == "CpuProfile":
            yield data["cpuProfile"]
        elif event.get("name") == "ProfileChunk" and data:
            for key, items in chunked[event["pid"], event["id"]].items():
                items += data.get(key) or data.get("cpuProfile", {}).get(key, [])
    yield from chunked.values()


def thread_intervals(events, last):
    """The stretches of each thread's complete events, and of its beginnings paired with ends."""
    threads, begun = defaultdict(list), defaultdict(list)
    for event in sorted((event for event in events if event["ph"] in "XBE"), key=lambda event: event["ts"]):
        thread, start = (event["pid"], event["tid"]), whole(event["ts"] * 1000)
        duration = event.get("dur", event.get("tdur"))
        if event["ph"] == "E":
            named = [entry for entry in begun[thread] if event.get("name") in (None, "", entry[2])]
            for entry in named[-1:]:
                entry[1] = start
                begun[thread] = [other for other in begun[thread] if other is not entry]
        elif "avg ms" not in event.get("args", {}):
            entry = [start, last if duration is None else start + whole(duration * 1000), event.get("name")]
            threads[thread].append(entry)
            begun[thread] += [entry] * (event["ph"] == "B")
    return threads.values()


def union_length(intervals):
    length, reached = 0, 0
    for start, end, _ in sorted(intervals, key=lambda interval: interval[0]):
        length += max(0, end - max(start, reached))
        reached = max(reached, end)
    return length


@each_file("chrome-trace")
def test_chrome(warehouse, path):
    """On a thread, own times must add up to the time for which any span was open."""
    warehouse.run("ingest", path)
    text = text_of(path).strip().rstrip(",")
    file = oracle.loads(text + "]" * (text[0] == "[" and text[-1] != "]"))
    file = file if isinstance(file, dict) else {"traceEvents": file}
    events, found = file["traceEvents"], totals(warehouse)
    assert found.get("wall:samples:count", 0) == sum(int(sample["weight"]) for sample in file.get("samples", []))
    readings = [oracle.v8_cpu(profile) for profile in chrome_cpu_profiles(events)]
    assert oracle.as_written(warehouse, "cpu:cpu:%") == sum((cpu for _, cpu, _ in readings), Counter())
    assert found.get("idle:idle:nanoseconds", 0) == sum(idle for _, _, idle in readings)
    ends = [event["ts"] + event.get("dur", 0) for event in events if event["ph"] in "XBEbeSF"]
    threads = thread_intervals(events, whole(max(ends, default=0) * 1000))
    begun = sum(map(len, threads)) + sum(event["ph"] in "bS" for event in events)
    assert found.get("span:count:count", 0) + found.get("span:async_count:count", 0) == begun
    if threads:
        assert found["span:wall:nanoseconds"] == sum(map(union_length, threads))

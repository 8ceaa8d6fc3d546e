"""Java Flight Recorder files."""

import gzip
import random

import jfr_oracle
import pytest
from jfr_writer import ASYNC_PROFILER, START_NS, Chunk, record, trace, varint
from stored import samples, sums, totals
from support import FIXTURES

RECORDING = FIXTURES / "jfr/work.jfr.gz"
MAIN = trace(("app/Main", "main", 3, "Interpreted"))
SECOND = 10**9
NEW_TLAB = "jdk.ObjectAllocationInNewTLAB"
EARLIER = ("heap:earlier_alloc_space:bytes", "heap:earlier_alloc_samples:count")


def sampled(chunk, times=(0,), stack=MAIN, state="STATE_DEFAULT"):
    for time in times:
        chunk.add("jdk.ExecutionSample", startTime=time, sampledThread={"osName": "os"}, stackTrace=stack, state=state)
    return chunk


def test_a_jdk_recording_holds_what_the_jdk_reads_in_it(warehouse):
    warehouse.run("ingest", "--strict", RECORDING)
    lines = gzip.decompress((FIXTURES / "jfr/work.sums.tsv.gz").read_bytes()).decode().split("\n")[:-1]
    checked = jfr_oracle.check(warehouse, [line.split("\t")[1:] for line in lines])
    found = totals(warehouse)
    assert checked == set(found) - {"cpu:cpu:nanoseconds", *EARLIER} and len(checked) == 9
    assert found["cpu:cpu:nanoseconds"] == found["cpu:samples:count"] * 10_000_000


def test_the_busy_method_is_on_top_and_threads_and_classes_are_labels(warehouse):
    warehouse.run("ingest", RECORDING)
    result = warehouse.json("top")
    assert result["metric"] == "cpu:cpu:nanoseconds"
    assert (result["rows"][0]["name"], result["rows"][0]["file"]) in (
        ("Work.mix", "Work.java"),
        ("Work.hashBlock", "Work.java"),
    )
    allocations = warehouse.json("top", "--metric", "heap:alloc_space")
    assert allocations["rows"][0]["name"] == "Work.allocate"
    by_thread = sums(warehouse, "block:contentions:count", lambda _, labels: labels["thread"])
    assert by_thread == {"main": 5, "rival é😀": 5}
    assert warehouse.top("--metric", "heap:tlab_alloc_space", "--where", "class=int[]")["Work.allocate"][0] > 10**7


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({"event": "cpu", "interval": 0}, {"cpu:cpu:nanoseconds": 30_000_000, "cpu:samples:count": 3}),
        ({"event": "cpu", "interval": 1000}, {"cpu:cpu:nanoseconds": 3000, "cpu:samples:count": 3}),
        ({"event": "itimer", "interval": 10**7}, {"cpu:cpu:nanoseconds": 30_000_000, "cpu:samples:count": 3}),
        ({"event": "itimer", "interval": 1000}, {"cpu:samples:count": 3}),
        ({"event": "cpu", "engine": "ctimer", "interval": 10**6}, {"cpu:samples:count": 3}),
        ({"event": "wall", "interval": 0}, {"wall:wall:nanoseconds": 150_000_000, "wall:samples:count": 3}),
        ({"event": "cache-misses", "interval": 1000}, {"perf:cache-misses_samples:count": 3}),
        (
            {"event": "cpu", "interval": 10, "wall": 200},
            {"cpu:cpu:nanoseconds": 10, "cpu:samples:count": 1, "wall:wall:nanoseconds": 400, "wall:samples:count": 2},
        ),
        ({}, {"cpu:samples:count": 3}),
    ],
)
def test_async_profilers_settings_say_what_its_samples_measure(warehouse, settings, expected):
    chunk = sampled(sampled(Chunk(ASYNC_PROFILER)), (1, 2), state="STATE_SLEEPING")
    warehouse.ingest(bytes(chunk.settings(**settings)))
    assert totals(warehouse) == expected


def test_a_batch_of_wall_samples_counts_each(warehouse):
    chunk = Chunk(ASYNC_PROFILER).settings(event="wall", interval=7)
    warehouse.ingest(bytes(chunk.add("profiler.WallClockSample", stackTrace=MAIN, samples=40)))
    assert totals(warehouse) == {"wall:wall:nanoseconds": 280, "wall:samples:count": 40}


def test_frames_have_dotted_names_lines_and_inlining(warehouse):
    stack = trace(
        ("libc.so.6", "start_thread", 0, "Native"),
        ("com/shop/Cart$Item", "price", 12, "JIT compiled"),
        ("java/lang/Math", "max", -1, "Inlined"),
    )
    warehouse.ingest(bytes(sampled(Chunk(ASYNC_PROFILER), stack=stack)))
    [(frames, labels, _)] = samples(warehouse, "cpu:samples:count")
    assert labels == {"thread": "os"}
    assert [(f.function, f.file or "", f.line or 0, f.module or "", bool(f.inlined)) for f in frames] == [
        ("start_thread", "", 0, "libc.so.6", False),
        ("com.shop.Cart$Item.price", "com/shop/Cart.java", 12, "", False),
        ("java.lang.Math.max", "java/lang/Math.java", 0, "", True),
    ]


def test_each_chunk_is_read_by_its_own_metadata_and_clock(warehouse):
    layout = {
        "jdk.JavaMonitorEnter": "extra:double[] stackTrace:Trace* note:java.lang.String duration:long startTime:long"
    }
    first = Chunk().add("jdk.JavaMonitorEnter", duration=500, stackTrace=MAIN, monitorClass={"name": "[[Lapp/Key;"})
    second = Chunk(layout, first_id=900, start_ns=START_NS + 60 * SECOND, ticks_per_second=2_500_000_000)
    second.add("jdk.JavaMonitorEnter", extra=[1.5, 2.5], note="x", duration=5000, stackTrace=MAIN)
    second.events += record(0, b"") + record(77777, b"unknown")
    warehouse.ingest(bytes(first) + bytes(second))
    by_class = sums(warehouse, "lock:delay:nanoseconds", lambda _, labels: labels.get("class"))
    assert by_class == {"app.Key[][]": 500, None: 2000}
    assert warehouse.sql("SELECT time_ns, duration_ns FROM profiles") == [(START_NS, 20 * SECOND)]


def test_an_allocation_weighs_its_tlab_or_else_itself(warehouse):
    chunk = Chunk()
    for tlab in (4096, 0):
        chunk.add("jdk.ObjectAllocationInNewTLAB", stackTrace=MAIN, allocationSize=24, tlabSize=tlab)
    warehouse.ingest(bytes(chunk))
    assert totals(warehouse) == {"heap:alloc_space:bytes": 4120, "heap:alloc_samples:count": 2}


def test_first_allocation_samples_that_hold_a_threads_past_blame_no_function(warehouse):
    types = {
        "jdk.ObjectAllocationSample": "startTime:long eventThread:Thread* stackTrace:Trace* weight:long",
        "jdk.ThreadStart": "thread:Thread* parentThread:Thread*",
    }
    busy, idle, modest, new = ({"javaName": name, "javaThreadId": ord(name)} for name in "abcd")
    first, second = Chunk(types), Chunk(types, start_ns=START_NS + 10 * SECOND)
    first.add("jdk.ThreadStart", thread=new, parentThread=busy).add("jdk.ThreadStart", thread=busy)
    for chunk, time, thread, weight in [
        (first, 2, busy, 20), (first, 1, busy, 5000), (first, 3, modest, 40), (second, 1, idle, 70000),
        (second, 2, busy, 600), (second, 3, new, 4000), (second, 4, {"javaThreadId": 9, "virtual": True}, 3000),
    ]:
        chunk.add("jdk.ObjectAllocationSample", startTime=time, eventThread=thread, stackTrace=MAIN, weight=weight)
    warehouse.ingest(bytes(first) + bytes(second))
    assert warehouse.folded("heap:alloc_space:%") == {"app.Main.main": 7660}
    assert warehouse.folded("heap:earlier_alloc_space:%") == {"(earlier allocations)": 75000}


def test_cpu_time_samples_weigh_their_own_periods_and_are_not_added_to_execution_samples(warehouse):
    types = {
        "jdk.CPUTimeSample": "startTime:long stackTrace:Trace* eventThread:Thread* failed:boolean samplingPeriod:long",
        "jdk.CPUTimeSamplesLost": "startTime:long lostSamples:int eventThread:Thread*",
    }
    chunk = sampled(Chunk(types, ticks_per_second=2 * SECOND).settings(period="20 ms"))
    chunk.add("jdk.CPUTimeSample", stackTrace=MAIN, samplingPeriod=20_000_000)
    chunk.add("jdk.CPUTimeSample", failed=True, samplingPeriod=8_000_000)
    assert "lost 3 CPU time samples" in warehouse.ingest(bytes(chunk.add("jdk.CPUTimeSamplesLost", lostSamples=3))).err
    assert totals(warehouse) == {
        "cpu:cpu:nanoseconds": 44_000_000,
        "cpu:samples:count": 5,
        "cpu:execution_cpu:nanoseconds": 20_000_000,
        "cpu:execution_samples:count": 1,
    }
    assert warehouse.top()["(lost samples)"] == (30_000_000, 30_000_000)


@pytest.mark.parametrize("with_cpu", [False, True])
@pytest.mark.parametrize("options", [[], ["--slice", "2s"]])
def test_live_objects_are_a_level_that_slices_do_not_dilute(warehouse, options, with_cpu):
    fields = "startTime:long stackTrace:Trace* objectClass:Class* allocationSize:long allocationTime:long"
    chunk = sampled(Chunk({"profiler.LiveObject": fields}), [0] * with_cpu)
    for size in (24, 1000):
        chunk.add("profiler.LiveObject", startTime=10 * SECOND, stackTrace=MAIN, allocationSize=size, allocationTime=5)
    warehouse.ingest(bytes(chunk), *options)
    result = warehouse.json("top", "--metric", "live_space")
    assert (result["aggregate"], result["total"]) == ("mean", 1024)


def test_native_locks_are_apart_from_monitors(warehouse):
    fields = "startTime:long duration:long eventThread:Thread* stackTrace:Trace* address:long"
    chunk = Chunk({"profiler.NativeLock": fields}, ticks_per_second=3 * SECOND)
    chunk.add("profiler.NativeLock", duration=900, stackTrace=MAIN).add("jdk.JavaMonitorEnter", duration=30)
    warehouse.ingest(bytes(chunk))
    assert totals(warehouse) == {
        "lock:native_delay:nanoseconds": 300,
        "lock:native_contentions:count": 1,
        "lock:delay:nanoseconds": 10,
        "lock:contentions:count": 1,
    }


def test_quiet_recordings_count_in_a_rate(warehouse):
    warehouse.run("ingest", FIXTURES / "jfr/quiet")
    result = warehouse.json("top", "--metric", "lock:delay", "--rate")
    [(seconds,)] = warehouse.sql("SELECT sum(duration_ns) / 1e9 FROM profiles")
    assert result["profiles"] == 4
    assert result["total"] == pytest.approx(totals(warehouse)["lock:delay:nanoseconds"] / seconds)
    assert result["total"] == pytest.approx(196e6, rel=0.01)


@pytest.mark.parametrize(
    "event, metric",
    [
        ("jdk.ExecutionSample", "cpu:cpu:nanoseconds"),
        ("jdk.CPUTimeSample", "cpu:cpu:nanoseconds"),
        ("jdk.NativeMethodSample", "native:native_samples:count"),
        ("jdk.ObjectAllocationSample", "heap:alloc_space:bytes"),
        ("jdk.ObjectAllocationOutsideTLAB", "heap:alloc_space:bytes"),
        ("jdk.ThreadPark", "block:delay:nanoseconds"),
        ("profiler.Malloc", "heap:malloc_space:bytes"),
        ("profiler.NativeLock", "lock:native_delay:nanoseconds"),
    ],
)
@pytest.mark.parametrize("enabled", ["true", "false"])
def test_an_enabled_event_that_never_came_is_a_zero(warehouse, event, metric, enabled):
    chunk = Chunk({event: "startTime:long"}).settings(event, enabled=enabled)
    warehouse.ingest(bytes(chunk.add("jdk.JavaMonitorEnter", duration=5, stackTrace=MAIN)))
    assert totals(warehouse).get(metric) == (0 if enabled == "true" else None)
    assert warehouse.json("top")["metric"] == "lock:delay:nanoseconds"


def test_a_cpu_time_sampler_that_gave_nothing_does_not_hide_execution_samples(warehouse):
    chunk = Chunk({"jdk.CPUTimeSample": "startTime:long"}).settings("jdk.CPUTimeSample", enabled="true")
    warehouse.ingest(bytes(sampled(chunk.settings(period="20 ms"))))
    assert totals(warehouse) == {"cpu:cpu:nanoseconds": 20_000_000, "cpu:samples:count": 1}


def test_sampled_waits_add_up_to_what_the_program_waited(warehouse):
    """It waited about 1,000 times for 1.1 ms under `brief`, and 10 times for 20 ms under `rare`."""
    warehouse.run("ingest", FIXTURES / "jfr/sampled/lock10ms.jfr.gz")
    for metric, brief, rare in ("lock:delay", 1100e6, 200e6), ("lock:contentions", 1000, 10):
        found = {name.split(".")[-1]: total for name, (_, total) in warehouse.top("--metric", metric).items()}
        assert (found["brief"], found["rare"]) == pytest.approx((brief, rare), rel=0.05)


@pytest.mark.parametrize(
    "about, setting, event, field, metric",
    [
        ("jdk.JavaMonitorEnter", "lock", "jdk.JavaMonitorEnter", "duration", "lock:delay:nanoseconds"),
        ("jdk.JavaMonitorEnter", "lock", "jdk.ThreadPark", "duration", "block:delay:nanoseconds"),
        ("profiler.NativeLock", "nativelock", "profiler.NativeLock", "duration", "lock:native_delay:nanoseconds"),
        ("profiler.Malloc", "nativemem", "profiler.Malloc", "size", "heap:malloc_space:bytes"),
        (NEW_TLAB, "alloc", NEW_TLAB, "tlabSize", "heap:alloc_space:bytes"),
        (NEW_TLAB, "alloc", "jdk.ObjectAllocationOutsideTLAB", "allocationSize", "heap:alloc_space:bytes"),
        (NEW_TLAB, "alloc", "profiler.LiveObject", "allocationSize", "heap:live_space:bytes"),
    ],
)
def test_events_kept_at_intervals_estimate_all_that_happened(warehouse, about, setting, event, field, metric):
    chance, step, counter, truth = random.Random(3), 1000, 0, 0
    chunk = Chunk({**ASYNC_PROFILER, event: f"stackTrace:Trace* {field}:long"}).settings(about, **{setting: step})
    for _ in range(3000):
        size = chance.randrange(1000, 3000) if chance.random() < 0.02 else chance.randrange(1, 100)
        truth, counter = truth + size, counter + size
        if counter >= step:
            counter %= step
            chunk.add(event, stackTrace=MAIN, **{field: size})
    warehouse.ingest(bytes(chunk))
    assert totals(warehouse)[metric] == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("name, count, cause", [("itimer1ms", 469, "under 10 ms"), ("ratelimit", 30, "rate limit")])
def test_samples_that_cannot_give_a_time_claim_none(warehouse, name, count, cause):
    assert cause in warehouse.run("ingest", FIXTURES / f"jfr/sampled/{name}.jfr.gz").err
    assert totals(warehouse) == {"cpu:samples:count": count}


def test_each_sample_weighs_the_period_of_its_time(warehouse):
    chunk = Chunk().settings(at=50, period="10 ms").settings(at=5, period="20 ms")
    later = sampled(Chunk(start_ns=START_NS + 10 * SECOND))
    warehouse.ingest(bytes(sampled(chunk, (1, 10, 60))) + bytes(later))
    assert totals(warehouse)["cpu:cpu:nanoseconds"] == (20 + 20 + 10 + 10) * 10**6


def test_a_given_rate_serves_only_where_the_file_has_no_settings(warehouse):
    warehouse.ingest(bytes(sampled(Chunk().settings(period="20 ms"))), "--rate", 1000)
    assert totals(warehouse)["cpu:cpu:nanoseconds"] == 20_000_000


def test_slices_cover_the_recording_and_take_in_events_that_began_before_it(warehouse):
    chunk = sampled(Chunk(ticks_per_second=1000).settings(period="20 ms"), (-5000, 100, 3999, 4000))
    warehouse.ingest(bytes(chunk), "--slice", "4s")
    query = """SELECT time_ns, duration_ns, (SELECT sum(total) FROM profile_totals WHERE profile_id = id AND metric = ?)
               FROM profiles ORDER BY time_ns"""
    rows = [
        (time - START_NS, length, total or 0) for time, length, total in warehouse.sql(query, "cpu:cpu:nanoseconds")
    ]
    assert rows == [(0, 4 * SECOND, 60_000_000), (4 * SECOND, 4 * SECOND, 20_000_000), (8 * SECOND, 2 * SECOND, 0)]


def test_stacks_without_their_roots_get_a_warning(warehouse):
    chunk = sampled(Chunk(), stack={**MAIN, "truncated": True})
    assert "1 of 1 stacks were too deep" in warehouse.ingest(bytes(chunk)).err


def test_an_unfinished_last_chunk_is_left_out_with_a_warning(warehouse):
    whole = bytes(sampled(Chunk()))
    assert "chunk 1: it is incomplete" in warehouse.ingest(whole[:-1], status=1).err
    assert "chunk 2: it is incomplete" in warehouse.ingest(whole + whole[:90], "--strict", status=1).err
    assert "chunk 2 is incomplete" in warehouse.ingest(whole + whole[:90]).err
    assert totals(warehouse) == {"cpu:samples:count": 1}


def with_constant(types, kind):
    chunk = sampled(Chunk(types))
    chunk.events += record(1, bytes(4) + varint(1) + varint(chunk.ids[kind]) + varint(1) + varint(1))
    return bytes(chunk)


DOUBLING = {"T0": "", **{f"T{n}": f"a:T{n - 1} b:T{n - 1} c:T{n - 1} d:T{n - 1}" for n in range(1, 30)}}


@pytest.mark.parametrize(
    "content, message",
    [
        (with_constant({"Loop": "inner:Loop"}, "Loop"), "contain each other"),
        (with_constant(DOUBLING, "T29"), "far more work"),
        (bytes(sampled(Chunk(ticks_per_second=0))), "impossible time or clock rate"),
        (bytes(Chunk()), "no CPU, wall, allocation or lock events"),
        (b"FLR\0\0\0\0\x09" + bytes(80), "version 0.9"),
        (bytes(sampled(Chunk())) + b"trailing text", "does not start a chunk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(warehouse, content, message):
    assert message in warehouse.ingest(content, status=1).err


def test_damaged_bytes_never_crash_it(warehouse):
    chance = random.Random(7)
    small = bytes(sampled(Chunk(ASYNC_PROFILER).settings(event="cpu", interval=5), (1, 2)))
    for index, original in enumerate([small] * 400 + [gzip.decompress(RECORDING.read_bytes())] * 20):
        damaged = bytearray(original)
        for _ in range(1 + len(original) // 20000):
            damaged[chance.randrange(4, len(damaged))] = chance.choice((0, 1, 2, 0x7F, 0xFF, chance.randrange(256)))
        warehouse.write(f"damaged/{index}.jfr", bytes(damaged))
    assert "it is damaged" in warehouse.run("ingest", "--dry-run", "damaged", status=1).err

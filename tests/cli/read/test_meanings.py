"""What the numbers of perf and of pprof's many writers mean: their type, temporality, name and duration."""

import json

import pytest
from pprof_writer import pprof
from stored import totals
from support import FIXTURES

CASES = FIXTURES / "cases"
MIB, SECOND = 2**20, 10**9
TIME = 1_767_621_600 * SECOND
GO_HEAP = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes")]


def kinds(warehouse):
    return dict(warehouse.sql("SELECT DISTINCT metric, temporality FROM profile_totals"))


def perf_sample(task, event, *frames, time="5000.100000", period=10):
    lines = "".join(f"\tffffffff81001010 {frame}+0x1 ([kernel.kallsyms])\n" for frame in reversed(frames))
    return f"{task} [000] {time}: {period:>10} {event}: \n{lines}\n"


@pytest.mark.parametrize("name, duration", [("offcpu", SECOND), ("offcpu-only", None)])
@pytest.mark.parametrize("options", [[], ["--slice", "1h"]])
def test_perfs_off_cpu_sums_count_and_their_stamp_is_no_time(warehouse, name, duration, options):
    warehouse.run("ingest", "--strict", *options, FIXTURES / f"perf/{name}.txt")
    assert warehouse.folded("offcpu:offcpu:%") == {"main;wait_db": 700_000_000, "main;wait_disk": 200_000_000}
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(duration,)]


def test_a_hybrid_cpus_cores_give_one_metric(warehouse):
    warehouse.run("ingest", FIXTURES / "perf/hybrid.txt")
    assert warehouse.json("top")["total"] == 18_001_000
    warehouse.run("ingest", FIXTURES / "perf/hybrid-core-only.txt")
    assert totals(warehouse) == {"cpu:cycles:count": 36_001_000, "cpu:cycles_samples:count": 5}


@pytest.mark.parametrize(
    "events, expected",
    [
        (["cpu_core/cycles:P/", "cpu_atom/cycles:P/"], {"cpu:cycles:count": 20}),
        (["armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"], {"cpu:cycles:count": 20}),
        (["cpu_core/cache-misses/", "cpu_atom/cache-misses/"], {"perf:cache-misses:count": 20}),
        (
            ["cpu_core/cycles/u", "cpu_atom/cycles/u", "cpu_atom/cycles/k"],
            {"cpu:cycles_u:count": 20, "cpu:cycles_k:count": 10},
        ),
        (
            ["cpu_core/event=0xc4/", "cpu_atom/event=0xc4/"],
            {"perf:cpu_core/event=0xc4/:count": 10, "perf:cpu_atom/event=0xc4/:count": 10},
        ),
    ],
)
def test_only_the_same_event_joins_across_cores(warehouse, events, expected):
    warehouse.ingest("".join(perf_sample("app 7", event, "main") for event in events))
    assert {metric: total for metric, total in totals(warehouse).items() if "_samples" not in metric} == expected


def test_an_idle_machine_uses_no_cores(warehouse):
    warehouse.run("ingest", FIXTURES / "perf/idle.txt")
    result = warehouse.json("top", "--rate")
    assert (result["metric"], result["total"]) == ("cpu:cpu:nanoseconds", 0)
    assert warehouse.json("top", "--metric", "idle")["total"] == 110_000_000


@pytest.mark.parametrize("event, busy, idle", [("cpu-clock", "cpu:cpu", "idle:idle"), ("cycles", "cpu:cycles", "idle")])
def test_interrupts_in_the_idle_task_are_work(warehouse, event, busy, idle):
    halt = ["cpu_startup_entry", "do_idle", "default_idle"]
    warehouse.ingest(
        perf_sample("swapper 0", event, *halt, period=1)
        + perf_sample("swapper/3 0/0", event, "do_idle", "cpuidle_enter_state", "arch_local_irq_enable", period=2)
        + perf_sample("swapper 0", event, *halt, "asm_common_interrupt", "__do_softirq", "tcp_v4_rcv", period=10)
        + perf_sample("swapper 0", event, "tcp_v4_rcv", period=20)
        + perf_sample("app 7", event, "main", "on_idle", period=40)
    )
    assert [warehouse.json("top", "--metric", metric)["total"] for metric in (busy, idle)] == [70, 3]


def test_a_perf_event_that_never_came_is_a_zero(warehouse):
    header = "".join(f"# event : name = {name}, , size = 128\n" for name in ("cpu-clock", "major-faults", "dummy:HG"))
    warehouse.ingest(header + perf_sample("app 7", "cpu-clock", "main"))
    assert totals(warehouse) == {
        "cpu:cpu:nanoseconds": 10,
        "cpu:samples:count": 1,
        "perf:major-faults:count": 0,
        "perf:major-faults_samples:count": 0,
    }


def test_gos_heap_over_some_seconds_is_a_change_even_if_it_only_grew(warehouse):
    warehouse.run("ingest", FIXTURES / "go/seconds")
    result = warehouse.json("top", "--metric", "inuse_space")
    assert (result["aggregate"], round(result["total"] / MIB)) == ("sum", 79)


@pytest.mark.parametrize(
    "name, metric",
    [
        ("goroutine", "goroutine:goroutine:count"),
        ("goroutineleak", "goroutine:goroutineleak:count"),
        ("threadcreate", "threadcreate:threadcreate:count"),
    ],
)
@pytest.mark.parametrize("duration, kind", [(0, "gauge"), (SECOND, "delta")])
def test_gos_counts_are_levels_unless_taken_over_some_seconds(warehouse, name, metric, duration, kind):
    warehouse.ingest(pprof([("main", 3)], [(name, "count")], TIME, duration, period=(name, "count", 1)))
    assert kinds(warehouse) == {metric: kind}


def test_a_programs_own_go_profile_is_a_level(warehouse):
    for second in range(2):
        types = [("connections", "count")]
        warehouse.ingest(pprof([("main;dial", 3)], types, TIME + second * SECOND, period=(*types[0], 1)))
    assert warehouse.json("top")["total"] == 3


def test_goroutines_that_another_tool_averaged_over_a_time_stay_a_level(warehouse):
    types = [("goroutine", "count")]
    warehouse.ingest(pprof([("main", 3)], types, TIME, SECOND, default="goroutine", period=(*types[0], 1)))
    assert kinds(warehouse) == {"goroutine:goroutine:count": "gauge"}


@pytest.mark.parametrize("folder, mebibytes", [("steady", 624), ("noisy", 600)])
def test_godeltaprofs_files_are_deltas_by_their_name(warehouse, folder, mebibytes):
    warehouse.run("ingest", CASES / "go-deltas" / folder)
    assert warehouse.json("top", "--metric", "alloc_space")["total"] == mebibytes * MIB
    assert kinds(warehouse)["heap:inuse_space:bytes"] == "gauge"


@pytest.mark.parametrize(
    "name, held, duration, expected",
    [
        ("heap.pb", 4096, 0, ("delta", "gauge")),
        ("heap.pb", 4096, SECOND, ("delta", "gauge")),
        ("heap.pb", 1024, 0, ("cumulative", "gauge")),
        ("delta-api-heap.pb", 1024, 0, ("cumulative", "gauge")),
        ("delta-heap.pprof", 1024, 0, ("delta", "gauge")),
    ],
)
def test_a_stack_that_holds_more_than_it_allocated_shows_deltas(warehouse, name, held, duration, expected):
    warehouse.run("ingest", warehouse.write(name, pprof([("main", [1, 1024, 1, held])], GO_HEAP, TIME, duration)))
    assert tuple(kinds(warehouse)[f"heap:{sample}_space:bytes"] for sample in ("alloc", "inuse")) == expected


def test_two_runtimes_heaps_add_up(warehouse):
    warehouse.run("ingest", "--label", "runtime=go", CASES / "two-heaps/go.pb.gz")
    warehouse.run("ingest", "--label", "runtime=c", *sorted(CASES.glob("two-heaps/tcmalloc*")))
    assert warehouse.json("top", "--metric", "inuse_space", "--aggregate", "last")["total"] == 100 * MIB


@pytest.mark.parametrize(
    "types, options, expected",
    [
        # tcmalloc's heap, and its allocations.
        ("objects/count space/bytes resident_space/bytes", {"default": "space", "period": ("space", "bytes", 0)},
         "heap:inuse_objects=gauge heap:inuse_space=gauge heap:resident_space=gauge"),
        ("objects/count space/bytes", {"default": "objects", "duration_ns": SECOND},
         "heap:alloc_objects=delta heap:alloc_space=delta"),
        # Pyroscope's .NET agent states no duration, and its values are no counters.
        ("alloc_size/bytes lock_count/count lock_time/nanoseconds", {},
         "heap:alloc_space=delta lock:contentions=delta lock:delay=delta"),
        # Datadog's agents.
        ("cpu-time/nanoseconds cpu-samples/count wall-time/nanoseconds alloc-space/bytes heap-space/bytes",
         {"duration_ns": SECOND},
         "cpu:cpu=delta cpu:samples=delta wall:wall=delta heap:alloc_space=delta heap:inuse_space=gauge"),
        # Node's pprof, and fgprof with and without a period type.
        ("sample/count wall/microseconds", {"period": ("wall", "microseconds", 1000)},
         "wall:samples=delta wall:wall=delta"),
        ("samples/count time/nanoseconds", {"period": ("wallclock", "nanoseconds", 1)},
         "wall:samples=delta wall:wall=delta"),
        ("samples/count time/nanoseconds", {}, "wall:samples=delta wall:wall=delta"),
        ("samples/count time/nanoseconds", {"period": ("cpu", "nanoseconds", 1)}, "cpu:samples=delta cpu:cpu=delta"),
        ("cpu/nanoseconds cpu-time/nanoseconds", {}, "cpu:cpu=delta cpu:cpu-time=delta"),
    ],
)  # fmt: skip
def test_other_writers_words_join_the_usual_metrics(warehouse, types, options, expected):
    types = [each.split("/") for each in types.split()]
    warehouse.ingest(pprof([("main", [1] * len(types))], types, TIME, **options))
    assert {f"{metric.rsplit(':', 1)[0]}={kind}" for metric, kind in kinds(warehouse).items()} == set(expected.split())


@pytest.mark.parametrize("name", ["space", "alloc_space"])
def test_temporality_takes_a_sample_type_by_either_name(warehouse, name):
    content = pprof([("main", [1, 1])], [("objects", "count"), ("space", "bytes")], TIME, SECOND, default="objects")
    assert "names none" not in warehouse.ingest(content, "--temporality", f"{name}=delta").err


def test_fgprof_is_wall_time(warehouse):
    warehouse.run("ingest", CASES / "wallclock-period.pb.gz")
    assert totals(warehouse) == {"wall:samples:count": 9900, "wall:wall:nanoseconds": 99_999_999_000}


@pytest.mark.parametrize("name, kind", [("app.json", "wall"), ("cpu.json", "cpu")])
def test_rbspy_samples_by_the_wall_clock_unless_its_name_says_otherwise(warehouse, name, kind):
    profile = {"type": "sampled", "unit": "none", "samples": [[0]], "weights": [1]}
    content = {"exporter": "rbspy@0.27.0", "shared": {"frames": [{"name": "sleep"}]}, "profiles": [profile]}
    warehouse.run("ingest", warehouse.write(name, json.dumps(content)))
    assert totals(warehouse) == {f"{kind}:samples:count": 1}


def test_the_default_metric_is_no_empty_column(warehouse):
    warehouse.run("ingest", CASES / "empty-last-column.pb.gz")
    result = warehouse.json("top")
    assert (result["metric"], result["total"]) == ("cpu:cpu:nanoseconds", 3 * SECOND)


def test_hermes_first_sample_at_zero_does_not_set_the_duration(warehouse):
    warehouse.run("ingest", CASES / "zero-first-time.cpuprofile.gz")
    assert warehouse.sql("SELECT round(duration_ns / 1e9, 1) FROM profiles") == [(5.0,)]


@pytest.mark.parametrize(
    "start, gaps, seconds",
    [
        (0, [0, 100_000] + [10] * 100, 1),
        (0, [100_000] + [10] * 100, 1),
        (100_000, [-100_000, 100_000] + [10] * 100, 1),
        (100_000, [0] + [10] * 100 + [900_000], 1),
        # A gap within the stated bounds is a call that blocked.
        (90_000, [0, 10_000] + [10] * 100, 11),
    ],
)
def test_a_stray_time_in_a_v8_profile_adds_no_cpu_time(warehouse, start, gaps, seconds):
    nodes = [{"id": 1, "callFrame": {"functionName": "work", "url": ""}}]
    times = {"startTime": start * 1000, "endTime": 101_000_000, "timeDeltas": [gap * 1000 for gap in gaps]}
    warehouse.ingest(json.dumps({"nodes": nodes, "samples": [1] * len(gaps), **times}))
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(seconds * SECOND,)]
    assert totals(warehouse)["cpu:cpu:nanoseconds"] == pytest.approx(seconds * SECOND, rel=0.02)

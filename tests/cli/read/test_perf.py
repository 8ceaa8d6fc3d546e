"""The text of `perf script`."""

import gzip
import random
import re
from collections import Counter

import pytest
from stored import samples, sums, totals
from support import FIXTURES

FOLDER = FIXTURES / "perf"
CPU, SAMPLES = "cpu:cpu:nanoseconds", "cpu:samples:count"
METRICS = {"cpu-clock": (SAMPLES, CPU), "page-faults": ("perf:page-faults_samples:count", "perf:page-faults:count")}
FRAME = "\t            1159 hot+0x30 (/bin/app)\n"


def names(stack, _labels=None):
    return ";".join(frame.function for frame in stack)


def outermost_of_leaf(stack, _labels):
    return next(frame.function for frame in reversed(stack) if not frame.inlined)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt.gz")), ids=lambda path: path.name)
def test_any_choice_of_fields_gives_the_sums_of_perf_report(warehouse, path):
    recording, fields = path.name.split(".")[:2]
    expected = {}
    for line in (FOLDER / f"{recording}.report").read_text().splitlines():
        event, count, period, symbol = line.split()
        counted, weighed = METRICS[event.split(":")[0]]
        expected.setdefault(counted, {})[symbol] = int(count)
        if fields not in ("unweighted", "symbols"):
            expected.setdefault(weighed, {})[symbol] = int(period)
    warehouse.run("ingest", "--strict", path)
    assert {metric: sums(warehouse, metric, outermost_of_leaf) for metric in totals(warehouse)} == expected


def test_the_busy_function_is_on_top_with_its_line(warehouse):
    warehouse.run("ingest", FOLDER / "inlined.lines.txt.gz")
    result = warehouse.json("top")
    source = (FOLDER / "work.c").read_text().splitlines()
    assert (result["metric"], result["rows"][0]["name"], result["rows"][0]["file"]) == (CPU, "mix", "work.c")
    assert "round" in source[result["rows"][0]["line"] - 1] or "value >>" in source[result["rows"][0]["line"] - 1]
    callers = [stack[-2:] for stack, _, _ in samples(warehouse, CPU) if stack[-1].function == "mix"]
    assert all(leaf.inlined and "mix(sink)" in source[caller.line - 1] for caller, leaf in callers)


@pytest.mark.parametrize(
    "header, labels, period",
    [
        ("app  4411  10.500000:       1000 cpu-clock: ", {"comm": "app", "tid": "4411"}, 1000),
        ("GC Thread 2  40/41    [003]  10.5: 7 cpu-clock:u: ", {"comm": "GC Thread 2", "pid": "40", "tid": "41"}, 7),
        ("tmux: server   812       1000 task-clock:pppH: ", {"comm": "tmux: server", "tid": "812"}, 1000),
        ("worker 3   812 cpu-clock: ", {"comm": "worker 3", "tid": "812"}, None),
        ("app       1000 cpu-clock: ", {"comm": "app"}, 1000),
        ("kworker/0:1-eve    17 [000] K      10.500000: cpu-clock: ", {"comm": "kworker/0:1-eve", "tid": "17"}, None),
        (":-1    -1 [001]  10.500000:  5 cpu-clock: ", {"comm": ":-1", "tid": "-1"}, 5),
        ("dd 9 2026-01-05 14:00:00.054994  10.500000:  5 cpu-clock: ", {"comm": "dd", "tid": "9"}, 5),
        ("#worker\t25 [007] 10.500000:\t\t5 task-clock:u:", {"comm": "#worker", "tid": "25"}, 5),
        ("  812 ", {"tid": "812"}, None),
    ],
)
def test_headers(warehouse, header, labels, period):
    warehouse.ingest(f"{header}\n{FRAME}\n" * 2, "--strict")
    assert totals(warehouse) == {SAMPLES: 2, **({CPU: 2 * period} if period else {})}
    assert [(names(stack), found) for stack, found, _ in samples(warehouse, SAMPLES)] == [("hot", labels)]


@pytest.mark.parametrize(
    "line, stack",
    [
        ("40 net/http.(*conn).serve+0x1f (/bin/app)", "net/http.(*conn).serve"),
        ("40 (anonymous namespace)::f(int (*)(char)) const+0x1 (/bin/app (deleted))", "(anonymous namespace)::f"),
        (
            "40 std::function<void (int)>::operator() (/opt/my (old) app/lib.so)",
            "std::function<void (int)>::operator()",
        ),
        ("40 Ptr::operator->+0x4 (/bin/app)", "Ptr::operator->"),
        ("40 _ZN3foo3barEv (/bin/app)", "foo::bar"),
        ("40 [unknown] (/usr/lib/libc.so.6)", "[libc.so.6]"),
        ("40  (/usr/lib/libc.so.6)", "[libc.so.6]"),
        ("40 [unknown] ([unknown])", "<unknown>"),
        ("40 La/B;::run->La/C$D;::get+0x4b (/tmp/perf-7.map)", "a.B.run;a.C$D.get"),
        ("40 Cart::sum(int) const [clone .isra.0]+0x4 (/bin/shop)", "Cart::sum"),
        ("40 JS:*handle /srv/app.js:12:3 (/tmp/perf-7.map)", "handle (/srv/app.js)"),
        ("ffffffffc09ace93 bpf_prog_2b95+0xb80 (bpf_prog_2b95)", "bpf_prog_2b95"),
    ],
)
def test_symbols(warehouse, line, stack):
    warehouse.ingest(f"app 1 1.0: 5 cpu-clock:\n\t{line}\n\n" * 2, "--strict")
    assert sums(warehouse, CPU, names) == {stack: 10}


def test_events_are_never_mixed(warehouse):
    events = ["task-clock", "cycles:u", "cycles:k", "cpu-clock", "cpu_core/instructions/P", "sched:sched_switch"]
    warehouse.ingest("".join(f"app 1 1.0: {10 ** n} {event}: \n{FRAME}\n" for n, event in enumerate(events)))
    assert {metric: total for metric, total in totals(warehouse).items() if "samples" not in metric} == {
        "cpu:task-clock:nanoseconds": 1,
        "cpu:cycles_u:count": 10,
        "cpu:cycles_k:count": 100,
        CPU: 1000,
        "cpu:instructions:count": 10000,
        "perf:sched_sched_switch:count": 100000,
    }
    assert warehouse.json("top")["metric"] == CPU


def test_a_tracepoints_text_is_not_taken_for_frames(warehouse):
    start = "           sleep  6971 [001]  2374.673926: sched:sched_switch: prev_comm=a prev_pid=1 ==> next_prio=139"
    warehouse.ingest(f"{start}\n{start} ffffffff823e9b3e __schedule ([kernel.kallsyms])\n", "--strict")
    assert sums(warehouse, "perf:sched_sched_switch_samples:count", names) == {"": 1, "__schedule": 1}


def test_the_header_gives_periods_and_the_time(warehouse):
    header = """# event : name = cpu-clock, , type = 1, { sample_period, sample_freq } = 250, freq = 1, task = 1
# event : name = cycles, , { sample_period, sample_freq } = 250, freq = 1
# event : name = faults, , { sample_period, sample_freq } = 30, disabled = 1
# reference time: 2026-01-05 14:00:00.250000 = 1767621600.250000 (TOD) = 100.000000000 (monotonic)
"""
    warehouse.ingest(
        header + "".join(f"app 1 102.0: {event}:\n{FRAME}\n" for event in ("cpu-clock", "cycles", "faults"))
    )
    weighted = {metric: total for metric, total in totals(warehouse).items() if "samples" not in metric}
    assert weighted == {CPU: 4_000_000, "perf:faults:count": 30}
    assert warehouse.sql("SELECT time_ns FROM profiles") == [(1767621602_250_000_000,)]


def test_slices(warehouse):
    text = "".join(f"app 1 {time}: 5 cpu-clock:\n{FRAME}\n" for time in ("100.0", "109.9", "125.0"))
    warehouse.ingest(text, "--slice", "10s", "--time", "2026-01-05")
    windows = [("2026-01-05 00:00:00", "2026-01-05 00:00:10"), ("2026-01-05 00:00:20", "2026-01-05 00:00:30")]
    assert [warehouse.json("top", "--from", start, "--to", end)["total"] for start, end in windows] == [10, 5]


def random_recording(seed, count):
    """Text in which blocks of callers repeat, and its sums by thread and stack with lines."""
    chance = random.Random(seed)
    chains = [
        [(f"f{chance.randrange(30)}", chance.randrange(1, 4)) for _ in range(chance.randrange(9))] for _ in range(200)
    ]
    text, expected = [], Counter()
    for index in range(count):
        tid, period = chance.randrange(1, 4), chance.randrange(1, 10**6)
        stack = (*chance.choice(chains), (f"leaf{chance.randrange(5)}", chance.randrange(1, 4)))
        frames = "".join(f"\t{4096:16x} {name}+0x1 (/bin/app)\n  app.c:{line}\n" for name, line in reversed(stack))
        text.append(f"app {tid:5} {index / 1000:12.6f}: {period:10} cpu-clock: \n{frames}\n")
        expected[str(tid), stack] += period
    return "".join(text), dict(expected)


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.expandtabs().rstrip(),
        lambda text: gzip.compress(text.encode("utf-16"), 1),
    ],
    ids=["plain", "crlf", "cr", "no blank lines", "spaces", "utf-16 in gzip"],
)
def test_a_long_recording_equals_its_naive_sums(warehouse, change):
    text, expected = random_recording(3, 4000)
    warehouse.ingest(change(text), "--strict")
    found = sums(warehouse, CPU, lambda stack, labels: (labels["tid"], tuple((f.function, f.line) for f in stack)))
    assert found == expected


def test_a_bad_line_is_reported_each_time_and_at_its_place(warehouse):
    good = f"app 1 1.0: 5 cpu-clock:\n{FRAME * 3}\n"
    bad = f"app 1 1.0: 5 cpu-clock:\n{FRAME * 2}Warning: interrupted\n{FRAME}\n"
    assert "line 19: it is neither" in warehouse.ingest(good * 3 + bad, "--strict", status=1).err
    assert "2 lines could not be read" in warehouse.ingest(good * 3 + bad * 2).err
    assert sums(warehouse, CPU, names) == {"hot;hot;hot": 25}


def test_lost_samples_get_a_warning(warehouse):
    text = f"app 1 1.0: 5 cpu-clock:\n{FRAME}\napp 1 1.5: PERF_RECORD_LOST lost 31\n"
    assert "perf lost samples" in warehouse.ingest(text, "--strict").err


@pytest.mark.parametrize(
    "text, options, message",
    [
        (f"app 1 1.0: 5 cpu-clock:\n{FRAME * 9}\n", ["--max-depth", 8], "deeper than the limit of 8"),
        (f"app 1 1.0: {2 ** 64} cpu-clock:\n{FRAME}\n", [], "line 1: the period does not fit"),
        (f"app 1 1.0: {2 ** 62} cpu-clock:\n{FRAME}\n" * 9, [], "add up to more than"),
        ("# ========\n# captured on: Mon Jan  5\n", [], "no samples"),
        ("just some\nwords\n", ["--input-format", "perf"], "no samples"),
    ],
    ids=range(5),
)
def test_refusals(warehouse, text, options, message):
    assert message in warehouse.ingest(text, *options, status=1).err


def test_damaged_text_never_crashes_it(warehouse):
    chance = random.Random(11)
    originals = [gzip.decompress(path.read_bytes())[:3000] for path in sorted(FOLDER.glob("*.txt.gz"))]
    for index in range(300):
        text = bytearray(chance.choice(originals))
        for _ in range(20):
            at = chance.randrange(len(text))
            text[at : at + chance.randrange(12)] = chance.choice(
                [b"\n", b"\t", b" ", b"(", b")", b":", b"/", b"\0", b"9" * 17]
            )
        warehouse.write(f"damaged/{index}.txt", bytes(text))
    assert (
        "could not be read"
        in warehouse.run("ingest", "--dry-run", "--input-format", "perf", "damaged", status=None).err
    )


@pytest.mark.parametrize("indent", ["", "  ", "\t"])
@pytest.mark.parametrize("header", [
    "app 12 1.5: cpu-clock:", "app 12 cpu-clock:", "dd 12 [001] cycles:", "app 12", "dd 12"])
@pytest.mark.parametrize("modules", [True, False])
def test_frames_with_any_indentation_under_any_header(warehouse, header, indent, modules):
    sample = f"{header}\n{indent}ffffffff8100a0b0 read+0x1 ([kernel.kallsyms])\n{indent}4005d6 main (/bin/app)\n\n"
    sample = sample if modules else re.sub(r" \(.*", "", sample)
    warehouse.ingest(sample * 3, "--strict")
    assert warehouse.folded("%samples%") == {"main;read": 3}


def test_a_process_id_is_no_count(warehouse):
    warehouse.ingest("app 123\n  401000 work\n\napp 123\n  401200 other\n\n", "--strict")
    assert warehouse.folded() == {"work": 1, "other": 1}
    warehouse.ingest("Total 12\n  10 foo\n  2 bar\n\nTotal 13\n  13 foo\n", "--strict", status=1)


@pytest.mark.parametrize("name", ["default", "untimed"])
def test_a_recording_that_lost_its_indentation(warehouse, name):
    text = gzip.decompress((FIXTURES / f"perf/chains.{name}.txt.gz").read_bytes()).decode()
    warehouse.ingest(text, "--service", "whole")
    warehouse.ingest("\n".join(line.strip() for line in text.splitlines()), "--service", "stripped", "--strict")
    assert warehouse.top("--service", "stripped") == warehouse.top("--service", "whole")

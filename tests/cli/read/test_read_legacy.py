"""Go's text profiles and dumps, and the formats of gperftools and jemalloc."""

import json
import math
import random
import re
import struct

import pytest
from support import FIXTURES, Warehouse

GO = FIXTURES / "go"
MAP = """
00400000-00500000 r-xp 00001000 08:01 77    /opt/my shop/server (deleted)
00500000-00600000 rw-p 00000000 08:01 77    /opt/data
7f0000000000-7f0000100000: /lib/libc.so.6
"""
HEAP = "heap profile: 2: 64 [5: 1000] @ {}\n2: 64 [5: 1000] @ 0x400011 0x7f0000000021\n\nMAPPED_LIBRARIES:" + MAP
JEMALLOC = "heap_v2/1024\n  t*: 2: 64 [5: 1000]\n@ 0x400011\n  t*: 2: 64 [5: 1000]\n  t1: 2: 64 [5: 1000]\n"
THREADS = """--- threadz 1 ---
--- Thread 7f01 (name: main/1) stack: ---
  PC: 0x400010 0x7f0000000021
--- Thread 7f02 (name: worker/2) stack: ---
  [same as previous thread]
--- Memory map: ---""" + MAP
PANIC = """2026/01/05 14:00:00 starting
panic: boom [recovered]

goroutine 0 gp=0x1 m=0 mp=0x2 [idle]:
runtime.futex(0x1)
\t/go/sys.s:5 +0x21 fp=0x1 sp=0x2 pc=0x3

goroutine 7 gp=0x3 m=nil [chan receive (nil chan), 5 minutes, locked to thread]:
main.(*Queue[...]).take(...)
\tC:/my shop/queue.go:12
...40 frames elided...
main.run({0x1, 0x2}, 0x3?)
\t/shop/main.go:30 +0x1b fp=0x1 sp=0x2 pc=0x3
runtime.goexit({})
\t/go/asm.s:1700 +0x1
created by main.main in goroutine 1
\t/shop/main.go:9 +0x2
exit status 2
"""


def totals(warehouse):
    return dict(warehouse.sql("SELECT metric, total FROM profile_totals"))


def cpu_profile(layout, samples):
    words = [0, 3, 0, 10000, 0]
    for count, *addresses in [*samples, (0, 0)]:
        words += [count, len(addresses), *addresses]
    return struct.pack(f"{layout[0]}{len(words)}{layout[1]}", *words) + MAP.encode()


@pytest.mark.parametrize("name", ["heap-3", "mutex", "block", "goroutine"])
def test_go_text_equals_the_protobuf_of_the_same_moment(warehouse, name):
    binary = Warehouse(warehouse.folder, "binary.db")
    binary.run("ingest", GO / f"{name}.pb.gz")
    warehouse.ingest((GO / f"{name}.debug1.txt").read_bytes(), "--strict")
    query = "SELECT metric, temporality, labels, sum(value) FROM samples GROUP BY 1, 2, 3"
    assert warehouse.sql(query) == binary.sql(query)

    def own_totals(store):  # the text has `[...]` for the type arguments of generic code
        rows = store.top().items()
        return {re.sub(r"\[.*\]", "", name): total for name, (_, total) in rows if name.startswith("main.")}

    assert own_totals(warehouse) == own_totals(binary) != {}


def test_threadcreate(warehouse):
    path = GO / "threadcreate.debug1.txt"
    warehouse.run("ingest", "--strict", path)
    assert totals(warehouse) == {"threadcreate:threadcreate:count": int(path.read_text().split()[3])}


def test_a_count_profile_that_is_cut_short_warns(warehouse):
    assert "says 9 in all, but it lists 2" in warehouse.ingest("goroutine profile: total 9\n2 @ 0x1\n").err


def test_two_text_profiles_in_one_file_are_refused(warehouse):
    assert "line 3: a second profile" in warehouse.ingest("goroutine profile: total 2\n2 @ 0x1\n" * 2, status=1).err


def test_labels_are_unquoted_as_in_go(warehouse):
    warehouse.ingest('goroutine profile: total 1\n1 @ 0x1\n# labels: {"a":"x\\"y\\u00e9\\t", "b":"\\x41"}\n')
    assert json.loads(warehouse.sql("SELECT labels FROM samples")[0][0]) == {"a": 'x"yé\t', "b": "A"}


def test_older_go_leaves_the_sampling_period_to_the_reader(warehouse):
    warehouse.ingest("--- mutex:\ncycles/second=2000000000\nsampling period=10\n600 3 @ 0x1\n")
    assert totals(warehouse) == {"mutex:contentions:count": 30, "mutex:delay:nanoseconds": 3000}


def test_contention_needs_a_clock_rate(warehouse):
    assert "cycles/second" in warehouse.ingest("--- contention:\n600 3 @ 0x1\n", status=1).err


def test_java_contention_names_its_frames_last(warehouse):
    warehouse.ingest("--- contentionz 1 ---\nformat = java\nresolution = microseconds\nsampling period = 2\n"
                     " 7 1 @ 0x03 0x04\n\n 0x3 a.B.lock (B.java:3)\n 0x4 a.B.run (B.java:9)\n", "--strict")
    assert warehouse.folded("lock:delay:nanoseconds") == {"a.B.run;a.B.lock": 14000}


def test_goroutine_dump_equals_the_count_profile(warehouse):
    warehouse.run("ingest", GO / "goroutine.debug2.txt")
    assert totals(warehouse) == {"goroutine:goroutine:count": 5}
    assert warehouse.top("--where", "state=chan receive")["main.serve.func1"] == (4, 4)


@pytest.mark.parametrize("text", [PANIC, PANIC.replace("\n", "\r\n").replace("\t", "    "), PANIC.replace("\n", "\r")])
def test_a_panic_within_a_log(warehouse, text):
    warehouse.ingest(text, "--strict")
    assert warehouse.folded() == {"main.run;main.(*Queue[...]).take": 1}
    assert warehouse.sql("SELECT file, line FROM frames WHERE inlined") == [("C:/my shop/queue.go", 12)]
    labels = json.loads(warehouse.sql("SELECT labels FROM samples")[0][0])
    assert labels == {"state": "chan receive (nil chan)", "created_by": "main.main"}


def test_a_log_line_within_a_goroutine_does_not_cut_its_stack(warehouse):
    assert "within a goroutine" in warehouse.ingest(PANIC.replace("main.run", "request done\nmain.run")).err
    assert warehouse.folded() == {"main.run;main.(*Queue[...]).take": 1}


def test_a_damaged_header_is_reported(warehouse):
    assert "line 19: it looks like" in warehouse.ingest(PANIC + "goroutine\xa08 [select]:\nmain.f()\n").err


def test_a_goroutine_counts_once(warehouse):
    assert "several dumps" in warehouse.ingest(PANIC * 2).err
    assert totals(warehouse) == {"goroutine:goroutine:count": 1}


def test_gperftools_heap_profile_is_exact_and_mapped(warehouse):
    warehouse.ingest(HEAP.format("heapprofile"), "--strict")
    assert warehouse.folded("heap:inuse_space:bytes") == {"[libc.so.6];[server]": 64}
    assert warehouse.folded("heap:alloc_objects:count") == {"[libc.so.6];[server]": 5}
    assert dict(warehouse.sql("SELECT function, address FROM frames")) == {"[server]": "0x1010", "[libc.so.6]": "0x20"}


@pytest.mark.parametrize("text", [HEAP.format("heap_v2/1024"), HEAP.format("heap/2048"), JEMALLOC])
def test_sampled_heaps_are_scaled(warehouse, text):
    warehouse.ingest(text, "--strict")
    assert totals(warehouse)["heap:inuse_space:bytes"] == int(64 / (1 - math.exp(-32 / 1024)))
    assert totals(warehouse)["heap:alloc_objects:count"] == int(5 / (1 - math.exp(-200 / 1024)))


def test_threadz(warehouse):
    warehouse.ingest(THREADS)
    assert warehouse.folded("thread:thread:count") == {"[libc.so.6];[server]": 2}


@pytest.mark.parametrize("layout", ["<Q", ">Q", "<I", ">I"])
def test_gperftools_cpu_profile_from_any_machine(warehouse, layout):
    handler = 0x400099
    samples = [(3, 0x400010, handler, 0x500001), (4, 0x400020, handler, 0x400020, 0x400031)]
    warehouse.ingest(cpu_profile(layout, samples))
    assert warehouse.folded("cpu:cpu:nanoseconds") == {"<unknown>;[server]": 3 * 10**7, "[server];[server]": 4 * 10**7}
    addresses = {address for (address,) in warehouse.sql("SELECT address FROM frames")}
    assert addresses == {"0x1010", "0x1020", "0x1030", "0x500000"}


def test_a_cpu_profile_that_is_cut_short_is_refused(warehouse):
    assert "byte 40: the profile is cut short" in warehouse.ingest(cpu_profile("<Q", [(3, 1, 2)])[:60], status=1).err


def test_damaged_files_are_refused_or_read_but_never_crash(warehouse):
    chance = random.Random(2)
    originals = [text.encode() for text in (HEAP.format("heap/2048"), JEMALLOC, THREADS, PANIC)]
    originals += [cpu_profile("<Q", [(3, 1, 2)]), *(path.read_bytes()[:900] for path in GO.glob("*.debug1.txt"))]
    for index in range(400):
        data = originals[index % len(originals)]
        for _ in range(3):
            at = chance.randrange(len(data))
            patch = chance.choice([b"", b"\n", b"\0", b"-", b"0", b"9" * 18, b'"', b"\\", b"\xff"])
            data = data[:at] + patch + data[at + chance.randrange(4):]
        warehouse.write(f"in/{index}", data)
    warehouse.run("ingest", "in", status=1)
    assert 0 < warehouse.sql("SELECT count(*) FROM profiles")[0][0] < 400

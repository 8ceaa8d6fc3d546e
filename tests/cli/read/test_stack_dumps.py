"""Stacks with a frame on each line: jstack, bpftrace, bcc and DTrace."""

import gzip
import re
from collections import Counter

import pytest
from support import FIXTURES

DUMPS = gzip.decompress((FIXTURES / "jstack/shop.jstack.gz").read_bytes()).decode()
BPFTRACE, BCC, DTRACE = ((FIXTURES / f"tracers/{name}.txt").read_text() for name in ("bpftrace", "bcc", "dtrace"))


def by_label(warehouse, key):
    return dict(warehouse.sql(f"SELECT labels ->> '{key}', sum(value) FROM samples GROUP BY 1"))


def test_jstack_counts_each_thread_once_in_each_dump(warehouse):
    assert warehouse.ingest(DUMPS, "--strict").err == ""
    threads = re.findall(r'^"(.*)" #.*\n +java.lang.Thread.State: (\w+).*\n\tat ([^(]+)', DUMPS, re.M)
    assert by_label(warehouse, "thread") == Counter(name for name, _, _ in threads)
    assert by_label(warehouse, "state") == Counter(state for _, state, _ in threads)
    top = warehouse.top("-m", "wall:samples:count")
    assert {name: own for name, (own, _) in top.items() if own} == Counter(leaf for _, _, leaf in threads)
    # The report of the deadlock lists these two threads again.
    assert (top["Shop.reserve"], top["Shop.rest"], top["Shop.price"]) == ((6, 6), (0, 9), (3, 3))


def test_jstack_cut_short_or_interrupted(warehouse):
    assert "cut short" in warehouse.ingest(DUMPS[:3000]).err
    assert "other text" in warehouse.ingest(DUMPS.replace("\tat Shop.main", "INFO up\n\tat Shop.main")).err


def test_threads_as_the_management_bean_lists_them(warehouse):
    warehouse.ingest(
        '"main" prio=5 Id=1 TIMED_WAITING\n\tat java.base@17.0.1/java.lang.Thread.sleep(Native Method)\n'
        "\tat app//com.shop.Cart$Item.price(Cart.kt:12)\n\n", "--rate", 2)
    assert warehouse.folded("wall:wall:%") == {"com.shop.Cart$Item.price;java.lang.Thread.sleep": 5e8}
    assert "com/shop/Cart.kt" in warehouse.run("top", "--granularity", "line", "--format", "json").out
    assert set(by_label(warehouse, "state")) == {"TIMED_WAITING"}


def test_bpftrace(warehouse):
    assert warehouse.ingest(BPFTRACE).err == ""
    assert warehouse.folded("cpu:samples:count") == {
        "": 2, "main;work": 60, "main;read;entry_SYSCALL_64_after_hwframe;vfs_read": 7,
        "main;Cart::price;[libz.so.1]": 11}
    assert by_label(warehouse, "key1") == {"shop": 78, "idle": 2}


def test_bpftrace_finds_the_kernels_stack_in_either_place(warehouse):
    text = "@[sh, \n    read+1\n    main+2\n, \n    vfs_read+3\n    entry_SYSCALL_64+4\n]: 5\n"
    warehouse.ingest(text, "--rate", 100)
    assert warehouse.folded("cpu:cpu:%") == {"main;read;entry_SYSCALL_64;vfs_read": 5e7}


def test_each_map_is_a_metric(warehouse):
    warehouse.ingest("@reads[\n    f+1\n]: 2\n@bytes[\n    f+1\n]: 4096\n@start[17]: 99\n")
    assert warehouse.sql("SELECT metric, total FROM profile_totals ORDER BY 2") == [
        ("other:reads:count", 2), ("other:bytes:count", 4096)]


def test_bcc(warehouse):
    assert warehouse.ingest(BCC).err == ""
    assert warehouse.folded("cpu:samples:count") == {
        "main;read;do_syscall_64;vfs_read": 4, "<unknown>;main;work": 30, "[Missed User Stack]": 1}
    result = warehouse.json("top", "--rate", "--where", "comm=Web Content", "--where", "pid=77")
    assert (result["unit"], result["total"]) == ("cores", pytest.approx(30 / 50 / 5))


@pytest.mark.parametrize("text, metric, stacks", [
    ("Tracing off-CPU time (us) of all threads by kernel stack... Hit Ctrl-C to end.\n^C\n"
     "    schedule\n    do_wait\n    -                sh (3)\n        13\n", "offcpu:offcpu:nanoseconds",
     {"do_wait;schedule": 13000}),
    ('Tracing 1 functions for "submit_bio"... Hit Ctrl-C to end.\n^C\n  submit_bio\n  sync\n    sh [3]\n    2\n\n'
     "Detaching...\n", "other:calls:count", {"sync;submit_bio": 2}),
    ("Tracing blocked time (us) by kernel off-CPU and waker stack for 5 secs.\n\n    waker:           sh 4\n"
     "    write\n    wake\n    --               --\n    schedule\n    read\n    target:          cat 5\n        9\n",
     "offcpu:offcpu:nanoseconds", {"read;schedule;wake;write": 9000}),
    ("Tracing blocked time (us) by kernel stack for 5 secs.\n\n    target:          cat\n    ffffffff81000010 write\n"
     "    ffffffff81000020 pipe\n    ffffffff81000030 wake\n    waker:           sh\n        9\n",
     "offcpu:wakeup:nanoseconds", {"write;pipe;wake": 9000}),
    ("Tracing blocked time (us) by kernel stack\n\ttarget:          cat\n\tffffffff81000030 wake\n"
     "\tffffffff81000010 write\n\t          waker: sh\n\t9\n", "offcpu:wakeup:nanoseconds", {"write;wake": 9000}),
    ("Tracing off-CPU time (us) of PID 3 by user + kernel stack for 5 secs.\n\n    b'schedule'\n    b'[unknown]'\n"
     "    main\n    -                sh (3)\n        13\n", "offcpu:offcpu:nanoseconds",
     {"main;<unknown>;schedule": 13000}),
    ("    #0  0xffffffff81000010 schedule+0x10\n    #1  0x00007f0000000010 read+0x12 (libc.so.6+0xf8010)\n"
     "    -                sh (3)\n        6\n", "cpu:samples:count", {"read;schedule": 6}),
])
def test_bccs_other_tools(warehouse, text, metric, stacks):
    assert ("first line" in warehouse.ingest(text, "--strict").err) == (not text.startswith("Tracing"))
    assert warehouse.folded(metric) == stacks


def test_dtrace(warehouse):
    assert "no symbols" in warehouse.ingest(DTRACE, "--strict").err
    assert warehouse.folded("cpu:%") == {
        "": 1, "main;read;sys_syscall;fop_read": 4, "<unknown>;main;Cart::price;[shop]": 30}
    assert warehouse.folded("idle:idle_samples:count") == {"thread_start;idle": 9}


@pytest.mark.parametrize("entry, labels", [
    ("  shop\n{stack}               30\n", '{"key1":"shop"}'),
    ("  shop          12\n{stack}               30\n", '{"key1":"shop","key2":"12"}'),
    ("       12\n{stack}               30\n", '{"key1":"12"}'),
    ("{stack}  shop                         30\n", '{"key1":"shop"}'),
])
def test_dtraces_other_keys_are_labels(warehouse, entry, labels):
    warehouse.ingest("dtrace: matched 1 probe\n\n" + entry.format(stack=" " * 14 + "a`f+0x1\n" + " " * 14 + "a`main\n"))
    assert warehouse.sql("SELECT labels, value FROM samples") == [(labels, 30)]
    assert warehouse.folded() == {"main;f": 30}


@pytest.mark.parametrize("text", [BPFTRACE, BCC, DTRACE, DUMPS], ids=["bpftrace", "bcc", "dtrace", "jstack"])
def test_limits_and_cut_files(warehouse, text):
    assert "--max-depth" in warehouse.ingest(text, "--max-depth", 2, status=1).err
    assert "--max-name" in warehouse.ingest(text, "--max-name", 6, status=1).err
    cut = text[: text.rindex("main", 0, 3000) + 2]
    assert "cut short" in warehouse.ingest(cut).err
    warehouse.ingest(cut, "--strict", "--service", "strict", status=1)


@pytest.mark.parametrize("text", [BPFTRACE, DTRACE], ids=["bpftrace", "dtrace"])
def test_a_table_that_is_printed_twice_is_noticed(warehouse, text):
    assert "printed several times" in warehouse.ingest(text * 2).err


@pytest.mark.parametrize("text, message", [
    ('{"type": "attached_probes", "data": {"probes": 1}}\n{"type": "map", "data": {"@": {"f": 2}}}\n', "-f json"),
    ("Attaching 1 probe...\n\n@[sh]: 3\n@[cat]: 4\n", "no map has a stack"),
    ("@[\n    f+1\n]: \n[0, 1]     7 |@@@@|\n", "no map has a stack"),
])
def test_maps_without_stacks_and_numbers_are_refused(warehouse, text, message):
    assert message in warehouse.ingest(text, status=1).err


def printing(values):
    return "".join(f"@[\n    f{at}+1\n]: {value}\n" for value, at in sorted(zip(values, range(99)))) + "\n"


@pytest.mark.parametrize("printings, total, message", [
    ([range(1, 11), range(1, 11)], 55, "last printing"),
    ([range(1, 11), range(20, 31), range(40, 52)], sum(range(40, 52)), "last printing"),
    ([range(1, 11), range(10, 0, -1)], 110, "added up"),
    ([range(1, 11), range(2, 11)], 109, "added up"),
    ([[2], [6], [16]], 24, "added up"),
])
def test_a_map_that_was_not_cleared_counts_once(warehouse, printings, total, message):
    assert message in warehouse.ingest("".join(map(printing, printings))).err
    assert warehouse.json("top")["total"] == total


def test_one_stack_in_two_processes_is_no_second_printing(warehouse):
    assert warehouse.ingest("@[\n    f+1\n]: 2\n@[\n    f+1\n]: 3\n").err == ""
    assert warehouse.folded() == {"f": 5}


def test_the_nanoseconds_of_offcputime_bt_are_no_cpu_samples(warehouse):
    warehouse.ingest("Attached 3 probes\nTracing nanosecond time in off-CPU stacks. Ctrl-C to end.\n" + printing([7]))
    assert warehouse.sql("SELECT metric, total FROM profile_totals") == [("offcpu:offcpu:nanoseconds", 7)]


@pytest.mark.parametrize("entry, heading", [
    ("@[\n{}]: {}\n", ""),
    ("{}    -                swapper/1 (0)\n        {}\n\n", "Sampling at 100 Hertz of all threads by kernel stack.\n"),
], ids=["bpftrace", "bcc"])
def test_an_idle_cpu_is_not_busy(warehouse, entry, heading):
    loop = ["native_safe_halt", "do_idle", "secondary_startup_64"]
    stacks = [(["net_rx_action", "__do_softirq", *loop], 2), (["do_idle", "main"], 3), (loop, 400)]
    text = heading + "".join(entry.format("".join(f"    {name}\n" for name in names), n) for names, n in stacks)
    warehouse.ingest(text, "--rate", 100)
    assert dict(warehouse.sql("SELECT metric, total FROM profile_totals")) == {
        "cpu:samples:count": 5, "cpu:cpu:nanoseconds": 5e7, "idle:idle:nanoseconds": 4e9}


def test_collapsed_stacks_under_dtraces_message_stay_collapsed(warehouse):
    warehouse.ingest("dtrace: matched 1 probe\na`main;a`work 12\na`main  3\n")
    assert warehouse.json("top")["total"] == 15

"""Categories and their rules: worked stacks of each runtime, real recordings, and the user's own rules."""

import re

import pytest
from support import FIXTURES, Warehouse

RECORDINGS = FIXTURES / "categories"
STACKS = {
    "cpu": [
        "main;parkingLot",
        "main;readConfig",
        "main;gcd",
        "main.sleepy;main.(*Mutex).Lock",
        "main;read;decode",
        "main;schedule;select;sort",
        "runtime.mallocgc;runtime.nextFreeFast",
        "runtime.schedule;runtime.wakep;runtime.startm;runtime.notewakeup;runtime.futexwakeup;runtime.futex",
        "sync.(*Once).Do;main.setUp",
        "sync.(*MyMutex).Lock",
        "com.example.Thread.sleep",
        "java.util.concurrent.ThreadPoolExecutor.runWorker;App.work",
        "wait (mythreading.py:3)",
        "uv_run;uv__io_poll;onRequest",
        "Thread::Mutex#synchronize;Cart#total",
    ],
    "lock": [
        "main;sync.(*Mutex).Lock;sync.runtime_SemacquireMutex;runtime.semacquire1;runtime.gopark",
        "main;runtime.chanrecv1;runtime.chanrecv;runtime.gopark",
        "runtime.mallocgc;runtime.lock2;runtime.usleep",
        "main;runtime.futex",
        "java/util/concurrent/locks/ReentrantLock.lock_[j];jdk/internal/misc/Unsafe.park_[j]",
        "java.util.concurrent.ThreadPoolExecutor.getTask;java.util.concurrent.locks.ReentrantLock.lockInterruptibly",
        "run (app.py:9);wait (/usr/lib/python3.11/threading.py:320)",
        "System.Private.CoreLib!System.Threading.Monitor.Enter(class System.Object)",
        "Cart#total;Thread::Mutex#synchronize",
        "std::sys::sync::mutex::futex::Mutex::lock_contended;syscall",
        "main;pthread_mutex_lock;nanosleep",
        "main;pthread_cond_wait@@GLIBC_2.3.2;do_futex_[k];futex_wait_[k];schedule_[k]",
    ],
    "io": [
        "net.(*conn).Read;internal/poll.runtime_pollWait;runtime.netpollblock;runtime.gopark",
        "runtime.findRunnable;runtime.netpoll;runtime.epollwait",
        "sun.nio.ch.EPoll.wait",
        "select (selectors.py:468)",
        "uv_run;uv__io_poll;epoll_pwait",
        "System.Net.Sockets!System.Net.Sockets.Socket.Receive(unsigned int8[])",
        "IO#readpartial",
        "<std::fs::File as std::io::Read>::read",
        "main;read",
        "main;read;ksys_read_[k];_raw_spin_lock_[k]",
    ],
    "sleep": [
        "main;time.Sleep;runtime.gopark",
        "runtime.findRunnable;runtime.stopm;runtime.notesleep;runtime.futexsleep;runtime.futex",
        "java/lang/Thread.sleep;JVM_Sleep;pthread_cond_timedwait;futex_wait_[k]",
        "java.lang.Thread.sleep(long)",
        "java.util.concurrent.ThreadPoolExecutor.getTask;java.util.concurrent.locks.LockSupport.park",
        "(idle)",
        "System.Threading.Thread.Sleep",
        "Kernel#sleep",
        "std::thread::sleep;clock_nanosleep",
        "main;usleep",
        "do_idle_[k];intel_idle_[k]",
    ],
    "gc": [
        "runtime.gcBgMarkWorker;runtime.systemstack;runtime.findObject",
        "runtime.gcBgMarkWorker;runtime.gcMarkDone;runtime.notetsleep;runtime.futex",
        "runtime.bgsweep;runtime.lock2;runtime.usleep",
        "os.(*File).Read;runtime.mallocgc;runtime.gcAssistAlloc;runtime.gopark",
        "G1ParEvacuateFollowersClosure::do_void;TaskTerminator::offer_termination;nanosleep",
        "_PyObject_GC_New;gc_collect_main;visit_decref",
        "(garbage collector)",
        "WKS::gc_heap::gc1",
        "(marking)",
    ],
}


def found(warehouse, *arguments):
    """The categories that have any value."""
    return {name: value for name, value in warehouse.json("categories", *arguments)["categories"].items() if value}


@pytest.mark.parametrize("category", STACKS)
def test_stacks_of_each_runtime(warehouse, category):
    stacks = STACKS[category]
    warehouse.ingest("".join(f"{stack} {1 << bit}\n" for bit, stack in enumerate(stacks)))
    value = found(warehouse).get(category, 0)
    assert [stack for bit, stack in enumerate(stacks) if not value >> bit & 1] == []


def test_leaf_only_ignores_callers_and_hiding_does_not(warehouse):
    warehouse.ingest("runtime.gcBgMarkWorker;runtime.findObject 5\nmain;time.Sleep 2\nmain 1\n")
    assert found(warehouse) == found(warehouse, "--hide", "runtime|time") == {"gc": 5, "sleep": 2, "cpu": 1}
    assert found(warehouse, "--leaf-only") == {"sleep": 2, "cpu": 6}
    assert [row["share"] for row in warehouse.json("categories")["rows"]] == [0.125, 0, 0, 0.25, 0.625]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("recorded"))
    for path in [*RECORDINGS.glob("*.gz"), *RECORDINGS.glob("*.folded")]:
        warehouse.run("ingest", "--service", path.name.split(".")[0], path)
    return warehouse


@pytest.mark.parametrize(
    "service, metric, function, category",
    [
        ("go-goroutine", "goroutine", "main.sleeper", "sleep"),
        ("go-goroutine", "goroutine", "main.contender", "lock"),
        ("go-goroutine", "goroutine", "main.receiver", "lock"),
        ("go-goroutine", "goroutine", "main.joiner", "lock"),
        ("go-goroutine", "goroutine", "main.reader", "io"),
        ("go-goroutine", "goroutine", "main.acceptor", "io"),
        ("go-block", "delay", "main", "lock"),
        ("go-mutex", "delay", "main", "lock"),
        ("go-cpu", "cpu", "gcBgMarkWorker", "gc"),
        ("go-cpu", "cpu", "Syscall", "io"),
        ("go-cpu", "cpu", "main.gcd", "cpu"),
        ("go-cpu", "cpu", "main.parkingLot", "cpu"),
        ("go-cpu", "cpu", "main.readConfig", "cpu"),
        ("jvm", "cpu", "Waits.gcd", "cpu"),
        ("jvm", "cpu", "Waits.parkingLot", "cpu"),
        ("jvm", "cpu", "Waits.readConfig", "cpu"),
        ("jvm", "native", "Waits.reader", "io"),
        ("jvm", "native", "Waits.acceptor", "io"),
        ("jvm", "block:delay", "Waits.contender", "lock"),
        ("jvm", "block:delay", "getTask", "sleep"),
        ("jvm-wall", "wall", "Waits.sleeper", "sleep"),
        ("jvm-wall", "wall", "Waits.contender", "lock"),
        ("jvm-wall", "wall", "Waits.reader", "io"),
        ("jvm-wall", "wall", "Waits.acceptor", "io"),
        ("jvm-perf", "cpu", "G1EvacuateRegions|G1CM", "gc"),
        ("jvm-perf", "cpu", "CompileBroker", "cpu"),
    ],
)
def test_real_recordings(recorded, service, metric, function, category):
    assert list(found(recorded, "--service", service, "--metric", metric, "--focus", function)) == [category]


def test_nearly_all_of_the_jvm_collectors_workers_is_gc(recorded):
    values = found(recorded, "--service", "jvm-perf", "--focus", "GangWorker|WorkerThread")
    assert values["gc"] > 0.95 * sum(values.values())


@pytest.mark.parametrize(
    "kind, rest",
    [(kind, "cpu") for kind in ("cpu", "wall", "goroutine")]
    + [(kind, "other") for kind in ("heap", "span", "event", "lock", "mutex", "block", "offcpu", "idle", "perf")],
)
def test_unmatched_samples_are_cpu_only_where_threads_may_be_running(warehouse, kind, rest):
    sample_type = "count" if kind == "span" else "things"
    warehouse.ingest("main;work 5\nmain;time.Sleep 2\n", "--type", kind, "--sample-type", sample_type)
    assert warehouse.json("categories")["categories"] == {rest: 5, "lock": 0, "io": 0, "sleep": 2, "gc": 0}
    assert warehouse.json("top")["rows"][0]["kind"] == rest
    assert {row["category"] for row in warehouse.json("timeline", "--categories")["rows"] if row["value"]} == {
        rest,
        "sleep",
    }
    outputs = [
        warehouse.run("sql", "SELECT category FROM categories UNION SELECT kind FROM hotspots").out,
        warehouse.run("flame", "--color", "category", "--format", "json").out,
    ]
    assert all(bool(re.search(r"\bcpu\b", output)) == (rest == "cpu") for output in outputs)


def test_an_own_category_called_other_joins_the_unmatched(warehouse):
    warehouse.ingest("a 1\nb 2\nc 4\nd 8\n", "--type", "heap")
    for category, pattern in ("json", "a"), ("other", "b"), ("xml", "c"):
        warehouse.run("rules", "add", category, pattern)
    assert [(row["category"], row["value"]) for row in warehouse.json("categories")["rows"] if row["value"]] == [
        ("other", 10),
        ("json", 1),
        ("xml", 4),
    ]


def test_own_rules_apply_at_once_and_win(warehouse):
    warehouse.ingest("main;json.Marshal;reflect.Type 4\nmain;json.Marshal;runtime.gcAssistAlloc 2\nmain;time.Sleep 1\n")
    warehouse.run("rules", "add", "json", "json.*")
    warehouse.run("rules", "add", "idle", "*Sleep")
    assert found(warehouse) == {"json": 4, "gc": 2, "idle": 1}
    assert list(warehouse.json("categories")["categories"]) == ["cpu", "lock", "io", "sleep", "gc", "idle", "json"]
    warehouse.run("rules", "add", "io", "json.Marsh*")
    warehouse.run("rules", "add", "cpu", "*Sleep")
    assert found(warehouse) == {"io": 4, "gc": 2, "cpu": 1}
    for pattern in "json.*", "json.Marsh*", "*Sleep":
        warehouse.run("rules", "remove", pattern)
    assert found(warehouse) == {"cpu": 4, "gc": 2, "sleep": 1}
    assert warehouse.json("rules", "--own")["rows"] == []


def test_own_rules_of_each_scope(warehouse):
    warehouse.ingest("a 1\na;x 2\nb 4\nb;x 8\ntime.Sleep;b 16\n")
    warehouse.run("rules", "add", "one", "a", "--scope", "leaf")
    warehouse.run("rules", "add", "two", "b", "--scope", "fallback")
    assert found(warehouse) == {"one": 1, "cpu": 2, "two": 12, "sleep": 16}


@pytest.mark.parametrize(
    "pattern, name, matches",
    [
        ("a.b", "a.bc", False),
        ("a.b", "xa.b", False),
        ("a*b*c", "abxbxc", True),
        ("a*b*c", "abxcx", False),
        ("*", "anything", True),
        ("p.(*T).M", "p.(*T).M", True),
        ("p.(*T).M", "p.(*BigT).M", False),
        ("p.", "p.(*T).M", False),
        ("com.x.Y.z", "com/x/Y.z", True),
        ("ns::f", "ns::f(int) const", True),
        ("f", "f (file.py)", False),
        ("f[?]", "f[?]", True),
        ("f?", "fx", False),
    ],
)
def test_patterns(warehouse, pattern, name, matches):
    warehouse.ingest("main 1\n")
    warehouse.run("rules", "add", "mine", pattern)
    assert warehouse.json("rules", "match", name)["category"] == ("mine" if matches else "cpu")


def test_match_names_the_rule_and_needs_no_warehouse(warehouse):
    answer = warehouse.json("rules", "match", "runtime.gcDrainN")
    assert answer["rows"] == [{"category": "gc", "scope": "below", "origin": "built-in", "pattern": "runtime.gcDrain*"}]
    assert not warehouse.path.exists()


def test_no_built_in_pattern_is_blank_or_repeated(warehouse):
    patterns = [row["pattern"] for row in warehouse.json("rules")["rows"]]
    assert len(set(patterns)) == len(patterns) > 100 and all(patterns)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["add", "My Kind", "f"], 2, "lower-case"),
        (["add", "mine", ""], 2, "pattern"),
        (["add", "mine"], 2, "takes a category and a pattern"),
        (["remove", "time.Sleep"], 1, "built-in"),
        (["--category", "lokc"], 1, "lock"),
        (["--scope", "leaf"], 2, "only with"),
        (["show"], 2, "unknown action"),
    ],
)
def test_mistakes(warehouse, arguments, status, message):
    warehouse.ingest("main 1\n")
    assert message in warehouse.run("rules", *arguments, status=status).err

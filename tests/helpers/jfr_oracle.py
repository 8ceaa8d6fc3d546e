"""Compares a warehouse with what the JDK's own parser reads in a recording (fixtures/jfr/Fold.java)."""

from collections import Counter

from stored import sums

TLAB_EVENTS = ("jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB")
# By event type: the metric that counts it, and the one that weighs it.
METRICS = {
    "jdk.ExecutionSample": ("cpu:samples:count", None),
    "jdk.NativeMethodSample": ("native:native_samples:count", None),
    "profiler.WallClockSample": ("wall:samples:count", None),
    "jdk.ObjectAllocationSample": ("heap:alloc_samples:count", "heap:alloc_space:bytes"),
    "profiler.Malloc": ("heap:malloc_samples:count", "heap:malloc_space:bytes"),
    "jdk.JavaMonitorEnter": ("lock:contentions:count", "lock:delay:nanoseconds"),
    "jdk.ThreadPark": ("block:contentions:count", "block:delay:nanoseconds"),
}


def their_frame(text, async_profiler):
    owner, method, line, kind = text.rsplit("|", 3)
    machine_code = async_profiler and kind in ("Native", "C++", "Kernel")
    return method if machine_code or not owner else f"{owner}.{method}", int(line), kind == "Inlined"


def plain(thread):
    """The JDK garbles characters beyond 16 bits."""
    return "".join(character for character in thread if character < "\ufffd")


def our_key(stack, labels):
    frames = tuple((frame.raw_name or "", frame.line or 0, bool(frame.inlined)) for frame in stack)
    return plain(labels.get("thread", "")), frames


def restore_first_samples(ours, theirs, earlier):
    """Gives a thread's earlier allocations back to the one stack of that thread that lacks them."""
    for (thread, _), moved in earlier.items():
        [short] = [key for key in theirs if key[0] == thread and ours.get(key, 0) != theirs[key]]
        ours[short] = ours.get(short, 0) + moved


def check(warehouse, rows, async_profiler=False, is_wall=lambda state: False, alloc_step=0):
    """Checks every thread's every stack, and returns the metrics that were checked. `rows` lack the file's name."""
    prefix = "tlab_" if any(row[0] == "jdk.ObjectAllocationSample" for row in rows) else ""
    metrics = {
        **METRICS,
        **dict.fromkeys(TLAB_EVENTS, (f"heap:{prefix}alloc_samples:count", f"heap:{prefix}alloc_space:bytes")),
    }
    expected, events = {}, {}
    for event, state, thread, stack, count, weight in rows:
        counted, weighed = metrics[
            "profiler.WallClockSample" if event == "jdk.ExecutionSample" and is_wall(state) else event
        ]
        key = plain(thread), tuple(their_frame(frame, async_profiler) for frame in stack.split("\x1f") if frame)
        expected.setdefault(counted, Counter())[key] += int(count)
        if weighed:
            expected.setdefault(weighed, Counter())[key] += int(weight)
            events[weighed] = expected[counted]
    for metric, theirs in expected.items():
        ours = sums(warehouse, metric, our_key)
        restore_first_samples(ours, theirs, sums(warehouse, metric.replace(":", ":earlier_", 1), our_key))
        if metric.endswith(":nanoseconds"):
            # The JDK cuts each event's start and end down to whole nanoseconds, where profdb rounds its duration.
            assert ours.keys() == (+theirs).keys()
            assert all(abs(value - theirs[key]) <= 2 * events[metric][key] for key, value in ours.items()), metric
        elif alloc_step and metric == "heap:alloc_space:bytes":
            # The rows are sums, and each event in them weighs itself or the step, whichever is more.
            for key, size in theirs.items():
                steps = events[metric][key] * alloc_step
                assert max(size, steps) <= ours[key] <= size + steps
        else:
            assert ours == dict(+theirs), metric
    return set(expected)

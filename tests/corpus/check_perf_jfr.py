"""Real `perf script` texts against FlameGraph's and inferno's results and a naive count; real JFR files against the
JDK's own parser and, for their totals, Pyroscope's."""

import re
import subprocess
from collections import Counter, defaultdict

import jfr_oracle
import pytest
from corpus import content, files
from stored import sums, totals
from support import FIXTURES

PERF_HEADER = re.compile(
    r"\s*(\S.*?)\s+(?:\d+/)?(\d+)\s+(?:\[\d+\]\s+)?(?:[\d.]+:\s+)?(?:(\d+)\s+)?([a-z][\w:-]*):(?:\s|$)"
)


def by_name(path):
    return path.name


def counts_samples(metric):
    return metric.endswith("samples:count")


@pytest.mark.parametrize("path", files("perf-script"), ids=by_name)
def test_perf_samples_and_periods_by_thread(warehouse, path):
    counts, periods = Counter(), Counter()
    for line in content(path).decode().splitlines():
        if not line.startswith(("#", "\t")) and (header := PERF_HEADER.match(line)):
            counts[header[1], header[2]] += 1
            periods[header[1], header[2]] += int(header[3] or 0)
    warehouse.run("ingest", path)
    ours = {True: Counter(), False: Counter()}
    for metric in totals(warehouse):
        ours[counts_samples(metric)].update(sums(warehouse, metric, lambda _, labels: (labels["comm"], labels["tid"])))
    if any(metric.startswith("idle:") and not counts_samples(metric) for metric in totals(warehouse)):
        del counts["swapper", "0"], ours[True]["swapper", "0"]  # idle time has only the sum of its periods
    assert ours[True] == counts and counts
    assert ours[False] == periods or not +periods


def essence(name):
    """What the collapsers' tidying leaves of a name: they drop parameters, quotes, Java's `L` and more."""
    name = re.sub(r"_\[[kji]\]$", "", name)
    if not name.strip() or name == "<unknown>" or name.startswith("["):
        return "?"
    return re.sub(r"^L(?=[a-z]+\W)|[\W_]", "", re.split(r"(?<![.:])\(", name)[0]).lstrip("L")


def expectation(path):
    return next(
        (each for each in (path.with_name(path.name + end) for end in (".expected", ".expected.gz")) if each.exists()),
        None,
    )


@pytest.mark.parametrize("path", [path for path in files("perf-script") if expectation(path)], ids=by_name)
def test_perf_stacks_equal_the_collapsers(warehouse, path):
    expected = Counter()
    for line in content(expectation(path)).decode().splitlines():
        stack, weight = line.rsplit(" ", 1)
        comm, *frames = stack.split(";")
        expected[comm, tuple(map(essence, frames))] += int(weight)
    # FlameGraph drops a last sample that no blank line follows, and inferno keeps it.
    text = content(path)
    warehouse.ingest(text[: text.rindex(b"\n\n") + 2] if path.name.startswith("flamegraph") else text, "--strict")

    def key(stack, labels):
        return labels["comm"].replace(" ", "_"), tuple(essence(frame.raw_name) for frame in stack)

    # The collapsers weigh by period or by count, and keep one event, but take `cycles` and `cycles:u` for the same.
    found = {metric: Counter(sums(warehouse, metric, key)) for metric in totals(warehouse)}
    all_samples = sum((values for metric, values in found.items() if counts_samples(metric)), Counter())
    assert expected in [*found.values(), all_samples]


def chunks(path):
    data = content(path)
    while data:
        size = int.from_bytes(data[8:16], "big")
        yield data[:size]
        data = data[size:]


@pytest.fixture(scope="module")
def jdk_rows(tmp_path_factory):
    """By file name, what the JDK reads, unless it refuses. It gets one chunk at a time, since otherwise it carries
    constants over from one to the next, where async-profiler may use the same key for something else."""
    folder = tmp_path_factory.mktemp("jfr")
    for path in files("jfr"):
        for index, chunk in enumerate(chunks(path)):
            (folder / f"{path.name}@{index}").write_bytes(chunk)
    command = ["java", FIXTURES / "jfr/Fold.java", *sorted(folder.iterdir())]
    done = subprocess.run(command, check=True, capture_output=True)
    rows = defaultdict(list)
    for line in done.stdout.decode().split("\n")[:-1]:
        name, *row = line.split("\t")
        rows[name.rsplit("@", 1)[0]].append(row)
    return {name: each for name, each in rows.items() if f"{name}@".encode() not in done.stderr}


def pyroscope_totals(path, kind):
    """The sums of each value in a `.KIND.expected` file, whose lines end in `[1 2]`; empty if there is none."""
    lines = [line for each in path.parent.glob(f"{path.name}.{kind}.expected*") for line in content(each).splitlines()]
    return [sum(column) for column in zip(*(map(int, line[line.rindex(b"[") + 1 : -1].split()) for line in lines))]


def batched_samples(path, folder):
    """The samples in WallClockSleeping events, by `jfr print` on each chunk that it can read."""
    total = 0
    for chunk in chunks(path):
        (folder / "chunk.jfr").write_bytes(chunk)
        command = ["jfr", "print", "--stack-depth", "0", "--events", "WallClockSleeping", folder / "chunk.jfr"]
        total += sum(
            map(int, re.findall(rb"samplesCount = (\d+)", subprocess.run(command, capture_output=True).stdout))
        )
    return total


@pytest.mark.xdist_group("jdk")  # one worker runs them all, so that the JDK reads the files only once
@pytest.mark.parametrize("path", files("jfr"), ids=by_name)
def test_jfr(warehouse, path, jdk_rows):
    warehouse.run("ingest", "--strict", path)
    found, data = totals(warehouse), content(path)
    if path.name not in jdk_rows and not pyroscope_totals(path, "wall"):
        assert found["cpu:samples:count"] * 10**7 == pyroscope_totals(path, "cpu")[0]
        assert found["block:contentions:count"] == pyroscope_totals(path, "block")[0]
        return
    if path.name not in jdk_rows:
        # Pyroscope takes each sample for 10 ms, and passes over batches of sleeping threads' samples.
        [wall], allocations = pyroscope_totals(path, "wall"), pyroscope_totals(path, "alloc_sample")
        assert [found["heap:alloc_samples:count"], found["heap:alloc_space:bytes"]] == allocations
        assert found["wall:samples:count"] == wall // 10**7 + batched_samples(path, warehouse.folder)
        return
    # These find async-profiler's settings by their bytes: a name, then a value, each as a tag, a length and text.
    only_wall, adds_wall = b"\x03\x05event\x03\x04wall" in data, re.search(rb"\x03\x04wall\x03.\d", data)
    checked = jfr_oracle.check(
        warehouse,
        jdk_rows[path.name],
        async_profiler=b"profiler.types." in data,
        is_wall=lambda state: only_wall or (adds_wall and state != "STATE_DEFAULT"),
        alloc_step=max(map(int, re.findall(rb"\x03\x05alloc\x03.(\d+)", data, re.S)), default=0),
    )
    with_events = {metric for metric, total in found.items() if total and ":earlier_" not in metric}
    assert checked == with_events - {"cpu:cpu:nanoseconds", "wall:wall:nanoseconds"}
    if (cpu := pyroscope_totals(path, "cpu")) and not only_wall and not adds_wall:
        assert found["cpu:samples:count"] * 10**7 == cpu[0]

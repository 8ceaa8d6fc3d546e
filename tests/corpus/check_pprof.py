"""Holds pprof's formats, our export and line heat to `go tool pprof`, and the files it refuses to short scripts."""

import math
import re
import subprocess
from collections import Counter, defaultdict
from functools import cache

import pytest
from corpus import content, files
from pprof_writer import block, number

ROW = re.compile(r"\s*(-?\d+)\w*\s+\S+%\s+\S+%\s+(-?\d+)\w*\s+\S+%(?:  (.*?))?(?: \((?:partial-)?inline\))?", re.S)
SYNONYMS = {
    "cpu-time": "cpu", "cpu-samples": "samples", "sample": "samples", "alloc-samples": "alloc_samples",
    "objects": "inuse_objects", "space": "inuse_space",
    **dict.fromkeys(["alloc-space", "alloc-size", "alloc_size"], "alloc_space"),
    "lock-count": "contentions", "lock_count": "contentions", "lock-time": "delay", "lock_time": "delay",
}
UNITS = {"nanoseconds": "ns", "bytes": "bytes"}


@cache
def pprof_program():
    return subprocess.run(["go", "tool", "-n", "pprof"], capture_output=True, check=True, text=True).stdout.strip()


def pprof_top(path, metric, *options, sample=None):
    """Each row's (self, total), or None if pprof refuses the file."""
    _, own_sample, unit = metric.split(":")
    done = subprocess.run(
        [pprof_program(), "-symbolize=none", "-top", "-nodefraction=0", "-edgefraction=0", "-nodecount=100000000",
         f"-unit={UNITS.get(unit, unit)}", f"-sample_index={own_sample if sample is None else sample}", *options, path],
        capture_output=True,
    )
    if re.search(rb"malformed profile|unrecognized profile format", done.stderr):
        return None
    if offered := re.search(r"must be one of: \[(.*)\]", done.stderr.decode(errors="replace")):
        [theirs] = [name for name in offered[1].split() if SYNONYMS.get(name) == own_sample]
        return pprof_top(path, metric, *options, sample=theirs)
    assert done.returncode == 0, done.stderr
    table = done.stdout.decode(errors="backslashreplace").replace("\0", "\\x00").partition("cum%\n")[2]
    rows = re.split(r"\n(?= *-?\d|\Z)", table)[:-1]  # a name may hold a line feed
    matches = [ROW.fullmatch(row) for row in rows]
    assert all(matches), rows[matches.index(None)]
    return without_zeros({row[3]: (int(row[1]), int(row[2])) for row in matches})


def without_zeros(rows):
    return {name: values for name, values in rows.items() if any(values)}


def metrics(warehouse):
    return [metric for (metric,) in warehouse.sql("SELECT metric FROM profile_totals")]


def assert_same_when_merged(ours, theirs, merged_name):
    """Where one of our rows stands for several of pprof's, self values add up, and the total lies between theirs."""
    merged = defaultdict(list)
    for name, values in theirs.items():
        merged[merged_name(name)].append(values)
    assert ours.keys() == merged.keys()
    for name, rows in merged.items():
        selves, totals = zip(*rows)
        assert ours[name][0] == sum(selves), name
        assert max(totals) <= ours[name][1] <= sum(totals), name


def module_name(name):
    """pprof brackets [vdso] twice, and keeps the version in [libc-2.15.so]."""
    return re.sub(r"^\[(\[.*\])\]$", r"\1", re.sub(r"^(\[\w+)-\d+\.\d+(\.so\])$", r"\1\2", name))


def assert_same_functions(warehouse, ours, theirs):
    stable = dict(warehouse.sql("SELECT raw_name, function FROM frames WHERE raw_name <> ''"))
    assert_same_when_merged(ours, theirs, lambda name: stable.get(name) or module_name(name))


def fields(message):
    """The (number, value) pairs of a protobuf message that has only varints and bytes."""
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if message[at - 1] < 0x80:
                return value

    while at < len(message):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            value, at = message[at:at + value], at + value
        yield tag >> 3, value


def with_function_ids(warehouse, path):
    """A copy in which functions with no id are numbered by position, so that pprof reads it."""
    out, position = [], 0
    for field, value in fields(content(path)):
        if field == 5:
            position += 1
            assert 1 not in dict(fields(value))
            value += number(1, position)
        out.append(block(field, value) if isinstance(value, bytes) else number(field, value))
    return warehouse.write("numbered.pb", b"".join(out))


def is_from_go(warehouse):
    return bool(warehouse.sql("SELECT 1 FROM frames WHERE file LIKE '%.go' AND function LIKE 'runtime.%' LIMIT 1"))


def assert_same_lines(warehouse, path, metric):
    """pprof lists a line once for each function on it, such as a closure or each instance of generic code."""
    rows = warehouse.json("heatmap", "--metric", metric, "--limit", 0)["rows"]
    ours = {f"{row['file']}:{row['line']}": (row["self"], row["total"]) for row in rows}
    theirs = {name: values for name, values in pprof_top(path, metric, "-lines").items() if re.search(r":\d+$", name)}
    assert_same_when_merged(without_zeros(ours), theirs, lambda name: name.split()[-1])


@pytest.mark.parametrize("path", files("pprof"), ids=lambda path: path.name)
def test_functions_export_and_lines_equal_pprofs(warehouse, path):
    warehouse.run("ingest", path)
    # pprof knows a function by its name alone, whatever its file or position.
    warehouse.run("names", "rewrite", "--paths", ".+", "any")
    warehouse.run("names", "rewrite", r"^\(anonymous\)$", "anonymous")
    for metric in metrics(warehouse):
        ours, theirs = without_zeros(warehouse.top("--metric", metric)), pprof_top(path, metric)
        if theirs is None:
            theirs = pprof_top(with_function_ids(warehouse, path), metric)
        assert_same_functions(warehouse, ours, theirs)
    (metric,) = warehouse.sql("SELECT metric FROM profile_totals ORDER BY abs(total) DESC")[0]
    exported = warehouse.write("export.pb.gz", warehouse.run("export", "--format", "pprof", "--metric", metric).stdout)
    assert_same_functions(warehouse, without_zeros(warehouse.top("--metric", metric)), pprof_top(exported, metric))
    warehouse.run("names", "remove", ".+")
    warehouse.run("names", "keep", "--paths", ".")
    if is_from_go(warehouse):
        assert_same_lines(warehouse, path, metric)


def jemalloc_totals(text):
    rate = int(re.match(r"heap_v2/(\d+)", text)[1])
    totals = Counter()
    for objects, size in re.findall(r"^@.*\n *t\*: (\d+): (\d+)", text, re.M):
        if int(size):
            scale = 1 / (1 - math.exp(-int(size) / int(objects) / rate))
            totals.update({"heap:inuse_objects:count": int(int(objects) * scale),
                           "heap:inuse_space:bytes": int(int(size) * scale)})
    return dict(totals)


def goroutine_stacks(text):
    stacks = Counter()
    for goroutine in re.findall(r"^goroutine \d+ .*\n((?:.+\n?)+)", text, re.M):
        stacks[";".join(reversed(re.findall(r"^(\S+)\([^(]*\)\n\t", goroutine, re.M)))] += 1
    return stacks


def commented_stacks(text):
    stacks = Counter()
    for count, comments in re.findall(r"^(\d+) @.*\n((?:#.*\n)+)", text, re.M):
        stacks[";".join(reversed(re.findall(r"^#\t0x\w+\t+(\S+)\+0x", comments, re.M)))] += int(count)
    return stacks


@pytest.mark.parametrize("path", files("go-text"), ids=lambda path: path.name)
def test_text_profiles_equal_pprofs(warehouse, path):
    assert "could not be read" not in warehouse.run("ingest", path).err
    text = content(path).decode()
    totals = dict(warehouse.sql("SELECT metric, total FROM profile_totals"))
    if text.startswith("heap_v2/"):
        assert totals == jemalloc_totals(text)
    elif re.match(r"goroutine \d", text):
        assert warehouse.folded() == goroutine_stacks(text)
    elif "\n#\t0x" in text:  # pprof passes over the names in comments
        assert warehouse.folded() == commented_stacks(text)
        assert [sum(own for own, _ in pprof_top(path, metric).values()) for metric in totals] == [*totals.values()]
    else:
        for metric in totals:
            sample = metric.split(":")[1]
            if len(totals) == 2:  # pprof calls live values plain objects and space unless allocations come with them
                sample = sample.removeprefix("inuse_")
            ours = without_zeros(warehouse.top("--metric", metric))
            assert_same_functions(warehouse, ours, pprof_top(path, metric, sample=sample))

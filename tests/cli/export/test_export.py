"""Exports, read back by decoders that share nothing with the program."""

import gzip
import json
import random
from collections import Counter, defaultdict

import pytest
from pprof_writer import block, number, pprof
from support import FIXTURES, Warehouse
from terminal import on_terminal

SECOND = 10**9


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value - (value >> 63 << 64)
            value = shift = 0


def message(data):
    """Each field's values, by its number."""
    fields, stream = defaultdict(list), iter(data)
    for key in varints(stream):
        value = next(varints(stream))
        fields[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 else value)
    return fields


def scalars(data, count):
    fields = message(data)
    return [(fields[field] or [0])[-1] for field in range(1, count + 1)]


def integers(values):
    return [item for value in values for item in (varints(value) if isinstance(value, bytes) else [value])]


class Profile:
    """`samples` maps (locations from the root, labels) to the last value. A location is its lines, each (name, system
    name, file, start line, line), or with none (module, build id, offset)."""

    def __init__(self, data):
        fields = message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        text = [string.decode() for string in fields[6]]
        functions = {i: (text[n], text[s], text[f], start) for i, n, s, f, start in (scalars(m, 5) for m in fields[5])}
        mappings = {i: (text[f], text[b], at - start) for i, start, _, at, f, b in (scalars(m, 6) for m in fields[3])}
        locations = {}
        for location in fields[4]:
            identity, mapping, address = scalars(location, 3)
            lines = tuple((*functions[f], line) for f, line in (scalars(m, 2) for m in message(location)[4]))
            module, build, shift = mappings.get(mapping, ("", "", 0))
            locations[identity] = lines or (module, build, address + shift)
        self.samples = Counter()
        for sample in map(message, fields[2]):
            labels = sorted((text[k], text[s], n, text[u]) for k, s, n, u in (scalars(m, 4) for m in sample[3]))
            stack = tuple(locations[identity] for identity in integers(sample[1])[::-1])
            self.samples[stack, tuple(labels)] += integers(sample[2])[-1]
        self.types = [tuple(text[index] for index in scalars(m, 2)) for m in fields[1]]
        self.time, self.duration = (fields[9] or [0])[-1], (fields[10] or [0])[-1]
        self.comments = [text[index] for index in integers(fields[13])]

    def by_leaf(self):
        return {(stack[-1][0][0], *(label[0] for label in labels)): v for (stack, labels), v in self.samples.items()}


def exported(warehouse, *arguments):
    return Profile(warehouse.run("export", *arguments).stdout)


def test_a_go_profile_comes_back_with_its_inlining_start_lines_labels_and_time(warehouse):
    path = FIXTURES / "go/cpu.pb.gz"
    warehouse.run("ingest", path)
    ours, original = exported(warehouse), Profile(path.read_bytes())
    assert any(len(location) > 1 for stack, _ in original.samples for location in stack)
    assert ours.samples == original.samples
    assert (ours.types, ours.time, ours.duration) == ([("cpu", "nanoseconds")], original.time, original.duration)
    assert ours.comments == ["profdb.type=cpu", "profdb.temporality=cpu=delta"]


def test_unsymbolised_frames_keep_their_module_build_id_and_offset(warehouse):
    strings = [b"", b"cpu", b"nanoseconds", b"/bin/app", b"abc123", b"[kernel]"]
    data = block(1, number(1, 1) + number(2, 2)) + block(2, number(1, 1) + number(1, 2) + number(1, 3) + number(2, 5))
    data += block(
        3, number(1, 1) + number(2, 0x5000) + number(3, 0x9000) + number(4, 0x1000) + number(5, 3) + number(6, 4)
    )
    data += block(3, number(1, 2) + number(3, -1) + number(5, 5))
    for identity, mapping, address in ((1, 2, -0x7E000000), (2, 1, 0x5123), (3, 0, 0x77)):
        data += block(4, number(1, identity) + number(2, mapping) + number(3, address))
    data += b"".join(block(6, string) for string in strings)
    warehouse.ingest(data)
    stack = (("", "", 0x77), ("/bin/app", "abc123", 0x1123), ("[kernel]", "", -0x7E000000))
    assert exported(warehouse).samples == Profile(data).samples == {(stack, ()): 5}


@pytest.mark.parametrize("symbol", ["[unknown]", "main+0x1"])
def test_the_main_executable_is_the_first_mapping(warehouse, symbol):
    """`pprof BINARY FILE` takes the first mapping for the binary."""
    modules = ["[kernel.kallsyms]", "/lib/libc.so.6", "/tmp/perf-7.map", "/lib/libm.so"]
    frames = [f"[unknown] ({module})" for module in modules] + [f"{symbol} (/opt/app)", "[unknown] (/lib/ld.so.2)"]
    warehouse.ingest("app 7 1.000000: 1 cycles: \n" + "".join(f"\t            1234 {frame}\n" for frame in frames))
    fields = message(gzip.decompress(warehouse.run("export").stdout))
    assert fields[6][scalars(fields[3][0], 5)[4]].endswith(b"app")


@pytest.mark.parametrize("metric, kind", [("alloc_space", "delta"), ("inuse_space", "gauge"), ("mutex:delay", "delta")])
def test_an_export_loads_again_as_the_same_metric(warehouse, metric, kind):
    warehouse.run("ingest", *(FIXTURES / "go" / name for name in ("heap-1.pb.gz", "heap-2.pb.gz", "mutex.pb.gz")))
    selection = ["--metric", metric, *["--aggregate", "last"] * (kind == "gauge")]
    copy = Warehouse(warehouse.folder, "copy.db")
    copy.ingest(warehouse.run("export", *selection).stdout)
    assert copy.top() == warehouse.top(*selection)
    assert copy.sql("SELECT metric, temporality FROM profile_totals") == [
        (warehouse.json("top", *selection)["metric"], kind)
    ]


def test_fractions_are_rounded_with_a_warning_and_keep_their_total(warehouse):
    warehouse.ingest("".join(f"f{index} 0.25\n" for index in range(40)))
    done = warehouse.run("export")
    assert "rounded" in done.err and sum(Profile(done.stdout).samples.values()) == 10
    assert warehouse.run("export", "--format", "collapsed").out.startswith("f0 0.25\nf1 0.25\n")


def test_values_beyond_64_bits_are_refused_before_anything_is_written(warehouse):
    for day in (1, 2):
        warehouse.ingest(pprof([("a", 2**62)]), "--time", f"2026-01-0{day}")
    done = warehouse.run("export", status=1)
    assert "64 bits" in done.err and not done.stdout
    assert warehouse.run("export", "--format", "collapsed").out == f"a {2**63}\n"


def test_means_and_rates_keep_their_meaning(warehouse):
    for day, used in ((1, 2), (2, 8)):
        warehouse.ingest(pprof([("a", used * SECOND)], duration_ns=10 * SECOND), "--time", f"2026-01-0{day}")
    for flags, value, duration in (([], 10, 20), (["--aggregate", "mean"], 5, 10), (["--rate"], 0.5, 1)):
        profile = exported(warehouse, *flags)
        assert (profile.by_leaf(), profile.duration) == ({("a",): value * SECOND}, duration * SECOND)
    warehouse.ingest(pprof([("a", 1)]), "--service", "untimed")
    assert "duration" in warehouse.run("export", "--service", "untimed", "--rate", status=1).err


def test_a_base_is_negated_and_labelled(warehouse):
    warehouse.ingest("a 30\nb 10\n", "--label", "v=1")
    warehouse.ingest("a 10\nc 10\n", "--label", "v=2")
    sides = ["--where", "v=2", "--base-where", "v=1"]
    target = {("a",): 10, ("c",): 10}
    assert exported(warehouse, *sides, "--absolute").by_leaf() == {
        **target,
        ("a", "pprof::base"): -30,
        ("b", "pprof::base"): -10,
    }
    assert exported(warehouse, *sides).by_leaf() == {**target, ("a", "pprof::base"): -15, ("b", "pprof::base"): -5}
    assert warehouse.run("export", *sides, "--absolute", "-f", "collapsed").out == "a 30 10\nb 10 0\nc 0 10\n"
    assert "cannot hold a base" in warehouse.run("export", *sides, "-f", "jsonl", status=2).err


@pytest.mark.parametrize("seed", range(3))
def test_every_format_holds_the_stacks_that_went_in(warehouse, seed):
    generator, by_profile = random.Random(seed), Counter()
    for day in range(1, 5):
        samples = [
            (generator.choices("abcd", k=generator.randint(1, 6)), generator.randint(1, 10**12), labels)
            for labels in generator.choices([{}, {"host": "own"}, {"tenant": "t"}], k=40)
        ]
        warehouse.ingest(pprof(samples), "--time", f"2026-01-0{day}", "--label", f"host=h{day % 2}")
        for stack, value, labels in samples:
            if "a" in stack:
                by_profile[day, tuple(stack), json.dumps({"host": f"h{day % 2}", **labels}, sort_keys=True)] += value
    expected = Counter()
    for (_, stack, _), value in by_profile.items():
        expected[stack] += value

    def text(name):
        return warehouse.run("export", "--focus", "a", "--format", name).out

    assert text("collapsed").splitlines() == [f"{';'.join(stack)} {value}" for stack, value in sorted(expected.items())]
    rows = list(map(json.loads, text("jsonl").splitlines()))
    assert len(rows) == len(by_profile)
    assert by_profile == {
        (int(row["time"][9]), tuple(row["stack"]), json.dumps(row["labels"], sort_keys=True)): row["value"]
        for row in rows
    }
    document = json.loads(text("speedscope"))
    (profile,), names = document["profiles"], [frame["name"] for frame in document["shared"]["frames"]]
    assert {tuple(names[i] for i in s): w for s, w in zip(profile["samples"], profile["weights"])} == expected
    assert (profile["unit"], profile["endValue"]) == ("nanoseconds", sum(expected.values()))
    merged = Counter()
    for (stack, _), value in exported(warehouse, "--focus", "a").samples.items():
        merged[tuple(location[0][0] for location in stack)] += value
    assert merged == expected


def test_jsonl_has_increases_for_cumulative_profiles_and_honours_last(warehouse):
    for day, value in ((1, 10), (2, 25), (3, 4)):
        warehouse.ingest(
            pprof([("a", [value, value])], [("alloc_space", "bytes"), ("inuse_space", "bytes")]),
            "--time",
            f"2026-01-0{day}",
        )

    def values(*flags):
        return [json.loads(line)["value"] for line in warehouse.run("export", "-f", "jsonl", *flags).out.splitlines()]

    assert values("-m", "alloc_space") == [10, 15, 4]
    assert values("-m", "inuse_space") == [10, 25, 4]
    assert values("-m", "inuse_space", "--aggregate", "last") == [4]


def test_collapsed_stacks_keep_odd_names_and_empty_stacks_on_their_own_lines(warehouse):
    warehouse.ingest(pprof([([("a;b", "x.go", 3), ("c\nd", "", 0)], 1), ([], 2)]))
    done = warehouse.run("export", "-o", "out.folded", "--granularity", "line")
    assert (warehouse.folder / "out.folded").read_text() == "[no stack] 2\na:b (x.go:3);c\\nd 1\n" and "';'" in done.err


def test_what_a_format_cannot_hold_is_refused(warehouse):
    warehouse.ingest(pprof([("a", -1), ("b", 2)]), "--time", "2026-01-05")
    assert "negative" in warehouse.run("export", "--format", "speedscope", status=1).err
    assert "2026-01-05" in warehouse.run("export", "--from", "2030-01-01", status=1).err
    assert warehouse.run("export", "--from", "2030-01-01", "--format", "jsonl").out == ""
    assert "binary" in on_terminal(warehouse, "export", status=2)


@pytest.mark.parametrize(
    "base, aggregate, factor",
    [([3.5], "sum", 2), ([7, 21], "mean", 0.5), ([7, 7], "mean", None), ([3000000], "sum", 2.33333e-6)],
)
def test_the_factor_that_is_reported_is_that_between_the_values(warehouse, base, aggregate, factor):
    for day, value in enumerate(base, 1):
        warehouse.ingest(f"f {value}\n", "--time", f"2026-01-0{day}")
    warehouse.ingest("f 7\n", "--time", "2026-01-09")
    done = warehouse.run("export", "--base-to", "2026-01-09", "--aggregate", aggregate, "--format", "collapsed")
    assert done.out == "f 7 7\n"
    said = [float(text.split()[0]) for text in done.err.split("multiplied by ")[1:]]
    assert said == ([factor] if factor else [])


def test_a_file_that_go_would_reject_for_pgo_says_why(warehouse):
    def warning(*arguments):
        return warehouse.run("export", *arguments).err

    [first, second, *_] = sorted((FIXTURES / "slowdown/v1.1").glob("*.pb.gz"))
    warehouse.run("ingest", "--time", "2020-01-01", first)
    assert warning("-o", "default.pgo") == ""
    warehouse.run("compact", "--older-than", "1d", "--step", "1d", "--drop-lines")
    assert "will reject this file, since compaction dropped the lines" in warning()
    warehouse.run("ingest", "--time", "2020-02-01", second)
    assert "will miss a part of this file" in warning()
    assert warning("--from", "2020-02-01") == ""
    warehouse.run("ingest", "-s", "heap", FIXTURES / "go/heap-1.pb.gz")
    assert "no CPU profile" in warning("-s", "heap", "-o", "default.pgo")
    warehouse.ingest(pprof([([("main.main", "main.go", 3)], 5)]), "-s", "old")
    assert "no start lines" in warning("-s", "old")
    warehouse.ingest("main 1\n", "-s", "other")
    assert warning("-s", "heap") == warning("-s", "other") == ""

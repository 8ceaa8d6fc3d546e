"""The pprof reader: real Go profiles, and each rule of the format on a written case."""

import gzip
import json
import random

import pytest
from pprof_writer import block, number, pprof, varint
from support import FIXTURES

GO = FIXTURES / "go"
STRINGS = ["", "cpu", "nanoseconds", "a", "b", "c"]
A, B, C = 3, 4, 5
CPU = block(1, number(1, 1) + number(2, 2))


def table(*more):
    return b"".join(block(6, text.encode()) for text in [*STRINGS, *more])


def function(id, name):
    return block(5, number(1, id) + number(2, name))


def location(id, *functions, extra=b""):
    return block(4, number(1, id) + extra + b"".join(block(4, number(1, each) + number(2, 7)) for each in functions))


def sample(locations, value, extra=b""):
    return block(2, block(1, b"".join(map(varint, locations))) + number(2, value) + extra)


ABC = b"".join(function(name, name) + location(name, name) for name in (A, B, C))


def kinds(warehouse):
    return dict(warehouse.sql("SELECT metric, temporality FROM profile_totals"))


def test_go_cpu_profile_keeps_time_labels_lines_and_inlining(warehouse):
    warehouse.run("ingest", GO / "cpu.pb.gz")
    top = warehouse.json("top")
    assert (top["metric"], top["rows"][0]["name"]) == ("cpu:cpu:nanoseconds", "main.bestDiscount")
    totals = dict(warehouse.sql("SELECT metric, total FROM profile_totals"))
    assert totals["cpu:cpu:nanoseconds"] == totals["cpu:samples:count"] * 10**7
    assert warehouse.sql("SELECT duration_ns > 1e8 FROM profiles") == [(1,)]
    assert ('{"tenant":"south"}',) in warehouse.sql("SELECT DISTINCT labels FROM samples")
    assert warehouse.sql("SELECT DISTINCT file FROM frames WHERE function = 'main.bestDiscount'") == [("./shop.go",)]
    assert warehouse.sql("SELECT max(inlined) FROM frames") == [(1,)]


@pytest.mark.parametrize("name, metric, kind", [
    ("heap-1", "heap:alloc_space:bytes", "cumulative"),
    ("heap-1", "heap:inuse_space:bytes", "gauge"),
    ("mutex", "mutex:delay:nanoseconds", "cumulative"),
    ("block", "block:delay:nanoseconds", "cumulative"),
    ("goroutine", "goroutine:goroutine:count", "gauge"),
])
def test_go_profiles_are_told_apart_by_content(warehouse, name, metric, kind):
    warehouse.ingest((GO / f"{name}.pb.gz").read_bytes())
    assert kinds(warehouse)[metric] == kind


def test_successive_heap_snapshots_add_up_to_the_last(warehouse):
    warehouse.run("ingest", *sorted(GO.glob("heap-?.pb.gz")))
    snapshots = warehouse.sql("""SELECT count(*), max(total) FROM
        (SELECT sum(value) AS total FROM snapshots WHERE metric LIKE '%alloc_space%' GROUP BY profile_id)""")
    assert snapshots == [(3, warehouse.json("top", "--metric", "alloc_space")["total"])]


@pytest.mark.parametrize("default, total", [(None, 3), ("first", 1), ("absent", 3)])
def test_the_default_metric_is_the_named_one_else_the_last(warehouse, default, total):
    warehouse.ingest(pprof([("a", [1, 2, 3])], [(name, "count") for name in ("first", "second", "third")],
                           default=default))
    assert warehouse.json("top")["total"] == total


def test_units_are_converted_and_negative_values_kept(warehouse):
    warehouse.ingest(pprof([("a", [-3, 2]), ("b", [5, -2**50])], [("wall", "ms"), ("alloc_space", "kB")]))
    assert warehouse.folded("wall:wall:nanoseconds") == {"a": -3 * 10**6, "b": 5 * 10**6}
    assert warehouse.folded("heap:alloc_space:bytes") == {"a": 2048, "b": -2**60}
    assert kinds(warehouse)["heap:alloc_space:bytes"] == "delta"


def test_fields_come_in_any_order_packed_or_not_among_unknown_ones(warehouse):
    unknown = number(99, 1) + block(98, b"x") + varint(97 << 3 | 1) + bytes(8) + varint(96 << 3 | 5) + bytes(4)
    mixed = block(2, number(1, C) + unknown + block(1, varint(B)) + number(1, A) + block(2, varint(4)))
    parts = [CPU, table(), ABC, mixed, unknown, sample([A], 1)]
    for seed in range(6):
        random.Random(seed).shuffle(parts)
        warehouse.ingest(b"".join(parts), "--label", f"seed={seed}")
    assert warehouse.folded() == {"a;b;c": 24, "a": 6}


def test_stacks_whose_encoded_ids_end_alike_stay_apart(warehouse):
    ids = {1: "a", 129: "b", 130: "c", 2**14 + 1: "b", 2**14 + 129: "c", 2: "a"}
    rng, samples, wanted = random.Random(1), [], {}
    for _ in range(2000):
        stack = rng.choices(list(ids), k=rng.randint(0, 4))
        samples.append(sample(stack, 1) if rng.random() < 0.9 else block(2, number(2, 1) + b"".join(
            number(1, each) for each in stack)))
        folded = ";".join(ids[each] for each in reversed(stack))
        wanted[folded] = wanted.get(folded, 0) + 1
    places = b"".join(location(each, STRINGS.index(name)) for each, name in ids.items())
    warehouse.ingest(CPU + b"".join(samples) + places + b"".join(function(name, name) for name in (A, B, C)) + table())
    assert warehouse.folded() == wanted


def test_ids_may_be_sparse_and_huge(warehouse):
    huge = 2**64 - 1
    warehouse.ingest(CPU + sample([huge, 1], 5) + location(1, 2**63) + location(huge, 9) + function(9, B)
                     + function(2**63, A) + table())
    assert warehouse.folded() == {"a;b": 5}


@pytest.mark.parametrize("ids, references", [((0, 0), (1, 2)), ((0, 1), (0, 1))])
def test_functions_with_id_0_are_read(warehouse, ids, references):
    warehouse.ingest(CPU + sample([2, 1], 5) + location(1, references[0]) + location(2, references[1])
                     + function(ids[0], A) + function(ids[1], B) + table())
    assert warehouse.folded() == {"a;b": 5}


def test_inlined_calls_are_frames_innermost_first(warehouse):
    warehouse.ingest(CPU + ABC + location(9, C, B, A) + sample([9], 2) + sample([], 1) + table())
    assert warehouse.folded() == {"a;b;c": 2, "": 1}
    assert dict(warehouse.sql("SELECT function, inlined FROM frames")) == {"a": 0, "b": 1, "c": 1}


def test_unsymbolised_locations_keep_module_and_offset(warehouse):
    mapping = block(3, number(1, 1) + number(2, 2**63) + number(4, 0x1000) + number(5, 6) + number(6, 7))
    places = location(1, extra=number(2, 1) + number(3, 2**63 + 0x20)) + location(2, extra=number(2, 44))
    done = warehouse.ingest(CPU + mapping + places + sample([1, 2], 3) + table("/usr/lib/libx.so", "beef"))
    assert "profdb symbolize" in done.err
    assert warehouse.folded() == {"<unknown>;[libx.so]": 3}
    assert warehouse.sql("SELECT build_id, address FROM frames WHERE function = '[libx.so]'") == [("beef", "0x1020")]


def test_labels_are_strings_or_numbers_and_a_bare_zero_is_none(warehouse):
    labels = [number(1, A) + number(2, B), number(1, B) + number(3, -7), number(1, C)]
    warehouse.ingest(CPU + ABC + sample([A], 1, b"".join(block(3, label) for label in labels)) + table())
    ((stored,),) = warehouse.sql("SELECT labels FROM samples")
    assert {key: str(value) for key, value in json.loads(stored).items()} == {"a": "b", "b": "-7"}


def test_invalid_bytes_in_names_stay_distinct(warehouse):
    warehouse.ingest(pprof([(["x\udcff"], 1), (["x\udcfe"], 2), (["x\0y"], 3)]))
    assert warehouse.folded() == {"x\\xff": 1, "x\\xfe": 2, "x\\x00y": 3}


@pytest.mark.parametrize("stack, drop, keep, left", [
    ("a;malloc;c", "malloc", "", "a"),
    ("a;xmalloc;c", "malloc|free", "", "a;xmalloc;c"),
    ("malloc;a;malloc;c", "malloc", "", "malloc;a"),
    ("a;.malloc(unsigned long);c", "malloc", "", "a"),
    ("a;(anonymous namespace)::F::operator()(int);c", r"\(anonymous namespace\)::F::operator\(\)", "", "a"),
    ("a;m1;m2;c", "m.", "m1", "a;m1"),
    ("a;m1", "", "m1", "a;m1"),
])
def test_drop_frames(warehouse, stack, drop, keep, left):
    count = len({"", "cpu", "nanoseconds", *stack.split(";")})
    patterns = block(6, drop.encode()) + block(6, keep.encode()) + number(7, count) + number(8, count + 1)
    warehouse.ingest(pprof([(stack, 1)]) + patterns)
    assert warehouse.folded() == {left: 1}


def test_drop_frames_cuts_within_a_location(warehouse):
    warehouse.ingest(CPU + ABC + location(9, C, B, A) + sample([C, 9, C], 1) + number(7, B) + table())
    assert warehouse.folded() == {"c;a": 1}


def test_comments_of_our_exports_give_type_and_temporality(warehouse):
    comments = block(6, b"profdb.type=mutex") + block(6, b"profdb.temporality=delay=delta") + block(13, b"\4\5")
    warehouse.ingest(pprof([("a", 1)], [("delay", "nanoseconds")]) + comments)
    assert kinds(warehouse) == {"mutex:delay:nanoseconds": "delta"}


@pytest.mark.parametrize("content, message", [
    (CPU + ABC + sample([A], 1) + sample([77], 1) + table(), "sample 2: it refers to location 77"),
    (CPU + location(1, 8) + sample([1], 1) + table(), "byte 12: a location refers to function 8"),
    (CPU + function(1, 50) + location(1, 1) + sample([1], 1) + table(), "byte 8: string 50"),
    (CPU + ABC + sample([A], 1, number(2, 1)) + table(), "sample 1: it has 2 values, but the profile has 1"),
    (CPU + ABC + location(A, A) + table(), "a second location has the id 3"),
    (CPU + ABC + location(0, A) + table(), "a location has no id"),
    (CPU + ABC + block(6, b"x"), "does not start with the empty string"),
    (CPU + ABC, "no string table"),
    (CPU + ABC + table()[:-1], "cut short"),
    (CPU + ABC + b"\x0f" + table(), f"byte {len(CPU + ABC)}: the profile is damaged"),
    (CPU + ABC + number(7, 6) + table("("), "drop_frames"),
    (pprof([("a", 1)], time_ns=10**18) * 2, "several profiles joined"),
    (pprof([("a", 1)]) * 2, "several profiles joined"),
    (pprof([("a", 2**63 - 1), ("b", 1)]), "more than 2^63"),
])
def test_a_bad_profile_is_refused_with_place_and_cause(warehouse, content, message):
    assert message in warehouse.ingest(content, status=1).err


def test_limits_are_adjustable(warehouse):
    deep = pprof([(["f"] * 50 + ["x" * 100], 1)])
    assert "--max-depth" in warehouse.ingest(deep, "--max-depth", 50, status=1).err
    assert "--max-name" in warehouse.ingest(deep, "--max-name", 99, status=1).err
    warehouse.ingest(deep, "--max-depth", 51, "--max-name", 100)


def test_inlining_cannot_multiply_the_work_without_bound(warehouse):
    samples = (sample([9, A], 1) + sample([9, B], 1)) * 2000
    assert "for each byte" in warehouse.ingest(CPU + ABC + location(9, *[C] * 10000) + samples + table(), status=1).err


def test_damaged_profiles_are_refused_or_read_but_never_crash(warehouse):
    original, chance = gzip.decompress((GO / "block.pb.gz").read_bytes()), random.Random(1)
    for index in range(300):
        damaged = bytearray(original[:chance.randrange(1, len(original))] if index % 5 == 0 else original)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        warehouse.write(f"in/{index}", bytes(damaged))
    warehouse.run("ingest", "in", status=1)
    assert 0 < warehouse.sql("SELECT count(*) FROM profiles")[0][0] < 300

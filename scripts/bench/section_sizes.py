"""The warehouse's size for heap snapshots and for profiles with no symbols, both made of the fleet's real stacks."""

import gzip
import itertools
import json
import lzma
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial

from harness import HERE, Bench, gzip_bytes, remove_warehouse
from measure import once, show
from peers import json_hotspots, require_agreement

START_NS, MINUTE_NS = 1767225600 * 10**9, 60 * 10**9
HEAP_STACKS, BUILDS = 3000, 50


@cache
def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def block(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


def header(strings: list[str], *types: tuple[str, str]) -> bytes:
    return b"".join(block(1, number(1, strings.index(name)) + number(2, strings.index(unit))) for name, unit in types)


class Program:
    """The recorded samples of the fleet's `api`."""

    def __init__(self) -> None:
        raw = json.loads(lzma.decompress((HERE / "fleet" / "api.json.xz").read_bytes()))
        self.functions: list[list[str]] = raw["functions"]
        self.locations: list[list[int]] = raw["locations"]  # address, then function and line pairs
        self.counts: list[int] = [row[0] for row in raw["stacks"]]
        self.stacks: list[tuple[int, ...]] = []
        for _, shared, *rest in raw["stacks"]:
            self.stacks.append((self.stacks[-1][:shared] if shared else ()) + tuple(rest))

    def encode_stack(self, stack: int, ids: dict[int, int]) -> bytes:
        return block(1, b"".join([varint(ids.setdefault(at, len(ids) + 1)) for at in reversed(self.stacks[stack])]))


def heap_snapshots(count: int, busy: float) -> Iterator[bytes]:
    """One process, once a minute. The share `busy` of its stacks allocate each minute, and twice that hold memory."""
    rng, program = random.Random(1), Program()
    strings = ["", "bytes", "count", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    fixed = header(strings, *zip(strings[3:], itertools.cycle(("count", "bytes"))))
    locations: dict[int, int] = {}
    functions: dict[int, int] = {}
    sizes = [rng.choice((8, 12)) << rng.randrange(1, 12) for _ in range(HEAP_STACKS)]
    stacks = [
        program.encode_stack(stack, locations) + block(3, number(1, 1) + number(3, size))
        for stack, size in zip(rng.sample(range(len(program.stacks)), HEAP_STACKS), sizes)
    ]
    for at, location in locations.items():
        address, *lines = program.locations[at]
        calls = b"".join(
            block(4, number(1, functions.setdefault(function, len(functions) + 1)) + number(2, line))
            for function, line in zip(lines[::2], lines[1::2])
        )
        fixed += block(4, number(1, location) + number(3, address) + calls)
    for function, own_id in functions.items():
        name, file = program.functions[function]
        strings += [text for text in (name, file) if text not in strings]
        fixed += block(5, number(1, own_id) + number(2, strings.index(name)) + number(4, strings.index(file)))
    fixed += b"".join(block(6, text.encode()) for text in strings)

    # Go records one allocation in about 512 KiB, and scales each up.
    scales = [1 / (1 - math.exp(-size / 2**19)) for size in sizes]
    allocated, held = [rng.randint(3, 30) for _ in sizes], [int(rng.random() < 2 * busy) for _ in sizes]
    for minute in range(count):
        for at in rng.sample(range(HEAP_STACKS), round(busy * HEAP_STACKS)):
            allocated[at] += rng.randint(1, 20)
            held[at] = rng.randint(1, 3) if rng.random() < 2 * busy else 0
        samples = (
            stack + block(2, b"".join([varint(int(n * scale * unit)) for n in (total, live) for unit in (1, size)]))
            for stack, size, scale, total, live in zip(stacks, sizes, scales, allocated, held)
        )
        yield b"".join([block(2, sample) for sample in samples]) + fixed + number(9, START_NS + minute * MINUTE_NS)
        varint.cache_clear()


def unsymbolised_profiles(count: int) -> Iterator[bytes]:
    """Each build has changed the code in 20 places, which moves all that follows them."""
    rng, program = random.Random(1), Program()
    ladder = list(itertools.accumulate(program.counts))
    addresses = [location[0] for location in program.locations]
    for minute in range(count):
        if minute % (count // BUILDS) == 0:
            strings = ["", "samples", "count", "cpu", "nanoseconds", "/usr/local/bin/api", rng.randbytes(20).hex()]
            for place in rng.sample(addresses, 20):
                growth = 32 * rng.randint(1, 9)
                addresses = [address + growth * (address >= place) for address in addresses]
        out = [header(strings, ("samples", "count"), ("cpu", "nanoseconds"))]
        out.append(block(3, number(1, 1) + number(3, 2**40) + number(5, 5) + number(6, 6)))
        locations: dict[int, int] = {}
        for stack, n in Counter(rng.choices(range(len(ladder)), cum_weights=ladder, k=1000)).items():
            out.append(block(2, program.encode_stack(stack, locations) + block(2, varint(n) + varint(n * 10**7))))
        out += [block(4, number(1, own) + number(2, 1) + number(3, addresses[at])) for at, own in locations.items()]
        out += [block(6, text.encode()) for text in strings]
        yield b"".join(out) + number(9, START_NS + minute * MINUTE_NS) + number(10, 10**10)


def measure(bench: Bench, what: str, profiles: Callable[[int], Iterator[bytes]], count: int, most: float) -> None:
    folder = bench.folder / "sizes" / f"{count} {what}"
    if len(list(folder.glob("*.pb.gz"))) != count:
        folder.mkdir(parents=True, exist_ok=True)
        for at, profile in enumerate(profiles(count)):
            (folder / f"{at:05}.pb.gz").write_bytes(gzip.compress(profile, 1, mtime=0))
    ours, theirs = (remove_warehouse(folder.parent / name) for name in ("now.db", "1.0.db"))
    runs = [once(bench.profdb(ours, "ingest", folder)), once(bench.released(theirs, "ingest", folder))]
    now, before = (warehouse.stat().st_size / gzip_bytes(folder) for warehouse in (ours, theirs))
    show(f"{count} {what}, against gzip", now, "x", f"in {runs[0]}; release 1.0 {before:.2f}x in {runs[1]}", most=most)
    top = ("top", "--format", "json", "--limit", "0")
    commands = bench.released(theirs, *top), bench.profdb(ours, *top)
    require_agreement("release 1.0", *(json_hotspots(once(command).output) for command in commands))


def run(bench: Bench) -> None:
    for times in (1, 10):
        measure(bench, "heap snapshots", partial(heap_snapshots, busy=0.1), 100 * times, most=1)
        measure(bench, "unsymbolised profiles", unsymbolised_profiles, 250 * times, most=2)
    measure(bench, "heap snapshots, all stacks busy", partial(heap_snapshots, busy=1), 100, most=1)

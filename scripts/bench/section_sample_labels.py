"""Samples that each have an endpoint, a tenant and a span id of their own, against the same samples with no labels."""

import random
import sys
from pathlib import Path

from harness import HERE, Bench, remove_warehouse
from measure import in_turns, once, show
from peers import same_rows

sys.path.append(str(HERE.parents[1] / "tests" / "helpers"))
from pprof_writer import block, number, varint  # noqa: E402

SAMPLES, STACKS, FUNCTIONS, ENDPOINTS, TENANTS = 10_000, 5000, 800, 20, 1000
NAMES = ["", "samples", "count", "cpu", "nanoseconds", "endpoint", "tenant", "span_id"]
STRINGS = [
    *NAMES,
    *(f"e{n}" for n in range(ENDPOINTS)),
    *(f"t{n}" for n in range(TENANTS)),
    *(f"package{n % 40}.function{n}" for n in range(FUNCTIONS)),
]


def label(key: str, value: int) -> bytes:
    return block(3, number(1, NAMES.index(key)) + number(2, value))


def make_files(folder: Path, count: int) -> None:
    """Writes each profile into `plain` and `labelled`, a quarter of an hour apart."""
    rng = random.Random(1)
    stacks = [[1]]
    while len(stacks) < STACKS:
        stacks.append(rng.choice(stacks)[:25] + [rng.randint(1, FUNCTIONS) for _ in range(rng.randint(1, 2))])
    values = block(2, varint(1) + varint(10**7))
    bodies = [block(1, b"".join(map(varint, stack[::-1]))) + values for stack in stacks]
    endpoints = [label("endpoint", len(NAMES) + n) for n in range(ENDPOINTS)]
    tenants = [label("tenant", len(NAMES) + ENDPOINTS + n) for n in range(TENANTS)]
    spans = [label("span_id", len(STRINGS) + n) for n in range(SAMPLES)]
    tables = [block(1, number(1, 1) + number(2, 2)), block(1, number(1, 3) + number(2, 4)), number(10, 100 * 10**9)]
    for n in range(1, FUNCTIONS + 1):
        tables.append(block(4, number(1, n) + block(4, number(1, n) + number(2, n))))
        tables.append(block(5, number(1, n) + number(2, len(STRINGS) - n)))
    shared = b"".join(tables + [block(6, text.encode()) for text in STRINGS])
    for index in range(count):
        chosen = rng.choices(bodies, k=SAMPLES)
        parts = zip(chosen, rng.choices(endpoints, k=SAMPLES), rng.choices(tenants, k=SAMPLES), spans)
        ids = b"".join(b"\x32\x10%016x" % rng.getrandbits(64) for _ in spans)
        for name, samples, strings in ("plain", chosen, b""), ("labelled", list(map(b"".join, parts)), ids):
            (folder / name).mkdir(parents=True, exist_ok=True)
            encoded = b"".join(b"\x12%c%b" % (len(each), each) for each in samples)  # each is under 128 bytes
            time = number(9, (1767225600 + index * 900) * 10**9)
            (folder / name / f"{index:04}.pb").write_bytes(shared + strings + encoded + time)
    (folder / "done").touch()


def measure(bench: Bench, millions: int) -> Path:
    folder, name = bench.folder / f"labels{millions}", f"{millions}M samples"
    if not (folder / "done").exists():
        make_files(folder, millions * 10**6 // SAMPLES)
    plain, labelled = (remove_warehouse(folder / f"{each}.db") for each in ("plain", "labelled"))
    once(bench.profdb(plain, "ingest", "--service", "api", folder / "plain"))
    loading = once(bench.profdb(labelled, "ingest", "--service", "api", folder / "labelled"))
    detail = f"{plain.stat().st_size / 1e6:.1f} MB without labels; loads in {loading}"
    show(f"{name}: size with labels", labelled.stat().st_size / 1e6, " MB", detail, most=50 * millions)
    few, many = in_turns(bench.profdb(plain, "top"), bench.profdb(labelled, "top"), rounds=7)
    show("  top, against no labels", many.seconds / few.seconds, "x", f"{many}; {few}", most=1.2)
    questions: list[tuple[list[str | Path], list[str]]] = [
        (["top"], ["--where", "endpoint=e1"]),
        (["top"], ["--by", "endpoint"]),
        (["timeline"], ["--by", "endpoint"]),
        (["flame", "-o", folder / "flame.html"], ["--by", "endpoint"]),
    ]
    for command, flags in questions:
        whole, split = in_turns(bench.profdb(labelled, *command), bench.profdb(labelled, *command, *flags), rounds=7)
        show(f"  {command[0]} {' '.join(flags)}", split.seconds / whole.seconds, "x", f"{split}; {whole}", most=3)
        show("    peak memory", split.megabytes, " MB", "", most=100)
    one_span = once(bench.profdb(labelled, "top", "--where", "span_id=~00.*"))
    show("  top --where on the span id: peak memory", one_span.megabytes, " MB", one_span, most=100)
    return folder


def run(bench: Bench) -> None:
    folder = measure(bench, 1)
    old = remove_warehouse(folder / "labelled-1.0.db")
    loading = once(bench.released(old, "ingest", "--service", "api", folder / "labelled"))
    question = ["top", "--where", "endpoint=e1", "--format", "json"]
    ours, theirs = once(bench.profdb(folder / "labelled.db", *question)), once(bench.released(old, *question))
    if not same_rows(ours.output, theirs.output):
        sys.exit("top --where differs from release 1.0's")
    detail = f"{ours}; 1.0 {theirs}, in a file of {old.stat().st_size / 1e6:.0f} MB that loads in {loading}"
    show("  top --where, against release 1.0", theirs.seconds / ours.seconds, "x", detail, least=1)

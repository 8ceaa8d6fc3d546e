#!/usr/bin/env python3
"""Times `profdb ingest` of a large `perf script` text against a plain line-by-line collapser.

Usage: perf_script.py PROFDB SCRATCH [MEGABYTES]

The text comes from a recording, made now, of the C compiler at work, repeated with later times until it is large
enough. There are two: one unwound with DWARF, which gives whole stacks, and one with frame pointers, which the
compiler lacks, so that its stacks are only a few frames deep. Where perf may not record, a fixture stands in.
A third text is one fast recording as it is. Few of its stacks repeat, so it shows the cost of storing them, with the
addresses and threads that the collapser drops.
Both programs are timed as whole processes, and profdb's time includes creating and writing the warehouse.
"""

import gzip
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIME = re.compile(r"^(\S.*? )(\d+)(\.\d+: )", re.MULTILINE)
HEADER = re.compile(r"(\S.*?)\s+\d+(?:/\d+)?\s+(?:\[\d+\]\s+)?[\d.]+:\s+(\d+)\s+\S+:")
FRAME = re.compile(r"\s+[0-9a-f]+\s+(.+) \((.*)\)")
STAND_IN = "fixtures/perf/inlined.default.txt.gz"
RUNS = 5


def collapse(path: str) -> None:
    """The baseline: prints each distinct stack with the sum of its periods."""
    sums: Counter[str] = Counter()
    frames: list[str] = []
    command, period = "", 0
    with open(path, encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line == "\n":
                sums[";".join([command, *reversed(frames)])] += period
                frames, period = [], 0
            elif frame := FRAME.match(line):
                symbol = frame[1].rsplit("+0x", 1)[0]
                frames.append(f"[{frame[2].rsplit('/', 1)[-1]}]" if symbol == "[unknown]" else symbol)
            elif header := HEADER.match(line):
                command, period = header[1], int(header[2])
    sys.stdout.writelines(f"{stack} {total}\n" for stack, total in sums.items())


def record(scratch: Path, unwinding: str, rate: int, folders: list[str]) -> tuple[str, str]:
    """A recording's text, and where it came from."""
    data = scratch / "perf.data"
    sources = sorted(source for folder in folders for source in (ROOT / "src" / folder).glob("*.c"))
    work = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", "-S", *map(str, sources)]
    recorder = [*f"perf record -q -N -e cpu-clock -F {rate} --call-graph {unwinding} -o".split(), str(data)]
    try:
        subprocess.run([*recorder, *work], check=True, capture_output=True, cwd=scratch)
        text = subprocess.run(["perf", "script", "--no-inline", "-i", data], check=True, capture_output=True).stdout
        return text.decode(errors="replace"), f"the compiler with --call-graph {unwinding}"
    except (OSError, subprocess.CalledProcessError):
        return gzip.decompress((ROOT / STAND_IN).read_bytes()).decode(), f"{STAND_IN}, since perf could not record"


def enlarge(text: str, path: Path, size: int) -> int:
    """Writes copies of the text, each later than the one before, and returns how many."""
    seconds = [int(match[2]) for match in TIME.finditer(text)]
    length = max(seconds) - min(seconds) + 1
    copies = max(1, -(-size // len(text)))
    with path.open("w", encoding="utf-8") as output:
        for copy in range(copies):
            output.write(TIME.sub(lambda match: f"{match[1]}{int(match[2]) + copy * length}{match[3]}", text))
    return copies


def best_time(command: list[str], prepare: Callable[[], None] = lambda: None) -> tuple[float, bytes]:
    times = []
    for _ in range(RUNS):
        prepare()
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True).stdout
        times.append(time.perf_counter() - start)
    return min(times), output


def compare(program: str, scratch: Path, megabytes: int, unwinding: str) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    if megabytes:
        text, origin = record(scratch, unwinding, 997, ["base"])
    else:
        text, origin = record(scratch, unwinding, 19997, ["base", "model", "store", "ingest"])
    path, warehouse = scratch / "perf-script.txt", scratch / "perf-script.db"
    copies = enlarge(text, path, megabytes * 10**6)

    def remove_warehouse() -> None:
        for file in scratch.glob(warehouse.name + "*"):
            file.unlink()

    ours, _ = best_time([program, "ingest", "--db", str(warehouse), str(path)], remove_warehouse)
    theirs, folded = best_time([sys.executable, __file__, "--collapse", str(path)])
    top = subprocess.run([program, "top", "--db", warehouse, "--format", "json"], check=True, capture_output=True)
    totals = json.loads(top.stdout)["total"], sum(int(line.rsplit(b" ", 1)[1]) for line in folded.splitlines())
    if totals[0] != totals[1]:
        sys.exit(f"The totals differ: profdb has {totals[0]}, and the collapser {totals[1]}.")
    size, samples, lines = path.stat().st_size / 1e6, len(TIME.findall(text)), text.count("\n")
    print(f"perf script: {size:.0f} MB, {copies} copies of {samples} samples in {lines} lines, from {origin}")
    print(f"  Python collapser  {theirs:7.2f} s  {size / theirs:6.0f} MB/s")
    print(f"  profdb ingest     {ours:7.2f} s  {size / ours:6.0f} MB/s")
    print(f"  ratio             {theirs / ours:7.1f}")
    path.unlink()


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--collapse":
        collapse(sys.argv[2])
    elif len(sys.argv) in (3, 4):
        for method in ("dwarf", "fp"):
            compare(sys.argv[1], Path(sys.argv[2]).resolve(), int(sys.argv[3]) if len(sys.argv) == 4 else 250, method)
        compare(sys.argv[1], Path(sys.argv[2]).resolve(), 0, "fp")
    else:
        sys.exit(__doc__)

"""How often `profdb compare` is right about a real program, while other work keeps the processor busy."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import HERE, Bench, remove_warehouse
from measure import show

TRIES = 20
CHANGED = "tokenize"


@dataclass
class Try:
    verdict: str
    blamed: list[str]
    share: float
    pairs: int
    seconds: float


def build(folder: Path, effort: float) -> Path:
    folder.mkdir()
    source = HERE / "compare" / "workload.c"
    subprocess.run(["gcc", "-O2", "-g", f"-DEFFORT={effort}", "-o", folder / "workload", source], check=True)
    return folder


def try_often(bench: Bench, base: Path, head: Path, rounds: int, *flags: str) -> list[Try]:
    warehouse = remove_warehouse(head.with_name(f"{head.name}{''.join(flags)}.db"))
    commands = [f"{folder.name}/workload {rounds}" for folder in (base, head)]
    tries = []
    for _ in range(TRIES):
        start = time.monotonic()
        command = bench.profdb(warehouse, "compare", "--format", "json", *flags, *commands)
        done = subprocess.run(command, cwd=base.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        result = json.loads(done.stdout)
        blamed = [row["name"] for row in result["rows"] if row["cause"] == "regression"]
        share = next(row["base_total_share"] for row in result["rows"] if row["name"] == CHANGED)
        tries.append(Try(result["verdict"], blamed, share, result["profiles"], time.monotonic() - start))
    return tries


def described(tries: list[Try]) -> str:
    seconds, pairs = sorted(one.seconds for one in tries), sorted(one.pairs for one in tries)
    verdicts = ", ".join(f"{count} {name}" for name, count in Counter(one.verdict for one in tries).most_common())
    times = f"median {pairs[TRIES // 2]} pairs, {seconds[TRIES // 2]:.0f} s; longest {seconds[-1]:.0f} s"
    return f"{verdicts}; {times}; its share was {sum(one.share for one in tries) / TRIES:.1%}"


def run(bench: Bench) -> None:
    top = bench.scratch("compare")
    efforts = {"base": 1, "same": 1, "slower": 1.3, "slightly": 1.02}
    base, same, slower, slightly = (build(top / name, effort) for name, effort in efforts.items())
    with ExitStack() as stack:
        # Each core gets at least one rival, unless the machine has those already.
        for _ in range(max(len(os.sched_getaffinity(0)) - int(os.getloadavg()[0]), 0)):
            rival = stack.enter_context(subprocess.Popen([base / "workload", str(10**12)]))
            stack.callback(rival.kill)
        tries = try_often(bench, base, slower, 25000)
        named = sum(one.blamed == [CHANGED] and one.seconds <= 60 for one in tries)
        show(f"compare names ×1.3 in 10%, of {TRIES} tries", named, "", described(tries), least=18)
        tries = try_often(bench, base, same, 25000)
        failed = sum(one.verdict != "ok" for one in tries)
        show(f"compare fails unchanged code, of {TRIES} tries", failed, "", described(tries), most=1)
        print(f"The load average was {os.getloadavg()[1]:.1f}, on {os.cpu_count()} cores", flush=True)
    tries = try_often(bench, base, slightly, 300, "--instructions")
    named = sum(one.blamed == [CHANGED] for one in tries)
    show(f"compare --instructions names ×1.02, of {TRIES} tries", named, "", described(tries), least=TRIES)

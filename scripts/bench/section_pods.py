"""Many small profiles from many pods: listing, queries over all services, and rm while agents push."""

import asyncio
import itertools
import json
import shutil
import sys
from pathlib import Path

import pods
from agents import Agent, Outcomes, serving
from harness import Bench
from measure import Run, in_turns, once, show

SIZES = 1, 10
QUERIES = {
    "one service": ["top", "--service", "service7"],
    "ls": ["ls"],
    "top": ["top"],
    "timeline": ["timeline", "--overview"],
}
PUSHERS, PAUSE_S = 10, 0.1
# The first eighth of the profiles ends here, at each size.
EIGHTH_HOURS = {1: 10.125, 10: 11.25}


def require_same_rows(name: str, ours: Run, theirs: Run) -> None:
    new, old = (json.loads(run.output)["rows"] for run in (ours, theirs))
    if len(new) != len(old) or any(row[key] != value for row, was in zip(new, old) for key, value in was.items()):
        sys.exit(f"{name} differs from that of release 1.0")


def queries(bench: Bench, size: int) -> dict[str, Run]:
    new, old = pods.warehouse(bench, size), pods.release_warehouse(bench, size)
    commands = [[*flags, "--format", "json"] for flags in QUERIES.values()]
    ours = dict(zip(QUERIES, in_turns(*(bench.profdb(new, *command) for command in commands), rounds=5)))
    theirs = dict(zip(QUERIES, (once(bench.released(old, *command)) for command in commands)))
    for name in QUERIES:
        require_same_rows(name, ours[name], theirs[name])
    print(f"{json.loads(ours['ls'].output)['profiles']:,} small profiles")
    one = ours["one service"]
    detail = f"{ours['ls']}; top {one}; 1.0: {theirs['ls']}"
    show("  ls, against one service's top", ours["ls"].seconds / one.seconds, "x", detail, most=3)
    for name in "top", "timeline":
        show(f"  {name} over all services", ours[name].seconds, " s", f"{ours[name]}; 1.0: {theirs[name]}", most=1)
    return ours


def removal(bench: Bench, program: Path, original: Path, size: int) -> tuple[Run, Outcomes]:
    warehouse, outcomes = shutil.copy(original, bench.scratch("pods") / "rm.db"), Outcomes()
    numbers = itertools.count()

    async def remove_while_pushing() -> Run:
        end = str(int(pods.START + EIGHTH_HOURS[size] * pods.HOUR))
        removing = asyncio.create_task(asyncio.to_thread(once, [program, "rm", "--db", warehouse, "--to", end]))
        places = ((n % pods.SERVICES, n // pods.SERVICES) for n in numbers)
        later = (pods.profile(service, n % pods.PODS, pods.HOURS.stop + n // pods.PODS) for service, n in places)
        pushes = itertools.takewhile(lambda _: not removing.done(), later)
        agents = [Agent(server, outcomes) for _ in range(PUSHERS)]
        await asyncio.gather(*(agent.push(pushes, PAUSE_S) for agent in agents))
        for agent in agents:
            agent.close()
        return await removing

    with serving(program, warehouse) as server:
        return asyncio.run(remove_while_pushing()), outcomes


def run(bench: Bench) -> None:
    small, large = (queries(bench, size) for size in SIZES)
    for name, most in ("ls", 1.5), ("top", 10), ("timeline", 10):
        growth = large[name].seconds / small[name].seconds
        show(f"  {name}, against a tenth of the profiles", growth, "x", "", most=most)
    old, old_pushes = removal(bench, bench.release, pods.release_warehouse(bench, 1), 1)
    (few, pushes), (many, more) = (removal(bench, bench.program, pods.warehouse(bench, size), size) for size in SIZES)
    detail = f"{many}; {few}; 1.0 at the smaller size: {old}"
    show("rm of an eighth, against a tenth of the profiles", many.seconds / few.seconds, "x", detail, most=12)
    detail = f"{more}; {pushes}; 1.0 at the smaller size: {old_pushes}"
    show("  pushes that failed", pushes.failed + more.failed, "", detail, most=0)
    show("  a push's longest wait", max(pushes.waits + more.waits), " s", "", most=2)
    bench.scratch("pods")

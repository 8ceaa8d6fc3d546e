"""The server: thousands of agents on kept-alive connections, and the rate of pushes."""

import asyncio
import time
from pathlib import Path
from statistics import median

import pods
from agents import Agent, Outcomes, Push, Server, serving
from harness import Bench
from measure import show

AGENTS_A_SECOND = 2000  # which start
ROUNDS = 2
CLIENTS = 50
TURNS = 3


async def crowd(server: Server, count: int) -> tuple[Outcomes, Outcomes]:
    """The outcomes of the pushes, and of the health checks that new connections make meanwhile."""
    pushes, checks = Outcomes(), Outcomes()
    agents = [Agent(server, pushes) for _ in range(count)]

    async def push(number: int, profile: Push) -> None:
        await asyncio.sleep(number / AGENTS_A_SECOND)
        await agents[number].push([profile])

    for hour in range(ROUNDS):
        profiles = [pods.profile(number // pods.PODS, number % pods.PODS, hour) for number in range(count)]
        pushing = asyncio.gather(*(push(number, profile) for number, profile in enumerate(profiles)))
        while not pushing.done():
            await asyncio.wait([pushing], timeout=0.2)
            checker = Agent(server, checks)
            await checker.ask("GET /api/revision")
            checker.close()
    for agent in agents:
        agent.close()
    return pushes, checks


def connections(bench: Bench, count: int) -> None:
    runs = []
    for program in bench.program, bench.release:
        with serving(program, bench.scratch("agents") / "crowd.db") as server:
            runs.append((*asyncio.run(crowd(server, count)), server.peak_megabytes()))
    (pushes, checks, megabytes), (old_pushes, old_checks, _) = runs
    detail = f"{pushes}, {megabytes:.0f} MB; 1.0: {old_pushes}"
    show(f"{count:,} agents: pushes refused", pushes.failed, "", detail, most=0)
    show("  health checks failed", checks.failed, "", f"{checks}; 1.0: {old_checks}", most=0)


async def pushes_a_second(server: Server, pushes: list[Push]) -> float:
    outcomes, queue, start = Outcomes(), iter(pushes), time.perf_counter()
    agents = [Agent(server, outcomes) for _ in range(CLIENTS)]
    await asyncio.gather(*(agent.push(queue) for agent in agents))
    for agent in agents:
        agent.close()
    assert not outcomes.failed, outcomes
    return len(pushes) / (time.perf_counter() - start)


def rate(bench: Bench, files: list[Path]) -> None:
    pushes = [({"service": file.parts[-3], "version": file.parts[-2]}, file.read_bytes()) for file in files]
    rates = []
    for program in [bench.program, bench.release] * TURNS:
        with serving(program, bench.scratch("agents") / "rate.db") as server:
            rates.append(asyncio.run(pushes_a_second(server, pushes)))
    ours, theirs = median(rates[::2]), median(rates[1::2])
    detail = f"{ours:.0f}/s; {theirs:.0f}/s"
    show(f"pushes of {len(files):,} fleet profiles, against 1.0", ours / theirs, "x", detail, least=1.5)


def run(bench: Bench) -> None:
    for count in 800, 8000:
        connections(bench, count)
    files = sorted(bench.files("*/*/*.pb.gz"), key=lambda file: file.name)
    for count in len(files) // 10, len(files):
        rate(bench, files[:count])
    bench.scratch("agents")

"""Seeded histories of a made-up service, for the tests of diff and regress."""

import math
import random
from datetime import datetime, timezone

from pprof_writer import pprof

START = int(datetime(2026, 3, 2, tzinfo=timezone.utc).timestamp())  # a Monday
HOUR, DAY = 3600, 86400
TICK = 10_000_000
CPU = (("samples", "count"), ("cpu", "nanoseconds"))

# Each stack's cost, in percent.
PROGRAM = {
    "main;serve": 2,
    "main;serve;search;parse": 4,
    "main;serve;search;parse;lex": 3,
    "main;serve;search;parse;malloc": 2,
    "main;serve;search;rank": 12,
    "main;serve;search;rank;sort": 8,
    "main;serve;search;render": 6,
    "main;serve;search;render;escape": 4,
    "main;serve;search;render;malloc": 3,
    "main;serve;upload": 2,
    "main;serve;upload;checksum": 7,
    "main;serve;upload;compress;deflate": 14,
    "main;serve;upload;compress;malloc": 2,
    "main;serve;login;hash": 6,
    "main;serve;login;audit": 1,
    "main;flush;write": 9,
    "gc;mark": 11,
    "gc;sweep": 4,
}


def under(function, factor, stacks=PROGRAM):
    """Everything that passes through the function costs `factor` times as much."""
    return {stack: cost * (factor if function in stack.split(";") else 1) for stack, cost in stacks.items()}


def renamed(old, new, stacks=PROGRAM):
    """`new` may be several frames, or none."""
    made = {}
    for stack, cost in stacks.items():
        stack = f";{stack};".replace(f";{old};", f";{new};" if new else ";").strip(";")
        made[stack] = made.get(stack, 0) + cost
    return made


def step(at, after, before=PROGRAM):
    return lambda time: after if time >= at else before


def busy_hours(time):
    return (1 - 0.5 * math.cos(2 * math.pi * time / DAY)) * (0.6 if time // DAY % 7 >= 5 else 1)


def poisson(rng, mean):
    if mean > 30:
        return max(0, round(rng.gauss(mean, math.sqrt(mean))))
    count, left = 0, rng.random()
    while left > math.exp(-mean):
        count, left = count + 1, left * rng.random()
    return count


def text_of(time):
    return datetime.fromtimestamp(START + time, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() - START


def cpu_profile(rng, stacks, time, samples=1000):
    """Ten seconds, with `samples` samples for each 100 of cost."""
    counts = {stack: poisson(rng, cost * samples / 100) for stack, cost in stacks.items()}
    rows = [(stack, (count, count * TICK)) for stack, count in counts.items() if count]
    return pprof(rows, CPU, (START + time) * 10**9, 10 * 10**9)


def wandering(rng, size, memory):
    """Returns a function that moves the traffic mix one step, and applies it."""
    drift = {name: rng.gauss(0, size) for name in ("search", "upload", "login", "flush")}

    def move(stacks):
        for name, old in drift.items():
            drift[name] = memory * old + rng.gauss(0, size * math.sqrt(1 - memory**2))
            stacks = under(name, math.exp(drift[name]), stacks)
        return stacks

    return move


def record(warehouse, costs=lambda time: PROGRAM, *, seed=1, days=21, every=3 * HOUR, service="shop", load=busy_hours,
           instances=lambda time: 1, version=lambda time: f"v{time // (3 * DAY)}", samples=1000, wander=(0.03, 0.5),
           start=0):
    """Ingests a CPU profile for each instance at each time. Times are seconds from START."""
    rng = random.Random(seed)
    move = wandering(rng, *wander)
    for time in range(start, int(days * DAY), every):
        stacks = move(costs(time))
        for instance in range(instances(time)):
            profile = cpu_profile(rng, stacks, time, samples * load(time))
            warehouse.write(f"cpu/{service}/{version(time)}/{instance}/{time}.pb", profile)
    warehouse.run("ingest", "--path-labels", "{service}/{version}/{instance}/*.pb", "cpu")


def record_heap(warehouse, costs, *, seed=1, days=21, every=6 * HOUR, service="shop", allocations=lambda time: PROGRAM):
    """Go's heap profiles of one long-lived process: 1 of cost is 10 MiB in use, or 10 MiB allocated in a step."""
    rng = random.Random(seed)
    types = (("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))
    allocated = dict.fromkeys(PROGRAM, 0)
    for time in range(0, days * DAY, every):
        rows = []
        for number, (stack, cost) in enumerate(costs(time).items()):
            allocated[stack] += poisson(rng, allocations(time)[stack] * 20)
            live, each = poisson(rng, cost * 20), 16 << number % 5
            sizes = [count * (512 * 1024 + each) for count in (allocated[stack], live)]
            rows.append((stack, (sizes[0] // each, sizes[0], sizes[1] // each, sizes[1])))
        warehouse.write(f"heap/{time}.pb", pprof(rows, types, (START + time) * 10**9))
    warehouse.run("ingest", "--service", service, "heap")


def record_commits(warehouse, programs, *, seed=1, samples=2000, labels=(), fixed_time=False, times=None, noise=0.02):
    """A benchmark's profile for each commit. One that runs for a fixed time does less work when it is slower."""
    rng = random.Random(seed)
    for number, stacks in enumerate(programs, 1):
        slowness = sum(stacks.values()) / 100 * math.exp(rng.gauss(0, noise))
        scale = samples * slowness / (sum(stacks.values()) / 100) / (slowness if fixed_time else 1)
        profile = cpu_profile(rng, stacks, times[number - 1] if times else number * HOUR, scale)
        options = ["--work", round(1e6 / slowness)] if fixed_time else []
        for label in (f"version=1.{number}", *labels):
            options += ["--label", label]
        warehouse.ingest(profile, "--service", "bench", *options)

"""Two weeks of one service's profiles, as files for the nightly report's tests."""

import random

from pprof_writer import pprof

START = 1767225600  # 2026-01-01


def write_history(warehouse, service, days=14, slow_from=None, start=START):
    """Four 10 s profiles a day. `encode` takes twice as long from the day `slow_from`, with version v2."""
    draw = random.Random(service)
    for step in range(days * 4):
        slow = slow_from is not None and step >= slow_from * 4
        costs = {"decode": 400, "store": 400, "encode": 400 if slow else 200}
        samples = [([("main", "m.go", 1), (name, "m.go", line)], round(draw.gauss(cost, 4)) * 10**7)
                   for line, (name, cost) in enumerate(costs.items(), 3)]
        content = pprof(samples, time_ns=(start + step * 21600) * 10**9, duration_ns=10**10)
        warehouse.write(f"in/{service}/v{1 + slow}/{step}.pb", content)

"""A simulated fleet, whose true cores, live bytes and allocations are known at every moment. Times are seconds."""

import random
from dataclasses import dataclass

from histories import START
from pprof_writer import pprof

SECOND = 10**9
HEAP = [("alloc_space", "bytes"), ("inuse_space", "bytes")]


@dataclass
class Pod:
    labels: dict
    start: float
    end: float
    cores: float = 0.02
    live: int = 20_000_000
    allocating: int = 5000  # bytes a second
    interval: int = 900
    recording: int = 10
    phase: float = 0  # from its start to its first profile
    restarts: tuple = ()


def replicas(count, span, life, seed=0, staggered=False, **traits):
    """`count` pods at any time, each replaced after `life`. The version changes halfway, one pod at a time."""
    rng, pods = random.Random(seed), []
    for replica in range(count):
        start = -rng.uniform(0, life) if staggered else 0
        while start < span:
            labels = {"version": "v1" if start < span / 2 else "v2", "pod": f"p{replica}-{len(pods)}"}
            pod = Pod(labels, start, start + life, **traits)
            pod.phase = rng.uniform(0, pod.interval) if staggered else 0
            pods.append(pod)
            start += life
    return pods


class Fleet:
    """Pods are profiled from time 0, which is START, to `span`."""

    def __init__(self, pods, span, jitter=0):
        self.pods, self.span, self.jitter = pods, span, jitter

    def files(self):
        rng = random.Random(1)
        for pod in self.pods:
            due = pod.start + pod.phase
            while due < min(pod.end, self.span):
                time, due = due + rng.uniform(0, self.jitter), due + pod.interval
                if not 0 <= time < self.span:
                    continue
                age = time - max([pod.start, *(each for each in pod.restarts if each <= time)])
                now, work = round((START + time) * 1000) * 10**6, f"main;work_{pod.labels.get('version', '')}"
                cpu = [(work, round(pod.cores * pod.recording * SECOND))]
                yield pod, "cpu", pprof(cpu, time_ns=now, duration_ns=pod.recording * SECOND)
                yield pod, "heap", pprof([(work, [round(age * pod.allocating), pod.live])], HEAP, time_ns=now)

    def load(self, warehouse, kinds=("cpu", "heap"), seed=0):
        files = [each for each in self.files() if each[1] in kinds]
        random.Random(seed).shuffle(files)
        for number, (pod, kind, content) in enumerate(files):
            warehouse.write("/".join(["in", *pod.labels.values(), f"{number}.{kind}.pb"]), content)
        pattern = "/".join([*(f"{{{key}}}" for key in self.pods[0].labels), "*"])
        temporalities = ["--temporality=alloc_space=cumulative"] * ("heap" in kinds)
        warehouse.run("ingest", "--path-labels", pattern, *temporalities, "in")
        return self

    def mean(self, trait, since=0, until=None, **labels):
        """The fleet's total of cores, live or allocating, on average over that time."""
        since, until = max(since, 0), min(until or self.span, self.span)
        pods = [pod for pod in self.pods if labels.items() <= pod.labels.items()]
        area = sum(getattr(pod, trait) * max(0, min(pod.end, until) - max(pod.start, since)) for pod in pods)
        return area / (until - since)

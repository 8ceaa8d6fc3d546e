"""A naive warehouse for the upkeep commands: it keeps every profile whole, and compaction only marks them.

Each file has up to three metrics, one of each temporality, as dictionaries from (function, line, tenant) to a value.
Times are seconds, and no two files have the same."""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction


@dataclass(frozen=True, eq=False)
class File:
    name: str
    labels: dict  # with "service"
    time: int
    values: dict  # by temporality


@dataclass(eq=False)
class Held:
    file: File
    labels: dict
    since: int = None  # cumulative: the time from which it counts; None for a series' first
    base: File = None  # the snapshot of that time; None if that was gone
    stored: int = None  # the id of the stored profile or period that holds it
    compacted: bool = False
    absorbed: bool = False  # its period has dropped the label `pod`

    @property
    def time(self):
        return self.file.time

    @property
    def visible_labels(self):
        return {key: value for key, value in self.labels.items() if key != "pod" or not self.absorbed}

    def counted(self, temporality):
        """Its values, and their duration or None."""
        now = self.file.values[temporality]
        if temporality != "cumulative":
            return now, 10
        if self.since is None or not self.base:
            return now if self.since is None else {}, None
        before = self.base.values[temporality]
        if all(now.get(key, 0) >= value for key, value in before.items()):
            now = {key: value - before.get(key, 0) for key, value in now.items()}
        return now, self.time - self.since


class Model:
    def __init__(self):
        self.held, self.removed = {}, set()

    def knows(self, name):
        return name in self.held or name in self.removed

    def series(self, labels):
        found = [each for each in self.held.values() if each.labels == labels and "cumulative" in each.file.values]
        return sorted(found, key=lambda each: each.time)

    def previous(self, held, passing_over=()):
        earlier = [each for each in self.series(held.labels) if each.time < held.time and each not in passing_over]
        return earlier[-1] if earlier else None

    def snapshots(self):
        return [each for each in self.held.values() if "cumulative" in each.file.values]

    def settle(self):
        for held in self.snapshots():
            previous = self.previous(held)
            if previous and not held.compacted and (held.since is None or held.since < previous.time):
                held.since, held.base = previous.time, None
            if previous and not held.compacted and held.since == previous.time and not previous.absorbed:
                held.base = previous.file

    def counts_twice(self):
        pairs = [(self.previous(held), held) for held in self.snapshots()]
        return any(earlier and (later.since is None or later.since < earlier.time) for earlier, later in pairs)

    def add(self, newcomers):
        self.held.update({each.file.name: replace(each) for each in newcomers})
        self.settle()

    def remove(self, picked):
        for each in picked:
            self.removed.add(self.held.pop(each.file.name).file.name)

    def merge(self, picked):
        self.add([each for each in picked if not self.knows(each.file.name)])
        for theirs in picked:
            ours = self.held.get(theirs.file.name)
            unmeasured = ours and ours.since and not ours.base and not ours.compacted
            if unmeasured and theirs.base and not theirs.compacted and theirs.labels == ours.labels:
                if theirs.since >= ours.since:
                    ours.since, ours.base = theirs.since, theirs.base

    def relabel(self, picked, changes):
        moving = [each for each in picked if {**each.labels, **changes} != each.labels]
        plan = []
        for held in self.snapshots():
            previous = self.previous(held)
            if held.compacted or not previous or previous.absorbed or held.since != previous.time:
                continue
            if held in moving and previous not in moving:
                plan.append((held, None))
            elif previous in moving and held not in moving:
                staying = self.previous(held, moving)
                plan += [] if staying and staying.absorbed else [(held, staying)]
        for held, base in plan:
            held.since, held.base = (base.time, base.file) if base else (None, None)
        for each in moving:
            each.labels = {**each.labels, **changes}
        self.settle()

    def without_stale(self, picked, since):
        """An increase that is mostly of the time long before the window is only a base for the next."""
        increases = [each for each in picked if each.since and each.base and not each.compacted]

        def is_stale(held):
            peers = [each for each in increases if each.labels["service"] == held.labels["service"]]
            inside = [each.time - each.since for each in peers if each.since >= since]
            return inside and since - held.since > max(10 * max(inside), held.time - since)

        return [replace(each, base=None) if each in increases and is_stale(each) else each for each in picked]

    def without_baselines(self, picked, way):
        """A first snapshot counts only where nothing shows that the service's processes run for long."""
        def rose(held):
            is_whole = held.counted("cumulative")[0] is held.file.values["cumulative"]
            return not is_whole and not held.absorbed

        growing = {each.labels["service"] for each in self.snapshots() if rose(each) and each.base}
        measured = any(rose(each) or (way == "rate" and each.since and not each.absorbed) for each in picked)

        def is_whole_run(held):
            alone = all(each is held or each.absorbed for each in self.series(held.labels))
            return alone and not measured and held.labels["service"] not in growing

        return [each for each in picked if (each.base if each.since else is_whole_run(each))]

    def top(self, temporality, way, since, until, where):
        """Each function's self value, or None if a rate is unknown. `where` tests profile labels, and `tenant`."""
        sums, weight, durations = Counter(), 0, []
        picked = [
            held
            for held in self.held.values()
            if temporality in held.file.values and (since or 0) <= held.time < (until or 2**62)
            and all(held.labels[key] == value for key, value in where.items() if key != "tenant")
        ]
        if temporality == "cumulative" and (since or way != "sum"):
            picked = self.without_baselines(self.without_stale(picked, since or 0), way)
        for held in picked:
            values, duration = held.counted(temporality)
            weight, durations = weight + 1, [*durations, duration]
            for (function, _, tenant), value in values.items():
                sums[function] += value * (where.get("tenant", tenant) == tenant)
        if way == "rate" and None in durations:
            return None
        divisor = {"sum": 1, "mean": weight, "rate": sum(filter(None, durations))}[way]
        return {function: Fraction(value, divisor) for function, value in sums.items() if value}

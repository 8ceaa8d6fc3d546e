"""What the numbers mean, worked out the slow and obvious way: whole stacks in dictionaries, and exact fractions.

It follows docs/concepts.md and shares nothing with the engine. A frame is (name, file, line), a stack is a tuple of
frames with the root first, and times are seconds.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction

CATEGORIES = ["cpu", "lock", "io", "sleep", "gc"]
SAMPLE_KEYS = {"tenant"}
WEEK = 7 * 86400
FIRST_MONDAY = 4 * 86400


@dataclass(eq=False)
class Profile:
    service: str
    labels: dict
    time: int
    samples: list  # of (stack, labels, value)
    duration: int = None
    work: int = None
    id: int = None

    @property
    def series(self):
        return self.service, tuple(sorted(self.labels.items()))


@dataclass
class Selection:
    service: str = None
    since: int = None
    until: int = None
    where: list = field(default_factory=list)  # of (key, operator, text)
    profiles: list = field(default_factory=list)
    focus: str = None
    ignore: str = None
    hide: str = None
    granularity: str = "function"
    aggregate: str = None
    rate: bool = False
    per_work: bool = False
    all_instances: bool = False
    leaf_only: bool = False
    step: int = None


@dataclass
class Sample:
    stack: tuple  # without hidden frames
    labels: dict  # the profile's and its own, with "service"
    category: str
    value: Fraction


def step_start(time, step):
    origin = FIRST_MONDAY if step % WEEK == 0 else 0
    return (time - origin) // step * step + origin


def holds(condition, labels):
    key, operator, text = condition
    value = labels.get(key, "")
    found = re.fullmatch(text, value) is not None if "~" in operator else value == text
    return found != operator.startswith("!")


def classify(stack, rules, leaf_only=False):
    """`rules` maps a name to its (category, scope)."""
    names = [frame[0] for frame in stack][-1 if leaf_only else 0 :]
    for depth in reversed(range(len(names))):
        category, scope = rules.get(names[depth], (None, None))
        if scope == "below" or (scope == "leaf" and depth == len(names) - 1):
            return category
    return next((rules[name][0] for name in names if name in rules and rules[name][1] == "fallback"), "cpu")


def by_stack(samples):
    sums = defaultdict(Fraction)
    for stack, labels, value in samples:
        sums[stack, tuple(sorted(labels.items()))] += value
    return sums


def increase(profile, previous):
    now, before = by_stack(profile.samples), by_stack(previous.samples)
    if any(now.get(key, 0) < value for key, value in before.items()):
        return replace(profile, duration=profile.time - previous.time)
    samples = [(stack, dict(labels), value - before.get((stack, labels), 0)) for (stack, labels), value in now.items()]
    return replace(profile, samples=samples, duration=profile.time - previous.time)


class Answer:
    """The samples that a selection picks from profiles of one metric, and their weights."""

    def __init__(self, profiles, temporality, selection, rules, history=False):
        self.selection, self.rules = selection, rules
        self.aggregate = selection.aggregate or ("mean" if temporality == "gauge" or selection.all_instances else "sum")
        self.profiles = []
        for profile in sorted(filter(self.picks, profiles), key=lambda each: each.time):
            if temporality == "cumulative":
                profile = self.counted(profile, [each for each in profiles if each.series == profile.series], history)
            if profile:
                self.profiles.append(profile)

    def picks(self, profile):
        selection = self.selection
        return (
            selection.service in (None, profile.service)
            and (selection.since is None or selection.since <= profile.time)
            and (selection.until is None or profile.time < selection.until)
            and (not selection.profiles or profile.id in selection.profiles)
            and all(holds(each, profile.labels) for each in selection.where if each[0] not in SAMPLE_KEYS)
        )

    def counted(self, profile, series, history):
        earlier = [each for each in series if each.time < profile.time]
        if earlier:
            return increase(profile, max(earlier, key=lambda each: each.time))
        selection = self.selection
        is_total = not (history or selection.rate or selection.per_work or selection.all_instances)
        is_total = is_total and self.aggregate == "sum" and selection.since is None
        return replace(profile, duration=None) if len(series) == 1 or selection.profiles or is_total else None

    def weights(self, profiles, step=None):
        """What each profile's values are multiplied by, or None if that is unknown."""
        selection = self.selection
        if self.aggregate == "last":
            profiles = list({profile.series: profile for profile in profiles}.values())
        parts = defaultdict(list)
        for profile in profiles:
            start = step_start(profile.time, step or selection.step or 3600)
            parts[(start, profile.series) if selection.all_instances else (0, 0)].append(profile)
        weights = {}
        for part in parts.values():
            if selection.rate or selection.per_work:
                amounts = [each.duration if selection.rate else each.work for each in part]
                if None in amounts:
                    return None
                divisor = sum(amounts)
            else:
                divisor = len(part) if self.aggregate == "mean" or selection.all_instances else 1
            weights.update(dict.fromkeys(part, Fraction(1, divisor * len({start for start, _ in parts}))))
        return weights

    def kept(self, profile, weight=1):
        selection = self.selection
        for stack, labels, value in profile.samples:
            labels = {**profile.labels, **labels, "service": profile.service}
            if not all(holds(each, labels) for each in selection.where):
                continue
            if selection.focus and not any(re.search(selection.focus, frame[0]) for frame in stack):
                continue
            if selection.ignore and any(re.search(selection.ignore, frame[0]) for frame in stack):
                continue
            shown = tuple(frame for frame in stack if not (selection.hide and re.search(selection.hide, frame[0])))
            if value:
                yield Sample(shown, labels, classify(stack, self.rules, selection.leaf_only), value * weight)

    def samples(self):
        weights = self.weights(self.profiles)
        if weights is None:
            return None
        return [sample for profile, weight in weights.items() for sample in self.kept(profile, weight)]

    def unfiltered_total(self):
        weights = self.weights(self.profiles)
        return sum(value * weight for profile, weight in weights.items() for _, _, value in profile.samples)


def total(samples):
    return sum(sample.value for sample in samples)


def symbols(sample, granularity):
    """The stack as the things that merge: names, files, or whole frames."""
    part = {"function": lambda frame: frame[0], "file": lambda frame: frame[1], "line": lambda frame: frame}
    return tuple(map(part[granularity], sample.stack))


def self_and_total(weighted_stacks):
    sums = defaultdict(lambda: [0, 0])
    for stack, value in weighted_stacks:
        for symbol in set(stack):
            sums[symbol][0] += value if symbol == stack[-1] else 0
            sums[symbol][1] += value
    return {symbol: tuple(pair) for symbol, pair in sums.items() if any(pair)}


def hotspots(samples, granularity="function"):
    return self_and_total((symbols(sample, granularity), sample.value) for sample in samples)


def paths(samples):
    routes = set()
    for sample in samples:
        names = symbols(sample, "function")
        routes.update(names[: names.index(name) + 1] for name in names)
    return Counter(route[-1] for route in routes)


def leaders(samples, name, key):
    """The values of `key` that hold the most of the function's self value: several if they tie."""
    sums = Counter()
    for sample in samples:
        if sample.stack and sample.stack[-1][0] == name:
            sums[key(sample)] += sample.value
    return {each for each, value in sums.items() if value == max(sums.values())}


def categories(samples, names):
    return {name: total(sample for sample in samples if sample.category == name) for name in names}


def collapsed(samples):
    sums = Counter()
    for sample in samples:
        sums[symbols(sample, "function")] += sample.value
    return {stack: value for stack, value in sums.items() if value}


def route(sample, granularity, by, invert, function):
    """Where the sample goes in a tree, below the root; None if it is left out."""
    stack = symbols(sample, granularity)
    if function:
        if function not in stack:
            return None
        at = stack.index(function)
        stack = stack[:at] if invert else stack[at + 1 :]
    levels = []
    for key in by:
        levels += (stack[::-1] if invert else stack) if key == "@stack" else sample.labels[key].split(";")
    return tuple(levels)


def tree(samples, granularity="function", by=("@stack",), invert=False, function=None):
    """Each node's path below the root, with its [self, total]."""
    nodes = defaultdict(lambda: [0, 0], {(): [0, 0]})
    for sample in samples:
        levels = route(sample, granularity, by, invert, function)
        if levels is not None:
            nodes[levels][0] += sample.value
            for depth in range(len(levels) + 1):
                nodes[levels[:depth]][1] += sample.value
    return dict(nodes)


def pruned(nodes, fraction):
    """Keeps the nodes with at least `fraction` of the root, of a tree whose values are positive."""
    kept, waiting = {}, [()]
    while waiting:
        path = waiting.pop()
        kept[path] = nodes[path]
        children = sorted(each for each in nodes if each and each[:-1] == path)
        large = [each for each in children if nodes[each][1] >= fraction * nodes[()][1]]
        waiting += large if large or len(path) > 1 else sorted(children, key=lambda each: -nodes[each][1])[:8]
    return kept


def level(value, among, threshold):
    warm, greater = max(1, int(len(among) * threshold)), sum(other > value for other in among)
    return 5 - 5 * greater // warm if greater < warm else 0


def line_heat(samples, threshold):
    """Each (file, line) with its self, total, level and global level."""
    lines = self_and_total((tuple(frame[1:] for frame in sample.stack), sample.value) for sample in samples)
    lines = {place: sums for place, sums in lines.items() if place[1]}
    heat = {}
    for place, (own, whole) in lines.items():
        nearby = [sums[1] for other, sums in lines.items() if other[0] == place[0]]
        everywhere = [sums[1] for sums in lines.values()]
        heat[place] = own, whole, level(whole, nearby, threshold), level(whole, everywhere, threshold)
    return heat


def timeline_point(answer, start, step, labels, category, function, own):
    """A series' value in one step and the value of its whole group, or None; and the number of profiles.

    Labels of profiles narrow the profiles that a mean or a rate divides by. Labels of samples do not.
    """
    cohort = [(key, "=", value) for key, value in labels.items() if key not in SAMPLE_KEYS]
    profiles = [
        profile
        for profile in answer.profiles
        if step_start(profile.time, step) == start
        and all(holds(each, {**profile.labels, "service": profile.service}) for each in cohort)
    ]
    weights = answer.weights(profiles, step)
    if not weights:
        return None, None, len(profiles)
    samples = [sample for profile, weight in weights.items() for sample in answer.kept(profile, weight)]
    group = [sample for sample in samples if all(sample.labels.get(key, "") == labels[key] for key in labels)]
    chosen = [
        sample
        for sample in group
        if category in (None, sample.category)
        and (function is None or function in symbols(sample, "function")[-1 if own else 0 :])
    ]
    return total(chosen), total(group), len(weights)

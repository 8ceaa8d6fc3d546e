"""What the numbers mean, worked out the slow and obvious way: whole stacks in dictionaries, and exact fractions.

It follows docs/concepts.md and shares nothing with the engine. A frame is (name, file, line), a stack is a tuple of
frames with the root first, and times are seconds.

Instances are profiled together, in rounds. So the oracle does not infer lives as the engine must: it adds up each
round's instances, and averages the rounds.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction

CATEGORIES = ["other", "lock", "io", "sleep", "gc"]  # the histories measure no time, so none is "cpu"
SAMPLE_KEYS = {"tenant"}
WEEK = 7 * 86400
FIRST_MONDAY = 4 * 86400
ROUND = 2 * 3600


class Unclear(Exception):
    """The rounds do not settle the answer, which then rests on the engine's estimates. See test_instances.py."""


@dataclass(eq=False)
class Profile:
    service: str
    labels: dict
    time: int
    samples: list  # of (stack, labels, value)
    duration: int = None
    work: int = None
    id: int = None
    kind: str = None  # of a cumulative one, as it counts: "first", "increase" or "restart"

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
    return next((rules[name][0] for name in names if name in rules and rules[name][1] == "fallback"), "other")


def by_stack(samples):
    sums = defaultdict(Fraction)
    for stack, labels, value in samples:
        sums[stack, tuple(sorted(labels.items()))] += value
    return sums


def increase(profile, previous):
    now, before = by_stack(profile.samples), by_stack(previous.samples)
    if any(now.get(key, 0) < value for key, value in before.items()):
        return replace(profile, duration=profile.time - previous.time, kind="restart")
    samples = [(stack, dict(labels), value - before.get((stack, labels), 0)) for (stack, labels), value in now.items()]
    return replace(profile, samples=samples, duration=profile.time - previous.time, kind="increase")


class Answer:
    """The samples that a selection picks from profiles of one metric, and their weights."""

    def __init__(self, profiles, temporality, selection, rules, history=False):
        self.selection, self.rules = selection, rules
        self.aggregate = selection.aggregate or ("mean" if temporality == "gauge" or selection.all_instances else "sum")
        self.cumulative, self.series = temporality == "cumulative", defaultdict(list)
        for profile in sorted(profiles, key=lambda each: each.time):
            self.series[profile.series].append(profile)
        everything = [self.counted(each, at) for each in self.series.values() for at in range(len(each))]
        self.profiles = sorted(filter(self.picks, everything), key=lambda each: each.time)
        self.stale = []
        is_total = not (history or selection.rate or selection.per_work or selection.all_instances)
        if not selection.profiles and not (is_total and self.aggregate == "sum" and selection.since is None):
            self.stale = list(filter(self.is_stale, self.profiles))
            self.profiles = [each for each in self.profiles if each not in self.stale]
            increases = [each for each in everything if each.kind == "increase"]
            growing = {each.service for each in increases if any(by_stack(each.samples).values())}
            measured = any(each.kind in ("increase", selection.rate and "restart") for each in self.profiles)
            self.profiles = [
                each
                for each in self.profiles
                if each.kind != "first" or not (measured or each.service in growing or self.series[each.series][1:])
            ]

    def is_stale(self, profile):
        """Whether its increase is mostly of a time long before the window."""
        since = self.selection.since
        if not self.cumulative or since is None or not profile.duration:
            return False
        outside = since - (profile.time - profile.duration)
        own = [each for each in self.profiles if each.service == profile.service and each.duration]
        within = [each.duration for each in own if each.time - each.duration >= since]
        return bool(within) and outside > max(10 * max(within), profile.duration / 2)

    def has_labels(self, profile):
        conditions = [each for each in self.selection.where if each[0] not in SAMPLE_KEYS]
        is_chosen = self.selection.service in (None, profile.service)
        return is_chosen and all(holds(each, profile.labels) for each in conditions)

    def picks(self, profile):
        selection = self.selection
        return (
            self.has_labels(profile)
            and (selection.since is None or selection.since <= profile.time)
            and (selection.until is None or profile.time < selection.until)
            and (not selection.profiles or profile.id in selection.profiles)
        )

    def counted(self, series, at):
        if not self.cumulative:
            return series[at]
        return increase(series[at], series[at - 1]) if at else replace(series[at], duration=None, kind="first")

    def rounds_alive(self):
        """For each series that has the labels, the rounds in which it ran. Counters show that it ran in between."""
        chosen = {key: each for key, each in self.series.items() if self.has_labels(each[0])}
        repeated = {service for (service, _), each in chosen.items() if each[1:]}
        if self.selection.profiles or self.stale or repeated != {service for service, _ in chosen}:
            raise Unclear
        gaps = [(a.time, b.time) for each in chosen.values() for a, b in zip(each, each[1:])]
        if self.cumulative and any(a < (self.selection.until or 0) <= b for a, b in gaps if b - a > ROUND):
            raise Unclear
        if self.cumulative:
            return {key: set(range(each[0].time, each[-1].time + 1, ROUND)) for key, each in chosen.items() if each[1:]}
        return {key: {profile.time for profile in each} for key, each in chosen.items()}

    def latest(self, profiles, in_step):
        """Those of the last round. An instance that has missed just that one still counts, unless one replaced it."""
        alive, found = self.rounds_alive(), []
        for service in {service for service, _ in alive}:
            own = {key: rounds for key, rounds in alive.items() if key[0] == service}
            moment = profiles[-1].time
            until = self.selection.until or 2**62
            newest = max((time for rounds in own.values() for time in rounds if time < until), default=0)
            moment = min(moment, newest) if not in_step and moment - newest < 86400 else moment
            ended = [key for key, rounds in own.items() if moment - ROUND in rounds and moment not in rounds]
            started = [key for key, rounds in own.items() if moment in rounds and moment - ROUND not in rounds]
            if 0 < len(started) < len(ended):
                raise Unclear
            for key in [key for key in own if moment in own[key]] + ([] if started else ended):
                found += [each for each in profiles if each.series == key][-1:] or [None]
        if None in found:
            raise Unclear
        return found

    def instance_weights(self, profiles, since, until):
        """Each profile's part in the average round."""
        alive = {key: {time for time in rounds if since <= time < until} for key, rounds in self.rounds_alive().items()}
        observed = len(set().union(*alive.values()))
        if {key for key in alive if alive[key]} != {each.series for each in profiles}:
            raise Unclear
        weights = {}
        for profile in profiles:
            pooled = [each for each in profiles if each.series == profile.series] if self.cumulative else [profile]
            rounds = len(alive[profile.series]) if self.cumulative else 1
            recorded = sum(each.duration if self.selection.rate else 1 for each in pooled)
            weights[profile] = Fraction(rounds, observed * recorded)
        return weights

    def weights(self, profiles, cohort=lambda profile: True, start=None, step=None):
        """What the values of each of the cohort's profiles are multiplied by, or None if that is unknown."""
        selection = self.selection
        if self.aggregate == "last" and profiles:
            profiles = self.latest(profiles, step)
        if selection.all_instances:
            since, until = selection.since or 0, selection.until or 2**62
            bounds = (max(since, start), min(until, start + step)) if step else (since, until)
            weights = self.instance_weights(profiles, *bounds) if profiles else {}
            return {profile: weight for profile, weight in weights.items() if cohort(profile)}
        profiles = list(filter(cohort, profiles))
        divisor = len(profiles) if self.aggregate == "mean" else 1
        if selection.rate or selection.per_work:
            amounts = [each.duration if selection.rate else each.work for each in profiles]
            if None in amounts:
                return None
            divisor = sum(amounts)
        return {profile: Fraction(1, divisor) for profile in profiles}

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


def tree_by_labels(answer, by):
    """With a mean or a rate, each node is divided by the profiles that have the labels on its path."""
    selection, nodes = answer.selection, tree(answer.samples(), by=by)
    if selection.all_instances or not (answer.aggregate == "mean" or selection.rate or selection.per_work):
        return nodes
    cohorts = {}
    for sample in answer.samples():
        path, labels = (), ()
        for key in by:
            labels += () if key in {"@stack", *SAMPLE_KEYS} else ((key, sample.labels[key]),)
            for name in route(sample, "function", [key], False, None):
                path += (name,)
                cohorts[path] = labels

    def factor(labels):
        def belongs(profile):
            return set(labels) <= {*profile.labels.items(), ("service", profile.service)}

        return max(answer.weights(answer.profiles, belongs).values()) / max(answer.weights(answer.profiles).values())

    factors = {labels: factor(labels) for labels in set(cohorts.values())}
    return {path: [value * factors[cohorts[path]] for value in sums] if path else sums for path, sums in nodes.items()}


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
    profiles = [profile for profile in answer.profiles if step_start(profile.time, step) == start]

    def belongs(profile):
        return all(holds(each, {**profile.labels, "service": profile.service}) for each in cohort)

    weights = answer.weights(profiles, belongs, start, step)
    if not weights:
        return None, None, sum(map(belongs, profiles)) if weights is None else 0
    samples = [sample for profile, weight in weights.items() for sample in answer.kept(profile, weight)]
    group = [sample for sample in samples if all(sample.labels.get(key, "") == labels[key] for key in labels)]
    chosen = [
        sample
        for sample in group
        if category in (None, sample.category)
        and (function is None or function in symbols(sample, "function")[-1 if own else 0 :])
    ]
    return total(chosen), total(group), len(weights)

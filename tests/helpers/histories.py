"""Seeded random histories of profiles, loaded into a warehouse, and random selections from them."""

import random
from fractions import Fraction

from oracle import CATEGORIES, ROUND, SAMPLE_KEYS, Answer, Profile, Selection, Unclear
from pprof_writer import pprof

HOUR, DAY = 3600, 86400
START = 1767571200  # a Monday's midnight, in January 2026

FILES = {
    "main": "app/main.go",
    "main.serve": "app/main.go",
    "main.parse": "app/parse.go",
    "main.parse.func1": "app/parse.go",
    "codec.Encode": "lib/codec.go",
    "codec.spin": "lib/codec.go",
    "time.Sleep": "go/time.go",
    "sync.(*Mutex).Lock": "go/mutex.go",
    "runtime.gcAssistAlloc": "go/runtime.go",
    "runtime.gopark": "go/runtime.go",
    "runtime.futex": "go/runtime.go",
    "read": "libc/read.c",
}
OWN_RULES = {"codec.Encode": ("encoding", "below"), "codec.spin": ("lock", "leaf")}
RULES = {
    "time.Sleep": ("sleep", "below"),
    "sync.(*Mutex).Lock": ("lock", "below"),
    "runtime.gcAssistAlloc": ("gc", "below"),
    "runtime.gopark": ("sleep", "fallback"),
    "runtime.futex": ("lock", "fallback"),
    "read": ("io", "leaf"),
    **OWN_RULES,
}
ALL_CATEGORIES = [*CATEGORIES, "encoding"]
PATTERNS = ["parse", "^main$", "codec|Sleep", r"runtime\.", "serve", "Lock|read"]
CONDITIONS = [
    ("version", "=", "v1"),
    ("version", "!=", "v2"),
    ("version", "=~", "v[12]"),
    ("version", "!~", "v"),
    ("instance", "=", "a"),
    ("instance", "=", ""),
    ("instance", "!~", "a|b"),
]
SAMPLE_CONDITIONS = [("tenant", "=", "x"), ("tenant", "!=", "x"), ("tenant", "=~", "x|y.*"), ("tenant", "=", "")]


def random_stacks(rng, with_lines):
    names, stacks = list(FILES), [()]
    while len(stacks) < 30:
        stack = rng.choice(stacks)
        stack = stack[: rng.randint(0, len(stack))]
        for _ in range(rng.randint(1, 4)):
            name = rng.choice(stack)[0] if stack and rng.random() < 0.2 else rng.choice(names)
            stack += ((name, FILES[name], rng.randint(0, 4)) if with_lines else (name, "", 0),)
        stacks.append(stack)
    return stacks if with_lines else stacks[1:]


class History:
    """`values` is "positive", "signed" or "fractional". A long one has enough profiles for every tier of summary."""

    def __init__(self, warehouse, seed, temporality, values, long, threads=2):
        self.warehouse, self.temporality, self.values = warehouse, temporality, values
        self.seed, self.long, self.threads = seed, long, threads
        self.detailed = values != "fractional"  # only collapsed stacks hold fractions, and they hold little else
        self.span = 35 * DAY if long else 2 * DAY
        rng = random.Random(seed)
        self.stacks = random_stacks(rng, self.detailed)
        self.profiles = []
        for service, labels, time in sorted(self.random_lives(rng), key=lambda each: each[2]):
            profile = Profile(service, labels, time, [], work=rng.choice([3, 50]))
            if temporality != "cumulative":
                profile.duration = rng.choice([10, 30]) if self.detailed else 10
            profile.samples = self.random_samples(rng, profile)
            self.profiles.append(profile)
        self.load(rng)

    def random_lives(self, rng):
        """Instances start, pause, get another version and end. Some are profiled only once."""
        for service, instance in ("api", "a"), ("api", "b"), ("api", None), ("web", "a"):
            time, end = START + ROUND * rng.choice([0, 0, 3]), START + self.span - ROUND * rng.choice([0, 0, 2, 5])
            while time < end:
                labels = {"version": f"v{1 + (time - START) * 3 // self.span}"}
                labels.update({"instance": instance} if instance else {})
                rounds = rng.randint(5, 30 if self.long else 8)
                yield from ((service, labels, time + ROUND * at) for at in range(rounds))
                time += ROUND * (rounds + rng.choice([0, 4, 60 if self.long else 6, 90 if self.long else 0]))
        for number in range(2):
            yield "api", {"version": "v2", "instance": f"once{number}"}, rng.randrange(START, START + self.span, ROUND)

    def random_value(self, rng):
        if self.values == "fractional":
            return Fraction(rng.randint(1, 9999), rng.choice([1, 10, 1000]))
        return rng.randint(1, 10**6) * (rng.choice([1, 1, -1]) if self.values == "signed" else 1)

    def random_samples(self, rng, profile):
        tenants = [{}, {}, {"tenant": "x"}, {"tenant": "y;z"}] if self.detailed else [{}]
        count = rng.randint(1, 5)
        samples = [(rng.choice(self.stacks), rng.choice(tenants), self.random_value(rng)) for _ in range(count)]
        earlier = [each for each in self.profiles if each.series == profile.series]
        # A series that restarts at every turn would be refused as several processes.
        if self.temporality == "cumulative" and earlier and (len(earlier) % 4 or rng.random() < 0.5):
            return earlier[-1].samples + samples[: rng.randint(0, 2)]
        return samples

    def content(self, profile):
        if not self.detailed:
            lines = [(";".join(frame[0] for frame in stack), float(value)) for stack, _, value in profile.samples]
            return "".join(f"{stack} {value}\n" for stack, value in lines)
        samples = [(list(stack), value, labels) for stack, labels, value in profile.samples]
        duration = (profile.duration or 0) * 10**9
        return pprof(samples, [("cost", "bytes")], time_ns=profile.time * 10**9, duration_ns=duration)

    def load(self, rng):
        """In several runs, each with profiles of all ages, and in no order within a run."""
        runs, by_name = {}, {}
        for number, profile in enumerate(rng.sample(self.profiles, len(self.profiles))):
            keys = ("service", *profile.labels)
            folder = f"run-{profile.work}-{len(keys)}-{rng.randrange(2)}"
            runs[folder] = profile.work, "/".join(f"{{{key}}}" for key in keys) + "/*"
            name = f"p{number:03}_{profile.time}.prof"
            by_name[name] = profile
            path = "/".join([folder, profile.service, *profile.labels.values(), name])
            self.warehouse.write(path, self.content(profile))
        options = ["--type", "cost", "--temporality", f"cost={self.temporality}", "--threads", self.threads]
        if not self.detailed:
            options += ["--sample-type", "cost", "--unit", "bytes"]
            options += ["--duration", "10s"] if self.temporality != "cumulative" else []
        for folder, (work, pattern) in runs.items():
            self.warehouse.run("ingest", *options, "--work", work, "--path-labels", pattern, folder)
        for number, source in self.warehouse.sql("SELECT id, source FROM profiles"):
            by_name[source.rsplit("/", 1)[1]].id = number
        for pattern, (category, scope) in OWN_RULES.items():
            self.warehouse.run("rules", "add", category, pattern, "--scope", scope)

    def random_time(self, rng):
        on_a_profile = rng.choice(self.profiles).time
        return rng.choice([on_a_profile, on_a_profile // DAY * DAY, START + rng.randrange(self.span)])

    def random_selection(self, rng, granularities):
        def sometimes(chance, *choices):
            return rng.choice(choices) if rng.random() < chance else None

        since, until = sorted([self.random_time(rng), self.random_time(rng)])
        conditions = CONDITIONS + (SAMPLE_CONDITIONS * 2 if self.detailed else [])
        selection = Selection(
            service=sometimes(0.6, "api", "api", "web"),
            since=sometimes(0.35, since),
            until=sometimes(0.35, until + (since == until)),
            where=rng.sample(conditions, rng.choice([0, 0, 0, 1, 1, 2])),
            profiles=[each.id for each in rng.sample(self.profiles, sometimes(0.08, 1, 5) or 0)],
            focus=sometimes(0.2, *PATTERNS),
            ignore=sometimes(0.2, *PATTERNS),
            hide=sometimes(0.25, *PATTERNS),
            granularity=rng.choice(granularities) if self.detailed else "function",
            leaf_only=rng.random() < 0.15,
        )
        weighing = sometimes(0.55, "sum", "mean", "last", "rate", "per_work", "all_instances", "all_rates")
        if weighing in ("sum", "mean", "last"):
            selection.aggregate = weighing
        elif weighing == "all_instances" or (weighing == "all_rates" and self.temporality == "gauge"):
            selection.aggregate, selection.all_instances = "mean", True
        elif weighing and self.temporality != "gauge":
            selection.per_work = weighing == "per_work"
            selection.rate = not selection.per_work
            selection.all_instances = weighing == "all_rates"
        if selection.all_instances:
            selection.step = sometimes(0.7, 6 * HOUR, DAY, 7 * DAY)
        if weighing in ("last", "all_instances", "all_rates"):
            edges = selection.since, selection.until
            selection.since, selection.until = (edge and edge + -edge % ROUND for edge in edges)
        return selection

    def answer(self, selection, history=False):
        return Answer(self.profiles, self.temporality, selection, RULES, history)

    def cases(self, name, count, granularities=("function",)):
        """Selections that pick some profiles and have known values, each with the oracle's samples."""
        rng = random.Random(f"{self.seed}{name}")
        while count:
            selection = self.random_selection(rng, granularities)
            answer = self.answer(selection)
            try:
                samples = answer.samples()
            except Unclear:
                continue
            # Where no sample has a key, nothing tells that it is a label of samples.
            own_keys = {key for each in answer.profiles for _, labels, value in each.samples if value for key in labels}
            known = all(key in own_keys for key, _, _ in selection.where if key in SAMPLE_KEYS)
            if answer.profiles and samples is not None and known:
                count -= 1
                yield rng, answer, samples


def arguments(selection):
    texts = {
        "service": selection.service,
        "from": selection.since,
        "to": selection.until,
        "focus": selection.focus,
        "ignore": selection.ignore,
        "hide": selection.hide,
        "granularity": selection.granularity,
        "aggregate": selection.aggregate,
        "step": selection.step,
        "profile": ",".join(map(str, selection.profiles)) or None,
    }
    flags = ["rate", "per_work", "all_instances", "leaf_only"]
    return [
        *(f"--{name}={text}" for name, text in texts.items() if text is not None),
        *(f"--where={''.join(condition)}" for condition in selection.where),
        *(f"--{flag.replace('_', '-')}" for flag in flags if getattr(selection, flag)),
    ]

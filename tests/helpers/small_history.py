"""A small warehouse for the tests of faults, and what to compare it by."""

import json
import random
import shutil
from collections import Counter, defaultdict

from pprof_writer import pprof

START = 1767571200 * 10**9
HOUR = 3600 * 10**9
INGEST = ["ingest", "--path-labels", "{service}/{pod}/*"]
METRICS = ["cpu:cpu", "alloc_space", "inuse_space"]


def write_history(warehouse, folder, hours, pods=("a", "b")):
    """Every other hour: CPU profiles with sample labels, and heap profiles (cumulative and gauge) of the first pod."""
    routes = random.Random(1)
    stacks = [
        [("main", "main.go", 1)]
        + [(f"f{routes.randrange(30)}", "work.go", routes.randrange(1, 9)) for _ in range(routes.randrange(1, 6))]
        for _ in range(80)
    ]
    for hour in hours[::2]:
        time_ns = START + hour * HOUR
        for pod in pods:
            pick = random.Random(f"{hour}{pod}")
            samples = [(stack, pick.randrange(1, 50), {"user": pick.choice("xy")}) for stack in pick.sample(stacks, 25)]
            samples = [(stack, [count, count * 10**7], labels) for stack, count, labels in samples]
            types = [("samples", "count"), ("cpu", "nanoseconds")]
            warehouse.write(f"{folder}/api/{pod}/cpu-{hour}.pb", pprof(samples, types, time_ns, 10**10))
        samples = [(stack, [(hour + 1) * (index + 1), hour % 7 + index]) for index, stack in enumerate(stacks[:10])]
        types = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
        warehouse.write(f"{folder}/api/{pods[0]}/heap-{hour}.pb", pprof(samples, types, time_ns))


def side_files(warehouse):
    return sorted(warehouse.folder.glob(warehouse.path.name + "-*"))


def reset(warehouse, source):
    """Puts a copy of the file `source` in its place, or with None, nothing."""
    for path in [warehouse.path, *side_files(warehouse)]:
        path.unlink(missing_ok=True)
    if source:
        shutil.copyfile(source, warehouse.path)


def whole_profiles(warehouse):
    """Each profile with all its samples, through the views, and without ids."""
    samples = defaultdict(list)
    columns = "profile_id, metric, folded, line, labels, value"
    query = f"""SELECT {columns} FROM samples JOIN stacks ON id = stack_id WHERE temporality <> 'cumulative'
                UNION ALL SELECT {columns} FROM snapshots JOIN stacks ON id = stack_id"""
    for profile, *sample in warehouse.sql(query):
        samples[profile].append(json.dumps(sample))
    rows = warehouse.sql("SELECT id, service, time_ns, labels, work, merged_count FROM profiles")
    return Counter((*row[1:], hash(tuple(sorted(samples[row[0]])))) for row in rows)


def answers(warehouse):
    """The hotspots of a metric of each temporality, which come from the summaries and the increases."""
    selects = [f"SELECT name, self, total FROM hotspots WHERE metric = '{metric}'" for metric in METRICS]
    return warehouse.run("sql", " UNION ALL ".join(selects), "--format", "csv").out

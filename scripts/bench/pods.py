"""Warehouses of many small profiles: 300 services of 40 pods, which get new names at each service's daily deploy."""

import random
import shutil
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

from harness import HERE, Bench, remove_warehouse
from measure import once

sys.path.append(str(HERE.parents[1] / "tests" / "helpers"))
import pprof_writer  # noqa: E402

write_pprof: Callable[..., bytes] = pprof_writer.pprof
write_number: Callable[[int, int], bytes] = pprof_writer.number

SERVICES, PODS = 300, 40
HOURS = range(0, 90, 10)  # in which each pod is profiled; at ten times the size, also in the nine hours after each
START, HOUR = 1767225600, 3600
VARIANTS = 16  # of each service's samples
TIME_FIELD = 9

# Copies each profile of a warehouse in format 1 to a later hour. Each table has one row for each, numbered from 1.
COPY = """
INSERT INTO source SELECT id + {ids}, randomblob(16), random(), reading, name || {hours}, random(), size, random(),
    randomblob(16), 0 FROM source WHERE id <= {count};
INSERT INTO profile SELECT id + {ids}, source_id + {ids}, part, service_id, label_set_id, time_ns + {ns}, duration_ns,
    work, sample_count, 1, NULL, NULL FROM profile WHERE id <= {count};
INSERT INTO vector SELECT id + {ids}, metric_id, decimals, total, keys_id FROM vector WHERE id <= {count};
INSERT INTO vector_summary SELECT vector_id + {ids}, entries FROM vector_summary WHERE vector_id <= {count};
INSERT INTO sample_group SELECT id + {ids}, vector_id + {ids}, label_set_id FROM sample_group WHERE id <= {count};
INSERT INTO sample SELECT id + ({ids} << 32), value FROM sample WHERE id < ({count} + 1) << 32;
INSERT INTO measurement SELECT service_id, metric_id, time_ns + {ns}, profile_id + {ids}, series_id, is_default,
    vector_id + {ids}, scale, NULL, NULL, 1, duration_ns, work, 0 FROM measurement WHERE profile_id <= {count};
"""
# Leaves all rollups for the next ingest to sum.
LIST_ROLLUPS = """
DELETE FROM period; DELETE FROM period_summary;
WITH tier(tier, ns) AS (VALUES (0, 86400000000000), (1, 86400000000000), (2, 16 * 86400000000000))
INSERT INTO period (service_id, metric_id, tier, start_ns, label_set_id, pending)
SELECT m.service_id, m.metric_id, tier, time_ns / ns * ns, iif(tier, -1, label_set_id), count(*)
FROM measurement AS m CROSS JOIN series ON series.id = series_id CROSS JOIN tier WHERE scale = 1 GROUP BY 1, 2, 3, 4, 5;
"""


@cache
def samples_of(service: int, variant: int) -> bytes:
    """A Go CPU profile of 8 of the service's 40 stacks."""
    code, rng = random.Random(service), random.Random(service * VARIANTS + variant)
    stacks = [
        ["runtime.main", *(f"pkg{code.randrange(12)}.Step{level}x{code.randrange(3)}" for level in range(4))]
        for _ in range(40)
    ]
    counts = [(stack, rng.randrange(1, 50)) for stack in rng.sample(stacks, 8)]
    return write_pprof(
        [([(name, name.split(".")[0] + ".go", len(name)) for name in stack], [n, n * 10**7]) for stack, n in counts],
        types=[("samples", "count"), ("cpu", "nanoseconds")],
        duration_ns=10**10,
        period=("cpu", "nanoseconds", 10**7),
    )


def profile(service: int, pod: int, hour: int) -> tuple[dict[str, str], bytes]:
    """Its service and labels, and its file. A service's pods are profiled in turn, spread over the hour."""
    deploy = (hour + service) // 24
    name = f"service{service}-{(service * 7919 + deploy * 104729) % 65521:04x}-{(pod * 40503 + deploy) % 65521:04x}"
    time_ns = (START + hour * HOUR + pod * HOUR // PODS) * 10**9 + service * 10**8
    labels = {"service": f"service{service}", "version": f"v{deploy}", "pod": name}
    return labels, samples_of(service, (pod * 7 + hour) % VARIANTS) + write_number(TIME_FIELD, time_ns)


def ingest_hours(bench: Bench, warehouse: Path) -> None:
    for hour in HOURS:
        folder = bench.scratch("pods")
        for service in range(SERVICES):
            for pod in range(PODS):
                labels, content = profile(service, pod, hour)
                file = folder / labels["service"] / labels["version"] / f"{labels['pod']}.h{hour}.pb"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        once(bench.released(warehouse, "ingest", "--path-labels", "{service}/{version}/{pod}.h*.pb", folder))
        shutil.rmtree(folder)


def fill_hours(bench: Bench, warehouse: Path) -> None:
    """Copying rows takes a fraction of the time that a million files would."""
    shutil.copy(release_warehouse(bench, 1), warehouse)
    count = len(HOURS) * SERVICES * PODS
    copies = (COPY.format(count=count, ids=n * count, hours=n, ns=n * HOUR * 10**9) for n in range(1, HOURS.step))
    with closing(sqlite3.connect(warehouse)) as connection:
        connection.executescript(f"PRAGMA cache_size = -1000000; BEGIN; {''.join(copies)} {LIST_ROLLUPS} COMMIT")
    labels, content = profile(0, 0, HOURS.stop)
    last = bench.scratch("pods") / "last.pb"
    last.write_bytes(content)
    once(bench.released(warehouse, "ingest", "--service", labels["service"], last))


def release_warehouse(bench: Bench, size: int) -> Path:
    """Release 1.0's warehouse of size 1 or 10, which have the same series. It is made once, and kept."""
    warehouse = bench.folder / f"pods{size}-1.0.db"
    if not warehouse.exists():
        print(f"Making {size * len(HOURS) * SERVICES * PODS:,} small profiles, which takes a minute or two", flush=True)
        unfinished = remove_warehouse(warehouse.with_suffix(".part"))
        (ingest_hours if size == 1 else fill_hours)(bench, unfinished)
        unfinished.rename(warehouse)
    return warehouse


def warehouse(bench: Bench, size: int) -> Path:
    """The same, migrated. It is kept until the program changes."""
    migrated = bench.folder / f"pods{size}.db"
    if not migrated.exists() or migrated.stat().st_mtime < bench.program.stat().st_mtime:
        unfinished = remove_warehouse(migrated.with_suffix(".part"))
        shutil.copy(release_warehouse(bench, size), unfinished)
        print(f"{migrated.name} migrates in {once(bench.profdb(unfinished, 'ls', '--limit', '1'))}", flush=True)
        unfinished.rename(remove_warehouse(migrated))
    return migrated

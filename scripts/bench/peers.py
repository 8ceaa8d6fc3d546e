"""The programs that profdb is measured against, and checks that they give the same answers."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from measure import Command, once

Hotspots = dict[str, tuple[int, int]]

# The rows come from the warehouse's plain tables, and so owe nothing to its summaries.
EXTRACTS = {
    "samples": """
        SELECT service.name AS service, m.time_ns, stack.path_id AS stack, sample.value * m.scale AS value
        FROM measurement AS m JOIN service ON service.id = m.service_id
        CROSS JOIN vector_sample AS sample ON sample.vector_id = m.vector_id
        CROSS JOIN stack ON stack.id = sample.stack_id WHERE m.is_default""",
    "paths": "SELECT path.id, parent_id, name FROM path JOIN function ON function.id = function_id",
}
PREPARE = """
    CREATE TEMP TABLE paths AS FROM '{folder}/paths.csv';
    CREATE TABLE names AS SELECT row_number() OVER ()::INTEGER AS id, name FROM (SELECT DISTINCT name FROM paths);
    CREATE TEMP TABLE nodes AS SELECT paths.id, parent_id, names.id AS leaf FROM paths JOIN names USING (name);
    CREATE TABLE samples AS SELECT service, time_ns, stack::INTEGER AS stack, sum(value)::BIGINT AS value
        FROM '{folder}/samples.csv' GROUP BY ALL ORDER BY service, time_ns, stack;
    CREATE TABLE stacks AS WITH RECURSIVE down AS (
            SELECT id, leaf, [leaf] AS functions FROM nodes WHERE parent_id = 0 UNION ALL
            SELECT nodes.id, nodes.leaf, list_append(functions, nodes.leaf) FROM down JOIN nodes ON parent_id = down.id)
        SELECT id::INTEGER AS id, leaf, list_distinct(functions) AS functions FROM down
        WHERE id IN (SELECT stack FROM samples) ORDER BY id;
"""
HOTSPOTS = """
    WITH sums AS (SELECT stack, sum(value)::BIGINT AS value FROM samples WHERE service = '{service}' GROUP BY stack),
    calls AS (SELECT unnest(functions) AS id, leaf, value FROM sums JOIN stacks ON stacks.id = stack),
    top AS (SELECT id, sum(if(id = leaf, value, 0))::BIGINT AS self, sum(value)::BIGINT AS total FROM calls GROUP BY id)
    SELECT name, self, total FROM top JOIN names USING (id) ORDER BY self DESC LIMIT 20
"""


def pprof(files: Sequence[Path], *flags: str) -> Command:
    return ["go", "tool", "pprof", "-symbolize=none", "-top", "-unit=ms", *flags, *files]


def pprof_hotspots(output: str) -> Hotspots:
    rows = re.findall(
        r"^ *(\d+)(?:ms)? +\S+% +\S+% +(\d+)(?:ms)? +\S+% +(.+?)(?: \((?:partial-)?inline\))?$", output, re.M
    )
    return {name: (int(own) * 10**6, int(total) * 10**6) for own, total, name in rows}


def duckdb(program: str, warehouse: Path, folder: Path, service: str) -> Command:
    """Prepares tables in DuckDB's favour, and gives the command that asks them for the hotspots."""
    database = folder / "peer.duckdb"
    database.unlink(missing_ok=True)
    for name, query in EXTRACTS.items():
        once(["sqlite3", "-csv", "-header", warehouse, f".output '{folder}/{name}.csv'", query])
    once([program, database, PREPARE.format(folder=folder)])
    for name in EXTRACTS:
        (folder / f"{name}.csv").unlink()
    return [program, "-readonly", "-json", database, HOTSPOTS.format(service=service)]


def json_hotspots(output: str) -> Hotspots:
    parsed = json.loads(output)
    return {
        row["name"]: (row["self"], row["total"]) for row in (parsed["rows"] if isinstance(parsed, dict) else parsed)
    }


def require_agreement(peer: str, theirs: Hotspots, ours: Hotspots) -> None:
    differing = [name for name in theirs if theirs[name] != ours.get(name)]
    if differing or not theirs:
        sys.exit(f"{peer} and profdb disagree: {[(name, theirs[name], ours.get(name)) for name in differing[:5]]}")
    print(f"  {peer} agrees on all {len(theirs)} functions that it lists", flush=True)


def same_rows(ours: str, theirs: str) -> bool:
    """In the keys that release 1.0 has."""
    new, old = (json.loads(text)["rows"] for text in (ours, theirs))
    return len(new) == len(old) and all(row | known == row for row, known in zip(new, old))

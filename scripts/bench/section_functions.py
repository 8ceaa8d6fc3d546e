"""What the sums by function speed up: `top` and `timeline` against release 1.0, and stock SQL against recursion."""

import sys
from pathlib import Path

from harness import SERVICE, Bench
from measure import in_turns, once, show
from peers import same_rows

METRIC, FUNCTION = "cpu:cpu:nanoseconds", "runtime.mallocgc"
WANTED = f"service = '{SERVICE}' AND metric = '{METRIC}'"
# Each question as a SELECT on function_totals, and as a recursive query on the views of release 1.0.
QUESTIONS = {
    "a week's total by function": (
        f"""SELECT function, sum(total) FROM function_totals WHERE {WANTED} AND day >= '2026-01-24'
            AND function IS NOT NULL GROUP BY function ORDER BY function""",
        f"""WITH RECURSIVE sums AS (
                SELECT stack_id, sum(value) AS value FROM profiles JOIN samples ON profile_id = id
                WHERE {WANTED} AND time >= '2026-01-24' GROUP BY stack_id),
            up(leaf, value, id, function) AS (
                SELECT stack_id, value, stack_id, NULL FROM sums UNION ALL
                SELECT leaf, value, parent_id, stacks.function FROM up JOIN stacks USING (id))
            SELECT function, sum(value) FROM (SELECT DISTINCT leaf, value, function FROM up)
            WHERE function IS NOT NULL GROUP BY function ORDER BY function""",
    ),
    "a function's share by version": (
        f"""SELECT labels ->> 'version' AS version, sum(total) FILTER (WHERE function = '{FUNCTION}'), sum(self)
            FROM function_totals WHERE {WANTED} GROUP BY version ORDER BY version""",
        f"""WITH RECURSIVE sums AS MATERIALIZED (
                SELECT p.labels ->> 'version' AS version, stack_id, sum(value) AS value
                FROM profiles AS p JOIN samples ON profile_id = id WHERE {WANTED} GROUP BY version, stack_id),
            up(leaf, id, function) AS (
                SELECT DISTINCT stack_id, stack_id, NULL FROM sums UNION ALL
                SELECT leaf, parent_id, stacks.function FROM up JOIN stacks USING (id)
                WHERE up.function IS NOT '{FUNCTION}')
            SELECT version, sum(value) FILTER (WHERE stack_id IN (SELECT leaf FROM up WHERE function = '{FUNCTION}')),
                sum(value)
            FROM sums GROUP BY version ORDER BY version""",
    ),
}


def compare_commands(bench: Bench, name: str, ours: Path, theirs: Path) -> None:
    commands = [
        (4, ["top"]),
        (1, ["top", "--format", "json"]),
        (1, ["timeline", "--step", "1d", "--top", "10", "--format", "json"]),
    ]
    for least, command in commands:
        arguments = [*command, "--service", SERVICE]
        new, old = in_turns(bench.profdb(ours, *arguments), bench.released(theirs, *arguments), rounds=9)
        if "json" in command and not same_rows(new.output, old.output):
            sys.exit(f"{command[0]} differs from release 1.0's")
        what = f"{name}: {command[0]}{' as JSON' if 'json' in command else ''}, against release 1.0"
        show(what, old.seconds / new.seconds, "x", f"{new}; {old}", least=least)


def compare_sql(name: str, ours: Path, theirs: Path) -> None:
    for question, (plain, recursive) in QUESTIONS.items():
        (new,) = in_turns(["sqlite3", "-readonly", ours, plain], rounds=3)
        old = once(["sqlite3", "-readonly", theirs, recursive])
        if new.output != old.output or not new.output:
            sys.exit(f"function_totals and the recursive query disagree on {question}")
        show(f"{name}: sqlite3, {question}", old.seconds / new.seconds, "x", f"{new}; recursive {old}", least=50)


def run(bench: Bench) -> None:
    compare_commands(bench, "fleet", bench.warehouse, bench.release_warehouse)
    compare_sql("fleet", bench.warehouse, bench.release_warehouse)

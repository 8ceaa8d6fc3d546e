"""Stored samples with their frames and labels, read from the warehouse's public views."""

import json
from collections import Counter, namedtuple

Frame = namedtuple("Frame", "function raw_name file line module inlined")


def totals(warehouse):
    """Each metric's total over all profiles."""
    return dict(warehouse.sql("SELECT metric, sum(total) FROM profile_totals GROUP BY metric"))


def samples(warehouse, metric):
    """A list of (frames from the root, labels, value)."""
    columns = ", ".join(Frame._fields)
    frames = {row[0]: Frame(*row[1:]) for row in warehouse.sql(f"SELECT id, {columns} FROM frames")}
    nodes = {row[0]: row[1:] for row in warehouse.sql("SELECT id, parent_id, frame_id FROM stacks")}
    found = []
    for node, labels, value in warehouse.sql("SELECT stack_id, labels, value FROM samples WHERE metric = ?", metric):
        stack = []
        while node in nodes and nodes[node][1] in frames:
            stack.append(frames[nodes[node][1]])
            node = nodes[node][0]
        found.append((tuple(reversed(stack)), json.loads(labels or "{}"), value))
    return found


def sums(warehouse, metric, key):
    """The metric's values added up by key(frames, labels)."""
    added = Counter()
    for stack, labels, value in samples(warehouse, metric):
        added[key(stack, labels)] += value
    return dict(added)

"""Naive readings of the JSON formats, which give each stack's value, and writers of traces."""

import json
import re
from collections import Counter, namedtuple
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import unquote

Span = namedtuple("Span", "id parent name start end service attributes", defaults=("shop", {}))


def loads(text):
    return json.loads(text, parse_float=Decimal)


def whole(number):
    return int(Decimal(number).to_integral_value(ROUND_HALF_UP))


def totals(warehouse):
    return dict(warehouse.sql("SELECT metric, sum(total) FROM profile_totals GROUP BY metric"))


def as_written(warehouse, metric="%"):
    """Each stack's value, with the paths as the file has them and no columns, as the readings below name frames."""
    warehouse.run("names", "keep", "--paths", ".")
    values = Counter()
    for stack, value in warehouse.folded(metric).items():
        values[re.sub(r"(\(anonymous\) \([^;]*:\d+):\d+\)", r"\1)", stack)] += value
    return values


def v8_name(call, first_line=1):
    name, file = call["functionName"], re.sub("^file://(/(?=.:))?", "", unquote(call.get("url", "")))
    line = call.get("lineNumber", -1) + first_line
    if not name:
        return "(anonymous)" + (f" ({file}:{line})" if file and line > 0 else f" ({file})" if file else "")
    return f"{name} ({file})" if file else name


def v8_tree(node, path=()):
    """Each node of a nested profile, with its stack."""
    name = v8_name(node["callFrame"]) if "callFrame" in node else v8_name(node, 0)
    path += () if name == "(root)" else (name,)
    yield node, ";".join(path)
    for child in node.get("children", []):
        yield from v8_tree(child, path)


def v8_heap(profile):
    sizes = Counter()
    for node, stack in v8_tree(profile["head"]):
        sizes[stack] += node["selfSize"]
    return +sizes


def v8_stacks(nodes):
    by_id = {node["id"]: node for node in nodes}
    parents = {child: node["id"] for node in nodes for child in node.get("children", [])}
    parents.update({node["id"]: node["parent"] for node in nodes if "parent" in node})

    def path(at):
        if at not in by_id:
            return [] if at is None else ["(lost frames)"]
        name = v8_name(by_id[at]["callFrame"])
        return path(parents.get(at)) + [name] * (name != "(root)")

    return {at: ";".join(path(at)) for at in by_id}


def v8_cpu(profile):
    """The count and the nanoseconds of each busy stack, and the idle nanoseconds."""
    if "head" in profile:
        stacks = {node["id"]: stack for node, stack in v8_tree(profile["head"])}
        times = [time * 1000 for time in profile["timestamps"]]
    else:
        stacks, times = v8_stacks(profile["nodes"]), [0]
        for gap in profile["timeDeltas"]:
            times.append(times[-1] + whole(gap * 1000))
        del times[0]
    samples = sorted(zip(times, profile["samples"]), key=lambda sample: sample[0])
    ends = [time for time, _ in samples[1:]] + [samples[-1][0] + (samples[-1][0] - samples[0][0]) // (len(samples) - 1)]
    counts, cpu, idle = Counter(), Counter(), 0
    for (time, node), end in zip(samples, ends):
        stack = stacks.get(node, "(lost frames)")
        if stack == "(idle)":
            idle += end - time
        else:
            counts[stack] += 1
            cpu[stack] += end - time
    return counts, +cpu, idle


def speedscope(file):
    frames = [f"{f['name']} ({f['file']})" if f.get("file") else f["name"] for f in file["shared"]["frames"]]
    values = Counter()
    for profile in file["profiles"]:
        factor = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3}.get(profile["unit"], 1)
        weighted, stack = list(zip(profile.get("samples", []), profile.get("weights", []))), []
        events = profile.get("events", [])
        for event, following in zip(events, events[1:]):
            stack = stack + [event["frame"]] if event["type"] == "O" else stack[:-1]
            weighted += [(stack, following["at"] - event["at"])] * bool(stack)
        for stack, weight in weighted:
            values[";".join(frames[index] for index in stack)] += whole(weight * factor)
    return +values


def span_stacks(spans):
    """Each span's stack, by its position."""
    by_id = {span.id: span for span in reversed(spans)}

    def path(span):
        return (path(by_id[span.parent]) + ";" if span.parent in by_id else "") + span.name

    return [path(span) for span in spans]


def span_times(spans):
    """Each stack's own time and count, by testing each stretch between two ends against every child."""
    first = {span.id: index for index, span in reversed(list(enumerate(spans)))}
    own, counts = Counter(), Counter()
    for index, (span, stack) in enumerate(zip(spans, span_stacks(spans))):
        children = [child for child in spans if first.get(child.parent) == index]
        edges = sorted({time for s in children + [span] for time in (s.start, s.end) if span.start <= time <= span.end})
        for start, end in zip(edges, edges[1:]):
            if not any(child.start <= start and end <= child.end for child in children):
                own[stack] += end - start
        counts[stack] += 1
    return own, counts


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    kind = {int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]
    return {kind: str(value) if kind == "intValue" else value}


def otlp(spans):
    def resource(span):
        body = {
            "traceId": "ab" * 16,
            "spanId": f"{span.id:016x}",
            "parentSpanId": f"{span.parent:016X}" if span.parent else "",
            "name": span.name,
            "startTimeUnixNano": str(span.start),
            "endTimeUnixNano": span.end,
            "attributes": [{"key": key, "value": any_value(value)} for key, value in span.attributes.items()],
        }
        service = {"key": "service.name", "value": any_value(span.service)}
        return {"scopeSpans": [{"spans": [body]}], "resource": {"attributes": [service]}}

    return json.dumps({"resourceSpans": [resource(span) for span in spans]})


def jaeger(spans):
    """The times must be whole microseconds."""
    bodies = [
        {
            "traceID": "ab",
            "spanID": f"{span.id:x}",
            "references": [{"refType": "CHILD_OF", "traceID": "00ab", "spanID": f"{span.parent or 0:016x}"}],
            "operationName": span.name,
            "startTime": span.start // 1000,
            "duration": (span.end - span.start) // 1000,
            "processID": "p-" + span.service,
            "tags": [{"key": key, "value": json.dumps(value) if isinstance(value, list) else value}
                     for key, value in span.attributes.items()],
        }
        for span in spans
    ]
    processes = {"p-" + span.service: {"serviceName": span.service} for span in spans}
    return json.dumps({"data": [{"traceID": "ab", "spans": bodies, "processes": processes}], "errors": None})

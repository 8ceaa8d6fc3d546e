"""Writes OTLP profiles for tests, in the layouts of several releases, with no code in common with the program.

A message is built in the shape of its JSON encoding, from which `binary` writes protobuf.
"""

import struct

from pprof_writer import block, number, varint

START_NS = 1_767_225_600 * 10**9
SECOND = 10**9
CPU = {"kind": ("samples", "count"), "period": ("cpu", "nanoseconds", 50_000_000)}
TABLES = ["mapping", "location", "function", "link", "string", "attribute", "stack"]


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    key = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {key: str(value) if key == "intValue" else value}


class Message:
    def __init__(self):
        self.tables = {f"{name}Table": ["" if name == "string" else {}] for name in TABLES}
        self.resources = []

    def index(self, table, entry):
        entries = self.tables[f"{table}Table"]
        if entry not in entries:
            entries.append(entry)
        return entries.index(entry)

    def attributes(self, pairs):
        entries = ({"keyStrindex": self.index("string", key), "value": any_value(pairs[key])} for key in pairs)
        return [self.index("attribute", entry) for entry in entries]

    def location(self, frame):
        """A name, or a dict that may have `lines` of (name, file, line), `kind`, `address` and `mapping`."""
        frame = {"lines": [(frame, "", 0)]} if isinstance(frame, str) else frame
        entry = {"address": str(frame.get("address", 0)), "lines": []}
        for name, file, line in frame.get("lines", ()):
            function = {"nameStrindex": self.index("string", name), "filenameStrindex": self.index("string", file)}
            entry["lines"].append({"functionIndex": self.index("function", function), "line": str(line)})
        if "mapping" in frame:
            path, start, offset, build_ids = frame["mapping"]
            ids = self.attributes({f"process.executable.build_id.{kind}": build_ids[kind] for kind in build_ids})
            mapping = {"memoryStart": str(start), "fileOffset": str(offset), "attributeIndices": ids}
            entry["mappingIndex"] = self.index("mapping", {**mapping, "filenameStrindex": self.index("string", path)})
        if "kind" in frame:
            entry["attributeIndices"] = self.attributes({"profile.frame.type": frame["kind"]})
        return self.index("location", entry)

    def sample(self, stack, values=(), times=(), attributes=(), span=None):
        """The stack is root first, and may be names joined by `;`. Times are seconds from START_NS."""
        frames = stack.split(";") if isinstance(stack, str) else stack
        entry = {
            "stackIndex": self.index("stack", {"locationIndices": [self.location(frame) for frame in frames[::-1]]}),
            "attributeIndices": self.attributes(attributes),
            "values": [str(value) for value in values],
            "timestampsUnixNano": [str(START_NS + round(time * SECOND)) for time in times],
            "linkIndex": self.index("link", {"spanId": f"{span:016x}"}) if span else 0,
        }
        return {key: value for key, value in entry.items() if value}

    def profile(self, samples, kind=("cpu", "nanoseconds"), period=None, start=0, seconds=5):
        def value_type(name, unit):
            return {"typeStrindex": self.index("string", name), "unitStrindex": self.index("string", unit)}

        entry = {"sampleType": value_type(*kind), "samples": samples, "durationNano": str(round(seconds * SECOND))}
        entry["timeUnixNano"] = str(START_NS + round(start * SECOND))
        return entry | ({"periodType": value_type(*period[:2]), "period": str(period[2])} if period else {})

    def resource(self, attributes, *profiles):
        pairs = [{"key": key, "value": any_value(value)} for key, value in attributes.items()]
        self.resources.append({"resource": {"attributes": pairs}, "scopeProfiles": [{"profiles": list(profiles)}]})
        return self

    def json(self):
        return {"resourceProfiles": self.resources, "dictionary": self.tables}

    def binary(self, release="1.10", backwards=False, packed=True):
        """With `backwards`, each message has its last field first, as the Collector wrote them for a time."""
        return encode(self.json(), schema_of(release), backwards, packed)


def schema_of(release):
    """Each key's field number and, if it is no varint, its type."""
    value = {"stringValue": (1, str), "boolValue": 2, "intValue": 3, "doubleValue": (4, "<d"), "stringValueStrindex": 8}
    value["arrayValue"] = (5, {"values": (1, value)})
    order = ["attributeIndices", "linkIndex"]
    order.insert(2 if release == "1.10" else 0, "values")
    sample = {"stackIndex": 1, **{key: 2 + at for at, key in enumerate(order)}, "timestampsUnixNano": (5, "<Q")}
    value_type = {"typeStrindex": 1, "unitStrindex": 2, "aggregationTemporality": 3}
    profile = {"sampleType": (1, value_type), "samples": (2, sample), "timeUnixNano": (3, "<Q"), "durationNano": 4}
    profile |= {"periodType": (5, value_type), "period": 6, "attributeIndices": 12 if release == "1.8" else 11}
    resource = {"attributes": (1, {"key": (1, str), "value": (2, value), "keyStrindex": 3})}
    line = {"functionIndex": 1, "line": 2}
    dictionary = {
        "mappingTable": (1, {"memoryStart": 1, "fileOffset": 3, "filenameStrindex": 4, "attributeIndices": 5}),
        "locationTable": (2, {"mappingIndex": 1, "address": 2, "lines": (3, line), "attributeIndices": 4}),
        "functionTable": (3, {"nameStrindex": 1, "filenameStrindex": 3}),
        "linkTable": (4, {"spanId": (2, bytes)}),
        "stringTable": (5, str),
        "attributeTable": (6, {"keyStrindex": 1, "value": (2, value)}),
        "stackTable": (7, {"locationIndices": 1}),
    }
    resources = {"resource": (1, resource), "scopeProfiles": (2, {"profiles": (2, profile)})}
    return {"resourceProfiles": (1, resources), "dictionary": (2, dictionary)}


def encode(message, schema, backwards, packed):
    fields = []
    for key, given in message.items():
        field, kind = schema[key] if isinstance(schema[key], tuple) else (schema[key], None)
        items = given if isinstance(given, list) else [given]
        if isinstance(kind, dict):
            parts = [block(field, encode(item, kind, backwards, packed)) for item in items]
        elif kind in (str, bytes):
            parts = [block(field, item.encode() if kind is str else bytes.fromhex(item)) for item in items]
        else:
            numbers = [item if kind == "<d" else int(item) for item in items]
            raw = [struct.pack(kind, each) if kind else varint(each) for each in numbers]
            if isinstance(given, list) and packed:
                parts = [block(field, b"".join(raw))] * bool(raw)
            else:
                parts = [varint(field << 3 | 1) + each for each in raw] if kind else [number(field, n) for n in numbers]
        fields.append((field, b"".join(parts)))
    return b"".join(encoded for _, encoded in sorted(fields, reverse=backwards))


def framed(*messages):
    """As the Collector's file exporter writes them."""
    return b"".join(struct.pack(">I", len(message)) + message for message in messages)


def host_report(start=0):
    """A report in the shape of the eBPF profiler's: 350 ms of CPU time and 12 µs off the CPU, in two processes."""
    message = Message()
    libc = "libc.so.6", 0x8000, 0x7000, {"htlhash": "ff", "gnu": "ab12"}
    native = {"address": 0x8123, "kind": "native", "mapping": libc}
    kernel = {"lines": [("schedule", "", 0)], "kind": "kernel", "mapping": ("vmlinux", 0, 0, {"gnu": "cd34"})}
    python = {"lines": [("handle", "app.py", 7)], "kind": "cpython"}
    inlined = {"lines": [("inner", "main.go", 20), ("outer", "main.go", 10)], "kind": "go"}
    for pid, name, stack, count in (41, "python3", [native, python], 3), (42, "shop", [inlined, kernel], 4):
        thread = {"thread.name": name, "thread.id": pid + 100, "cpu.logical_number": pid % 2}
        times = [start + 1 + tick / 20 for tick in range(count)]
        profiles = [message.profile([message.sample(stack, (), times, thread, span=pid)], start=start, **CPU)]
        if name == "shop":
            waits = message.sample(stack, [5000, 7000], times[:2], thread)
            profiles.append(message.profile([waits], ("off_cpu", "nanoseconds"), start=start))
        process = {"process.pid": pid, "process.executable.name": name, "container.id": f"c{pid}", "host.name": "alpha"}
        message.resource(process, *profiles)
    return message

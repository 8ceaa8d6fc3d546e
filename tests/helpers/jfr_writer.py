"""Writes small JFR chunks, for what the JDK cannot record: async-profiler's events, other layouts and damage."""

import struct

START_NS = 1_767_621_600 * 10**9
# A field is NAME:TYPE, with * for a reference to a constant and [] for an array.
TYPES = {
    "boolean": "",
    "int": "",
    "long": "",
    "double": "",
    "java.lang.String": "",
    "Symbol": "string:java.lang.String",
    "Class": "name:Symbol*",
    "Thread": "osName:java.lang.String javaName:java.lang.String javaThreadId:long virtual:boolean",
    "Method": "type:Class* name:Symbol*",
    "FrameType": "description:java.lang.String",
    "State": "name:java.lang.String",
    "Frame": "method:Method* lineNumber:int type:FrameType*",
    "Trace": "truncated:boolean frames:Frame[]",
    "jdk.ActiveSetting": "startTime:long id:long name:java.lang.String value:java.lang.String",
    "jdk.ExecutionSample": "startTime:long sampledThread:Thread* stackTrace:Trace* state:State*",
    "jdk.JavaMonitorEnter": "startTime:long duration:long eventThread:Thread* stackTrace:Trace* monitorClass:Class*",
    "jdk.ObjectAllocationInNewTLAB": (
        "startTime:long stackTrace:Trace* objectClass:Class* allocationSize:long tlabSize:long"
    ),
}
ASYNC_PROFILER = {"profiler.WallClockSample": "startTime:long sampledThread:Thread* stackTrace:Trace* samples:int"}


def varint(number):
    number, out = number % 2**64, b""
    while number >= 0x80 and len(out) < 8:
        number, out = number >> 7, out + bytes([number & 0x7F | 0x80])
    return out + bytes([number])


def string(text):
    return b"\3" + varint(len(text.encode())) + text.encode()


def record(type_id, body):
    """Its size takes four bytes, padded as the JDK pads it."""
    body = varint(type_id) + body
    size = len(body) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21]) + body


def trace(*frames, truncated=False):
    """Frames from the root, each (class, method, line, frame type)."""
    items = [
        {"method": {"type": {"name": owner}, "name": method}, "lineNumber": line, "type": kind}
        for owner, method, line, kind in reversed(frames)
    ]
    return {"truncated": truncated, "frames": items}


class Chunk:
    def __init__(self, types=None, first_id=10, start_ns=START_NS, seconds=10, ticks_per_second=10**9):
        self.types = {
            name: [field.split(":") for field in fields.split()] for name, fields in {**TYPES, **(types or {})}.items()
        }
        self.ids = {name: first_id + index for index, name in enumerate(self.types)}
        self.clock = start_ns, seconds * 10**9, 0, ticks_per_second
        self.pools, self.events = {}, b""

    def value(self, kind, value):
        if kind.endswith("[]"):
            return varint(len(value or ())) + b"".join(self.value(kind[:-2], item) for item in value or ())
        if kind.endswith("*"):
            if value is None:
                return varint(0)
            encoded, pool = self.value(kind[:-1], value), self.pools.setdefault(kind[:-1], {})
            # Keys need all nine bytes of a varint.
            return varint(pool.setdefault(encoded, 2**63 + len(pool)))
        if kind == "java.lang.String":
            return b"\0" if value is None else string(value)
        if kind in ("boolean", "int", "long", "double"):
            return struct.pack(">d", value or 0) if kind == "double" else varint(int(value or 0))
        members = value if isinstance(value, dict) else {self.types[kind][0][0]: value}
        return b"".join(self.value(member_kind, members.get(name)) for name, member_kind in self.types[kind])

    def add(self, kind, **fields):
        self.events += record(self.ids[kind], self.value(kind, fields))
        return self

    def settings(self, about="jdk.ExecutionSample", at=0, **values):
        for name, value in values.items():
            self.add("jdk.ActiveSetting", startTime=at, id=self.ids[about], name=name, value=str(value))
        return self

    def metadata(self):
        words = {}

        def element(tag, attributes, children=()):
            head = [tag, *(str(word) for pair in attributes.items() for word in pair)]
            tag, *pairs = (varint(words.setdefault(word, len(words))) for word in head)
            return tag + varint(len(attributes)) + b"".join(pairs) + varint(len(children)) + b"".join(children)

        def field(name, kind):
            marks = {"constantPool": "true"} if "*" in kind else {"dimension": 1} if "[]" in kind else {}
            return element("field", {"name": name, "class": self.ids[kind.rstrip("*[]")], **marks})

        classes = [
            element("class", {"name": name, "id": self.ids[name]}, [field(*each) for each in fields])
            for name, fields in self.types.items()
        ]
        tree = element("root", {}, [element("metadata", {}, classes)])
        return record(0, bytes(3) + varint(len(words)) + b"".join(map(string, words)) + tree)

    def __bytes__(self):
        pools = varint(len(self.pools))
        for kind, pool in self.pools.items():
            pools += (
                varint(self.ids[kind]) + varint(len(pool)) + b"".join(varint(key) + item for item, key in pool.items())
            )
        constants, metadata = record(1, bytes(4) + pools), self.metadata()
        constants_at = 68 + len(self.events)
        metadata_at = constants_at + len(constants)
        header = struct.pack(
            ">HHqqqqqqqI", 2, 0, metadata_at + len(metadata), constants_at, metadata_at, *self.clock, 1
        )
        return b"FLR\0" + header + self.events + constants + metadata

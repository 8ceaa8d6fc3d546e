"""Writes small pprof files for tests, with no code in common with the program."""


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def block(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


def pprof(samples, types=(("cpu", "nanoseconds"),), time_ns=0, duration_ns=0, default=None, period=None):
    """Each sample is (stack, values) or (stack, values, labels).

    A stack is a list of frames, root first, or their names joined by `;`. A frame is a name or (name, file, line).
    `period` is (type, unit, value), and comes first in the file, as Go's runtime writes it.
    """
    strings, functions, locations = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(field, name, unit):
        return block(field, number(1, string(name)) + number(2, string(unit)))

    out = [value_type(11, *period[:2]), number(12, period[2])] if period else []
    out += [value_type(1, name, unit) for name, unit in types]
    for stack, values, *labels in samples:
        frames = stack.split(";") if isinstance(stack, str) else stack
        frames = [frame if isinstance(frame, tuple) else (frame, "", 0) for frame in frames]
        body = block(1, b"".join(varint(locations.setdefault(frame, len(locations) + 1)) for frame in frames[::-1]))
        body += block(2, b"".join(map(varint, values if isinstance(values, (list, tuple)) else [values])))
        for key, value in labels[0].items() if labels else ():
            encoded = number(2, string(value)) if isinstance(value, str) else number(3, value)
            body += block(3, number(1, string(key)) + encoded)
        out.append(block(2, body))
    for (name, file, line), location in locations.items():
        function = functions.setdefault((name, file), len(functions) + 1)
        out.append(block(4, number(1, location) + block(4, number(1, function) + number(2, line))))
    for (name, file), function in functions.items():
        out.append(block(5, number(1, function) + number(2, string(name)) + number(4, string(file))))
    out += [number(9, time_ns), number(10, duration_ns), number(14, string(default or ""))]
    return b"".join(out + [block(6, text.encode(errors="surrogateescape")) for text in strings])

"""Small histories of deploys, for the tests of function identity."""

import gzip
import json
from collections.abc import Iterator
from collections import Counter

from pprof_writer import pprof, varint
from support import FIXTURES

DAY = 86400
START = 1788220800  # 2026-09-01


def load(warehouse, day, content, *arguments, version=None, service="shop"):
    """One profile on that day. Its version is the day's number unless another is given."""
    label = f"version={day if version is None else version}"
    warehouse.ingest(content, "--service", service, "--time", START + int(day * DAY), "--label", label, *arguments)


def app(folder, price=10):
    """Collapsed stacks of a Python program in that folder."""
    main = f"<module> ({folder}/main.py:9);handle ({folder}/main.py:4)"
    return f"{main};price ({folder}/cart.py:12) {price}\n{main};render ({folder}/views.py:3) 30\n"


def cpuprofile(functions, url="/srv/app.js"):
    """A V8 profile in which each (name, line, column, samples) is called from the script's top level."""
    def node(number, name, line, column):
        return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": line - 1,
                                            "columnNumber": column - 1}}
    nodes = [node(number, *function[:3]) for number, function in enumerate(functions, 3)]
    samples = [number for number, function in enumerate(functions, 3) for _ in range(function[3])]
    root = {"id": 1, "callFrame": {"functionName": "(root)", "url": ""}, "children": [2]}
    top = {**node(2, "", 1, 1), "children": [each["id"] for each in nodes]}
    return json.dumps({"nodes": [root, top, *nodes], "startTime": 0, "endTime": 1000 * len(samples),
                       "samples": samples, "timeDeltas": [1000] * len(samples)})


def old_history() -> Iterator[tuple[list[str | int], bytes]]:
    """The (arguments, content) of each ingest in fixtures/identity/format-1.db.gz."""
    def slowing(day, slow, steady):
        return [([slow], (900 if day > 6 else 300) + day), ([steady], 2000 - day)]

    def collapsed(samples):
        return "".join(f"{';'.join(stack)} {value}\n" for stack, value in samples)

    for day in range(14):
        profiles = {
            "python": collapsed(slowing(day, "price (/opt/python3.11/cart.py:3)", "render (/opt/python3.11/a.py:3)")),
            "native": collapsed(slowing(day, "fold.isra.0", "emit")),
            "node": pprof(slowing(day, ("run", "cart.js", 1), ("render", "views.js", 2)), [("samples", "count")]),
        }
        if day < 3:
            profiles["mixed"] = (app("/srv/" + ["ash", "birch", "elm"][day]) + app(f"/srv/releases/{day}")
                                 + f"[main tid={day}];run;A$$Lambda${day}.0x0000000800c3b04{day}.run;work 5\n"
                                 + f"P{day};T1;cart.py:price:{12 + day} 6\nP{day};T1;cart.py:price:9 1\n")
            profiles["heap"] = pprof([(["tid:7", f"grow.part.{day % 2}"], 0), (["tid:7", "grow.cold"], 100 + 10 * day)],
                                     [("alloc_space", "bytes")])
        if day == 0:
            profiles["dotnet"] = (FIXTURES / "identity/pseudo-leaves.speedscope.json").read_bytes()
        for service, content in profiles.items():
            yield (["--service", service, "--time", START + day * DAY],
                   content.encode() if isinstance(content, str) else content)


def selves(warehouse, *arguments):
    return {name: own for name, (own, _) in warehouse.top(*arguments).items() if own}


def stack_count(warehouse):
    return warehouse.sql("SELECT count(*) FROM stacks")[0][0]


def fields(message):
    """A protobuf message's (number, value) pairs."""
    at = 0

    def take():
        nonlocal at
        size = next(size for size in range(1, 11) if message[at + size - 1] < 0x80)
        at += size
        value = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(message[at - size:at]))
        assert varint(value) == message[at - size:at]
        return value

    while at < len(message):
        key, value = take(), take()
        if key & 7 == 2:
            value, at = message[at:at + value], at + value
        yield key >> 3, value


def exported_leaves(warehouse, *arguments):
    """The values in a pprof export by their leaf's (name, file). Each stack must have under 128 locations."""
    profile = list(fields(gzip.decompress(warehouse.run("export", "--format", "pprof", *arguments).stdout)))
    strings = [value.decode() for number, value in profile if number == 6]
    tables = {kind: {row[1]: row for row in (dict(fields(value)) for number, value in profile if number == kind)}
              for kind in (4, 5)}
    leaves = Counter()
    for sample in (dict(fields(value)) for number, value in profile if number == 2):
        function = tables[5][dict(fields(tables[4][sample[1][0]][4]))[1]]
        value = dict(fields(b"\x08" + sample[2]))[1]
        leaves[strings[function[2]], strings[function.get(4, 0)]] += value
    return dict(leaves)

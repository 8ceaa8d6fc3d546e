"""V8, speedscope and Firefox profiles, and JSON itself."""

import json
import random

import json_oracles as oracle
import pytest
from json_oracles import totals
from support import FIXTURES, Warehouse

CPU_PROFILE = FIXTURES / "node/orders.cpuprofile"
MS = 10**6


def node(number, name, children=(), url="file:///app/my%20shop.js", **more):
    call = {"functionName": name, "url": "" if name.startswith("(") else url, "lineNumber": 9}
    return {"id": number, "callFrame": call, "children": list(children), **more}


def cpuprofile(**changes):
    ticks = [{"line": 11, "ticks": 2}, {"line": 12, "ticks": 1}]
    nodes = [node(7, "f", positionTicks=ticks), node(1, "(root)", [3, 5]), node(3, "", [7]), node(5, "(idle)")]
    profile = {"nodes": nodes, "startTime": 5000, "endTime": 13000, "samples": [7, 7, 3, 5, 5, 7, 7]}
    return json.dumps({**profile, "timeDeltas": [1000] * 7, **changes})


OUTER = "(anonymous) (/app/my shop.js:10)"
INNER = OUTER + ";f (/app/my shop.js)"


def by_slice(warehouse, metric):
    query = "SELECT total FROM profiles JOIN profile_totals ON id = profile_id WHERE metric = ? ORDER BY time_ns"
    return [total for total, in warehouse.sql(query, metric)]


def test_a_node_recording_matches_a_naive_reading_and_its_wait_is_not_cpu(warehouse):
    warehouse.run("ingest", CPU_PROFILE)
    counts, cpu, idle = oracle.v8_cpu(oracle.loads(CPU_PROFILE.read_text()))
    assert warehouse.folded("cpu:samples:%") == counts
    assert warehouse.folded("cpu:cpu:%") == cpu
    assert warehouse.folded("idle:%") == {"(idle)": idle} and idle > 200 * MS
    top = warehouse.json("top")["rows"][0]
    assert (top["name"], top["file"]) == ("checksum (/app/orders.js)", "/app/orders.js") and top["line"] in (12, 13)


def test_a_node_heap_profile_is_a_gauge_of_live_bytes(warehouse):
    path = FIXTURES / "node/orders.heapprofile"
    warehouse.run("ingest", path)
    assert warehouse.folded("heap:inuse_space:bytes") == oracle.v8_heap(oracle.loads(path.read_text()))
    assert warehouse.sql("SELECT temporality FROM profile_totals") == [("gauge",)]
    assert warehouse.json("top")["rows"][0]["name"] == "keepOrders (/app/orders.js)"


def test_position_ticks_divide_a_node_among_lines_and_keep_its_total(warehouse):
    warehouse.ingest(cpuprofile())
    query = "SELECT line, value FROM samples JOIN stacks ON id = stack_id WHERE folded = ? AND metric LIKE ?"
    assert dict(warehouse.sql(query, INNER, "cpu:cpu:%")) == {11: 2666667, 12: 1333333}
    assert dict(warehouse.sql(query, INNER, "cpu:samples:%")) == {11: 3, 12: 1}
    assert warehouse.sql("SELECT duration_ns FROM profiles") == [(8 * MS,)]


def test_samples_out_of_order_are_sorted_and_never_negative(warehouse):
    warehouse.ingest(cpuprofile(samples=[7, 3, 5], timeDeltas=[1000, 3000, -1000]))
    assert warehouse.folded() == {INNER: 2 * MS + 1, OUTER: 1500000 + 1, "(idle)": MS}


def test_slices_of_a_cpu_profile_add_up(warehouse):
    warehouse.ingest(cpuprofile(), "--slice", "3ms")
    assert by_slice(warehouse, "cpu:cpu:nanoseconds") == [2 * MS, MS, 2 * MS]


def test_hit_counts_stand_in_for_samples(warehouse):
    nodes = [node(1, "(root)", [2, 3]), node(2, "f", hitCount=3), node(3, "(idle)", hitCount=1)]
    warehouse.ingest(cpuprofile(nodes=nodes, samples=None, timeDeltas=None))
    assert totals(warehouse) == {"cpu:samples:count": 3, "cpu:cpu:nanoseconds": 6 * MS, "idle:idle:nanoseconds": 2 * MS}


def test_the_old_nested_form_of_any_depth(warehouse):
    depth = 30000
    head = "".join(f'{{"functionName":"f","url":"a.js","lineNumber":4,"id":{n},"children":[' for n in range(depth))
    times = f'"startTime":7,"endTime":7,"samples":[0,{depth - 1}],"timestamps":[7000100,7000300,7000500]'
    warehouse.ingest('{"head":' + head + "]}" * depth + "," + times + "}")
    assert warehouse.top() == {"f (a.js)": (400000, 400000)}
    assert warehouse.sql("SELECT DISTINCT line FROM frames") == [(4,)]


def test_a_py_spy_recording_matches_a_naive_reading(warehouse):
    path = FIXTURES / "speedscope/wordcount.speedscope.json"
    warehouse.run("ingest", path)
    assert oracle.as_written(warehouse, "cpu:cpu:nanoseconds") == oracle.speedscope(oracle.loads(path.read_text()))
    assert warehouse.json("top")["rows"][0]["name"] == "edit_distance (/app/wordcount.py)"
    warehouse.run("ingest", "--type", "wall", "--service", "idle-too", path)
    assert set(totals(warehouse)) == {"cpu:cpu:nanoseconds", "wall:wall:nanoseconds"}


def test_our_own_export_comes_back_with_its_metric_and_names(warehouse, tmp_path):
    warehouse.run("ingest", FIXTURES / "node/orders.heapprofile")
    other = Warehouse(tmp_path, "other.db")
    other.ingest(warehouse.run("export", "--format", "speedscope").stdout)
    assert totals(other) == totals(warehouse) and other.folded() == warehouse.folded()


def speedscope(*profiles):
    return json.dumps({"profiles": profiles, "shared": {"frames": [{"name": name} for name in ("a", "b", "(idle)")]}})


def evented(*events, unit="milliseconds"):
    return {"events": [{"type": t, "frame": frame, "at": at} for t, frame, at in events], "unit": unit, "name": "main"}


def test_evented_profiles_are_wall_time_and_are_cut_at_slices(warehouse):
    profile = evented(("O", 0, 0), ("O", 1, 1.5), ("C", 1, 12), ("C", 0, 13), ("O", 1, 24), ("C", 1, 25),
                      unit=" Milliseconds ")
    warehouse.ingest(speedscope(profile), "--slice", "10ms")
    assert warehouse.folded("wall:wall:nanoseconds") == {"a": 2500000, "a;b": 10500000, "b": MS}
    assert by_slice(warehouse, "wall:wall:nanoseconds") == [10 * MS, 3 * MS, MS]
    assert warehouse.top("--where", "thread=main")["a"] == (2500000, 13 * MS)


def test_each_speedscope_profile_has_its_own_unit(warehouse):
    def sampled(unit, *weights):
        return {"samples": [[0, 1], [2]], "weights": weights, "unit": unit}

    warehouse.ingest(speedscope(sampled("seconds", 0.010000000000000002, 5), sampled("microseconds", 7, 0),
                                sampled("bytes", 2**60 + 1, 0), sampled("none", 0.25, 0)))
    assert totals(warehouse) == {"cpu:samples:nanoseconds": 10007000, "idle:idle:nanoseconds": 5000 * MS,
                                 "other:bytes:bytes": 2**60 + 1, "cpu:samples:count": 0.25}


START = 1767621600000
META = {"interval": 2, "startTime": START, "stackwalk": 1, "toolkit": "gtk", "sampleUnits": {"threadCPUDelta": "µs"}}
FIREFOX_CPU = {"main;draw (https://a.test:8080/a.js)": 1500000, "main;[libxul.so]": 250000}
FIREFOX_WALL = {"main": 2 * MS, "main;draw (https://a.test:8080/a.js)": 2 * MS, "main;[libxul.so]": 2 * MS}


def gecko(start=START):
    strings = ["(root)", "main (in firefox) + 12", "draw (https://a.test:8080/a.js:7:3)[41]", "0x1010"]
    thread = {
        "name": "GeckoMain",
        "stringTable": strings,
        "frameTable": {"schema": {"line": 1, "location": 0}, "data": [[0], [1], [2, 9], [3]]},
        "stackTable": {"schema": {"frame": 0, "prefix": 1}, "data": [[0, None], [1, 0], [2, 1], [3, 1]]},
        "samples": {"schema": {"time": 0, "stack": 1, "threadCPUDelta": 2},
                    "data": [[1000, 1, 900000], [1002, 2, 1500], [1004, 3, 250]]},
    }
    libs = [{"name": "libxul.so", "start": 4096, "end": 8192, "breakpadId": "AB"}]
    return {"meta": {**META, "startTime": start}, "libs": libs, "threads": [thread]}


def processed(version):
    strings = ["main", "draw", "0x10", "https://a.test:8080/a.js"]
    tables = {
        "stackTable": {"frame": [0, 1, 2], "prefix": [None, 0, 0]},
        "frameTable": {"func": [0, 1, 2], "line": [None, 9, None]},
        "funcTable": {"name": [0, 1, 2], "isJS": [False, True, False], "resource": [-1, -1, 0],
                      "fileName": [None, 3, None], "lineNumber": [None, 7, None]},
        "resourceTable": {"lib": [0]},
    }
    samples = {"stack": [0, 1, 2], "threadCPUDelta": [900000, 1500, 250], "weight": None}
    samples.update({"time": [1000, 1002, 1004]} if version < 50 else {"timeDeltas": [1000, 2, 2]})
    thread, shared = {"name": "GeckoMain", "samples": samples}, {}
    (thread if version < 56 else shared)["stringArray"] = strings
    if version >= 58:
        del tables["funcTable"]["fileName"]
        tables["funcTable"]["source"], shared["sources"] = [None, 0, None], {"filename": [3]}
    if version >= 66:
        tables["stackTable"] = {"frame": [0, 1, 2], "prefixOffset": [0, 1, 2]}
    if version >= 70:
        tables["frameTable"]["lib"], tables["resourceTable"] = [-1, -1, 0], {}
    if version >= 75:
        tables["frameTable"].update(flags=[0, 16, 2], lib=[0, 0, 0], line=[0, 9, 0])
        tables["funcTable"] = {"name": [0, 1, 2], "flags": [0, 25, 4], "resource": [0] * 3, "source": [0] * 3,
                               "lineNumber": [0, 7, 0]}
    (thread if version < 60 else shared).update(tables)
    meta = {**META, "preprocessedProfileVersion": version}
    return {"threads": [thread], "shared": shared, "meta": meta, "libs": [{"name": "libxul.so"}]}


@pytest.mark.parametrize("version", ["gecko", 41, 50, 56, 58, 60, 66, 70, 75])
def test_every_firefox_layout_gives_the_same_profile(warehouse, version):
    warehouse.ingest(json.dumps(gecko() if version == "gecko" else processed(version)))
    assert warehouse.folded("cpu:cpu:%") == FIREFOX_CPU
    assert warehouse.folded("wall:wall:%") == FIREFOX_WALL
    assert warehouse.sql("SELECT time_ns, duration_ns FROM profiles") == [((START + 1000) * MS, 6 * MS)]
    assert warehouse.sql("SELECT line, start_line FROM frames WHERE file IS NOT NULL") == [(9, 7)]
    assert warehouse.sql("SELECT address FROM frames WHERE address IS NOT NULL") == [("0x10",)]


def test_missing_symbols_get_advice_for_this_format(warehouse):
    profile = processed(58)
    samples = profile["threads"][0]["samples"]
    samples["stack"] = [2] * len(samples["stack"])
    message = warehouse.ingest(json.dumps(profile)).err
    assert "samply load" in message and "pprof" not in message


def test_child_processes_run_on_their_own_clocks(warehouse):
    warehouse.ingest(json.dumps({**gecko(), "processes": [gecko(START + 2000)]}), "--slice", "1s")
    assert by_slice(warehouse, "wall:samples:count") == [3, 0, 3]


def test_without_thread_clocks_firefox_gives_no_cpu_time(warehouse):
    profile = processed(55)
    del profile["threads"][0]["samples"]["threadCPUDelta"]
    profile["threads"][0]["samples"]["weight"] = [1, 40, 1]
    warehouse.ingest(json.dumps(profile))
    assert totals(warehouse) == {"wall:wall:nanoseconds": 84 * MS, "wall:samples:count": 42}


FORMS = {
    "sorted": lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    "crlf": lambda text: json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "wrapped": lambda text: ('{"id":3,"result":{"profile":' + text + "}}").encode(),
    "late keys": lambda text: ('{"notes":' + json.dumps(["x" * 99] * 9000) + "," + text[1:]).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_json_written_another_way(warehouse, form):
    warehouse.ingest(FORMS[form](cpuprofile()))
    assert warehouse.folded("cpu:cpu:%") == {INNER: 4 * MS, OUTER: MS}


@pytest.mark.parametrize("ascii_only", [True, False])
def test_names_survive_escapes_and_the_edges_of_buffers(warehouse, ascii_only):
    generator = random.Random(7)
    names = [f"{n}:" + "".join(generator.choices('a"\\/\té€😀', k=generator.randrange(900))) + "." for n in range(900)]
    profile = {"samples": [[n] for n in range(900)], "weights": list(range(1, 901)), "unit": "none"}
    file = {"shared": {"frames": [{"name": name} for name in names]}, "profiles": [profile]}
    warehouse.ingest(json.dumps(file, ensure_ascii=ascii_only))
    query = "SELECT raw_name, value FROM samples JOIN stacks ON stacks.id = stack_id JOIN frames f ON f.id = frame_id"
    assert dict(warehouse.sql(query)) == dict(zip(names, profile["weights"]))


def broken_gecko(table, rows):
    profile = gecko()
    profile["threads"][0][table]["data"] = rows
    return json.dumps(profile)


REFUSALS = {
    "the JSON is cut short: it ends at byte 300": cpuprofile()[:300],
    "line 3: bad JSON at byte": cpuprofile().replace('"samples"', "\n\n'samples'"),
    "expected nothing after the document": cpuprofile() * 2,
    "expected an escape": cpuprofile().replace("(idle)", "C:\\Users"),
    "nests deeper than the limit": cpuprofile()[:-1] + ',"x":' + "[" * 2**21,
    "node 9 is used but never defined": cpuprofile(samples=[9] * 7),
    "7 samples but 2 times": cpuprofile(timeDeltas=[1, 2]),
    "a sample's time is 'NaN'": cpuprofile(timeDeltas=[float("nan")] * 7),
    "is its own ancestor": cpuprofile(nodes=[node(7, "f", [3]), node(3, "g", [7]), node(5, "h")]),
    "node 2: two different nodes have the id 7": cpuprofile(nodes=[node(7, "f"), node(7, "g")]),
    "node 7 has two parents": cpuprofile(nodes=[node(1, "f", [7]), node(2, "g", [7])]),
    "profile 1 ends with frame 0 still open": speedscope(evented(("O", 0, 0))),
    "profile 1, event 2: it closes frame 1": speedscope(evented(("O", 0, 0), ("C", 1, 1))),
    "the unit 'ms.' is not": speedscope(evented(unit="ms.")),
    "event 2: it is earlier": speedscope(evented(("O", 0, 5), ("C", 0, 1))),
    "frame 3 is used, but shared.frames has only 3": speedscope({"samples": [[3]], "weights": [1]}),
    "2 samples but 1 weights": speedscope({"samples": [[0], [1]], "weights": [1]}),
    "thread 1: the prefix of stack 0": broken_gecko("stackTable", [[0, 0]]),
    "thread 1: stack 4 is used": broken_gecko("samples", [[0, 4]]),
    "string 4 is used": broken_gecko("frameTable", [[4]]),
    "remove the text around the JSON, which starts on line 3": "// saved by hand\r\n\r\n" + cpuprofile(),
    "V8 heap snapshot": '{"snapshot":{"meta":{"node_fields":["type"]}},"nodes":[1,2]}',
    "OTLP logs or metrics but no spans": '{"resourceLogs":[]}\n{"resourceMetrics":[]}\n',
    "it is JSON (with the keys name, scripts)": json.dumps({"name": "shop", "scripts": {"test": "x"}}, indent=2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_json_is_refused_with_its_place_and_cause(warehouse, message):
    assert message in warehouse.ingest(REFUSALS[message], status=1).err


def test_speedscope_frames_that_close_out_of_order(warehouse):
    assert "close before" in warehouse.run("ingest", FIXTURES / "cases/closes-out-of-order.speedscope.json").err
    assert sorted(own for own, _ in warehouse.top().values() if own) == [300e6, 700e6]


def test_a_frame_outlasts_its_caller(warehouse):
    warehouse.ingest(speedscope(evented(("O", 0, 0), ("O", 1, 1), ("C", 0, 3), ("C", 1, 7), unit="nanoseconds")))
    assert sorted(warehouse.top().values()) == [(1, 3), (6, 6)]

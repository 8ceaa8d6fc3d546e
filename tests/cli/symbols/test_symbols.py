"""Stripped programs, recorded for real, held against `addr2line -i`."""

import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import native
import pytest
from otlp_writer import Message
from serving import Server
from support import BUILD, Warehouse

GROWN = '__asm__(".text; .type grown, @function; grown: .fill 128, 1, 0x90; .size grown, 128");'
SAMPLES, BYTES = "cpu:samples:%", "heap:inuse_space:%"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return native.split(native.build(tmp_path_factory.mktemp("app")))


@pytest.fixture(scope="module")
def profile(app):
    return native.gperftools_record(app, "cpu.prof")


@pytest.fixture(scope="module")
def expected(app, profile):
    return native.by_addr2line(native.gperftools_stacks(profile), app / "whole")


def elsewhere(warehouse, profile):
    """A copy as from another machine, whose binaries are not at their paths."""
    folder = bytes(profile.parent)
    return warehouse.write("far.prof", profile.read_bytes().replace(folder, b"/" + b"x" * (len(folder) - 1)))


def naming(folder):
    return "--symbols", folder / "app", "--symbols", folder / "libwork.so"


def outcomes(result):
    return {row["module"]: row["outcome"] for row in result["rows"] if row["module"] in ("app", "libwork.so")}


def functions(warehouse, *arguments):
    return set(warehouse.top(*arguments)) & {"main", "outer", "inner", "spin", "library_work", "hidden", "mix", "other"}


def assert_both_ways(warehouse, path, symbols, metric, expected):
    assert any(inlined for stack in expected for *_, inlined in stack)
    warehouse.run("ingest", "--symbols", symbols, path)
    assert native.stored_lines(warehouse, metric) == expected
    later = Warehouse(warehouse.folder, "later.db")
    later.run("ingest", path)
    totals = later.sql("SELECT metric, sum(value) FROM samples GROUP BY 1")
    assert later.json("symbolize", "--symbols", symbols, "--dry-run")["symbolized"] == 1
    assert not native.stored_lines(later, metric)
    assert later.json("symbolize", "--symbols", symbols)["symbolized"] == 1
    assert native.stored_lines(later, metric) == expected
    assert later.sql("SELECT metric, sum(value) FROM samples GROUP BY 1") == totals
    assert later.folded() == warehouse.folded()
    assert later.sql("SELECT sample_count FROM profiles") == warehouse.sql("SELECT sample_count FROM profiles")
    assert later.json("symbolize", "--symbols", symbols)["symbolized"] == 0
    later.run("check")


def test_gperftools(warehouse, app, profile, expected):
    assert_both_ways(warehouse, profile, app / "debug", SAMPLES, expected)
    assert {("spin", 0), ("inner", 1), ("outer", 1), ("mix", 1)} <= {(f[0], f[3]) for stack in expected for f in stack}


def test_jemalloc(warehouse, app):
    (dump,) = native.jemalloc_record(app, "final")
    lines = native.by_addr2line(native.jemalloc_stacks(dump), app / "whole")
    assert_both_ways(warehouse, dump, app / "debug", BYTES, lines)


@pytest.mark.parametrize("how", ["fp", "dwarf,1024"])
def test_perf(warehouse, app, how):
    path = native.perf_record(app, f"{how}.data", "--call-graph", how)
    lines = native.by_addr2line(native.perf_stacks(path, unwound=how != "fp"), app / "whole")
    assert_both_ways(warehouse, path, app / "debug", SAMPLES, lines)


def test_the_text_of_perf_script(warehouse, app):
    path = native.perf_record(app, "text.data", "-g")
    text = native.run("perf", "script", "-i", path, cwd=app)
    if b"\t    7f" in text:
        pytest.skip("this perf prints addresses, which mean nothing without the mappings")
    warehouse.ingest(text, "--symbols", app / "debug", *naming(app))
    assert native.stored_lines(warehouse, SAMPLES) == native.by_addr2line(native.perf_stacks(path), app / "whole")
    assert not warehouse.sql("SELECT * FROM frames WHERE raw_name <> '' AND address NOTNULL AND build_id ISNULL")


def test_pprof_with_build_ids(warehouse, app, profile, expected):
    source = Warehouse(warehouse.folder, "source.db")
    source.run("ingest", profile)
    source.run("export", "--format", "pprof", "-m", "cpu:samples", "-o", "bare.pb.gz")
    assert_both_ways(warehouse, "bare.pb.gz", app / "debug", SAMPLES, expected)


@pytest.mark.parametrize(
    "flags", ["-no-pie", "-no-pie -Wl,-Ttext-segment=0x10000000", "-fuse-ld=gold", "-gz -gdwarf-4"]
)
def test_other_ways_to_link(warehouse, flags):
    folder = native.split(native.build(warehouse.folder / "build", *flags.split()))
    (dump,) = native.jemalloc_record(folder, "heap")
    warehouse.run("ingest", "--symbols", folder / "debug", dump)
    lines = native.by_addr2line(native.jemalloc_stacks(dump), folder / "whole")
    assert native.stored_lines(warehouse, BYTES) == lines and len(lines) == 2


def test_a_prelinked_binary_lies_elsewhere_than_its_debug_file_says(warehouse):
    flags = "-no-pie", "-Wl,--build-id=0x0123456789abcdef"
    linked = native.split(native.build(warehouse.folder / "build", *flags)).rename(warehouse.folder / "linked")
    moved = native.split(native.build(warehouse.folder / "build", *flags, "-Wl,-Ttext-segment=0x10000000"))
    (dump,) = native.jemalloc_record(moved, "heap")
    warehouse.run("ingest", "--symbols", moved / "app", "--symbols", linked / "debug", dump)
    assert native.stored_lines(warehouse, BYTES) == native.by_addr2line(native.jemalloc_stacks(dump), moved / "whole")


@pytest.mark.parametrize("past_call", [0, 1])
def test_otlp_whose_callers_may_be_return_addresses(warehouse, app, profile, expected, past_call):
    message, ids = Message(), {name: native.build_id(app / name) for name in ("app", "libwork.so")}
    samples = []
    for count, stack in native.gperftools_stacks(profile):
        frames = []
        for depth, (path, offset) in enumerate(stack):
            mapping = path, 0x7F0000001000, 0x1000, {"gnu": ids.get(os.path.basename(path), "00")}
            frames.insert(0, {"address": 0x7F0000000000 + offset + (depth and past_call), "mapping": mapping})
        samples.append(message.sample(frames, [count]))
    path = warehouse.write("profile.otlp", message.resource({}, message.profile(samples)).binary())
    assert_both_ways(warehouse, path, app, "cpu:cpu:%", expected)


def test_mapped_symbols(warehouse):
    folder = native.build(warehouse.folder / "build")
    path = native.perf_record(folder, "perf.data", "-g", "-B")
    warehouse.run("ingest", "--mapped-symbols", path)
    lines = native.by_addr2line(native.perf_stacks(path), native.split(folder) / "whole")
    assert native.stored_lines(warehouse, SAMPLES) == lines != {}


def test_samply_counts_from_the_load_address(warehouse):
    """In this layout, as in lld's, that distance is not the offset in the file."""
    folder = native.split(native.build(warehouse.folder / "build", "-no-pie", "-Wl,-Ttext=0x600000"))
    address = int(native.run("nm", "whole/app", cwd=folder).split(b" t spin")[0].split()[-1], 16)
    thread = {
        "stringArray": [hex(address - 0x400000)],
        "resourceTable": {"lib": [0], "length": 1},
        "funcTable": {"name": [0], "resource": [0], "length": 1},
        "frameTable": {"func": [0], "length": 1},
        "stackTable": {"frame": [0], "prefix": [None], "length": 1},
        "samples": {"stack": [0], "time": [1], "length": 1},
    }
    libs = [{"name": "app", "codeId": native.build_id(folder / "app")}]
    meta = {"interval": 1, "preprocessedProfileVersion": 48}
    warehouse.ingest(json.dumps({"meta": meta, "libs": libs, "threads": [thread]}))
    warehouse.run("symbolize", "--symbols", folder / "debug")
    assert set(warehouse.top()) == {"spin"}


def test_cpp_names(warehouse):
    program = """#include <cstdlib>
        void *volatile kept;
        namespace shop {
        template <class T> struct Cart {
            __attribute__((always_inline)) void add(T size) { kept = malloc(size); }
        };
        namespace { __attribute__((noinline)) void fill(int size) { Cart<long>().add(size); } }
        }
        int main(int count, char **) { shop::fill(count << 20); }"""
    folder = native.split(native.build(warehouse.folder / "build", "-xc++", program=program, compiler="g++"))
    warehouse.run("ingest", "--symbols", folder / "debug", *native.jemalloc_record(folder, "heap"))
    assert any("main;shop::(anonymous namespace)::fill;shop::Cart<long>::add;" in stack for stack in warehouse.folded())


def test_a_symbol_table_gives_names_and_dwarf_adds_lines_later(warehouse, app, profile, expected):
    shutil.copytree(app / "whole", warehouse.folder / "tables")
    native.run("strip", "-g", "tables/app", "tables/libwork.so", cwd=warehouse.folder)
    warehouse.run("ingest", "--symbols", "tables", profile)
    assert functions(warehouse) == {"main", "spin", "library_work", "hidden"}
    assert outcomes(warehouse.json("symbolize", "--symbols", app / "debug")) == {"app": "lines", "libwork.so": "lines"}
    assert native.stored_lines(warehouse, SAMPLES) == expected


def test_exported_names_do_not_spread_to_their_neighbours(warehouse, app, profile):
    warehouse.run("ingest", "--symbols", app / "libwork.so", profile)
    assert functions(warehouse) == {"library_work"} and warehouse.top()["[libwork.so]"][0] > 0


def test_another_build_is_never_used(warehouse, profile):
    other = native.build(warehouse.folder / "other", program=native.PROGRAM.replace("spin", "other"))
    assert "another build than the one that ran" in warehouse.run("ingest", "--symbols", other / "app", profile).err
    assert outcomes(warehouse.json("symbolize", "--symbols", other / "app"))["app"] == "refused"
    assert not functions(warehouse)


def test_without_a_build_id_the_code_must_fit(warehouse, app, profile, expected):
    """The first edit moves the calls in main. The second leaves them, and moves the function that main calls."""
    far = elsewhere(warehouse, profile)
    warehouse.run("ingest", far)
    assert set(outcomes(warehouse.json("symbolize", "--symbols", app / "debug")).values()) == {"no file"}
    edits = [("    do\n", "    kept = 0;\n    do\n"), ("static void", GROWN + "static void")]
    for number, edit in enumerate(edits):
        other = native.build(warehouse.folder / f"other{number}", program=native.PROGRAM.replace(*edit))
        result = warehouse.json("symbolize", "--symbols", other / "app")
        assert outcomes(result)["app"] == "refused" and not result["symbolized"]
    twin = native.build(warehouse.folder / "twin", program="\n" + native.PROGRAM)
    done = warehouse.run("symbolize", "--symbols", twin / "app", "--symbols", app / "whole" / "app")
    assert "neither is used" in done.err and not functions(warehouse)
    assert "because you named it" in warehouse.run("symbolize", "--symbols", app / "debug", *naming(app)).err
    assert native.stored_lines(warehouse, SAMPLES) == expected


def test_a_twin_with_the_same_code_is_not_picked_from_a_folder(warehouse, profile):
    twin = native.build(warehouse.folder / "twin", program=native.PROGRAM.replace("spin", "other"))
    done = warehouse.run("ingest", "--symbols", twin, elsewhere(warehouse, profile))
    assert "name the file itself" in done.err
    assert outcomes(warehouse.json("symbolize", "--symbols", twin))["app"] == "refused"
    assert not functions(warehouse)


@pytest.mark.parametrize("way", ["moved", "old time", "piped"])
def test_a_twin_at_the_mapped_path_is_not_taken_for_the_mapped_file(warehouse, way):
    twin = native.build(warehouse.folder / "twin", program=native.PROGRAM.replace("spin", "other"))
    folder = native.build(warehouse.folder / "build")
    (dump,) = native.jemalloc_record(folder, "heap")
    native.wait_until_later_than(dump)
    if way == "moved":
        shutil.copy2(twin / "app", folder / "new").rename(folder / "app")
    else:
        (shutil.copy2 if way == "old time" else shutil.copy)(twin / "app", folder / "app")
    flags = "--mapped-symbols", "--symbols", folder
    warehouse.ingest(dump.read_bytes(), *flags) if way == "piped" else warehouse.run("ingest", *flags, dump)
    assert not functions(warehouse) & {"main", "other"}
    assert (native.build_id(twin / "app"),) not in warehouse.sql("SELECT build_id FROM frames")


def test_a_binary_with_no_build_id_is_used_where_it_was_mapped(warehouse):
    folder = native.build(warehouse.folder / "build", "-Wl,--build-id=none")
    (dump,) = native.jemalloc_record(folder, "heap")
    (folder / "whole").mkdir()
    native.run("cp", "app", "libwork.so", "whole", cwd=folder)
    assert "build id" not in warehouse.run("ingest", "--symbols", folder, dump).err
    assert native.stored_lines(warehouse, BYTES) == native.by_addr2line(native.jemalloc_stacks(dump), folder / "whole")
    path = native.perf_record(folder, "perf.data", "-g")
    warehouse.run("ingest", "--mapped-symbols", path)
    assert native.stored_lines(warehouse, SAMPLES) == native.by_addr2line(native.perf_stacks(path), folder / "whole")


def test_a_binary_rebuilt_in_its_place_is_not_taken_for_the_old(warehouse):
    folder = native.build(warehouse.folder / "build")
    (dump,) = native.jemalloc_record(folder, "heap")
    native.wait_until_later_than(dump)
    (folder / "app").write_bytes(
        (native.build(warehouse.folder / "new", program=native.PROGRAM.replace("spin", "other")) / "app").read_bytes()
    )
    assert "is not used" in warehouse.run("ingest", "--symbols", folder, dump).err
    assert outcomes(warehouse.json("symbolize", "--symbols", folder))["app"] == "refused"
    assert functions(warehouse) == {"library_work"}


def test_a_push_opens_no_path_that_it_names(warehouse, app, profile):
    with Server(warehouse, "--accept-pushes") as server:
        server.push(profile.read_bytes(), {"service": "a"})
        for parameters in {"symbols": str(app)}, {"debuginfod": "true"}:
            server.push(profile.read_bytes(), {"service": "b", **parameters}, status=400)
    assert warehouse.sql("SELECT DISTINCT build_id FROM frames") == [(None,)]
    warehouse.run("ingest", "-s", "local", profile)
    assert (native.build_id(app / "app"),) in warehouse.sql("SELECT build_id FROM frames")


@pytest.fixture(scope="module")
def dumps(app):
    """Snapshots of one process's counters, an hour apart."""
    paths = native.jemalloc_record(app, "accum", "prof_accum:true,lg_prof_interval:20")[:6]
    assert len(paths) == 6
    return [(path, f"2026-01-05T{hour:02}:00:00Z") for hour, path in enumerate(paths)]


def increases(warehouse):
    found = warehouse.sql("SELECT sum(value) FROM samples WHERE metric LIKE '%alloc_space%' GROUP BY profile_id")
    assert len(found) >= 5
    return found


def test_counters_go_on_across_symbolised_and_bare_snapshots(warehouse, app, dumps):
    bare, named = (Warehouse(warehouse.folder, name) for name in ("bare.db", "named.db"))
    for number, (path, when) in enumerate(dumps):
        bare.run("ingest", "--time", when, path)
        named.run("ingest", "--time", when, "--symbols", app / "debug", path)
        warehouse.run("ingest", "--time", when, *(["--symbols", app / "debug"] if number == 4 else []), path)
        if number == 2:
            warehouse.run("symbolize", "--symbols", app / "debug", "--from", dumps[1][1])
    assert increases(warehouse) == increases(bare) == increases(named)
    warehouse.run("check")
    warehouse.run("symbolize", "--symbols", app / "debug")
    assert increases(warehouse) == increases(bare)
    assert warehouse.top("-m", "alloc_space") == named.top("-m", "alloc_space")
    assert warehouse.top("-m", "alloc_space")["spin"][1] > 0
    warehouse.run("check")


@pytest.mark.parametrize("symbolised_after", [2, 4])
def test_processes_in_one_series_are_told_apart_across_symbolising(warehouse, app, symbolised_after):
    """Two processes take turns. Each has a stack that stands still, and one that grows."""
    (dump,) = native.jemalloc_record(app, f"turns{symbolised_after}")
    text = dump.read_text()
    stacks = re.findall(r"^@ .*\n(?= +t\*: \d+: \d{7})", text, re.M)[:2]
    bare = Warehouse(warehouse.folder, "bare.db")
    for turn in range(14):
        round, process = divmod(turn, 2)
        sizes = 5000 + 700 * process, (9000 - 4000 * process) + (10 + process) * round
        records = "".join(f"{stack}  t*: 1: 8 [{size}: {size << 20}]\n" for stack, size in zip(stacks, sizes))
        total = f"heap_v2/1\n  t*: 2: 16 [{sum(sizes)}: {sum(sizes) << 20}]\n"
        path = warehouse.write(f"{turn}.heap", total + records + text[text.index("\nMAPPED_LIBRARIES") :])
        for each in warehouse, bare:
            each.run("ingest", "--time", f"2026-01-05T{turn:02}:00:00Z", path)
        if turn == 2 * symbolised_after - 1:
            assert warehouse.json("symbolize", "--symbols", app / "debug")["symbolized"]
    assert increases(warehouse) == increases(bare)
    assert sorted(increases(bare))[:-2] == [(10 << 20,)] * 6 + [(11 << 20,)] * 6
    warehouse.run("check")


@pytest.mark.parametrize("flags", [[], ["--drop-lines"]])
def test_compacted_periods_and_rollups(warehouse, app, profile, dumps, flags):
    named = Warehouse(warehouse.folder, "named.db")
    for day in range(5, 7):
        for hour in range(10):
            warehouse.write(f"cpu/2026-01-0{day}T0{hour}-00-00.prof", profile.read_bytes())
    for each, symbols in (warehouse, []), (named, ["--symbols", app / "debug"]):
        each.run("ingest", "--threads", 2, *symbols, "cpu")
        for path, when in dumps:
            each.run("ingest", "--time", when, *symbols, path)
        each.run("compact", "--to", "2026-01-06", *flags)
    warehouse.run("symbolize", "--symbols", app / "debug")
    for metric in "cpu:cpu", "alloc_space", "inuse_space":
        for granularity in "function", "line", "file":
            arguments = "top", "-m", metric, "--granularity", granularity, "--limit", 0
            assert warehouse.json(*arguments)["rows"] == named.json(*arguments)["rows"]
    warehouse.run("check")


def test_a_killed_run_leaves_whole_profiles_and_can_be_finished(warehouse, app, dumps):
    for path, when in dumps:
        warehouse.run("ingest", "--time", when, path)
    before, command = increases(warehouse), ["symbolize", "--symbols", app / "debug"]
    shutil.copy(warehouse.path, warehouse.folder / "whole.db")
    whole = Warehouse(warehouse.folder, "whole.db")
    whole.run(*command)
    for kills in itertools.count():
        env = {**warehouse.env, "KILL_AT": f"file:{10 + 20 * kills}"}
        status = subprocess.run([BUILD / "tests/faults/doomed", *command], env=env, capture_output=True).returncode
        warehouse.run("check")
        assert increases(warehouse) == before and status in (0, -signal.SIGKILL)
        if not status:
            break
    assert kills > 1 and warehouse.folded() == whole.folded()


def test_release_folders_are_one_history(warehouse):
    for number in 1, 2:
        folder = native.split(native.build(warehouse.folder / "releases" / f"2026010{number}120000"))
        warehouse.run("ingest", "-l", f"version={number}", *native.jemalloc_record(folder, "heap"))
    warehouse.run("symbolize", "--symbols", "releases")
    assert len(warehouse.sql("SELECT DISTINCT raw_file FROM frames WHERE function = 'spin'")) == 2
    assert len(warehouse.sql("SELECT DISTINCT file FROM frames WHERE function = 'spin'")) == 1
    warehouse.run("check")


def test_a_folder_may_hold_anything(warehouse, app, profile, expected):
    folder = warehouse.folder / "all"
    shutil.copytree(app / "debug", folder / ".build-id")
    debug = (app / "debug" / "0.bin").read_bytes()
    for size in 4, 64, 1000, len(debug) - 100:
        (folder / f"cut{size}").write_bytes(debug[:size])
    os.mkfifo(folder / "fifo")
    (folder / "loop").symlink_to(folder)
    (folder / "gone").symlink_to("nowhere")
    with (folder / "huge").open("wb") as huge:
        huge.write(debug[:64])
        huge.truncate(1 << 36)
    assert not warehouse.run("ingest", "--symbols", folder, profile).err
    assert native.stored_lines(warehouse, SAMPLES) == expected
    cut = folder / f"cut{len(debug) - 100}"
    assert "is cut short" in warehouse.run("ingest", "-s", "b", "--symbols", cut, profile).err
    assert "neither a folder nor" in warehouse.run("ingest", "--symbols", profile, profile, status=1).err
    warehouse.run("ingest", "--db", "new.db", "--symbols", "missing", profile, status=1)
    assert not (warehouse.folder / "new.db").exists()
    assert "cannot open missing" in warehouse.run("symbolize", "--symbols", "missing", status=1).err
    assert "--symbols or --debuginfod" in warehouse.run("symbolize", status=2).err


def test_damaged_debug_files_lose_no_samples(warehouse, app, profile):
    rng = random.Random(os.environ.get("PROFDB_SEED", 1))
    for number in range(25):
        data = bytearray((app / "debug" / f"{number % 2}.bin").read_bytes())
        for _ in range(rng.choice([3, 30])):
            data[rng.randrange(64, len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        warehouse.run("ingest", "-l", f"try={number}", "--symbols", warehouse.write("damaged", data), profile)
    totals = warehouse.sql("SELECT sum(value) FROM samples WHERE metric LIKE ? GROUP BY profile_id", SAMPLES)
    assert totals == [(sum(count for count, _ in native.gperftools_stacks(profile)),)] * 25


def test_replace_applies_symbols_to_a_known_file(warehouse, app, profile, expected):
    warehouse.run("ingest", profile)
    assert "already present" in warehouse.run("ingest", "--symbols", app / "app", profile).err
    for symbols in "app", "debug":
        assert "1 replaced" in warehouse.run("ingest", "--replace", "--symbols", app / symbols, profile).out
    assert native.stored_lines(warehouse, SAMPLES) == expected


@pytest.fixture
def debuginfod(warehouse, app):
    """A server on the loopback address, which the warehouse's environment names. It answers from its `files`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            content = server.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.files = {
            f"/buildid/{native.build_id(path)}/debuginfo": path.read_bytes() for path in (app / "debug").iterdir()
        }
        warehouse.env |= {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(warehouse.folder / "cache"),
            "no_proxy": "*",
        }
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_debuginfod_is_asked_only_on_request(warehouse, app, profile, expected, debuginfod):
    warehouse.run("ingest", "--symbols", app / "app", profile)
    warehouse.run("symbolize", "--symbols", app / "app")
    assert not debuginfod.asked and not functions(warehouse)
    assert not warehouse.run("symbolize", "--debuginfod").err
    assert native.stored_lines(warehouse, SAMPLES) == expected
    warehouse.run("ingest", "-s", "direct", "--debuginfod", profile)
    assert warehouse.top("-s", "direct") == warehouse.top("-s", "default")
    assert "names none" in warehouse.run("symbolize", "--debuginfod", env={"DEBUGINFOD_URLS": ""}, status=2).err


def test_a_server_that_fails_or_sends_another_build(warehouse, profile, debuginfod):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert "could not be asked" in warehouse.run("ingest", "--debuginfod", profile, env=down).err
    other = native.build(warehouse.folder / "other", program=native.PROGRAM.replace("spin", "other"))
    debuginfod.files = dict.fromkeys(debuginfod.files, (other / "app").read_bytes())
    assert not warehouse.json("symbolize", "--debuginfod")["symbolized"] and debuginfod.asked

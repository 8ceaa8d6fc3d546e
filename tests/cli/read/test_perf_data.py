"""perf.data, recorded for real, and held against what `perf script` prints of it."""

import gzip
import os
import shutil
from collections import Counter

import native
import pytest
from serving import Server
from support import Warehouse


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return native.build(tmp_path_factory.mktemp("perf"))


@pytest.fixture(scope="module")
def recording(built):
    return native.perf_record(built, "perf.data", "-g")


def counted_by_perf(path):
    """Samples by the name of their leaf."""
    text = native.run("perf", "script", "-i", path, "-G", "-F", "ip,sym", cwd=path.parent).decode()
    return Counter(line.split()[1] for line in text.splitlines())


def assert_counts_as_perf(warehouse, path):
    top, expected = warehouse.top("-m", "cpu:samples"), counted_by_perf(path)
    assert sum(own for own, _ in top.values()) == sum(expected.values())
    for name in "hidden", "spin", "library_work":
        assert top[name][0] == expected[name] > 0


def test_it_gives_what_its_text_gives_and_keeps_build_ids(warehouse, built, recording):
    warehouse.run("ingest", recording)
    text = Warehouse(warehouse.folder, "text.db")
    text.ingest(native.run("perf", "script", "-F", "+pid", cwd=built))
    assert warehouse.top() == text.top() and warehouse.top("--where", "comm=app") == text.top()
    assert_counts_as_perf(warehouse, recording)
    ids = dict(warehouse.sql("SELECT module, build_id FROM frames WHERE module IN ('app', 'libwork.so')"))
    assert ids == {name: native.build_id(built / name) for name in ("app", "libwork.so")}
    assert "1 already present" in warehouse.run("ingest", recording).out


@pytest.mark.parametrize("flags", [[], ["-g", "-B"], ["-g", "--threads"], ["--call-graph", "dwarf,1024", "-z"]])
def test_other_kinds_of_recording_also_in_a_child_process(warehouse, built, flags):
    path = native.perf_record(built, f"{''.join(flags)}.data".lstrip("-"), *flags, command=["sh", "-c", "./app; :"])
    warehouse.run("ingest", path)
    assert_counts_as_perf(warehouse, path)
    symbol = native.run("nm", "-S", "libwork.so", cwd=built).decode().split(" t hidden")[0].split()[-2:]
    start, size = (int(number, 16) for number in symbol)
    for build_id, address in warehouse.sql("SELECT build_id, address FROM frames WHERE function = 'hidden'"):
        assert build_id == native.build_id(built / "libwork.so") and start <= int(address, 16) < start + size


def test_compressed_or_on_standard_input(warehouse, recording):
    warehouse.ingest(recording.read_bytes(), "-s", "piped")
    warehouse.run("ingest", "-s", "zipped", warehouse.write("perf.data.gz", gzip.compress(recording.read_bytes())))
    assert warehouse.top("-s", "piped") == warehouse.top("-s", "zipped")
    assert warehouse.top("-s", "piped", "-m", "cpu:samples")["spin"][0] == counted_by_perf(recording)["spin"]


def test_a_damaged_recording_is_refused(warehouse, recording):
    data = recording.read_bytes()
    assert "cut short" in warehouse.ingest(data[:2000], status=1).err
    assert "still running, or was killed" in warehouse.ingest(data[:48] + bytes(8) + data[56:], status=1).err
    assert "perf cannot read it" in warehouse.ingest(data[:16] + bytes(8) + data[24:], status=1).err
    assert "install it" in warehouse.run("ingest", recording, status=1, env={"PATH": str(warehouse.folder)}).err


def test_a_binary_that_was_rebuilt_since_gives_no_names(warehouse):
    folder = native.build(warehouse.folder / "build")
    path = native.perf_record(folder, "perf.data", "-g", "-B", "-N")
    native.build(folder, program=native.PROGRAM.replace("spin", "other"))
    assert "app has changed since it was recorded" in warehouse.run("ingest", path).err
    assert "[app]" in warehouse.top() and "other" not in warehouse.top()


def test_an_older_binary_in_its_place_gives_no_names(warehouse):
    """As on another machine, the file at the path is older than the recording, and is another one."""
    older = native.build(warehouse.folder / "older", program=native.PROGRAM.replace("spin", "other"))
    folder = native.build(warehouse.folder / "build")
    path = native.perf_record(folder, "perf.data", "-g", "-B", "-N")
    (older / "app").rename(folder / "app")
    assert "its names are not used" in warehouse.run("ingest", path).err
    assert "[app]" in warehouse.top() and "other" not in warehouse.top()


def test_samples_with_no_time_are_warned_of_after_another_warning(warehouse, recording):
    """The stand-in for perf names a binary that has changed, and then prints an off-CPU sum."""
    app = warehouse.write("app", "rebuilt")
    text = warehouse.write(
        "script.txt",
        f"app 7/7 1.000000: PERF_RECORD_MMAP2 7/7: [0x1000(0x1000) @ 0 08:01 1 0]: r-xp {app}\n"
        f"app 7/7 1.000000: 1000 cpu-clock:\n\t1100 work ({app})\n\n"
        f"app 7/7 18446744069.414584: 5000 offcpu-time:\n\t1100 work ({app})\n\n",
    )
    warehouse.write("bin/perf", f'#!/bin/sh\n[ "$1" != script ] || cat "{text}"\n').chmod(0o755)
    warehouse.env |= {"PATH": f"{warehouse.folder}/bin:{os.environ['PATH']}"}
    warnings = warehouse.run("ingest", "--slice", "1s", recording).err
    assert "app has changed since it was recorded" in warnings
    assert "are all in the last slice" in warnings


@pytest.fixture
def watched_perf(warehouse):
    """An environment whose perf notes the servers that it may ask, in the file `calls`."""
    script = f'#!/bin/sh\necho "[$DEBUGINFOD_URLS]" >>"{warehouse.folder}/calls"\nexec {shutil.which("perf")} "$@"\n'
    warehouse.write("bin/perf", script).chmod(0o755)
    warehouse.env |= {"PATH": f"{warehouse.folder}/bin:{os.environ['PATH']}", "DEBUGINFOD_URLS": "file:///nowhere"}
    return warehouse.folder / "calls"


def test_perf_is_given_no_debuginfod_server(warehouse, recording, watched_perf):
    warehouse.run("ingest", recording)
    assert set(watched_perf.read_text().split()) == {"[]"}


def test_a_push_never_runs_perf(warehouse, recording, watched_perf):
    with Server(warehouse, "--accept-pushes") as server:
        for body in recording.read_bytes(), gzip.compress(recording.read_bytes()):
            for parameters in {"service": "a"}, {"service": "a", "input-format": "perf-data"}:
                reply = server.request("POST", "/ingest", parameters, body, status=400)
                assert b"send the output of `perf script" in reply.body
    assert not watched_perf.exists()

"""Input that is far past a limit, under a cap on memory; and a limit on file size, which stands for a full disk."""

import gzip
import resource
import subprocess
from itertools import product

import pytest
from pprof_writer import pprof, varint
from small_history import INGEST, answers, whole_profiles, write_history
from support import FIXTURES, PROGRAM, SANITIZER, Warehouse

MIB = 1 << 20
JFR = gzip.decompress((FIXTURES / "jfr/work.jfr.gz").read_bytes())[:68]
V8 = b'{"nodes":[{"id":1,"callFrame":{"functionName":"'
# How it starts, what then repeats for 4 GiB, and the refusal.
BOMBS = {
    "zeros": (b"\0", b"\0", "none of the formats"),
    "long line": (b"main 1\n", b"a", "longer than the limit"),
    "long pprof string": (pprof([("main", 1)]) + b"\x32" + varint(1 << 33), b"a", "--max-size"),
    "deep stack": (b"a 1 1.0: 1 cycles:\n", b"\tffff f+0x1 (/a)\n", "--max-depth"),
    "long JSON string": (V8, b"a", "--max-size"),
    "large JFR chunk": (JFR[:8] + (1 << 35).to_bytes(8, "big") + JFR[16:], b"\0", "to 1 GiB"),
    "long JSON array": (V8 + b'a"}}],"samples":[', b"1,", "--max-size"),
}


def run_limited(warehouse, limits, *arguments):
    def set_limits():
        for which, limit in limits.items():
            resource.setrlimit(which, (limit, limit))

    return subprocess.run([PROGRAM, *arguments], cwd=warehouse.folder, env=warehouse.env, capture_output=True,
                          text=True, timeout=300, preexec_fn=set_limits)


def compressed(tool, data):
    return subprocess.run([tool, "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.skipif(bool(SANITIZER), reason="sanitizers reserve terabytes of address space")
@pytest.mark.parametrize("bomb, tool", [*product(BOMBS, ["gzip"]), *product(list(BOMBS)[:3], ["zstd", "lz4"])])
def test_a_bomb_is_refused_within_a_cap_on_memory(warehouse, bomb, tool):
    start, filler, refusal = BOMBS[bomb]
    # All three formats allow many members in one file, which spares compressing it all.
    warehouse.write("bomb", compressed(tool, start) + compressed(tool, filler * (4 * MIB // len(filler))) * 1024)
    warehouse.write("good.folded", "main 3\n")
    limits = {resource.RLIMIT_AS: 512 * MIB, resource.RLIMIT_CPU: 10}
    done = run_limited(warehouse, limits, "ingest", "bomb", "good.folded")
    assert done.returncode == 1 and refusal in done.stderr, done.stderr
    assert warehouse.top() == {"main": (3, 3)}
    (warehouse.folder / "bomb").unlink()


@pytest.mark.skipif(bool(SANITIZER), reason="sanitizers reserve terabytes of address space")
def test_a_decompressor_without_memory_does_not_blame_the_file(warehouse):
    packed = subprocess.run(["zstd", "-c", "--long=27"], input=b"main 1\n" * 50000, capture_output=True, check=True)
    warehouse.write("wide.zst", packed.stdout)
    done = run_limited(warehouse, {resource.RLIMIT_AS: 128 * MIB}, "ingest", "wide.zst")
    assert done.returncode == 1 and "out of memory" in done.stderr, done.stderr
    warehouse.run("ingest", "wide.zst")
    assert warehouse.top() == {"main": (50000, 50000)}


@pytest.mark.parametrize("room", [0, 20000, 100000, 700000])
def test_an_ingest_that_runs_out_of_room_can_be_finished(warehouse, room):
    write_history(warehouse, "in", range(20))
    undisturbed = Warehouse(warehouse.folder, "undisturbed.db")
    undisturbed.run(*INGEST, "in")
    done = run_limited(warehouse, {resource.RLIMIT_FSIZE: room}, *INGEST, "in")
    assert done.returncode == 1 and "File too large" in done.stderr and " added" not in done.stderr, done.stderr
    warehouse.run(*INGEST, "in")
    assert whole_profiles(warehouse) == whole_profiles(undisturbed) and answers(warehouse) == answers(undisturbed)

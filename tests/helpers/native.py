"""A small native program with a shared library, to build and to record with real profilers."""

import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

LIBRARY = """#include <stdlib.h>
static inline __attribute__((always_inline)) unsigned mix(unsigned x) {
    for (volatile int i = 0; i < 40; i++)
        x = x * 2654435761u + 1;
    return x;
}
static __attribute__((noinline)) unsigned hidden(unsigned x) {
    return mix(x) + 1;
}
void *volatile kept;
unsigned library_work(unsigned x) {
    kept = malloc(3 << 20);
    for (int i = 0; i < 200000; i++) {
        x += hidden(x);
        x ^= mix(x);
    }
    return x;
}
"""
PROGRAM = """#include <stdlib.h>
#include <time.h>
unsigned library_work(unsigned);
static void *volatile kept;
static __attribute__((noinline)) void spin(void) {
    kept = malloc(2 << 20);
    for (volatile int i = 0; i < 8000000; i++)
        continue;
}
static inline __attribute__((always_inline)) void inner(void) {
    spin();
}
static inline __attribute__((always_inline)) void outer(unsigned seed) {
    inner();
    library_work(seed);
}
int main(int count, char **arguments) {
    int rounds = 0;
    do
        outer(count);
    while (++rounds < 3 || clock() < CLOCKS_PER_SEC / 6);
    return !arguments;
}
"""


def run(*command, cwd, env=None):
    """The command's output. Its home is the folder, and it knows of no debuginfod server."""
    environment = {**os.environ, "HOME": str(cwd), "DEBUGINFOD_URLS": "", **(env or {})}
    return subprocess.run(list(map(str, command)), cwd=cwd, env=environment, check=True, capture_output=True).stdout


def build(folder, *flags, program=PROGRAM, library=LIBRARY, compiler="gcc"):
    """Leaves `app` and `libwork.so` in the folder, with their debug information."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.c").write_text(program)
    (folder / "work.c").write_text(library)
    common = [compiler, "-O2", "-g", "-fno-omit-frame-pointer", "-fPIC"]
    run(*common, "-shared", "work.c", "-o", "libwork.so", "-Wl,--build-id", cwd=folder)
    run(*common, "-pie", "app.c", "-o", "app", "-L.", "-lwork", "-Wl,--build-id,-rpath,$ORIGIN", *flags, cwd=folder)
    return folder


def split(folder):
    """Strips both. Their debug files go into `debug`, under other names, and whole copies into `whole`."""
    for name in "debug", "whole":
        (folder / name).mkdir()
    for number, name in enumerate(["app", "libwork.so"]):
        run("cp", name, "whole", cwd=folder)
        run("objcopy", "--only-keep-debug", name, f"debug/{number}.bin", cwd=folder)
        run("strip", name, cwd=folder)
    return folder


def build_id(path):
    return run("readelf", "-n", path, cwd=path.parent).decode().split("Build ID: ")[1].split()[0]


def wait_until_later_than(path):
    """Returns once a new file would be younger, which takes a tick of the file system's clock."""
    probe = path.with_name("probe")
    probe.touch()
    while probe.stat().st_mtime_ns <= path.stat().st_mtime_ns:
        probe.touch()


def perf_record(folder, name, *flags, command=("./app",)):
    try:
        run("perf", "record", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "-o", name, *flags, "--", *command,
            cwd=folder)
    except subprocess.CalledProcessError as error:
        pytest.skip(f"perf cannot record here: {error.stderr[:200]}")
    return folder / name


def gperftools_record(folder, name):
    run("./app", cwd=folder, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": name, "CPUPROFILE_FREQUENCY": "1000"})
    return folder / name


def jemalloc_record(folder, prefix, options="prof_final:true"):
    """The dumps, in order."""
    options = f"prof:true,lg_prof_sample:0,prof_prefix:{prefix},{options}"
    run("./app", cwd=folder, env={"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": options})
    return sorted(folder.glob(f"{prefix}.*.heap"), key=lambda path: int(path.name.split(".")[2]))


# The oracle. A raw stack is a list of (path, offset), leaf first, in which a return address has been moved back by 1.


def located(addresses, maps):
    mappings = re.findall(r"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(/.*)$", maps, re.M)
    mappings = [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset, path in mappings]
    return [(path, at - low + offset) for at in addresses for low, high, offset, path in mappings if low <= at < high]


def gperftools_stacks(path):
    data = path.read_bytes()
    words, at, samples = struct.unpack_from(f"{len(data) // 8}Q", data), 5, []
    while words[at]:
        leaf, *callers = words[at + 2 : at + 2 + words[at + 1]]
        samples.append((words[at], [leaf] + [address - 1 for address in callers]))
        at += 2 + words[at + 1]
    return [(count, located(addresses, data[8 * (at + 3) :].decode())) for count, addresses in samples]


def jemalloc_stacks(path):
    text = path.read_text()
    return [
        (int(size), located([int(word, 16) - 1 for word in addresses.split()], text))
        for addresses, size in re.findall(r"^@ (.*)\n +t\*: \d+: (\d+)", text, re.M)
    ]


def perf_stacks(path, unwound=False):
    """Unwinding by DWARF has moved the return addresses already."""
    flags = "-F", "ip,dso", "--no-inline", "--show-mmap-events"
    text = run("perf", "script", "-i", path, *flags, cwd=path.parent).decode()
    mappings = re.findall(r"\[(0x\w+)\((0x\w+)\) @ (\w+) .*\]: ..x. (/.*)", text)
    bases = {name: (int(start, 16), int(offset, 16)) for start, _, offset, name in mappings}
    samples = []
    for block in text.split("\n\n"):
        frames = [(name, int(address, 16)) for address, name in re.findall(r"^\t +([0-9a-f]+) \((.*)\)$", block, re.M)]
        frames = [(name, at - (depth > 0 and not unwound)) for depth, (name, at) in enumerate(frames) if name in bases]
        frames = [(name, at - bases[name][0] + bases[name][1] if at >= bases[name][0] else at) for name, at in frames]
        samples.append((1, frames))
    return samples


def by_addr2line(samples, whole):
    """Each stack's value, with only its frames in the binaries in `whole`: (function, file, line, inlined)."""
    answers = {}
    for binary in whole.iterdir():
        loads = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ \w+ R.E", run("readelf", "-lW", binary, cwd=whole).decode())
        shift = int(loads[0][1], 16) - int(loads[0][0], 16)
        offsets = sorted({at for _, stack in samples for path, at in stack if Path(path).name == binary.name})
        text = run("addr2line", "-afiC", "-e", binary, "0", *(hex(at + shift) for at in offsets), cwd=whole).decode()
        for offset, answer in zip(offsets, re.split(r"^0x\w+\n", text, flags=re.M)[2:]):
            lines = re.findall(r"^(.*)\n(.*):(\d+|\?).*\n", answer, re.M)
            answers[binary.name, offset] = [
                (name, file, int(line), int(depth < len(lines) - 1))
                for depth, (name, file, line) in enumerate(lines)
                if line not in "?0"
            ]
    found = Counter()
    for value, stack in samples:
        found[tuple(line for path, at in stack for line in answers.get((Path(path).name, at), []))] += value
    return {stack: value for stack, value in found.items() if stack and value}


def stored_lines(warehouse, metric):
    """The same for what the warehouse holds, with each frame that has a line."""
    query = """SELECT stacks.id, parent_id, frames.function, raw_file, frames.line, inlined
               FROM stacks JOIN frames ON frames.id = frame_id"""
    nodes = {row[0]: row[1:] for row in warehouse.sql(query)}
    found = Counter()
    for stack, value in warehouse.sql("SELECT stack_id, value FROM samples WHERE metric LIKE ?", metric):
        frames = []
        while stack:
            stack, *frame = nodes[stack]
            frames += [tuple(frame)] if frame[2] else []
        found[tuple(frames)] += value
    return {stack: value for stack, value in found.items() if stack and value}

"""A small native program with a shared library, to build and to record with real profilers."""

import os
import subprocess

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
    do
        outer(count);
    while (clock() < CLOCKS_PER_SEC / 6);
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


def perf_record(folder, name, *flags, command=("./app",)):
    try:
        run("perf", "record", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "-o", name, *flags, "--", *command,
            cwd=folder)
    except subprocess.CalledProcessError as error:
        pytest.skip(f"perf cannot record here: {error.stderr[:200]}")
    return folder / name

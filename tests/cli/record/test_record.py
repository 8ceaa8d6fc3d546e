"""record and compare, with the real perf, Callgrind and git."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import PROGRAM, ROOT

CAN_SAMPLE = not subprocess.run("perf stat -e cpu-clock true", shell=True, capture_output=True).returncode
needs_perf = pytest.mark.skipif(not CAN_SAMPLE, reason="perf is not allowed here")
PIPED = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
FORKING = """
#include <sys/wait.h>
#include <unistd.h>
volatile long sum;
#define LOOP(name) __attribute__((noinline)) void name(void) { for (long i = 0; i < 100000; i++) sum += i; }
LOOP(before) LOOP(child) LOOP(after)
int main(void) {
    before();
    if (!fork()) return child(), 0;
    wait(0);
    after();
    execl("/bin/true", "true", NULL);
}
"""
IN_STEP = """
#include <time.h>
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
#define HALF(name, odd) __attribute__((noinline)) void name(void) { while (now() / 50000 % 2 == odd) ; }
HALF(first, 0) HALF(second, 1)
int main(void) {
    for (int i = 0; i < 3000; i++) first(), second();
}
"""
SHORT_THREADS = """
#include <pthread.h>
#include <time.h>
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
#define SPIN(name, ns) __attribute__((noinline)) void *name(void *unused) { \\
    for (long end = now() + ns; now() < end;) for (volatile int i = 0; i < 10000; i++) ; \\
    return unused; }
SPIN(brief, 500000) SPIN(steady, 200000000)
int main(void) {
    pthread_t thread;
    for (int i = 0; i < 200; i++) pthread_create(&thread, 0, brief, 0), pthread_join(thread, 0);
    steady(0);
}
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The benchmark's workload, with no frame pointers, built in a folder for each effort of `tokenize`."""
    top = tmp_path_factory.mktemp("builds")
    for name, effort in {"base": 1, "the same": 1, "slight": 1.02, "slow": 4}.items():
        (top / name).mkdir()
        shutil.copy(ROOT / "scripts/bench/compare/workload.c", top / name)
        flags = ["-O1", "-g", "-fomit-frame-pointer", f"-DEFFORT={effort}"]
        subprocess.run(["gcc", *flags, "-o", "workload", "workload.c"], cwd=top / name, check=True)
    return top


@pytest.fixture(autouse=True)
def private_folders(warehouse):
    """No test finds a repository around it, or leaves a temporary file."""
    temporary = warehouse.folder / "tmp 100%p"
    temporary.mkdir()
    warehouse.env = {name: value for name, value in warehouse.env.items() if not name.startswith(("GIT", "CI_"))}
    warehouse.env |= {"TMPDIR": str(temporary), "GIT_CEILING_DIRECTORIES": str(warehouse.folder.parent)}
    yield
    assert list(temporary.iterdir()) == []


def profiles(warehouse):
    return sorted(warehouse.json("ls", "--profiles")["rows"], key=lambda row: row["id"])


def only_on_path(warehouse, *programs):
    folder = warehouse.folder / "bin"
    folder.mkdir(exist_ok=True)
    for program in programs:
        (folder / program).symlink_to(shutil.which(program))
    return {"PATH": str(folder)}


@needs_perf
def test_stacks_are_whole_without_frame_pointers(warehouse, builds):
    """Each start has its libraries at other addresses, which perf must not mix up with the shell's."""
    script = 'for start in 1 2 3 4 5 6 7 8; do "$0" 1500; done'
    done = warehouse.run("record", "--runs", 2, "sh", "-c", script, builds / "base/workload")
    assert done.out == 16 * subprocess.check_output([builds / "base/workload", "1500"], text=True)
    stacks = warehouse.folded("cpu:cpu:nanoseconds")
    below_libc = {stack: value for stack, value in stacks.items() if "key_order" in stack}
    whole = sum(value for stack, value in below_libc.items() if ";main;handle_request;rank;" in stack)
    assert whole > 0.9 * sum(below_libc.values())
    assert not [stack for stack in stacks if "pdb_" in stack]
    assert [row["service"] for row in profiles(warehouse)] == ["sh"] * 2


@needs_perf
def test_lines_come_from_the_binary_or_from_its_debug_file(warehouse, builds):
    program = builds / "slow/workload"
    subprocess.run(["strip", "-o", warehouse.folder / "stripped", program], check=True)
    warehouse.run("record", "-s", "whole", "sh", "-c", f"{program} 5000")
    warehouse.run("record", "--symbols", program, "./stripped", 5000)
    source = (builds / "slow/workload.c").read_text().split("\n")
    for service in "whole", "stripped":
        rows = warehouse.json("top", "-s", service, "--granularity", "line", "--sort", "total")["rows"]
        hottest = next(row for row in rows if row["name"] == "tokenize")
        assert "tokens * 31" in source[hottest["line"] - 1]


@needs_perf
def test_the_total_and_the_duration_are_the_commands_own_times(warehouse):
    script = "import time\nwhile time.process_time() < 0.2: pass\ntime.sleep(0.3)\nprint(time.process_time())"
    started = time.monotonic()
    own = float(warehouse.run("record", "--frequency", 49, sys.executable, "-ISc", script).out)
    elapsed = time.monotonic() - started
    assert own <= warehouse.json("top")["total"] / 1e9 <= own + 0.05
    assert 0.5 <= warehouse.sql("SELECT duration_ns FROM profiles")[0][0] / 1e9 < elapsed


@needs_perf
def test_a_loop_that_runs_at_the_frequency_of_sampling_gets_its_true_shares(warehouse):
    subprocess.run(["gcc", "-O1", "-xc", "-o", "loop", "-"], input=IN_STEP, text=True, cwd=warehouse.folder, check=True)
    warehouse.run("record", "--frequency", 10000, "./loop")
    totals = {row["name"]: row["total"] for row in warehouse.json("top", "--limit", 0)["rows"]}
    assert 0.5 < totals["first"] / totals["second"] < 2


@needs_perf
def test_the_time_of_threads_too_short_to_sample_goes_to_no_other_function(warehouse):
    compiler = ["gcc", "-O1", "-pthread", "-xc", "-o", "threads", "-"]
    subprocess.run(compiler, input=SHORT_THREADS, text=True, cwd=warehouse.folder, check=True)
    assert "[not sampled]" in warehouse.run("record", "--frequency", 400, "./threads").err
    totals = {row["name"]: row["total"] / 1e6 for row in warehouse.json("top", "--limit", 0)["rows"]}
    assert totals["steady"] < 240 and totals["[not sampled]"] > 50


@needs_perf
def test_a_command_too_short_for_a_sample_still_has_its_time(warehouse):
    warehouse.run("record", "--frequency", 1, "true")
    assert warehouse.json("top")["total"] > 0 and set(warehouse.top()) <= {"[not sampled]", "[kernel]"}


@needs_perf
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137)])
def test_a_failed_run_gives_its_status_and_is_the_last(warehouse, script, status):
    done = warehouse.run("record", "--runs", 3, "sh", "-c", f"echo out; echo err >&2; {script}", status=status)
    assert done.out == "out\n" and done.err.startswith("err\n")
    assert [row["labels"]["exit_status"] for row in profiles(warehouse)] == [str(status)]


@needs_perf
def test_arguments_and_the_environment_arrive_unchanged(warehouse):
    arguments = ["--runs", "$HOME; `x`", "", "-l"]
    assert warehouse.run("record", "printf", "%s\n", *arguments).out.split("\n")[:-1] == arguments
    warehouse.env["odd.name"] = "kept"
    seen = warehouse.run("record", "env", "-0").out.split("\0")[:-1]
    assert dict(entry.split("=", 1) for entry in seen) == warehouse.env


@needs_perf
def test_every_run_reads_the_same_input_or_there_is_no_second(warehouse):
    with open(warehouse.write("input", "text\n")) as file:
        output = subprocess.check_output([PROGRAM, "record", "-n", "2", "cat"], stdin=file, env=warehouse.env)
    assert output == b"text\ntext\n"
    done = warehouse.run("record", "-n", 2, "cat", stdin="piped\n", status=2)
    assert done.out == "piped\n" and "is a pipe" in done.err
    assert len(profiles(warehouse)) == 3


@needs_perf
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_ends_the_command_and_its_profile_is_kept(warehouse, send, number):
    script = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_DFL)\nprint(flush=True)\ntime.sleep(200)"
    command = [PROGRAM, "record", "--runs", "2", "--", sys.executable, "-ISc", script]
    with subprocess.Popen(command, env=warehouse.env, start_new_session=True, **PIPED) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert process.wait(timeout=100) == 128 + number
    assert [row["labels"]["exit_status"] for row in profiles(warehouse)] == [str(128 + number)]


@needs_perf
def test_labels_follow_the_checkout(warehouse):
    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=warehouse.folder, env=warehouse.env, text=True).strip()

    def labels(*flags, **env):
        warehouse.run("record", *flags, "true", env=env)
        found = profiles(warehouse)[-1]["labels"]
        assert found["machine"] == os.uname().nodename
        return [found.get(key) for key in ("commit", "version", "branch")]

    assert labels() == [None] * 3
    git("init", "-q", "-b", "topic")
    git("add", warehouse.write("code", "1"))
    git("commit", "-qm", "First")
    commit = git("rev-parse", "HEAD")
    assert labels("--label", "version=1.4") == [commit, "1.4", "topic"]
    git("checkout", "-q", "--detach")
    assert labels(GITHUB_SHA=commit, GITHUB_HEAD_REF="", GITHUB_REF_NAME="main") == [commit, commit[:12], "main"]
    warehouse.write("code", "2")
    other_job = {"CI_COMMIT_SHA": "0" * 40, "CI_COMMIT_REF_NAME": "fix"}
    assert labels(**other_job) == [f"{commit}-dirty", f"{commit[:12]}-dirty", None]
    assert labels(**only_on_path(warehouse, "perf", "true")) == [None] * 3


def test_a_missing_or_forbidden_profiler_is_named_before_the_command_runs(warehouse):
    env = only_on_path(warehouse, "touch")
    assert "install linux-perf" in warehouse.run("record", "touch", "ran", env=env, status=1).err
    assert "package valgrind" in warehouse.run("record", "--instructions", "touch", "ran", env=env, status=1).err
    refusal = "Consider adjusting /proc/sys/kernel/perf_event_paranoid setting to open access"
    warehouse.write("bin/perf", f"#!/bin/sh\necho {refusal} >&2\nexit 255\n").chmod(0o755)
    message = warehouse.run("record", "touch", "ran", env=env, status=1).err
    assert "sysctl kernel.perf_event_paranoid" in message and "--instructions" in message
    assert not (warehouse.folder / "ran").exists() and profiles(warehouse) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("record", "--runs", 0, "touch", "ran"),
        ("record", "--label", "no_value", "touch", "ran"),
        ("record", "--instructions", "-F", 99, "touch", "ran"),
        ("compare", "touch ran"),
        ("compare", "touch ran", " "),
        ("compare", "--label", "side=x", "touch ran", "true"),
    ],
)
def test_a_wrong_command_line_runs_nothing(warehouse, arguments):
    warehouse.run(*arguments, status=2)
    assert not (warehouse.folder / "ran").exists() and not warehouse.path.exists()


def test_instructions_count_once_across_fork_and_exec(warehouse):
    source = warehouse.write("forks.c", FORKING)
    subprocess.run(["gcc", "-O1", "-fno-ipa-icf", "-o", "forks", source], cwd=warehouse.folder, check=True)
    warehouse.run("record", "--instructions", "./forks")
    stacks = warehouse.folded()
    counts = [value for stack, value in stacks.items() if re.search(";main;(before|child|after)$", stack)]
    assert len(counts) == 3 and len(set(counts)) == 1 and counts[0] > 100000
    assert len(profiles(warehouse)) == 1


def test_compare_names_two_percent_of_a_function_as_a_later_diff_does(warehouse, builds):
    commands = [f"cd '{builds / name}' && ./workload 200" for name in ("base", "slight")]
    done = warehouse.run("compare", "--instructions", "--check", "-f", "json", *commands, status=3)
    result = json.loads(done.out)
    assert [(row["name"], round(row["ratio"], 3)) for row in result["rows"] if row["cause"]] == [("tokenize", 1.02)]
    assert warehouse.json(*re.search("`profdb (diff .*)`", done.err)[1].split()) == result


def test_compare_passes_the_same_code_from_another_folder(warehouse, builds):
    commands = [f"'{builds / name}/workload' 200" for name in ("base", "the same")]
    warehouse.run("compare", "--instructions", "--check", "-o", "comment.md", *commands)
    assert (warehouse.folder / "comment.md").read_text().startswith("**no regressions**")


@needs_perf
def test_compare_names_a_sampled_function(warehouse, builds):
    commands = [f"{builds / name}/workload 20000" for name in ("base", "slow")]
    result = warehouse.json("compare", "--budget", "4m", *commands)
    assert "tokenize" in [row["name"] for row in result["rows"] if row["cause"] == "regression"]


@needs_perf
def test_compare_repeats_short_commands_in_turns(warehouse):
    commands = ["echo noise; printf b >>order; ! grep -Eq 'bhb+h+b' order", "echo noise; printf h >>order"]
    done = warehouse.run("compare", "--budget", "4m", *commands, status=1)
    ((repeats,), (same,)) = warehouse.sql("SELECT CAST(work AS INTEGER) FROM profiles")
    assert done.out == "" and repeats == same
    assert (warehouse.folder / "order").read_text() == "bh" + "b" * repeats + "h" * 2 * repeats + "b"


@pytest.mark.parametrize("ending", ["budget", signal.SIGINT, signal.SIGTERM])
def test_compare_does_not_pass_a_command_that_hangs_and_leaves_none_of_it_running(warehouse, ending):
    os.mkfifo(warehouse.folder / "alive")
    budget = "3s" if ending == "budget" else "4m"
    hanging = f"{sys.executable} -ISc 'import time; print(flush=True); time.sleep(500)' >alive; true"
    reader = os.open(warehouse.folder / "alive", os.O_RDONLY | os.O_NONBLOCK)
    command = [PROGRAM, "compare", "--check", "--budget", budget, "true", hanging]
    with subprocess.Popen(command, cwd=warehouse.folder, env=warehouse.env, **PIPED) as process, open(reader) as alive:
        if ending != "budget":
            select.select([alive], [], [], 200)
            process.send_signal(ending)
        assert process.wait(timeout=200) == (4 if ending == "budget" else 1)
        assert process.stdout.read()[:11] == (b"cannot tell" if ending == "budget" else b"")
        os.set_blocking(reader, True)
        assert alive.read() in ("", "\n")


@pytest.mark.parametrize("failing", ["echo broken >&2; exit 3", "mkdir ran || { echo broken >&2; exit 3; }"])
def test_compare_gives_no_verdict_on_a_command_that_fails(warehouse, failing):
    flags = () if CAN_SAMPLE else ("--instructions",)
    done = warehouse.run("compare", *flags, "--check", "-o", "comment.md", "true", failing, status=1)
    assert re.search("the head command, .*, ended with status 3: .*broken", done.err)
    assert not (warehouse.folder / "comment.md").exists() and profiles(warehouse) == []


@pytest.mark.parametrize("title", ["GitHub Actions", "GitLab"])
def test_a_job_in_the_guide_fails_a_slower_commit(warehouse, title):
    job = re.search(f"## {title}\n\n```yaml\n(.*?)```", (ROOT / "docs/guides/pull-requests.md").read_text(), re.S)[1]
    steps = re.findall(r"^ +- (?:run: )?((?:git|profdb) .*)", job, re.M)
    warehouse.write("bench.c", "int main(void) { for (volatile int i = 0; i < 100000; i++); }")
    script = """git init -q; git remote add origin .; git config user.name Test; git config user.email test@example.com
        git add bench.c; git commit -qm Base; CI_MERGE_REQUEST_DIFF_BASE_SHA=$(git rev-parse HEAD); git branch target
        sed -i s/100000/110000/ bench.c; git commit -qam Slower; GITHUB_STEP_SUMMARY=/dev/stdout"""
    # The job runs make, which must not get the flags of a sanitized build.
    env = {**warehouse.env, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "CFLAGS": "", "MAKEFLAGS": ""}
    command = ["sh", "-ec", "\n".join([script, *steps])]
    done = subprocess.run(command, cwd=warehouse.folder, env=env, stderr=subprocess.PIPE, text=True, **PIPED)
    assert done.returncode == 3 and re.search("regression .*main", done.stdout), done.stderr

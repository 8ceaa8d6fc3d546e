"""ingest --follow. A stream must give what the same text gives as a file, however it is cut."""

import gzip
import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from support import BUILD, FIXTURES, PROGRAM, ROOT, SANITIZER, Warehouse

pytestmark = pytest.mark.threads
SECOND = 10**9
START = 1767571200


def wait_for(condition):
    for _ in range(6000):
        try:
            if condition():
                return
        except sqlite3.OperationalError:  # the warehouse is still being created
            pass
        time.sleep(0.01)
    pytest.fail("the state was never reached")


class Follower:
    def __init__(self, warehouse, *arguments, interval="20ms"):
        self.warehouse = warehouse
        self.log = warehouse.folder / "stderr"
        command = [PROGRAM, "ingest", "--follow", "--interval", interval, "--format", "json", *map(str, arguments)]
        with open(self.log, "wb") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, bufsize=0, cwd=warehouse.folder, env=warehouse.env, **pipes)

    def send(self, text):
        self.process.stdin.write(text.encode() if isinstance(text, str) else text)

    def drip(self, chunks):
        """Most chunks get an interval of their own; the result must not depend on it."""
        wait_for(lambda: self.warehouse.path.exists() and self.warehouse.sql("SELECT 1 FROM warehouse"))
        for chunk in chunks:
            self.send(chunk)
            time.sleep(0.03)

    def reach(self, stacks, metric="%"):
        wait_for(lambda: self.warehouse.path.exists() and self.warehouse.folded(metric) == stacks)

    def end(self, number=None, status=0):
        if number:
            self.process.send_signal(number)
            self.process.wait(60)
        printed = self.process.communicate(timeout=60)[0]
        self.err = self.log.read_text()
        assert self.process.returncode == status, self.err
        return json.loads(printed or "{}")


@pytest.fixture
def follow(warehouse):
    started = []

    def start(*arguments, **options):
        started.append(Follower(warehouse, *arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def contents(warehouse):
    return warehouse.sql(
        """SELECT metric, folded, labels, sum(value) FROM samples JOIN stacks ON stacks.id = stack_id
           GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
    )


def spans(warehouse):
    return warehouse.sql("SELECT time_ns, duration_ns FROM profiles ORDER BY 1")


def as_file(warehouse, text, *arguments):
    other = Warehouse(warehouse.folder, "file.db")
    other.ingest(text, *arguments)
    assert contents(other)
    return other


def perf_sample(seconds, function="work", event="cpu-clock"):
    return f"app 7 {seconds:.6f}: 10000000 {event}: \n\t  4005d6 {function}+0x1 (/app)\n\t  4005f0 main+0x2 (/app)\n\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_equal_intervals_all_count_and_a_signal_commits_whole_lines(warehouse, follow, number):
    stream = follow("--service", "api", "--label", "zone=b", "-")
    for times in (1, 2, 3):
        stream.send("main;a 5\n")
        stream.reach({"main;a": 5 * times})
    stream.send("main;b 2\nmain;c 12")
    stream.end(number)
    assert warehouse.folded() == {"main;a": 15, "main;b": 2}
    assert "line 5 was complete" in stream.err
    assert warehouse.sql("SELECT DISTINCT service, labels ->> 'zone' FROM profiles") == [("api", "b")]


def test_silence_counts_as_recorded_time(warehouse, follow):
    before = time.time_ns()
    stream = follow("--rate", 100, "-")
    stream.drip(["", "", "main;a 100\n"])
    wait_for(lambda: len(spans(warehouse)) >= 8)
    stream.end()
    all_spans = spans(warehouse)
    recorded = sum(duration for _, duration in all_spans)
    assert before < all_spans[0][0] and recorded < time.time_ns() - before
    assert recorded == pytest.approx(sum(all_spans[-1]) - all_spans[0][0], rel=0.1)
    assert warehouse.json("top", "--rate")["total"] == pytest.approx(SECOND / recorded, rel=1e-4)


def test_a_finished_recording_has_no_rate(warehouse):
    warehouse.ingest("main;a 3\nmain;b 4", "--follow", "--interval", "1h")
    assert warehouse.folded() == {"main;a": 3, "main;b": 4}
    assert warehouse.json("top", "--rate")["total"] is None


CSV = ["--frames", "op", "--values", "size"]
STREAMS = {
    "a name that ends in a number": (["main;a 1\n", "main;thread 12 5\n", "# only this\n", "junk\n"], []),
    "two counts": (["main;a 1 2\n", "main;b 3 4\n"], []),
    "a heading": (["# hi\nsamples/count cpu/nanoseconds\n", "main;a 1 20\n", "main;b 3 40\n"], []),
    "a banner": (["Tracing... Hit Ctrl-C to end.\n", "main;a 1\nmain;b 2\nmain;b 1\n"], []),
    "a unit": (["main;a 1.5\n", "", "main;b 2\n"], ["--unit", "ms", "--sample-type", "wall"]),
    "no counts": (["main;a\n", "\n", "main;a\n"], ["--counts", "none"]),
    "windows": ([b"\xef\xbb\xbfmain;\xc3", b"\xa9 1\r", b"\nmain;caf\xe9 2\r\n"], []),
    "an encoding": ([b"op,size\n\x93", b'\xfa,1\n"\x96{\n', b'b",2\n'], [*CSV, "--encoding", "cp932"]),
    "returns": (["main;a 1\rmain;b 2\r", "main;a 4\r"], []),
    "quotes": (["Report\nop,size\n", 'a,1\n"b\n', 'c",2\n', "bad\n", "a,3\n"], CSV),
    "semicolons": (["op;size\n", "a,b,c;1,5\n", "d,e,f;1.234\n", "g;2,250\n"], CSV),
    "tabs": (["size\top\n", "1\ta,b;c\n", "size\top\n2\td\n"], CSV),
    "dates": (["t,op\n", "25/01/2026 10:00,a\n", "01/02/2026 10:00,b\n"], ["--frames", "op", "--time-field", "t"]),
    "json": (['{"op":"a","size":1}\n{"op":"a"}\n', '{"op":"b"}\n', 'x\n', '{"op":"c",', '"size":2}\n'], CSV),
}


@pytest.mark.parametrize("name", STREAMS)
def test_what_the_start_shows_holds_for_the_whole_stream(warehouse, follow, name):
    chunks, arguments = STREAMS[name]
    stream = follow(*arguments, "-")
    stream.drip(chunks)
    stream.end()
    assert contents(warehouse) == contents(as_file(warehouse, chunks[0][:0].join(chunks), *arguments))


@pytest.mark.parametrize("path", sorted((FIXTURES / "perf").glob("*.txt.gz")), ids=lambda path: path.name)
def test_perf_text_may_be_cut_anywhere(warehouse, follow, path):
    text = gzip.decompress(path.read_bytes())
    cuts = [0, *sorted(random.Random(path.name).sample(range(len(text)), 8)), len(text)]
    stream = follow("-")
    stream.drip(text[start:end] for start, end in zip(cuts, cuts[1:]))
    stream.end()
    whole = as_file(warehouse, text)
    assert contents(warehouse) == contents(whole)
    assert "could not be read" not in stream.err
    if duration := spans(whole)[0][1]:
        assert sum(each for _, each in spans(warehouse)) == pytest.approx(duration, abs=20)


def test_samples_with_a_clock_cover_it_once_whenever_they_arrive(warehouse, follow):
    stream = follow("--time", START, "-")
    stream.send(perf_sample(50))
    stream.reach({"main;work": 1}, "cpu:samples:%")
    stream.drip([perf_sample(50.5, "fault", "page-faults"), perf_sample(52), perf_sample(51.25, "late")])
    stream.end()
    all_spans = [span for span in spans(warehouse) if span[1] > 1]
    assert all_spans[0][0] == START * SECOND + 1 and abs(sum(all_spans[-1]) - (START + 2) * SECOND) <= 1
    assert all(0 <= after[0] - sum(before) <= 1 for before, after in zip(all_spans, all_spans[1:]))
    assert warehouse.json("top", "--rate")["total"] == pytest.approx(0.03 / 2)
    late = warehouse.json("top", "--rate", "--from", START + 1, "--to", START + 2)
    assert late["total"] == pytest.approx(0.01) and late["rows"][0]["name"] == "late"


@pytest.mark.parametrize("later", ['b,"1,5"\n', 'b,"1,5"\nc,2.345\n'])
def test_a_row_that_contradicts_the_stored_decimal_mark_ends_the_stream(warehouse, follow, later):
    stream = follow("--frames", "op", "--values", "dur:us", "-")
    stream.send("op,dur\na,1.234\n")
    stream.reach({"a": 1234}, "event:dur:%")
    stream.send(later)
    stream.end(status=1)
    assert "dur:us:decimal-comma" in stream.err and "all up to line 2 is stored" in stream.err
    assert warehouse.folded("event:dur:%") == {"a": 1234}


def test_a_long_gap_between_events_takes_a_bounded_number_of_profiles(warehouse):
    text = f"t,op\n{START},a\n{START + 30 * 86400},b\n"
    warehouse.ingest(text, "--follow", "--frames", "op", "--time-field", "t")
    assert len(spans(warehouse)) < 10010
    assert sum(duration for _, duration in spans(warehouse)) == 30 * 86400 * SECOND + 1
    assert warehouse.top("--from", START + 1) == {"b": (1, 1)}


@pytest.mark.parametrize(
    "first, second, arguments, line",
    [("# c\nmain 1\n", "main 1\nbad\n", [], 4), ("op,size\nmain,1\n", "\nb,x\n", CSV, 4),
     ('{"op":"main","size":1}\n', "{\n", CSV, 2)],
)
@pytest.mark.parametrize("strict", [False, True])
def test_messages_count_lines_from_the_start(follow, first, second, arguments, line, strict):
    stream = follow(*arguments, *["--strict"] * strict, "-")
    stream.send(first)
    stream.reach({"main": 1}, "event:count:%" if arguments else "%")
    stream.send(second)
    stream.end(status=int(strict))
    assert f"line {line}:" in stream.err


def test_a_wrong_guess_of_two_counts_stops_the_stream(follow):
    stream = follow("-")
    stream.send("main;thread 12 5\n")
    stream.reach({"main;thread": 5})
    stream.send("main;a 1\n")
    stream.end(status=1)
    assert "--counts one" in stream.err and "up to line 1 is stored" in stream.err


def test_a_locked_warehouse_holds_up_neither_the_writer_nor_the_times(warehouse, follow):
    stream = follow("-")
    stream.send("main;a 1\n")
    stream.reach({"main;a": 1})
    with closing(sqlite3.connect(warehouse.path, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        stream.send("main;b 1\n")
        stream.process.stdin.writelines([b"main;c 1\n" * 400] * 200)  # far more than a pipe holds
        released = time.time_ns()
    stream.end()
    assert warehouse.top("--to", f"{released / SECOND:.6f}")["b"] == (1, 1)
    assert warehouse.folded() == {"main;a": 1, "main;b": 1, "main;c": 80000}


def test_a_fifo_outlives_its_writers(warehouse, follow):
    os.mkfifo(warehouse.folder / "pipe")
    stream = follow("pipe")
    for times in (1, 2):
        warehouse.write("pipe", "main;a 1\n")
        stream.reach({"main;a": times})
    stream.end(signal.SIGTERM)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def test_a_growing_file_is_resumed_and_may_be_rotated(warehouse, follow):
    log = warehouse.write("log.csv", "op,size\na,1\n")
    warehouse.run("ingest", *CSV, log)
    append(log, "b,2\nc,")
    stream = follow(*CSV, log)
    stream.reach({"a": 1, "b": 2}, "%size%")
    stream.end(signal.SIGINT)
    stream = follow(*CSV, log)
    append(log, "30\n")
    stream.reach({"a": 1, "b": 2, "c": 30}, "%size%")
    log.rename(warehouse.folder / "old.csv")
    warehouse.write("log.csv", "size;op\n400;dddd\n")
    stream.reach({"a": 1, "b": 2, "c": 30, "dddd": 400}, "%size%")
    warehouse.write("log.csv", "op,size\na,5\n")
    stream.reach({"a": 6, "b": 2, "c": 30, "dddd": 400}, "%size%")
    stream.end(signal.SIGINT)


def test_a_resumed_file_keeps_its_place_and_what_its_stored_rows_showed(warehouse, follow):
    arguments = [*CSV, "--encoding", "cp1252"]
    log = warehouse.write("log.csv", "op;size\n€€€;1,5\n".encode("cp1252"))
    for more, expected in [("", {}), ("b;1.234\n", {"b": 1234}), ("b;2\n", {"b": 1236})]:
        append(log, more)
        stream = follow(*arguments, log)
        stream.reach({"€€€": 1.5, **expected}, "%size%")
        stream.end(signal.SIGINT)


def test_times_of_day_pass_midnight_between_intervals(warehouse, follow):
    stream = follow("--frames", "op", "--time-field", "t", "--time", START, "-", interval="200ms")
    stream.send("t,op\n23:59:59,a\n")
    stream.reach({"a": 1})
    stream.send("00:00:01,b\n")
    stream.end()
    assert warehouse.top("--from", START + 1, "--to", START + 3) == {"b": (1, 1)}


def test_a_field_that_no_record_has_is_told_before_the_end(follow):
    stream = follow("--frames", "op", "--values", "sise", "-")
    stream.send('{"op":"a","size":1}\n')
    wait_for(lambda: "no record so far has the field 'sise'" in stream.log.read_text())
    stream.end()
    assert "unknown field 'sise'" in stream.err


@pytest.mark.parametrize("first, second", [(1, 1), (1, 3), (2000, 2000), (2000, 100000)])
def test_a_file_that_is_written_anew_to_at_least_its_size_is_read_from_its_start(warehouse, follow, first, second):
    log = warehouse.write("log.txt", "old 1\n" * first)
    stream = follow(log)
    stream.reach({"old": first})
    stream.process.send_signal(signal.SIGSTOP)
    os.waitpid(stream.process.pid, os.WUNTRACED)
    log.write_text("new 2\n" * second)
    stream.process.send_signal(signal.SIGCONT)
    stream.reach({"old": first, "new": 2 * second})
    stream.end(signal.SIGINT)


def test_signals_that_come_together_are_one_request_to_stop(warehouse, follow):
    """As from `timeout`, which signals the process and then its group."""
    stream = follow("-", interval="1h")
    stream.drip(["a 1\n"])
    stream.process.send_signal(signal.SIGSTOP)
    os.waitpid(stream.process.pid, os.WUNTRACED)
    stream.process.send_signal(signal.SIGINT)
    stream.process.send_signal(signal.SIGTERM)
    stream.end(signal.SIGCONT)
    assert warehouse.folded() == {"a": 1}


def test_of_two_that_follow_one_file_one_stops(warehouse, follow):
    log = warehouse.write("log.txt", "a 1\n")
    first = follow(log, interval="1h")
    first.reach({"a": 1})
    append(log, "b 5\n")
    second = follow(log)
    second.reach({"a": 1, "b": 5})
    second.end(signal.SIGINT)
    first.end(signal.SIGINT, status=1)
    assert "another process" in first.err
    assert warehouse.folded() == {"a": 1, "b": 5}


def test_a_folder_gives_each_file_once_it_is_complete(warehouse, follow):
    warehouse.write("in/README", "not a profile")
    watcher = follow("--path-labels", "{service}/{version}/**", "in")
    warehouse.write("in/api/1/a.folded", "main;a 1\n")
    watcher.reach({"main;a": 1})
    warehouse.write("in/api/1/c.tmp", "main;c 4\n")
    warehouse.write("in/api/1/bad", b"\0\1\2\3" * 9)
    with open(warehouse.folder / "in/api/1/slow.folded", "w") as slow:
        print("main;slow 1", end="", file=slow, flush=True)
        warehouse.write("in/web/2/deep/er/b.folded", "main;b 2\n")
        watcher.reach({"main;a": 1, "main;b": 2})
        print("0", file=slow)
    os.rename(warehouse.folder / "in/api/1/c.tmp", warehouse.folder / "in/api/1/c")
    append(warehouse.folder / "in/api/1/a.folded", "main;a 2\n")
    watcher.reach({"main;a": 3, "main;b": 2, "main;c": 4, "main;slow": 10})
    counts = watcher.end(signal.SIGTERM)
    assert [counts[key] for key in ("added", "replaced", "present", "refused")] == [4, 1, 0, 1]
    assert warehouse.top("--service", "web", "--where", "version=2") == {"main": (0, 2), "b": (2, 2)}
    again = warehouse.json("ingest", "--path-labels", "{service}/{version}/**", "in", status=1)
    assert (again["added"], again["present"]) == (0, 4)


@pytest.mark.parametrize(
    "text, arguments, cause",
    [
        (gzip.compress(b"main;a 1\n"), [], "decompress it"),
        ("main;a 1\n".encode("utf-16"), [], "iconv"),
        ("main;a 1\n", ["--sample-type", "inuse_space"], "snapshots"),
        ("op,size\na,1\nb,2\n", [], "--frames"),
        ("op,size\na,1\n", ["--frames", "opp"], "unknown field 'opp'"),
        ("no\nstacks\n", ["--input-format", "collapsed"], "--counts none"),
        ("main;a 1\na;b;c 1\n", ["--max-depth", 2], "line 2: a stack is deeper"),
        ("{}\n", ["--input-format", "pprof"], "can be followed"),
    ],
)
def test_what_cannot_be_followed_is_refused(warehouse, text, arguments, cause):
    assert cause in warehouse.ingest(text, "--follow", *arguments, status=1).err
    assert not spans(warehouse)


@pytest.mark.parametrize(
    "arguments, status",
    [
        (["nothing"], 1),
        (["nothing", "either"], 1),
        (["--follow", "nothing"], 1),
        (["--follow", "-", "."], 2),
        (["--follow", "--duration", "1s", "-"], 2),
        (["--follow", "--interval", "1us", "-"], 2),
        (["--interval", "1s", "-"], 2),
        (["--follow", "--dry-run", "-"], 0),
    ],
)
def test_a_run_that_can_load_nothing_creates_no_warehouse(warehouse, arguments, status):
    warehouse.run("ingest", *arguments, stdin="main;a 1\n", status=status)
    assert not warehouse.path.exists()


@pytest.mark.skipif(bool(SANITIZER), reason="the example is built without the sanitizer's runtime")
def test_the_append_example_runs(warehouse):
    program = warehouse.folder / "append"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}", "-lprofdb"]
    subprocess.run(["cc", ROOT / "docs/examples/append.c", *flags, "-o", program], check=True)
    subprocess.run([program, warehouse.path], env={"LD_LIBRARY_PATH": BUILD}, check=True)
    assert warehouse.top("--service", "worker", "--metric", "sent") == {"send": (5050, 5050), "serve": (0, 5050)}


def test_a_followed_file_is_not_loaded_again_whole(warehouse, follow):
    log = warehouse.write("log", "main;a 1\n")
    stream = follow(log)
    stream.reach({"main;a": 1})
    stream.end(signal.SIGTERM)
    for more in ("", "main;b 1\n"):
        append(log, more)
        for arguments in ([], ["--replace"]):
            assert "--follow" in warehouse.run("ingest", *arguments, log, status=1).err
    assert warehouse.folded() == {"main;a": 1}


@pytest.mark.parametrize(
    "lines",
    [
        ["[", '{"f": "a", "n": 1},', '  {"f": ["b", "c"], "n": 2},', '{"f": "a", "n": 4}', "]"],
        ['[{"f": "a", "n": 1},', '{"f": ["b", "c"], "n": 2},', '{"f": "a", "n": 4}]'],
        ['[ {"f": "a", "n": 1}', ', {"f": ["b", "c"], "n": 2}', ', {"f": "a", "n": 4} ]'],
    ],
)
def test_an_array_with_one_record_a_line_is_followed(warehouse, follow, lines):
    follower = follow("--frames", "f", "--values", "n", "--strict", "-")
    follower.drip(line + "\n" for line in lines)
    assert follower.end()["warnings"] == []
    assert warehouse.folded("event:n:count") == {"a": 5, "b;c": 2}


def test_an_array_of_records_on_several_lines_is_refused(follow):
    follower = follow("--frames", "f", "-")
    follower.send(json.dumps([{"f": "a"}, {"f": "b"}], indent=1))
    follower.end(status=1)
    assert "only JSON with one record a line can be followed" in follower.err

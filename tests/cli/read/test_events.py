"""Event logs in CSV, TSV and JSON Lines."""

import csv
import io
import json
import random
import re
import shlex
from collections import Counter
from decimal import Decimal

import pytest
from stored import sums, totals
from support import FIXTURES

CSV = (FIXTURES / "events/io.csv").read_text()
JSONL = (FIXTURES / "events/io.jsonl").read_text()
ROWS = list(csv.reader(io.StringIO(CSV)))
RECORDS = [json.loads(line) for line in JSONL.splitlines()]
OPTIONS = "--frames comm,tracepoint --values bytes:bytes,duration:ms --label-fields path,pid --time-field time".split()
COUNT, BYTES, DURATION = "event:count:count", "event:bytes:bytes", "event:duration:nanoseconds"
START_NS = 1768485600_250_000_000


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def in_german(row):
    time = re.sub(r"(\d+)-(\d+)-(\d+)T(.*)Z", r"\3.\2.\1 \4", row[0])
    grouped = [f"{int(cell):,}".replace(",", ".") if cell else "" for cell in (row[2], row[5])]
    return [time, row[1], grouped[0], row[3], row[4], grouped[1], row[6].replace(".", ",")]


DIALECTS = {
    "csv": CSV,
    "tsv": written(ROWS, delimiter="\t"),
    "bars": written(ROWS, delimiter="|"),
    "all quoted, with a mark": "\ufeff" + written(ROWS, quoting=csv.QUOTE_ALL),
    "utf-16": written(ROWS, delimiter="\t").encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "title and empty rows": written([["I/O trace; comm and path"] + [""] * 6, [""] * 7, *ROWS, [""] * 7]),
    "other headers": written([["Time", " COMM", "PID", "Trace point", "Path", "Bytes", "Duration (ms)"], *ROWS[1:]]),
    "commented header": "# made by a tracer\n# " + CSV + "# end\n",
    "joined": written(ROWS[:3]) + "\ufeff" + written(ROWS[:1] + ROWS[3:]),
    "german": "sep=;\n" + written([ROWS[0], *map(in_german, ROWS[1:])], delimiter=";"),
    "json lines": JSONL,
    "json array": json.dumps(RECORDS, indent=1),
    "json documents": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "json with text and capitals": "".join(
        json.dumps({k.title(): v for k, v in zip(ROWS[0], row)}) + ",\r\n" for row in ROWS[1:]
    ),
}


def stack_and_labels(stack, labels):
    return (*(frame.function for frame in stack), labels["path"], labels["pid"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_sums_of_the_plain_table(warehouse, dialect):
    expected = {COUNT: Counter(), BYTES: Counter(), DURATION: Counter()}
    for _, comm, pid, tracepoint, path, size, duration in ROWS[1:]:
        for metric, value in ((COUNT, 1), (BYTES, int(size or 0)), (DURATION, Decimal(duration) * 10**6)):
            expected[metric][comm, tracepoint, path, pid] += value
    warehouse.ingest(DIALECTS[dialect], *OPTIONS, "--strict", *["--encoding", dialect] * (dialect == "windows-1252"))
    for metric, values in expected.items():
        assert sums(warehouse, metric, stack_and_labels) == dict(+values)
    assert warehouse.sql("SELECT time_ns, duration_ns FROM profiles") == [(START_NS, 24_750_000_000)]


def test_events_regroup_by_any_kept_field(warehouse):
    warehouse.ingest(CSV, *OPTIONS)
    assert warehouse.json("top")["metric"] == COUNT
    root = warehouse.json("tree", "--by", "path,comm", "--metric", "count", "--height", "bytes")["root"]
    [log] = [child for child in root["c"] if child["n"].endswith("/var/lib/db/wal")]
    assert (log["t"], log["ht"]) == (2, 1048576) and log["c"][0]["n"].endswith("postgres")
    assert warehouse.json("top", "--metric", "bytes", "--where", "comm=nginx")["total"] == 1330


def test_slices_fall_on_round_times(warehouse):
    warehouse.ingest(CSV, *OPTIONS, "--slice", "10s")
    query = "SELECT time_ns, total FROM profiles JOIN profile_totals ON profile_id = id WHERE metric = ? ORDER BY 1"
    assert [(time // 10**9 % 60, total) for time, total in warehouse.sql(query, COUNT)] == [(0, 3), (10, 2), (20, 1)]
    assert warehouse.sql("SELECT min(time_ns), sum(duration_ns) FROM profiles") == [(START_NS, 24_750_000_000)]


def test_a_log_is_the_same_file_sliced_or_whole(warehouse):
    warehouse.ingest(CSV, *OPTIONS)
    warehouse.ingest(CSV, *OPTIONS, "--slice", "10s", "--replace")
    assert totals(warehouse)[COUNT] == len(RECORDS)


def test_the_earliest_event_starts_a_sliced_log_wherever_it_stands(warehouse):
    options = ["--frames", "f", "--time-field", "t:s", "--slice", "10s", "--time", "1768485600"]
    warehouse.ingest(column([25, 3, 14, 27], name="t"), *options)
    query = "SELECT time_ns / 1000000000 - 1768485600, duration_ns / 1000000000 FROM profiles ORDER BY 1"
    assert warehouse.sql(query) == [(0, 2), (2, 10), (12, 10), (22, 2)]


@pytest.mark.parametrize("dialect", ["csv", "tsv", "german", "title and empty rows", "json lines", "json array"])
def test_without_frames_the_message_lists_the_fields_and_a_command_that_works(warehouse, dialect):
    warehouse.write("FILE", DIALECTS[dialect])
    message = warehouse.run("ingest", "FILE", status=1).err
    assert message.endswith(", ".join(ROWS[0]) + "\n")
    warehouse.run(*shlex.split(re.search("`profdb (.*)`", message)[1]))
    assert totals(warehouse)[COUNT] == len(RECORDS)


def column(values, delimiter=",", name="v"):
    return written([["f", name], *(["x", value] for value in values)], delimiter=delimiter)


@pytest.mark.parametrize(
    "values, delimiter, option, total",
    [
        (["1.234"], ",", "v:us", 1234),
        (["1,234", "0.5"], ",", "v:us", 1234500),
        (["1,234", "0,5"], ";", "v:us", 1734),
        (["1.234", "1.000.000"], ";", "v:ns", 1001234),
        (["1.234", "2,5"], "\t", "v:us", 1236500),
        (["1,234"], ";", "v:us:decimal-comma", 1234),
        (["1,234"], ";", "v:us:decimal-point", 1234000),
        (["1\u00a0234,5", "1'000", "12,34,567"], ";", "v:us", 1236801500),
        (["1.5E+03", "+2", "−1", "0x10", "n/a", "", "-"], ",", "v:ns", 1517),
        (["2 ms", "3us", "4"], ",", "v:ns", 2003004),
        ([str(2**53 + 1), "2"], ",", "v:ns", 2**53 + 3),
    ],
)
def test_numbers(warehouse, values, delimiter, option, total):
    warehouse.ingest(column(values, delimiter), "--frames", "f", "--values", option, "--strict")
    assert totals(warehouse) == {COUNT: len(values), "event:v:nanoseconds": total}


@pytest.mark.parametrize(
    "values, delimiter", [(["7", "1,234"], ","), (["7", "1.234"], ";"), (["1.5", "1,234", "1,5"], ";")]
)
def test_an_ambiguous_number_is_refused_with_the_way_out(warehouse, values, delimiter):
    message = warehouse.ingest(column(values, delimiter), "--frames", "f", "--values", "v:ms", status=1).err
    assert f"line 3: '{values[1]}' in 'v' could be 1.234 or 1234" in message and "v:ms:decimal-comma" in message


def test_a_decimal_comma_after_the_held_back_values_is_refused_with_the_way_out(warehouse):
    text = column(["1.234"] * 2**17 + ["0,5"], ",")
    assert "v:us:decimal-comma" in warehouse.ingest(text, "--frames", "f", "--values", "v:us", status=1).err
    warehouse.ingest(text, "--frames", "f", "--values", "v:us:decimal-comma")
    assert totals(warehouse)["event:v:nanoseconds"] == 1234000 * 2**17 + 500


@pytest.mark.parametrize(
    "times, option, start, seconds",
    [
        (["1768485600.25", "1768485602.25"], "t", START_NS, 2),
        ([str(START_NS + 1)], "t", START_NS + 1, 0),
        (["1768485600250"], "t:ms", START_NS, 0),
        (["2026-01-15 15:00:00.25+01:00"], "t", START_NS, 0),
        (["1/15/2026 2:00:00.25 PM", "1/16/2026 12:00:00.25 AM"], "t", START_NS, 36000),
        (["15 Jan 2026 14:00:00.25"], "t", START_NS, 0),
        (["01/02/2026 14:00:00.25"], "t:dmy", START_NS + 17 * 86400 * 10**9, 0),
        (["01/02/26 14:00:00.25"], "t:mdy", START_NS - 13 * 86400 * 10**9, 0),
        (["23:59:58", "00:00:03"], "t", None, 5),
        (["5000000", "8000000"], "t:us", None, 3),
    ],
)
def test_times(warehouse, times, option, start, seconds):
    warehouse.ingest(column(times, name="t"), "--frames", "f", "--time-field", option, "--strict")
    [(time, duration)] = warehouse.sql("SELECT time_ns, duration_ns FROM profiles")
    assert (time if start else None, duration or 0) == (start, seconds * 10**9)


def test_units_come_from_headers_and_a_count_field_replaces_the_implicit_one(warehouse):
    warehouse.ingest("f,lat_us,Size (KB),count\nx,2,3,40\ny,1,1,2\n", "--frames", "f", "--values", "lat_us,size,count")
    assert totals(warehouse) == {
        "event:records:count": 2,
        "event:lat_us:nanoseconds": 3000,
        "event:size:bytes": 4096,
        COUNT: 42,
    }
    assert warehouse.json("top")["total"] == 42


def test_a_rate_is_not_in_the_unit_that_ends_its_name(warehouse):
    names = ["bytes_per_s", "read_kb_s", "ops_sec", "cycles per byte"]
    warehouse.ingest(written([["f", *names], ["x", 2, 2, 2, 2]]), "--frames", "f", "--values", ",".join(names))
    assert totals(warehouse) == {COUNT: 1, **{f"event:{name}:count": 2 for name in names}}


def test_negative_values_count_with_a_warning(warehouse):
    assert "negative in 1 record" in warehouse.ingest(column([20, -11]), "--frames", "f", "--values", "v").err
    assert totals(warehouse)["event:v:count"] == 9


@pytest.mark.parametrize(
    "text, total, left_out",
    [
        ("f,v\na,1\nb,2\nTotal,3\n", 3, True),
        ("f;g;v\na;r;1.500\nb;w;2,5\n;;1.502,5\n", 1502.5, True),
        ("f,g,v\na,r,1\na,w,2\na Total,,3\nb,r,4\n", 7, True),
        ("f,v\na,1\nb,2\nsum,4\n", 7, False),
        ("f,g,v\na,r,1\nb,w,2\n,,4\n", 7, False),
        ("f,g,v\na,r,1\nb,w,2\nc,,3\n", 6, False),
    ],
)
def test_a_row_of_totals_is_told_from_an_event(warehouse, text, total, left_out):
    assert ("row of totals" in warehouse.ingest(text, "--frames", "f", "--values", "v").err) == left_out
    assert totals(warehouse)["event:v:count"] == total


@pytest.mark.parametrize("units", [",,-", ",ms,bytes", "-,[ms],(KB)", "n/a,%,req/s"])
@pytest.mark.parametrize("values", [[], ["--values", "d"]])
def test_a_row_of_units_under_a_header_is_no_event(warehouse, units, values):
    part = f"f,d,size\n{units}\na,1,2\nb,3,4\n"
    assert "line 2: it is a row of units" in warehouse.ingest(part * 2, "--frames", "f", *values).err
    assert warehouse.folded(COUNT) == {"a": 2, "b": 2}


@pytest.mark.parametrize("rows", ["s,ms,b\na,x,y\n", ",x,-\na,x,y\n", "a,x,y\n,,-\n"])
def test_an_event_that_resembles_a_row_of_units_counts(warehouse, rows):
    warehouse.ingest("f,d,size\n" + rows, "--frames", "f", "--strict")
    assert totals(warehouse) == {COUNT: 2}


def test_json_fields_may_be_nested_absent_or_a_list_of_frames(warehouse):
    text = '{"task": {"comm": "db"}, "stack": ["main", "read"], "a.b": 2}\n{"stack": "idle", "a.b": 1e1}\n'
    warehouse.ingest(text, "--frames", "task.comm,stack", "--values", "a.b", "--strict")
    assert warehouse.folded("event:a.b:count") == {"db;main;read": 2, "[no task.comm];idle": 10}


@pytest.mark.parametrize(
    "row, cause",
    [
        ("Total,,,,,1066290,1248.125", "row of totals"),
        ("2026-01-15T14:00:26Z,a,1,b,/c,d,5,6", "more cells"),
        ("2026-01-15T14:00:26Z,a,1,b", "fewer cells"),
        ("2026-01-15T14:00:26Z,a,1,b,/c,5 ms,6", "'5 ms' in 'bytes' is not a number"),
        ("2026-02-30T14:00:26Z,a,1,b,/c,5,6", "is not a time"),
    ],
)
def test_a_row_that_is_no_event_is_left_out_with_a_warning(warehouse, row, cause):
    assert cause in warehouse.ingest(CSV + row, *OPTIONS, "--strict", status=1).err
    assert "line 8: " in warehouse.ingest(CSV + row, *OPTIONS).err
    assert totals(warehouse)[BYTES] == sum(record["bytes"] or 0 for record in RECORDS)


@pytest.mark.parametrize(
    "text, options, message",
    [
        (CSV, "--frames comm,tracepont", "unknown field 'tracepont'"),
        (JSONL, "--frames comm --values size", "unknown field 'size'"),
        (CSV, "--frames comm --values path", "6 of its 6 records cannot be read"),
        ("f,F \nx,y\n", "--frames f_", "2 columns are named"),
        ('f,v\nx,1\n"y,2\nz,3\n', "--frames f", "line 3: a quote opens here"),
        ('f\tg\tv\na\t"GET\t1\nb\tx\t2\nc\t"PUT\t4\n', "--frames f", "line 2: a quote opens here"),
        ("COMM  BYTES\ndd    512\n", "--frames comm", "commas, semicolons, tabs or bars"),
        (json.dumps({"total": 6, "events": RECORDS}), "--frames comm", "jq -c '.events[]'"),
        ("// trace\n" + DIALECTS["json array"], "--frames comm", "remove the text around the JSON"),
        (column(["01/02/2026"]), "--frames f --time-field v", "v:dmy or v:mdy"),
        (column(["81234"]), "--frames f --time-field v", "has no unit"),
        (CSV, "--frames comm --time-field time:bytes", "unit of time"),
    ],
    ids=range(12),
)
def test_refusals(warehouse, text, options, message):
    done = warehouse.ingest(text, *options.split(), status=None)
    assert done.returncode and message in done.err


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_survives_quoting(warehouse, delimiter):
    chance = random.Random(5)
    rows = [
        ["a" + "".join(chance.choices('x é,;\t"\n=', k=chance.randrange(6))) + "z" for _ in range(3)]
        for _ in range(300)
    ]
    text = written([["f", "other", "note"], *rows], delimiter=delimiter, lineterminator="\n")
    warehouse.ingest(text, "--frames", "f", "--label-fields", "note", "--strict")
    assert sums(warehouse, COUNT, lambda _, labels: (labels["f"], labels["note"])) == Counter(
        (row[0], row[2]) for row in rows
    )


def test_damaged_logs_never_crash_it(warehouse):
    chance = random.Random(13)
    originals = [text for text in DIALECTS.values() if isinstance(text, str)]
    for index in range(300):
        text = chance.choice(originals)
        for _ in range(3):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice([*'\n",;.:/-e{[\0', "9" * 30, "1e27"]) + text[at + chance.randrange(3) :]
        warehouse.write(f"damaged/{index}.txt", text)
    for options in (OPTIONS, []):
        assert warehouse.run("ingest", "--dry-run", *options, "damaged", status=1).err

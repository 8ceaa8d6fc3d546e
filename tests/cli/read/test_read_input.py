"""Compression, encodings, size limits, and files that are no profiles."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import pytest
from pprof_writer import block, pprof
from support import FIXTURES, PROGRAM, Warehouse

# Several times the size of the reader's buffers, with characters that straddle their ends.
LINES = [f"größe;函数{index % 50};🔥{'é' * (index % 7)} {index}\n" for index in range(30000)]
TEXT = "".join(LINES).encode()
TOTAL = sum(range(30000))


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


PACKERS = {"gzip": lambda data: gzip.compress(data, 1), "zstd": through("zstd", "-c"), "LZ4": through("lz4", "-c")}


@pytest.mark.parametrize("name", PACKERS)
def test_compression_changes_nothing_not_even_identity(warehouse, name):
    pack, middle = PACKERS[name], len(TEXT) // 2
    forms = [TEXT, pack(TEXT), pack(TEXT[:middle]) + pack(b"") + pack(TEXT[middle:]), PACKERS["gzip"](pack(TEXT))]
    for form in forms:
        warehouse.ingest(form, "--time", "2026-01-05", "--strict")
    assert warehouse.sql("SELECT total FROM profile_totals") == [(TOTAL,)]


@pytest.mark.parametrize("name", PACKERS)
def test_compressed_pprof(warehouse, name):
    warehouse.ingest(PACKERS[name](pprof([("a;b", 7)])))
    assert warehouse.folded() == {"a;b": 7}


@pytest.mark.parametrize("name", PACKERS)
def test_a_cut_or_damaged_stream_is_refused_whole(warehouse, name):
    packed = PACKERS[name](TEXT)
    middle = len(packed) // 2
    for cut in (middle, len(packed) - 1):
        assert f"the {name} data is cut short" in warehouse.ingest(packed[:cut], status=1).err
    for damaged in (packed[:middle] + b"\x55" * 8 + packed[middle + 8:], packed + b"something else"):
        assert f"the {name} data is damaged" in warehouse.ingest(damaged, status=1).err
    warehouse.ingest("a;b 1\n")
    assert warehouse.folded() == {"a;b": 1}


def test_padding_and_skippable_frames_are_passed_over(warehouse):
    warehouse.ingest(gzip.compress(b"a;b 1\n") + bytes(500))
    warehouse.ingest(b"\x50\x2a\x4d\x18\2\0\0\0xx" + PACKERS["zstd"](b"a;b 2\n"))
    assert warehouse.folded() == {"a;b": 3}


@pytest.mark.parametrize("name", PACKERS)
def test_a_bomb_stops_at_the_limit(warehouse, name):
    bomb = PACKERS[name](PACKERS[name](b"a;b 1\n" * 10**6) * 2000)
    assert "limit of 1048576 bytes (--max-size)" in warehouse.ingest(bomb, "--max-size", "1M", status=1).err


def test_the_size_limit_is_exact(warehouse):
    warehouse.ingest("a;b 1\n", "--max-size", 5, status=1)
    warehouse.ingest("a;b 1\n", "--max-size", 6)


def test_layers_of_compression_are_limited(warehouse):
    data = b"a;b 1\n"
    for _ in range(5):
        data = gzip.compress(data)
    assert "more than 4 times" in warehouse.ingest(data, status=1).err


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"])
def test_a_mark_or_the_option_names_the_encoding(warehouse, encoding, marked):
    plain = Warehouse(warehouse.folder, "plain.db")
    plain.ingest(TEXT)
    text = "\ufeff" * marked + TEXT.decode().replace("\n", "\r\n")
    run = warehouse.ingest(text.encode(encoding), "--strict", "--encoding", "latin1" if marked else encoding)
    assert "warning" not in run.err
    assert warehouse.folded() == plain.folded()
    assert warehouse.top()["größe"] == (0, TOTAL)


@pytest.mark.parametrize("name, encoding", [("größe;€", "cp1252"), ("main;日本語の関数", "shift_jis"), ("表;ソ", "gbk")])
@pytest.mark.parametrize("follow", [[], ["--follow"]])
def test_other_encodings_are_named_and_never_guessed(warehouse, name, encoding, follow):
    data = f"{name} 1\n".encode(encoding)
    assert "--encoding" not in warehouse.ingest(data, "--encoding", encoding, *follow).err
    assert warehouse.folded() == {name: 1}
    unnamed = Warehouse(warehouse.folder, "unnamed.db")
    assert "--encoding" in unnamed.ingest(data, *follow).err
    assert unnamed.folded() == {data[:-3].decode(errors="backslashreplace"): 1}


def test_the_warning_says_when_a_mark_overrides_the_option(warehouse):
    assert "byte order mark" in warehouse.ingest(b"\xef\xbb\xbfa;caf\xe9 1\n", "--encoding", "cp1252").err
    assert "byte order mark" not in warehouse.ingest(b"a;caf\xe9 1\n").err


def test_a_character_may_span_two_reads(warehouse):
    warehouse.ingest(("a;日本語日本語日本語 1\n" * 100000).encode("shift_jis"), "--encoding", "shift_jis")
    assert warehouse.folded() == {"a;日本語日本語日本語": 100000}


def test_a_last_letter_that_could_take_an_accent_is_kept(warehouse):
    warehouse.ingest(b"main;a", "--counts", "none", "--encoding", "cp1258")
    assert warehouse.folded() == {"main;a": 1}


@pytest.mark.parametrize(
    "data, arguments, status, message",
    [
        (b"a;b 1\n", ["--encoding", "klingon"], 2, "unknown --encoding 'klingon'"),
        (b"a;b 1\n", ["--encoding", "utf-8//IGNORE"], 2, "unknown --encoding"),
        (b"a;b 1\na;\xff 1\n", ["--encoding", "shift_jis"], 1, "byte 8: it is not valid shift_jis"),
        (b"a;b 1\na;\xff 1\n", ["--encoding", "utf-8", "--follow"], 1, "byte 8: it is not valid utf-8"),
        (b"\xffa;b 1\n", ["--encoding", "ascii"], 1, "byte 0: it is not valid ascii"),
        ("a;b 1\n".encode("utf-16")[:-1], [], 1, "byte 12: it is not valid UTF-16LE, which its byte order mark"),
        ("a;b 1\n".encode("utf-16le"), [], 1, "--encoding"),
        ("op,n\na,1\n".encode("utf-16le"), ["--frames", "op"], 1, "--encoding"),
        ("größe,n\na,1\n".encode("cp1252"), ["--frames", "größe"], 1, "--encoding"),
    ],
)
def test_text_that_does_not_fit_its_encoding_is_refused(warehouse, data, arguments, status, message):
    assert message in warehouse.ingest(data, *arguments, status=status).err


def test_replace_reads_a_file_again_in_its_encoding(warehouse):
    path = warehouse.write("a.folded", "größe 1\n".encode("cp1252"))
    warehouse.run("ingest", path)
    assert "--replace" in warehouse.run("ingest", "--encoding", "cp1252", path).err
    warehouse.run("ingest", "--encoding", "cp1252", "--replace", path)
    assert warehouse.folded() == {"größe": 1}


def test_shift_jis(warehouse):
    warehouse.run("ingest", "--encoding", "shift_jis", FIXTURES / "cases/shift-jis.folded")
    assert "日本語の関数" in warehouse.top()


def zip_archive(name="a.folded"):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a;b 1\n")
    return out.getvalue()


def tar_archive():
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.folded"))
    return out.getvalue()


RESOURCE = block(1, block(1, block(1, b"service.name") + block(2, block(1, b"api"))))
UNREADABLE = {
    "a Perfetto trace": block(1, b"\x18\x01\x50\x01" + block(6, b"")) + block(1, b"\x40\x05\x50\x02") * 3,
    "from `node --prof`": "v8-version,11,3,244,8,-node.38,0\nv8-platform,linux,linux\n",
    "an export from Instruments": '<?xml version="1.0"?>\n<trace-query-result>\n<node/>',
    "a call tree copied from Instruments": "Weight\tSelf Weight\t\tSymbol Name\n1.00 s  100.0%\t0 s\t \tshop (12)\n",
    "gprof's gmon.out": b"gmon\1" + bytes(40),
    "a report of gprof": "Flat profile:\n\nEach sample counts as 0.01 seconds.\n",
    "stackprof --json": b"\4\x08{\x0d:\x0cversionf\x081.2",
    "mojo2austin": b"MOJ\3\1austin\0003.7.0\0",
    "cProfile's printed report": "  4 function calls in 0.1 seconds\n\n   ncalls  tottime  percall\n",
    "it is empty": b"",
    "perf script -i": b"2ELIFREP" + bytes(100),
    "JVM heap dump": b"JAVA PROFILE 1.0.2\0" + bytes(20),
    "go tool trace": b"go 1.23 trace\0\0\0\1\1",
    "core dump": b"\x7fELF\2\1\1" + bytes(9) + b"\4\0" + bytes(50),
    "zip archive": zip_archive(),
    "save the sheet as CSV": zip_archive("xl/worksheets/sheet1.xml"),
    "tar archive": tar_archive(),
    "xz -dc": lzma.compress(b"a;b 1\n"),
    "bzip2 -dc": bz2.compress(b"a;b 1\n"),
    "profdb merge": b"SQLite format 3\0" + bytes(100),
    "JSLB": b"\xdc\xdfJSLB\1\0" + bytes(20),
    "seems to hold no profiles": block(1, RESOURCE + block(2, block(2, block(1, b"cpu.time")))),
    "OTLP traces": block(1, RESOURCE + block(2, block(2, block(1, bytes(range(16)))))),
    "titled '502 Bad Gateway'": b"<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n</html>",
    "SVG picture": b'<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg width="1200">\n</svg>',
    "'404 page not found'": b"404 page not found\n",
    "'Error 503'": b"Error 503\n",
    "without curl's -i": b"HTTP/1.1 200 OK\r\n\r\na;b 1\n",
    "Prometheus": b"# HELP go_goroutines Goroutines.\ngo_goroutines 12\n",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 12\n",
    "none of the formats": bytes(range(1, 256)),
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_a_file_that_is_no_profile_is_explained(warehouse, message):
    assert message in warehouse.ingest(UNREADABLE[message], status=1).err


def test_a_program_is_no_profile(warehouse):
    assert "--symbols FILE" in warehouse.run("ingest", PROGRAM, status=1).err

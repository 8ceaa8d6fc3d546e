"""What all commands share: flags, help, exit statuses and where output goes; and how ingest tells of its work."""

import json
import os
import re
import shlex
import signal
import stat
import subprocess

import pytest
from support import PROGRAM, ROOT
from terminal import on_terminal

COMMANDS = sorted(path.stem for path in (ROOT / "src/cli/commands").glob("*.c"))


@pytest.fixture
def loaded(warehouse):
    warehouse.ingest("main;a 7\nmain;b 2\n", "--service", "top", "--time", "2026-01-05")
    warehouse.ingest("main;c 100\n", "--service", "other", "--time", "2026-01-06")
    return warehouse


@pytest.mark.parametrize(
    "line",
    [
        "top --service top --format json",
        "top --service=top --format=json",
        "--service top --format json top",
        "--format json top -s top",
        "top -stop -fjson --",
        "--rate=false -s top -f json -- top",
    ],
)
def test_flags_go_anywhere_in_either_form(loaded, line):
    assert json.loads(loaded.run(*line.split()).stdout)["total"] == 9


@pytest.mark.parametrize(
    "line, message",
    [
        ("tpo", "unknown command 'tpo' (did you mean 'top'?)"),
        ("help tpo", "did you mean 'top'?"),
        ("top --servcie x", "unknown flag '--servcie' (did you mean '--service'?)"),
        ("top -focus x", "did you mean '--focus'?"),
        ("top --limit", "--limit needs a value"),
        ("top --limit -1", "--limit takes a whole number"),
        ("top --limit 1 --limit 2", "only once"),
        ("top --sort totl", "did you mean 'total'?"),
        ("top --aggregate=", "choose from: sum, mean, last"),
        ("top --rate=maybe", "true or false"),
        ("top --profile 1,x", "ids such as"),
        ("top --profile 0", "ids such as"),
        ("top --step 0s", "above 0"),
        ("top extra", "unexpected argument 'extra'"),
        ("top --db=", "--db needs"),
        ("tree --min-fraction 1/0", "takes a number"),
        ("tree --min-fraction nan", "takes a number"),
        ("ingest", "needs PATH"),
        ("ingest --work 0 x", "above 0"),
        ("ingest --max-size lots x", "a size above 0"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(warehouse, line, message):
    done = warehouse.run(*line.split(), status=2)
    assert message in done.err and "--help" in done.err and not done.out


def test_a_fraction_can_be_written_three_ways(loaded):
    trees = [loaded.json("tree", "--min-fraction", text)["root"] for text in ("0.05", "5%", "1/20", "0")]
    assert trees[0] == trees[1] == trees[2] != trees[3]


def test_the_overview_lists_every_command(warehouse):
    assert sorted(re.findall(r"^  (\w+)  ", warehouse.run("--help").out, re.M)) == COMMANDS
    assert warehouse.run(status=2).out == warehouse.run("help").out
    assert re.fullmatch(r"profdb \d+\.\d+\.\d+\n", warehouse.run("--version").out)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_flags_are_accepted(warehouse, command):
    text = warehouse.run(command, "--help").out
    assert text == warehouse.run("help", command).out
    examples = re.findall(r"(?:^  |\| )profdb (.*)", text.split("Examples:")[1], re.M)
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)
        ends = [at for at, word in enumerate(words) if word in ("|", "||", "&&", ">", ">>", "<", "&", "--")]
        warehouse.run(*words[: min(ends, default=None)], "--help")
    assert not warehouse.path.exists()


def test_the_warehouse_is_the_flag_else_the_variable_else_profiles_db(warehouse):
    warehouse.ingest("a 1\n", "--db", "flag.db", env={"PROFDB": "variable.db"})
    warehouse.ingest("a 2\n", env={"PROFDB": "variable.db"})
    warehouse.ingest("a 3\n", env={"PROFDB": ""})
    totals = [warehouse.json("top", "--db", name)["total"] for name in ("flag.db", "variable.db", "profiles.db")]
    assert totals == [1, 2, 3]


@pytest.mark.parametrize(
    "line, status",
    [
        ("ls", 1),
        ("top -o out.txt", 1),
        ("export -o out.pb.gz", 1),
        ("sql VACUUM --write", 1),
        ("ingest --dry-run -", 0),
        ("ingest --label nonsense -", 2),
        ("ingest --time nonsense -", 2),
    ],
)
def test_nothing_is_created_by_a_query_a_dry_run_or_a_mistake(warehouse, line, status):
    warehouse.run(*line.split(), stdin="a 1\n", status=status)
    assert list(warehouse.folder.iterdir()) == []


def test_an_output_file_is_replaced_only_on_success_and_keeps_its_link_and_mode(loaded):
    target = loaded.write("kept.txt", "old")
    target.chmod(0o640)
    (loaded.folder / "link.json").symlink_to(target)
    loaded.run("top", "--service", "missing", "-o", "link.json", status=1)
    assert target.read_text() == "old"
    assert loaded.run("top", "-o", "link.json").out == ""
    assert json.loads(target.read_text())["total"] == 109
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert [path.name for path in loaded.folder.glob("*.txt*")] == ["kept.txt"]


def test_output_never_replaces_the_warehouse(loaded):
    (loaded.folder / "alias").symlink_to(loaded.path)
    assert "would overwrite the warehouse" in loaded.run("export", "-o", "alias", status=2).err
    assert loaded.json("top")["total"] == 109


def test_a_failed_write_is_an_error_and_a_closed_pipe_is_not(loaded):
    assert "No space left" in loaded.run("top", "-o", "/dev/full", status=1).err
    assert "No such file" in loaded.run("top", "-o", "missing/out", status=1).err
    loaded.ingest("".join(f"main;function{number} 1\n" for number in range(20000)))
    for line in ("top --limit 0", "export --format jsonl", "sql -f csv VALUES(1)", "--help"):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([PROGRAM, *line.split()], stdout=writer, stderr=subprocess.PIPE, env=loaded.env)
        os.close(writer)
        assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("shown_as", ["table", "json", "csv", "markdown"])
def test_warnings_go_to_standard_error_in_every_format(loaded, shown_as):
    done = loaded.run("top", "--from", "2030-01-01", "--format", shown_as)
    assert re.match(r"profdb: warning: .*2026-01-05", done.err)
    assert ("2026-01-05" in done.out) == (shown_as == "json")


def test_ingest_counts_files_and_names_each_refusal_once(warehouse):
    warehouse.write("in/-good", "a 1\n")
    warehouse.write("in/bad\x1b[2J", b"\x1f\x8b\x08 cut short")
    first = warehouse.run("ingest", "in", status=1)
    assert first.out == "1 added, 0 already present, 1 refused\n"
    assert first.err.count("\n") == 1 and first.err.count("bad\\x1b[2J") == 1
    again = warehouse.json("ingest", "in", status=1)
    assert (again["added"], again["present"], again["refused"]) == (0, 1, 1)
    assert [refusal["source"] for refusal in again["refusals"]] == ["in/bad\x1b[2J"]
    warehouse.write("-dash", "b 1\n")
    assert warehouse.run("ingest", "--dry-run", "--", "-dash").out.startswith("dry run: 1 added")
    assert warehouse.json("top")["total"] == 1


def test_a_warning_from_many_files_is_shown_a_few_times(warehouse):
    for number in range(20):
        warehouse.write(f"in/{number}", "a;b 1\n" * 9 + f"a;c {number + 1}\n" + f"no count {number}x\n")
    done = warehouse.run("ingest", "in", "--format", "json")
    assert len(json.loads(done.out)["warnings"]) == 20
    assert len(done.err.splitlines()) == 4 and "17 more like this" in done.err


def test_only_a_terminal_gets_a_progress_bar_and_it_is_wiped(warehouse):
    for number in range(4):
        warehouse.write(f"in/{number}", f"a {number + 1}\n")
    assert warehouse.run("ingest", "--dry-run", "in").err == ""
    shown = on_terminal(warehouse, "ingest", "in")
    assert "1/4 files" in shown and shown.endswith("\r\x1b[K4 added, 0 already present, 0 refused\n")


def test_an_interrupted_ingest_keeps_what_it_read_and_can_be_finished(warehouse):
    """Refusals fill the unread pipe of standard error, which holds the program in mid-run until the signal is sent."""
    for number in range(1000):
        warehouse.write(f"in/{number:04}a", f"a;f{number} 1\n")
        warehouse.write(f"in/{number:04}{'b' * 200}", b"\x1f\x8b\x08")
    with subprocess.Popen(
        [PROGRAM, "ingest", "in", "--format", "json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=warehouse.folder,
        env=warehouse.env,
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    added = json.loads(out)["added"]
    assert process.returncode == 1 and b"interrupted" in err and 0 < added < 1000
    assert warehouse.json("top")["total"] == added
    assert warehouse.json("ingest", "in", status=1)["added"] == 1000 - added

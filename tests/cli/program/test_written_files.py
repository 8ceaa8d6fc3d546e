"""The files that profdb writes: who may read them, and whether their names tell the truth."""

import os
import stat
import struct

import pytest
from support import Warehouse

GROUPS = [12345] if os.geteuid() == 0 else [group for group in os.getgroups() if group != os.getegid()]
needs_group = pytest.mark.skipif(not GROUPS, reason="needs a second group")


@pytest.fixture
def loaded(warehouse):
    before = os.umask(0o022)
    warehouse.ingest("main;secret 1\n")
    yield warehouse
    os.umask(before)


def access(path):
    return stat.S_IMODE(path.stat().st_mode), path.stat().st_gid


def set_access(path, mode, group):
    os.chown(path, -1, group)
    path.chmod(mode)


COPIES = {"copy.db": ["backup", "copy.db"], "merged.db": ["merge", "--db", "merged.db", "profiles.db"],
          "top.csv": ["top", "-o", "top.csv"], "cpu.pb.gz": ["export", "-o", "cpu.pb.gz"]}


@needs_group
@pytest.mark.parametrize("mode, folder_mode", [(0o600, 0o700), (0o640, 0o750)])
def test_what_is_made_from_a_closed_warehouse_is_closed(loaded, mode, folder_mode):
    set_access(loaded.path, mode, GROUPS[0])
    for name, command in COPIES.items():
        loaded.run(*command)
        assert access(loaded.folder / name) == (mode, GROUPS[0]), name
    loaded.run("report", "-o", "report")
    assert access(loaded.folder / "report") == (folder_mode, GROUPS[0])
    assert access(loaded.folder / "report/index.html")[1] == GROUPS[0]


def test_what_is_made_from_an_open_warehouse_is_open(loaded):
    for name, command in COPIES.items():
        loaded.run(*command)
        assert access(loaded.folder / name) == (0o644, os.getegid()), name


@needs_group
def test_a_replaced_file_or_report_keeps_its_mode_and_group(loaded):
    for name, command in [("copy.db", ["backup", "--replace", "copy.db"]), ("top.csv", COPIES["top.csv"]),
                          ("report/index.html", ["report", "-o", "report"]), ("report", ["report", "-o", "report"])]:
        loaded.run(*command)
        wanted = (0o2750 if name == "report" else 0o640, GROUPS[0])
        set_access(loaded.folder / name, *wanted)
        loaded.run(*command)
        assert access(loaded.folder / name) == wanted, name


@needs_group
def test_a_copy_is_open_only_to_those_who_can_read_all_its_sources(loaded):
    other = Warehouse(loaded.folder, "other.db")
    other.ingest("main 2\n")
    set_access(other.path, 0o640, GROUPS[0])
    loaded.run("merge", "--db", "both.db", "profiles.db", "other.db")
    assert access(loaded.folder / "both.db") == (0o640, GROUPS[0])
    loaded.run("backup", "copy.db")
    other.run("backup", "--replace", "copy.db")
    assert access(loaded.folder / "copy.db") == (0o640, GROUPS[0])
    loaded.path.chmod(0o640)
    loaded.run("merge", "--db", "neither.db", "profiles.db", "other.db")
    assert access(loaded.folder / "neither.db")[0] == 0o600


@needs_group
@pytest.mark.parametrize("own, theirs, same_group, status", [
    (0o644, 0o600, True, 1), (0o644, 0o640, True, 1), (0o640, 0o600, True, 1), (0o640, 0o640, False, 1),
    (0o660, 0o640, True, 0), (0o600, 0o640, False, 0), (0o664, 0o444, False, 0)])
def test_merge_opens_no_profile_to_new_readers(loaded, own, theirs, same_group, status):
    other = Warehouse(loaded.folder, "other.db")
    other.ingest("main 2\n")
    set_access(loaded.path, own, GROUPS[0])
    set_access(other.path, theirs, GROUPS[0] if same_group else os.getegid())
    assert ("cannot read other.db" in loaded.run("merge", "other.db", status=status).err) == status
    assert loaded.sql("SELECT count(*) FROM profiles") == [(2 - status,)]
    assert access(loaded.path) == (own, GROUPS[0])


def test_an_access_control_lists_mask_is_not_given_to_the_group(loaded):
    owner, named_user, group, mask, others = 1, 2, 4, 16, 32
    entries = [(owner, 6, -1), (named_user, 4, 12345), (group, 0, -1), (mask, 4, -1), (others, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(loaded.path, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("needs access control lists")
    loaded.run("backup", "copy.db")
    assert os.getxattr(loaded.folder / "copy.db", "system.posix_acl_access") == acl
    loaded.run("top", "-o", "top.csv")
    assert access(loaded.folder / "top.csv")[0] == 0o600


@pytest.mark.parametrize("command, advice", [
    ("export -o x.parquet", ".jsonl"), ("export -o x.CSV", ".jsonl"), ("export -o x.svg", ".folded"),
    ("export -o x.jsonl.gz", ".pb.gz"), ("export -f collapsed -o x.pb.gz", ".folded"), ("flame -o x.png", ".svg"),
    ("flame -f svg -o x.html", ".svg"), ("top -o x.xlsx", ".csv"), ("top -o x.html", "profdb flame"),
    ("tree -f csv -o x.json.gz", ".csv"), ("sql SELECT(1) -o x.db", ".csv"), ("backup x.db.gz", "compress"),
    ("report -o x.html", "index.html")])
def test_an_ending_that_names_another_format_is_refused(loaded, command, advice):
    message = loaded.run(*command.split(), status=2).err
    assert "would write" in message and advice in message
    assert not list(loaded.folder.glob("x*"))


@pytest.mark.parametrize("command, start", [
    ("export -o x.pb.gz", b"\x1f\x8b"), ("export -o x.v1.4", b"\x1f\x8b"), ("export -o x.txt", b"main;"),
    ("export -o x.FOLDED", b"main;"), ("export -o x.speedscope.json", b"{"), ("flame -o x.htm", b"<!"),
    ("flame -f view -o x.json", b"{"), ("top -f json -o x.txt", b"{"), ("top -o x.CSV", b"self,")])
def test_other_endings_choose_the_format_or_leave_it_open(loaded, command, start):
    loaded.run(*command.split())
    assert (loaded.folder / command.split()[-1]).read_bytes().startswith(start)

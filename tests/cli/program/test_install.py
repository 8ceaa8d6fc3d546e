"""make install, make uninstall and make deb, into scratch folders."""

import os
import re
import subprocess

import pytest
from support import BUILD, FIXTURES, ROOT, SANITIZER

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="a sanitized library needs a sanitized program")


def shell(*command, cwd=None, **env):
    inherited = {name: value for name, value in os.environ.items() if name not in ("PROFDB", "MAKEFLAGS")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env={**inherited, **env}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def make(*arguments):
    """Leaves the system's cache of libraries alone, which two tests could not write at once."""
    return shell("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments, LDCONFIG="true")


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.mark.parametrize("static", [False, True])
def test_the_example_builds_through_pkg_config_and_runs(prefix, tmp_path, static):
    flags = shell(
        "pkg-config", "--cflags", "--libs", *["--static"] * static, "profdb", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
    ).split()
    flags = ["-l:libprofdb.a" if static and flag == "-lprofdb" else flag for flag in flags]
    source = prefix / "share/doc/profdb/docs/examples/hotspots.c"
    shell("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", source, *flags, "-o", tmp_path / "hotspots")
    (tmp_path / "in.folded").write_text("main;a 7\nmain;b 2\nmain 1\n")
    printed = shell("./hotspots", "x.db", "in.folded", cwd=tmp_path, LD_LIBRARY_PATH="" if static else f"{prefix}/lib")
    assert printed == "7 count  a\n2 count  b\n1 count  main\n"


def test_the_library_has_a_soname_and_exports_just_what_the_headers_declare(prefix):
    library = prefix / "lib/libprofdb.so"
    assert "[libprofdb.so.1]" in shell("readelf", "-d", library)
    exported = set(re.findall(r" [^A] (\w+)", shell("nm", "-D", "--defined-only", library)))
    headers = "".join(path.read_text() for path in (prefix / "include/profdb").glob("*.h"))
    assert exported == set(re.findall(r"^PROFDB_API [^(]*?(\w+)\(", headers, re.M))
    assert all(name.startswith("profdb_") for name in exported)


def test_each_header_stands_alone(prefix):
    headers = sorted((prefix / "include/profdb").glob("*.h"))
    assert headers and shell("cc", "-std=c11", "-pedantic", "-Wall", "-fsyntax-only", *headers) == ""


def test_the_man_page_and_completions_cover_every_command_and_flag(prefix):
    program = prefix / "bin/profdb"
    page = shell("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/profdb.1")
    assert "warning" not in page.split("NAME")[0] and "troff:" not in page
    zsh = prefix / "share/zsh/site-functions/_profdb"
    shell("zsh", "-n", zsh)
    bash = (prefix / "share/bash-completion/completions/profdb").read_text()
    for source in (ROOT / "src/cli/commands").glob("*.c"):
        assert f"profdb {source.stem}" in page
        for flag in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", shell(program, source.stem, "--help"), re.M):
            assert flag in page and flag in bash and flag in zsh.read_text()


@pytest.mark.parametrize(
    "words, expected",
    [
        ("ing", ["ingest"]),
        ("top --gran", ["--granularity"]),
        ("top --granularity f", ["function", "file"]),
        ("--db x.db export --format = s", ["speedscope"]),
        ("top --focus ''", []),
    ],
)
def test_bash_completes(prefix, words, expected):
    script = f"""source {prefix}/share/bash-completion/completions/profdb
        COMP_WORDS=(profdb {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _profdb; echo "${{COMPREPLY[@]}}" """
    assert shell("bash", "-c", script).split() == expected


def test_uninstall_removes_what_install_staged_and_nothing_else(tmp_path):
    staged = tmp_path / "two words"
    (staged / "opt/bin").mkdir(parents=True)
    (staged / "opt/bin/other").touch()
    make("install", f"DESTDIR={staged}", "PREFIX=/opt")
    assert {"opt/bin/profdb", "opt/lib/profdb.so", "opt/include/profdb.h"} < set(files_in(staged))
    assert "libdir=/opt/lib\n" in (staged / "opt/lib/pkgconfig/profdb.pc").read_text()
    make("uninstall", f"DESTDIR={staged}", "PREFIX=/opt")
    assert files_in(staged) == ["opt/bin/other"]
    assert not (staged / "opt/include/profdb").exists()


def test_the_package_holds_a_program_and_an_extension_that_work(tmp_path):
    package = re.search(r"^\S+\.deb$", make("deb"), re.M)[0]
    assert "libsqlite3-0" in shell("dpkg-deb", "--field", package, "Depends")
    shell("dpkg-deb", "--extract", package, tmp_path)
    program, extension = tmp_path / "usr/bin/profdb", next(tmp_path.glob("usr/lib/*/profdb.so"))
    shell(program, "ingest", FIXTURES / "go/cpu.pb.gz", cwd=tmp_path)
    hottest = shell("sqlite3", "profiles.db", f".load {extension}", "SELECT name FROM hotspots LIMIT 1", cwd=tmp_path)
    assert shell(program, "top", "--limit", 1, cwd=tmp_path).split()[-1] == hottest.strip()

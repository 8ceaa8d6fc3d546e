"""Runs the built program against a warehouse in a scratch folder."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
BUILD = Path(os.environ.get("PROFDB_BUILD", ROOT / "build"))
PROGRAM = BUILD / "profdb"
SANITIZER = os.environ.get("PROFDB_SANITIZER", "")
# A sanitizer's report must not pass for the program's own exit status 1.
SANITIZER_OPTIONS = {f"{name}_OPTIONS": "exitcode=99" for name in ("ASAN", "UBSAN", "LSAN", "TSAN")}
needs_plain_build = pytest.mark.skipif(bool(SANITIZER), reason="a sanitized extension needs a sanitized host")


class Warehouse:
    def __init__(self, folder, name="profiles.db"):
        self.folder = Path(folder)
        self.path = self.folder / name
        self.env = {**os.environ, **SANITIZER_OPTIONS, "PROFDB": str(self.path)}

    def run(self, *arguments, status=0, stdin=b"", env=None):
        """Runs profdb in the scratch folder and checks its exit status, unless that is None."""
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=self.folder,
            env={**self.env, **(env or {})},
            timeout=300,
        )
        done.out = done.stdout.decode(errors="replace")
        done.err = done.stderr.decode(errors="replace")
        assert done.returncode == status or (status is None and 0 <= done.returncode <= 4), done.err
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def ingest(self, content, *arguments, **options):
        """Loads text or bytes through standard input."""
        return self.run("ingest", *arguments, "-", stdin=content, **options)

    def top(self, *arguments):
        """Each function's (self, total)."""
        return {row["name"]: (row["self"], row["total"]) for row in self.json("top", "--limit", 0, *arguments)["rows"]}

    def sql(self, query, *parameters):
        """Rows from Python's own SQLite, with nothing loaded."""
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(query, parameters).fetchall()

    def folded(self, metric="%"):
        """Each stack's stored value, for the metrics whose name is LIKE the pattern."""
        query = """SELECT folded, sum(value) FROM samples JOIN stacks ON stacks.id = stack_id
                   WHERE metric LIKE ? GROUP BY folded"""
        return dict(self.sql(query, metric))

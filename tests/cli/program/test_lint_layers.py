"""scripts/lint-layers, on small trees with one #include each."""

import subprocess

import pytest
from support import ROOT

HEADERS = """src/base/pool.h src/model/tree.h src/query/merge.h src/render/table.h src/request/request.h
    src/serve/serve.h src/serve/internal.h src/store/read.h src/store/write.h src/store/catalog.h
    include/profdb/core.h""".split()


def lint(root, source, include):
    for name, text in {**dict.fromkeys(HEADERS, ""), source: f"#include <stdio.h>\n#include {include}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([ROOT / "scripts/lint-layers", root], capture_output=True, text=True)
    assert done.stderr == ""
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    "source, include",
    [
        ("src/base/a.c", '"profdb/core.h"'),
        ("src/read/perf/a.c", '"base/pool.h"'),
        ("src/store/upkeep/a.c", '"store/catalog.h"'),
        ("src/store/a.c", "<sqlite3.h>"),
        ("src/pages/a.c", '"store/read.h"'),
        ("src/upkeep/a.c", '"store/write.h"'),
        ("src/cli/a.c", '"serve/serve.h"'),
        ("src/sql/a.c", '"request/request.h"'),
    ],
)
def test_an_allowed_include_passes(tmp_path, source, include):
    assert lint(tmp_path, source, include) == (0, "")


@pytest.mark.parametrize(
    "source, include, rule",
    [
        ("src/base/a.h", '"model/tree.h"', "base may use only the public API"),
        ("src/render/a.c", '"query/merge.h"', "render may use only the public API, base, model"),
        ("src/render/a.c", '"../query/merge.h"', "render may use only"),
        ("src/render/a.c", "<query/merge.h>", "render may use only"),
        ("src/regress/a.c", '"store/write.h"', "regress may use only"),
        ("src/ingest/a.c", '"store/catalog.h"', "ingest may use only"),
        ("src/ingest/a.c", '"request/request.h"', "ingest may use only"),
        ("src/cli/commands/a.c", '"model/tree.h"', "cli may use only"),
        ("src/cli/a.c", '"serve/internal.h"', "cli may use only"),
        ("src/upkeep/a.c", "<sqlite3.h>", "SQLite's headers belong only in store, sql, extension"),
        ("include/profdb/a.h", '"base/pool.h"', "a public header may include nothing from src"),
    ],
)
def test_a_forbidden_include_is_named_with_its_line_and_rule(tmp_path, source, include, rule):
    status, output = lint(tmp_path, source, include)
    assert status == 1 and output.count("\n") == 1
    assert output.startswith(f"{source}:2: includes {include[1:-1]}, but {rule}")


def test_a_new_folder_needs_a_row(tmp_path):
    status, output = lint(tmp_path, "src/new/a.c", "<stdlib.h>")
    assert status == 1 and "src/new has no row" in output

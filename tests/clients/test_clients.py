"""Other makers' clients against the server: Pyroscope's agent for Node.js, Connect's client, Go's tools and curl."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from serving import Server
from support import FIXTURES, Warehouse

HERE = Path(__file__).parent
SLOWDOWN = FIXTURES / "slowdown"


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)


def run(warehouse, *command, fails=False, stdin=None):
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {"PPROF_TMPDIR": str(warehouse.folder), "GOTOOLCHAIN": "local", "GOPROXY": "off", "CGO_ENABLED": "0"}
    done = subprocess.run(
        command, cwd=warehouse.folder, env=env, input=stdin, capture_output=True, text=True, timeout=900
    )
    assert bool(done.returncode) == fails, done.stderr
    return done


def test_the_nodejs_agent_needs_only_an_address(warehouse):
    with Server(warehouse, "--accept-pushes", env={"PROFDB_TOKEN": "sesame"}) as server:
        run(warehouse, "node", HERE / "busy.js", server.url.rstrip("/"), "sesame")
    assert "warning" not in server.log.read_text()
    wall = warehouse.json("top", "-s", "primes", "-m", "wall:wall", "-w", "region=north", "-w", "job=counting")
    assert "countPrimes" in wall["rows"][0]["name"] and wall["rows"][0]["self_share"] > 0.5
    assert wall["temporality"] == "delta" and wall["profiles"] >= 2
    assert 0.3 < warehouse.json("top", "-m", "wall:wall", "--rate")["total"] / 1e9 < 1.3
    heap = warehouse.json("top", "-m", "inuse_space", "--focus", "hoard")
    assert heap["temporality"] == "gauge" and heap["total"] > 0


def test_connects_own_client_pushes_in_each_encoding_and_understands_refusals(warehouse):
    file, services = FIXTURES / "go/cpu.pb.gz", ["proto", "proto-gzip", "json", "json-gzip"]
    with Server(warehouse, "--accept-pushes", env={"PROFDB_TOKEN": "sesame"}) as server:
        output = run(warehouse, "node", HERE / "connect.js", server.url, "sesame", file).stdout
    refusals = {"damaged": "InvalidArgument", "stranger": "Unauthenticated"}
    assert dict(map(str.split, output.splitlines())) == dict.fromkeys(services, "ok") | refusals
    warehouse.run("ingest", "--service", "file", file)
    assert all(warehouse.top("-s", service) == warehouse.top("-s", "file") for service in services)


def test_an_expression_that_go_accepts_matches_what_it_does_in_go(warehouse):
    names = ["ab", "a-b", "a.b", "a:b", "b=a", "a_1", "Z", "é", "a]", "b^"]
    pieces = [*"ab-.:=^$*+?|)]]é", "[", "[", "[^", "(", "(?P<1>", "(?i)z", "[:alpha:]", "{2}", "a-z", "-"]
    pieces += [r"\w", r"\d", r"\W", r"\pL", r"\p{Lu}", r"\b", r"\z", r"\x2d", r"\055", r"\]", r"\Q.\E"]
    chance = random.Random(int(os.environ.get("PROFDB_SEED", 1)))

    def some():
        return "".join(chance.choices(pieces, k=chance.randint(1, 4)))

    patterns = {chance.choice([some(), f"[{some()}]", f"{some()}[{some()}]"]) for _ in range(1000)} - set(names)
    output = run(warehouse, "go", "run", HERE / "matches.go", *names, stdin="\n".join(sorted(patterns))).stdout
    warehouse.ingest("".join(f"{name} 1\n" for name in names))
    expected = {pattern: set(matches) for pattern, *matches in (line.split("\t") for line in output.splitlines())}
    assert len(expected) > 300
    assert {pattern: set(warehouse.top(f"--focus={pattern}")) for pattern in expected} == expected


@pytest.fixture
def server(warehouse):
    with Server(warehouse, "--accept-pushes") as running:
        for number, path in enumerate(sorted(SLOWDOWN.glob("v1.1/*.pb.gz"))):
            body = ["--data-binary", f"@{path}"] if number % 2 else ["--form", f"file=@{path}"]
            run(warehouse, "curl", "--fail", *body, f"{running.url}ingest?service=api")
        yield running


def pprof_top(warehouse, *sources):
    text = run(warehouse, "go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", *sources).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(flat), int(total)) for flat, total, name in rows}


def test_pprof_reads_from_the_server_what_it_reads_from_the_files(warehouse, server):
    expected = pprof_top(warehouse, *SLOWDOWN.glob("v1.1/*.pb.gz"))
    assert len(expected) > 10
    assert pprof_top(warehouse, f"{server.url}profile?service=api&from=10000d") == expected
    refused = run(warehouse, "go", "tool", "pprof", "-top", f"{server.url}profile?service=apu", fails=True)
    assert "did you mean 'api'" in refused.stderr


def test_go_optimises_with_a_fetched_profile(warehouse, server):
    if "-pgo" not in run(warehouse, "go", "help", "build").stdout:
        pytest.skip("profile-guided builds need Go 1.21 or later on PATH")
    for name in "orders.go", "find_v1.1.go":
        shutil.copy(SLOWDOWN / name, warehouse.folder)
    run(warehouse, "curl", "--fail", "-o", "default.pgo", f"{server.url}profile?service=api&metric=cpu")
    flags = "-pgo=default.pgo", "-gcflags=-d=pgodebug=1", "-trimpath"
    log = run(warehouse, "go", "build", *flags, "-o", "orders", "orders.go", "find_v1.1.go").stderr
    assert re.search(r"hot-node enabled increased budget=\d+ for func=main\.", log), log

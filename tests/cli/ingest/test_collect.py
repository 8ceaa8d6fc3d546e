"""profdb-collect, against a real Go service and mocks of broken ones, all on loopback."""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import BUILD, FIXTURES, ROOT


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "service"
    offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}
    build = ["go", "build", "-o", program, FIXTURES / "collect/service.go"]
    subprocess.run(build, env={**os.environ, **offline}, check=True)
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as running:
        yield running.stdout.readline().strip()


@pytest.fixture
def dead():
    """A port that is ours, and refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@contextmanager
def mock(answer):
    """A server that sends the (status, body) that `answer` gives, or nothing for None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if reply := answer():
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(reply[1])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def collect(warehouse, targets, *arguments, status=0):
    scratch = warehouse.folder / "tmp"
    scratch.mkdir(exist_ok=True)
    env = {**warehouse.env, "PATH": f"{BUILD}:{os.environ['PATH']}", "no_proxy": "*", "TMPDIR": str(scratch)}
    command = [ROOT / "scripts/profdb-collect", *arguments]
    done = subprocess.run(command, input=targets, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert not list(scratch.iterdir())
    return done


def test_each_type_arrives_with_its_labels(warehouse, service):
    targets = f"\ufeff# ours\r\n\r\napi {service} version=@/version zone=b # the only one"
    done = collect(warehouse, targets, "--seconds=1", "--types", "cpu,heap,goroutine,mutex,block", "-")
    assert done.stdout + done.stderr == ""
    types = {metric.split(":")[0] for metric, in warehouse.sql("SELECT metric FROM profile_totals")}
    assert types == {"cpu", "heap", "goroutine", "mutex", "block"}
    labels = "SELECT service, labels ->> 'instance', labels ->> 'version', labels ->> 'zone' FROM profiles"
    assert warehouse.sql(labels) == [("api", service, "2.7 beta", "b")] * 5
    # On a busy machine the leaf is often the runtime's preemption.
    cpu = warehouse.top("--metric", "cpu:cpu")
    assert cpu["main.spin"][1] > sum(own for own, _ in cpu.values()) / 2
    assert warehouse.top("--metric", "inuse_space")["main.hoard"][0] == 32 << 20


def test_broken_targets_fail_the_run_but_not_the_others(warehouse, service, dead):
    released = threading.Event()
    with mock(lambda: released.wait(100) and None) as hanging, mock(lambda: (200, b"main;login 1\n")) as other:
        with mock(lambda: (404, b"")) as missing:
            lines = [f"bad {address}" for address in (hanging, f"http://user:secret@{dead}", other, missing)]
            lines += ["lonely", f"bad {service} oops", f"api http://{service}/debug/pprof/ instance=one version=3"]
            done = collect(warehouse, "\n".join(lines), "--types=heap", "--timeout=2", "--jobs=2", "-", status=1)
        released.set()
    for cause in (f"{hanging} heap: curl: (28)", f"{dead} heap: curl: (7)", f"{other} heap: profdb: refused",
                  f"{missing} heap: HTTP status 404", "line 5: a target is", "line 6: the label 'oops'"):
        assert cause in done.stderr
    assert "secret" not in done.stderr
    assert warehouse.sql("SELECT service, labels ->> 'instance', labels ->> 'version' FROM profiles") == [
        ("api", "one", "3")
    ]


def test_targets_are_fetched_at_the_same_time(warehouse):
    together = threading.Barrier(3)

    def answer():
        together.wait(20)
        return 503, b""

    with mock(answer) as address:
        done = collect(warehouse, f"a {address}\n" * 3, "--types=heap", "--timeout=30", "-", status=1)
    assert done.stderr.count("HTTP status 503") == 3


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "name a file"),
        (["-"], "no targets"),
        (["--jobs", "0", "-"], "whole number"),
        (["--types", "disk", "-"], "unknown type 'disk'"),
        (["--fast", "-"], "unknown option"),
        (["no-such-list"], "cannot read"),
    ],
)
def test_wrong_usage_fetches_nothing(warehouse, arguments, cause):
    assert cause in collect(warehouse, "# empty\n", *arguments, status=2).stderr
    assert not warehouse.path.exists()


def test_help(warehouse):
    assert collect(warehouse, "", "--help").stdout.startswith("usage: profdb-collect")

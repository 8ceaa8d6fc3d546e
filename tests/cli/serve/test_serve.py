"""The server's queries, cache, guards and limits."""

import base64
import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from serving import Server
from support import Warehouse

pytestmark = pytest.mark.threads


def load(warehouse):
    for day, version, stacks in (1, "1", "main;parse 3\nmain;draw 1\n"), (2, "2", "main;parse 5\nmain;a+b c 2\n"):
        warehouse.ingest(stacks, "-s", "api", "-l", f"version={version}", "--time", f"2026-01-0{day}")
    return warehouse


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return load(Warehouse(tmp_path_factory.mktemp("served")))


@pytest.fixture(scope="module")
def server(loaded):
    with Server(loaded, "--allow-host", "profiles.example") as running:
        yield running


def flags(parameters):
    listed = {name: value if isinstance(value, list) else [value] for name, value in parameters.items()}
    return [f"--{name}={value}" for name, values in listed.items() for value in values]


@pytest.mark.parametrize(
    "name, parameters",
    [
        ("ls", {}),
        ("top", {"service": "api", "where": ["version=~1|2", "version!=1"], "focus": r"a\+b c"}),
        ("top", {"format": "csv", "limit": 2}),
        ("top", {"format": "markdown"}),
        ("tree", {"by": "version,@stack", "min-fraction": "10%"}),
        ("categories", {"from": "2026-01-02"}),
        ("heatmap", {}),
        ("timeline", {"step": "1d", "function": ["parse", "draw"]}),
        ("diff", {"where": "version=2", "base-where": "version=1"}),
        ("regress", {"to": "2026-01-03"}),
        ("flame", {"format": "svg"}),
        ("flame", {"format": "json"}),
        ("export", {"format": "collapsed", "where": "version=2", "base-where": "version=1"}),
        ("export", {"format": "pprof"}),
    ],
)
def test_a_query_gives_the_bytes_that_its_command_does(loaded, server, name, parameters):
    expected = loaded.run(name, *flags({"format": "json", **parameters})).stdout
    if name == "heatmap":  # it warns, and names an option
        expected = expected.replace(b"--where", b"`where`")
    assert server.get(f"/api/{name}", parameters).body == expected


def test_the_index_lists_each_query_with_its_parameters(server):
    index = server.get("/api").json
    assert index["accepts_pushes"] is False
    assert {"ls", "top", "tree", "diff", "regress", "flame", "export"} <= set(index["queries"])
    assert index["queries"]["top"]["parameters"]["sort"]["choices"] == ["self", "total"]


def test_a_fetched_profile_holds_the_selection(server, warehouse):
    warehouse.ingest(gzip.decompress(server.get("/profile", {"where": "version=1"}).body))
    assert warehouse.top() == {"main": (0, 4), "parse": (3, 3), "draw": (1, 1)}


@pytest.mark.parametrize(
    "target, status, reason",
    [
        ("/api/top?limt=1", 400, "did you mean 'limit'"),
        ("/api/top?focus=(", 400, "focus"),
        ("/api/top?focus=a%00b", 400, "%00"),
        ("/api/top?from=yesterweek", 400, "yesterweek"),
        ("/api/top?format=xml", 400, "xml"),
        ("/api/top?service=shop", 404, "shop"),
        ("/api/top?service=%ff%0d%0a", 404, "service"),
        ("/api/heatmap?source=.", 400, "unknown option"),
        ("/api/top?db=other.db", 400, "unknown option"),
        ("/api/sql?query=select+1", 404, "unknown query"),
        ("/web/../../schema/views.sql", 404, "no file"),
        ("/elsewhere", 404, "the routes are"),
        ("/ingest", 405, "takes POST"),
    ],
)
def test_a_bad_request_gets_its_reason(server, target, status, reason):
    assert reason in server.get(target, status=status).json["error"]


@pytest.mark.parametrize(
    "target, reason",
    [
        ("/api/top?focus=--from(", "`focus` '--from(' is no regular expression"),
        ("/api/top?from=--to", "cannot read `from` '--to'"),
        ("/api/top?limit=x", "`limit` takes a whole number"),
        ("/api/top?sort=x", "unknown `sort` 'x'"),
        ("/api/top?rate&per_work", "`per-work` goes with neither `rate` nor `all-instances`"),
        ("/api/flame?min-fraction=2", "`min-fraction` must be from 0 to 1"),
        ("/api/export?shares", "such as `base-where` or `base-from`"),
    ],
)
def test_a_reason_names_parameters_and_leaves_the_users_text_alone(server, target, reason):
    assert reason in server.get(target, status=400).json["error"]


def test_a_command_to_type_keeps_its_flags(server):
    assert "`profdb top --limit 0`" in server.get("/api/flame?function=absent&format=svg", status=404).json["error"]
    assert "`profdb ls --profiles`" in server.get("/api/ls?profile=99", status=404).json["error"]


def test_pprof_gets_a_reason_in_the_form_that_it_shows(server):
    reply = server.get("/profile?service=shop", status=404)
    assert reply.headers["X-Go-Pprof"] and reply.headers["Content-Type"].startswith("text/plain")


def test_it_is_read_only_by_default(loaded, server):
    assert "--accept-pushes" in server.push(b"main 1\n", status=403)["error"]
    server.request("DELETE", "/api/top", status=405)
    assert loaded.json("ls")["profiles"] == 2


def test_a_server_that_only_reads_creates_no_warehouse(warehouse):
    assert "there is no warehouse" in warehouse.run("serve", "--port", 0, status=1).err
    assert not warehouse.path.exists()


def test_a_port_in_use_is_named(loaded, server):
    assert f"port {server.port}: Address already in use" in loaded.run("serve", "--port", server.port, status=1).err


def test_an_answer_is_cached_until_the_warehouse_changes(warehouse):
    with Server(load(warehouse)) as server:
        first = server.get("/api/top")
        held = {"If-None-Match": first.headers["ETag"]}
        with closing(server.connect()) as connection:
            for _ in range(2):
                connection.request("GET", "/api/top", headers=held)
                again = connection.getresponse()
                assert (again.status, again.read(), again.headers["Profdb-Cache"]) == (304, b"", "hit")
        assert first.headers["Profdb-Cache"] == "miss"
        warehouse.ingest("main 100\n")
        changed = server.get("/api/top", headers=held)
        assert changed.json["total"] == 111
        revisions = [int(reply.headers["Profdb-Revision"]) for reply in (first, changed)]
        assert revisions[0] < revisions[1] == server.get("/api/revision").json["revision"]


def test_a_window_that_moves_with_the_clock_is_never_stale(warehouse):
    warehouse.ingest("main 1\n", "--time", "2026-01-01")
    with Server(warehouse) as server:
        warehouse.ingest("main 2\n", "--time", "now-1h")
        replies = [server.get("/api/top?from=3601s")]
        for _ in range(100):
            time.sleep(0.1)
            replies.append(server.get("/api/top?from=3601s"))
            if not replies[-1].json["profiles"]:
                break
        assert replies[-1].json["profiles"] == 0
        assert {reply.headers["Profdb-Cache"] for reply in replies} == {"miss"}


def test_the_cache_forgets_the_least_recently_used(loaded):
    with Server(loaded, "--cache-size", "64k") as server:

        def source(limit):
            return server.get("/api/top", {"limit": limit}).headers["Profdb-Cache"]

        assert [source(1), source(2)] == ["miss", "miss"]
        assert {(source(limit), source(1)) for limit in range(3, 30)} == {("miss", "hit")}
        assert source(2) == "miss"


def test_warnings_come_in_a_header_for_formats_that_have_no_room(warehouse):
    warehouse.ingest("main 1.5\n")
    with Server(warehouse) as server:
        assert any("round" in text for text in json.loads(server.get("/profile").headers["Profdb-Warnings"]))


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "Profiles.Example"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "https://profiles.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
    ],
)
def test_host_and_origin_must_be_its_own(server, headers, status):
    server.get("/api/ls", headers=headers, status=status)


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


@pytest.mark.parametrize("from_file", [True, False])
def test_a_token_guards_every_route(warehouse, from_file):
    arguments = ["--token-file", warehouse.write("token", "\ufeffsesame\r\n")] if from_file else []
    with Server(warehouse, "--accept-pushes", *arguments, env={"PROFDB_TOKEN": "x" if from_file else "sesame"}) as it:
        for path in "/", "/web/viewer.js", "/api", "/api/revision", "/api/ls", "/profile", "/elsewhere":
            assert it.get(path, status=401).headers["WWW-Authenticate"].startswith("Basic")
        for wrong in "Bearer ", "Bearer sesam", "Bearer sesamesesame", "sesame", basic("sesame:"), "Basic !":
            it.push(b"main 1\n", headers={"Authorization": wrong}, status=401)
        for right in "Bearer sesame", "bearer sesame", basic("anyone:sesame"), basic(":sesame"):
            assert it.get("/api/ls", headers={"Authorization": right}).json["profiles"] == 0
    assert "sesame" not in it.log.read_text()


def test_an_open_address_or_an_empty_token_is_refused_before_listening(warehouse):
    serve = "serve", "--accept-pushes", "--port", 0
    assert "needs a token" in warehouse.run(*serve, "--address", "0.0.0.0", status=2).err
    assert "one word" in warehouse.run(*serve, env={"PROFDB_TOKEN": ""}, status=2).err
    assert not warehouse.path.exists()


def test_connections_beyond_the_limit_are_told_so(loaded):
    with Server(loaded, "--max-connections", 2) as server:
        with ExitStack() as stack:
            for _ in range(2):
                connection = stack.enter_context(closing(server.connect()))
                connection.request("GET", "/api/revision")
                assert connection.getresponse().read().startswith(b'{"revision"')
            reply = server.get("/api/ls", status=503)
            assert "--max-connections" in reply.json["error"] and reply.headers["Retry-After"]
        assert any(time.sleep(0.05) or server.get("/api/ls", status=None).status == 200 for _ in range(200))


def test_a_low_limit_on_open_files_is_raised_or_else_reported(warehouse):
    with Server(warehouse, "--accept-pushes", open_files=(128, 1000)) as server, ExitStack() as stack:
        agents = [stack.enter_context(closing(server.connect())) for _ in range(700)]
        for turn in range(2):
            for number, agent in enumerate(agents):
                agent.request("POST", f"/ingest?label=pod={number}&time={1767225600 + turn}", b"main 1\n")
            server.get("/api/revision")
            assert all(json.loads(agent.getresponse().read())["outcome"] == "added" for agent in agents)
        assert "room for only 888 connections" in server.log.read_text()
    assert warehouse.top() == {"main": (1400, 1400)}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    made = Warehouse(tmp_path_factory.mktemp("wide"))
    made.ingest("".join(f"main;f{n % 300};g{n} 1\n" for n in range(30000)))
    return made


@pytest.mark.parametrize("limit, reason", [("--query-time=1ms", "time limit"), ("--query-memory=256k", "memory limit")])
def test_a_query_stops_at_its_limits_and_the_server_goes_on(wide, limit, reason):
    with Server(wide, limit, "--max-queries", 1) as server:
        for _ in range(2):
            assert reason in server.get("/api/tree", status=503).json["error"]
        server.get("/api/revision")


def test_queries_beyond_the_queue_are_told_to_wait(wide):
    with Server(wide, "--max-queries", 1) as server, ThreadPoolExecutor(40) as crowd:
        replies = list(crowd.map(lambda n: server.get("/api/top", {"limit": n + 1}, status=None), range(40)))
    assert {reply.status for reply in replies} == {200, 429}
    for reply in replies:
        assert reply.json["total"] == 30000 if reply.status == 200 else reply.headers["Retry-After"]


def test_a_command_that_a_refusal_suggests_keeps_its_flags(warehouse):
    with Server(warehouse, "--accept-pushes") as running:
        message = running.push(b"op,dur_ms\na,1\nb,2\n", status=400)["error"]
    assert "with `frames`, as in `profdb ingest --frames op --values dur_ms:ms FILE`" in message

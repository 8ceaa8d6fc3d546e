"""Each profile counts once and whole, whatever happens to a shipper, a shard or a collector's file."""

import re
import signal
import ssl
import subprocess
import time

import pytest
from clusters import CurrentCluster, Database, assert_same
from local_cluster import NAME, Cluster, free_ports
from pprof_writer import pprof
from relay import Relay
from serving import Server
from support import PROGRAM

START, WEEK = 1704067200, 7 * 86400
COUNTERS = ["--temporality", "cost=cumulative", "--label", "pod=a"]


def profile(number, time_s=None):
    """Two metrics with samples of their own, and a stack that no other profile has."""
    samples = [(f"main;work{number}", [number + 1, 1]), ("main;shared", [1, 3])]
    time_ns = int(START + number * WEEK if time_s is None else time_s) * 10**9
    return pprof(
        samples, [("cpu", "nanoseconds"), ("calls", "count")], time_ns=time_ns, duration_ns=10**9, default="cpu"
    )


def history(database, name="file", numbers=range(80)):
    """It spans so many weeks that it takes several inserts."""
    file = database.collector(name)
    for number in numbers:
        file.write(f"{name}/{number}.pb", profile(number))
    file.run("ingest", name)
    return file


def snapshot(file, minute, value=None, *arguments):
    samples = [("main;grow", 10 * minute + 5 if value is None else value), ("main;start", 7)]
    file.ingest(pprof(samples, [("cost", "bytes")], time_ns=(START + 60 * minute) * 10**9), *COUNTERS, *arguments)


def assert_whole(database):
    """Returns how many profiles have arrived."""
    counts = {row["profiles"] for row in database.json("ls")["rows"]} or {0}
    assert len(counts) == 1
    assert database.top("--metric=calls")["main"][1] == 4 * max(counts) if max(counts) else not database.top()
    return max(counts)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_killed_shipper_loses_and_doubles_nothing(database):
    file, counts = history(database), set()
    database.ship(history(database, "first", [0]))
    database.stop_merges()
    for last in 1, 2, 3, 3, 4:

        def kill(number):
            if number == last:
                process.kill()
            return number != last

        with Relay(database.cluster.servers[0].port, kill) as relay:
            process = subprocess.Popen([PROGRAM, "ship", f"clickhouse://{relay.host}/{database.name}"], env=file.env)
            assert process.wait() in (-signal.SIGKILL, 0)
        counts.add(assert_whole(database))
    assert len(counts) > 2
    database.ship(file)
    assert_same(file, database, "top", "--limit=0")


def test_lost_replies_and_shippers_side_by_side(database):
    file, twin = history(database), history(database, "twin")
    database.ship(history(database, "first", [0]))
    database.stop_merges()
    other = subprocess.Popen([PROGRAM, "ship", database.url], env=twin.env)
    with Relay(database.cluster.servers[0].port, lambda number: number % 2 == 0) as relay:
        database.ship(file, url=f"clickhouse://{relay.host},{relay.host}/{database.name}")
    assert other.wait() == 0
    assert int(database.ask("SELECT count() FROM DB.measurements")) > 2 * 80, "some rows are there twice"
    assert assert_whole(database) == 80
    assert_same(file, database, "top", "--limit=0")
    time.sleep(6)
    assert_same(file, database, "top", "--limit=0")
    assert database.ask("SELECT sum(value) FROM DB.profile_totals WHERE metric LIKE '%calls%'") == "320\n"


@pytest.mark.parametrize("victim", [0, 1])
def test_a_shard_that_is_killed_midway(tmp_path, victim):
    with Cluster(tmp_path / "shards") as cluster:
        database, shard = Database(cluster, tmp_path), cluster.servers[victim]
        file = history(database)
        database.ship(history(database, "first", [0]))
        with Relay(cluster.servers[0].port, lambda number: number != 5 or not shard.stop()) as relay:
            url = f"clickhouse://{relay.host},127.0.0.1:{cluster.servers[1].port}/{database.name}"
            database.ship(file, "--drop", url=url, status=1)
        for command in "top", "ls", "regress":
            assert not database.run(command, status=1).out
        shard.start()
        shard.wait()
        assert 1 < assert_whole(database) < 80
        whole = history(database, "whole")
        assert database.ship(file, "--drop")["dropped"] == 80
        assert_same(whole, database, "top", "--limit=0")


def test_a_collector_takes_pushes_while_the_cluster_is_down(tmp_path):
    with Cluster(tmp_path / "shards") as cluster:
        database = Database(cluster, tmp_path)
        file = database.collector("spool")
        cluster.servers[1].stop()
        with Server(
            file, "--accept-pushes", "--ship", database.url, "--cluster", NAME, "--drop", "--interval=100ms"
        ) as server:
            for number in range(5):
                server.push(profile(number))
            wait_until(lambda: "cannot reach" in server.log.read_text())
            cluster.servers[1].start()
            wait_until(lambda: not file.sql("SELECT 1 FROM profiles"))
            server.push(profile(2))
            server.push(profile(5, time.time()))
        assert assert_whole(database) == 6
        assert file.sql("SELECT count(*) FROM profiles") == [(1,)], "the last hour stays"
        assert cluster.password not in server.log.read_text()


def test_replicas_stand_in_for_each_other(tmp_path):
    with Cluster(tmp_path / "shards", shards=2, replicas=2) as cluster:
        database = Database(cluster, tmp_path)
        file = history(database, numbers=range(10))
        database.ship(file, url=f"clickhouse://127.0.0.1:{cluster.servers[0].port}/{database.name}")
        assert "ReplicatedReplacingMergeTree" in cluster.servers[3].ask(
            f"SHOW CREATE TABLE {database.name}.stacks_local"
        )
        for server in cluster.servers:
            for table in "measurements", "stacks", "frames":
                server.ask(f"SYSTEM SYNC REPLICA {database.name}.{table}_local")
        cluster.servers[0].stop()
        cluster.servers[2].stop()
        assert_same(file, database, "top", "--limit=0")
        file.ingest(profile(10))
        database.ship(file)
        assert_same(file, database, "top", "--limit=0")


def test_follow_sends_late_snapshots_and_their_changed_successors(database):
    file = database.collector("file")
    snapshot(file, 2)
    database.ship(file)
    process = subprocess.Popen([PROGRAM, "ship", "--follow", "--interval=50ms", database.url], env=file.env)
    for count, minute in enumerate([6, 4, 0, 5], 2):
        snapshot(file, minute)
        wait_until(lambda: database.json("ls")["profiles"] == count)
        assert_same(file, database, "timeline", "--step=1m")
    process.terminate()
    assert process.wait() == 0
    assert database.top("--from", START)["grow"] == (60, 60)


def test_dropping_keeps_the_base_of_the_next_snapshot(database):
    file, whole = database.collector("file"), database.collector("whole")
    for minute in range(4):
        for each in file, whole:
            snapshot(each, minute)
        assert database.ship(file, "--drop")["dropped"] == (minute > 0)
    assert_same(whole, database, "timeline", "--step=1m")


@pytest.mark.parametrize("turns", ["ababab", "aaabbb"])
def test_a_cumulative_series_at_two_collectors_is_refused_until_mended(database, turns):
    for minute, name in enumerate(turns):
        snapshot(database.collector(name), minute, None, "--service=api")
    snapshot(database.collector("a"), 0, None, "--service=web")
    for name in "ab":
        database.ship(database.collector(name))
    for window in [], ["--from", START + 180, "--to", START + 181]:
        assert 'bytes of api {"pod":"a"} reached more than one collector' in database.run("top", *window, status=1).err
    assert database.json("regress", "--check", status=None)["verdict"] != "ok"
    assert database.top("--service=web")["grow"] == (5, 5)
    whole = database.collector("whole")
    whole.run("merge", "a.db", "b.db")
    database.ship(whole)
    for name in "ab":
        database.ship(database.collector(name))
    assert assert_same(whole, database, "top", "--service=api")["total"] == 62


def two_processes(file, minute):
    """No label tells them apart."""
    for number in 0, 1:
        samples = [
            ("main;grow", 1000 * (number + 1) + 10 * minute),
            (f"main;start{number}", 7),
            ("main;init", 5 + number),
        ]
        file.ingest(
            pprof(samples, [("cost", "bytes")], time_ns=(START + 60 * minute + 20 * number) * 10**9), *COUNTERS
        )


def test_inferred_processes_at_two_collectors_are_refused(database):
    files = [database.collector(name) for name in "ab"]
    for minute in range(12):
        two_processes(files[minute % 2], minute)
    for file in files:
        assert "inferred_process" in file.run("ls").out
        database.ship(file)
    for window in [], ["--from", START + 200]:
        assert "reached more than one collector" in database.run("top", *window, status=1).err


def test_dropping_keeps_the_snapshots_that_tell_processes_apart(database):
    file, whole = database.collector("file"), database.collector("whole")
    for minute in range(6):
        for each in file, whole:
            two_processes(each, minute)
        database.ship(file, "--drop")
    assert file.sql("SELECT count(*) FROM profiles") == [(2,)]
    assert assert_same(whole, database, "top")["total"] == 3125
    successor = database.collector("successor")
    successor.run("merge", file.path)
    for each in successor, whole:
        two_processes(each, 6)
    database.ship(successor)
    assert assert_same(whole, database, "top")["total"] == 3145


def test_a_mixed_series_is_refused_as_in_a_file(database):
    file = database.collector("file")
    for minute in range(12):
        samples = [("main;grow", (1000 if minute % 2 else 100) + minute)]
        file.ingest(pprof(samples, [("cost", "bytes")], time_ns=(START + 60 * minute) * 10**9), *COUNTERS)
        database.ship(file)
    assert "rises and falls" in file.run("top", status=1).err
    for window in [], ["--from", START + 60, "--to", START + 61]:
        assert assert_same(file, database, "top", *window) is None


def test_relabelled_and_replaced_profiles_count_once(database):
    file = history(database, numbers=range(3))
    database.ship(file)
    file.run("relabel", "--from", START + WEEK, "--set-service", "api", "--set-label", "zone=b")
    assert database.ship(file)["shipped"] == 2
    assert_same(file, database, "ls")
    file.run("ingest", "--replace", "--label=pod=p", "file/0.pb")
    assert database.ship(file)["withdrawn"] == 1
    for command in ["ls"], ["top", "--limit=0"]:
        assert_same(file, database, *command)
    file.run("ingest", "--replace", "file/0.pb")
    database.ship(file)
    assert_same(file, database, "ls")


def test_a_duplicate_that_relabel_finds_leaves_the_cluster(database):
    file = history(database, numbers=range(2))
    file.run("ingest", "--service=api", "file/0.pb")
    database.ship(file)
    file.run("relabel", "--service=default", "--set-service=api")
    assert database.ship(file)["withdrawn"] == 1
    assert assert_whole(database) == 2
    assert_same(file, database, "top")


def test_a_dropped_file_is_still_replaced_and_not_loaded_twice(database):
    file = history(database, numbers=[0])
    file.write("log.folded", "main;a 5\n")
    file.run("ingest", "--service=log", "--time", START, "log.folded")
    assert database.ship(file, "--drop")["dropped"] == 2
    file.write("log.folded", "main;a 5\nmain;b 1\n")
    assert "has grown" in file.run("ingest", "--service=log", "--time", START, "log.folded", status=1).err
    file.run("ingest", "--replace", "--service=log", "--time", START, "log.folded")
    file.run("ingest", "--replace", "--label=v=1", "file/0.pb")
    assert database.ship(file)["withdrawn"] == 2
    assert assert_same(file, database, "ls")["profiles"] == 2


def test_a_profile_that_another_file_has_relabelled_counts_once(database):
    file, twin = history(database, numbers=range(2)), history(database, "twin", range(2))
    database.ship(twin)
    file.run("relabel", "--all", "--set-service", "api")
    assert database.ship(file)["shipped"] == 2
    assert database.ship(twin)["shipped"] == 0
    assert_same(file, database, "ls")


def test_a_snapshot_whose_base_was_relabelled_becomes_the_first(database):
    file = database.collector("file")
    for minute in range(5):
        snapshot(file, minute)
    database.ship(file)
    file.run("relabel", "--to", START + 100, "--set-label", "pod=b")
    database.ship(file)
    assert assert_same(file, database, "top")["total"] == 22 + 52


def test_an_old_backup_does_not_undo_a_late_snapshot(database):
    file = database.collector("file")
    for minute in 0, 4:
        snapshot(file, minute)
    file.run("backup", "restored.db")
    snapshot(file, 2)
    database.ship(file)
    assert database.ship(database.collector("restored"))["shipped"] == 0
    assert assert_same(file, database, "top")["total"] == 52


def test_a_file_that_is_cut_anew_counts_once(database):
    file, copy = database.collector("file"), database.collector("copy")
    file.write("log.jsonl", "".join(f'{{"t": {START + 7 * number}, "op": "get", "ms": 2}}\n' for number in range(30)))
    reading = ["ingest", "--replace", "--frames=op", "--values=ms:milliseconds", "--time-field=t:s", "log.jsonl"]
    for options in ["--slice=30s"], ["--slice=2m"], ["--slice=10s"], [], ["--slice=30s"]:
        file.run(*reading, *options)
        database.ship(file)
        assert assert_same(file, database, "top", "--metric=ms")["total"] == 60 * 10**6
    assert database.ship(file)["withdrawn"] == 0
    copy.run("merge", file.path)
    for options in ["--slice=1m"], ["--label=pod=a"]:
        copy.run(*reading, *options)
        database.ship(copy)
        assert assert_same(copy, database, "top", "--metric=ms")["total"] == 60 * 10**6


def test_a_replaced_file_stays_in_the_cluster_when_the_spool_forgets_it(database):
    file = database.collector("file")
    file.write("a.folded", "main;a 5\n")
    for duration in "1s", "2s":
        file.run("ingest", "--replace", "--time", START, "--duration", duration, "a.folded")
    database.ship(file, "--drop")
    database.ship(file)
    file.sql("UPDATE sqlite_sequence SET seq = seq + 2000000 WHERE name = 'source'")
    file.ingest("main;b 1\n", "--time", START + 1)
    database.ship(file, "--drop")
    assert file.sql("SELECT count(*) FROM source") == [(1,)]
    database.ship(file)
    assert database.top()["main"] == (0, 6)


def test_a_period_is_left_out_if_the_cluster_has_its_profiles(database):
    file = database.collector("file")
    for number in range(4):
        file.ingest(profile(number, START + number))
        if number == 2:
            database.ship(file)
    file.run("compact", "--to", START + 3, "--step", "1d")
    assert database.ship(file, "--drop")["shipped"] == 1
    assert assert_whole(database) == 4
    other = database.collector("other")
    for number in 3, 4, 90000:
        other.ingest(profile(number, START + number))
    other.run("compact", "--to", START + 86400, "--step", "1d")
    assert "some of its profiles but not all" in database.ship(other, "--drop", status=1).err
    assert assert_whole(database) == 5 and other.json("ls")["profiles"] == 2


def test_retention_is_a_ttl(current, two_shards, tmp_path):
    database = Database(current, tmp_path)
    file = database.collector("file")
    file.ingest(profile(0, time.time() - 100 * 86400))
    file.ingest(profile(1, time.time() - 86400))
    database.ship(file, "--retention=30d")
    for table in "measurements", "stacks", "frames":
        database.ask(f"OPTIMIZE TABLE DB.{table}_local FINAL")
    assert set(database.top()) == {"main", "work1", "shared"}
    before = database.ask("SELECT count() FROM system.mutations")
    database.ship(file, "--retention=30d")
    assert database.ask("SELECT count() FROM system.mutations") == before
    assert "needs ClickHouse 20" in Database(two_shards, tmp_path).ship(file, "--retention=30d", status=2).err
    assert "to 10000d" in database.ship(file, "--retention=50000d", status=2).err


def test_a_running_collector_leaves_a_later_retention_alone(current, tmp_path):
    database = Database(current, tmp_path)
    file = database.collector("file")
    file.ingest(profile(0, time.time()))
    database.ship(file)
    with Server(file, "--accept-pushes", "--ship", database.url, "--retention=30d", "--interval=50ms") as server:
        server.push(profile(1, time.time()))
        wait_until(lambda: database.json("ls")["profiles"] == 2)
        database.ship(file, "--retention=90d")
    assert "toIntervalDay(91)" in database.ask("SHOW CREATE TABLE DB.measurements_local")


def test_retention_is_not_set_on_only_some_shards(tmp_path):
    cluster = CurrentCluster(tmp_path / "shards")
    config = cluster.folder / "config.xml"
    config.write_text(re.sub("(?s)<shard>.*</shard>", r"\g<0>\g<0>", config.read_text()))
    with cluster:
        database = Database(cluster, tmp_path)
        assert "a host of each shard" in database.ship(history(database, numbers=[0]), "--retention=30d", status=2).err


def test_one_server_needs_no_cluster_and_a_later_format_is_refused(database):
    file = history(database, numbers=range(3))
    url = f"clickhouse://127.0.0.1:{database.cluster.servers[0].port}/{database.name}"
    assert "has no warehouse" in database.run("top", "--db", url, status=1).err
    file.run("ship", url)
    assert database.top("--db", url) == file.top()
    assert "for one server" in database.ship(file, url=url, status=2).err
    assert "several hosts" in file.run("ship", url.replace("//", f"//{url.split('/')[2]},"), status=2).err
    database.ask("DROP TABLE DB.format")
    database.ask("CREATE VIEW DB.format AS SELECT toUInt64(2) AS version")
    assert "upgrade profdb" in database.run("top", "--db", url, status=1).err


@pytest.mark.parametrize(
    "command",
    [
        "ingest x",
        "ingest --dry-run x",
        "sql SELECT(1)",
        "rm --all",
        "check",
        "backup x.db",
        "merge file.db",
        "rules add a b",
        "serve --accept-pushes --port=0",
        "record -- true",
    ],
)
def test_a_command_that_needs_a_file_says_so(two_shards, tmp_path, command):
    database = Database(two_shards, tmp_path)
    assert "needs a warehouse file" in database.run(*command.split(), status=2).err


def test_passwords_stay_secret(two_shards, tmp_path):
    database = Database(two_shards, tmp_path)
    file = history(database, numbers=[0])
    database.ship(file)
    done = database.run("top", env={"PROFDB_CLICKHOUSE_PASSWORD": "hunter2"}, status=1)
    assert "refused the user 'default' or the password" in done.err and "hunter2" not in done.err
    secret = file.write("secret", f"\ufeff{two_shards.password}\r\n")
    assert database.run(
        "top", env={"PROFDB_CLICKHOUSE_PASSWORD": "", "PROFDB_CLICKHOUSE_PASSWORD_FILE": str(secret)}
    ).out
    for url in database.url.replace("//", "//default:hunter2@"), database.url + "?password=hunter2":
        for command in (
            ["ship", url],
            ["top", "--db", url],
            ["merge", url],
            ["rules", "--db", url],
            ["serve", "--port=0", "--ship", url],
        ):
            assert "hunter2" not in file.run(*command, status=2).err


def test_failover_and_tls(two_shards, tmp_path):
    database = Database(two_shards, tmp_path)
    file = history(database, numbers=[0])
    database.ship(file)
    assert database.top("--db", database.url.replace("//", f"//127.0.0.1:{free_ports(1)[0]},")) == file.top()
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
        cwd=tmp_path,
        check=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with Relay(two_shards.servers[0].port, tls=context) as relay:
        url = f"clickhouses://{relay.host}/{database.name}"
        assert "certificate" in database.run("top", "--db", url, status=1).err
        assert (
            database.run("top", "--db", url, env={"SSL_CERT_FILE": str(tmp_path / "cert.pem")}).out
            == file.run("top").out
        )


def test_the_library_does_not_link_libcurl():
    for name in "libprofdb.so", "profdb.so", "profdb":
        assert (
            "curl"
            not in subprocess.run(["ldd", PROGRAM.parent / name], capture_output=True, text=True, check=True).stdout
        )

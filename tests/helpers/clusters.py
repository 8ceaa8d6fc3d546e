"""Databases on real ClickHouse servers, and comparing their answers with a file's."""

import itertools
import json

from local_cluster import NAME, Cluster, Server, free_ports
from support import ROOT, Warehouse

NUMBERS = itertools.count()
LONE_SHARD = """<clickhouse><tcp_port>{port}</tcp_port><remote_servers><{name}><shard><replica>
    <host>127.0.0.1</host><port>{port}</port></replica></shard></{name}></remote_servers></clickhouse>"""


class CurrentCluster(Cluster):
    """One shard of a current ClickHouse."""

    def __init__(self, folder):
        super().__init__(folder, shards=0)
        http, tcp = free_ports(2)
        (self.folder / "config.xml").write_text(LONE_SHARD.format(name=NAME, port=tcp))
        command = ["node", ROOT / "tests/cluster/chdb_server.js", self.folder, str(http)]
        self.servers = [Server(self.folder, http, self.password, command)]


class Database(Warehouse):
    """Runs profdb with a new database of the cluster as its warehouse."""

    def __init__(self, cluster, folder):
        super().__init__(folder)
        self.cluster, self.name = cluster, f"test{next(NUMBERS)}"
        self.url = cluster.url(self.name)
        self.secret = {"PROFDB_CLICKHOUSE_PASSWORD": cluster.password}
        self.env.update(self.secret, PROFDB=self.url)

    def collector(self, name):
        file = Warehouse(self.folder, f"{name}.db")
        file.env.update(self.secret)
        return file

    def ship(self, file, *arguments, url=None, **options):
        done = file.run(
            "ship", "--cluster", NAME, url or self.url, "--format=json", *arguments, env=self.secret, **options
        )
        return json.loads(done.stdout) if done.returncode == 0 else done

    def ask(self, sql):
        return self.cluster.servers[0].ask(sql.replace("DB.", f"{self.name}."))

    def stop_merges(self):
        for server in self.cluster.servers:
            server.ask(f"SYSTEM STOP MERGES {self.name}.measurements_local")


def comparable(value):
    """Without what a cluster cannot share with a file: the profiles' ids, and the last digits of rough sums."""
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items() if key not in ("id", "profile_id")}
    if isinstance(value, list):
        return [comparable(each) for each in value]
    return float(f"{value:.9g}") if isinstance(value, float) else value


def assert_same(file, database, *command):
    """Gives the answer, or None if both refuse in the same words."""
    print("profdb", *command)  # pytest shows these with a failure
    ours, theirs = (each.run(*command, "--format=json", status=None) for each in (database, file))
    assert (ours.returncode, ours.err) == (theirs.returncode, theirs.err)
    if not theirs.stdout:
        return None
    answer = json.loads(theirs.stdout)
    assert comparable(json.loads(ours.stdout)) == comparable(answer)
    return answer

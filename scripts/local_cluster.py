#!/usr/bin/env python3
"""Runs a small ClickHouse cluster on the loopback address, to try `profdb ship`. Ctrl-C stops it.

Usage: local_cluster.py FOLDER

The data stays in FOLDER. The tests and the benchmark use the same servers.
"""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from xml.sax.saxutils import escape

NAME = "local"
START_SECONDS = 120
KEEPER = ["java", "-Xmx128m", "-Dzookeeper.admin.enableServer=false", "-cp", "/usr/share/java/zookeeper.jar"]

SERVER = """<yandex>
    <logger><level>warning</level><log>{folder}/server.log</log></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{http}</http_port>
    <tcp_port>{tcp}</tcp_port>
    <path>{folder}/</path>
    <users_config>users.xml</users_config>
    <default_profile>default</default_profile>
    <mark_cache_size>5368709120</mark_cache_size>
    <remote_servers><{name}>{shards}</{name}></remote_servers>
    {keeper}
</yandex>
"""
REPLICATION = """
    <zookeeper><node><host>127.0.0.1</host><port>{port}</port></node></zookeeper>
    <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>
    <interserver_http_host>127.0.0.1</interserver_http_host>
    <interserver_http_port>{own}</interserver_http_port>
    <macros><shard>{shard}</shard><replica>{replica}</replica></macros>
"""
USERS = """<yandex>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
    <users><default>
        <password_sha256_hex>{digest}</password_sha256_hex>
        <networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
    </default></users>
</yandex>
"""


def free_ports(count: int) -> list[int]:
    """Below the ports that the system hands out by itself, so that none is taken while its server is down."""
    ports: list[int] = []
    while len(ports) < count:
        port = 10000 + secrets.randbelow(20000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports += [port] * (port not in ports)
    return ports


class Server:
    """One process that answers ClickHouse's HTTP interface."""

    def __init__(self, folder: Path, port: int, password: str, command: list[str]) -> None:
        self.folder, self.port, self.password, self.command = folder, port, password, command
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, sql: str) -> str:
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/",
            sql.encode(),
            {"X-ClickHouse-User": "default", "X-ClickHouse-Key": self.password},
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300) as reply:
                return str(reply.read().decode(errors="replace"))
        except urllib.error.HTTPError as refusal:
            raise RuntimeError(refusal.read().decode(errors="replace")) from None

    def start(self) -> None:
        with (self.folder / "output.log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.folder)

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.ask("SELECT 1")
                return
            except OSError:
                time.sleep(0.05)
        raise RuntimeError(f"ClickHouse did not start; see the logs in {self.folder}")

    def stop(self, how: int = signal.SIGKILL) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()


class Cluster(ExitStack):
    """A context in which the servers run. With more than one replica, they get a ZooKeeper too."""

    def __init__(self, folder: Path, shards: int = 2, replicas: int = 1) -> None:
        super().__init__()
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.password = secrets.token_hex(16)
        (self.folder / "password").write_text(self.password + "\n")
        count = shards * replicas
        ports = free_ports(3 * count + 1)
        http, tcp, own = (ports[at::3][:count] for at in range(3))
        self.keeper_port = ports[-1] if replicas > 1 else 0
        members = [
            f"<replica><host>127.0.0.1</host><port>{port}</port><password>{self.password}</password></replica>"
            for port in tcp
        ]
        layout = "".join(
            f"<shard><internal_replication>true</internal_replication>{''.join(members[at:at + replicas])}</shard>"
            for at in range(0, count, replicas)
        )
        program = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin") or "clickhouse-server"
        self.servers = []
        for at in range(count):
            home = self.folder / f"server{at + 1}"
            home.mkdir(exist_ok=True)
            keeper = REPLICATION.format(port=self.keeper_port, own=own[at], shard=at // replicas, replica=at)
            (home / "config.xml").write_text(
                SERVER.format(
                    folder=escape(str(home)),
                    http=http[at],
                    tcp=tcp[at],
                    name=NAME,
                    shards=layout,
                    keeper=keeper if self.keeper_port else "",
                )
            )
            (home / "users.xml").write_text(USERS.format(digest=hashlib.sha256(self.password.encode()).hexdigest()))
            self.servers.append(Server(home, http[at], self.password, [program, f"--config-file={home}/config.xml"]))

    def url(self, database: str) -> str:
        return f"clickhouse://{','.join(f'127.0.0.1:{server.port}' for server in self.servers)}/{database}"

    def start_keeper(self) -> None:
        """Waits until it serves, since ClickHouse 18.16 crashes on one that only listens."""
        settings = self.folder / "zoo.cfg"
        settings.write_text(
            f"dataDir={self.folder}/keeper\nclientPortAddress=127.0.0.1\nclientPort={self.keeper_port}\nforceSync=no\n"
        )
        keeper = Server(
            self.folder,
            self.keeper_port,
            "",
            [*KEEPER, "org.apache.zookeeper.server.ZooKeeperServerMain", str(settings)],
        )
        keeper.start()
        self.callback(keeper.stop)
        for _ in range(START_SECONDS * 10):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.keeper_port), timeout=2) as probe:
                probe.sendall(b"srvr")
                if b"Mode:" in probe.makefile("rb").read():
                    return
            time.sleep(0.1)

    def __enter__(self) -> "Cluster":
        try:
            if self.keeper_port:
                self.start_keeper()
            for server in self.servers:
                server.start()
                self.callback(server.stop)
            for server in self.servers:
                server.wait()
        except BaseException:
            self.close()
            raise
        return self


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Cluster(Path(sys.argv[1])) as cluster:
        url = cluster.url("profiles")
        print("Two shards are running. Ctrl-C stops them. In another terminal, try:\n")
        print(f"    export PROFDB_CLICKHOUSE_PASSWORD_FILE='{cluster.folder}/password'")
        print(f"    profdb ship --cluster {NAME} {url}")
        print(f"    profdb top --db {url}", flush=True)
        try:
            signal.pause()
        except KeyboardInterrupt:
            for server in cluster.servers:
                server.stop(signal.SIGTERM)


if __name__ == "__main__":
    main()

"""The fleet on two shards of ClickHouse: shipping against ingest, `top` against pprof, and what queries transfer."""

import os
import sys
import time
from pathlib import Path

import peers
from harness import HERE, LAYOUT, SERVICE, Bench, remove_warehouse
from measure import Command, in_turns, median, once, show

sys.path.append(str(HERE.parent))
from local_cluster import NAME, Cluster  # noqa: E402
from relay import Relay  # noqa: E402

COPIES = 4
SETTLING_SECONDS = 10
TRANSFERS = [["top"], ["tree"], ["timeline", "--step", "1d"], ["ls"], ["flame"]]


def processor_seconds(cluster: Cluster) -> float:
    stats = [Path(f"/proc/{server.process.pid}/stat").read_text() for server in cluster.servers if server.process]
    return sum(int(ticks) for stat in stats for ticks in stat.rsplit(")")[-1].split()[11:13]) / os.sysconf("SC_CLK_TCK")


def ship(bench: Bench, cluster: Cluster, warehouse: Path, database: str) -> Command:
    return bench.profdb(warehouse, "ship", "--cluster", NAME, cluster.url(database))


def query(bench: Bench, url: str, *arguments: str) -> Command:
    return [bench.program, *arguments, "--db", url, "--service", SERVICE]


def transferred(bench: Bench, cluster: Cluster, command: list[str]) -> int:
    with Relay(cluster.servers[0].port) as relay:
        once(query(bench, f"clickhouse://{relay.host}/fleet0", *command))
        return relay.bytes


def measure_shipping(bench: Bench, cluster: Cluster) -> None:
    runs, before = [], processor_seconds(cluster)
    for number in range(3):
        runs.append(once(ship(bench, cluster, bench.warehouse, f"fleet{number}")))
        time.sleep(SETTLING_SECONDS)
    shipping, spent = median(runs), (processor_seconds(cluster) - before) / len(runs)
    show("shipping the fleet, against its ingest", bench.loading.seconds / shipping.seconds, "x", shipping, least=1)
    sizes = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'fleet0'"
    size = sum(int(server.ask(sizes)) for server in cluster.servers)
    samples = cluster.servers[0].ask("SELECT sum(length(amounts)) FROM fleet0.measurements").strip()
    print(f"  the shards took {spent:.1f} processor seconds and {size / 1e6:.0f} MB for {samples} samples")
    print(f"  shipping again takes {once(ship(bench, cluster, bench.warehouse, 'fleet0'))}", flush=True)


def measure_queries(bench: Bench, cluster: Cluster) -> None:
    url, rounds, before = cluster.url("fleet0"), 9, processor_seconds(cluster)
    (top,) = in_turns(query(bench, url, "top"), rounds=rounds)
    spent = (processor_seconds(cluster) - before) / (rounds + 1)
    theirs = once(peers.pprof(bench.files(f"{SERVICE}/*/*.pb.gz")))
    answer = peers.json_hotspots(once(query(bench, url, "top", "--format", "json")).output)
    peers.require_agreement("pprof", peers.pprof_hotspots(theirs.output), answer)
    detail = f"{top}, and {spent:.2f} s of the shards; pprof {theirs}"
    show("a month's top on two shards, against pprof", theirs.seconds / top.seconds, "x", detail, least=100)
    for command in ["tree"], ["timeline", "--step", "1d", "--top", "10"], ["heatmap"], ["flame"], ["regress"]:
        ours, file = in_turns(query(bench, url, *command), bench.query(*command), rounds=3)
        if ours.output != file.output:
            sys.exit(f"{command[0]} differs between the cluster and the file")
        print(f"  {command[0]}: {ours}; from the file {file}", flush=True)


def measure_transfers(bench: Bench, cluster: Cluster) -> None:
    before = [transferred(bench, cluster, command) for command in TRANSFERS]
    for number in range(1, COPIES):
        copy = remove_warehouse(bench.folder / "copy.db")
        labels = ["--path-labels", LAYOUT.removeprefix("{service}/"), "--service", SERVICE, f"--label=pod={number}"]
        once(bench.profdb(copy, "ingest", *labels, bench.fleet / SERVICE))
        once(ship(bench, cluster, copy, "fleet0"))
    time.sleep(SETTLING_SECONDS)
    for command, size in zip(TRANSFERS, before):
        after = transferred(bench, cluster, command)
        detail = f"{size / 1e3:,.0f} kB, then {after / 1e3:,.0f} kB"
        if command[0] in ("top", "tree", "flame"):
            show(f"bytes of {command[0]}, with {COPIES} times the profiles", after / size, "x", detail, most=1.05)
        else:
            print(f"  {command[0]}: {detail}", flush=True)


def run(bench: Bench) -> None:
    assert bench.warehouse.exists()
    with Cluster(bench.scratch("cluster")) as cluster:
        os.environ["PROFDB_CLICKHOUSE_PASSWORD"] = cluster.password
        measure_shipping(bench, cluster)
        measure_queries(bench, cluster)
        measure_transfers(bench, cluster)

#!/usr/bin/env python3
"""Pushes a fleet to `profdb serve` from 50 clients on loopback while queries run.

Usage: pushes.py PROFDB FLEET SCRATCH [PROFILES]

One server takes all the profiles. Its caches fill in the first quarter; in no later quarter may its median memory be
more than 10% above that of the second, and its peak must stay within the bound that docs/serve.md states.

Another is killed with SIGKILL midway through the first 2,000, and must have kept all that it acknowledged. Its
successor gets the rest, and some retries.

Both warehouses must hold each profile once, with the totals that `profdb ingest` gives for the same files. It exits 1
if anything but the rate misses its target.
"""

import http.client
import json
import os
import re
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from measure import show

CLIENTS = 50
RETRIES = 200
AROUND_THE_KILL = 2000
MAX_GROWTH = 1.1
MAX_MEBIBYTES = 256
LONGEST_RUN_S = 1800
SAMPLE_EVERY_S = 0.05
QUERY_PAUSE_S = 0.25
QUERIES = "/api/top?limit=20&", "/api/flame?format=view&min-fraction=0.001&", "/api/timeline?", "/api/ls?"

Key = tuple[str, int]  # a profile's service and time


def key_of(file: Path) -> Key:
    moment = datetime.strptime(file.name.split(".")[0], "%Y%m%dT%H%M%SZ").replace(tzinfo=timezone.utc)
    return file.parts[-3], int(moment.timestamp())


def stored(db: Path) -> Counter[Key]:
    with closing(sqlite3.connect(db)) as connection:
        return Counter(connection.execute("SELECT service, time_ns / 1000000000 FROM profiles"))


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


class Run:
    """One life of a server, which is killed once it has acknowledged `kill_after` pushes."""

    def __init__(self, program: str, db: Path, kill_after: int = sys.maxsize) -> None:
        command = [program, "serve", "--db", str(db), "--port", "0", "--accept-pushes"]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.server.stdout
        self.address = urlsplit(self.server.stdout.readline().strip()).netloc
        if not self.address:
            sys.exit("the server did not start")
        self.kill_after = kill_after
        self.acknowledged: list[Path] = []
        self.query_seconds: list[float] = []
        self.memory: list[tuple[int, float]] = []  # the pushes so far, and the resident MiB
        self.peak = 0.0
        self.over = threading.Event()

    def ask(self, connection: http.client.HTTPConnection, target: str, body: bytes | None = None) -> bool:
        """False once the server has been killed."""
        try:
            connection.request("POST" if body else "GET", target, body)
            reply = connection.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException):
            if len(self.acknowledged) < self.kill_after:
                raise
            return False
        if reply.status != 200:
            raise RuntimeError(f"{target}: {reply.status} {text!r}")
        return True

    def push(self, files: list[Path]) -> None:
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            for file in files:
                query = urlencode({"service": file.parts[-3], "label": f"version={file.parts[-2]}"})
                if self.over.is_set() or not self.ask(connection, f"/ingest?{query}", file.read_bytes()):
                    return
                self.acknowledged.append(file)
                if len(self.acknowledged) >= self.kill_after:
                    os.kill(self.server.pid, signal.SIGKILL)  # kill() would reap it under `watch`

    def query(self) -> None:
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            while not self.over.wait(QUERY_PAUSE_S):
                if not self.acknowledged:
                    continue
                service, latest = key_of(self.acknowledged[-1])
                target = QUERIES[len(self.query_seconds) % len(QUERIES)]
                start = time.monotonic()
                if not self.ask(connection, target + urlencode({"service": service, "from": latest - 86400})):
                    return
                self.query_seconds.append(time.monotonic() - start)

    def watch(self) -> None:
        deadline = time.monotonic() + LONGEST_RUN_S
        while not self.over.wait(SAMPLE_EVERY_S) and time.monotonic() < deadline:
            status = dict(re.findall(r"(Vm\w+):\s*(\d+)", Path(f"/proc/{self.server.pid}/status").read_text()))
            if status:
                self.memory.append((len(self.acknowledged), int(status["VmRSS"]) / 1024))
                self.peak = int(status["VmHWM"]) / 1024
        self.over.set()

    def load(self, files: list[Path]) -> float:
        """Returns the seconds that it took."""
        start = time.monotonic()
        with ThreadPoolExecutor(CLIENTS + 2) as threads:
            beside = [threads.submit(self.query), threads.submit(self.watch)]
            try:
                list(threads.map(self.push, [files[client::CLIENTS] for client in range(CLIENTS)]))
                seconds = time.monotonic() - start
            finally:
                self.over.set()
                threads.shutdown()
                self.server.terminate()
                self.server.wait()
        for task in beside:
            task.result()
        return seconds


def hotspots(program: str, db: Path) -> object:
    command = [program, "top", "--db", str(db), "--limit", "0", "--format", "json"]
    rows = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["rows"]
    return {row["name"]: (row["self"], row["total"]) for row in rows}


def is_whole(program: str, db: Path, files: list[Path]) -> bool:
    is_once = stored(db) == Counter(map(key_of, files))
    reference = db.with_suffix(".ingested")
    for start in range(0, len(files), 2000):
        batch = files[start:][:2000]
        subprocess.run([program, "ingest", "--db", reference, *batch], check=True, capture_output=True)
    agrees = hotspots(program, db) == hotspots(program, reference)
    print(f"all {len(files)} profiles are there exactly once: {is_once}; the totals equal ingest's: {agrees}")
    return is_once and agrees


def stays_flat(program: str, db: Path, files: list[Path]) -> bool:
    run, cpu_before = Run(program, db), children_cpu()
    seconds = run.load(files)
    count, queries = len(run.acknowledged), run.query_seconds
    detail = (
        f"{count} pushes, {(children_cpu() - cpu_before) * 1000 / count:.1f} ms of CPU each; "
        f"{len(queries)} queries, median {statistics.median(queries or [0]) * 1000:.0f} ms"
    )
    show(f"pushes from {CLIENTS} clients", count / seconds, "/s", detail, least=100)
    quarters = [statistics.median(size for done, size in run.memory if done * 4 // count == at) for at in range(4)]
    growth = max(quarters[2:]) / quarters[1]
    detail = "medians of the quarters: " + ", ".join(f"{size:.0f}" for size in quarters) + " MiB"
    show("the server's memory, against the second quarter", growth, "x", detail, most=MAX_GROWTH)
    show("the server's peak memory", run.peak, "MiB", "", most=MAX_MEBIBYTES)
    return is_whole(program, db, files) and growth <= MAX_GROWTH and run.peak <= MAX_MEBIBYTES


def survives_a_kill(program: str, db: Path, files: list[Path]) -> bool:
    first = Run(program, db, kill_after=len(files) // 2)
    first.load(files)
    survivors, done = stored(db), set(first.acknowledged)
    lost = [file for file in done if survivors[key_of(file)] != 1]
    print(f"after SIGKILL: {len(done)} acknowledged, {survivors.total()} stored, {len(lost)} lost or doubled")
    Run(program, db).load(first.acknowledged[-RETRIES:] + [file for file in files if file not in done])
    return is_whole(program, db, files) and not lost


def main(program: str, fleet: str, scratch: str, most: str = "100000") -> None:
    files = sorted(Path(fleet).glob("*/*/*.pb.gz"), key=lambda file: file.name)[: int(most)]
    if len(files) < AROUND_THE_KILL:
        sys.exit(f"it takes at least {AROUND_THE_KILL} profiles in {fleet}/SERVICE/VERSION")
    folder = Path(scratch) / "pushes"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    is_flat = stays_flat(program, folder / "steady.db", files)
    survives = survives_a_kill(program, folder / "killed.db", files[:AROUND_THE_KILL])
    shutil.rmtree(folder)
    sys.exit(not (is_flat and survives))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])

"""What every section of the benchmark gets: the programs, a folder, and the fleet, which is loaded on first use."""

import argparse
import shutil
import sys
from functools import cached_property
from pathlib import Path

from measure import Command, Run, median, once

HERE = Path(__file__).resolve().parent
LAYOUT = "{service}/{version}/*.pb.gz"
SERVICE = "indexer"


def remove_warehouse(path: Path) -> Path:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return path


def gzip_bytes(fleet: Path) -> int:
    return sum(file.stat().st_size for file in fleet.rglob("*.pb.gz"))


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.program: Path = options.program.resolve()
        self.release: Path = options.release.resolve()
        self.folder: Path = options.folder.resolve()
        self.duckdb: str = options.duckdb
        self.folder.mkdir(parents=True, exist_ok=True)

    def scratch(self, name: str) -> Path:
        """An empty folder."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    def make_fleet(self, days: int) -> Path:
        fleet = self.folder / f"fleet{days}"
        if not (fleet / "truth.json").exists():
            print(f"Making a fleet of {days} days, which takes about {days // 10} minutes", flush=True)
            once([sys.executable, HERE / "fleet" / "make-fleet", fleet, "--days", str(days)])
        # Reading it all warms the file cache.
        for file in fleet.rglob("*.pb.gz"):
            file.read_bytes()
        return fleet

    def profdb(self, warehouse: Path, *arguments: str | Path) -> Command:
        return [self.program, *arguments, "--db", warehouse]

    def released(self, warehouse: Path, *arguments: str | Path) -> Command:
        """Release 1.0, which needs a warehouse of its own."""
        return [self.release, *arguments, "--db", warehouse]

    def query(self, *arguments: str | Path) -> Command:
        return self.profdb(self.warehouse, *arguments, "--service", SERVICE)

    def ingest(self, fleet: Path, warehouse: Path) -> Run:
        return once(self.profdb(warehouse, "ingest", "--path-labels", LAYOUT, fleet))

    @cached_property
    def fleet(self) -> Path:
        return self.make_fleet(30)

    def files(self, pattern: str) -> list[Path]:
        return sorted(self.fleet.glob(pattern))

    @cached_property
    def loadings(self) -> list[Run]:
        """The fleet's ingest by this build and by release 1.0, in turns."""
        ours, theirs = [], []
        for _ in range(3):
            ours.append(self.ingest(self.fleet, remove_warehouse(self.folder / "fleet.db")))
            old = remove_warehouse(self.folder / "fleet-1.0.db")
            theirs.append(once(self.released(old, "ingest", "--path-labels", LAYOUT, self.fleet)))
        print(f"The fleet loads in {median(ours)}; with release 1.0, in {median(theirs)}", flush=True)
        return [median(ours), median(theirs)]

    @property
    def loading(self) -> Run:
        return self.loadings[0]

    @property
    def warehouse(self) -> Path:
        assert self.loadings
        return self.folder / "fleet.db"

    @property
    def release_warehouse(self) -> Path:
        """Give it only to release 1.0, since this build would migrate it."""
        assert self.loadings
        return self.folder / "fleet-1.0.db"

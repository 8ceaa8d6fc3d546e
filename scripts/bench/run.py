#!/usr/bin/env python3
"""Runs profdb and its peers side by side, and prints ratios and peak memory. docs/performance.md has the method.

A section is a method below, or a file section_NAME.py beside this one that defines `run(bench: Bench)`."""

import argparse
import importlib
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import peers
from harness import HERE, SERVICE, Bench, gzip_bytes, remove_warehouse
from measure import Command, Run, in_turns, median, once, show

# The percentage of slowdowns in real runs that must be found, by scenario and factor.
MIN_FOUND = {
    ("history", "1.3"): 40,
    ("history", "1.5"): 80,
    ("pull request", "1.3"): 40,
    ("pull request", "1.5"): 80,
    ("fresh", "1.5"): 50,
    ("fresh", "2.0"): 85,
}


class Sections(Bench):
    def hotspots(self, command: Command) -> peers.Hotspots:
        return peers.json_hotspots(once([*command, "--format", "json"]).output)

    def section_ingest(self) -> None:
        theirs = once(peers.pprof(self.files("*/*/*.pb.gz")))
        show(
            "ingest, against pprof merging all files",
            theirs.seconds / self.loading.seconds,
            "x",
            f"{self.loading}; pprof {theirs}",
            least=12,
        )
        peers.require_agreement(
            "pprof", peers.pprof_hotspots(theirs.output), self.hotspots(self.profdb(self.warehouse, "top"))
        )
        released = self.loadings[1]
        show("ingest, against release 1.0", released.seconds / self.loading.seconds, "x", released, least=1.5)
        show("ingest: peak memory", self.loading.megabytes, " MB", "", most=500)
        size = self.warehouse.stat().st_size
        show(
            "file size, against the gzip files",
            100 * size / gzip_bytes(self.fleet),
            "%",
            f"{size / 1e6:.0f} MB",
            most=55,
        )

    def section_queries(self) -> None:
        variants = {
            "edges inside a day": (3, ["top", "--from", "2026-01-01 07:10", "--to", "2026-01-30 16:40"]),
            "--where version=v1.7": (3, ["top", "--where", "version=v1.7"]),
            "--where version!=v1.7": (3, ["top", "--where", "version!=v1.7"]),
            "--focus": (3, ["top", "--focus", "mallocgc|Parse"]),
            "tree": (4, ["tree"]),
            "tree --invert": (4, ["tree", "--invert"]),
            "categories": (4, ["categories"]),
            "timeline --step 1d": (4, ["timeline", "--step", "1d"]),
        }
        duckdb = peers.duckdb(self.duckdb, self.warehouse, self.folder, SERVICE)
        released = self.released(self.release_warehouse, "top", "--service", SERVICE)
        top, duck, old_top, *others = in_turns(
            self.query("top"), duckdb, released, *(self.query(*flags) for _, flags in variants.values())
        )
        show("top, against DuckDB", duck.seconds / top.seconds, "x", f"{top}; DuckDB {duck}", least=8)
        peers.require_agreement("DuckDB", peers.json_hotspots(duck.output), self.hotspots(self.query("top")))
        show("top: peak memory", top.megabytes, " MB", "", most=100)
        for (name, (most, _)), run in zip(variants.items(), others):
            show(f"{name}, against 1.0's top", run.seconds / old_top.seconds, "x", run, most=most)
        inverted = once(self.query("tree", "--invert", "--min-fraction", "1/16384", "--format", "json"))
        show("tree --invert --min-fraction 1/16384: peak memory", inverted.megabytes, " MB", inverted, most=300)

    def section_pprof(self) -> None:
        theirs = once(peers.pprof(self.files(f"{SERVICE}/*/*.pb.gz")))
        top, heat = in_turns(self.query("top"), self.query("heatmap"))
        show("top, against pprof", theirs.seconds / top.seconds, "x", f"{top}; pprof {theirs}", least=1000)
        peers.require_agreement("pprof", peers.pprof_hotspots(theirs.output), self.hotspots(self.query("top")))
        show("heatmap, against pprof", theirs.seconds / heat.seconds, "x", heat, least=150)

    def section_history(self) -> None:
        one_day = peers.pprof(self.files("*/*/20260115T*.pb.gz"))
        regress = self.profdb(self.warehouse, "regress")
        report = self.profdb(self.warehouse, "report", "--to", "2026-01-31", "-o", self.folder / "report")
        theirs, *ours = in_turns(one_day, regress, report, rounds=3)
        for name, most, run in zip(("regress", "report"), (1, 0.7), ours):
            what = f"{name} on the fleet, against pprof on one day"
            show(what, run.seconds / theirs.seconds, "x", f"{run}; pprof {theirs}", most=most)

    def section_verdict(self) -> None:
        found = once(self.profdb(self.warehouse, "regress", "--format", "json")).output
        score: Command = [sys.executable, HERE / "fleet" / "score", self.fleet / "truth.json"]
        summary = subprocess.run(score, input=found, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
        right, planted, false_alarms = map(int, re.findall(r"\d+", summary))
        show("fleet: regressions found", 100 * right / planted, "%", summary, least=90)
        show("fleet: false alarms", false_alarms, "", "", most=2)
        for line in once([sys.executable, HERE / "ci-runs" / "score", self.program]).output.splitlines():
            scenario, factor = re.findall(r"(.*), x([\d.]+):", line)[0]
            figures = {name: float(figure) for name, figure in re.findall(r"(\w+) (\d+)%", line)}
            what = f"real runs, {scenario}, x{factor}"
            if (scenario, factor) in MIN_FOUND:
                show(f"{what}: found", figures["found"], "%", "", least=MIN_FOUND[scenario, factor])
            if factor == "1.5":
                show(f"{what}: passed as ok", figures["passed"], "%", "", most=15)
            if factor == "1.0":
                show(f"{what}: a false finding", figures["wrong"], "%", "", most=5)
                show(f"{what}: passed", figures["passed"], "%", "", least=80)

    def adding(self, warehouses: list[Path], fleets: list[Path]) -> list[Run]:
        """Each warehouse gets profiles of its latest version again, as from another instance."""
        latest = [sorted(fleet.glob(f"{SERVICE}/*/*.pb.gz"), key=lambda file: file.name)[-15:] for fleet in fleets]
        rounds = [
            [
                once(self.profdb(warehouse, "ingest", "--service", SERVICE, "--label", "instance=new", file))
                for warehouse, file in zip(warehouses, files)
            ]
            for files in zip(*latest)
        ]
        return [median(column) for column in zip(*rounds)]

    def section_growth(self) -> None:
        fleet, long, short = self.make_fleet(300), self.folder / "fleet300.db", self.folder / "copy.db"
        loading = self.ingest(fleet, remove_warehouse(long))
        per_byte = (loading.seconds / gzip_bytes(fleet)) / (self.loading.seconds / gzip_bytes(self.fleet))
        show("ten times the fleet: ingest time for each byte", per_byte, "x", loading, most=1.5)
        show("  peak memory", loading.megabytes, " MB", "", most=500)
        again = self.ingest(fleet, long)
        show("  ingest again, against the first run", 100 * again.seconds / loading.seconds, "%", again, most=25)
        days = [(self.warehouse, "2026-01-27", "2026-01-28"), (long, "2026-10-20", "2026-10-21")]
        small, large = in_turns(
            *(self.profdb(db, "top", "--service", SERVICE, "--from", start, "--to", end) for db, start, end in days)
        )
        show(
            "  top for one day, against the default fleet",
            large.seconds / small.seconds,
            "x",
            f"{large}; {small}",
            most=1.5,
        )
        shutil.copy(self.warehouse, remove_warehouse(short))
        small, large = self.adding([short, long], [self.fleet, fleet])
        show(
            "  adding one profile, against the default fleet",
            large.seconds / small.seconds,
            "x",
            f"{large}; {small}",
            most=1.5,
        )
        remove_warehouse(short)
        remove_warehouse(long)

    def section_stream(self) -> None:
        rng, path = random.Random(1), self.folder / "large.folded"
        stacks = (";".join(f"package{level}.function{rng.randrange(3)}" for level in range(20)) for _ in range(10000))
        text = "".join(f"{stack} 1\n" for stack in stacks)
        runs = []
        for copies in (1, 10**9 // len(text) + 1):
            with path.open("w") as file:
                file.writelines(text for _ in range(copies))
            runs.append(once(self.profdb(remove_warehouse(self.folder / "stream.db"), "ingest", path)))
        path.unlink()
        show(
            "1 GB of collapsed stacks: memory, against one copy",
            runs[1].megabytes / runs[0].megabytes,
            "x",
            f"{runs[1]}; {runs[0]}",
            most=1.2,
        )

    def script(self, runner: str, name: str, *inputs: Path) -> None:
        subprocess.run([runner, HERE / name, self.program, *inputs, self.scratch(Path(name).stem)], check=True)

    def section_perf(self) -> None:
        self.script(sys.executable, "perf_script.py")

    def section_pages(self) -> None:
        self.script("node", "pages.js", self.warehouse)

    def section_serve(self) -> None:
        self.script(sys.executable, "pushes.py", self.fleet)
        self.script("node", "explorer.js", self.warehouse)


def main() -> None:
    runners = {name: method for name, method in vars(Sections).items() if name.startswith("section_")}
    runners |= {file.stem: importlib.import_module(file.stem).run for file in sorted(HERE.glob("section_*.py"))}
    sections = [name.removeprefix("section_") for name in runners]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path, help="for the fleets, which are kept, and for scratch files")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; default all")
    parser.add_argument("--duckdb", default="duckdb")
    parser.add_argument("--release", type=Path, required=True, help="the program of release 1.0")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    bench = Sections(options)
    for section in options.sections or sections:
        runners[f"section_{section}"](bench)


if __name__ == "__main__":
    main()

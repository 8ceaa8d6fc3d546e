"""The section `functions` with ten times the profiles: the service's files, loaded as those of ten instances."""

from harness import SERVICE, Bench
from measure import once
from section_functions import compare_commands, compare_sql


def run(bench: Bench) -> None:
    folder = bench.scratch("functions10")
    ours, theirs = folder / "ours.db", folder / "theirs.db"
    for instance in range(10):
        flags = ["--service", SERVICE, "--label", f"instance=i{instance}", "--path-labels", "{version}/*.pb.gz"]
        once(bench.profdb(ours, "ingest", *flags, bench.fleet / SERVICE))
        once(bench.released(theirs, "ingest", *flags, bench.fleet / SERVICE))
    compare_commands(bench, "10 instances", ours, theirs)
    compare_sql("10 instances", ours, theirs)

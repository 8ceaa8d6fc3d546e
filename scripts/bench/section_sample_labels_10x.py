"""The section sample_labels with ten million samples. Release 1.0 would need about 8 GB to filter those."""

import section_sample_labels
from harness import Bench


def run(bench: Bench) -> None:
    section_sample_labels.measure(bench, 10)

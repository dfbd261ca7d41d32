"""The rows in which the benchmarks print their figures."""

import statistics
import time

HEADING = "| | Measured | Target |\n|---|---|---|"


def row(name, figure, target=""):
    print(f"| {name} | {figure} | {target} |", flush=True)


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def median_seconds(work, inputs):
    return statistics.median(seconds(work, one) for one in inputs)

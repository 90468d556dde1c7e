"""Timing and tables."""

import statistics
import time


def elapsed_ms(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def median_ms(action, inputs):
    return statistics.median(elapsed_ms(action, each) for each in inputs)


def p99(samples):
    return statistics.quantiles(samples, n=100)[98]


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)

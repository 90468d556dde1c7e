"""Timing and tables."""

import statistics
import time


def elapsed_ms(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def median_ms(action, inputs):
    return statistics.median(elapsed_ms(action, each) for each in inputs)


def medians_in_turns(lanes, make_body, rounds, each):
    """Each lane gives the ms that a body took. They take turns, so that drift favours none."""
    samples = {name: [] for name in lanes}
    for _ in range(rounds):
        for name, time_of in lanes.items():
            samples[name] += map(time_of, [make_body() for _ in range(each)])
    return {name: statistics.median(times) for name, times in samples.items()}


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

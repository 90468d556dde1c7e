"""Latency through Envoy: alone, with a processor that does nothing, and with ours."""

import statistics
import time

from tests.bench.report import table
from tests.bench.rig import Connection, Rig
from tests.bench.workloads import SIZES, config, workload
from tests.support.programs import free_port

_REQUESTS = {"2 KB": 1500, "64 KB": 600, "640 KB": 200, "5 MB": 25}


def p50s(work, lanes):
    """Each lane is (connection, whether it fits). They take turns, so drift favours none."""
    samples = [[] for _ in lanes]
    for _ in range(_REQUESTS[work.name]):
        body = work.body()
        for times, (connection, fitted) in zip(samples, lanes, strict=True):
            time.sleep(0.001)  # lets the lane before finish what it does after replying
            times.append(connection.post_ms(body, fitted=fitted))
    return [statistics.median(times) for times in samples]


def main():
    with Rig() as rig:
        idle = free_port()
        rig.listening(idle, "tests.bench.null_processor", f"127.0.0.1:{idle}")
        addresses = None, f"127.0.0.1:{idle}", rig.processor(config()).grpc
        lanes = [(Connection(rig.envoy(a).port), a == addresses[-1]) for a in addresses]
        rows = []
        for work in map(workload, SIZES):
            bare, null, ours = p50s(work, lanes)
            unseen = [work.body(work.unseen()) for _ in range(9)]
            cold = statistics.median(lanes[-1][0].post_ms(body, fitted=True) for body in unseen)
            rows.append((work.name, bare, null, ours, cold, (ours - bare) / (null - bare)))
    header = "Body", "No processor", "Does nothing", "Next turn", "Never seen", "Added ÷ nothing's"
    table("p50 ms through Envoy, one connection", header, rows)

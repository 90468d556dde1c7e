"""Latency through Envoy: alone, with a processor that does nothing, and with ours."""

import statistics
from functools import partial

from tests.bench.peers import KEY, start_proxy
from tests.bench.report import table
from tests.bench.rig import Connection, Rig
from tests.bench.workloads import SIZES, config, workload
from tests.support.chats import encode
from tests.support.programs import free_port

_ROUNDS = 20
_REQUESTS = {"2 KB": 3000, "64 KB": 1000, "640 KB": 300, "5 MB": 100}


def p50s(lanes, make_body, requests):
    """Each lane is a function that sends a body. They take turns, so drift favours none."""
    samples = [[] for _ in lanes]
    for _ in range(_ROUNDS):
        bodies = [make_body() for _ in range(requests // _ROUNDS)]
        for times, send in zip(samples, lanes, strict=True):
            times += map(send, bodies)
    return [statistics.median(times) for times in samples]


def _null(rig, manner):
    port = free_port()
    rig.listening(port, "tests.bench.null_processor", f"127.0.0.1:{port}", manner)
    return f"127.0.0.1:{port}"


def main():
    with Rig() as rig:
        addresses = None, _null(rig, "plain"), _null(rig, "eager"), rig.processor(config()).grpc
        *others, ours = (Connection(rig.envoy(address).port) for address in addresses)
        peer_ports = rig.backend, start_proxy(rig)
        key = f"authorization: Bearer {KEY}\r\n"

        def row(name, work, make_body, *, fitted=True):
            lanes = [partial(c.post_ms, fitted=fitted and c is ours) for c in (*others, ours)]
            lanes += [partial(Connection(p).post_ms, fitted=False, headers=key) for p in peer_ports]
            times = p50s(lanes, make_body, _REQUESTS[work.name])
            none, nothing, eager, seen, alone, proxied = times
            unseen = [work.body(work.unseen()) for _ in range(9 * fitted)]
            cold = statistics.median(map(lanes[3], unseen)) if fitted else ""
            added, theirs = seen - none, proxied - alone
            ratios = added / (nothing - none), added / (eager - none), theirs / added
            return name, none, nothing, eager, seen, cold, theirs, *ratios

        small = workload("2 KB")
        rows = [
            row(
                "2 KB that fits",
                small,
                lambda: encode(small.next_turn(), model="64 KB"),
                fitted=False,
            )
        ]
        rows += [row(work.name, work, work.body) for work in map(workload, SIZES)]
    header = (
        "Body",
        "No processor",
        "Does nothing",
        "eagerly",
        "Next turn",
        "Never seen",
        "LiteLLM's proxy adds",
    )
    table(
        "p50 ms through Envoy, one connection",
        (*header, "Added ÷ nothing's", "÷ eager's", "LiteLLM's ÷ added"),
        rows,
    )

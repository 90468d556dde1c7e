"""What large requests do to small ones, and to memory."""

import multiprocessing
import re
import time
from pathlib import Path

from tests.bench.report import p99, table
from tests.bench.rig import Connection, Rig
from tests.bench.workloads import config, workload
from tests.support.chats import assistant, user


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def _send_all(port, bodies):
    connection = Connection(port)
    for body in bodies:
        connection.post_ms(body, fitted=True)


def _small_p99(connection, while_true):
    bodies, times = [workload("2 KB").body() for _ in range(3000)], []
    running = while_true()
    while running():
        times.append(connection.post_ms(bodies[len(times) % len(bodies)], fitted=True))
        time.sleep(0.001)
    return p99(times)


def _for_seconds(seconds):
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline


def _sending(port, bodies):
    sender = multiprocessing.get_context("fork").Process(target=_send_all, args=(port, bodies))
    sender.start()
    return lambda: sender.is_alive() or _failed(sender)


def _failed(sender):
    assert sender.exitcode == 0
    return False


def main():
    large = workload("5 MB")
    text = "\n".join(m["content"] for m in large.history if isinstance(m["content"], str))
    loads = {
        "5 MB counted cold": lambda: [large.body(large.unseen()) for _ in range(20)],
        "5 MB in one message, cold": lambda: [
            large.body([user(f"{n} {text}"), assistant("Read."), user("And?")]) for n in range(20)
        ],
        "5 MB back to back, seen": lambda: [large.body()] * 150,
    }
    with Rig() as rig:
        processor = rig.processor(config())
        port = rig.envoy(processor.grpc).port
        connection = Connection(port)
        idle = _small_p99(connection, lambda: _for_seconds(4))
        rows = [("nothing", idle, 1.0, peak_mb(processor.process.pid))]
        for name, bodies in loads.items():
            busy = _small_p99(connection, lambda bodies=bodies: _sending(port, bodies()))
            rows.append((name, busy, busy / idle, peak_mb(processor.process.pid)))
        _send_all(port, [large.body(large.unseen() + large.unseen()) for _ in range(3)])
        rows.append(("10 MB counted cold", "", "", peak_mb(processor.process.pid)))
    header = "Meanwhile", "p99 ms", "÷ idle", "Peak MB so far"
    table("2 KB requests beside large ones, one worker", header, rows)

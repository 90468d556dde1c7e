"""Open streams, workers, replicas and overload, under load."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from middleout.demo.envoy import point
from tests.helm.rendered import as_istio
from tests.support.chats import HEADER, encode, exchanges, settings
from tests.support.envoy import Envoy
from tests.support.load import count_fitted, run_load
from tests.support.programs import eventually, get

LONG = encode(exchanges(20))


def test_open_sse_streams_hold_none_of_ours(rig, is_full):
    streams, held = 2000 if is_full else 300, []
    processor = rig.processor(settings())
    envoy = Envoy(rig.folder, processor.grpc, rig.backend)
    limits = dict.fromkeys(["max_connections", "max_pending_requests", "max_requests"], 10_000)
    envoy.cluster("backend")["circuit_breakers"] = {"thresholds": [limits]}
    all_open = asyncio.Barrier(streams)

    async def hold(session, url, _):
        async with session.post(url, data=LONG, headers={"x-test-stream": "gated"}) as response:
            assert HEADER in response.headers
            if await all_open.wait() == 0:
                eventually(lambda: processor.metric("open_streams") == 0)
                held.append(envoy.stat("cluster.backend.upstream_rq_active"))
            await all_open.wait()

    run_load(rig.enter_context(envoy), hold, lambda sent: sent < streams, streams, seconds=120)
    assert held == [streams]


def test_load_spreads_over_workers(rig, is_full):
    processor = rig.processor(settings(), arguments=["--workers", "2"])
    envoy = Envoy(rig.folder, processor.grpc, rig.backend).tune_connections(
        max_requests_per_connection=100
    )
    total = 20_000 if is_full else 4000
    assert count_fitted(rig.enter_context(envoy), LONG, lambda sent: sent < total) == (total, total)
    eventually(lambda: processor.outcomes("fitted") == total)
    shares = [processor.metric("requests_total", worker=worker) / total for worker in "01"]
    print(f"\nshares of two workers: {shares}")
    assert min(shares) > 0.15


def test_a_rolling_restart_leaves_no_request_unfitted(rig, is_full):
    replicas = [rig.processor(settings(sections={"listen": {"drain_seconds": 3}})) for _ in "ab"]
    envoy = Envoy(rig.folder, replicas[0].grpc, rig.backend)
    point(envoy.cluster("middleout"), *(replica.grpc for replica in replicas))
    thresholds = {"healthy_threshold": 1, "unhealthy_threshold": 1}
    timing = {"timeout": "5s", "interval": "0.25s", "no_traffic_interval": "0.25s"}
    envoy.cluster("middleout")["health_checks"] = [
        {"grpc_health_check": {}, **timing, **thresholds}
    ]
    rig.enter_context(envoy)

    def restart_each():
        for replica in replicas * (2 if is_full else 1):
            time.sleep(1.5)  # Envoy merges changes of health for a second
            replica.process.terminate()
            eventually(lambda replica=replica: get(replica.admin, "/readyz").text == "draining\n")
            assert replica.process.wait() == 0
            replica.__enter__()
            eventually(lambda: envoy.stat("cluster.middleout.membership_healthy") == 2)

    with ThreadPoolExecutor() as pool:
        restarts = pool.submit(restart_each)
        sent, fitted = count_fitted(
            envoy, LONG, lambda _: not restarts.done(), 256 if is_full else 32
        )
        restarts.result()
    print(f"\nrolling restart: {fitted} of {sent} fitted")
    assert fitted == sent
    assert replicas[0].outcomes("fitted")


def test_overload_forwards_untouched(rig):
    body = encode(exchanges(200, size=200))
    processor = rig.processor(settings(sections={"listen": {"max_bytes_in_flight": 2 * len(body)}}))
    sent, fitted = count_fitted(rig.envoy(processor.grpc), body, lambda sent: sent < 400, 64)
    assert 0 < fitted < sent
    eventually(lambda: processor.outcomes("overloaded") == sent - fitted)
    assert processor.metric("bytes_in_flight") == 0


def test_bodies_that_are_skipped_at_the_headers_are_not_kept(rig):
    processor, body = rig.processor(settings(enabled=False)), LONG + b" " * 50_000
    envoy, worker, sizes = rig.envoy(processor.grpc), psutil.Process(processor.process.pid), []
    for total in 500, 4000:
        assert count_fitted(envoy, body, total.__gt__, 4) == (total, 0)
        sizes.append(worker.memory_info().rss)
    assert sizes[1] - sizes[0] < 10e6
    assert "Traceback" not in processor.log_text
    assert "never retrieved" not in processor.log_text


def test_behind_a_second_envoy_every_request_is_fitted(rig, is_full):
    """As in a mesh, where the processor has a sidecar, which objects to many reset streams."""
    processor = rig.processor(settings())
    sidecar = Envoy(rig.folder, processor.grpc, rig.backend)
    sidecar.routes[:] = [
        {"match": {"prefix": "/"}, "route": {"cluster": "middleout", "timeout": "0s"}}
    ]
    rig.enter_context(sidecar)
    gateway = rig.enter_context(
        as_istio(Envoy(rig.folder, f"127.0.0.1:{sidecar.port}", rig.backend))
    )
    total = 15_000 if is_full else 4000
    assert count_fitted(gateway, LONG, lambda sent: sent < total) == (total, total)

"""Many requests at once through an Envoy on loopback."""

import asyncio
import resource

import aiohttp
import uvloop

from tests.support.envoy import CHAT

# Raised on import, so that the programs started later inherit it.
_, _MOST_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(_MOST_FILES, 16_384), _MOST_FILES))


def run_load(envoy, send, keep_going, concurrency=256, seconds=900):
    """Call `send(session, url, number)` while `keep_going(number)`. Gives how many were sent."""
    sent = 0

    async def client(session):
        nonlocal sent
        while keep_going(sent):
            sent += 1
            await send(session, envoy.url + CHAT, sent)

    async def main():
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector) as session, asyncio.timeout(seconds):
            await asyncio.gather(*(client(session) for _ in range(concurrency)))

    uvloop.run(main())
    return sent


def count_fitted(envoy, body, keep_going, concurrency=256):
    """Send one body again and again. Gives how many were sent, and how many were fitted."""
    fitted = 0

    async def send(session, url, _):
        nonlocal fitted
        async with session.post(url, data=body, raise_for_status=True) as response:
            await response.read()
            fitted += "x-continuum-middle-out" in response.headers

    return run_load(envoy, send, keep_going, concurrency), fitted

"""The official MCP client, for one exchange at a time."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def over_mcp(url, headers, exchange):
    async def main():
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await exchange(client)

    return asyncio.run(main())


def call_tool(url, headers, name, **arguments):
    """Gives whether it was refused, and its text."""
    answer = over_mcp(url, headers, lambda client: client.call_tool(name, arguments))
    return answer.is_error, answer.content[0].text

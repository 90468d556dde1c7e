"""Serve functions as MCP tools over streamable HTTP, with the official SDK."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request

MAX_REQUEST_BYTES = 64 << 20


class RefusalError(Exception):
    """A call that can't be carried out. The message is for the caller."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


Call = Callable[[Request, str, dict[str, Any]], Awaitable[str]]
"""Given the HTTP request, a tool's name and its arguments; may raise `RefusalError`."""


def _answer(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


class ToolEndpoint:
    """An ASGI app, served inside `lifespan`. It keeps no sessions, so any replica can answer."""

    def __init__(
        self, tools: list[types.Tool], call: Call, max_bytes: int = MAX_REQUEST_BYTES
    ) -> None:
        async def list_tools(*_: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=tools)

        async def call_tool(
            context: ServerRequestContext[Any, Request], asked: types.CallToolRequestParams
        ) -> types.CallToolResult:
            assert context.request
            try:
                text = await call(context.request, asked.name, asked.arguments or {})
            except RefusalError as refusal:
                return _answer(str(refusal), is_error=True)
            return _answer(text, is_error=False)

        server = Server("middleout", on_list_tools=list_tools, on_call_tool=call_tool)
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=max_bytes
        )

    def lifespan(self, _: object) -> Any:
        return self._manager.run()

    async def __call__(self, *asgi: Any) -> None:
        await self._manager.handle_request(*asgi)

"""An MCP tool call over HTTP."""

import json
from collections.abc import Mapping

VERSION = "2026-07-28"
OLDER_VERSION = "2025-11-25"

_META = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}

_CONTENT = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
HEADERS = _CONTENT | {"MCP-Protocol-Version": VERSION, "Mcp-Method": "tools/call"}


def in_version(headers: Mapping[str, str], version: str) -> dict[str, str]:
    """The older protocol does not repeat the method in a header."""
    kept = {name: value for name, value in headers.items() if version == VERSION or name != "Mcp-Method"}
    return kept | {"MCP-Protocol-Version": version}


def body(request_id: int, tool: str, arguments: Mapping[str, object], version: str = VERSION) -> str:
    params = {"name": tool, "arguments": arguments} | ({"_meta": _META} if version == VERSION else {})
    message = {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}
    return json.dumps(message, separators=(",", ":"))

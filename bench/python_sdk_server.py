"""A server on the official Python SDK and asyncpg. Usage: python_sdk_server.py TOOLS.json HOST PORT POOL_SIZE"""

import asyncio
import inspect
import json
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import asyncpg  # type: ignore
import uvicorn
import uvloop  # type: ignore
from mcp.server.mcpserver import MCPServer
from starlette.responses import PlainTextResponse
from starlette.routing import Route


def tool(pool: asyncpg.Pool, sql: str, example: dict[str, object]) -> Callable[..., Awaitable[str]]:
    async def run(**arguments: str) -> str:
        # asyncpg takes no text for a time.
        values = [datetime.fromisoformat(arguments[n]) if n.endswith("_before") else arguments[n] for n in example]
        rows = await pool.fetch(sql, *values)
        return json.dumps([dict(row) for row in rows], default=datetime.isoformat, separators=(",", ":"))

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, annotation=type(value)) for name, value in example.items()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


async def serve(tools: Path, host: str, port: int, connections: int) -> None:
    async def keep_session(_: object) -> None:
        """Saves the round trip with which asyncpg resets a connection after each use."""

    decode_json = partial(asyncpg.Connection.set_type_codec, typename="json", schema="pg_catalog")
    init = partial(decode_json, encoder=json.dumps, decoder=json.loads)
    pool = await asyncpg.create_pool(min_size=1, max_size=connections, init=init, reset=keep_session)
    server = MCPServer("bench", log_level="ERROR")
    for statement in json.loads(tools.read_text()):
        server.add_tool(
            tool(pool, statement["sql"], statement["arguments"]), statement["name"], structured_output=False
        )
    app = server.streamable_http_app(json_response=True, stateless_http=True)
    app.routes.append(Route("/ready", PlainTextResponse("ready")))
    await uvicorn.Server(uvicorn.Config(app, host, port, log_level="error", access_log=False)).serve()


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run(serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))

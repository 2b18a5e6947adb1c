"""Times the MCP server as an agent meets it, over stdio and on the sandbox.

python -m benchmarks.mcp_calls
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from semio_runtime import Semio
from semio_runtime.api.trying import add_samples
from semio_runtime.sandbox import Sandbox

CALLS = {
    "search": {"text": "invoice this lead in Stripe"},
    "describe": {"name": "invoice_lead"},
    "plan": {"job": "invoice_lead"},
    "explain": {"job": "invoice_lead"},
    "run": {"job": "customer_360", "inputs": {"email": "ada@example.com"}},
    "receipts": {},
}


def mcp_client(root: Path) -> Client:
    words = ["-m", "semio_runtime", "mcp", "--workspace", str(root)]
    return Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)))


async def measure(root: Path) -> None:
    started = time.perf_counter()
    async with mcp_client(root) as client:
        await client.list_tools()
        print(f"ready in {time.perf_counter() - started:.2f} s")
        for name, arguments in CALLS.items():
            times = []
            for _ in range(6):
                started = time.perf_counter()
                result = await client.call_tool(name, arguments)
                times.append(1000 * (time.perf_counter() - started))
                assert not result.is_error, result.content
            size = len(result.content[0].text)
            print(f"{name:9} first {times[0]:6.0f} ms   then {statistics.median(times[1:]):5.0f} ms   {size:6,} bytes")


if __name__ == "__main__":
    with Sandbox() as sandbox, tempfile.TemporaryDirectory() as scratch:
        add_samples(sandbox.url)
        asyncio.run(measure(Semio.init(Path(scratch) / "workspace", sandbox=sandbox.url).workspace.root))

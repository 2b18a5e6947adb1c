"""The sandbox as a process of its own. Its first line of output is its URL."""

import argparse

from semio_runtime.sandbox import serve

parser = argparse.ArgumentParser(prog="python -m semio_runtime.sandbox", description=__doc__)
parser.add_argument("--port", type=int, default=0, help="0 picks a free port")
parser.add_argument("--latency-ms", type=float, default=0)
arguments = parser.parse_args()
serve(arguments.port, arguments.latency_ms, on_ready=lambda url: print(url, flush=True))

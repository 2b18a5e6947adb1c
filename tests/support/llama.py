"""A real llama.cpp server on loopback, with the model that scripts/setup-llama installs."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

HOME = Path(__file__).parents[2] / ".tools" / "llama"
MODEL = "SmolLM2-360M-Instruct, Q8_0"


def installed():
    return (HOME / "model.gguf").exists()


@contextmanager
def running_llama(threads=1):
    """Yields the address of its OpenAI-compatible API."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        f"--host 127.0.0.1 --port {port} --threads {threads} --parallel 1 --ctx-size 4096 --n-predict 400 --offline"
    )
    command = [HOME / "bin" / "llama-server", "--model", HOME / "model.gguf", *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _healthy(port):
                assert server.poll() is None, "llama-server ended as it started"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _healthy(port):
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False

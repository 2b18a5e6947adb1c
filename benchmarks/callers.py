"""The five ways to run a job. Each gives a function that returns once the run has ended."""

import json
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
from anyio.from_thread import start_blocking_portal

from benchmarks.mcp_calls import mcp_client
from benchmarks.rigs import prefect_server
from semio_runtime import Semio
from tests.support.serving import SEMIO, semio_serve

Caller = Callable[[str, dict[str, str], str | None], None]
"""Takes the job, its inputs, and the name of a file of rows in the workspace."""
PATIENCE_S = 1200
POLL_S = 0.1


@contextmanager
def python(root: Path) -> Iterator[Caller]:
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from semio_runtime.orchestration.client.connecting import send_pending

    with prefect_server() as url, temporary_settings({PREFECT_API_URL: url}), Semio.open(root) as semio:
        yield lambda job, inputs, rows: semio.run(job, inputs, rows=rows and root / rows)
        send_pending()


@contextmanager
def command(root: Path) -> Iterator[Caller]:
    def call(job: str, inputs: dict[str, str], rows: str | None) -> None:
        words = [f"--set={name}={value}" for name, value in inputs.items()] + [f"--rows={rows}"] * bool(rows)
        ended = subprocess.run([SEMIO, "run", job, *words], cwd=root, capture_output=True, text=True, check=False)
        assert ended.returncode == 0, ended.stdout + ended.stderr

    with prefect_server():
        yield call


@contextmanager
def deployment(root: Path) -> Iterator[Caller]:
    def call(job: str, inputs: dict[str, str], rows: str | None) -> None:
        run = served.api.trigger(f"{job}/{job}", inputs | ({"rows": rows} if rows else {}))
        assert (state := served.api.wait(run, seconds=PATIENCE_S))["type"] == "COMPLETED", state

    with semio_serve(root) as served:
        yield call


@contextmanager
def desk(root: Path) -> Iterator[Caller]:
    """A job that writes is previewed and then approved, which is two runs."""

    def follow(answer: httpx.Response) -> httpx.Response:
        assert answer.is_redirect, answer.text
        while answer.is_redirect or "http-equiv" in answer.text:
            time.sleep(0 if answer.is_redirect else POLL_S)
            answer = client.get(answer.headers.get("location", answer.url))
        return answer.raise_for_status()

    def call(job: str, inputs: dict[str, str], rows: str | None) -> None:
        form = {"once": uuid.uuid4().hex} | {f"input.{name}": value for name, value in inputs.items()}
        files = {"file": (rows, (root / rows).read_bytes())} if rows else None
        page = follow(client.post(f"/semio/jobs/{job}/{'upload' if rows else 'start'}", data=form, files=files))
        if "/previews/" in page.url.path:
            follow(client.post(f"{page.url.path}/approve", data={"once": form["once"]}))

    with semio_serve(root) as served, closing(served.client()) as client:
        yield call


@contextmanager
def mcp(root: Path) -> Iterator[Caller]:
    def call(job: str, inputs: dict[str, str], rows: str | None) -> None:
        answer = portal.call(client.call_tool, "run", {"job": job, "inputs": inputs, "rows": rows})
        assert not answer.is_error, answer.content
        assert json.loads(answer.content[0].text)["ok"], answer.content

    with (
        prefect_server(),
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp_client(root)) as client,
    ):
        yield call


CALLERS = {each.__name__: each for each in (python, command, deployment, desk, mcp)}

"""Runs certified plans as Prefect flows. Prefect is slow to import, so each function imports its own part."""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from semio_runtime.model.results import Progress, Result
from semio_runtime.orchestration import choosing
from semio_runtime.orchestration.outcomes import Deployed, Serving, Unfinished

if TYPE_CHECKING:
    from prefect import Flow

    from semio_runtime.catalog import Workspace
    from semio_runtime.execution import Order
    from semio_runtime.model.certificates import Certificate
    from semio_runtime.planning import Planner
    from semio_runtime.store import Store

__all__ = [
    "DEFAULT_PORT",
    "Deployed",
    "Serving",
    "Unfinished",
    "arun",
    "compile",
    "deploy",
    "read_block",
    "release",
    "run",
    "serve",
    "warm_up",
]

DEFAULT_PORT = 4200


def warm_up(workspace: "Workspace") -> None:
    """Start loading the process's own server, if a run will need one. Calling this early only saves time."""
    choosing.warm_up(workspace.root)


def release(workspace: "Workspace") -> None:
    """Stop the server that this process started for the workspace, if any, once it has stored what it was sent."""
    choosing.release(workspace.root)


def run(order: "Order", on_progress: Callable[[Progress], None] | None = None) -> Result:
    """A run that leaves a row unfinished is a Failed flow run, and still returns its result."""
    warm_up(order.workspace)
    from semio_runtime.orchestration import compiling

    return compiling.run(order, on_progress)


async def arun(order: "Order", on_progress: Callable[[Progress], None] | None = None) -> Result:
    """Cancelling the awaiting task stops further writes."""
    warm_up(order.workspace)
    from semio_runtime.orchestration import compiling

    return await compiling.arun(order, on_progress)


def compile(
    workspace: "Workspace", planner: "Planner", store: "Store", certificate: "Certificate"
) -> "Flow[..., Result]":
    """The flow takes the job's inputs, `rows`, `preview` and `apply`. It returns a Result or raises Unfinished."""
    from semio_runtime.orchestration import compiling, performing

    return compiling.compile_flow(performing.Site(workspace, planner, store), certificate)


def serve(
    workspace: "Workspace",
    planner: "Planner",
    store: "Store",
    port: int = DEFAULT_PORT,
    on_ready: Callable[[Serving], Any] | None = None,
    stop: threading.Event | None = None,
    own_server: bool = False,
) -> None:
    """Offer every job in Prefect's UI and run them here, until interrupted or until `stop` is set.

    `own_server` starts a server even if one is configured, as a throwaway workspace should.
    """
    from semio_runtime.orchestration import performing, serving

    serving.serve(performing.Site(workspace, planner, store), port, on_ready, stop or threading.Event(), own_server)


def deploy(
    workspace: "Workspace", planner: "Planner", store: "Store", pool: str | None = None, jobs: Iterable[str] = ()
) -> list[Deployed]:
    """Put the deployments that name a work pool on it, and all others on `pool`. `jobs` limits it to those jobs."""
    from semio_runtime.orchestration import deploying, performing

    return deploying.deploy(performing.Site(workspace, planner, store), pool, list(jobs))


def read_block(workspace: "Workspace", name: str) -> str:
    from semio_runtime.orchestration import connecting

    return connecting.read_block(workspace.root, name)

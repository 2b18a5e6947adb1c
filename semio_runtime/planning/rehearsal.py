"""Does at opening what a first plan would otherwise have to.

Prolog loads a library, and indexes its facts on an argument, when a call first needs that; pydantic builds a schema
likewise. All workspaces share these, so planning over a tiny one prepares them for the rest.
"""

import gc
from functools import cache

from semio_runtime.model.base import Json
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.jobs import Job
from semio_runtime.model.settings import Settings
from semio_runtime.planning.planner import Planner
from semio_runtime.planning.terms import compound
from semio_runtime.planning.trials import trial

_BACK_FROM_GOALS = compound("first_look", 1)


def rehearse(planner: Planner) -> None:
    planner.work_ahead()
    tiny, job = _tiny(), Job.wanting(["name"], ["report"])
    tiny.plan(job)
    tiny.frontier(job)
    trial(tiny.facts, job, _BACK_FROM_GOALS)
    gc.collect(1)  # What loading made is still young, and would be scanned in the middle of a plan.


@cache
def _tiny() -> Planner:
    """Its plan takes a lookup, an enrichment, an adapter and a key."""
    record = {"properties": {"name": {"type": "name"}, "score": {}}, "keys": ["name"]}
    types: dict[str, Json] = {"name": {}, "person": record, "draft": record, "report": {}}
    person = {"name": "person", "type": "person"}
    tools: dict[str, Json] = {
        "find": {"inputs": [{"name": "name", "type": "name"}], "outputs": [{"type": "person", "provides": ["name"]}]},
        "rate": {"inputs": [person], "outputs": [{"type": "person", "provides": ["score"]}], "enriches": "person"},
        "report": {
            "inputs": [{"name": "draft", "type": "draft", "fields": ["score"]}],
            "outputs": [{"type": "report"}],
        },
    }
    read = {"connector": "tiny", "effect": "read", "cost": 1, "latency_ms": 1}
    transform = {field: {"expression": field, "reads": [field]} for field in ("name", "score")}
    adapter = {"name": "adapt", "source": "person", "target": "draft", "anchor": "name", "transform": transform}
    catalog = {
        "types": {name: {"id": name, **rest} for name, rest in types.items()},
        "tools": {name: {"tool": name, **read, **rest} for name, rest in tools.items()},
        "adapters": {"adapt": adapter},
    }
    return Planner(Catalog.model_validate(catalog), Settings())

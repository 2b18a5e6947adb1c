"""Semio: state a goal, and run a proven plan that never writes twice and never shows personal data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semio_runtime.api import Semio
    from semio_runtime.catalog.functions import tool
    from semio_runtime.model.errors import SemioError
    from semio_runtime.model.jobs import Job
    from semio_runtime.model.plans import Plan
    from semio_runtime.model.receipts import Receipt
    from semio_runtime.model.results import Result
    from semio_runtime.orchestration import Unfinished
    from semio_runtime.store import Filter

__all__ = ["Filter", "Job", "Plan", "Receipt", "Result", "Semio", "SemioError", "Unfinished", "tool"]

# Names are imported on first use, so that `semio --help` pays for none of them.
_HOMES = {
    "Filter": "store",
    "Job": "model.jobs",
    "Plan": "model.plans",
    "Receipt": "model.receipts",
    "Result": "model.results",
    "Semio": "api",
    "SemioError": "model.errors",
    "Unfinished": "orchestration",
    "tool": "catalog.functions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""Facts in; plans, obstacles and verdicts out. The only layer that talks to Prolog."""

from semio_runtime.planning.planner import Planner

__all__ = ["Planner"]

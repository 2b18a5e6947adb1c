"""Why a plan is as it is, and what a catalog offers."""

from semio_runtime.model.base import Model
from semio_runtime.model.contracts import Effect


class Supply(Model):
    """Where one input of a step, or one goal's result, comes from."""

    name: str
    step: str | None
    """None for a job input, the listed record or a literal."""
    source: str
    """In words, such as "email of get_lead" or "the input amount"."""
    type: str | None
    fields: tuple[str, ...] = ()


class Derivation(Model):
    step: str
    why: str
    supplies: tuple[Supply, ...]


class Alternative(Model):
    """The best plan under another condition. It has no `tools` where there is none."""

    condition: str
    """Such as "without salesforce.find_lead" or "least latency"."""
    tools: tuple[str, ...] | None = None
    cost: float | None = None
    latency_ms: float | None = None
    risk: float | None = None


class Explanation(Model):
    goals: tuple[Supply, ...]
    """The roots of the tree. Each supply's `step` leads to that step's derivation."""
    steps: tuple[Derivation, ...]
    alternatives: tuple[Alternative, ...]


class Offer(Model):
    """A tool or an adapter, as discovery lists it."""

    name: str
    effect: Effect | None
    """None for an adapter."""
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    connections: tuple[str, ...] = ()
    dormant: bool = False
    """Its vendor is built in, but not connected."""
    cost: float
    description: str = ""


class Reach(Model):
    """A type that reads and adapters can give."""

    type: str
    connections: tuple[str, ...]
    """Where such records can be read. A draft, which an adapter makes, has none."""
    fields: tuple[str, ...]

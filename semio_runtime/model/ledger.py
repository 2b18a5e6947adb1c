"""One entry of the ledger: a write that was intended, and what became of it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

State: TypeAlias = Literal["open", "done", "released", "held", "unknown", "undone"]


@dataclass(slots=True)
class Entry:
    """Everything here is an id, a keyed hash or sealed.

    `open`: claimed, and some call may have been sent. `released`: nothing reached the vendor, so any data may follow.
    `held` and `unknown` wait for a person; `unknown` is also tried again by lookup. `undone`: done, then reversed.
    """

    key: str
    job: str
    goal: str
    type: str
    connection: str
    target: str
    """The vendor account."""
    inputs: str
    """Keyed hash of the row's canonical inputs."""
    receipt: str
    """The run that last changed the entry."""
    state: State = "open"
    owner: str | None = None
    """The run that holds the claim. It lapses with that run's lease."""
    attempt: int = 0
    """Counts definite refusals; each gives fresh vendor keys."""
    twin: str | None = None
    """Keyed hash of the type and the business key, shared by entries that would create the same thing."""
    people: str | None = None
    """Keyed hashes of the emails of the people concerned, with spaces between, by which erasure finds the entry."""
    record_id: str | None = None
    created: bool = False
    sealed: bytes | None = None
    reason: str = ""
    updated: float = 0

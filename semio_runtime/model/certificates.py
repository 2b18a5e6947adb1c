"""A certificate: a plan, the proof that it passed, and all that is needed to prove it again."""

from typing import Any, Literal

from pydantic import model_validator

from semio_runtime.model.base import Model
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.plans import Plan
from semio_runtime.model.policy import Policy
from semio_runtime.model.settings import Connection, Settings
from semio_runtime.model.signatures import Signature
from semio_runtime.model.verdicts import Verdict


class Grounds(Model):
    """The part of a workspace that a proof rests on. It has no request, address, header or credential."""

    catalog: Catalog
    connections: dict[str, str]
    """The connector of each configured connection that the plan uses."""
    policy: Policy

    @property
    def settings(self) -> Settings:
        connections = {name: Connection(connector=connector) for name, connector in self.connections.items()}
        return Settings(connections=connections, policy=self.policy)


class Digests(Model):
    """SHA-256, in hex, of what the workspace held. A run compares them to learn whether it must prove again."""

    job: str
    contracts: str
    """The whole contracts of the tools, adapters and types that the plan uses, and the connections that it uses."""
    policy: str


class Claim(Model):
    """What a certificate states. It has no date, so one plan in one workspace always has the same id."""

    kind: Literal["certificate"] = "certificate"
    format: Literal[1] = 1
    plan: Plan
    goal_order: tuple[str, ...]
    """The order of goals has meaning, and a signature does not cover the order of a JSON object's members."""
    filed: bool
    """The job is the workspace's own, so a run checks the plan against that job as it then stands."""
    verdict: Verdict
    grounds: Grounds
    digests: Digests

    @model_validator(mode="before")
    @classmethod
    def _restore_goal_order(cls, data: Any) -> Any:
        match data:
            case {"goal_order": list(order), "plan": {"job": {"goals": dict(goals)} as job} as plan}:
                ordered = {name: goals[name] for name in map(str, order) if name in goals} | goals
                return {**data, "plan": {**plan, "job": {**job, "goals": ordered}}}
        return data


class Certificate(Claim):
    id: str
    signature: Signature

"""Searches whose answer only informs an explanation, and is never run."""

from semio_runtime.model.jobs import Job
from semio_runtime.model.plans import Plan
from semio_runtime.planning.facts import Facts
from semio_runtime.planning.job_terms import job_term
from semio_runtime.planning.plan_terms import read_plan
from semio_runtime.planning.rules import policy_term
from semio_runtime.planning.terms import Term


def trial(facts: Facts, job: Job, *options: Term) -> Plan | None:
    """The best plan under options of `planner:best_plan/5`, if there is one. It is not verified."""
    outcome = facts.ask("planner", "best_plan", job_term(job), policy_term(facts.settings, job), options)
    return read_plan(job, outcome[1]) if outcome[0] == "found" else None

"""Turns the planner's failure into a NoPlan that says what would mend it. `prolog/obstacles.pl` does the reasoning."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from semio_runtime.model.base import Json, suggestion
from semio_runtime.model.errors import NoPlan
from semio_runtime.model.jobs import Job
from semio_runtime.model.types import item_of
from semio_runtime.model.verdicts import Obstacle
from semio_runtime.planning.facts import Facts
from semio_runtime.planning.job_terms import job_term
from semio_runtime.planning.rules import policy_term
from semio_runtime.planning.terms import compound, pairs
from semio_runtime.planning.writing_jobs import WritingJobs

Locate: TypeAlias = Callable[..., str | None]


def no_plan(facts: Facts, locate: Locate | None, job: Job, failure: Json, runnable: bool) -> NoPlan:
    """`failure` is the outcome of `planner:best_plan/5`."""
    obstacles = list(_unknown_types(facts, job))
    if not obstacles:
        policy, options = policy_term(facts.settings, job), ["runnable"] if runnable else []
        found = facts.ask("obstacles", "obstacles", job_term(job), policy, options, _failure_term(failure))
        obstacles = [
            Obstacle(kind=kind, cause=cause, fix=fix, place=_place(locate, job, path))
            for _, kind, cause, fix, path in found
        ]
        no_read = any(obstacle.kind in ("impossible", "not_connected") for obstacle in obstacles)
        if no_read and (writes := list(_needed_writes(facts, locate, job))):
            obstacles = writes + [obstacle for obstacle in obstacles if obstacle.kind != "impossible"]
    return NoPlan(_headline(job, failure[0] == "gave_up"), obstacles)


def _headline(job: Job, gave_up: bool) -> str:
    wanted = " and ".join(goal.type for goal in job.goals.values())
    had = " and ".join(given.type for given in job.inputs.values())
    if gave_up:
        return f"The search for a plan for {job.id or wanted} gave up."
    if job.id or job.writes:
        return f"The job {job.id} has no plan." if job.id else "The job has no plan."
    return f"No plan turns {had} into {wanted}." if had else f"No plan gives {wanted} from nothing."


def _unknown_types(facts: Facts, job: Job) -> Iterator[Obstacle]:
    types = facts.catalog.types
    named = [*(given.type for given in job.inputs.values()), *(goal.type for goal in job.goals.values()), job.listed]
    for type_id in dict.fromkeys(filter(None, named)):
        if (item := item_of(type_id) or type_id) not in types:
            yield Obstacle(kind="impossible", cause=f"{type_id} is no known type.", fix=suggestion(item, types).strip())


def _needed_writes(facts: Facts, locate: Locate | None, job: Job) -> Iterator[Obstacle]:
    for found in WritingJobs(facts).drafts(job, unreadable=True):
        yield Obstacle(
            kind="needs_write",
            cause=f"a bare want only reads, and no read here gives {found.type}. {found.tool} could, by writing.",
            fix=f"A job must name each write. This one would:\n{found.text}",
            place=_place(locate, job, ["tools", found.tool]),
        )


def _failure_term(failure: Json) -> object:
    match failure:
        case ["ambiguous_tool", goal, candidates]:
            return compound("ambiguous_tool", goal, pairs((tool, connection) for _, tool, connection in candidates))
        case ["ambiguous_source", *arguments]:
            return compound("ambiguous_source", *arguments)
    return failure[0]


def _place(locate: Locate | None, job: Job, path: list[str]) -> str | None:
    if locate is None or not path:
        return None
    if path[0] == "job":
        return locate("jobs", job.id, *path[1:]) if job.id else None
    return locate(*path)

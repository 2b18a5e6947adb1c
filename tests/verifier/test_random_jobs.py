"""The planner and the verifier each implement what a job means. On any job, they must agree."""

import random

import pytest

from semio_runtime.model.errors import NoPlan, Rejected
from semio_runtime.model.plans import Plan
from semio_runtime.planning import Planner
from tests.support.plan_edits import without
from tests.support.random_catalogs import random_problem, with_writes
from tests.support.random_jobs import random_job

SEEDS = [range(250), pytest.param(range(250, 3000), marks=pytest.mark.slow)]


def agree(planner, job, seed):
    """Return whether the job has a plan."""
    if job is None:
        return False
    try:
        plan = planner.plan(job)
    except NoPlan as error:
        assert error.obstacles, seed
        return False
    except Rejected as error:
        assert all("Nothing uses the input" in each for check in error.checks for each in check.problems), (seed, error)
        return False
    assert planner.verify(Plan.model_validate_json(plan.model_dump_json())).passed, seed
    assert not any(planner.verify(without(plan, step.id)).passed for step in plan.steps), seed
    return True


@pytest.mark.parametrize("seeds", SEEDS)
def test_over_the_built_in_vendors(everything, seeds):
    catalog, settings = everything.workspace.catalog, everything.workspace.settings
    connections = {name: each.connector for name, each in settings.connections.items()}
    planned = [agree(everything.planner, random_job(random.Random(seed), catalog, connections), seed) for seed in seeds]
    assert sum(planned) > len(seeds) / 5


@pytest.mark.parametrize("seeds", SEEDS)
def test_over_random_catalogs(seeds):
    planned = 0
    for seed in seeds:
        rng = random.Random(seed)
        reads, settings, _ = random_problem(seed)
        catalog = with_writes(rng, reads)
        connections = {"x": "x", "y": "y"} | {name: each.connector for name, each in settings.connections.items()}
        planned += agree(Planner(catalog, settings), random_job(rng, catalog, connections), seed)
    assert planned > len(seeds) / 10

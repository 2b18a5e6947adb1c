"""The planner and the verifier against a search that tries everything, on seeded random catalogs."""

import random

import pytest

from semio_runtime.model.errors import NoPlan
from semio_runtime.model.policy import Policy
from semio_runtime.planning import Planner
from tests.support.brute_force import BruteForce, TooBig, pareto, rounded
from tests.support.plan_edits import edited, problems, rebound, revalued, without
from tests.support.random_catalogs import TYPES, random_problem

OBJECTIVES = ("cost", "latency", "risk")
SEEDS = [range(500), pytest.param(range(500, 3000), marks=pytest.mark.slow)]
_solved = {}


def solved(seeds):
    """Yield each problem that is small enough to try in full, with the figures of all its plans."""
    for seed in seeds:
        if seed not in _solved:
            problem = random_problem(seed)
            try:
                _solved[seed] = problem, BruteForce(*problem).plans()
            except TooBig:
                _solved[seed] = None
        if _solved[seed]:
            (catalog, settings, job), plans = _solved[seed]
            yield seed, Planner(catalog, settings), job, plans


def figures(plan):
    return plan.cost, plan.latency_ms, rounded(plan.risk)


def solvable(seeds):
    return ((seed, planner, job, plans) for seed, planner, job, plans in solved(seeds) if plans)


@pytest.mark.parametrize("seeds", SEEDS)
def test_the_plan_is_the_best_on_each_objective(seeds):
    long_plans = 0
    for seed, planner, job, plans in solvable(seeds):
        for place, objective in enumerate(OBJECTIVES):
            plan = planner.plan(job, prefer=objective)
            assert plan.optimal, seed
            assert figures(plan)[place] == min(each[place] for each in plans), (seed, objective)
            assert (*figures(plan), len(plan.steps)) in plans, (seed, objective)
        long_plans += len(plan.steps) >= 3
    assert long_plans > 20


@pytest.mark.parametrize("seeds", SEEDS)
def test_ties_on_cost_go_to_risk_and_then_latency(seeds):
    for seed, planner, job, plans in solvable(seeds):
        best = min(plans, key=lambda each: (each.cost, each.risk, each.latency))
        assert figures(planner.plan(job)) == best[:3], seed


@pytest.mark.parametrize("seeds", SEEDS)
def test_no_plan_means_that_none_exists_and_says_why(seeds):
    kinds = set()
    for seed, planner, job, plans in solved(seeds):
        if not plans:
            with pytest.raises(NoPlan) as raised:
                planner.plan(job)
            found = {obstacle.kind for obstacle in raised.value.obstacles}
            catalog, settings, _ = random_problem(seed)
            cleared = {"connections": dict.fromkeys(settings.connections, {"clear": ["*"]})}  # noqa: RUF024
            free = settings.model_copy(update={"policy": Policy.model_validate(cleared)})
            possible = all(BruteForce(catalog, free, job, most_calls=1000).meets)
            assert found == {"forbidden" if possible else "impossible"}, seed
            kinds |= found
    assert kinds == {"forbidden", "impossible"}


@pytest.mark.parametrize("seeds", SEEDS)
def test_the_frontier_is_exact(seeds):
    for seed, planner, job, plans in solvable(seeds):
        for places in [(0, 1, 2), random.Random(seed).choice([(0, 1), (1, 0), (0, 2), (2, 1)])]:
            frontier = planner.frontier(job, [OBJECTIVES[place] for place in places])
            found = [tuple(figures(plan)[place] for place in places) for plan in frontier]
            assert frontier.complete, seed
            assert sorted(found) == sorted(pareto(tuple(each[p] for p in places) for each in plans)), (seed, places)
            assert all(planner.verify(plan).passed for plan in frontier), seed


@pytest.mark.parametrize("seeds", SEEDS)
def test_limits_are_constraints_inside_the_search(seeds):
    binding = 0
    for seed, planner, job, plans in solvable(seeds):
        rng = random.Random(seed)
        names = ("max_cost", "max_latency_ms", "max_risk", "max_steps")
        for _ in range(2):
            bounds = {
                place: rng.choice(sorted({each[place] for each in plans})[:2]) for place in rng.sample(range(4), 2)
            }
            limits = {names[place]: bound for place, bound in bounds.items()}
            limited = job.model_copy(update={"policy": Policy(**limits, min_confidence=rng.choice([None, 0.9]))})
            possible = BruteForce(*random_problem(seed)[:2], limited).plans()
            allowed = [each for each in possible if all(each[place] <= bound for place, bound in bounds.items())]
            place = rng.randrange(3)
            if allowed:
                best = min(each[place] for each in allowed)
                assert figures(planner.plan(limited, prefer=OBJECTIVES[place]))[place] == best, (seed, limits)
                binding += best > min(each[place] for each in plans)
            else:
                with pytest.raises(NoPlan) as raised:
                    planner.plan(limited)
                assert {obstacle.kind for obstacle in raised.value.obstacles} == {"forbidden"}, (seed, limits)
    assert binding > 10


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_plan_with_a_step_removed_or_retyped_is_rejected(seeds):
    for seed, planner, job, _ in solvable(seeds):
        plan = planner.plan(job)
        for step in plan.steps:
            other = random.Random(seed).choice(sorted(TYPES.keys() - {step.gives[0].type}))
            assert "acyclic" in problems(planner.verify(without(plan, step.id))), seed
            assert "types" in problems(planner.verify(revalued(plan, step.id, type=other))), seed
            assert "fields" in problems(planner.verify(revalued(plan, step.id, home="elsewhere"))), seed
            assert not planner.verify(edited(plan, step.id, cost=step.cost + 1)).passed, seed


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_rewired_plan_passes_only_if_it_is_another_true_plan(seeds):
    rejected = 0
    for seed, planner, job, plans in solvable(seeds):
        plan = planner.plan(job)
        sources = [{"step": None, "input": name, "output": 0} for name in job.inputs]
        sources += [{"step": s.id, "input": None, "output": n} for s in plan.steps for n in range(len(s.gives))]
        for step in plan.steps:
            for name, binding in step.inputs.items():
                for source in sources:
                    if binding.model_copy(update=source) != binding:
                        rewired = rebound(plan, step.id, name, **source)
                        if planner.verify(rewired).passed:
                            assert any(
                                (each.cost, each.risk) == figures(rewired)[::2] and each.latency <= rewired.latency_ms
                                for each in plans
                            ), seed
                            assert _fits(planner.facts.catalog, job, rewired, step, name), seed
                        else:
                            rejected += 1
    assert rejected > 500


def _fits(catalog, job, plan, step, name):
    binding = plan.step(step.id).inputs[name]
    given = job.inputs[binding.input].type if binding.input else plan.step(binding.step).gives[binding.output].type
    given = given.replace(".list@", "@")
    if binding.field:
        given = catalog.types[given].properties[binding.field].type
    wanted = catalog.adapters[step.tool].source if step.kind == "adapter" else catalog.tools[step.tool].input(name).type
    return catalog.is_a(given, wanted.replace(".list@", "@"))

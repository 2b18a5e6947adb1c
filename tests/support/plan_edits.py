"""Edits to a plan that leave its figures true, so that the verifier has to find the edit itself."""

import math


def with_steps(plan, steps):
    ends = {}
    for step in steps:
        ends[step.id] = step.latency_ms + max((ends.get(earlier, 0) for earlier in step.follows), default=0)
    figures = {
        "cost": sum(step.cost for step in steps),
        "latency_ms": max(ends.values(), default=0),
        "risk": 1 - math.prod(1 - step.risk for step in steps),
    }
    return plan.model_copy(update={"steps": tuple(steps), **figures})


def edited(plan, step_id, **changes):
    return with_steps(plan, [step.model_copy(update=changes) if step.id == step_id else step for step in plan.steps])


def rebound(plan, step_id, name, **changes):
    inputs = plan.step(step_id).inputs
    return edited(plan, step_id, inputs=inputs | {name: inputs[name].model_copy(update=changes)})


def revalued(plan, step_id, **changes):
    first, *rest = plan.step(step_id).gives
    return edited(plan, step_id, gives=(first.model_copy(update=changes), *rest))


def without(plan, step_id):
    kept = [step for step in plan.steps if step.id != step_id]
    return with_steps(plan, [s.model_copy(update={"after": tuple(a for a in s.after if a != step_id)}) for s in kept])


def problems(verdict):
    return {check.name: " ".join(check.problems) for check in verdict.checks if check.problems}

"""Seeded jobs that use every kind of goal, over any catalog. Most are nonsense, which is the point."""

from pydantic import ValidationError

from semio_runtime.model.jobs import Job
from semio_runtime.model.types import EMAIL, container_of


def random_job(rng, catalog, connections):
    """`connections` maps each connection to its connector. Returns None where the model refuses the job."""
    tools = [tool for tool in catalog.tools.values() if tool.connector in connections.values() and tool.outputs]
    inputs, goals, types, job = {"email": EMAIL}, {}, {}, {"key": "run", "about": ["email"]}
    if rng.random() < 0.2:
        listing = rng.choice([tool for tool in tools if tool.listing] or tools)
        kind = {"all": "list", "changed": "changed", None: "created"}[listing.listing]
        types["row"] = listing.outputs[0].type
        job |= {"each": {kind: types["row"], "at": _place(rng, connections, listing)}, "about": None, "key": ["id"]}
        job["each"] |= {"run": "r1"} if kind == "created" else {}
        inputs = {}
    elif rng.random() < 0.3:
        taker = rng.choice([tool for tool in tools if tool.inputs])
        inputs = {"given": {"type": taker.inputs[0].type, "at": rng.choice([None, _place(rng, connections, taker)])}}
        job["about"] = ["given"]
    for number in range(rng.choice([1, 2, 2, 3, 4])):
        known = {*types.values(), *(given if isinstance(given, str) else given["type"] for given in inputs.values())}
        fed = [tool for tool in tools if any(taken.type in known for taken in tool.inputs)]
        tool = rng.choice(fed if fed and rng.random() < 0.9 else tools)
        goals[f"g{number}"] = _goal(rng, catalog, connections, tool, inputs, types)
        types[f"g{number}"] = tool.outputs[0].type
    try:
        return Job.model_validate(job | {"id": "j", "inputs": inputs, "goals": goals})
    except ValidationError:
        return None


def _place(rng, connections, tool):
    return rng.choice([name for name, connector in connections.items() if connector == tool.connector])


def _goal(rng, catalog, connections, tool, inputs, earlier):
    output, reads = tool.outputs[0], tool.effect == "read"
    record = catalog.types[output.type]
    many = output.mode == "many" and rng.random() < 0.5
    goal = {"get" if reads else tool.effect: container_of(output.type) if many else output.type, "action": tool.action}
    place = _place(rng, connections, tool)
    several = list(dict.fromkeys([place, rng.choice(list(connections))]))
    goal["at"] = rng.choices([place, None, "all", several], [8, 2, 1, 1])[0]
    if reads and goal["at"] not in (place, None) and rng.random() < 0.6:
        goal["take"] = "first"
    if rng.random() < 0.15:
        goal["tool"] = tool.name
    if record.properties and rng.random() < 0.25:
        field = rng.choice(sorted(record.properties))
        goal |= {"where": {field: "x"}} if reads and rng.random() < 0.5 else {"fields": [field]}
    origin = rng.choice(list(earlier)) if earlier else None
    if origin and tool.relationship:
        goal["follow"] = f"{origin}.{tool.relationship}"
    elif origin and reads and catalog.types[earlier[origin]].properties and rng.random() < 0.15:
        goal["follow"] = f"{origin}.{rng.choice(sorted(catalog.types[earlier[origin]].properties))}"
    elif origin and rng.random() < 0.3:
        goal["from"] = origin
    elif rng.random() < 0.1:
        inputs["other"], goal["about"] = EMAIL, "other"
    targets = {each.name: each.type for each in tool.inputs if rng.random() < (0.8 if each.from_job else 0.12)}
    targets |= {name: record.properties[name].type for name in tool.writes if rng.random() < 0.2}
    goal["set"] = {name: _value(rng, catalog, name, wanted, inputs, earlier) for name, wanted in targets.items()}
    return goal


def _value(rng, catalog, name, wanted, inputs, earlier):
    choices = [f"${goal}" for goal, given in earlier.items() if given == wanted]
    for goal, given in earlier.items():
        choices += [f"${goal}.{field}" for field, it in catalog.types[given].properties.items() if it.type == wanted]
    if choices and rng.random() < 0.7:
        return rng.choice(choices)
    if wanted is None or rng.random() < 0.3:
        return "sample"
    name = f"set_{name}_{len(inputs)}"
    inputs[name] = wanted
    return f"${name}"

"""Checks a job against the catalog, so that a wrong name is an error on its line and not a missing plan."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

from semio_runtime.catalog.documents import Where
from semio_runtime.catalog.keywords import is_scalar, plain
from semio_runtime.catalog.outputs import choices
from semio_runtime.catalog.policies import Policies, require_currency
from semio_runtime.catalog.records import Records
from semio_runtime.catalog.types import require_field, require_type
from semio_runtime.catalog.validating import COMMA_HINT, require, unknown
from semio_runtime.model.base import Json
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.contracts import Tool
from semio_runtime.model.goals import Goal, literal, reference
from semio_runtime.model.guards import Guard, parse_guards
from semio_runtime.model.jobs import ROW, Job
from semio_runtime.model.settings import Settings
from semio_runtime.model.types import AMOUNT, EMAIL, SemanticType, item_of


class JobChecks:
    def __init__(self, catalog: Catalog, settings: Settings, records: Records, policies: Policies) -> None:
        self._catalog = catalog
        self._settings = settings
        self._records = records
        self._policies = policies

    def check_connections(self, job: Job, place: Where) -> None:
        named: list[tuple[str | None, tuple[str, ...]]] = [
            (each.at, ("inputs", name)) for name, each in job.inputs.items()
        ]
        named.append((job.each.at if job.each else None, ("each",)))
        for name, goal in job.goals.items():
            if goal.at not in (None, "all"):
                named += [(at, ("goals", name)) for at in (goal.at if isinstance(goal.at, tuple) else [goal.at])]
        for connection, path in named:
            if connection is not None:
                self._policies.require_connection(connection, place.at(*path, "at"))
        self._policies.check_connections(job.policy, place.at("policy"))

    def checked(self, job: Job, place: Where) -> Job:
        """The job with each literal in its type's own form: the amount 12.10 becomes the text "12.10"."""
        types = self._catalog.types
        written: dict[str, tuple[str, tuple[str, ...]]]
        written = {name: (each.type, ("inputs", name, "type")) for name, each in job.inputs.items()}
        written |= {name: (goal.type, ("goals", name, goal.verb)) for name, goal in job.goals.items()}
        if job.each and job.listed:
            written[ROW] = job.listed, ("each", next(k for k in ("list", "changed", "created") if getattr(job.each, k)))
        of = {
            name: types.get(type_id) or types[require_type(type_id, types, place.at(*path))]
            for name, (type_id, path) in written.items()
        }
        inputs, goals = dict(job.inputs), dict(job.goals)
        for name, each in job.inputs.items():
            for field in each.fields or ():
                require_field(field, of[name], place.at("inputs", name, "fields"))
            if each.default is not None:
                default = self._literal(each.default, each.type, None, place.at("inputs", name, "default"))
                inputs[name] = each.model_copy(update={"default": default})
        for name, goal in job.goals.items():
            if len(goal.model_fields_set) > 1:
                goals[name] = self._goal(name, goal, of, place.at("goals", name))
        for name in job.key_names if job.listed else ():
            if name not in job.inputs:
                require_field(name, of[ROW], place.at("key"))
        if job.erases and not self._catalog.is_a(job.inputs[job.erases].type, EMAIL):
            raise place.at("erases").error(f"`erases` names an input of the type {EMAIL}")
        for currency in job.limits.max_amount:
            require_currency(currency, place.at("limits", "max_amount", currency))
        if job.policy.model_fields_set:
            self._policies.check_job(job.policy, place.at("policy"))
        where = {}
        for path, test in job.where.items():
            guards = job.model_copy(update={"where": {path: test}}).guards
            where[path] = self._test(test, guards[0].on, guards[0].field, of, place.at("where", path))
        return job.model_copy(update={"inputs": inputs, "goals": goals, "where": where})

    def _goal(self, name: str, goal: Goal, of: dict[str, SemanticType], place: Where) -> Goal:
        for field in goal.fields:
            require_field(field, of[name], place.at("fields"))
        if goal.tool is not None:
            require(goal.tool, self._catalog.tools, "a tool", place.at("tool"))
        if goal.follow is not None:
            origin, _, link = goal.follow.partition(".")
            if self._has_tools(goal):
                known = [*of[origin].properties, *self._relationships]
                require(link, known, f"a relationship, or a field of {of[origin].id}", place.at("follow"))
        tools = list(self._tools(goal, of[name].id)) if goal.set or goal.action else []
        if goal.action is not None and tools:
            actions = {tool.action for tool in tools if tool.action}
            require(goal.action, actions, f"an action of a tool that can {goal.verb} {goal.type}", place.at("action"))
        tools = [tool for tool in tools if tool.action == goal.action]
        values = {key: self._set(key, value, tools, of, place.at("set", key)) for key, value in goal.set.items()}
        where = {key: self._test(test, name, key, of, place.at("where", key)) for key, test in goal.where.items()}
        return goal.model_copy(update={key: new for key, new in (("set", values), ("where", where)) if new})

    def _has_tools(self, goal: Goal) -> bool:
        return any(self._tools(goal, item_of(goal.type) or goal.type))

    @cached_property
    def _relationships(self) -> set[str]:
        return {tool.relationship for tool in self._catalog.tools.values() if tool.relationship}

    @cached_property
    def _by_effect(self) -> dict[tuple[str, str], list[Tool]]:
        """Tools by their effect and each type that they give or, giving nothing, take."""
        index: dict[tuple[str, str], list[Tool]] = defaultdict(list)
        for tool in self._catalog.tools.values():
            for type_id in {each.type for each in tool.outputs or tool.inputs}:
                index[tool.effect, type_id].append(tool)
        return index

    def _tools(self, goal: Goal, type_id: str) -> Iterator[Tool]:
        """The tools that might carry a goal out, each as it is at the goal's connections."""
        catalog, effect = self._catalog, goal.verb if goal.writes else "read"
        places = goal.at if isinstance(goal.at, tuple) else () if goal.at in (None, "all") else (goal.at,)
        connections = self._settings.connections
        for (kind, given), tools in self._by_effect.items():
            if kind == effect and (catalog.is_a(given, type_id) or catalog.is_a(type_id, given)):
                for tool in tools:
                    if goal.tool in (None, tool.name):
                        if not places:
                            yield tool
                        for at in places:
                            if tool.connector == (connections[at].connector if at in connections else at):
                                yield catalog.tool_at(tool.name, at)

    def _set(self, key: str, value: Json, tools: list[Tool], of: dict[str, SemanticType], place: Where) -> Json:
        settable: dict[str, tuple[str, str | None]] = {}
        for tool in tools:
            settable |= {name: (tool.outputs[0].type, name) for name in tool.writes if tool.outputs}
            settable |= {each.name: (each.type, None) for each in tool.inputs}
        known = {*settable, *(name for tool in tools for name in tool.writes)}
        if tools and key not in known and value is None:
            raise place.error(f"`{key}` has no value. {COMMA_HINT}")
        if tools:
            names = " or ".join(sorted({tool.name for tool in tools})[:3])
            require(key, known, f"something that {names} lets a job set", place)
        if used := reference(value):
            if used.field is not None:
                require_field(used.field, of[used.name], place)
            return value
        if key not in settable or value is None:
            return value
        made = self._literal(literal(value), *settable[key], place)
        return value if isinstance(value, str) and value.startswith("$") else made

    def _literal(self, value: Json, type_id: str, field: str | None, place: Where) -> Json:
        try:
            if field is None:
                return self._records.canonical(type_id, value)
            return self._records.canonical(type_id, {field: value}).get(field, value)
        except ValueError as error:
            raise place.error(str(error)) from None

    def _test(self, test: Json, on: str, field: str | None, of: dict[str, SemanticType], place: Where) -> Json:
        """A guard that no record could meet would skip every row without a word, so its values must fit the field."""
        if field is not None:
            require_field(field, of[on], place)
        guards = parse_guards(on, field, test)
        values = {guard.operator: self._guarded(guard, guard.value, of[on], place) for guard in guards}
        return values if isinstance(test, dict) else values[guards[0].operator]

    def _guarded(self, guard: Guard, value: Any, record: SemanticType, place: Where) -> Json:
        if isinstance(value, list):
            return [self._guarded(guard, each, record, place) for each in value]
        types = self._catalog.types
        schema = _schema(record, guard.field)
        named = types.get(schema.get("$ref", ""), record if guard.field is None else None)
        if reference(value) or not is_scalar(plain(named.definition) if named else schema):
            return value
        ordering = guard.operator in ("gt", "ge", "lt", "le")
        if ordering:
            try:
                guard.holds(value)
            except ValueError:
                raise place.error(
                    f"`{guard.operator}` compares with a number, or with a date such as 2030-01-31"
                ) from None
            return float(value) if isinstance(value, float) else value
        allowed = choices(record, guard.field, types)
        if allowed is not None and str(literal(value)) not in map(str, allowed):
            raise unknown(str(value), map(str, allowed), f"a value that {guard} can have", place)
        made = self._literal(literal(value), record.id, guard.field, place)
        if named and self._catalog.is_a(named.id, AMOUNT) and Decimal(repr(float(made))) == Decimal(made):
            # A guard compares a number by value, exactly, so 12.1 meets the amount "12.10"; text would not.
            return float(made)
        return value if isinstance(value, str) and value.startswith("$") else made


def _schema(record: SemanticType, field: str | None) -> dict[str, Json]:
    return plain(record.definition if field is None else record.definition.get("properties", {}).get(field))

"""Checks policy: that its names mean something, and that no connection or job loosens what is above it."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple, get_args

from semio_runtime.catalog.documents import Where
from semio_runtime.catalog.tools import entity
from semio_runtime.catalog.validating import require
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.policy import STRICTEST_FIRST, ConnectionRules, Level, Policy, Rules
from semio_runtime.model.settings import Settings

_LEVELS = get_args(Level)
_CEILINGS = ("max_cost", "max_latency_ms", "max_risk", "max_steps")


class Layer(NamedTuple):
    rules: Any
    place: Where


class Policies:
    """The workspace's policy, against which its connections' and its jobs' are checked."""

    def __init__(self, settings: Settings, catalog: Catalog, place: Where) -> None:
        self._settings = settings
        self._catalog = catalog
        self._top = Layer(settings.policy, place)

    def check_workspace(self) -> None:
        policy, place = self._top
        self.check_connections(policy, place)
        self._check_names(policy, place)
        for name, rules in policy.connections.items():
            self._check_rules(Layer(rules, place.at("connections", name)), self._top, name)

    def check_job(self, policy: Policy, place: Where) -> None:
        job = Layer(policy, place)
        self._check_names(policy, place)
        self._check_rules(job, self._top, None)
        for path in _loosened(policy, self._top.rules):
            raise _loosens(job, self._top, *path)
        for name, strategy in policy.redaction.items():
            unsaid = not self._top.rules.redaction.keys() & {name, "*"}
            if unsaid and STRICTEST_FIRST.index(strategy) > STRICTEST_FIRST.index("fixed") and self._is_masked(name):
                raise _loosens(job, self._top, "redaction", name)
        for name, rules in policy.connections.items():
            own = Layer(rules, place.at("connections", name))
            above = Layer(
                self._top.rules.connections.get(name, ConnectionRules()), self._top.place.at("connections", name)
            )
            for parent in (self._top, above, job):
                self._check_rules(own, parent, name)
            if not _covers(above.rules.clear, rules.clear):
                raise _loosens(own, above, "clear")
            if None not in (rules.personal, above.rules.personal) and not _covers(
                above.rules.personal, rules.personal or ()
            ):
                raise _loosens(own, above, "personal")

    def check_connections(self, policy: Policy, place: Where) -> None:
        for name in policy.connections:
            self.require_connection(name, place.at("connections", name))
        for name in policy.allow_connections or ():
            self.require_connection(name, place.at("allow_connections"))
        for name in policy.approval.connections if policy.approval else ():
            self.require_connection(name, place.at("approval", "connections"))

    def require_connection(self, name: str, place: Where) -> None:
        require(name, self._connections, "a connection in semio.yaml", place)

    @cached_property
    def _connections(self) -> set[str]:
        """A connector with no connection goes by its own name, so that its contracts can be planned over."""
        connections = self._settings.connections
        return {*connections, *self._catalog.connectors.keys() - {each.connector for each in connections.values()}}

    def _check_names(self, policy: Policy, place: Where) -> None:
        """A rule that names nothing protects nothing."""
        connections = [Layer(rules, place.at("connections", name)) for name, rules in policy.connections.items()]
        for rules, at in (Layer(policy, place), *connections):
            for key in ("allow_tools", "deny_tools"):
                for pattern in getattr(rules, key) or ():
                    if "*" not in pattern:
                        require(pattern, self._catalog.tools, "a tool", at.at(key))
                    elif "*" not in (start := pattern.partition(".")[0]) and "." in pattern:
                        require(
                            start, {name.partition(".")[0] for name in self._catalog.tools}, "a connector", at.at(key)
                        )
        for rules, at in connections:
            for key in ("clear", "personal"):
                for name in getattr(rules, key) or ():
                    require(name, self._personal_names, "a field or a type", at.at(key))
        for name in policy.redaction:
            require(name, self._redaction_names, "a field, a type, or a type's field", place.at("redaction", name))
        for currency in policy.approval.over if policy.approval else ():
            require_currency(currency, place.at("approval", "over", currency))

    @cached_property
    def _personal_names(self) -> set[str]:
        types = self._catalog.types
        fields = (name for each in types.values() for name in each.properties)
        inputs = (taken.name for tool in self._catalog.tools.values() for taken in tool.inputs)
        return {"*", *types, *map(entity, types), *fields, *inputs}

    @cached_property
    def _redaction_names(self) -> set[str]:
        names = {"*"}
        for each in self._catalog.types.values():
            for owner in (each.id, each.id.partition("@")[0]):
                names.update([owner, *each.properties, *(f"{owner}.{name}" for name in each.properties)])
        return names

    def _is_masked(self, name: str) -> bool:
        """Whether a name in `redaction` covers anything that is personal, and so `fixed` by default."""
        for each in self._catalog.types.values():
            owners = [owner for id_ in self._catalog.lineage(each.id) for owner in (id_, id_.partition("@")[0])]
            if name == "*" or (name in owners and (each.personal or each.properties)):
                return True
            for field, spec in each.properties.items():
                names = [field, spec.type, spec.type and spec.type.partition("@")[0], *(f"{o}.{field}" for o in owners)]
                if spec.personal and name in names:
                    return True
        return False

    def _check_rules(self, child: Layer, parent: Layer, connection: str | None) -> None:
        own: Rules = child.rules
        above: Rules = parent.rules
        effects, destructive = above.effects, above.destructive
        if parent is self._top:
            effects = effects or "write"
            destructive = effects == "delete" if destructive is None else destructive
        if own.effects and effects and _LEVELS.index(own.effects) > _LEVELS.index(effects):
            raise _loosens(child, parent, "effects")
        if own.destructive and destructive is False:
            raise _loosens(child, parent, "destructive")
        if own.allow_tools:
            configured = self._settings.connections.get(connection or "")
            connector = configured.connector if configured else connection
            tools = [name for name, tool in self._catalog.tools.items() if connector in (None, tool.connector)]
            for pattern in own.allow_tools:
                wanted = [name for name in tools if _matches(name, [pattern])]
                listed = [name for name in wanted if above.allow_tools is None or _matches(name, above.allow_tools)]
                if wanted and all(_matches(name, above.deny_tools) for name in listed):
                    raise _loosens(child, parent, "allow_tools", against="deny_tools" if listed else None)


def require_currency(code: str, place: Where) -> None:
    if not (len(code) == 3 and code.isascii() and code.isalpha() and code.isupper()):
        raise place.error(f"`{code}` is not a currency's code. Write it in capitals, as in USD")


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _covers(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    known = {*wide, *map(entity, wide)}
    return "*" in known or all(name in known or entity(name) in wide for name in narrow)


def _loosened(own: Policy, above: Policy) -> Iterator[tuple[str, ...]]:
    """The rules that only a workspace or a job has, in which `own` allows more than `above`."""

    def exceeds(value: Any, bound: Any) -> bool:
        return value is not None and bound is not None and value > bound

    yield from ((key,) for key in _CEILINGS if exceeds(getattr(own, key), getattr(above, key)))
    yield from (("budget", key) for key, value in own.budget if exceeds(value, getattr(above.budget, key)))
    if exceeds(above.min_confidence, own.min_confidence):
        yield ("min_confidence",)
    if above.allow_connections is not None and set(own.allow_connections or ()) - set(above.allow_connections):
        yield ("allow_connections",)
    if own.reveal and above.reveal is not None and above.reveal is not True:
        allowed = above.reveal or ()
        if own.reveal is True or any(user not in allowed for user in own.reveal):
            yield ("reveal",)
    for name, strategy in own.redaction.items():
        key = name if name in above.redaction else "*"
        if key in above.redaction and STRICTEST_FIRST.index(strategy) > STRICTEST_FIRST.index(above.redaction[key]):
            yield "redaction", name
    if own.approval and above.approval:
        over = above.approval.over
        yield from (
            ("approval", "over", code) for code, sum_ in own.approval.over.items() if exceeds(sum_, over.get(code))
        )
        if (
            "expires_hours" in own.approval.model_fields_set
            and own.approval.expires_hours > above.approval.expires_hours
        ):
            yield "approval", "expires_hours"


def _loosens(child: Layer, parent: Layer, *path: str, against: str | None = None) -> Exception:
    key = against or path[0]
    if key in parent.rules.model_fields_set:
        above = f"`{key}` at {parent.place.at(key, *path[1:])}"
    else:
        above = f"the default, which only {parent.place.at(key)} can change"
    return child.place.at(*path).error(
        f"`{'.'.join(path)}` allows more than {above}. A connection or a job can only tighten policy"
    )

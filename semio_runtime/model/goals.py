"""One goal of a job."""

from typing import Literal, NamedTuple, Self, TypeAlias, get_args

from pydantic import Field, field_validator, model_validator

from semio_runtime.model.base import Json, Model

Verb: TypeAlias = Literal["get", "create", "ensure", "update", "delete"]
VERBS: tuple[Verb, ...] = get_args(Verb)


class Reference(NamedTuple):
    """`$amount` names an input or a goal; `$lead.name` names one of its fields."""

    name: str
    field: str | None


def reference(value: Json) -> Reference | None:
    if not isinstance(value, str) or not value.startswith("$") or value.startswith("$$"):
        return None
    name, _, field = value[1:].partition(".")
    return Reference(name, field or None)


def literal(value: Json) -> Json:
    """The meaning of a value that is no reference: a leading `$$` stands for `$`."""
    return value[1:] if isinstance(value, str) and value.startswith("$$") else value


class Goal(Model):
    get: str | None = None
    create: str | None = None
    ensure: str | None = None
    update: str | None = None
    delete: str | None = None

    at: str | tuple[str, ...] | None = None
    """A connection, several, or `all`."""
    take: Literal["all", "first"] = "all"
    """Of a read at several connections: report each one, or use the first that has the record."""
    action: str | None = None
    tool: str | None = None
    source: str | None = Field(None, alias="from")
    """The earlier goal that supplies this one, and whose subject it shares."""
    follow: str | None = None
    """`deal.billing_contact`: a relationship, or a field, of an earlier goal. This goal is about what it leads to."""
    about: str | None = None
    """An input that this goal is about, in place of the job's subject."""
    fields: tuple[str, ...] = ()
    set: dict[str, Json] = {}
    where: dict[str, Json] = {}

    on_none: Literal["fail", "skip", "hold", "continue"] | None = None
    on_many: Literal["hold", "fail", "first", "all"] = "hold"
    on_found: Literal["continue", "hold", "skip"] = "continue"
    distinct: bool = False
    """Create even though another job or goal has created this type under the same business key."""

    @field_validator("set")
    @classmethod
    def _references_are_whole(cls, values: dict[str, Json]) -> dict[str, Json]:
        for name, value in values.items():
            if isinstance(value, list | dict) and _holds_reference(value):
                raise ValueError(f"`{name}` has a $reference inside a list or mapping; a reference is a whole value")
        return values

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if sum(getattr(self, verb) is not None for verb in VERBS) != 1:
            raise ValueError(f"a goal has exactly one of {', '.join(VERBS)}")
        if sum(origin is not None for origin in (self.source, self.follow, self.about)) > 1:
            raise ValueError("a goal has at most one of `from`, `follow` and `about`")
        if self.follow is not None and (self.writes or "." not in self.follow):
            raise ValueError("`follow` belongs on a `get` goal, and is written goal.relationship")
        if self.writes and (self.take == "first" or self.on_found != "continue" or self.where):
            raise ValueError("`take`, `on_found` and `where` belong on a `get` goal")
        if self.writes and self.on_many == "first":
            raise ValueError("a write never goes to the first of several matches")
        if self.on_many == "all" and self.verb not in ("update", "delete"):
            raise ValueError("`on_many: all` belongs on an `update` or `delete` goal")
        if self.where and self.several and self.take == "all":
            raise ValueError("a guard tests one record: name one connection, or add `take: first`")
        return self

    @property
    def verb(self) -> Verb:
        return next(verb for verb in VERBS if getattr(self, verb) is not None)

    @property
    def type(self) -> str:
        return str(getattr(self, self.verb))

    @property
    def writes(self) -> bool:
        return self.get is None

    @property
    def several(self) -> bool:
        return self.at == "all" or isinstance(self.at, tuple)

    @property
    def when_none(self) -> str:
        """What no match means: a failure, unless the goal only checks, or looks in several places."""
        tolerant = self.on_found != "continue" or (self.several and self.take == "all")
        return self.on_none or ("continue" if tolerant else "fail")

    @property
    def supplies(self) -> bool:
        """Whether this goal is sure to leave exactly one value for later goals to use."""
        return self.when_none != "continue" and self.on_many != "all" and (self.take == "first" or not self.several)


def _holds_reference(value: Json) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_reference, value.values() if isinstance(value, dict) else value))
    return reference(value) is not None

"""How `plan` and `run` are told which job is meant."""

from typing import Annotated, TypeAlias

from cyclopts import Parameter

JobName: TypeAlias = Annotated[str | None, Parameter(help="A job in flows/, by its id, or the path of a job's file.")]
Have: TypeAlias = Annotated[
    tuple[str, ...],
    Parameter(help="A type that you have, such as core.email@1. May be repeated.", metavar="TYPE"),
]
Want: TypeAlias = Annotated[
    tuple[str, ...],
    Parameter(help="A type to read, in place of a job. May be repeated.", metavar="TYPE"),
]

"""What ships for a newcomer. It is data in `connectors/` and `flows/`, since only they name vendors."""

import tomllib
from importlib.resources import files
from pathlib import Path

from semio_runtime.model.base import Json, Model

SHIPPED = Path(str(files("semio_runtime")))
SANDBOX_TOKEN = "sandbox"


class Starter(Model):
    """Lines of YAML for a vendor's connection."""

    live: str
    sandbox: str = ""


class Flagship(Model):
    job: str
    goal: str
    """The goal whose record the demo shows."""
    crm: str
    biller: str
    inputs: dict[str, str]
    counted: dict[str, tuple[str, str]]
    samples: dict[str, tuple[Json, ...]]


def starters() -> dict[str, Starter]:
    """By the name of each built-in vendor."""
    paths = sorted((SHIPPED / "connectors").glob("*/starter.toml"))
    return {path.parent.name: Starter(**tomllib.loads(path.read_text("utf-8"))) for path in paths}


def flagship() -> Flagship:
    return Flagship(**tomllib.loads((SHIPPED / "flows" / "demo.toml").read_text("utf-8")))

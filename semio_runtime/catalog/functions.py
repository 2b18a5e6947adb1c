"""Python tools: the decorator, finding decorated functions, and turning a contract's `function` into a callable."""

import hashlib
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

from semio_runtime.catalog.annotations import Contracts, in_json
from semio_runtime.catalog.documents import Place, Source
from semio_runtime.model.base import Json, suggestion
from semio_runtime.model.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])

_CONTRACT = "__semio_contract__"
_IMPORTS_TOOL = re.compile(r"\bsemio_runtime\b.*\btool\b", re.DOTALL)
_REFERENCE = re.compile(r"[^:]+:[^\W\d]\w*")
_packages: dict[Path, str] = {}


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(name: str | None = None, /, **contract: Json) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **contract: Json) -> Any:
    """Make a function in `connectors/<name>/*.py` a tool. It stays an ordinary function.

    Its annotations give the inputs and outputs, as in `Annotated[str, "core.email@1"]`, and its docstring the
    description. The keywords are those of a contract in YAML, such as `effect`, `cost` and `examples`.
    """
    if name := contract.pop("name", None) or (isinstance(function, str) and function):
        contract["tool"] = name

    def mark(marked: F) -> F:
        setattr(marked, _CONTRACT, contract)
        return marked

    return mark(function) if callable(function) else mark


@lru_cache(maxsize=1024)
def resolve(reference: str, root: Path) -> Any:
    """What a contract's `function` names. A decorated function comes back taking and giving JSON data."""
    location, _, name = reference.rpartition(":")
    path = root / location if location.endswith(".py") else None
    module = _import(f"{_package(path.parent)}.{path.stem}" if path else location, path, location)
    if not callable(function := getattr(module, name, None)):
        raise DefinitionError(f"there is no function `{name}`.{suggestion(name, vars(module))}", location)
    return in_json(function) if hasattr(function, _CONTRACT) else function


def decorated(files: Sequence[Source], connector: str, package: str | None) -> Iterator[tuple[str, Place, Json]]:
    """The tools, and the types of their models, in one folder's Python. Only files that may hold a tool are run."""
    if files and package is None:
        _renew(files[0].path.parent)
    contracts = Contracts(connector)
    for file in files:
        if not _IMPORTS_TOOL.search(file.text):
            continue
        parent = package or _package(file.path.parent)
        module = _import(
            f"{parent}.{file.path.stem}".removesuffix(".__init__" if package else ""), file.path, file.label
        )
        for name, function in vars(module).items():
            if inspect.isfunction(function) and function.__module__ == module.__name__ and hasattr(function, _CONTRACT):
                if name != function.__name__ and vars(module).get(function.__name__) is function:
                    continue
                place = Place(file, (inspect.unwrap(function).__code__.co_firstlineno,))
                reference = f"{module.__name__ if package else file.path.name}:{name}"
                yield (
                    "tools",
                    place,
                    contracts.of(function, getattr(function, _CONTRACT), place) | {"function": reference},
                )
    yield from (("types", place, schema) for place, schema in contracts.types)


def absolute_reference(reference: str, folder: Path, package: str | None, root: Path, place: Place) -> str:
    """A file is named from the connector's folder or from the workspace; the catalog keeps the latter."""
    place = place.at("function")
    if not _REFERENCE.fullmatch(reference):
        raise place.error("`function` is written `file.py:name` or `package.module:name`")
    location, _, name = reference.rpartition(":")
    if not location.endswith(".py"):
        return reference
    if (folder / location).is_file():
        if package is not None:
            return f"{'.'.join([package, *Path(location).with_suffix('').parts])}:{name}"
        return f"{(folder / location).relative_to(root).as_posix()}:{name}"
    if package is None and (root / location).is_file():
        return reference
    hint = suggestion(location, (path.name for path in folder.glob("*.py")))
    raise place.error(f"there is no file {location} in this connector's folder.{hint}")


def _package(folder: Path) -> str:
    return _packages.get(folder) or _renew(folder)


def _renew(folder: Path) -> str:
    """Make a folder a package, named after its place and content: workspaces never share one, and edits are seen."""
    digest = hashlib.sha256(bytes(folder))
    for path in sorted(folder.glob("*.py")):
        digest.update(path.read_bytes())
    name = _packages[folder] = f"semio_workspace_{digest.hexdigest()[:16]}"
    if name not in sys.modules:
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = [str(folder)]
        importlib.invalidate_caches()
        resolve.cache_clear()
    return name


def _import(name: str, path: Path | None, label: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines.append(error.lineno)
        cause = f"importing it raised {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and path and path.with_name(f"{error.name}.py").is_file():
            cause += f". Import a neighbouring file as `from . import {error.name}`"
        raise DefinitionError(cause, f"{label}:{lines[-1]}" if lines else label) from None

"""The per-row report of a run."""

import json
from os import PathLike
from pathlib import Path

from pydantic_core import to_jsonable_python

from semio_runtime.model.base import Json
from semio_runtime.model.errors import InputError
from semio_runtime.model.results import Result, RowResult
from semio_runtime.model.spreadsheets import write_csv
from semio_runtime.rows.files import JSON_LINES

_FIRST = ("row", "key", "outcome", "reason")


def write_report(result: Result, path: str | PathLike[str]) -> None:
    """Write JSON Lines if the suffix says so. Otherwise write CSV, with a column for each field of each goal."""
    path = check_report_path(path)
    try:
        if path.suffix.lower() in JSON_LINES:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(_document(row), default=to_jsonable_python) + "\n" for row in result.rows)
            return
        header = list(dict.fromkeys([*_FIRST, *(name for row in result.rows for name in _cells(row))]))
        # Without the byte-order mark, Excel reads UTF-8 as something else.
        with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            write_csv(file, header, ([cells.get(name) for name in header] for cells in map(_cells, result.rows)))
    except OSError as error:
        raise InputError(f"The report cannot be written to {path}: {error.strerror}.") from None


def check_report_path(path: str | PathLike[str]) -> Path:
    """Raise InputError for a path that no report could be written to, which is best learnt before the run."""
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".json"):
        raise InputError(f"A report is CSV or JSON Lines: end {path} with .csv or .jsonl.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"The report cannot be written to {path}: it must be a file in a folder that exists.")
    return path


def _document(row: RowResult) -> dict[str, Json]:
    first = dict(zip(_FIRST, (row.number, row.key, row.outcome, row.reason), strict=True))
    return {**first, "records": row.records, "sources": row.sources}


def _cells(row: RowResult) -> dict[str, Json]:
    cells = _document(row)
    for goal, record in cells.pop("records").items():
        _flatten(cells, f"{goal}.value" if goal in _FIRST and not isinstance(record, dict) else goal, record)
    _flatten(cells, "source", cells.pop("sources"))
    return cells


def _flatten(cells: dict[str, Json], name: str, value: Json) -> None:
    if isinstance(value, dict):
        for field, item in value.items():
            if field != "@type":
                _flatten(cells, f"{name}.{field}", item)
    elif isinstance(value, list):
        cells[name] = json.dumps(value, default=to_jsonable_python, ensure_ascii=False)
    elif value is not None:
        cells[name] = value

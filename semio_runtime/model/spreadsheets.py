"""CSV that a spreadsheet can open without running any of it."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(file: TextIO, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """Text is quoted, and gets an apostrophe if it starts as a formula would. Numbers are left as numbers."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([_inert(name) for name in header])
    writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)


def _inert(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

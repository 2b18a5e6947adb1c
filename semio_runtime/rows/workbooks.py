"""The sheets of an XLSX workbook, as lines of cells."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from semio_runtime.model.base import suggestion
from semio_runtime.model.errors import InputError
from semio_runtime.rows.tables import Line

MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 20_000_000

_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def read_sheets(path: Path, only: str | None) -> dict[str, Callable[[], Iterator[Line]]]:
    """Return a reader for the sheet `only`, or else for each visible sheet."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if only and only not in book.sheet_names:
                raise InputError(f"{path} has no sheet `{only}`.{suggestion(only, book.sheet_names)}")
            names = [only] if only else [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            if not names:
                raise InputError(f"{path} has no visible sheet.")
            return {name: partial(_lines, book.get_sheet_by_name(name)) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is not an XLSX workbook, or is damaged, or has a password.") from None


def _check_size(path: Path) -> None:
    """A sheet is read as one block of cells, so a stray value in a far corner would ask for all the memory there is."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save its rows as CSV.")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent and _column_number(extent[1]) * int(extent[2]) > MAX_CELLS:
                raise InputError(
                    f"{path} has a sheet that reaches to cell {extent[1].decode()}{extent[2].decode()}, which is more "
                    f"than {MAX_CELLS:,} cells. Copy its rows to a new workbook, or save them as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    if sheet.start is None:
        return
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # A spreadsheet shows 15 digits, and that is what its author means: 0.1 + 0.2 is 0.3 there.
        yield number, [float(f"{cell:.15g}") if isinstance(cell, float) else cell for cell in cells]

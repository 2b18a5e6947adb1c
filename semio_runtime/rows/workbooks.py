"""The sheets of an XLSX workbook, as lines of cells."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from semio_runtime.model.base import suggestion
from semio_runtime.model.errors import InputError
from semio_runtime.rows.tables import Line
from semio_runtime.rows.values import FAILED_FORMULA

Sheet: TypeAlias = Callable[[], Iterator[Line]]

MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 20_000_000

_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,9})"(?:[^<>]* t="e"|(?![^<>]*t="str")[^<>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>)'
)
"""A cell that shows an error, or whose formula was never worked out. Calamine reads both as empty."""


def read_sheets(path: Path, only: str | None) -> dict[str, Sheet]:
    """Return the sheet `only`, or else each visible sheet."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save its rows as CSV.")
            parts = _parts(archive)
            with CalamineWorkbook.from_path(path) as book:
                names = _chosen(path, book, only)
                failed = {name: _survey(path, archive.read(parts[name])) for name in names}
                return {
                    name: partial(_lines, book.get_sheet_by_name(name, load_merged_cells=False), failed[name])
                    for name in names
                }
    except (CalamineError, BadZipFile, zlib.error, KeyError, ElementTree.ParseError):
        raise InputError(f"{path} is not an XLSX workbook, or is damaged, or has a password.") from None


def _chosen(path: Path, book: CalamineWorkbook, only: str | None) -> list[str]:
    if only and only not in book.sheet_names:
        raise InputError(f"{path} has no sheet `{only}`.{suggestion(only, book.sheet_names)}")
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [only] if only else [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    if not names:
        raise InputError(f"{path} has no visible sheet.")
    return names


def _parts(archive: ZipFile) -> dict[str, str]:
    """Return where in the archive each sheet is."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/").removeprefix("xl/") for link in links}
    return {
        sheet.attrib["name"]: f"xl/{targets[link]}"
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _survey(path: Path, xml: bytes) -> dict[int, set[int]]:
    """Return, by row, the columns whose formulas have no result."""
    # A sheet is read as one block of cells, so a stray value in a far corner would ask for all the memory there is.
    if (extent := _EXTENT.search(xml, 0, 4096)) and _column_number(extent[1]) * int(extent[2]) > MAX_CELLS:
        raise InputError(
            f"{path} has a sheet that reaches to cell {extent[1].decode()}{extent[2].decode()}, which is more than "
            f"{MAX_CELLS:,} cells. Copy its rows to a new workbook, or save them as CSV."
        )
    failed: dict[int, set[int]] = {}
    for letters, row in _NO_RESULT.findall(xml):
        failed.setdefault(int(row), set()).add(_column_number(letters))
    return failed


def _column_number(letters: bytes) -> int:
    return int(sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))))


def _lines(sheet: CalamineSheet, failed: dict[int, set[int]]) -> Iterator[Line]:
    if sheet.start is None:
        return
    for number, row in enumerate(sheet.iter_rows(), 1):
        # A spreadsheet shows 15 digits, and that is what its author means: 0.1 + 0.2 is 0.3 there.
        cells = [float(f"{cell:.15g}") if isinstance(cell, float) else cell for cell in row]
        if columns := failed.get(number):
            cells = [FAILED_FORMULA if at in columns else cell for at, cell in enumerate(cells, sheet.start[1] + 1)]
        yield number, cells

"""Spreadsheets: each sheet is a table."""

import re
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.archives import DamagedError
from kpiwatch.ingest.frames import frame_table
from kpiwatch.ingest.table import HEADER_ROWS, Table, check_width, find_header

_ABOUT = {"log", "logs", "changelog", "readme", "notes", "about", "documentation", "formulas"}
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,99})([0-9]{1,99})["'][^<>]*(?<!/)>""")


def check_extent(name: str, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all memory."""
    for member in archive.namelist():
        if not member.startswith("xl/worksheets/"):
            continue
        rows, letters = 0, {b"A"}
        with archive.open(member) as stream:
            while piece := stream.read(limits.LINE_BYTES):
                cells = _FILLED_CELL.findall(piece)
                rows = max([rows, *map(int, {row for _, row in cells})])
                letters |= {column.upper() for column, _ in cells}
        last = max(letters, key=lambda column: (len(column), column))
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
        if rows * columns > limits.SHEET_CELLS or columns > limits.COLUMNS:
            raise InputError(
                name,
                f"a sheet reaches row {rows:,} and column {last.decode()}, which is over the limit "
                f"of {limits.SHEET_CELLS:,} cells or {limits.COLUMNS:,} columns",
                "Clear any stray cell far from the table, or save the sheet as CSV",
            )


def open_sheets(name: str, label: str, content: bytes, notes: Notes) -> Iterator[Table]:
    for sheet, cells, alone in _read(name, content):
        source = name if alone else f"{name} [{sheet}]"
        if not alone and _ABOUT.intersection(headings.words(sheet)):
            notes.skip(source, "the sheet is named as a log or documentation")
            continue
        check_width(source, cells.width)
        top = cells.head(HEADER_ROWS).fill_null("").rows()
        header = find_header(top)
        if header is None:
            notes.skip(source, "the sheet has no row of column names")
            continue
        if header:
            notes.add(f"skipped {counted(header, 'row')} above the header", source)
        cells.columns = headings.distinct(top[header])
        yield frame_table(source, label if alone else sheet, cells[header + 1 :].lazy())


def _read(name: str, content: bytes) -> Iterator[tuple[str, pl.DataFrame, bool]]:
    """Cells come as text, since types guessed per column would drop the cells that differ."""
    try:
        book = fastexcel.read_excel(content)
        for sheet in book.sheet_names:
            cells = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
            yield sheet, cells, len(book.sheet_names) == 1
    except fastexcel.FastExcelError as error:
        raise DamagedError(
            name,
            f"the workbook cannot be read ({str(error).splitlines()[0]})",
            "Save it again without a password, or as CSV",
        ) from None

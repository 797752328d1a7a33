"""Spreadsheets: each sheet is a table."""

from collections.abc import Iterator

import fastexcel
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.frames import frame_table
from kpiwatch.ingest.table import HEADER_ROWS, Table, check_width, find_header


def open_sheets(name: str, label: str, content: bytes, notes: Notes) -> Iterator[Table]:
    for sheet, cells, alone in _read(name, content):
        source = name if alone else f"{name} [{sheet}]"
        check_width(source, cells.width)
        top = cells.head(HEADER_ROWS).fill_null("").rows()
        header = find_header(top)
        if header is None:
            notes.add("skipped, as the sheet has no row of column names", source)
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
        raise InputError(
            name,
            f"the workbook cannot be read ({str(error).splitlines()[0]})",
            "Save it again without a password, or as CSV",
        ) from None

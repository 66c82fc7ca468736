"""The cells of an Excel workbook, as the text that a CSV file would hold."""

import warnings
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from bayes_sd.errors import InputError
from bayes_sd.formats.text import located, plain_text, quote, workbook_and_sheet

Rows = dict[int, list[str]]
"""The cells of each row, by its number in the file."""

MAX_UNPACKED_BYTES = 10_000_000


class Sheet(NamedTuple):
    """`set_aside` holds the numbers of the rows that are hidden or struck out."""

    rows: Rows
    set_aside: set[int]


def read_sheets(path: Path) -> dict[str, Sheet]:
    """By title: the one that `path` names after a #, or else all that are visible."""
    file, title = workbook_and_sheet(path) or (path, None)
    with located(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it drops.
        try:
            return _read(file, title)
        except InputError:
            raise
        # A damaged archive or XML part can raise nearly anything in openpyxl.
        except Exception as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"{error.strerror}. Check the path.") from None
            raise InputError(
                f"This is no readable workbook ({error}). Save it again as .xlsx, without a "
                "password, or as CSV."
            ) from None


def _read(file: Path, title: str | None) -> dict[str, Sheet]:
    from openpyxl import load_workbook  # Slow to import.

    with ZipFile(file) as archive:
        size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The workbook unpacks to {size / 1e6:.0f} MB, over the limit of "
            f"{MAX_UNPACKED_BYTES / 1e6:g} MB. Copy the table into a new workbook, or save its "
            "sheet as CSV."
        )
    # openpyxl gives either the formulas or their stored results, so it reads the file twice.
    with file.open("rb") as stream:  # Given a path, it leaves a damaged file open.
        results = load_workbook(stream, data_only=True, keep_links=False)
    wanted = [
        sheet
        for sheet in results.worksheets
        if (plain_text(sheet.title).lower() == plain_text(title or "").lower())
        or (not title and sheet.sheet_state == "visible")
    ]
    if title and not wanted:
        raise InputError(
            f"There is no sheet {quote(title)}. Choose from {', '.join(results.sheetnames)}."
        )
    with closing(load_workbook(file, read_only=True, keep_links=False)) as typed:
        return {sheet.title: _sheet(typed[sheet.title], sheet) for sheet in wanted}


def _sheet(typed: Any, results: Any) -> Sheet:
    typed.reset_dimensions()  # Programs misstate them, and the rows beyond would be lost.
    rows: Rows = {}
    set_aside = {number for number, row in results.row_dimensions.items() if row.hidden}
    for cell in (cell for row in typed.iter_rows() for cell in row if cell.value is not None):
        result = results.cell(cell.row, cell.column)
        # A formula whose result is empty text has the type "str".
        is_unsolved = cell.data_type == "f" and result.value is None and result.data_type == "n"
        formula = getattr(cell.value, "text", cell.value)
        _put(rows, cell.row, cell.column, formula if is_unsolved else _text(result))
        if result.font.strike:
            set_aside.add(cell.row)
    for merged in results.merged_cells.ranges:
        if text := "".join(rows.get(merged.min_row, [])[merged.min_col - 1 : merged.min_col]):
            for number in rows.keys() & range(merged.min_row, merged.max_row + 1):
                _put(rows, number, merged.min_col, text)
    return Sheet(rows, set_aside)


def _put(rows: Rows, number: int, column: int, text: str) -> None:
    cells = rows.setdefault(number, [])
    cells += [""] * (column - len(cells))
    cells[column - 1] = text


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    if cell.data_type == "n" and value is not None:
        # A spreadsheet keeps 15 digits, and stores 5% as 0.05.
        return f"{100 * value:g}%" if "%" in cell.number_format else f"{value:.15g}"
    return plain_text("" if value is None else str(value)).strip()

"""Tables with named columns, as spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.text import error_at, is_number, located, parse_number, quote, read_lines

UNITS_PER_MEV = {"mev": 1, "kev": 1_000, "ev": 1_000_000}
_MAX_HEADER_LINE = 200
_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 20
_SAMPLE_WIDTH = 500
_COMMENT = re.compile(r'\s*("?#|```)')
_ERROR_CELL = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    """Cells by line number and column name, and the unit of each column that states one."""

    rows: dict[int, dict[str, str]]
    units: dict[str, str]
    header_line: int


def read_table(
    path: Path, columns: Mapping[str, Collection[str]], optional: Collection[str] = ()
) -> Table:
    """Read `columns`, each under any of its lower-case headings, and ignore all others."""
    names = {heading: name for name, headings in columns.items() for heading in headings}
    # Comments are blanked, not dropped, so that line numbers hold.
    lines = ["" if _COMMENT.match(line) else line for line in read_lines(path)]
    start = _header_index(lines, names)
    delimiter = _delimiter(lines[start:])
    with located(path, start + 1):
        header = _split(lines[start], delimiter)
        positions = _positions(header, names, [name for name in columns if name not in optional])
    for number, line in enumerate(lines[:start], 1):
        if sum(is_number(cell.strip('" ')) for cell in line.split(delimiter)) >= 3:
            raise error_at(
                path, number, f"This row is above the header, line {start + 1}. Move it."
            )

    rows = {}
    body = (line + "\n" for line in lines[start + 1 :])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 2
    try:
        for cells in reader:
            if any(_spans_rows(cell, delimiter, len(positions)) for cell in cells):
                raise error_at(
                    path,
                    number,
                    'A lone " joins this row to the next. If it is a ditto mark, write out what '
                    "it repeats, or delete it.",
                )
            if any(cell.strip() for cell in cells[len(header) :]):
                raise error_at(
                    path,
                    number,
                    f"The row has {len(cells)} cells, but the header has {len(header)}. Write "
                    f"decimal points, and put text that holds {delimiter!r} in quotes.",
                )
            cells += [""] * len(header)
            row = {name: cells[position].strip() for name, position in positions.items()}
            if any(cell.strip("()[]").lower() in UNITS_PER_MEV for cell in row.values()):
                raise error_at(
                    path, number, "Units belong in the header, like _MeV or _keV. Delete this row."
                )
            if any(row.values()):
                rows[number] = row
            number = start + 2 + reader.line_num
    except csv.Error as error:
        raise error_at(path, number, f"Unreadable row ({error}). Check its quotes.") from None
    if not rows:
        raise error_at(path, start + 1, "The table has no rows below this header. Add them.")
    units = {name: unit for name, at in positions.items() if (unit := _heading(header[at])[1])}
    table = Table(rows, units, start + 1)
    _require_no_thousands(path, table, delimiter)
    return table


def read_matrix(path: Path, names: Sequence[str]) -> list[list[float]]:
    """A square table under a header of these `names`, put into their order.

    Its rows follow the order of its columns, unless each row holds its own name.
    """
    lines = {
        number: line
        for number, line in enumerate(read_lines(path), 1)
        if line.strip(_DELIMITERS + '" ') and (_ERROR_CELL.match(line) or not _COMMENT.match(line))
    }
    known, spelling = set(names), {name.lower(): name for name in names}

    def split(number: int, mark: str) -> list[str]:
        return [spelling.get(cell.lower(), cell) for cell in _split(lines.get(number, ""), mark)]

    # Names may hold semicolons, so the separator is the one that leaves most of them whole.
    start, delimiter = max(
        ((number, mark) for number in list(lines)[:_MAX_HEADER_LINE] for mark in _DELIMITERS),
        key=lambda pair: len(known.intersection(split(*pair))),
        default=(1, ","),
    )
    header = split(start, delimiter)
    rows = {number: split(number, delimiter) for number in lines if number > start}
    with located(path, start):
        _require_each_once(names, header, "The header")
        if len(rows) != len(names):
            raise InputError(
                f"The header is followed by {len(rows)} rows. Give {len(names)}, one for each name."
            )
    columns, labels, matrix = [header.index(name) for name in names], [], []
    for number, cells in rows.items():
        with located(path, number):
            if any(cells[len(header) :]):
                raise InputError(
                    f"The row has {len(cells)} cells, but the header has {len(header)}. Write "
                    "decimal points, and give a column of names a heading."
                )
            cells += [""] * len(header)
            matrix.append([parse_energy(cells[k], header[k], "mev") for k in columns])
        labels.append(next((cell for cell in cells if cell in known), ""))
    if not any(labels):
        labels = [cell for cell in header if cell in known]
    with located(path):
        _require_each_once(names, labels, "The column of names")
    return [matrix[labels.index(name)] for name in names]


def parse_energy(cell: str, what: str, unit: str) -> float:
    """A cell in MeV. It may have a decimal comma."""
    pointed = cell.replace(",", ".")
    value = parse_number(pointed if is_number(pointed) else cell, what)
    # Rounding makes 870.73 keV the very same float as 0.87073 MeV.
    return value if unit == "mev" else float(f"{value / UNITS_PER_MEV[unit]:.15g}")


def _require_each_once(names: Sequence[str], cells: list[str], where: str) -> None:
    for name in names:
        if (count := cells.count(name)) != 1:
            raise InputError(
                f'{where} {"repeats" if count else "lacks"} "{name}". It must have each of the '
                f"{len(names)} names once, in a cell of its own."
            )


def _spans_rows(cell: str, delimiter: str, columns: int) -> bool:
    """Whether a quote that stood alone in its cell has swallowed a row's worth of cells."""
    alone = cell.lstrip(" ").startswith((delimiter, "\n"))
    return alone and "\n" in cell and cell.count(delimiter) >= columns - 1


def _require_no_thousands(path: Path, table: Table, delimiter: str) -> None:
    """Refuse keV or eV like 1,369 or 1.369, unless another energy shows the mark to be decimal."""
    energies = [
        (line, cells[name], unit)
        for line, cells in table.rows.items()
        for name, unit in table.units.items()
    ]
    # Points group thousands only where commas mark decimals, and those seldom separate cells too.
    points_may_group = delimiter != "," or any("," in cell for _, cell, _ in energies)
    for mark in ",." if points_may_group else ",":
        marked = [(line, cell, unit) for line, cell, unit in energies if mark in cell]
        if marked and all(unit != "mev" and _THOUSANDS.fullmatch(cell) for _, cell, unit in marked):
            line, cell, _ = marked[0]
            raise error_at(
                path,
                line,
                f"The {mark!r} in {cell} could mark thousands or decimals. Write "
                f"{cell.replace(mark, '')} or {cell}0.",
            )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _heading(cell: str) -> tuple[str, str | None]:
    """`Energy (keV)` as ("energy", "kev")."""
    joined = "".join(_words(cell))
    match = re.fullmatch("(.+?)(?:in)?(mev|kev|ev)", joined)
    return (match[1], match[2]) if match else (joined, None)


def _header_index(lines: list[str], names: Mapping[str, str]) -> int:
    """The line that names the most columns. Titles may stand above it."""
    scores = [
        (len({names[word] for word in _words(line) if word in names}), bool(line.strip()))
        for line in lines[:_MAX_HEADER_LINE]
    ]
    return scores.index(max(scores))


def _delimiter(lines: list[str]) -> str:
    """The separator of a table whose header is `lines[0]`."""
    # Offering only what the header holds keeps decimal commas from being taken for separators.
    candidates = [mark for mark in _DELIMITERS if mark in lines[0]]
    if candidates in ([], [","]):
        return ","
    import clevercsv  # Slow to import, and every command reads a built-in table.

    sample = [line[:_SAMPLE_WIDTH] for line in lines if line.strip()][:_SAMPLE_LINES]
    dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _split(line: str, delimiter: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]


def _positions(header: list[str], names: Mapping[str, str], required: list[str]) -> dict[str, int]:
    found: dict[str, list[int]] = {}
    for position, cell in enumerate(header):
        if name := names.get(_heading(cell)[0]):
            if "%" in cell:
                raise InputError(f"The column {quote(cell)} is in percent. Give absolute values.")
            found.setdefault(name, []).append(position)
    if missing := [name for name in required if name not in found]:
        raise InputError(
            f"No column {', '.join(missing)} in {quote(','.join(header))}. The header must name "
            f"{', '.join(required)}, separated by commas, semicolons or tabs."
        )
    positions = {}
    for name, candidates in found.items():
        # The exact spelling tells a rank n from a neutron number N.
        exact = [position for position in candidates if header[position] == name]
        if len(exact or candidates) > 1:
            headings = " and ".join(quote(header[position]) for position in candidates[:2])
            raise InputError(f"The columns {headings} both give {name}. Rename or delete one.")
        positions[name] = (exact or candidates)[0]
    return positions

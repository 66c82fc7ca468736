"""Tables of measured strengths and moments."""

import re
from collections.abc import Sequence
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.isospin_ranks import ranked_over_all_isospins
from bayes_sd.formats.measurements import ERROR_COLUMNS, parse_measurement
from bayes_sd.formats.state_columns import (
    NUCLEUS_COLUMNS,
    parse_doubled,
    parse_parity,
    parse_spin,
    rows_with_nuclei,
)
from bayes_sd.formats.tables import Table, read_table, require_decimal_mark
from bayes_sd.formats.text import located, place, quote, write_lines
from bayes_sd.quantities.kinds import DIMENSIONLESS, LogFt, MatrixElement
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace

MAX_ROWS = 5000
_KIND = re.compile(r"[\w .μ]+|B *\(\w+\)[\w .]*")
"""An observable without its states, like BE2, B(E2) or log ft."""
_COLUMNS = {
    "observable": ["observable"],
    "value": ["value"],
    **ERROR_COLUMNS,
    "unit": ["unit", "units"],
    "sign_measured": ["signmeasured", "signknown", "sign", "signed"],
}
_STATE_COLUMNS = {
    **NUCLEUS_COLUMNS,
    "daughter": ["daughter", "finalnucleus"],
    "n": ["n"],
    "Ji": ["ji", "jinitial", "initialj", "j"],
    "2Ji": ["2ji", "twoji", "2j", "twoj"],
    "Ti": ["ti", "t"],
    "2Ti": ["2ti", "twoti", "2t", "twot"],
    "ni": ["ni", "ranki"],
    "rank": ["rank"],
    "Jf": ["jf", "jfinal", "finalj"],
    "2Jf": ["2jf", "twojf"],
    "Tf": ["tf"],
    "2Tf": ["2tf", "twotf"],
    "nf": ["nf", "rankf"],
}
_REQUIRED = [["observable"], ["value"]]
_ANSWERS = dict.fromkeys(("", "yes", "y", "true"), True) | dict.fromkeys(
    ("no", "n", "false"), False
)


def read_strengths(path: str | Path, interaction: Interaction) -> list[MeasuredStrength]:
    """Read a table of strengths and moments. If the `interaction` breaks isospin, states that
    have a T are ranked again without it."""
    path, space = Path(path), interaction.space
    table = read_table(path, _COLUMNS, _REQUIRED)
    if len(table.rows) > MAX_ROWS:
        raise InputError(f"{path} has {len(table.rows):,} rows. The limit is {MAX_ROWS:,}.")
    _require_no_thousands(path, table)
    cells_by_line = table.rows
    names = [cells["observable"][:200] for cells in table.rows.values() if cells["observable"]]
    if names and all(map(_KIND.fullmatch, names)):
        cells_by_line = _with_whole_names(path, space)
    rows = []
    for line, cells in cells_by_line.items():
        with located(path, line):
            name = cells["observable"][:200]
            sign = cells.get("sign_measured", "")
            if name.count("(") > name.count(")"):
                raise InputError(f"{quote(name)} is cut at a comma. Put the observable in quotes.")
            if sign.lower() not in _ANSWERS:
                raise InputError(f"sign_measured is {quote(sign)}. Write yes or no.")
            if cells["value"].startswith(("±", "+/-", "(")):
                raise InputError(
                    f"The value is {quote(cells['value'])}. Write a plain number, and mark an "
                    "unknown sign by no in a column sign_measured."
                )
            value, error = parse_measurement(cells, "value")
            row = MeasuredStrength(name, value, error, _ANSWERS[sign.lower()], place(path, line))
            row.require_in(space)
            _require_unit(row.element, cells.get("unit", ""))
        rows.append(row)
    return rows if interaction.conserves_isospin else _without_isospin(rows, interaction)


def _without_isospin(
    rows: list[MeasuredStrength], interaction: Interaction
) -> list[MeasuredStrength]:
    space = interaction.space
    given = {lb: lb.in_space(space) for row in rows for lb in row.element.labels}
    meant = dict[Label, State](
        zip(given, ranked_over_all_isospins(list(given.values()), interaction), strict=True)
    )
    return [
        row.named_by(meant)
        if any(given[lb].two_t is not None for lb in row.element.labels)
        else row
        for row in rows
    ]


def write_strengths(rows: Sequence[MeasuredStrength], path: str | Path) -> None:
    lines = [
        f'"{r.name}",{float(r.value)},{float(r.error)},{"yes" if r.sign_measured else "no"}'
        for r in rows
    ]
    write_lines(Path(path), ["observable,value,error,sign_measured", *lines])


def _with_whole_names(path: Path, space: ValenceSpace) -> dict[int, dict[str, str]]:
    """The rows of a table that gives nuclei and states in columns, with those in `observable`."""
    required = [*_REQUIRED, list(NUCLEUS_COLUMNS), ["Ji", "2Ji"]]
    table, rows = read_table(path, _COLUMNS | _STATE_COLUMNS, required), {}
    for line, nucleus, cells in rows_with_nuclei(path, table, space):
        with located(path, line):
            cells["ni"] = cells.get("ni") or cells.get("n", "")
            states = initial = _label(cells, "i", nucleus, space)
            if cells.get("Jf") or cells.get("2Jf"):
                daughter = Nucleus.from_name(cells.get("daughter", "")[:40] or str(nucleus))
                final = f"{daughter}, " * (daughter != nucleus) + _label(
                    cells, "f", daughter, space
                )
                # Moments in a table of transitions often repeat their state.
                states += f" -> {final}" * (final != initial)
            kind = re.sub(r"[() .]", "", cells["observable"][:40]).replace("μ", "mu")
            if kind.lower() in ("bgt", "logft") and not cells.get("daughter"):
                raise InputError("A beta decay needs its final nucleus. Add a column daughter.")
            rows[line] = cells | {"observable": f"{kind}({nucleus}, {states})"}
    return rows


def _label(cells: dict[str, str], end: str, nucleus: Nucleus, space: ValenceSpace) -> str:
    (two_j, rank, sign), two_t = parse_spin(cells, end), parse_doubled(cells, f"T{end}")
    parity = parse_parity([sign], nucleus, space)
    return StateLabel(nucleus, two_j, rank, two_t, parity if space.has_two_parities else None).text


def _require_no_thousands(path: Path, table: Table) -> None:
    """Refuse 1,200, unless another number shows that commas mark decimals."""
    numbers = [
        (line, number)
        for line, cells in table.rows.items()
        for name in ("value", *ERROR_COLUMNS)
        for number in re.findall(r"[\d.,]+", cells.get(name, ""))
    ]
    require_decimal_mark(path, [(line, text) for line, text in numbers if "," in text], ",")


def _require_unit(observable: MatrixElement, unit: str) -> None:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.lower().replace("μ", "mu").replace("nm", "mun"))

    has_none = isinstance(observable, LogFt) or observable.unit == DIMENSIONLESS
    if letters(unit) not in ("", letters(observable.unit), "1" * has_none):
        remedy = f"write {observable.kind}_Wu" if letters(unit) == "wu" else "convert the value"
        raise InputError(
            f"The unit is {quote(unit)}, but {observable.name} is in {observable.unit}: {remedy}."
        )

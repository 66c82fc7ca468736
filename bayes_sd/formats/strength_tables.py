"""Tables of measured strengths and moments."""

import re
from collections.abc import Sequence
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.tables import parse_energy, read_table
from bayes_sd.formats.text import located, place, quote, write_lines
from bayes_sd.quantities.kinds import DIMENSIONLESS, LogFt, MatrixElement
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.shellmodel.interaction import Interaction

MAX_ROWS = 5000
_COLUMNS = {
    "observable": ["observable"],
    "value": ["value"],
    "error": ["error", "err", "uncertainty", "sigma"],
    "unit": ["unit", "units"],
    "sign_measured": ["signmeasured", "signknown", "sign", "signed"],
}
_ANSWERS = dict.fromkeys(("", "yes", "y", "true"), True) | dict.fromkeys(
    ("no", "n", "false"), False
)


def read_strengths(path: str | Path, interaction: Interaction) -> list[MeasuredStrength]:
    """Read a table of strengths and moments. `interaction` gives the valence space."""
    path = Path(path)
    table = read_table(path, _COLUMNS, optional=("unit", "sign_measured"))
    if len(table.rows) > MAX_ROWS:
        raise InputError(f"{path} has {len(table.rows):,} rows. The limit is {MAX_ROWS:,}.")
    rows = []
    for line, cells in table.rows.items():
        with located(path, line):
            name, sign = cells["observable"][:200], cells.get("sign_measured", "")
            if name.count("(") > name.count(")"):
                raise InputError(f"{quote(name)} is cut at a comma. Put the observable in quotes.")
            if sign.lower() not in _ANSWERS:
                raise InputError(f"sign_measured is {quote(sign)}. Write yes or no.")
            value, error = (_parse_cell(cells[key], f"The {key}") for key in ("value", "error"))
            row = MeasuredStrength(name, value, error, _ANSWERS[sign.lower()], place(path, line))
            row.require_in(interaction.space)
            _require_unit(row.element, cells.get("unit", ""))
        rows.append(row)
    return rows


def write_strengths(rows: Sequence[MeasuredStrength], path: str | Path) -> None:
    lines = [
        f'"{r.name}",{float(r.value)},{float(r.error)},{"yes" if r.sign_measured else "no"}'
        for r in rows
    ]
    write_lines(Path(path), ["observable,value,error,sign_measured", *lines])


def _parse_cell(cell: str, what: str) -> float:
    try:
        return parse_energy(cell, what, "mev")
    except InputError as error:
        raise InputError(
            f"{error} Leave out limits, give one absolute error, and mark an unknown sign under "
            "sign_measured."
        ) from None


def _require_unit(observable: MatrixElement, unit: str) -> None:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.lower().replace("μ", "mu").replace("nm", "mun"))

    has_none = isinstance(observable, LogFt) or observable.unit == DIMENSIONLESS
    if letters(unit) not in ("", letters(observable.unit), "1" * has_none):
        remedy = f"write {observable.kind}_Wu" if letters(unit) == "wu" else "convert the value"
        raise InputError(
            f"The unit is {quote(unit)}, but {observable.name} is in {observable.unit}: {remedy}."
        )

"""Tables of measured strengths and moments."""

import re
from pathlib import Path

from bayes_sd.calibration.amplitudes import AMPLITUDE_FORMS
from bayes_sd.errors import InputError
from bayes_sd.formats.tables import parse_energy, read_table
from bayes_sd.formats.text import located, place, quote
from bayes_sd.observables.amplitudes import MeasuredStrength
from bayes_sd.observables.names import parse_observable
from bayes_sd.observables.quantities import DIMENSIONLESS, LogFt, MatrixElement, Strength
from bayes_sd.shellmodel.space import ValenceSpace

MAX_ROWS = 5000
_COLUMNS = {
    "observable": ["observable"],
    "value": ["value"],
    "error": ["error", "err", "uncertainty", "sigma"],
    "unit": ["unit", "units"],
    "sign_measured": ["signmeasured"],
}
_ANSWERS = {"": True, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_LOG_FT_RANGE = (2, 12)


def read_strengths(path: str | Path, space: ValenceSpace) -> list[MeasuredStrength]:
    path = Path(path)
    table = read_table(path, _COLUMNS, optional=("unit", "sign_measured"))
    if len(table.rows) > MAX_ROWS:
        raise InputError(f"{path} has {len(table.rows):,} rows. The limit is {MAX_ROWS:,}.")
    rows = []
    for line, cells in table.rows.items():
        with located(path, line):
            observable = _parse_observable(cells["observable"], space)
            _require_unit(observable, cells.get("unit", ""))
            value, error = (parse_energy(cells[k], f"The {k}", "mev") for k in ("value", "error"))
            _require_possible(observable, value, error)
            if (sign := cells.get("sign_measured", "")).lower() not in _ANSWERS:
                raise InputError(f"sign_measured is {quote(sign)}. Write yes or no.")
        rows.append(
            MeasuredStrength(observable, value, error, _ANSWERS[sign.lower()], place(path, line))
        )
    return rows


def _parse_observable(text: str, space: ValenceSpace) -> MatrixElement:
    observable = parse_observable(text[:200])
    if not isinstance(observable, MatrixElement) or observable.operator.name not in AMPLITUDE_FORMS:
        raise InputError(
            f"{observable.name} is not a strength or a moment. A row is one BE2, BE2_Wu, BM1, "
            "BM1_Wu, BGT, logft, mu or Q."
        )
    for label in observable.labels:
        label.require_exists(space)
    observable.require_allowed(space)
    return observable


def _require_unit(observable: MatrixElement, unit: str) -> None:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.lower().replace("μ", "mu"))

    has_none = isinstance(observable, LogFt) or observable.unit == DIMENSIONLESS
    if letters(unit) not in ("", letters(observable.unit), "1" * has_none):
        raise InputError(
            f"The unit is {quote(unit)}, but {observable.name} is in {observable.unit}. Convert "
            "the value or, for Weisskopf units, write BE2_Wu or BM1_Wu."
        )


def _require_possible(observable: MatrixElement, value: float, error: float) -> None:
    if error < 0:
        raise InputError(f"The error {error:g} is negative. Write its size, or 0.")
    low, high = _LOG_FT_RANGE
    if isinstance(observable, LogFt) and not low < value < high:
        raise InputError(f"log ft is {value:g}, but an allowed decay has {low} to {high}.")
    if isinstance(observable, Strength) and value <= 0:
        raise InputError(f"A strength is positive, not {value:g}. Leave out limits and zeros.")

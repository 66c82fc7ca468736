"""Rows of a level table that are so far off that a fit leaves them out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bayes_sd.likelihood.levels import Level, LevelTable


@dataclass(frozen=True)
class Outlier:
    """A row that the others contradict. Energies are in MeV, as the row gives them.

    Attributes:
        row: its position in the table that was given, from 0.
        line: its line in the file, if the table came from one.
        is_binding_energy: whether all its nucleus's levels are off alike. Their excitation energies
            then stay in the fit.
        expected, error: what the model gives for it, fitted to the other rows.
        cause: rank, spin, intruder or typo, whichever is likeliest; `explanation` says why.
    """

    row: int
    line: int | None
    level: str
    is_binding_energy: bool
    measured: float
    expected: float
    error: float
    cause: str
    explanation: str

    def __str__(self) -> str:
        where = f" (line {self.line})" if self.line else ""
        what = f"The binding energy of {self.level}" if self.is_binding_energy else self.level
        return (
            f"{what}{where} is given as {self.measured:.3f} MeV, where the fit of the other "
            f"rows gives {self.expected:.2f} ± {self.error:.2f}. {self.explanation}"
        )


def without(table: LevelTable, outliers: Sequence[Outlier]) -> LevelTable:
    """A nucleus that loses its reference level counts from its lowest other one."""
    unbound = {table.states[o.row].nucleus for o in outliers if o.is_binding_energy}
    dropped = {o.row for o in outliers if not o.is_binding_energy}
    kept: dict[int, Level] = {}
    for k, nucleus in enumerate(table.nuclei):
        rows = [
            row for row, own in enumerate(table.nucleus_index) if own == k and row not in dropped
        ]
        is_absolute = table.has_binding_energy[k] and nucleus not in unbound
        if len(rows) < 2 - is_absolute:
            continue
        old = table.references[k]
        new = old if old in rows else min(rows, key=table.excitations.__getitem__)
        for row in rows:
            above = table.excitations[row] - table.excitations[new]
            kept[row] = replace(table.levels[row], kind="excitation", energy=float(above))
        if is_absolute:
            error = float(max(table.errors[[old, new]]))
            kept[new] = replace(
                kept[new], kind="absolute", energy=float(table.energies[new]), error=error
            )
        else:
            kept[new] = replace(kept[new], error=0.0)
    return LevelTable(tuple(kept[row] for row in sorted(kept)), table)

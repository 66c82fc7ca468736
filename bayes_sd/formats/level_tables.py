"""Tables of measured levels."""

import csv
from fractions import Fraction
from pathlib import Path

from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State


def read_levels(path: str | Path, interaction: Interaction) -> LevelTable:
    """Read a table with the columns of the built-in one."""
    levels = []
    for row in csv.DictReader(Path(path).read_text().splitlines()):
        nucleus = Nucleus.from_name(row["nucleus"])
        state = State(nucleus, int(2 * Fraction(row["J"])), nucleus.lowest_two_t, int(row["n"]))
        energy, error = float(row["energy_MeV"]), float(row["error_MeV"])
        absolute = row["kind"] == "absolute"
        levels.append(Level(state, "absolute" if absolute else "excitation", energy, error))
    return LevelTable(tuple(levels))

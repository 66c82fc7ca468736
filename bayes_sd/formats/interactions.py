"""Interactions to and from files."""

import csv
from pathlib import Path

import numpy as np

from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.space import SD, ValenceSpace


def read_interaction(
    path: str | Path, *, space: ValenceSpace | None = None, scaling: MassScaling | None = None
) -> Interaction:
    """Read an sd-shell table whose rows are in the order of the parameters."""
    rows = csv.DictReader(Path(path).read_text().splitlines())
    mass, power, *values = (float(row["value_MeV"]) for row in rows)
    return Interaction(SD, np.array(values), MassScaling(mass, power))


def usdb() -> Interaction:
    """The USDB interaction of Brown and Richter."""
    return read_interaction(MODELS / "usdb.csv")

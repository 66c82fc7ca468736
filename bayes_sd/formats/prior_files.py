"""The `[prior]` section of a model file, with the files that it names."""

import csv
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import read_interaction
from bayes_sd.formats.model_schema import PriorSection
from bayes_sd.formats.posterior_files import read_draws
from bayes_sd.formats.text import located, parse_number, read_lines, write_lines
from bayes_sd.likelihood.prior import Prior
from bayes_sd.shellmodel.interaction import Interaction

COVARIANCE_FILE = "covariance.csv"


def read_prior(section: PriorSection, start: Interaction, find: Callable[[str], Path]) -> Prior:
    """`find` gives the path of a file that the section names."""
    prior = Prior()
    if section.run:
        prior = Prior.from_draws(start, _draws_of(find(section.run), start))
    elif section.interactions:
        prior = Prior.from_interactions(
            start, (read_interaction(find(n)) for n in section.interactions)
        )
    elif section.covariance:
        prior = Prior(covariance=_read_covariance(find(section.covariance), start))
    if isinstance(section.centre, str):
        prior = replace(prior, centre=read_interaction(find(section.centre)))
    elif section.centre:
        prior = replace(prior, centre=prior.centres(start) | section.centre)
    own = section.model_dump(
        include={"width", "widths", "fixed", "combinations", "free_combinations"}
    )
    return replace(prior, **own)


def prior_section(prior: Prior, start: Interaction) -> dict[str, Any]:
    """The keys that give this prior again, beside the file that `write_covariance` writes."""
    combinations = prior.combinations
    if combinations and not isinstance(combinations, str):
        combinations = {name: _plain(weights) for name, weights in combinations.items()}
    keys = {
        "kind": "gaussian" if prior.is_gaussian else "flat",
        "width": prior.width,
        "widths": _plain(prior.widths),
        "centre": prior.centres(start),
        "covariance": prior.covariance is not None and COVARIANCE_FILE,
        "fixed": list(prior.fixed),
        "combinations": combinations,
        "free_combinations": prior.free_combinations,
    }
    return {key: value for key, value in keys.items() if value}


def write_covariance(covariance: Floats, start: Interaction, path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([start.names, *np.asarray(covariance, float).tolist()])
    write_lines(path, text.getvalue().splitlines())


def _plain(values: Any) -> dict[str, float]:
    return {name: float(value) for name, value in values.items()}


def _read_covariance(path: Path, start: Interaction) -> Floats:
    """A header of the parameters' names, in any order, and then one row for each of them."""
    lines = [(k, line) for k, line in enumerate(read_lines(path), 1) if line.strip(", ")]
    header, *rows = csv.reader(line for _, line in lines)
    names = [name.strip() for name in header]
    with located(path):
        if sorted(names) != sorted(start.names) or {len(rows), *map(len, rows)} != {len(names)}:
            raise InputError(
                f"A covariance file has a header of the {len(start.names)} parameters' names, such "
                f"as {start.names[0]}, separated by commas, and then a row of numbers for each."
            )
    matrix = []
    for (line, _), row in zip(lines[1:], rows, strict=True):
        with located(path, line):
            matrix.append([parse_number(cell.strip(), "An entry") for cell in row])
    order = [names.index(name) for name in start.names]
    return np.array(matrix)[np.ix_(order, order)]


def _draws_of(folder: Path, start: Interaction) -> Floats:
    """All the draws of all the samplers of a run."""
    paths = sorted(folder.glob("posterior_*.nc"))
    if not paths:
        raise InputError(
            f"prior.run names {folder}, which has no posterior. Sample that run first."
        )
    theirs = read_interaction(folder / "model" / "interaction.csv")
    if (theirs.space, theirs.scaling) != (start.space, start.scaling):
        raise InputError(f"The run in {folder} has another space or mass scaling than this model.")
    draws = [np.asarray(read_draws(path)["posterior/parameters"]) for path in paths]
    return np.vstack([each.reshape(-1, len(start.values)) for each in draws])

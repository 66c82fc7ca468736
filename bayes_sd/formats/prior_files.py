"""The `[prior]` section of a model file, with the files that it names."""

import csv
import io
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import SCALING_OPTION, read_interaction
from bayes_sd.formats.model_schema import PriorSection
from bayes_sd.formats.model_settings import read_settings, read_start
from bayes_sd.formats.orbits import SPACE_OPTION
from bayes_sd.formats.posterior_files import read_draws
from bayes_sd.formats.tables import read_matrix
from bayes_sd.formats.text import write_lines
from bayes_sd.likelihood.prior import Prior
from bayes_sd.shellmodel.interaction import Interaction

COVARIANCE_FILE = "covariance.csv"
_FORM_KEYS = {"isoscalar", "proton_neutron", "isospin_breaking"}


def read_prior(section: PriorSection, given: Interaction, find: Callable[[str], Path]) -> Prior:
    """`find` gives the path of a file that the section names."""
    own = section.model_dump(exclude={"kind", "centre", "covariance", "run", "interactions"})
    prior, start = Prior(), Prior(**own).parametrised(given)
    if section.run:
        prior = _prior_of_run(find(section.run), start)
    elif section.interactions:
        prior = Prior.from_interactions(start, (_read_whole(find(n)) for n in section.interactions))
    elif section.covariance:
        prior = Prior(covariance=np.array(read_matrix(find(section.covariance), start.names)))
    if isinstance(section.centre, str):
        prior = replace(prior, centre=_read_whole(find(section.centre)))
    elif section.centre:
        prior = replace(prior, centre=prior.centres(start) | section.centre)
    return replace(prior, **own)


def prior_section(prior: Prior, start: Interaction) -> dict[str, Any]:
    """The keys that give this prior again, beside the file that `write_covariance` writes."""
    combinations = prior.combinations
    if isinstance(combinations, Mapping):
        combinations = {name: _plain(weights) for name, weights in combinations.items()}
    elif combinations and not isinstance(combinations, str):
        combinations = list(combinations)
    keys = {
        "kind": "gaussian" if prior.is_gaussian else "flat",
        "width": prior.width,
        "widths": _plain(prior.widths),
        "centre": prior.centres(start),
        "covariance": prior.covariance is not None and COVARIANCE_FILE,
        "fixed": list(prior.fixed),
        "combinations": combinations,
        "free_combinations": prior.free_combinations,
        "isoscalar": prior.isoscalar,
        "proton_neutron": prior.proton_neutron,
        "isospin_breaking": {name: _plain(own) for name, own in prior.isospin_breaking.items()},
    }
    return {key: value for key, value in keys.items() if value}


def write_covariance(covariance: Floats, start: Interaction, path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([start.names, *np.asarray(covariance, float).tolist()])
    write_lines(path, text.getvalue().splitlines())


def _plain(values: Any) -> dict[str, float]:
    return {name: float(value) for name, value in values.items()}


def _read_whole(path: Path) -> Interaction:
    """The keys of `[interaction]` describe the start alone, so they are not lent to this file."""
    try:
        return read_interaction(path)
    except InputError as error:
        if not any(option in str(error) for option in (SCALING_OPTION, SPACE_OPTION)):
            raise
        raise InputError(
            f"{error} A file of [prior] must state its own space and mass scaling: "
            "`bayes-sd convert` takes those options, and writes such a file."
        ) from None


def _prior_of_run(folder: Path, start: Interaction) -> Prior:
    """From all the draws of all its samplers. Its centre has the part that the run held."""
    paths = sorted(folder.glob("posterior_*.nc"))
    if not paths:
        raise InputError(
            f"prior.run names {folder}, which has no posterior. Sample that run first."
        )
    if not (stored := folder / "model" / "model.toml").is_file():
        raise InputError(f"prior.run names {folder}, which has lost its model/model.toml.")
    settings = read_settings(stored)
    form = Prior(**settings.prior.model_dump(include=_FORM_KEYS))
    theirs = form.parametrised(read_start(stored, settings.interaction))
    if (theirs.space, theirs.scaling) != (start.space.whole, start.scaling):
        raise InputError(f"The run in {folder} has another space or mass scaling than this model.")
    if theirs.names != start.names:
        raise InputError(f"The run in {folder} has other parameters than this model's interaction.")
    draws = [np.asarray(read_draws(path)["posterior/parameters"]) for path in paths]
    prior = Prior.from_draws(theirs, np.vstack([d.reshape(-1, len(start.values)) for d in draws]))
    try:
        prior.centres(start)
    except InputError as error:
        raise InputError(f"prior.run names {folder}. {error}") from None
    return prior

"""The regions in which earlier versions of a level table were trained.

A user who edits a few rows then trains only the nuclei that changed.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoffs
from bayes_sd.likelihood.model import Model
from bayes_sd.shellmodel.eigen.energies import effort, solves_for
from bayes_sd.tasks import Runner, fingerprint
from bayes_sd.version import __version__


def known_regions(model: Model, cutoff: Cutoffs, runner: Runner) -> Iterator[tuple[Region, Floats]]:
    """Those that are mostly trained already, each with the draws that it was checked at."""
    costs = _costs(model)
    for key in _keys(model, cutoff):
        if (stored := runner.store.get(key)) is None:
            return
        if np.average(np.isin(list(costs), stored["groups"]), weights=list(costs.values())) > 0.5:
            centre = model.interaction.with_values(stored["centre"])
            yield Region(centre, stored["axes"]), stored["checks"]


def remember_region(model: Model, emulator: Emulator, checks: Floats, runner: Runner) -> None:
    key = next(key for key in _keys(model, emulator.cutoff) if runner.store.get(key) is None)
    region = {"centre": emulator.centre, "axes": emulator.region.axes}
    runner.store[key] = region | {"checks": checks, "groups": np.array(list(_costs(model)))}


def _costs(model: Model) -> dict[bytes, int]:
    """Of training each group of isobars, by a hash of what is wanted of it."""
    space, costs = model.interaction.space, {}
    for group in model.targets.groups:
        name = fingerprint(solves_for(model.interaction, group.states), group.links).encode()
        costs[name] = sum(effort(space, host) for host in group.hosts)
    return costs


def _keys(model: Model, cutoff: Cutoffs) -> Iterator[str]:
    parts, errors = model.fingerprints, model.likelihood.levels
    of_model = parts["interaction"], parts["prior"], errors.kind, list(errors.scales)
    # A region for the levels alone is not centred where strengths put the MAP.
    family = fingerprint(__version__, cutoff, bool(model.strengths), *of_model)
    return (f"region-{family}-{number}" for number in itertools.count())

"""The regions in which earlier versions of a level table were trained.

A user who edits a few rows then trains only the nuclei that changed.
"""

import itertools
from collections.abc import Iterator

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import share_trained
from bayes_sd.emulator.region import Region
from bayes_sd.likelihood.model import Model
from bayes_sd.tasks import Runner, fingerprint


def known_regions(model: Model, runner: Runner) -> Iterator[tuple[Region, Floats]]:
    """Those that are mostly trained already, each with the draws that it was checked at."""
    for key in _keys(model):
        if (stored := runner.store.get(key)) is None:
            return
        region = Region(model.interaction.with_values(stored["centre"]), stored["axes"])
        if share_trained(region, model.targets, runner) > 0.5:
            yield region, stored["checks"]


def remember_region(model: Model, region: Region, checks: Floats, runner: Runner) -> None:
    key = next(key for key in _keys(model) if runner.store.get(key) is None)
    runner.store[key] = {"centre": region.centre.values, "axes": region.axes, "checks": checks}


def _keys(model: Model) -> Iterator[str]:
    parts, errors = model.fingerprints, model.likelihood.levels
    family = fingerprint(parts["interaction"], parts["prior"], errors.kind, list(errors.scales))
    return (f"region-{family}-{number}" for number in itertools.count())

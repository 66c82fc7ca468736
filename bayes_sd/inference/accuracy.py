"""Holding the emulator of a fit to the accuracy that its likelihood needs."""

from dataclasses import replace
from functools import cache

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import CHECKING, Accuracy, build, grow_until_accurate, is_large
from bayes_sd.emulator.emulator import MAX_DISTANCE, Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.too_wide import too_wide
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.shellmodel.eigen.energies import effort
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.tasks import Runner

REQUIRED = Accuracy(rms_error=1e-3, max_error=20e-3, log_likelihood_spread=0.3)
_CHECKED_PERCENTILES = np.repeat([97, 90, 82, 72, 52, 25], [1, 1, 1, 2, 3, 4])
"""Of the draws' distances. Errors grow so fast with distance that near draws say little. So each of
these stands for a share of the draws, from the far side of that share, and is solved once."""
_SETS = 4
CANDIDATES = 200
"""Typical draws, among which those to check are chosen."""
_RMS_IF_LARGE = 2e-3
"""MeV, for a fit with a nucleus that `is_large`."""
_RMS_AIM, _MENDED_SHARE = 0.85, 0.7
"""Growth aims at this share of the allowed rms, and removes about this share of a squared error."""
MAX_GROWTH = 5
MARGIN = 1.1
"""Regions are this much wider than Laplace, since the real posterior has heavier tails."""


def check_draws(emulator: Emulator, draws: Floats) -> Floats:
    """Those to check it at, among typical draws of λ, with the shape (sets, draws, parameters).
    Within a set, each is repeated by its weight."""
    order = np.argsort(emulator.distance(draws), kind="stable")
    ranks = _CHECKED_PERCENTILES * len(draws) // 100 - np.arange(_SETS)[:, None]
    return draws[order[np.maximum(ranks, 0)]]


def check(
    fit: Fit, emulator: Emulator, checks: Floats, runner: Runner, max_growth: int = MAX_GROWTH
) -> tuple[Emulator, Accuracy]:
    """Grow the worst nuclei until the error at a set of `checks` is in bounds.

    The draws that chose a growth flatter it, so a grown emulator has to pass the next set too,
    while there is one.
    """
    for draws in checks:
        grown, accuracy = _grown_for(fit, emulator, draws, runner, max_growth)
        if grown is emulator:
            break
        emulator = grown
    return emulator, accuracy


def _grown_for(
    fit: Fit, emulator: Emulator, checks: Floats, runner: Runner, max_growth: int
) -> tuple[Emulator, Accuracy]:
    targets, levels = emulator.targets, len(fit.model.table)
    distinct, which, counts = np.unique(checks, axis=0, return_inverse=True, return_counts=True)
    # The solves start from the last draw, which is the nearest, and so need none at the centre.
    nearest = emulator.region.centre.with_values(checks[-1])
    exact = exact_outputs(nearest, targets, distinct, runner, CHECKING)[which.ravel()]
    # Repeated draws would understate a variance by this factor.
    shrinkage = (1 - np.sum((counts / len(checks)) ** 2)) / (1 - 1 / len(checks))

    has_large = any(is_large(targets.space, host) for host in targets.hosts)
    required = replace(REQUIRED, rms_error=_RMS_IF_LARGE) if has_large else REQUIRED

    def measure(emulated: Floats) -> Accuracy:
        found = Accuracy.measure(emulated, exact, levels, fit.log_likelihood)
        spread = found.log_likelihood_spread / max(float(shrinkage), 1e-6) ** 0.5
        return replace(found, log_likelihood_spread=spread)

    at_checks = cache(lambda emulator: emulator.outputs(checks))

    def too_coarse(emulator: Emulator) -> set[Nucleus]:
        emulated = at_checks(emulator)
        if (accuracy := measure(emulated)).meets(required):
            return set()
        owners = {host: np.array([h == host for h in targets.hosts]) for host in set(targets.hosts)}
        alone = {h: measure(np.where(own, emulated, exact)) for h, own in owners.items()}
        # Each limit is mended by the nuclei that break it, since growing one is a new training.
        if accuracy.rms_error > required.rms_error:
            shares = {h: max(own[:levels].mean(), 1 / levels) for h, own in owners.items()}
            errors = {h: a.rms_error / np.sqrt(shares[h]) for h, a in alone.items()}
            enough = required.rms_error / 2
            # Often a few cheap nuclei hold most of the error, and the others can stay as they are.
            rest = accuracy.rms_error**2
            gains = {h: a.rms_error**2 / effort(targets.space, h) for h, a in alone.items()}
            growing = [h for h in errors if emulator.growth.get(h, 0) < max_growth]
            for host in sorted(growing, key=gains.__getitem__, reverse=True):
                if rest < (_RMS_AIM * required.rms_error) ** 2:
                    del errors[host]
                rest -= _MENDED_SHARE * alone[host].rms_error ** 2
        elif accuracy.max_error > required.max_error:
            return {host for host, own in alone.items() if own.max_error > required.max_error}
        else:
            errors, enough = {h: a.log_likelihood_spread for h, a in alone.items()}, np.inf
        return {host for host in errors if errors[host] >= min(enough, max(errors.values()) / 2)}

    emulator, failed = grow_until_accurate(emulator, too_coarse, max_growth, runner)
    accuracy = measure(at_checks(emulator))
    if failed:
        symptom = (
            f"The posterior is too wide to emulate. At worst, the largest basis is off by "
            f"{1e3 * accuracy.max_error:.0f} keV, and its rms is {1e3 * accuracy.rms_error:.1f}."
        )
        raise too_wide(fit.mode, fit.model, symptom)
    return emulator, accuracy


def check_at(
    fit: Fit, emulator: Emulator, draws: Floats, runner: Runner
) -> tuple[Emulator, Accuracy]:
    """`check`, at some of those typical draws of λ that lie in its region."""
    inside = draws[emulator.distance(draws) <= MAX_DISTANCE]
    return check(fit, emulator, check_draws(emulator, inside), runner)


def train_around(fit: Fit, laplace: Laplace, runner: Runner) -> Emulator:
    """A checked emulator for another Gaussian, such as `fit.start`."""
    region = Region(fit.model.interaction.with_values(laplace.mean), MARGIN * laplace.axes)
    emulator = build(region, fit.model.targets, runner)
    draws = fit.split(laplace.draw(CANDIDATES, np.random.default_rng(0)))[0]
    return check_at(fit, emulator, draws, runner)[0]


def retrain(
    fit: Fit, old: Emulator, parameters: Floats, runner: Runner
) -> tuple[Emulator, Accuracy]:
    """A checked emulator, about the mean of these draws, for both them and the old region."""
    region = Region(old.region.centre.with_values(parameters.mean(axis=0)), old.region.axes)
    emulator = build(region.widened(parameters), fit.model.targets, runner, old.growth)
    return check_at(fit, emulator, parameters, runner)

"""Left-out predictions of a fit that has Student-t errors or strengths, and so no closed form.

The outputs stay linearised at the MAP. Without the rows that are left out, the unknowns move by one
Newton step, λ is refitted, and its Gaussian is drawn from. Where those rows are a large share of
the data, the unknowns are fitted afresh. Strengths always leave with all their isobars, since
mirrors would give each other away.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.calibration import regression
from bayes_sd.calibration.amplitudes import amplitude_rows
from bayes_sd.calibration.coverage import NOMINAL, Trials
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.levels import LevelTable

_LEVEL_DRAWS = 1000
_SIMULATIONS = 200
_LARGE_SHARE = 0.2
"""Of the levels, or of one operator's strengths."""
_WIDEST = 100.0
"""MeV. The σ that stands for a direction that none of the remaining data constrain."""


class Scores(NamedTuple):
    """Each nucleus's left-out log density, and the shares in the 68% and 95% intervals."""

    scores: Floats
    p68: float
    p95: float


def score_levels(mode: Linearised, laplace: Laplace) -> Scores:
    table, rng = mode.errors.table, np.random.default_rng(0)
    scores, probabilities = [], []
    for k, nucleus in enumerate(table.nuclei):
        out = table.nucleus_index == k
        outputs, values = _refit(mode, laplace, out, nucleus.mass, _LEVEL_DRAWS, rng)
        own, energies = mode.errors.subset(out), outputs[:, : len(table)][:, out]
        scales = values[:, : len(own.scales)]
        scores.append(logsumexp(own.log_density(energies, scales)) - np.log(_LEVEL_DRAWS))
        simulated = [own.simulate(energies[d], scales[d], rng) for d in range(_SIMULATIONS)]
        probabilities += list(np.mean(simulated < own.table.energies[own.is_observed], axis=0))
    inside = np.abs(2 * np.array(probabilities) - 1)[:, None] < NOMINAL
    return Scores(np.array(scores), *inside.mean(axis=0).tolist())


def strength_trials(mode: Linearised, laplace: Laplace) -> Trials:
    """In the order of the fit's strengths, as √B or moments. A mass's levels leave too."""
    strengths, table, rng = mode.likelihood.strengths, mode.errors.table, np.random.default_rng(0)
    assert strengths is not None
    masses = np.array([row.initial.nucleus.mass for row in strengths.rows])
    parts, order = [], []
    for mass in np.unique(masses).tolist():
        out = np.array([state.nucleus.mass == mass for state in table.states])
        outputs, values = _refit(mode, laplace, out, mass, regression.DRAWS, rng)
        by_output = outputs[:, len(table) :].T
        for name, unknowns in strengths.by_operator(values[:, len(mode.errors.scales) :]).items():
            own = [
                k
                for k in np.flatnonzero(masses == mass).tolist()
                if strengths.rows[k].operator == name
            ]
            if own:
                stacked = np.array([by_output[strengths.row_of_output == k] for k in own])
                named = dict(zip(unknowns, stacked.transpose(1, 0, 2), strict=False))
                parts.append(
                    regression.judge(
                        amplitude_rows([strengths.rows[k] for k in own], named), unknowns, rng
                    )
                )
                order += own
    factors = np.array([row.unit_factor for row in strengths.rows])
    return regression.in_units(Trials.joined(parts)[np.argsort(order)], factors)


def _refit(
    mode: Linearised,
    laplace: Laplace,
    out: Booleans,
    mass: int,
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Draws of all outputs and unknowns, without these levels and the strengths of this mass."""
    strengths, layout = mode.likelihood.strengths, mode.layout
    rows = strengths.rows if strengths else ()
    leaves = np.array([row.initial.nucleus.mass == mass for row in rows], bool)
    operators = np.array([row.operator for row in rows])
    others = _without(mode, out, leaves)
    shares = [out.mean(), *(leaves[operators == name].mean() for name in set(operators))]
    if max(shares) > _LARGE_SHARE:
        laplace = with_scales(others, "inferred").laplace()
        centre = laplace.unknown_mean
    else:
        slope = others.log_marginal(laplace.unknown_mean)[1]
        centre = laplace.unknown_mean + laplace.unknown_covariance @ slope
    step = others.step(layout.to_values(centre))
    changes = step.change + rng.standard_normal((count, len(step.hessian))) @ others.axes(step).T
    unknowns = centre + rng.standard_normal((count, len(centre))) @ laplace.unknown_axes.T
    return mode.outputs + changes @ mode.slopes.T, layout.to_values(unknowns)


def _without(mode: Linearised, levels: Booleans, strengths: Booleans) -> Linearised:
    if levels.all():
        # A table cannot be empty, so its levels stay, with errors that take all their weight.
        vague = (replace(level, error=100 * _WIDEST) for level in mode.errors.table.levels)
        errors = replace(mode.errors, table=LevelTable(tuple(vague)))
        mode, levels = replace(mode, likelihood=replace(mode.likelihood, levels=errors)), ~levels
    precision = mode.prior.precision + np.eye(len(mode.parameters)) / _WIDEST**2
    return replace(mode.subset(~levels, ~strengths), prior=replace(mode.prior, precision=precision))

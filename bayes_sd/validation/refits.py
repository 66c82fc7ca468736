"""Left-out predictions of a fit that has Student-t errors or strengths, and so no closed form.

The outputs stay linearised at the MAP. Without the rows that are left out, the unknowns move by one
Newton step, λ is refitted, and its Gaussian is drawn from. Strengths always leave with all their
isobars, since mirrors would give each other away.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.calibration import regression
from bayes_sd.calibration.amplitudes import amplitude_rows
from bayes_sd.calibration.coverage import NOMINAL, Trials
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised

_LEVEL_DRAWS = 1000
_SIMULATIONS = 200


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
    rows = np.array(
        [row.initial.nucleus.mass != mass for row in (strengths.rows if strengths else ())]
    )
    others = mode.subset(~out, rows)
    centre = (
        laplace.unknown_mean
        + laplace.unknown_covariance @ others.log_marginal(laplace.unknown_mean)[1]
    )
    step = others.step(layout.to_values(centre))
    changes = step.change + rng.standard_normal((count, len(step.hessian))) @ others.axes(step).T
    unknowns = centre + rng.standard_normal((count, len(centre))) @ laplace.unknown_axes.T
    return mode.outputs + changes @ mode.slopes.T, layout.to_values(unknowns)

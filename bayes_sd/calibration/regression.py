"""Heavy-tailed predictions of single measurements, and their test on groups that are left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.special import stdtr

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred, Unknowns, Values, with_gradient

DEGREES_OF_FREEDOM = 4
"""ν of every Student-t error."""
_PEAK = float(stats.t.pdf(0, DEGREES_OF_FREEDOM))
DRAWS = 200
_NOISE_DRAWS = 25


@dataclass(frozen=True, eq=False)
class Rows:
    """Measurements y ± error, each modelled as centre + scale × t_ν. Arrays have shape (rows,).

    Attributes:
        is_signed: where it is false, y is the magnitude of that.
        predict: the centre and the scale at given values of the unknowns, with shapes that
            broadcast to (rows, draws).
    """

    names: Sequence[str]
    groups: Integers
    measured: Floats
    errors: Floats
    is_signed: Booleans
    predict: Callable[[Values], tuple[Floats, Floats]]


def infer(form: Unknowns, rows: Rows) -> Inferred:
    named = form.prior.named
    return form.infer(with_gradient(lambda point: float(log_densities(rows, named(point)).sum())))


def leave_out(form: Unknowns, rows: Rows, whole: Inferred) -> Trials:
    """Predict each group of rows, with all the unknowns inferred from the other groups."""
    rng, columns = np.random.default_rng(0), np.zeros((5, len(rows.names)))
    for group in np.unique(rows.groups):
        out = rows.groups == group

        def log_likelihood(point: Floats, kept: Booleans = ~out) -> float:
            return float(log_densities(rows, whole.named(point))[kept].sum())

        others = form.infer_again(with_gradient(log_likelihood), whole)
        columns[:, out] = _judge(rows, others.draw(DRAWS, rng), out, rng)
    return Trials(np.array(rows.names), rows.groups, rows.measured, rows.errors, *columns)


def in_units(trials: Trials, factors: Floats) -> Trials:
    """With each row's quantity multiplied by a positive factor."""
    scaled = {
        k: getattr(trials, k) * factors for k in ("measured", "error", "p16", "median", "p84")
    }
    return replace(trials, score=trials.score - np.log(factors), **scaled)


def _pulls(rows: Rows, values: Values) -> tuple[Floats, Floats, Floats]:
    """Of y and of −y, and the scale with the measurement's error added in quadrature."""
    centre, scale = rows.predict(values)
    scale, y = np.sqrt(scale**2 + rows.errors[:, None] ** 2), rows.measured[:, None]
    return (y - centre) / scale, (-y - centre) / scale, scale


def log_densities(rows: Rows, values: Values) -> Floats:
    """The log density of each measurement, averaged over the draws."""

    def student(pull: Floats) -> Floats:
        return _PEAK * (1 + pull**2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2)

    direct, opposite, scale = _pulls(rows, values)
    density = (student(direct) + ~rows.is_signed[:, None] * student(opposite)) / scale
    return np.log(density.mean(axis=1))


def _judge(rows: Rows, values: Values, chosen: Booleans, rng: np.random.Generator) -> Floats:
    """The last five fields of `Trials`."""
    direct, opposite = (stdtr(DEGREES_OF_FREEDOM, p[chosen]) for p in _pulls(rows, values)[:2])
    is_magnitude = ~rows.is_signed[chosen, None]
    centre, scale = (part[chosen] for part in np.broadcast_arrays(*rows.predict(values)))
    draws = centre + scale * rng.standard_t(DEGREES_OF_FREEDOM, (_NOISE_DRAWS, *centre.shape))
    band = np.percentile(np.where(is_magnitude, np.abs(draws), draws), [16, 50, 84], axis=(0, 2))
    probability = (direct - is_magnitude * opposite).mean(axis=1)
    return np.vstack([band, probability, log_densities(rows, values)[chosen]])

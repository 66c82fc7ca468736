"""Heavy-tailed predictions of single measurements, and their test on groups that are left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.likelihood.student import information, log_student
from bayes_sd.numerics import WithGradient, differences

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
    return form.infer(_log_likelihood(form, rows, np.ones(len(rows.names), bool)))


def leave_out(form: Unknowns, rows: Rows, whole: Inferred) -> Trials:
    """Predict each group of rows, with all the unknowns inferred from the other groups."""
    rng, parts, order = np.random.default_rng(0), [], []
    for group in np.unique(rows.groups):
        out = rows.groups == group
        others = form.infer_again(_log_likelihood(form, rows, ~out), whole)
        parts.append(judge(rows, others.draw(DRAWS, rng), rng, out))
        order += np.flatnonzero(out).tolist()
    return Trials.joined(parts)[np.argsort(order)]


def judge(
    rows: Rows, draws: Values, rng: np.random.Generator, chosen: Booleans | None = None
) -> Trials:
    """The rows, or the `chosen` ones, beside their predictions over draws of the unknowns."""
    own = np.arange(len(rows.names)) if chosen is None else np.flatnonzero(chosen)
    direct, opposite = (stdtr(DEGREES_OF_FREEDOM, pull[own]) for pull in _pulls(rows, draws)[:2])
    is_magnitude = ~rows.is_signed[own, None]
    centre, scale = (part[own] for part in np.broadcast_arrays(*rows.predict(draws)))
    simulated = centre + scale * rng.standard_t(DEGREES_OF_FREEDOM, (_NOISE_DRAWS, *centre.shape))
    band = np.percentile(
        np.where(is_magnitude, np.abs(simulated), simulated), [16, 50, 84], axis=(0, 2)
    )
    names, groups = np.array(rows.names)[own], rows.groups[own]
    probability = (direct - is_magnitude * opposite).mean(axis=1)
    low, median, high = band
    measured, errors, densities = (
        rows.measured[own],
        rows.errors[own],
        log_densities(rows, draws)[own],
    )
    return Trials(names, groups, measured, errors, low, median, high, probability, densities)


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
    return _log_densities(rows, *_pulls(rows, values))


def _log_densities(rows: Rows, direct: Floats, opposite: Floats, scale: Floats) -> Floats:
    first, second = (np.exp(log_student(pull, DEGREES_OF_FREEDOM)) for pull in (direct, opposite))
    return np.log(np.mean((first + ~rows.is_signed[:, None] * second) / scale, axis=1))


def _log_likelihood(form: Unknowns, rows: Rows, kept: Booleans) -> WithGradient:
    """Of the kept rows, less half the log determinant of the coefficients' Hessian.

    That term integrates the coefficients out of the scales' peak. Without it they would fit a few
    precise rows exactly, and the scales would collapse.
    """
    prior, count = form.prior, len(form.coefficients)
    slopes = differences(lambda point: rows.predict(prior.named(point))[0][kept, 0], prior.mean)[
        :count
    ]
    of_prior = np.linalg.inv(prior.covariance[:count, :count])

    def value(point: Floats) -> float:
        pulls = _pulls(rows, prior.named(point))
        weights = information(DEGREES_OF_FREEDOM) / pulls[2][kept, 0] ** 2
        volume = np.linalg.slogdet(slopes * weights @ slopes.T + of_prior)[1]
        return float(_log_densities(rows, *pulls)[kept].sum() - volume / 2)

    return lambda point: (value(point), differences(value, point))

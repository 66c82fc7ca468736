"""The calibration of strengths and moments. It has the equation of `likelihood/strengths.py`, with

    s² = floor² + (share M_rms)² + (sensitivity σ_M)².

M_rms and σ_M are the rms and the standard deviation of |M| over the posterior of λ: an amplitude
that a small change of the interaction moves is also one that nature moves.

σ_M belongs to one posterior. The *portable* form, which other runs borrow, does without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import ndtri

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.calibration.regression import Rows
from bayes_sd.likelihood.strengths import CONSTANT_PRIORS, SCALE_PRIORS
from bayes_sd.quantities.measured import MeasuredAmplitude
from bayes_sd.shellmodel.nucleus import State

AMPLITUDE_FORMS = {
    name: Unknowns(constants, SCALE_PRIORS[name] | {"sensitivity": 1.0})
    for name, constants in CONSTANT_PRIORS.items()
}
_FEWEST_PAIRS = 10
_OTHER_CHARGES = {"e_p": (1.5, 0.3), "e_n": (0.8, 0.3)}
"""A judgement, and no calibration: other shells use e_p of 1.1 to 1.9, and e_n of 0.45 to 1.2."""
_OTHER_QUENCHING = 0.15
"""Likewise, the σ of the factor on the free spin operators, for which they use 0.6 to 1."""
_SPIN_CONSTANTS = ("gs_p", "gs_n", "quenching")


@dataclass(frozen=True, eq=False)
class OperatorCalibration:
    """The constants and the scales of one operator. `source` says whose they are, if borrowed.

    The errors of mirror and analogue transitions have the correlation `mirror_correlation`. Where
    the fit sampled the unknowns, `sampled` has them for each draw of λ.
    """

    unknowns: Inferred
    mirror_correlation: float
    source: str | None = None
    sampled: Values | None = None

    @classmethod
    def from_draws(cls, operator: str, sampled: Values, mirror_correlation: float) -> Self:
        constants, scales = tuple(CONSTANT_PRIORS[operator]), tuple(SCALE_PRIORS[operator])
        points = np.array([*(sampled[k] for k in constants), *(np.log(sampled[k]) for k in scales)])
        # Counted from the first draw, a fixed constant has no spread from rounding.
        unknowns = Inferred(constants, scales, points.mean(axis=1), np.cov(points - points[:, :1]))
        return cls(unknowns, mirror_correlation, sampled=sampled)

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return self.sampled or self.unknowns.draw(count, rng)


def in_another_shell(own: OperatorCalibration) -> OperatorCalibration:
    """The sd shell's calibration, with constants that span those in use elsewhere.

    The charges are centred on their range: so wide a Gaussian about the sd shell's e_n would often
    be negative. One factor quenches both spin g factors.
    """
    known, names = own.unknowns, own.unknowns.coefficients + own.unknowns.scales
    free = {k: centre for each in CONSTANT_PRIORS.values() for k, (centre, _) in each.items()}
    spin = _OTHER_QUENCHING * np.array([free[k] if k in _SPIN_CONSTANTS else 0 for k in names])
    mean, widths = np.array(
        [_OTHER_CHARGES.get(k, (value, 0)) for k, value in zip(names, known.mean, strict=True)]
    ).T
    covariance = known.covariance + np.diag(widths**2) + np.outer(spin, spin)
    return replace(own, unknowns=replace(known, mean=mean, covariance=covariance))


def error_scale(values: Values, amplitudes: Floats, is_moment: Booleans | bool) -> Floats:
    """s, from draws of M along the last axis. A scale that the form lacks is 0."""
    magnitudes = np.abs(amplitudes)
    share = is_moment * values.get("moment_share", 0) + np.logical_not(is_moment) * values["share"]
    return np.sqrt(
        values["floor"] ** 2
        + share**2 * np.mean(magnitudes**2, axis=-1, keepdims=True)
        + values.get("sensitivity", 0) ** 2 * magnitudes.var(axis=-1, keepdims=True)
    )


def amplitude_rows(measured: Sequence[MeasuredAmplitude], parts: Mapping[str, Floats]) -> Rows:
    """The measurements of one operator, with the m_k by constant, each of shape (rows, draws).

    Isobars are left out together, since mirror rows would give each other away.
    """
    is_moment = np.array([[row.is_moment] for row in measured])

    def predict(values: Values) -> tuple[Floats, Floats]:
        amplitudes = np.asarray(sum(values.get(name, 0) * part for name, part in parts.items()))
        return amplitudes, error_scale(values, amplitudes, is_moment)

    return Rows(
        [row.name for row in measured],
        np.array([row.initial.nucleus.mass for row in measured]),
        np.array([row.value for row in measured]),
        np.array([row.error for row in measured]),
        np.array([row.is_signed for row in measured]),
        predict,
    )


def mirror_correlation(measured: Sequence[MeasuredAmplitude], trials: Trials) -> float:
    """Of the left-out misses in magnitude of rows that join the same two isospin multiplets.

    With too few such pairs it is 0, which overstates the error of their ratio.
    """
    misses = ndtri(np.clip(trials.probability, 1e-4, 1 - 1e-4)) * np.copysign(1, trials.measured)
    twins: dict[frozenset[State], list[float]] = {}
    for row, miss in zip(measured, misses.tolist(), strict=True):
        twins.setdefault(frozenset((row.initial.hosted, row.final.hosted)), []).append(miss)
    pairs = np.array([pair for own in twins.values() for pair in combinations(own, 2)])
    if len(pairs) < _FEWEST_PAIRS:
        return 0.0
    return max(float(np.mean(pairs[:, 0] * pairs[:, 1]) / np.mean(pairs**2)), 0.0)

"""The calibration of strengths and moments, through the reduced matrix element M = ⟨f‖O‖i⟩:

    M_nature = Σ_k c_k m_k(λ) + s t₄,    s² = floor² + (share M_rms)² + (sensitivity σ_M)².

The c_k are the operator's constants, and m_k the matrix elements of its parts. t₄ is a Student-t
variable. M_rms and σ_M are the rms and the standard deviation of |M| over the posterior of λ: an
amplitude that a small change of the interaction moves is also one that nature moves. Moments have
a share of their own. M leaves out the overall factors b² of E2 and g_A of Gamow-Teller decay.

σ_M belongs to one posterior. The *portable* form, which other runs borrow, does without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.calibration.regression import Rows
from bayes_sd.shellmodel.nucleus import State

_SHARES = {"share": 0.1, "moment_share": 0.1, "sensitivity": 1.0}
AMPLITUDE_FORMS = {
    "E2": Unknowns({"e_p": (1.5, 0.5), "e_n": (0.5, 0.5)}, {"floor": 0.3} | _SHARES),
    "M1": Unknowns(
        {
            "gl_p": (1.0, 0.3),
            "gl_n": (0.0, 0.3),
            "gs_p": (5.586, 1.0),
            "gs_n": (-3.826, 1.0),
            "gt_p": (0.0, 0.5),
            "gt_n": (0.0, 0.5),
        },
        {"floor": 0.1} | _SHARES,
    ),
    "GT": Unknowns(
        {"quenching": (1.0, 0.3), "delta_l": (0.0, 0.1), "delta_t": (0.0, 0.1)},
        {"floor": 0.1} | _SHARES,
    ).without("moment_share"),
}
KINDS = {
    ("E2", False): "B(E2)",
    ("E2", True): "Q",
    ("M1", False): "B(M1)",
    ("M1", True): "mu",
    ("GT", False): "B(GT)",
}
"""By operator, and whether it is a moment."""
_FEWEST_PAIRS = 10


@dataclass(frozen=True)
class MeasuredAmplitude:
    """M ± error, of a row of a table of strengths. Unless it `is_signed`, it is a magnitude.

    M times `unit_factor` is the moment, or √B in e fm², μ_N or, with g_A = 1, no unit.
    """

    name: str
    operator: str
    initial: State
    final: State
    value: float
    error: float
    is_signed: bool
    unit_factor: float

    @property
    def kind(self) -> str:
        return KINDS[self.operator, self.initial == self.final]


@dataclass(frozen=True, eq=False)
class OperatorCalibration:
    """The constants and the scales of one operator. `source` says whose they are, if borrowed.

    The errors of mirror and analogue transitions have the correlation `mirror_correlation`.
    """

    unknowns: Inferred
    mirror_correlation: float
    source: str | None = None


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
    is_moment = np.array([[row.initial == row.final] for row in measured])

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

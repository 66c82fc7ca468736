"""A table of strengths and moments, calibrated operator by operator and tested on left-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.calibration import regression
from bayes_sd.calibration.amplitudes import (
    AMPLITUDE_FORMS,
    OperatorCalibration,
    amplitude_rows,
    mirror_correlation,
)
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Unknowns
from bayes_sd.quantities.measured import KINDS, MeasuredAmplitude

_FEWEST_TRANSITIONS, _ROWS_PER_CONSTANT = 10, 5
_FAR_OFF = 0.01
PORTABLE_FORMS = {name: form.without("sensitivity") for name, form in AMPLITUDE_FORMS.items()}


def shortfalls(measured: Sequence[MeasuredAmplitude]) -> dict[str, str]:
    """For each operator that has some rows, but too few to beat a borrowed calibration, why."""
    found = {}
    for name in dict.fromkeys(row.operator for row in measured):
        own = [row for row in measured if row.operator == name]
        needed = max(
            _ROWS_PER_CONSTANT * len(AMPLITUDE_FORMS[name].coefficients), _FEWEST_TRANSITIONS
        )
        transitions = sum(not row.is_moment for row in own)
        if len(own) < needed or transitions < _FEWEST_TRANSITIONS:
            found[name] = (
                f"{name} needs {needed} rows, {_FEWEST_TRANSITIONS} of them transitions, and has "
                f"{len(own)} and {transitions}."
            )
    return found


@dataclass(frozen=True, eq=False)
class StrengthCalibration:
    """`trials` has the rows of `measured`, as √B or as moments."""

    measured: Sequence[MeasuredAmplitude]
    operators: Mapping[str, OperatorCalibration]
    trials: Trials

    @classmethod
    def infer(
        cls,
        measured: Sequence[MeasuredAmplitude],
        parts: Sequence[Mapping[str, Floats]],
        forms: Mapping[str, Unknowns] = AMPLITUDE_FORMS,
    ) -> Self:
        """`parts` has each row's m_k by constant, over `regression.DRAWS` draws of λ."""
        unknowns, left_out, order = {}, [], []
        for name in dict.fromkeys(row.operator for row in measured):
            own = [k for k, row in enumerate(measured) if row.operator == name]
            stacked = {key: np.array([parts[k][key] for k in own]) for key in parts[own[0]]}
            rows = amplitude_rows([measured[k] for k in own], stacked)
            unknowns[name] = regression.infer(forms[name], rows)
            left_out.append(regression.leave_out(forms[name], rows, unknowns[name]))
            order += own
        trials = Trials.joined(left_out)[np.argsort(order)]
        correlation = mirror_correlation(measured, trials)
        return cls(
            measured,
            {name: OperatorCalibration(own, correlation) for name, own in unknowns.items()},
            regression.in_units(trials, np.array([row.unit_factor for row in measured])),
        )

    @property
    def by_kind(self) -> dict[str, Trials]:
        kinds = np.array([row.kind for row in self.measured])
        return {kind: self.trials[kinds == kind] for kind in KINDS.values() if kind in kinds}

    @property
    def subsets(self) -> dict[str, Trials]:
        """Each kind, and its halves by predicted size. Halves by measured size would be biased."""
        subsets = {}
        for kind, trials in self.by_kind.items():
            is_strong = np.abs(trials.median) > np.median(np.abs(trials.median))
            subsets[kind] = trials
            if is_strong.any():
                subsets[f"{kind}, weaker half"] = trials[~is_strong]
                subsets[f"{kind}, stronger half"] = trials[is_strong]
        return subsets

    @property
    def far_off(self) -> Integers:
        """The rows outside their left-out 99% interval, furthest first."""
        tails = 1 - np.abs(2 * self.trials.probability - 1)
        return np.argsort(tails)[: np.count_nonzero(tails < _FAR_OFF)]

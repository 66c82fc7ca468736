"""What a refit with one more row would learn, with the model linearised and its error scales held.

A level enters the fit and the calibration of energies, each with its own theory error. A strength
enters the fit if its operator is fitted, and otherwise only the calibration of the constants.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import error_scale
from bayes_sd.calibration.bundle import Calibration
from bayes_sd.calibration.drift import Levels
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Values
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.likelihood.student import folded_student
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.observables.amplitudes import amplitudes_of
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.results.calibrating import fitted_operators
from bayes_sd.results.planning.candidates import NewLevel, NewStrength
from bayes_sd.results.planning.dependence import Regression
from bayes_sd.results.result import Draws, Result
from bayes_sd.results.shipped import shifts_in_rows
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

_OUTCOMES = stdtrit(DEGREES_OF_FREEDOM, np.linspace(0, 1, 801)[1::2])
"""Equally likely values of a strength's error, in units of its scale."""


class Lesson(NamedTuple):
    """What one measurement teaches.

    Attributes:
        expected: roughly what it will find: MeV, or the strength's own unit.
        information: what it adds to the precision matrix of `Learner.inputs`.
        of_energies: what it takes from the covariance of the observable's levels, in MeV².
    """

    expected: float
    information: Floats
    of_energies: Floats


@dataclass(frozen=True, eq=False)
class Learner:
    """A result, with `draws` of λ and a `calibration` whose unknowns are `sampled` beside them."""

    result: Result
    draws: Draws
    calibration: Calibration
    runner: Runner

    @cached_property
    def inputs(self) -> Floats:
        """The principal components and then the constants that vary, each in units of its σ."""
        laplace = self.result.fit.laplace
        constants = [
            self._unknowns(operator)[name]
            for operator, own in self.calibration.operators.items()
            for name in own.unknowns.coefficients
        ]
        components = laplace.project(self.draws.parameters) / laplace.sigmas
        return np.column_stack([components, *(c / c.std() for c in constants if np.ptp(c))])

    def of_levels(self, new: Sequence[NewLevel], error: float, targets: Levels) -> Iterator[Lesson]:
        """For an experimental `error` in MeV. `targets` are the observable's levels."""
        if not new:
            return
        energies, table = self.calibration.energies, self.result.fit.mode.errors.table
        states = sorted(
            {state for level in new for state in (level.state, level.zero, level.ground)}
        )
        levels, at_map = energies.levels_of([state.hosted for state in states], self.runner)
        nature = dict(zip(states, (at_map + energies.predict(levels)[0]).tolist(), strict=True))
        found = {lv: nature[lv.state] - nature[lv.zero] * (not lv.is_mass) for lv in new}
        shifts = self._shifts(found)

        def refit(grown: LevelTable) -> tuple[Floats, Floats]:
            added = grown.states[len(table) :]
            own = np.array([states.index(state) for state in added], int)
            variances = [shifts.get(state, (0, 0))[1] for state in added]
            return self._refit(grown, at_map[own], levels.slopes[own], variances, targets)

        information, covariance = refit(table)
        for level, energy in found.items():
            more, less = refit(level.added_to(table, energy, error))
            expected = nature[level.state] - nature[level.ground] * (not level.is_mass)
            expected += shifts.get(level.state, (0, 0))[0]
            yield Lesson(expected, more - information, covariance - less)

    def of_strengths(self, new: Sequence[NewStrength], precision: float) -> Iterator[Lesson]:
        """For a relative experimental error. Their `of_energies` is empty."""
        if not new:
            return
        fit, fitted = self.result.fit, fitted_operators(self.result)
        table = [MeasuredStrength(strength.name, 1.0, 0.0) for strength in new]
        _, parts = amplitudes_of(table, fit.region, self.draws.parameters, self.runner)
        for strength, own in zip(new, parts, strict=True):
            element, is_moment = strength.element, len(strength.states) == 1
            unknowns = self._unknowns(element.operator.name)
            amplitudes = np.asarray(sum(unknowns[name] * part for name, part in own.items()))
            # A transition's sign is arbitrary in each draw, and is not measured.
            amplitudes = amplitudes if is_moment else np.abs(amplitudes)
            line, centre = Regression.from_draws(amplitudes, self.inputs), np.median(amplitudes)
            unlearnt = len(fit.laplace.sigmas) * (element.operator.name not in fitted)
            scatter, slopes = np.split(line.slopes, [unlearnt])
            scale = np.sqrt(
                np.median(error_scale(unknowns, amplitudes, is_moment)) ** 2
                + (precision * centre / (1 if is_moment else 2)) ** 2
                + line.rest
                + scatter @ scatter
            )
            # A magnitude says little of an amplitude that is small beside its error.
            outcomes, signed = centre + scale * _OUTCOMES, np.array(is_moment)
            scores = folded_student(outcomes, centre, scale, signed, DEGREES_OF_FREEDOM)[1]
            slopes = np.r_[0 * scatter, slopes]
            yield Lesson(
                float(element.from_amplitude(centre, strength.resolved, {})),
                np.mean(scores**2) * np.outer(slopes, slopes),
                np.zeros((0, 0)),
            )

    def _unknowns(self, operator: str) -> Values:
        sampled = self.calibration.operators[operator].sampled
        assert sampled is not None
        return sampled

    def _refit(
        self,
        table: LevelTable,
        at_map: Floats,
        slopes: Floats,
        shift_variances: Sequence[float],
        targets: Levels,
    ) -> tuple[Floats, Floats]:
        """The table's information on the inputs, and the covariance of the targets.

        The other arguments are of the rows that it has beyond the fit's.
        """
        fit, energies, mode = self.result.fit, self.calibration.energies, self.result.fit.mode
        grown = Linearised(
            Likelihood(replace(mode.errors, table=table)),
            mode.prior,
            mode.parameters,
            np.r_[mode.energies, at_map],
            np.vstack([mode.jacobian, slopes]),
        )
        axes = fit.laplace.axes @ np.eye(len(fit.laplace.sigmas), self.inputs.shape[1])
        information = axes.T @ grown.gauss_newton(grown.values) @ axes
        if not targets.hosts:
            return information, np.zeros((0, 0))
        variances = np.r_[energies.kriging.known_variance, shift_variances]
        calibrated = EnergyCalibration.from_mode(
            fit.model.interaction, grown, energies.scales, energies.form, (0 * variances, variances)
        )
        return information, calibrated.predict(targets)[1]

    def _shifts(self, energies: Mapping[NewLevel, float]) -> dict[State, list[float]]:
        """The Coulomb and continuum shift that a refit takes out of each row, and its variance."""
        zeros = dict.fromkeys(level.reference_row for level in energies)
        excited = (level.row(x, 0.0) for level, x in energies.items() if not level.is_mass)
        table = LevelTable((*zeros, *excited))
        found = shifts_in_rows(table, self.result.fit.region.centre)
        return dict(zip(table.states, np.transpose(found).tolist(), strict=True))

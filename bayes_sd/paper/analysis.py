"""The paper's quantities by its own method, and by MCMC on the same likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.inference.fit import Fit
from bayes_sd.laplace.approximation import Laplace, principal_components
from bayes_sd.laplace.linear import Linearised
from bayes_sd.observables import Constants, Prediction, propagate
from bayes_sd.paper.differences import finite_curvatures
from bayes_sd.tasks import Runner
from bayes_sd.validation.normality import NormalityTest, kolmogorov_smirnov, tail_sensitive

_AT_CENTRE = Cutoffs(*[Cutoff(window=1e-6, dropped=np.inf, lost=1e-4, residual=1e-2)] * 2)
"""Curvatures at the centre are of second order, so all responses can go into that term, and the
states above the levels need none."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one method makes of the fit. Arrays have shape (levels,) and are in MeV, unless stated.

    Attributes:
        eigenvalues: of the inverse covariance of λ, in 1/MeV², descending.
        residuals: experiment − model.
        errors: ΔE, the theory and experimental errors in quadrature (the paper's Eq. 6).
        sigmas: the spread of each level's model energy that the interaction alone gives.
    """

    eigenvalues: Floats
    residuals: Floats
    errors: Floats
    sigmas: Floats
    prediction: Prediction

    @classmethod
    def from_laplace(cls, fit: Fit, prediction: Prediction) -> Self:
        """About the starting interaction, with σ² the diagonal of J C Jᵀ (Eq. 21)."""
        start, linear = fit.start, fit.at_start
        sigmas = np.linalg.norm(linear.jacobian @ start.axes, axis=1)
        return cls(start.eigenvalues, linear.residuals, _errors(linear), sigmas, prediction)

    @classmethod
    def from_draws(
        cls, fit: Fit, parameters: Floats, energies: Floats, prediction: Prediction
    ) -> Self:
        """From draws of λ and of the levels' `energies`. The model energy is their mean."""
        variances = np.linalg.eigvalsh(np.cov(fit.laplace.project(parameters).T))
        residuals = fit.model.table.energies - energies.mean(axis=0)
        sigmas = energies.std(axis=0, ddof=1)
        return cls(1 / variances, residuals, _errors(fit.mode), sigmas, prediction)

    @property
    def normalised(self) -> Floats:
        """R = (model − experiment)/ΔE, with the sign of the paper's Figs. 1 and 2."""
        return -self.residuals / self.errors

    @cached_property
    def tests(self) -> dict[str, NormalityTest]:
        return {
            "Kolmogorov-Smirnov": kolmogorov_smirnov(self.normalised),
            "tail-sensitive": tail_sensitive(self.normalised),
        }


@dataclass(frozen=True, eq=False)
class Analysis:
    """`corrected` holds the eigenvalues of A_num by the step ε in MeV, where 0 is the limit.
    `central` is each observable at the starting interaction."""

    fit: Fit
    laplace: Outcome
    mcmc: Outcome
    corrected: Mapping[float, Floats]
    central: Mapping[str, float]


def corrected_eigenvalues(fit: Fit, step: float, runner: Runner) -> Floats:
    """Of A_num = A + Σ (E_model − E_experiment)/ΔE² ∂²E/∂λ∂λ at the start (Eq. 14), descending.

    A `step` of 0 takes the curvatures from perturbation theory in an emulator trained there. Away
    from the mode, eigenvalues can be negative. They are returned as they are.
    """
    start, model = fit.start, fit.model
    if step:
        curvatures = finite_curvatures(model.interaction, model.table.states, step, runner)
    else:
        region = Region(model.interaction.with_values(start.mean), start.axes)
        curvatures = build(region, model.targets, runner, cutoff=_AT_CENTRE).curvatures(start.mean)
    hessian = fit.at_start.full_hessian(fit.at_start.values, curvatures)
    return principal_components(hessian, start.components.T)[0]


def predict_about(
    fit: Fit,
    laplace: Laplace,
    parameters: Floats,
    observables: Sequence[str],
    constants: Constants,
    runner: Runner,
) -> Prediction:
    """Propagate draws with wave functions trained on the Gaussian that they lie near."""
    centre = fit.model.interaction.with_values(laplace.mean)
    region = Region(centre, laplace.axes)
    return propagate(observables, centre, region, parameters, constants=constants, runner=runner)


def _errors(linear: Linearised) -> Floats:
    return np.sqrt(linear.errors.covariance(linear.errors.values).level)

"""The posterior with the model's outputs linearised: f(λ) = outputs + slopes · (λ − parameters).

With W the Fisher information on the outputs, which for Gaussian errors is C⁻¹, the Gauss-Newton
Hessian is H = slopesᵀ W slopes + the prior's precision. Methods take the values of the unknowns.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.laplace.approximation import Laplace, describe, principal_components
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.layout import Layout
from bayes_sd.likelihood.prior import ParameterPrior
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.numerics import descend, differences

WIDEST_DIRECTION = 3.0
"""MeV. A direction with a larger σ is as wide as the interaction itself, and counts as free."""


class Step(NamedTuple):
    """The change in λ to the linearised posterior's peak, and H within the free directions."""

    change: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class Linearised:
    """`slopes` has shape (outputs, parameters). The levels' energies come first, in MeV."""

    likelihood: Likelihood
    prior: ParameterPrior
    parameters: Floats
    outputs: Floats
    slopes: Floats

    @property
    def errors(self) -> ErrorModel:
        return self.likelihood.levels

    @property
    def energies(self) -> Floats:
        return self.outputs[: self.errors.size]

    @property
    def jacobian(self) -> Floats:
        return self.slopes[: self.errors.size]

    @property
    def residuals(self) -> Floats:
        return self.errors.table.energies - self.energies

    @cached_property
    def layout(self) -> Layout:
        return Layout(len(self.parameters), self.likelihood.unknowns)

    @property
    def values(self) -> Floats:
        return self.layout.values

    def with_values(self, values: Floats) -> "Linearised":
        return replace(self, likelihood=self.likelihood.with_values(values))

    def subset(self, levels: Booleans, strengths: Booleans) -> "Linearised":
        """Of some rows of each table."""
        likelihood, kept = self.likelihood.subset(levels, strengths)
        return replace(
            self, likelihood=likelihood, outputs=self.outputs[kept], slopes=self.slopes[kept]
        )

    def gauss_newton(self, values: Floats) -> Floats:
        """H, in 1/MeV²."""
        weighted = self.likelihood.weigh(self.slopes.T, self.outputs, values)
        return weighted @ self.slopes + self.prior.precision

    def full_hessian(self, values: Floats, curvatures: Floats) -> Floats:
        """−∂²ln p/∂λ∂λ. For Gaussian errors that is H less Σ (C⁻¹r)_α ∂²E_α/∂λ∂λ."""
        linear = self.gauss_newton(values)
        if not self.likelihood.is_gaussian:
            observed = -differences(lambda change: self.at(values, change)[1], 0 * self.parameters)
            linear = (observed + observed.T) / 2
        by_output = self.likelihood.gradients(self.outputs, values)[1]
        return linear - np.tensordot(by_output, curvatures, 1)

    def at(self, values: Floats, change: Floats) -> tuple[float, Floats, Floats]:
        """The log density after this change of λ, and its gradients by λ and by the unknowns."""
        moved = self.parameters + change
        outputs = self.outputs + self.slopes @ change
        value, by_output, by_unknown = self.likelihood.gradients(outputs, values)
        by_parameter = by_output @ self.slopes + self.prior.gradient(moved)
        return value + float(self.prior.log_density(moved)), by_parameter, by_unknown

    def newton_step(self, values: Floats, hessian: Floats) -> Step:
        free = self.prior.directions
        within, gradient = free.T @ hessian @ free, self.at(values, 0 * self.parameters)[1]
        return Step(free @ np.linalg.solve(within, gradient @ free), within)

    def step(self, values: Floats) -> Step:
        """For Gaussian errors, one Newton step reaches the peak."""
        step = self.newton_step(values, self.gauss_newton(values))
        if self.likelihood.is_gaussian:
            return step

        def depth(change: Floats) -> tuple[float, Floats]:
            value, gradient, _ = self.at(values, change)
            return -value, -gradient

        return step._replace(
            change=descend(depth, 0 * step.change, self.axes(step), tolerance=1e-4)
        )

    def axes(self, step: Step) -> Floats:
        """L, with shape (parameters, free), such that L Lᵀ = H⁻¹."""
        strengths, directions = np.linalg.eigh(step.hessian)
        return self.prior.directions @ directions / np.sqrt(np.abs(strengths))

    def log_marginal(self, coordinates: Floats) -> tuple[float, Floats]:
        """The log density of the inferred unknowns with λ integrated out, and its gradient:

        ln p(λ at its peak, unknowns) − ln det H / 2.
        """
        layout, values = self.layout, self.layout.to_values(coordinates)
        step = self.step(values)
        value, _, by_unknown = self.at(values, step.change)
        of_prior, by_prior = layout.log_prior(coordinates)
        spread = (self.slopes @ self.axes(step)).T

        def trace(moved: Floats) -> float:
            """Of H⁻¹ times the H at other values, whose slope is that of ln det H."""
            weighted = self.likelihood.weigh(spread, self.outputs, layout.to_values(moved))
            return float(np.vdot(weighted, spread))

        value += float(of_prior) - np.linalg.slogdet(step.hessian)[1] / 2
        return value, by_unknown[layout.is_inferred] + by_prior - differences(
            trace, coordinates
        ) / 2

    def laplace(self) -> Laplace:
        """The Gauss-Newton approximation about `parameters`, at the unknowns' present values."""
        hessian, peak = self.gauss_newton(self.values), self.layout.to_coordinates(self.values)
        steps = [
            0.02 * (1 if unknown.is_scale else unknown.width) for unknown in self.layout.inferred
        ]
        slopes = differences(lambda moved: self.log_marginal(moved)[1], peak, np.array(steps))
        precision = -(slopes + slopes.T).reshape(len(peak), len(peak)) / 2
        if np.any(np.linalg.eigvalsh(precision) <= 0):
            raise ConvergenceError(
                'The error scales have no clear peak. Use errors.scales = "fixed".'
            )
        eigenvalues, components = principal_components(hessian, self.prior.directions)
        return Laplace(self.parameters, eigenvalues, components, peak, np.linalg.inv(precision))

    def require_determined(self, names: tuple[str, ...]) -> None:
        """Refuse data and a prior that leave a direction free."""
        hessian = self.gauss_newton(self.values)
        eigenvalues, components = principal_components(hessian, self.prior.directions)
        if loose := int(np.count_nonzero(eigenvalues < WIDEST_DIRECTION**-2)):
            raise InputError(
                f"The levels leave {loose} direction{'s' * (loose > 1)} of the interaction free "
                f"(σ above {WIDEST_DIRECTION:g} MeV). The loosest is "
                f"{describe(components[-1], names)}. "
                'Add levels that depend on it, set prior.kind = "gaussian" with a prior.width of '
                "1 MeV or less, or hold it with prior.fixed or prior.free_combinations."
            )

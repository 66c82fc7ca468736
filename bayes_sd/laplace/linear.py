"""The posterior with the energies linearised, where everything has a closed form."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize

from bayes_sd.arrays import Floats
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.laplace.approximation import Laplace, principal_components
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.prior import Prior

ScaleRule = Literal["fixed", "chi2", "rescaled", "inferred"]
"""How the error scales are set: as given; the theory error solved for χ²/dof = 1; all errors
multiplied by √(χ²/dof); or sampled, with Laplace taken where their marginal density peaks."""

WIDEST_DIRECTION = 3.0
"""MeV. A direction with a larger σ is as wide as the interaction itself, and counts as free."""


class Step(NamedTuple):
    """The linearised posterior's peak: the change in λ, and the Hessian in the free directions."""

    change: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class Linearised:
    """E(λ) = energies + jacobian · (λ − parameters). Methods take the error scales' values."""

    errors: ErrorModel
    prior: Prior
    parameters: Floats
    energies: Floats
    jacobian: Floats

    @property
    def residuals(self) -> Floats:
        return self.errors.table.energies - self.energies

    def gauss_newton(self, scales: Floats) -> Floats:
        """JᵀC⁻¹J plus the prior's precision, 1/MeV²."""
        weighted = self.errors.covariance(scales).solve(self.jacobian.T)
        return weighted @ self.jacobian + self.prior.precision * np.eye(len(self.parameters))

    def gradient(self, scales: Floats) -> Floats:
        pull = self.errors.covariance(scales).solve(self.residuals) @ self.jacobian
        return pull + self.prior.gradient(self.parameters)

    def full_hessian(self, scales: Floats, curvatures: Floats) -> Floats:
        """The Gauss-Newton Hessian less Σ (C⁻¹r)_α ∂²E_α/∂λ∂λ."""
        pull = self.errors.covariance(scales).solve(self.residuals)
        return self.gauss_newton(scales) - np.tensordot(pull, curvatures, 1)

    def step(self, scales: Floats, hessian: Floats | None = None) -> Step:
        free = self.prior.directions
        within = free.T @ (self.gauss_newton(scales) if hessian is None else hessian) @ free
        return Step(free @ np.linalg.solve(within, free.T @ self.gradient(scales)), within)

    def log_density(self, scales: Floats, change: Floats) -> float:
        residuals = self.residuals - self.jacobian @ change
        likelihood = self.errors.covariance(scales).log_density(residuals)
        return float(likelihood + self.prior.log_density(self.parameters + change))

    def log_marginal(self, logarithms: Floats) -> tuple[float, Floats]:
        """The log density of the scales' logarithms, with λ integrated out, and its gradient."""
        scales = np.exp(logarithms)
        change, hessian = self.step(scales)
        strengths, axes = np.linalg.eigh(hessian)
        of_prior, by_prior = self.errors.log_scale_prior(scales)
        value = self.log_density(scales, change) - np.log(np.abs(strengths)).sum() / 2 + of_prior
        # The gradient is the likelihood's, averaged over the Gaussian in λ.
        spread = self.jacobian @ self.prior.directions @ (axes / np.sqrt(np.abs(strengths)))
        rows = np.vstack([self.residuals - self.jacobian @ change, spread.T])
        _, by_level, by_offsets = self.errors.covariance(scales).log_density_gradients(rows)
        return float(value), self.errors.log_scale_gradient(scales, by_level, by_offsets) + by_prior

    def reduced_chi_squared(self, scales: Floats, *, refit: bool) -> float:
        """χ²/dof, here or at the peak. A prior gives back the freedom that it takes from the
        fit."""
        change, hessian = self.step(scales)
        residuals = self.residuals - refit * self.jacobian @ change
        fitted = len(hessian) - self.prior.precision * np.trace(np.linalg.inv(hessian))
        freedom = self.errors.table.measurements - fitted
        if freedom < 1:
            raise InputError(
                "There are no more levels than parameters, so χ² cannot set the errors. "
                'Use errors.scales = "fixed", or add levels.'
            )
        return float(residuals @ self.errors.covariance(scales).solve(residuals) / freedom)

    def with_scales(self, rule: ScaleRule, *, refit: bool = True) -> "Linearised":
        """Apply the rule. χ² is taken at the peak or, without `refit`, at `parameters`."""
        errors, values = self.errors, self.errors.values
        if rule == "inferred":

            def depth(logarithms: Floats) -> tuple[float, Floats]:
                value, gradient = self.log_marginal(logarithms)
                return -value, -gradient

            found = optimize.minimize(
                depth,
                np.log(values),
                method="L-BFGS-B",
                jac=True,
                bounds=[(-9, 6)] * len(values),
                options={"ftol": 1e-13},
            )
            errors = errors.with_values(np.exp(found.x))
        elif rule != "fixed":
            # A correlation length is not an error, and stays as it is.
            is_error = np.array([name != "correlation_length" for name in errors.scales])

            def multiplied(factor: float) -> ErrorModel:
                changed = errors.with_values(values * factor**is_error)
                experimental = errors.experimental_factor * (factor if rule == "rescaled" else 1)
                return replace(changed, experimental_factor=experimental)

            def excess(factor: float) -> float:
                trial = multiplied(factor)
                return (
                    replace(self, errors=trial).reduced_chi_squared(trial.values, refit=refit) - 1
                )

            # Downward from large errors, where the prior leaves the fit the most freedom.
            low = next((f for f in np.geomspace(1e2, 1e-3, 26) if excess(f) > 0), None)
            if low is None:
                raise InputError(
                    "No theory error gives χ²/dof = 1: the experimental errors already "
                    'cover the residuals. Use errors.scales = "inferred" or "fixed".'
                )
            errors = multiplied(optimize.brentq(excess, low, 1e4, xtol=1e-10))
        return replace(self, errors=errors)

    def laplace(self, *, infer_scales: bool) -> Laplace:
        """The Gauss-Newton approximation about `parameters`, at the error model's scales."""
        scales = self.errors.values
        eigenvalues, components = principal_components(
            self.gauss_newton(scales), self.prior.directions
        )
        scale_covariance = self._scale_covariance() if infer_scales else np.empty((0, 0))
        return Laplace(
            self.parameters,
            eigenvalues,
            components,
            scales,
            scale_covariance,
            self.energies,
            self.jacobian,
        )

    def require_determined(self, names: tuple[str, ...]) -> None:
        """Refuse data and a prior that leave a direction free."""
        hessian = self.gauss_newton(self.errors.values)
        eigenvalues, components = principal_components(hessian, self.prior.directions)
        if loose := int(np.count_nonzero(eigenvalues < WIDEST_DIRECTION**-2)):
            raise InputError(
                f"The levels leave {loose} direction{'s' * (loose > 1)} of the interaction free "
                f"(σ above {WIDEST_DIRECTION:g} MeV). The loosest is "
                f"{describe(components[-1], names)}. "
                'Add levels that depend on it, set prior.kind = "gaussian" with a prior.width of '
                "1 MeV or less, or hold it with prior.fixed or prior.free_combinations."
            )

    def _scale_covariance(self) -> Floats:
        peak, size = np.log(self.errors.values), 0.02
        differences = np.array(
            [
                self.log_marginal(peak - step)[1] - self.log_marginal(peak + step)[1]
                for step in size * np.eye(len(peak))
            ]
        )
        precision = (differences + differences.T) / (4 * size)
        if np.linalg.eigvalsh(precision)[0] <= 0:
            raise ConvergenceError(
                'The error scales have no clear peak. Use errors.scales = "fixed".'
            )
        return np.linalg.inv(precision)


def describe(direction: Floats, names: tuple[str, ...], terms: int = 3) -> str:
    """A direction's leading matrix elements, such as `+0.81 e(d5/2) −0.40 e(s1/2) …`."""
    leading = [k for k in np.argsort(-np.abs(direction))[:terms] if abs(direction[k]) > 0.005]
    text = " ".join(f"{direction[k]:+.2f} {names[k]}" for k in leading)
    return text if np.sum(direction[leading] ** 2) > 0.999 else f"{text} …"

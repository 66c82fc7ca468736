"""The log posterior density of a point, up to a constant, over any model of the outputs f:

ln p = ln L(data | f(λ), unknowns) + ln p(λ) + ln p(unknowns).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.layout import Layout
from bayes_sd.likelihood.prior import ParameterPrior
from bayes_sd.likelihood.terms import Likelihood


class OutputModel(Protocol):
    """f(λ): the exact solver, an emulator or a surrogate."""

    def outputs(self, parameters: Floats) -> Floats:
        """Shape (draws, outputs), for parameters of shape (draws, parameters)."""

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """f at one λ, and the function w ↦ ∇(w·f)."""


@dataclass(frozen=True, eq=False)
class Density:
    """Points have shape (draws, dimension), unless there is just one."""

    model: OutputModel
    likelihood: Likelihood
    prior: ParameterPrior

    @cached_property
    def layout(self) -> Layout:
        return Layout(len(self.prior.centre), self.likelihood.unknowns)

    def log_prior(self, points: Floats) -> Floats:
        parameters, coordinates = np.split(points, [self.layout.parameters], axis=-1)
        return self.prior.log_density(parameters) + self.layout.log_prior(coordinates)[0]

    def log_density(self, points: Floats, outputs: Floats | None = None) -> Floats:
        """The `outputs` at these points may be given, if they are known."""
        parameters, values = self.layout.split(points)
        outputs = self.model.outputs(parameters) if outputs is None else outputs
        return self.likelihood.log_density(outputs, values) + self.log_prior(points)

    def log_density_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        parameters, values = self.layout.split(point)
        outputs, pull_back = self.model.pull_back(parameters)
        value, by_output, by_unknown = self.likelihood.gradients(outputs, values)
        of_prior, by_prior = self.layout.log_prior(point[len(parameters) :])
        gradient = np.concatenate(
            [
                pull_back(by_output) + self.prior.gradient(parameters),
                by_unknown[self.layout.is_inferred] + by_prior,
            ]
        )
        return float(value + of_prior + self.prior.log_density(parameters)), gradient

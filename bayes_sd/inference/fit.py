"""What the search for the MAP finds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.region import Region
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.density import Density, OutputModel
from bayes_sd.likelihood.model import Model
from bayes_sd.likelihood.terms import Likelihood


@dataclass(frozen=True, eq=False)
class Fit:
    """The model linearised at the MAP, and its levels at the starting interaction.

    `laplace` and `start` are their Gauss-Newton Gaussians. `full_hessian` is at the MAP, in 1/MeV².
    """

    model: Model
    mode: Linearised
    laplace: Laplace
    at_start: Linearised
    start: Laplace
    full_hessian: Floats

    @cached_property
    def region(self) -> Region:
        """The Laplace Gaussian, about the MAP."""
        return Region(self.model.interaction.with_values(self.laplace.mean), self.laplace.axes)

    def density(self, outputs: OutputModel) -> Density:
        """The posterior over the exact solver, an emulator or a surrogate."""
        return Density(outputs, self.mode.likelihood, self.mode.prior)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """The parameters of points, and the values of the likelihood's unknowns."""
        return self.mode.layout.split(points)

    def log_likelihood(self, outputs: Floats) -> Floats:
        """With the unknowns at their peak, for outputs of shape (draws, outputs)."""
        return self.mode.likelihood.log_density(outputs, self.mode.values)

    def to_record(self) -> Record:
        record = {
            "full_hessian": self.full_hessian,
            "experimental_factor": np.array(self.mode.errors.experimental_factor),
        }
        pairs = {"laplace": (self.mode, self.laplace), "start": (self.at_start, self.start)}
        for name, (linear, laplace) in pairs.items():
            arrays = (
                *(
                    laplace.mean,
                    laplace.eigenvalues,
                    laplace.components,
                    laplace.unknown_covariance,
                ),
                *(linear.values, linear.outputs, linear.slopes),
            )
            record |= {f"{name}/{key}": array for key, array in zip(_KEYS, arrays, strict=True)}
        return record

    @classmethod
    def from_record(cls, model: Model, record: Record) -> Self:
        levels = replace(
            model.likelihood.levels, experimental_factor=float(record["experimental_factor"])
        )
        prior = replace(
            model.parameter_prior,
            directions=np.array(record["laplace/components"], order="C").T,
        )

        def read(name: str, likelihood: Likelihood) -> tuple[Linearised, Laplace]:
            mean, eigenvalues, components, covariance, values, outputs, slopes = (
                np.asarray(record[f"{name}/{key}"], float, order="C") for key in _KEYS
            )
            linear = Linearised(likelihood.with_values(values), prior, mean, outputs, slopes)
            peak = linear.layout.to_coordinates(values)
            return linear, Laplace(mean, eigenvalues, components, peak, covariance)

        whole = replace(model.likelihood, levels=levels)
        return cls(
            model,
            *read("laplace", whole),
            *read("start", Likelihood(levels)),
            record["full_hessian"],
        )


_KEYS = ("mean", "eigenvalues", "components", "scale_covariance", "scales", "energies", "jacobian")
"""Of the stored arrays. `scales` has all the unknowns, and `energies` all the outputs."""

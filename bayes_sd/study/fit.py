"""What the Laplace stage finds, in the form that a run folder keeps."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.emulator.building import Accuracy, Growth
from bayes_sd.emulator.region import Region
from bayes_sd.formats.models import Model
from bayes_sd.formats.records import pack, unpack
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.posterior import EnergyModel, Posterior, split
from bayes_sd.likelihood.prior import Prior
from bayes_sd.shellmodel.nucleus import Nucleus


@dataclass(frozen=True, eq=False)
class Fit:
    """The Gauss-Newton approximations at the MAP and at the starting interaction, the full Hessian
    at the MAP in 1/MeV², and the factor that the scale rule put on the experimental errors."""

    model: Model
    laplace: Laplace
    start: Laplace
    full_hessian: Floats
    experimental_factor: float

    @property
    def infers_scales(self) -> bool:
        return self.model.settings.errors.scales == "inferred"

    @cached_property
    def mode(self) -> Linearised:
        laplace = self.laplace
        errors = replace(self.model.errors, experimental_factor=self.experimental_factor)
        prior = Prior(
            self.model.interaction.values, laplace.components.T, self.model.settings.prior.width
        )
        return Linearised(
            errors.with_values(laplace.scales),
            prior,
            laplace.mean,
            laplace.energies,
            laplace.jacobian,
        )

    def posterior(self, energies: EnergyModel) -> Posterior:
        """The posterior over the exact solver or over an emulator."""
        return Posterior(energies, self.mode.errors, self.mode.prior, self.infers_scales)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """The parameters and the error scales of points."""
        return split(points, len(self.laplace.mean), self.laplace.scales)

    def log_likelihood(self, energies: Floats) -> Floats:
        """At the Laplace scales, for model energies of shape (draws, levels)."""
        covariance = self.mode.errors.covariance(self.laplace.scales)
        return np.array(
            [covariance.log_density(self.model.table.energies - row) for row in energies]
        )

    def to_record(self) -> Record:
        own = {
            "full_hessian": self.full_hessian,
            "experimental_factor": np.array(self.experimental_factor),
        }
        return own | pack("laplace", self.laplace) | pack("start", self.start)

    @classmethod
    def from_record(cls, model: Model, record: Record) -> Self:
        laplace, start = (Laplace(**unpack(name, record)) for name in ("laplace", "start"))
        return cls(
            model, laplace, start, record["full_hessian"], float(record["experimental_factor"])
        )


@dataclass(frozen=True, eq=False)
class Recipe:
    """Enough to take a run's emulator from the cache, or to train it again anywhere.

    `generation` counts the times that the chains left the trained region.
    """

    region: Region
    growth: Growth
    accuracy: Accuracy
    generation: int = 0

    def to_record(self) -> Record:
        growth = [(n.protons, n.neutrons, times) for n, times in self.growth.items()]
        return {
            "centre": self.region.centre.values,
            "axes": self.region.axes,
            "growth": np.array(growth, int).reshape(-1, 3),
            "accuracy": np.array(astuple(self.accuracy)),
            "generation": np.array(self.generation),
        }

    @classmethod
    def from_record(cls, model: Model, record: Record) -> Self:
        region = Region(model.interaction.with_values(record["centre"]), record["axes"])
        growth = {
            Nucleus(protons, neutrons): times
            for protons, neutrons, times in record["growth"].tolist()
        }
        return cls(
            region, growth, Accuracy(*record["accuracy"].tolist()), int(record["generation"])
        )

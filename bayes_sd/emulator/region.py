"""Where in parameter space an emulator is trained."""

from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.interaction import Interaction


@dataclass(frozen=True, eq=False)
class Region:
    """The Gaussian λ = centre + axes · z, where z is standard normal. `axes` is in MeV."""

    centre: Interaction
    axes: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.centre.values + rng.standard_normal((count, self.axes.shape[1])) @ self.axes.T


class OutsideTrainedRegion(RuntimeError):
    """The emulator was asked about parameters too far from those it was trained and checked on."""

    def __init__(self, parameters: Floats) -> None:
        super().__init__(
            "These parameters lie outside the emulator's trained region. Train one around them."
        )
        self.parameters = parameters

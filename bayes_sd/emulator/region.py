"""Where in parameter space an emulator is trained."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.interaction import Interaction

_CLOSED = 1e-6
"""MeV. A direction that is narrower than this is held."""
_MUCH_WIDER = 1.7


@dataclass(frozen=True, eq=False)
class Region:
    """The Gaussian λ = centre + axes · z, where z is standard normal. `axes` is in MeV."""

    centre: Interaction
    axes: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.centre.values + rng.standard_normal((count, self.axes.shape[1])) @ self.axes.T

    def mean_of(self, form: Floats) -> float:
        """Of δᵀ form δ, with δ = λ − centre."""
        return float(np.sum(self.axes * (form @ self.axes)))

    def widened(self, draws: Floats) -> "Region":
        """One about the same centre that holds both this region and the draws."""
        shifts = draws - self.centre.values
        variances, directions = np.linalg.eigh(
            self.axes @ self.axes.T + shifts.T @ shifts / len(draws)
        )
        is_open = variances > _CLOSED**2
        return Region(self.centre, (directions[:, is_open] * np.sqrt(variances[is_open]))[:, ::-1])

    def covering(self, draws: Floats) -> "Region":
        """This region or, for draws that are much wider or that leave its span, a `widened` one."""
        shifts = draws - self.centre.values
        outside = shifts @ linalg.null_space(self.axes.T)
        is_wider = np.mean(np.sum(shifts**2, axis=1)) > _MUCH_WIDER**2 * np.sum(self.axes**2)
        return self.widened(draws) if is_wider or np.any(np.abs(outside) > _CLOSED) else self


class OutsideTrainedRegion(RuntimeError):
    """The emulator was asked about parameters too far from those it was trained and checked on."""

    def __init__(self, parameters: Floats) -> None:
        super().__init__(
            "These parameters lie outside the emulator's trained region. Train one around them."
        )
        self.parameters = parameters

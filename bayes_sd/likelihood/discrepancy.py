"""Draws of the theory error: what nature may add to the model's energies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.likelihood.error_model import ErrorModel, distances_between
from bayes_sd.shellmodel.nucleus import Nucleus, State


@dataclass(frozen=True, eq=False)
class Discrepancy:
    """The theory error that goes with a set of posterior draws.

    Attributes:
        scales: shape (draws, scales).
        mean_residuals: r̄ of each fitted nucleus in each draw, MeV, shape (draws, nuclei).
    """

    errors: ErrorModel
    scales: Floats
    mean_residuals: Floats

    def draw(
        self,
        states: Sequence[State],
        excitations: Floats,
        is_reference: Booleans,
        rng: np.random.Generator,
    ) -> Floats:
        """E_nature − E_model for distinct states at these excitation energies, shape (draws,
        states).

        It is a fresh error for each level, plus its nucleus's offset given the fit's residuals.
        """
        nuclei = list(dict.fromkeys(min(state.nucleus, state.nucleus.mirror) for state in states))
        offsets = np.array(
            [
                self._offsets(nuclei, values, means, rng)
                for values, means in zip(self.scales, self.mean_residuals, strict=True)
            ]
        )
        own = np.sqrt(self.errors.level_variance(self.scales, excitations, is_reference))
        which = [nuclei.index(min(state.nucleus, state.nucleus.mirror)) for state in states]
        return offsets[:, which] + own * rng.standard_normal(own.shape)

    def _offsets(
        self, nuclei: list[Nucleus], values: Floats, means: Floats, rng: np.random.Generator
    ) -> Floats:
        """One draw from the Gaussian conditional, of mean k M⁻¹ r̄ and covariance K − k M⁻¹ kᵀ."""
        table = self.errors.table
        distances = distances_between(nuclei, [*nuclei, *table.nuclei])
        prior = self.errors.offset_covariance(values, distances.ravel()).reshape(distances.shape)
        cross = prior[:, len(nuclei) :][:, table.anchored]
        gain = np.linalg.solve(self.errors.covariance(values).mean_covariance, cross.T).T
        variances, axes = np.linalg.eigh(prior[:, : len(nuclei)] - gain @ cross.T)
        noise = np.sqrt(np.maximum(variances, 0)) * rng.standard_normal(len(nuclei))
        return gain @ means[table.anchored] + axes @ noise

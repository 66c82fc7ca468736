"""What a sampler is given."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayes_sd.arrays import Floats, Record

OVERDISPERSION = 2.0
"""Chains start this many times wider than the standard normal."""


class Target(Protocol):
    """A log density in coordinates whitened by its Laplace approximation."""

    @property
    def dimension(self) -> int: ...

    def log_density(self, white: Floats) -> Floats:
        """Shape (draws,), from shape (draws, dimension)."""

    def log_density_and_gradient(self, white: Floats) -> tuple[float, Floats]: ...


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of some chains. It is a pure function of these fields, so it can be run anywhere,
    and run again after a crash, with the same result.

    `state` is where the segment before ended. Without one, the segment starts the chains and only
    tunes. A segment returns `white` (chains, draws, dimension), `log_density` and any statistics
    (chains, draws), and its state: `position` (chains, dimension) and `step_size` (chains,).
    """

    target: Target
    state: Record | None
    seed: tuple[int, ...]

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

"""The energies that the chains move on: cheap, small enough to send to workers, and unchecked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.stack import Stack


@dataclass(frozen=True, eq=False)
class Surrogate:
    """An emulator's energies in MeV, at any λ. Draws made with it must be corrected."""

    stack: Stack
    centre: Floats
    rows: Integers

    @classmethod
    def whole(cls, emulator: Emulator) -> Self:
        return cls(Stack(list(emulator.blocks.values())), emulator.centre, emulator.rows)

    @classmethod
    def folded(cls, emulator: Emulator, pull: Floats, rank: int) -> Self:
        """The low states alone, with tails of this `rank`.

        Small errors in hundreds of levels add up in the log likelihood, along its derivative by
        the energies. That is `pull`, at the MAP, and the tails are kept whole in its direction.
        """
        weights = _by_level(emulator.rows, pull)
        stack = Stack.compressed(emulator.folded_blocks, emulator.region.axes, weights, rank)
        return cls(stack, emulator.centre, emulator.rows)

    def energies(self, parameters: Floats) -> Floats:
        """Shape (draws, states), for parameters of shape (draws, parameters)."""
        return self.stack.energies(parameters - self.centre)[:, self.rows]

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies, and the function w ↦ ∇(w·E)."""
        energies, gradient = self.stack.pull_back(parameters - self.centre)
        return energies[self.rows], lambda weights: gradient(_by_level(self.rows, weights))


def _by_level(rows: Integers, weights: Floats) -> Floats:
    """Mirror and analogue states are one level."""
    return np.bincount(rows, weights).astype(float)

"""The emulator of a list of states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.stack import Stack
from bayes_sd.shellmodel.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner

MAX_DISTURBANCE = 8.0
"""The edge of the trained region, for a single draw."""
MAX_STRAYS = 0.005
"""The share of draws beyond that edge that is cheaper to solve exactly than to retrain for."""
MAX_MEAN_DISTURBANCE = 2.0
"""Beyond this, the error measured at training does not speak for a set of draws."""
_NEGLIGIBLE = 6e-4
"""MeV rms that the surrogate gives up, to halve the numbers that each evaluation must read."""


@dataclass(frozen=True, eq=False)
class Emulator:
    """The energies of `states`, in MeV, as a function of the parameters λ.

    Outside the trained region it raises `OutsideTrainedRegion`, unless it is a `surrogate`.
    """

    region: Region
    states: Sequence[State]
    blocks: Mapping[tuple[Nucleus, int], ReducedBlock]
    is_surrogate: bool = False

    def energies(self, parameters: Floats) -> Floats:
        """Shape (draws, states), for parameters of shape (draws, parameters)."""
        return self._stack.energies(self._shifts(parameters))[:, self._rows]

    def linearise(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The energies in float64, and their Jacobian of shape (states, parameters)."""
        shift = self._shifts(parameters)
        energies, jacobian = zip(*(b.derivatives(shift) for b in self.blocks.values()), strict=True)
        return np.concatenate(energies)[self._rows], np.concatenate(jacobian)[self._rows]

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies, and the function w ↦ ∇(w·E)."""
        energies, gradient = self._stack.pull_back(self._shifts(parameters))
        return energies[self._rows], lambda w: gradient(
            np.bincount(self._rows, w, len(energies)).astype(float)
        )

    def curvatures(self, parameters: Floats, broadening: float = 0.0) -> Floats:
        """∂²E/∂λᵢ∂λⱼ, shape (states, parameters, parameters). See `ReducedBlock.curvatures`."""
        shift = self._shifts(parameters)
        return np.concatenate([b.curvatures(shift, broadening) for b in self.blocks.values()])[
            self._rows
        ]

    @cached_property
    def surrogate(self) -> "Emulator":
        """A form that is many times cheaper and less accurate, and answers anywhere.

        Draws made with it must be corrected to the full emulator.
        """
        return replace(
            self, blocks={k: b.folded() for k, b in self.blocks.items()}, is_surrogate=True
        )

    def prepared(self) -> "Emulator":
        """Build the stacked arrays now, so that each worker that is sent a copy need not."""
        self.pull_back(self.region.centre.values)
        return self

    def disturbance(self, parameters: Floats) -> Floats:
        """How far the wave functions are from those at the centre: the levels' second-order energy,
        relative to its mean over the region. Emulator errors grow as about its 3/2 power."""
        shifts = parameters - self.region.centre.values
        return np.sum(shifts @ self._disturbance_metric * shifts, axis=-1)

    def covers(self, parameters: Floats) -> bool:
        """Whether a set of draws lies within the region, but for a few strays."""
        disturbance = self.disturbance(parameters)
        strays = np.mean(disturbance > MAX_DISTURBANCE)
        return bool(strays <= MAX_STRAYS and disturbance.mean() <= MAX_MEAN_DISTURBANCE)

    def energies_with_strays(self, parameters: Floats, runner: Runner) -> Floats:
        """The energies of a set of draws that it `covers`, with the strays solved exactly."""
        if not self.covers(parameters):
            raise OutsideTrainedRegion(parameters)
        inside = self.disturbance(parameters) <= MAX_DISTURBANCE
        energies = np.empty((len(parameters), len(self.states)))
        energies[inside] = self.energies(parameters[inside])
        if not inside.all():
            strays, which = np.unique(parameters[~inside], axis=0, return_inverse=True)
            exact = ExactEnergies(self.region.centre, self.states, runner, "Solving stray draws")
            energies[~inside] = exact.energies(strays)[which.ravel()]
        return energies

    def _shifts(self, parameters: Floats) -> Floats:
        if not self.is_surrogate and not np.all(self.disturbance(parameters) <= MAX_DISTURBANCE):
            raise OutsideTrainedRegion(parameters)
        return parameters - self.region.centre.values

    @cached_property
    def _disturbance_metric(self) -> Floats:
        metric = -np.sum(
            [
                block.tails[(block.pairs == level).all(axis=1)][0]
                for block in self.surrogate.blocks.values()
                for level in range(block.levels)
            ],
            axis=0,
            dtype=float,
        )
        # Blocks so small that they are solved exactly have no edge.
        return metric / max(np.sum(self.region.axes * (metric @ self.region.axes)), 1e-6)

    @cached_property
    def _stack(self) -> Stack:
        return Stack(
            list(self.blocks.values()), self.region.axes, _NEGLIGIBLE if self.is_surrogate else 0.0
        )

    @cached_property
    def _rows(self) -> Integers:
        """Where each state is among the levels of all blocks."""
        starts = np.cumsum([0] + [block.levels for block in self.blocks.values()])
        first = dict(zip(self.blocks, starts, strict=False))
        return np.array([first[state.host, state.two_j] + state.rank - 1 for state in self.states])

"""The emulator of a list of states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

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


@dataclass(frozen=True, eq=False)
class Emulator:
    """The energies of `states`, in MeV, as a function of the parameters λ.

    Outside the trained region it raises `OutsideTrainedRegion`, unless it `extrapolates`.
    """

    region: Region
    states: Sequence[State]
    blocks: Mapping[tuple[Nucleus, int], ReducedBlock]
    extrapolates: bool = False

    @property
    def centre(self) -> Floats:
        return self.region.centre.values

    def energies(self, parameters: Floats, runner: Runner | None = None) -> Floats:
        """Shape (draws, states), for parameters of shape (draws, parameters)."""
        shifts = self._shifts(parameters)
        parts = (runner or Runner()).in_threads(lambda stack: stack.energies(shifts), self._stacks)
        return np.hstack(parts)[:, self.rows]

    def linearise(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The energies in float64, and their Jacobian of shape (states, parameters)."""
        shift = self._shifts(parameters)
        energies, jacobian = zip(*(b.derivatives(shift) for b in self.blocks.values()), strict=True)
        return np.concatenate(energies)[self.rows], np.concatenate(jacobian)[self.rows]

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The energies, and the function w ↦ ∇(w·E): the slow twin of the surrogate's."""
        energies, jacobian = self.linearise(parameters)
        return energies, jacobian.T.dot

    def curvatures(self, parameters: Floats, broadening: float = 0.0) -> Floats:
        """∂²E/∂λᵢ∂λⱼ, shape (states, parameters, parameters). See `ReducedBlock.curvatures`."""
        shift = self._shifts(parameters)
        return np.concatenate([b.curvatures(shift, broadening) for b in self.blocks.values()])[
            self.rows
        ]

    @cached_property
    def folded_blocks(self) -> list[ReducedBlock]:
        return [block.folded() for block in self.blocks.values()]

    @cached_property
    def rows(self) -> Integers:
        """Where each state is among the levels of all blocks."""
        starts = np.cumsum([0] + [block.levels for block in self.blocks.values()])
        first = dict(zip(self.blocks, starts, strict=False))
        return np.array([first[state.host, state.two_j] + state.rank - 1 for state in self.states])

    def disturbance(self, parameters: Floats) -> Floats:
        """How far the wave functions are from those at the centre: the levels' second-order energy,
        relative to its mean over the region. Emulator errors grow as about its 3/2 power."""
        shifts = parameters - self.centre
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
        energies[inside] = self.energies(parameters[inside], runner)
        if not inside.all():
            strays, which = np.unique(parameters[~inside], axis=0, return_inverse=True)
            exact = ExactEnergies(self.region.centre, self.states, runner, "Solving stray draws")
            energies[~inside] = exact.energies(strays)[which.ravel()]
        return energies

    def _shifts(self, parameters: Floats) -> Floats:
        if not self.extrapolates and not np.all(self.disturbance(parameters) <= MAX_DISTURBANCE):
            raise OutsideTrainedRegion(parameters)
        return parameters - self.centre

    @cached_property
    def _disturbance_metric(self) -> Floats:
        metric = -np.sum(
            [
                block.tails[(block.pairs == level).all(axis=1)][0]
                for block in self.folded_blocks
                for level in range(block.levels)
            ],
            axis=0,
            dtype=float,
        )
        # Blocks so small that they are solved exactly have no edge.
        return metric / max(np.sum(self.region.axes * (metric @ self.region.axes)), 1e-6)

    @cached_property
    def _stacks(self) -> list[Stack]:
        """One for each nucleus, which is small enough to stay in the processor's cache."""
        by_host = groupby(self.blocks.items(), key=lambda item: item[0][0])
        return [Stack([block for _, block in own]) for _, own in by_host]

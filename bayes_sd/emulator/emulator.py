"""Eigenvector continuation of energies and amplitudes, as functions of the parameters λ.

Its errors grow with a draw's *distance* from the centre of the trained region. That is the levels'
second-order energy there, relative to its mean over the region, so the region's own draws lie near
1.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.isobars import ReducedIsobars
from bayes_sd.emulator.region import OutsideTrainedRegion, Region
from bayes_sd.emulator.training import Cutoffs
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.shellmodel.transitions.targets import Isobars, Solved, Targets
from bayes_sd.tasks import Runner

MAX_DISTANCE = 8.0
"""The edge of the trained region, for a single draw. Errors grow as about the 3/2 power."""
MAX_OUTSIDE = 0.005
"""The share of draws beyond that edge that is cheaper to solve exactly than to retrain for."""
MAX_MEAN_DISTANCE = 2.0
"""Beyond this, the error measured at training does not speak for a set of draws."""
_DRAWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Emulator:
    """The outputs of `targets`.

    Outside the trained region it raises `OutsideTrainedRegion`, unless it `extrapolates`. `growth`
    says how many times each nucleus's basis has been grown from the `cutoff`.
    """

    region: Region
    targets: Targets
    reduced: Mapping[Isobars, ReducedIsobars]
    cutoff: Cutoffs
    growth: Mapping[Nucleus, int]
    extrapolates: bool = False

    @property
    def centre(self) -> Floats:
        return self.region.centre.values

    def solve(
        self, parameters: Floats, runner: Runner | None = None, *, with_vectors: bool = True
    ) -> dict[Isobars, Solved]:
        """For parameters of shape (draws, parameters). Vectors are always found for links."""
        shifts = self._shifts(parameters)

        def solve(own: ReducedIsobars) -> Solved:
            return own.solve(shifts, with_vectors=with_vectors or bool(own.group.links))

        parts = (runner or Runner()).in_threads(solve, list(self.reduced.values()))
        return dict(zip(self.reduced, parts, strict=True))

    def outputs(self, parameters: Floats, runner: Runner | None = None) -> Floats:
        """Shape (draws, outputs)."""
        parts = np.split(parameters, range(_DRAWS_AT_ONCE, len(parameters), _DRAWS_AT_ONCE))
        solved = (self.solve(part, runner, with_vectors=False) for part in parts)
        return np.vstack([self.targets.outputs(each) for each in solved])

    def linearise(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The outputs in float64, and their Jacobian of shape (outputs, parameters)."""
        shift = self._shifts(parameters)
        rows = self.targets.outputs({g: own.linearise(shift) for g, own in self.reduced.items()})
        return rows[0], rows[1:].T

    def pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The outputs f, and the function w ↦ ∇(w·f): the slow twin of the surrogate's."""
        outputs, jacobian = self.linearise(parameters)
        return outputs, jacobian.T.dot

    def curvatures(self, parameters: Floats, broadening: float = 0.0) -> Floats:
        """∂²f/∂λᵢ∂λⱼ, shape (outputs, parameters, parameters). See `Perturbed`."""
        shift, targets = self._shifts(parameters), self.targets
        result = np.empty((len(targets), len(shift), len(shift)))
        for group, own in self.reduced.items():
            perturbed = own.perturbed(shift, broadening)
            for k, state in enumerate(targets.states):
                if Block.of(state) in perturbed:
                    result[k] = perturbed[Block.of(state)].energy_curvature(state.rank - 1)
            for k, amplitude in enumerate(targets.amplitudes):
                if amplitude.link.channel[0] in perturbed:
                    density = own.densities[group.links.index(amplitude.link)]
                    initial, final = (perturbed[block] for block in amplitude.link.channel[:2])
                    result[len(targets.states) + k] = final.element_curvature(
                        amplitude.final.rank - 1,
                        np.tensordot(targets.weights[k], density, 3),
                        initial,
                        amplitude.initial.rank - 1,
                    )
        return result

    @cached_property
    def blocks(self) -> list[ReducedBlock]:
        return [block for own in self.reduced.values() for block in own.blocks.values()]

    @cached_property
    def low_blocks(self) -> list[ReducedBlock]:
        return [block.of_low_states() for block in self.blocks]

    @cached_property
    def rows(self) -> Integers:
        """Where each of the targets' states is among the levels of all `blocks`."""
        rows: dict[State, int] = {}
        first = 0
        for own in self.reduced.values():
            rows |= {state: first + row for state, row in own.rows.items()}
            first += sum(block.levels for block in own.blocks.values())
        return np.array([rows[state.hosted] for state in self.targets.states])

    def distance(self, parameters: Floats) -> Floats:
        shifts = parameters - self.centre
        return np.sum(shifts @ self._metric * shifts, axis=-1)

    def covers(self, parameters: Floats) -> bool:
        """Whether a set of draws lies within the region, but for a few."""
        distance = self.distance(parameters)
        outside = np.mean(distance > MAX_DISTANCE)
        return bool(outside <= MAX_OUTSIDE and distance.mean() <= MAX_MEAN_DISTANCE)

    def checked_outputs(self, parameters: Floats, runner: Runner) -> Floats:
        """Of a set of draws that it `covers`. Those outside the region are solved exactly."""
        if not self.covers(parameters):
            raise OutsideTrainedRegion(parameters)
        inside = self.distance(parameters) <= MAX_DISTANCE
        outputs = np.empty((len(parameters), len(self.targets)))
        outputs[inside] = self.outputs(parameters[inside], runner)
        if not inside.all():
            far, which = np.unique(parameters[~inside], axis=0, return_inverse=True)
            start = self.region.centre.with_values(far[0])  # It spares a solve at the centre.
            exact = exact_outputs(start, self.targets, far, runner, "Solving far draws")
            outputs[~inside] = exact[which.ravel()]
        return outputs

    def _shifts(self, parameters: Floats) -> Floats:
        if not self.extrapolates and not np.all(self.distance(parameters) <= MAX_DISTANCE):
            raise OutsideTrainedRegion(parameters)
        return parameters - self.centre

    @cached_property
    def _metric(self) -> Floats:
        metric = -np.sum([b.levels * b.level_form for b in self.blocks], axis=0, dtype=float)
        # Blocks so small that they are solved exactly have no edge.
        return metric / max(self.region.mean_of(metric), 1e-6)

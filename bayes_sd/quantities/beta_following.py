"""A half-life whose main branches come from the emulator, and the rest from the strength function.

The strength function is exact to first order in λ. That is too little where the posterior is wide
and a few weak branches carry the rate, as in 49Ca. The emulator *follows* their final states
further, at the price of training it for the daughter.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Integers
from bayes_sd.quantities.beta_branches import OPERATOR, Branches, tabulated_excitations
from bayes_sd.quantities.beta_shares import SharedHalfLife
from bayes_sd.quantities.half_lives import HalfLife, NamedHalfLife, Window
from bayes_sd.quantities.kinds import Combination, Observable, composites
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.targets import Link


@dataclass(frozen=True, eq=False)
class FollowingHalfLife(SharedHalfLife):
    """A request turns it into a `FollowedHalfLife`."""

    def completed(self, setting: Setting) -> HalfLife:  # type: ignore[override]
        if setting not in self._completed:
            own = super().completed(setting)
            self._completed[setting] = FollowedHalfLife(
                own.name, own.unit, own.parent, setting, own.state, own.windows, own.emissions, own
            )
        return self._completed[setting]


@dataclass(frozen=True, eq=False)
class FollowedHalfLife(HalfLife):
    """`plain` is the same half-life from the strength function alone."""

    plain: HalfLife

    @cached_property
    def followed(self) -> list[State]:
        """Those of the main branches that are single states of the strength function."""
        return [
            branch.state
            for branch in self.plain.main_branches()
            if branch.state
            and branch.state.host.lowest_two_t == branch.daughter.lowest_two_t
            and branch.gamow_teller
        ]

    @property
    def labels(self) -> tuple[Label, ...]:
        daughters = {state.nucleus for state in self.followed}
        grounds = [w.grounds[1] for w in self.windows if w.grounds[1].nucleus in daughters]
        further = map(StateLabel.from_state, [*self.followed, *grounds])
        return tuple(dict.fromkeys([*self.plain.labels, *further]))

    @property
    def named(self) -> tuple[Label, ...]:
        return self.plain.named

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        return [Link(self.state.hosted, final.hosted, OPERATOR.rank) for final in self.followed]

    @cached_property
    def at_centre(self) -> Solution:
        return self.plain.at_centre

    def _branches(self, solution: Solution) -> list[Branches]:
        found = self.plain._branches(solution)
        if solution is self.at_centre:
            return found
        # Exact rows stay the strength function's, so they check the followed branches too.
        exact = list(solution.exact_rows.get(solution.group(self.parent), ()))
        rows = np.delete(np.arange(len(solution)), exact)
        emulated = replace(solution, shifts={})  # The theory error is that of the summed rate.
        return [
            self._emulated(own, window, emulated, rows)
            for own, window in zip(found, self.windows, strict=True)
        ]

    def _emulated(
        self, branches: Branches, window: Window, solution: Solution, rows: Integers
    ) -> Branches:
        arrays = branches.excitations, branches.released, branches.elements
        excitations, released, elements = (array.copy() for array in arrays)
        parts, ground = OPERATOR.parts(solution.space).values(), window.grounds[1]
        for k, (_, _, state) in enumerate(branches.finals):
            if state is None or state not in self.followed:
                continue
            final = StateLabel.from_state(state)
            for element, part in zip(elements, parts, strict=True):
                element[rows, k] = solution.element(part, self.parent, final)[rows]
            if state in self._coulomb_shifts:
                gap = solution.energy(final) - solution.energy(StateLabel.from_state(ground))
                excitations[rows, k] = gap[rows] + self._coulomb_shifts[state]
                released[:, k] += branches.excitations[:, k] - excitations[:, k]
        return replace(branches, excitations=excitations, released=released, elements=elements)

    @cached_property
    def _coulomb_shifts(self) -> dict[State, float]:
        """Of each followed state whose energy no table gives: what is added to the model's."""
        setting, shifts = self.setting, dict[State, float]()
        used = {branch.state: branch.excitation for branch in self.plain.main_branches()}
        for (_, ground), _ in self.windows:
            own = [state for state in self.followed if state.nucleus == ground.nucleus]
            listed = tabulated_excitations(setting, own, ground)
            if own := [state for state in own if state not in listed]:
                solver = ExactEnergies(setting.centre, [ground, *own], setting.runner)
                zero, *energies = solver.energies(setting.centre.values[None])[0]
                shifts |= {s: used[s] - (e - zero) for s, e in zip(own, energies, strict=True)}
        return shifts


def unfollowed(observable: Observable) -> set[Nucleus]:
    """The parents of its half-lives that the strength function alone gives."""
    return {each.parent.nucleus for each in composites(observable) if type(each) is HalfLife}


def following(observable: Observable, parents: Collection[Nucleus]) -> Observable:
    """As it was asked for, but following the main branches of these nuclei's half-lives."""
    if isinstance(observable, Combination):
        left, right = (following(side, parents) for side in observable.parts)
        return replace(observable, left=left, right=right)
    if isinstance(observable, NamedHalfLife) and observable.parent.nucleus in parents:
        return FollowingHalfLife(observable.name, observable.unit, observable.parent)
    return observable

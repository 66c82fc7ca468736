"""Saying where a value depends on a choice among degenerate states.

Any combination of degenerate states is an eigenstate too, and the solver returns one of them. An
energy is the same for all. A matrix element is so only if, between the sets of degenerate states,
its operator is zero or, within one set, a multiple of the unit matrix.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bayes_sd.observables.request import Request
from bayes_sd.quantities.kinds import MatrixElement, Observable, composites, leaves, matrix_elements
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.transitions.exact import solve_exactly
from bayes_sd.shellmodel.transitions.targets import Link, isobar_groups, isospin_allows
from bayes_sd.tasks import Runner

DEGENERATE = 1e-3
"""MeV. States closer than this count as degenerate."""
_MOST_COMPARED = 16
"""In a larger set of degenerate states, every matrix element is taken to depend on the choice."""
_NEGLIGIBLE = 1e-3
"""A change of a reduced matrix element, whose typical size is 1, that counts as none."""


def degeneracy_warnings(request: Request, runner: Runner) -> dict[Observable, list[str]]:
    """For each observable, the states whose choice it depends on."""
    elements = {element for o in request.observables for element in matrix_elements(o)}
    # What a composite observable makes of densities of its own is taken to depend on the choice.
    states = request.resolution.states
    with_densities = {c for o in request.observables for c in composites(o) if c.links(states)}
    labels = {
        lb for each in elements | with_densities for lb in each.labels if isinstance(lb, StateLabel)
    }
    sets: dict[Label, list[State]] = {
        label: _degenerate_set(request, label, runner) for label in labels
    }
    arbitrary = {e for e in elements if _depends_on_choice(request, e, sets, runner)}
    return {
        observable: list(
            dict.fromkeys(
                f"{label} is degenerate with another state of its J, to within "
                f"{DEGENERATE * 1e3:g} keV. The value depends on which mixture of them is taken, "
                "so it is arbitrary. Use an interaction that splits them."
                for element in leaves(observable)
                for label in element.labels
                if element in arbitrary | with_densities and len(sets.get(label, ())) > 1
            )
        )
        for observable in request.observables
    }


def _degenerate_set(request: Request, label: StateLabel, runner: Runner) -> list[State]:
    """The states that the label might equally mean, its own among them."""
    centre, own = request.centre, request.resolution.states[label]
    space, nucleus = centre.space, label.nucleus

    def among(isospins: Sequence[int | None], last_rank: int) -> list[State]:
        states = [
            replace(own, two_t=two_t, rank=rank + 1)
            for two_t in isospins
            for rank in range(last_rank)
            if rank < count_states(space, nucleus, own.two_j, own.parity, two_t)
        ]
        if len(states) == 1:
            return states
        exact = ExactEnergies(centre, states, runner, "Looking for degenerate states")
        (energies,) = exact.energies(centre.values[None])
        gaps = np.abs(energies - energies[states.index(own)])
        return [state for state, gap in zip(states, gaps, strict=True) if gap < DEGENERATE]

    isospins: Sequence[int | None] = [own.two_t]
    if label in request.resolution.neighbours:
        isospins = range(nucleus.lowest_two_t, sum(space.valence(nucleus)) + 1, 2)
        gaps = request.resolution.neighbours[label].values()
        is_alone = all(abs(gap) >= DEGENERATE for gap in gaps)
    else:
        is_alone = len(among(isospins, label.rank + 1)) == 1
    return [own] if is_alone else among(isospins, label.rank + _MOST_COMPARED)


def _depends_on_choice(
    request: Request, element: MatrixElement, sets: Mapping[Label, list[State]], runner: Runner
) -> bool:
    initial, final = sets[element.initial], sets[element.final]
    if len(initial) == len(final) == 1:
        return False
    if max(len(initial), len(final)) > _MOST_COMPARED or not element.has_amplitude:
        return True
    centre = request.centre
    pairs = [(i, f) for i, f in product(initial, final) if isospin_allows(i, f)]
    links = [Link(i.hosted, f.hosted, element.operator.rank) for i, f in pairs]
    points = dict.fromkeys(isobar_groups([], links), centre.values[None])
    solved = solve_exactly(centre, points, runner, "Comparing degenerate states")

    def amplitude(first: State, last: State) -> float:
        ends = [StateLabel.from_state(s) for s in (first, last)]
        solution = Solution(
            centre.space, dict(zip(ends, (first, last), strict=True)), solved, centre.values[None]
        )
        between = replace(element, initial=ends[0], final=ends[1])
        return float(between.amplitude(solution, request.constants.values)[0])

    diagonal = amplitude(initial[0], initial[0]) if initial == final else 0.0
    return any(abs(amplitude(i, f) - diagonal * (i == f)) > _NEGLIGIBLE for i, f in pairs)

"""Saying where a label does not mean the same state in every draw."""

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.observables.request import Request
from bayes_sd.quantities.labels import Label, StateLabel
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

_SWAPPED = 0.5
"""A state has changed character once its squared overlap with that at the centre is below this."""
_REPORTED_SHARE = 0.005
_REACH = 2.0
"""Levels further apart than this many times the draws' rms distance from the centre keep order."""


def crossing_warnings(
    request: Request, solution: Solution, draws: Floats, solved: int, runner: Runner
) -> dict[Label, list[str]]:
    """For each label, its swaps of character in the first `solved` rows of the solution, and its
    changes of place among the states of its J."""
    warnings: dict[Label, list[str]] = {label: [] for label in request.resolution.states}
    for label, state in request.resolution.states.items():
        share = float(np.mean(solution.overlap(label)[:solved] < _SWAPPED))
        if share >= _REPORTED_SHARE:
            warnings[label].append(
                f"{state} swaps character with a neighbour of the same {_same(state)} in "
                f"{share:.1%} of the draws. "
                "The result follows the rank, so it mixes both characters."
            )
    for label, share in _reordered(request, draws, runner).items():
        if share >= _REPORTED_SHARE:
            warnings[label].append(
                f"{label} changes places with a state of another T in about {share:.1%} of the "
                f"draws. The result follows {request.resolution.states[label].label} throughout."
            )
    return warnings


def _same(state: State) -> str:
    return "J and parity" if state.two_t is None else "J and T"


def _reordered(request: Request, draws: Floats, runner: Runner) -> dict[StateLabel, float]:
    """The share of draws in which a state of another T passes the labelled one, to first order."""
    centre, resolution = request.centre, request.resolution
    shifts = draws - centre.values
    reach = _REACH * np.sqrt(np.mean(np.sum(shifts**2, axis=1)))
    contests = {
        label: near
        for label, rivals in resolution.rivals.items()
        if isinstance(label, StateLabel)
        and (near := [state for state, gap in rivals.items() if abs(gap) < reach])
    }
    states = sorted({s for lb, near in contests.items() for s in (resolution.states[lb], *near)})
    if not states:
        return {}
    exact = ExactEnergies(centre, states, runner, "Looking for level crossings")
    jacobian = exact.linearise(centre.values, tolerance=ENERGY_RESIDUAL)[1]
    slopes = dict(zip(states, jacobian, strict=True))
    shares = {}
    for label, near in contests.items():
        gaps = np.array([resolution.rivals[label][state] for state in near])
        relative = np.array([slopes[state] - slopes[resolution.states[label]] for state in near])
        passed = (gaps + shifts @ relative.T) * gaps < 0
        shares[label] = float(passed.any(axis=1).mean())
    return shares

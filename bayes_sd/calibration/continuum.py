"""What the continuum does to a neutron-unbound level of an sd nucleus with N > Z. MeV.

A neutron that is not bound spreads out, and its level comes down. With e the calibrated height of
the level above the lowest neutron threshold, the change is

    −continuum p e    where e > 0.

p is the number of d3/2 nucleons that the level has beyond the ground state left at that threshold,
kept between 0 and 1. It is 0 where their J differ by more than those neutrons can carry away. The
s1/2 orbit is bound wherever the threshold is low. The error is Student-t, with the scale `share`
times the change.

Only oxygen and fluorine test this, and only up to e = 3 MeV. In heavier elements the d3/2 orbit is
bound, and levels above the threshold hold little of it. Of the part of the change that is untested,
half is taken, with a scale as large.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.calibration.masses import Masses
from bayes_sd.calibration.regression import Rows
from bayes_sd.likelihood.levels import Level
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner

CONTINUUM_FORM = Unknowns({"continuum": (0.0, 1.0)}, {"share": 0.3})
Grounds = Callable[[Sequence[Nucleus]], dict[Nucleus, State]]
"""Gives the ground state of each nucleus."""
D_ENERGY = "e(d3/2)"
_FLUORINE, _HIGHEST_TESTED = 9, 3.0
_SURELY_BOUND = 1.5
"""A level that the MAP puts this far below its measured threshold needs no more solves."""


@dataclass(frozen=True, eq=False)
class Escape:
    """e and p of the equation, and whether the element is tested. Shapes are (levels, 1)."""

    height: Floats
    excess: Floats
    is_tested: Booleans

    @classmethod
    def solve(
        cls,
        states: Sequence[State],
        left: Sequence[State],
        heights: Floats,
        interaction: Interaction,
        runner: Runner,
    ) -> Self:
        """For hosted states, and the ground states `left` at their thresholds."""
        exact = ExactEnergies(interaction, [*states, *left], runner, "Finding continuum shifts")
        slopes = exact.linearise(interaction.values, tolerance=ENERGY_RESIDUAL)[1]
        # An orbit's occupation is ∂E/∂(its single-particle energy).
        own, theirs = slopes[:, interaction.names.index(D_ENERGY)].reshape(2, -1)
        # d3/2 neutrons carry off 2J ≤ 3 if their number is odd, and 2J ≤ 4 if it is even.
        is_open = [abs(a.two_j - b.two_j) <= 4 for a, b in zip(states, left, strict=True)]
        is_tested = np.array([state.nucleus.protons <= _FLUORINE for state in states])
        excess = np.clip(own - theirs, 0, 1) * is_open
        return cls(heights[:, None], excess[:, None], is_tested[:, None])

    def shift(self, values: Values) -> tuple[Floats, Floats]:
        """The centre and the scale of the change in energy."""
        above, slope = np.maximum(self.height, 0), -values.get("continuum", 0) * self.excess
        tested = np.minimum(above, _HIGHEST_TESTED) * self.is_tested
        untested = (above - tested) / 2
        scale = np.abs(slope) * np.hypot(values.get("share", 0) * tested, untested)
        return slope * (tested + untested), scale

    def from_measured(self, values: Values) -> Self:
        """If the heights are measured ones, and so have come down already: those before that."""
        before = self
        for _ in range(20):
            before = replace(self, height=self.height - before.shift(values)[0])
        return before


def _residue(masses: Masses, nucleus: Nucleus) -> Nucleus | None:
    """What the lowest neutron threshold leaves of an N > Z nucleus: the lighter isotope that is
    most bound."""
    if nucleus.neutrons <= nucleus.protons:
        return None
    lighter = (Nucleus(nucleus.protons, n) for n in range(nucleus.protons, nucleus.neutrons))
    return max(filter(masses.__contains__, lighter), key=lambda n: masses[n].energy, default=None)


def threshold(masses: Masses, nucleus: Nucleus) -> float:
    """Its measured excitation energy. It is −∞ beyond the mass table, and +∞ without N > Z."""
    if (left := _residue(masses, nucleus)) is None:
        return np.inf
    return masses[nucleus].energy - masses[left].energy if nucleus in masses else -np.inf


def continuum_shifts(
    unknowns: Inferred,
    states: Sequence[State],
    excitations: Floats,
    energies: EnergyCalibration,
    masses: Masses,
    grounds: Grounds,
    count: int,
    rng: np.random.Generator,
    runner: Runner,
) -> dict[State, Floats]:
    """`count` draws for each of the hosted states that may be unbound."""
    pairs = zip(states, excitations, strict=True)
    near = [s for s, x in pairs if x > threshold(masses, s.nucleus) - _SURELY_BOUND]
    if not near:
        return {}
    left = residue_states(near, masses, grounds)
    above = energies.differences(near, left, runner)[0]
    escape = Escape.solve(near, left, above, energies.interaction, runner)
    centre, scale = escape.shift(unknowns.draw(count, rng))
    shifts = centre + scale * rng.standard_t(DEGREES_OF_FREEDOM, centre.shape)
    return dict(zip(near, shifts, strict=True))


def unbound_rows(
    levels: Sequence[Level],
    energies: EnergyCalibration,
    masses: Masses,
    grounds: Grounds,
    runner: Runner,
) -> Rows:
    """From levels that the fit lacks: measured less calibrated heights above the threshold.

    Their errors include that of the calibrated height.
    """
    states = [level.state for level in levels]
    nuclei, left = [s.nucleus for s in states], residue_states(states, masses, grounds)
    limits = np.array([threshold(masses, nucleus) for nucleus in nuclei])
    # What was measured counts from the ground state or, if that is unbound, from the threshold.
    own = grounds(nuclei)
    zeros = [own[n] if x > 0 else s for n, x, s in zip(nuclei, limits, left, strict=True)]
    measured = np.array([level.energy for level in levels]) - np.minimum(limits, 0)
    calibrated, spread = energies.differences(states, zeros, runner)
    above = energies.differences(states, left, runner)[0]
    return Rows(
        list(map(str, states)),
        np.array([nuclei.index(nucleus) for nucleus in nuclei]),
        measured - calibrated,
        np.hypot(spread, [level.error for level in levels]),
        np.ones(len(levels), bool),
        Escape.solve(states, left, above, energies.interaction, runner).shift,
    )


def residue_states(states: Sequence[State], masses: Masses, grounds: Grounds) -> list[State]:
    """The ground state of each one's residue."""
    nuclei = [_residue(masses, state.nucleus) or state.nucleus for state in states]
    found = grounds(nuclei)
    return [found[nucleus] for nucleus in nuclei]

"""The Lawson term, which lifts states whose centre of mass moves.

With b†ᵢ raising nucleon i by one oscillator quantum, the centre of mass has N_cm quanta, where

    A N_cm = Σᵢⱼ b†ᵢ · bⱼ.

States are found in H + β A N_cm, and their energies are the expectation values of H alone. Both
follow KSHELL, where β is `beta_cm`. A state's *contamination* is its ⟨N_cm⟩, which is 0 for a
physical state and 1 or more for a spurious one.
"""

from functools import cache
from math import pi, sqrt

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.errors import InputError
from bayes_sd.shellmodel import onebody
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.elements import couple
from bayes_sd.shellmodel.space import KINDS, Orbit, Orbits, ValenceSpace
from bayes_sd.shellmodel.terms import NN, PN, PP

MAX_CONTAMINATION = 0.01
"""Beyond this ⟨N_cm⟩, a state is neither fitted nor predicted."""


@cache
def centre_of_mass(space: ValenceSpace) -> Floats:
    """The coefficients of A N_cm in the proton-neutron form."""
    up = onebody.between_substates(space, 1, _raising(space))

    def force(alpha: Integers, beta: Integers, gamma: Integers, delta: Integers) -> Floats:
        raises_first = up[:, alpha, gamma] * up[:, delta, beta]
        return np.sum(raises_first + up[:, gamma, alpha] * up[:, beta, delta], axis=0)

    pairs = np.sum([couple(space, kinds, force) for kinds in (PP, NN, PN)], axis=0)
    energies = [
        _with_core(orbit, _core(space, kind)) for kind in KINDS for orbit in space.by_kind[kind]
    ]
    pairs[: len(energies)] = energies
    return pairs


def _raising(space: ValenceSpace) -> Floats:
    """⟨a‖b†‖c⟩, from r = (b† + b)/√2."""
    quanta = np.array([orbit.quanta for orbit in space.orbits])
    return sqrt(8 * pi / 3) * onebody.multipole(space, 1) * (quanta[:, None] == quanta + 1)


def _with_core(orbit: Orbit, core: Orbits) -> float:
    """b†·b of a valence nucleon, less its exchange with the nucleons of the core."""
    exchange = 0.0
    for filled in core:
        raising = _raising(ValenceSpace((orbit,), (filled,), Nucleus(0, 0)))
        exchange += float(np.sum(raising**2)) / (orbit.two_j + 1)
    return orbit.quanta - exchange


def _core(space: ValenceSpace, kind: int) -> Orbits:
    """The core's orbits, filled shell by shell and the largest j first."""
    left, filled = (space.core.protons, space.core.neutrons)[kind], []
    for quanta in range(8):
        for two_j in range(2 * quanta + 1, 0, -2):
            ell = next(ell for ell in (two_j // 2, two_j // 2 + 1) if (quanta - ell) % 2 == 0)
            orbit = Orbit((quanta - ell) // 2, ell, two_j)
            if left > 0 and orbit not in space.by_kind[kind]:
                left -= two_j + 1
                filled.append(orbit)
    if left:
        raise InputError(
            f"The core {space.core} is no set of full orbits, so it has no Lawson term. "
            "Turn that off with --lawson 0."
        )
    return tuple(filled)

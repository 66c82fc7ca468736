"""The Coulomb energy, which links the model's energies E to binding energies B in the sd shell:

    B(Z, N) = B(16O) − E(Z, N) − C(Z).

The model gives mirror nuclei one E. In nature, that of the one with Z − N = 2T > 0 is higher by

    2T (linear + slope (A − 28)/10) + even [Z even] + calcium [Z = 20].

In the pf shell the core is 40Ca, and C(Z, N) holds on both sides of N = Z, with no such shift.
All are in MeV. An interaction that `has_coulomb` needs none of this.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_sd.quantities.one_mass import only_mass
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF, SD, ValenceSpace

SUBTRACTED_COULOMB = dict(
    enumerate(
        [0, 3.48, 7.453, 11.733, 16.466, 21.481, 26.782, 32.45, 38.461, 44.7, 51.312, 58.1, 65.4], 8
    )
)
"""C(Z). That of calcium, which the built-in levels lack, adds the difference of 39Ca and 39K."""
MIRROR_COEFFICIENTS = {"linear": 0.1057, "slope": 0.0339, "even": 0.0483, "calcium": -0.1855}
"""As `calibration.mirrors` infers them from AME2020. A test holds the two together."""
MIRROR_ERROR = 0.067
"""The rms by which that formula misses a mirror pair that it was not fitted to."""
PF_COULOMB = (7.356, 0.295, -0.031)
"""In the pf shell, C for each valence proton, each pair of them, and each proton-neutron pair. They
are fitted to the masses of mirror nuclei and analogue states: see docs/pf.md."""
PF_MIRROR_ERRORS = (0.056, 0.15)
"""The rms by which they miss a mirror pair that they were not fitted to: up to nickel, and above
it, where the last protons are weakly bound in p3/2. A test holds them to AME2020."""
HYDROGEN_EXCESS, NEUTRON_EXCESS = 7.288971064, 8.07131806
"""The mass excesses of AME2020."""
_LEAST_COULOMB = 0.4
"""A proton's Coulomb energy is about twice this above 4He, and more above any other core."""


def has_coulomb(interaction: Interaction) -> bool:
    """Whether its energies are to be taken as real binding energies, counted from the core.

    They are where protons and neutrons have different orbits or cores, or where protons lie higher.
    """
    space = interaction.space
    if not space.whole.is_symmetric:
        return True
    energies = interaction.elements(only_mass(interaction) or space.core.mass + 1)[
        : 2 * len(space.orbits)
    ]
    return bool(np.subtract(*energies.reshape(2, -1)).mean() > _LEAST_COULOMB)


def gives_masses(interaction: Interaction) -> bool:
    """Whether the Coulomb energy is known: as its own, or as ours."""
    space = interaction.space
    return space == SD or space.whole == PF or has_coulomb(interaction)


def subtracted_coulomb(space: ValenceSpace, nucleus: Nucleus) -> float:
    """C, in the sd or the pf shell."""
    return pf_coulomb(nucleus) if space.whole == PF else SUBTRACTED_COULOMB[nucleus.protons]


def unbound_excess(nucleus: Nucleus) -> float:
    """The mass excess of its nucleons as hydrogen atoms and neutrons. The atom's is B less."""
    return nucleus.protons * HYDROGEN_EXCESS + nucleus.neutrons * NEUTRON_EXCESS


def pf_coulomb(nucleus: Nucleus) -> float:
    """C(Z, N) above 40Ca, on both sides of N = Z."""
    (alone, like, unlike), (protons, neutrons) = PF_COULOMB, PF.valence(nucleus)
    return protons * (alone + like * (protons - 1) / 2 + unlike * neutrons)


def share_of_shift(state: State) -> float:
    """Of its multiplet's mirror shift, a state with Z > N has the share (Z − N)/2T."""
    return state.nucleus.lowest_two_t / state.two_t if state.two_t else 0.0


def mirror_shift(nucleus: Nucleus, coefficients: Mapping[str, Any] = MIRROR_COEFFICIENTS) -> Any:
    """E less its mirror's, or 0 where Z ≤ N. Each coefficient is a number or an array of draws."""
    two_t, from_middle = nucleus.lowest_two_t, (nucleus.mass - 28) / 10
    terms = {
        "linear": two_t,
        "slope": two_t * from_middle,
        "even": nucleus.protons % 2 == 0,
        "calcium": nucleus.protons == 20,
    }
    shift = sum(coefficients.get(name, 0.0) * term for name, term in terms.items())
    return shift * (nucleus.protons > nucleus.neutrons)

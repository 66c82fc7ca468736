"""Measured binding energies, and the particle thresholds that follow from them."""

from collections.abc import Mapping
from typing import NamedTuple

from bayes_sd.shellmodel.nucleus import Nucleus


class Binding(NamedTuple):
    """The total binding energy, positive, and its error, in MeV. Some are extrapolated."""

    energy: float
    error: float
    is_measured: bool


Masses = Mapping[Nucleus, Binding]
PROTON = Nucleus(1, 0)
_EMITTED = {
    "proton": PROTON,
    "neutron": Nucleus(0, 1),
    "two-proton": Nucleus(2, 0),
    "two-neutron": Nucleus(0, 2),
    "alpha": Nucleus(2, 2),
}


def separation_energy(masses: Masses, nucleus: Nucleus, emitted: Nucleus) -> float | None:
    """In MeV, or None where a mass is unknown."""
    rest = Nucleus(nucleus.protons - emitted.protons, nucleus.neutrons - emitted.neutrons)
    if nucleus not in masses or rest not in masses:
        return None
    own = masses[emitted].energy if emitted in masses else 0.0
    return masses[nucleus].energy - masses[rest].energy - own


def thresholds(masses: Masses, nucleus: Nucleus) -> dict[str, float]:
    """The excitation energies above which each emission is open, lowest first, in MeV."""
    found = {name: separation_energy(masses, nucleus, part) for name, part in _EMITTED.items()}
    known = [(name, energy) for name, energy in found.items() if energy is not None]
    return dict(sorted(known, key=lambda pair: pair[1]))

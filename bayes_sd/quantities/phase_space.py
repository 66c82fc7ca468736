"""The phase-space factor f of an allowed beta decay, whose rate is ln 2 × f (B_F + B_GT) / 6144 s.

    f = ∫ p W (W₀ − W)² F(Z, W) L₀(Z, W) dW,

with energies in electron masses. F is the relativistic Fermi function at the nuclear radius, L₀ its
correction for a uniformly charged nucleus, to second order in αZ, and the atom's electrons screen
both. Radiative corrections, 1 to 2%, are left out, as they are in ENSDF's log ft.
"""

from functools import cache
from math import gamma, pi, sqrt

import numpy as np
import scipy
from scipy.constants import fine_structure, physical_constants
from scipy.special import loggamma

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.nucleus import Nucleus

ELECTRON_MASS = physical_constants["electron mass energy equivalent in MeV"][0]
_COMPTON_LENGTH = physical_constants["reduced Compton wavelength"][0] * 1e15  # fm
_KINETIC = np.geomspace(1e-4, 400, 120)
"""The end points at which f is tabulated, in electron masses. ln f is nearly linear in their ln."""


def phase_space(parent: Nucleus, daughter: Nucleus, energy: Floats) -> Floats:
    """f of β⁻ decay, or of β⁺ decay and electron capture together. It is 0 for a closed branch.

    `energy` is the difference of the atomic masses, less the final excitation energy, in MeV.
    """
    if daughter.protons > parent.protons:
        return emission(daughter.protons, parent.mass, energy)
    positrons = emission(-daughter.protons, parent.mass, energy - 2 * ELECTRON_MASS)
    return positrons + capture(parent, energy)


def emission(charge: int, mass: int, end_point: Floats) -> Floats:
    """f for a kinetic end point in MeV. `charge` is the daughter's Z, or −Z for positrons."""
    kinetic = np.asarray(end_point) / ELECTRON_MASS
    logarithm = _table(charge, mass)(np.log(np.clip(kinetic, _KINETIC[0], _KINETIC[-1])))
    return np.where(kinetic > _KINETIC[0], np.exp(logarithm), 0.0)


def capture(parent: Nucleus, energy: Floats) -> Floats:
    """f = (π/2) Σ q² g² for capture from the 1s and 2s shells of the neutral atom.

    q is the neutrino's energy, and g the amplitude at the nuclear radius of a hydrogen-like
    electron, in the charge that the other electrons leave unscreened.
    """
    strength = fine_structure * parent.protons
    power = sqrt(1 - strength**2)
    radius = _radius(parent.mass)
    relativistic = (1 + power) / gamma(2 * power + 1) * (2 * strength * radius) ** (2 * power - 2)
    total = np.zeros(np.shape(energy))
    for shell, screening in ((1, 0.3), (2, 2.5)):
        momentum = fine_structure * max(parent.protons - screening, 0) / shell
        neutrino = np.maximum(energy / ELECTRON_MASS - momentum**2 / 2, 0)
        total += pi / 2 * neutrino**2 * 4 * momentum**3 * relativistic
    return total


def _radius(mass: int) -> float:
    return 1.2 * mass ** (1 / 3) / _COMPTON_LENGTH


@cache
def _table(charge: int, mass: int) -> "scipy.interpolate.CubicSpline":
    nodes, weights = np.polynomial.legendre.leggauss(48)
    # The kinetic energy goes as the square of the variable, which smooths the root at p = 0.
    root = (nodes + 1) / 2
    kinetic = _KINETIC[:, None] * root**2
    # Rose's screening: the lepton leaves the nucleus with its energy shifted by the atom's
    # potential there. An electron that would have none left is given its unscreened energy.
    screened = kinetic - np.sign(charge) * 1.45 * fine_structure**2 * abs(charge) ** (4 / 3)
    energy = 1 + np.where(screened > 0, screened, kinetic)
    spectrum = _lepton_density(charge, _radius(mass), energy) * (_KINETIC[:, None] - kinetic) ** 2
    integrals = _KINETIC * (spectrum @ (weights * root))
    return scipy.interpolate.CubicSpline(np.log(_KINETIC), np.log(integrals))


def _lepton_density(charge: int, radius: float, energy: Floats) -> Floats:
    """p W F L₀."""
    strength, momentum = fine_structure * charge, np.sqrt(energy**2 - 1)
    power, eta = sqrt(1 - strength**2), strength * energy / momentum
    coulomb = np.exp(pi * eta + 2 * loggamma(power + 1j * eta).real) / gamma(2 * power + 1) ** 2
    fermi = 4 * (2 * momentum * radius) ** (2 * power - 2) * coulomb
    # The series would turn negative in a heavy nucleus, far above any real end point.
    held = np.minimum(energy, 30 / ELECTRON_MASS)
    size = 1 + 13 / 60 * strength**2 - strength * radius * (held + 1 / (2 * held))
    return momentum * energy * fermi * size

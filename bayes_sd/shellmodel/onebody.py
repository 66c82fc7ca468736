"""One-body tensor operators, given by their reduced matrix elements between orbits.

Reduced elements follow Edmonds, for orbits and for nuclear states alike:

    ⟨j′ m′|o_Kq|j m⟩ = ⟨j m, K q|j′ m′⟩ ⟨j′‖o_K‖j⟩ / √(2j′ + 1).

Every matrix here is ⟨a‖o‖b⟩ with shape (orbits, orbits), in the phases of `Orbit`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import pi, sqrt

import numpy as np
from scipy.special import eval_genlaguerre, roots_genlaguerre

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.angular import clebsch_gordan, triangle
from bayes_sd.shellmodel.space import Orbit, ValenceSpace, substates

HBAR_SQUARED_OVER_MASS = 197.3269804**2 / 938.9187
"""MeV fm², with the mean nucleon mass."""


@dataclass(frozen=True, eq=False)
class OneBodyOperator:
    """O_K = Σ_k o_K(k), summed over the valence nucleons. A part that is None is zero.

    Attributes:
        rank: K.
        proton, neutron: ⟨a‖o‖b⟩ for each kind of nucleon, which act within one nucleus.
        exchange: ⟨a‖o‖b⟩ of o t±, which acts between neighbouring isobars. t± turns one kind of
            nucleon into the other with amplitude 1.
    """

    rank: int
    proton: Floats | None = None
    neutron: Floats | None = None
    exchange: Floats | None = None

    def parities(self, space: ValenceSpace) -> set[int]:
        """+1 if it can move a nucleon between orbits of one parity, and −1 if of opposite ones."""
        orbits, (p, n) = space.orbits, space.by_kind
        moves = (
            (self.proton, p, p),
            (self.neutron, n, n),
            (self.exchange, p, n),
            (self.exchange, n, p),
        )
        return {
            orbits[a].parity * orbits[b].parity
            for part, entered, left in moves
            if part is not None
            for a, b in np.argwhere(part)
            if orbits[a] in entered and orbits[b] in left
        }

    def require_fit(self, space: ValenceSpace) -> None:
        """Raise an `InputError` unless this is a tensor of its rank on these orbits."""
        if not isinstance(self.rank, int | np.integer) or self.rank < 0:
            raise InputError(f"An operator's rank is a whole number from 0, not {self.rank}.")
        orbits = space.orbits
        for part in (self.proton, self.neutron, self.exchange):
            if part is None:
                continue
            if np.shape(part) != (len(orbits),) * 2 or not np.isfinite(part).all():
                raise InputError(
                    f"An operator in the {space.name} space needs {len(orbits)} × {len(orbits)} "
                    f"finite elements, in the order {', '.join(map(str, orbits))}. This one has "
                    f"shape {np.shape(part)}."
                )
            for a, b in np.argwhere(part):
                if not triangle(orbits[b].two_j, 2 * self.rank, orbits[a].two_j):
                    raise InputError(
                        f"An operator of rank {self.rank} cannot connect {orbits[a]} and "
                        f"{orbits[b]}. Set that element to 0, or change the rank."
                    )


def oscillator_length(mass: int) -> float:
    """b = √(ħ/mω) in fm, with ħω = 45 A^(−1/3) − 25 A^(−2/3) MeV."""
    return sqrt(HBAR_SQUARED_OVER_MASS / (45 * mass ** (-1 / 3) - 25 * mass ** (-2 / 3)))


def spin(space: ValenceSpace) -> Floats:
    """⟨a‖s‖b⟩, in ħ. The Pauli matrix is σ = 2s."""
    return _reduce(space, 1, lambda a, b, two_ml, two_ms: _same_shell(a, b) * two_ms / 2)


def orbital_momentum(space: ValenceSpace) -> Floats:
    """⟨a‖l‖b⟩, in ħ."""
    return _reduce(space, 1, lambda a, b, two_ml, two_ms: _same_shell(a, b) * two_ml / 2)


def harmonic(space: ValenceSpace, rank: int) -> Floats:
    """⟨a‖Y_K‖b⟩, without any radial integral."""
    return _reduce(space, rank, lambda a, b, two_ml, two_ms: _gaunt(a, b, rank, 0, two_ml))


def multipole(space: ValenceSpace, rank: int) -> Floats:
    """⟨a‖r^K Y_K‖b⟩, with r in units of the oscillator length."""
    return harmonic(space, rank) * _radial_moments(space, rank)


def spin_tensor(space: ValenceSpace) -> Floats:
    """⟨a‖√(8π) [Y₂ ⊗ s]¹‖b⟩ = ⟨a‖s − 3 r̂ (r̂·s)‖b⟩, in ħ. Unlike l and s, it connects orbits whose
    l differ by 2."""
    return sqrt(8 * pi) * _coupled(space, 2, 1, is_spin=True) * _radial_moments(space, 0)


def magnetic_multipole(space: ValenceSpace, rank: int, *, is_spin: bool) -> Floats:
    """⟨a‖∇(r^K Y_K) · v‖b⟩ = √(K (2K + 1)) ⟨a‖r^(K−1) [Y_(K−1) ⊗ v]^K‖b⟩, where v is s, or else
    2 l/(K + 1). r is in units of the oscillator length."""
    factor = sqrt(rank * (2 * rank + 1)) * (1 if is_spin else 2 / (rank + 1))
    angular = _coupled(space, rank - 1, rank, is_spin=is_spin)
    return factor * angular * _radial_moments(space, rank - 1)


def scalar(space: ValenceSpace, values: Floats) -> Floats:
    """The rank-0 operator that has these values, one for each orbit."""
    return np.diag(np.sqrt([orbit.two_j + 1 for orbit in space.orbits]) * values)


def spin_orbit(space: ValenceSpace) -> Floats:
    """⟨a‖l·s‖b⟩, in ħ², where l·s = [j(j + 1) − l(l + 1) − 3/4] / 2."""
    j, ell = np.array([(orbit.two_j / 2, orbit.ell) for orbit in space.orbits]).T
    return scalar(space, (j * (j + 1) - ell * (ell + 1) - 0.75) / 2)


def between_substates(space: ValenceSpace, rank: int, reduced: Floats) -> Floats:
    """⟨α|o_Kq|γ⟩ from ⟨a‖o_K‖c⟩, shape (2K + 1, substates, substates), with q rising."""
    every = substates(space.orbits)
    elements = np.zeros((2 * rank + 1, len(every), len(every)))
    for (alpha, (a, two_ma)), (gamma, (c, two_mc)) in product(enumerate(every), repeat=2):
        if abs(two_q := two_ma - two_mc) <= 2 * rank:
            two_ja, two_jc = space.orbits[a].two_j, space.orbits[c].two_j
            geometry = clebsch_gordan(two_jc, two_mc, 2 * rank, two_q, two_ja) / sqrt(two_ja + 1)
            elements[rank + two_q // 2, alpha, gamma] = geometry * reduced[a, c]
    return elements


def _same_shell(a: Orbit, b: Orbit) -> bool:
    return (a.nodes, a.ell) == (b.nodes, b.ell)


def _coupled(space: ValenceSpace, order: int, rank: int, *, is_spin: bool) -> Floats:
    """⟨a‖[Y_order ⊗ v]^rank‖b⟩ with v = s, or else l, from the substates m = 1/2."""

    def element(a: Orbit, b: Orbit) -> float:
        if (a.ell + b.ell + order) % 2 or not triangle(b.two_j, 2 * rank, a.two_j):
            return 0.0
        total, two_v = 0.0, 1 if is_spin else 2 * b.ell
        for two_ms, two_q in product((-1, 1), (-2, 0, 2)):
            two_ms_a = two_ms + two_q * is_spin
            total += (
                clebsch_gordan(2 * a.ell, 1 - two_ms_a, 1, two_ms_a, a.two_j)
                * clebsch_gordan(2 * b.ell, 1 - two_ms, 1, two_ms, b.two_j)
                * clebsch_gordan(2 * order, -two_q, 2, two_q, 2 * rank)
                * _gaunt(a, b, order, -two_q, 1 - two_ms_a + two_q)
                * clebsch_gordan(two_v, two_ms if is_spin else 1 - two_ms, 2, two_q, two_v)
            )
        total *= sqrt(two_v * (two_v + 2) * (a.two_j + 1)) / 2
        return total / clebsch_gordan(b.two_j, 1, 2 * rank, 0, a.two_j)

    return np.array([[element(a, b) for b in space.orbits] for a in space.orbits])


def _gaunt(a: Orbit, b: Orbit, rank: int, two_q: int, two_ml: int) -> float:
    """⟨l_a, m + q|Y_Kq|l_b, m⟩."""
    return (
        sqrt((2 * b.ell + 1) * (2 * rank + 1) / (4 * pi * (2 * a.ell + 1)))
        * clebsch_gordan(2 * b.ell, 0, 2 * rank, 0, 2 * a.ell)
        * clebsch_gordan(2 * b.ell, two_ml, 2 * rank, two_q, 2 * a.ell)
    )


def _radial_moments(space: ValenceSpace, power: int) -> Floats:
    """⟨a|r^power|b⟩."""
    norms = np.sqrt([_radial(orbit, orbit, 0) for orbit in space.orbits])
    moments = np.array([[_radial(a, b, power) for b in space.orbits] for a in space.orbits])
    return moments / np.outer(norms, norms)


def _radial(a: Orbit, b: Orbit, power: int) -> float:
    """∫ R_a r^power R_b r² dr for R = r^l exp(−r²/2) L_n^(l+½)(r²), which is not normalised."""
    x, weights = roots_genlaguerre(a.nodes + b.nodes + 1, (a.ell + b.ell + power + 1) / 2)
    first, second = (eval_genlaguerre(orbit.nodes, orbit.ell + 0.5, x) for orbit in (a, b))
    return float(weights @ (first * second)) / 2


def _reduce(
    space: ValenceSpace, rank: int, element: Callable[[Orbit, Orbit, int, int], float]
) -> Floats:
    """Reduce the q = 0 component, given as its diagonal element at 2m_l and 2m_s.

    It is taken at m = 1/2, where no Clebsch-Gordan coefficient vanishes.
    """
    reduced = np.zeros((len(space.orbits),) * 2)
    for row, a in enumerate(space.orbits):
        for column, b in enumerate(space.orbits):
            if triangle(b.two_j, 2 * rank, a.two_j):
                value = sum(
                    clebsch_gordan(2 * a.ell, 1 - two_ms, 1, two_ms, a.two_j)
                    * clebsch_gordan(2 * b.ell, 1 - two_ms, 1, two_ms, b.two_j)
                    * element(a, b, 1 - two_ms, two_ms)
                    for two_ms in (-1, 1)
                )
                geometry = clebsch_gordan(b.two_j, 1, 2 * rank, 0, a.two_j) / sqrt(a.two_j + 1)
                reduced[row, column] = value / geometry
    return reduced

"""The operators that a Hamiltonian is a sum of, in the isospin and in the proton-neutron form.

Each form lists the single-particle energies first. A two-body term is Σ_M |ab; JM⟩⟨cd; JM| between
normalised antisymmetric pairs, with its Hermitian partner if the pairs differ. The solver takes the
proton-neutron form.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.space import NEUTRON, PROTON, Orbits, ValenceSpace

Pair = tuple[int, int]
PP, NN, PN = (PROTON, PROTON), (NEUTRON, NEUTRON), (PROTON, NEUTRON)


class TwoBodyTerm(NamedTuple):
    """⟨ab; JT|V|cd; JT⟩. Swapping the orbits a and b gives the phase (−1)^(j_a + j_b + J + T)."""

    a: int
    b: int
    c: int
    d: int
    j: int
    t: int


class ProtonNeutronTerm(NamedTuple):
    """⟨ab; J|V|cd; J⟩, where a and c index the orbits of kinds[0], and b and d those of kinds[1].

    `kinds` is PP, NN or PN. Swapping the nucleons a and b gives the phase (−1)^(j_a + j_b − J + 1).
    """

    kinds: Pair
    a: int
    b: int
    c: int
    d: int
    j: int


@cache
def two_body_terms(space: ValenceSpace) -> tuple[TwoBodyTerm, ...]:
    """The independent elements, by T, then J, then pairs, with the larger j first in a pair."""
    return tuple(TwoBodyTerm(*term, t) for t in (0, 1) for term in _like_terms(space.orbits, t))


@cache
def proton_neutron_terms(space: ValenceSpace) -> tuple[ProtonNeutronTerm, ...]:
    """The pp, the nn and then the pn elements, each by J and then by pairs."""
    pairs = product(*(range(len(orbits)) for orbits in space.by_kind))
    terms = {
        PP: _like_terms(space.proton_orbits, 1),
        NN: _like_terms(space.neutron_orbits, 1),
        PN: _between(space.proton_orbits, space.neutron_orbits, pairs),
    }
    return tuple(ProtonNeutronTerm(kinds, *term) for kinds in terms for term in terms[kinds])


@cache
def term_places(space: ValenceSpace) -> dict[ProtonNeutronTerm, int]:
    """Where each two-body term is among the coefficients of the proton-neutron form."""
    energies = sum(map(len, space.by_kind))
    return {term: k for k, term in enumerate(proton_neutron_terms(space), energies)}


@cache
def terms_by_kinds(space: ValenceSpace) -> dict[tuple[int, ...], slice]:
    """Where the coefficients of the proton-neutron form are that act on one nucleon of a kind, or
    on a pair of two kinds."""
    counts: dict[tuple[int, ...], int] = {
        (kind,): len(orbits) for kind, orbits in enumerate(space.by_kind)
    }
    counts |= Counter(term.kinds for term in proton_neutron_terms(space))
    ends = accumulate(counts.values())
    return {kinds: slice(end - counts[kinds], end) for kinds, end in zip(counts, ends, strict=True)}


@cache
def parameter_names(space: ValenceSpace) -> tuple[str, ...]:
    """Of the isospin form: the single-particle energies in orbit order, then `two_body_terms`."""
    name = [str(orbit) for orbit in space.orbits]
    return tuple(f"e({orbit})" for orbit in name) + tuple(
        f"V({name[a]} {name[b]} {name[c]} {name[d]}; J={j} T={t})"
        for a, b, c, d, j, t in two_body_terms(space)
    )


@cache
def proton_neutron_names(space: ValenceSpace) -> tuple[str, ...]:
    """The energies of the protons' orbits, those of the neutrons', then `proton_neutron_terms`."""
    name = [[f"{'pn'[kind]}:{o}" for o in orbits] for kind, orbits in enumerate(space.by_kind)]
    return tuple(f"e({orbit})" for orbit in name[PROTON] + name[NEUTRON]) + tuple(
        f"V({name[k][a]} {name[m][b]} {name[k][c]} {name[m][d]}; J={j})"
        for (k, m), a, b, c, d, j in proton_neutron_terms(space)
    )


@cache
def to_proton_neutron(space: ValenceSpace) -> sparse.csr_array:
    """The matrix that turns the coefficients of the isospin form into the proton-neutron form's.

    pp and nn pairs have T = 1, and with the proton first,

        |ab; JT⟩ = (|ab; J⟩ + (−1)^(j_a + j_b − J + T) |ba; J⟩) / √(2 (1 + δ_ab)).
    """
    two_j, orbits = [orbit.two_j for orbit in space.orbits], len(space.orbits)
    row = term_places(space)

    def parts(a: int, b: int, j: int, t: int) -> dict[Pair, float]:
        phase = (-1) ** ((two_j[a] + two_j[b]) // 2 + j + t)
        return {(a, a): 1.0} if a == b else {(a, b): 0.5**0.5, (b, a): phase * 0.5**0.5}

    entries = [(1.0, k, k % orbits) for k in range(2 * orbits)]
    for column, (a, b, c, d, j, t) in enumerate(two_body_terms(space), orbits):
        if t:
            entries += [(1.0, row[ProtonNeutronTerm(k, a, b, c, d, j)], column) for k in (PP, NN)]
        for first, last in {((a, b), (c, d)), ((c, d), (a, b))}:
            for (bra, x), (ket, y) in product(
                parts(*first, j, t).items(), parts(*last, j, t).items()
            ):
                if bra <= ket:
                    entries.append((x * y, row[ProtonNeutronTerm(PN, *bra, *ket, j)], column))
    values, rows, columns = zip(*entries, strict=True)
    return sparse.csr_array((values, (rows, columns)))


def isospin_squared(space: ValenceSpace) -> Floats:
    """The coefficients of T² = 3n/4 + 2 Σ_{i<j} tᵢ·tⱼ in the isospin form."""
    pair = [
        t * (t + 1) - 1.5 if (a, b) == (c, d) else 0 for a, b, c, d, _, t in two_body_terms(space)
    ]
    return np.array([0.75] * len(space.orbits) + pair)


def _like_terms(orbits: Orbits, t: int) -> list[tuple[int, int, int, int, int]]:
    by_falling_j = sorted(range(len(orbits)), key=lambda orbit: -orbits[orbit].two_j)
    return [
        (a, b, c, d, j)
        for a, b, c, d, j in _between(
            orbits, orbits, combinations_with_replacement(by_falling_j, 2)
        )
        if (j + t) % 2 or (a != b and c != d)
    ]


def _between(
    first: Orbits, second: Orbits, pairs: Iterable[tuple[int, ...]]
) -> Iterator[tuple[int, int, int, int, int]]:
    """(a, b, c, d, J) for each two pairs that can have the same J and parity."""
    parity = {(a, b): first[a].parity * second[b].parity for a, b in pairs}
    for j in range(max((orbit.two_j for orbit in first + second), default=0) + 1):
        coupled = [(a, b) for a, b in parity if triangle(first[a].two_j, second[b].two_j, 2 * j)]
        for bra, ket in combinations_with_replacement(coupled, 2):
            if parity[bra] == parity[ket]:
                yield *bra, *ket, j

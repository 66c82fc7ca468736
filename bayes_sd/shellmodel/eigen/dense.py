"""The solver's slow twin: dense matrices straight from second quantisation, for small nuclei.

It shares no table with the solver, but for the coefficients of the Lawson term. With t the kind,

    H = Σ ε_a n_a + Σ V(ab, cd; J) Σ_M A†(ab; JM) A(cd; JM),
    A†(ab; JM) = (1 + δ_ab)^(−1/2) Σ ⟨j_a m_a, j_b m_b|JM⟩ a†_a a†_b.

In the isospin form, A† has a further factor ⟨½ t_a, ½ t_b|T Tz⟩, and the sums include t and Tz.
"""

from collections import defaultdict
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.angular import clebsch_gordan, raising_factor
from bayes_sd.shellmodel.centre_of_mass import centre_of_mass
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace, substates
from bayes_sd.shellmodel.terms import proton_neutron_terms, two_body_terms

Particle = tuple[int, int, int]
"""Kind, orbit, 2m."""
Determinant = tuple[Particle, ...]


def dense_levels(interaction: Interaction, nucleus: Nucleus) -> dict[State, float]:
    """Every state of the nucleus, spurious or not, with its energy in MeV."""
    space, levels = interaction.space, {}
    for parity in (1, -1):
        if not (basis := _basis(space, nucleus, parity)):
            continue
        own = lifted = _hamiltonian(interaction.at_mass(nucleus.mass), basis)
        if space.lawson:
            lawson = Interaction(space, centre_of_mass(space), proton_neutron=True)
            lifted = own + space.lawson * _hamiltonian(lawson, basis)
        for (two_j, two_t), block in _blocks(interaction, basis).items():
            vectors = block @ np.linalg.eigh(block.T @ lifted @ block)[1]
            energies = np.sum(vectors * (own @ vectors), axis=0)
            for rank, energy in enumerate(energies.tolist(), 1):
                levels[space.state(nucleus, two_j, two_t, rank, parity)] = energy
    return levels


def _blocks(interaction: Interaction, basis: list[Determinant]) -> dict[Any, Floats]:
    """For each 2J and 2T, the vectors that have them."""
    kinds = (False, True)[: 1 + interaction.conserves_isospin]
    casimirs = [_casimir(interaction.space, basis, isospin) for isospin in kinds]
    # Weights that no two (J, T) share make one diagonalisation separate them all.
    _, vectors = np.linalg.eigh(sum(np.pi**k * own for k, own in enumerate(casimirs)))
    squares = np.array([np.sum(vectors * (own @ vectors), axis=0) for own in casimirs])
    labels = np.rint(np.sqrt(1 + 4 * squares.T) - 1).astype(int)
    return {
        (*label, None)[:2]: vectors[:, (labels == label).all(axis=1)]
        for label in np.unique(labels, axis=0).tolist()
    }


def _basis(space: ValenceSpace, nucleus: Nucleus, parity: int) -> list[Determinant]:
    kinds = [
        combinations([(kind, *substate) for substate in substates(space.by_kind[kind])], count)
        for kind, count in enumerate(space.valence(nucleus))
    ]
    limits, hw, _ = space.truncation
    most = [limit.most for limit in limits] + [space.lowest_quanta(nucleus) + (hw or 0)] * (
        hw is not None
    )

    def is_kept(determinant: Determinant) -> bool:
        return (
            sum(two_m for *_, two_m in determinant) == nucleus.mass % 2
            and (-1) ** sum(space.by_kind[t][a].ell for t, a, _ in determinant) == parity
            and all(
                sum(space.weights[t][rule][a] for t, a, _ in determinant) <= allowed
                for rule, allowed in enumerate(most)
            )
        )

    return [p + n for p, n in product(*kinds) if is_kept(p + n)]


def _sparse_operators(
    entries: dict[Any, list[tuple[Any, int, float]]], size: int
) -> dict[Any, sparse.csr_array]:
    """Operators out of the basis, from (result, column, value), with one numbering of results."""
    rows: dict[object, int] = {}
    numbered = {
        key: [(rows.setdefault(r, len(rows)), c, v) for r, c, v in own]
        for key, own in entries.items()
    }
    matrices = {}
    for key, own in numbered.items():
        row, column, value = zip(*own, strict=True)
        matrices[key] = sparse.csr_array((value, (row, column)), shape=(len(rows), size))
    return matrices


def _hamiltonian(interaction: Interaction, basis: list[Determinant]) -> Floats:
    """Of plain terms, without scaling."""
    space, values, by_kind = interaction.space, interaction.values, interaction.proton_neutron
    # The rest of the determinant fixes M and Tz, so one matrix holds A for all of them.
    entries = defaultdict(list)
    for column, determinant in enumerate(basis):
        for first, second in permutations(range(len(determinant)), 2):
            (t_a, a, m_a), (t_b, b, m_b) = determinant[first], determinant[second]
            rest = tuple(p for k, p in enumerate(determinant) if k not in (first, second))
            sign = (-1) ** (first + second - (second > first))
            two_ja, two_jb = space.by_kind[t_a][a].two_j, space.by_kind[t_b][b].two_j
            factors: dict[Any, float] = {(t_a, t_b): (1 + ((t_a, a) == (t_b, b))) ** -0.5}
            if not by_kind:
                factors = {
                    t: clebsch_gordan(1, 2 * t_a - 1, 1, 2 * t_b - 1, 2 * t) / (1 + (a == b)) ** 0.5
                    for t in (0, 1)
                }
            for j, (label, factor) in product(range((two_ja + two_jb) // 2 + 1), factors.items()):
                amplitude = clebsch_gordan(two_ja, m_a, two_jb, m_b, 2 * j) * factor
                entries[a, b, j, label].append((rest, column, sign * amplitude))
    pairs = _sparse_operators(dict(entries), len(basis))

    shift = by_kind * len(space.proton_orbits)
    hamiltonian = np.diag([sum((values[t * shift + a] for t, a, _ in own), 0.0) for own in basis])
    terms = (
        [(*t[1:], t[0]) for t in proton_neutron_terms(space)] if by_kind else two_body_terms(space)
    )
    for (a, b, c, d, j, label), value in zip(terms, values[-len(terms) :], strict=True):
        if (a, b, j, label) in pairs and (c, d, j, label) in pairs:
            term = value * (pairs[a, b, j, label].T @ pairs[c, d, j, label]).toarray()
            hamiltonian += term if (a, b) == (c, d) else term + term.T
    return hamiltonian


def _casimir(space: ValenceSpace, basis: list[Determinant], isospin: bool) -> Floats:
    """J² = J₋J₊ + M(M + 1), or T² alike."""
    entries: list[tuple[object, int, float]] = [((), 0, 0.0)]
    for column, determinant in enumerate(basis):
        for place, (kind, orbit, two_m) in enumerate(determinant):
            raised = (kind + 1, orbit, two_m) if isospin else (kind, orbit, two_m + 2)
            factor = (
                raising_factor(1, 2 * kind - 1)
                if isospin
                else raising_factor(space.by_kind[kind][orbit].two_j, two_m)
            )
            if factor and raised not in determinant:
                result = tuple(sorted((*determinant[:place], raised, *determinant[place + 1 :])))
                entries.append((result, column, factor * (-1) ** (place + result.index(raised))))
    raising = _sparse_operators({"raising": entries}, len(basis))["raising"]
    projection = sum(2 * kind - 1 if isospin else two_m for kind, _, two_m in basis[0]) / 2
    return (raising.T @ raising).toarray() + projection * (projection + 1) * np.eye(len(basis))

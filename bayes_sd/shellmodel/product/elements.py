"""Uncoupling: from the proton-neutron form of `terms` to elements between single-particle states,

    H = Σ ε_α a†_α a_α + Σ_{α<β, γ<δ} W_αβγδ a†_α a†_β a_δ a_γ + Σ V_αβγδ p†_α n†_β n_δ p_γ,

where the first two sums are over each kind of nucleon. An element vanishes unless it keeps M and
parity, so a table lists in each row only the columns that do, by their *slots*.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Floats, Integers
from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.space import PROTON, Orbits, ValenceSpace, substates
from bayes_sd.shellmodel.terms import (
    PN,
    Pair,
    proton_neutron_names,
    term_places,
    terms_by_kinds,
)

Force = Callable[[Integers, Integers, Integers, Integers], Floats]


class Entries(NamedTuple):
    """⟨αβ|term|γδ⟩, where `term` counts all coefficients of the proton-neutron form."""

    alpha: Integers
    beta: Integers
    gamma: Integers
    delta: Integers
    term: Integers
    value: Floats


def single_particle_energies(space: ValenceSpace, kind: int, coefficients: Floats) -> Floats:
    """ε of each of this kind's orbits."""
    return coefficients[terms_by_kinds(space)[kind,]]


def lowest_filling(orbits: Orbits, energies: Floats, particles: int) -> Integers:
    """The occupation of each orbit, if those of the lowest `energies` fill first."""
    places = sorted((k for k, _ in substates(orbits)), key=energies.__getitem__)
    return np.bincount(np.array(places[:particles], int), minlength=len(orbits))


def like_table(space: ValenceSpace, kind: int, coefficients: Floats) -> Floats:
    """W[pair αβ, slot of the pair γδ], with pairs in the order of `np.triu_indices`."""
    table = like_tables(space.whole, kind) @ coefficients
    return np.reshape(table, (len(pair_slots(space.by_kind[kind])), -1))


def proton_neutron_table(space: ValenceSpace, kind: int, coefficients: Floats) -> Floats:
    """V[α, γ, slot of the other kind's jump], for a†_α a_γ of this kind."""
    table = proton_neutron_tables(space.whole, kind) @ coefficients
    return np.reshape(table, (space.capacities[kind], space.capacities[kind], -1))


def monopoles(space: ValenceSpace, kinds: Pair, coefficients: Floats) -> Floats:
    """The mean energy of a pair of nucleons in each two orbits, of these kinds."""
    means = monopole_weights(space.whole, kinds) @ coefficients
    return np.reshape(means, [len(space.by_kind[kind]) for kind in kinds])


def couple(space: ValenceSpace, kinds: Pair, force: Force) -> Floats:
    """The reverse of uncoupling: the coefficients that a force has between these kinds.

    force(α, β, γ, δ) gives ⟨αβ|v|γδ⟩, not antisymmetrised, for substates of `space.orbits`.
    """
    own, every = entries(space.whole, kinds), substates(space.orbits)
    first, second = (
        np.array(
            [every.index((space.orbits.index(orbits[k]), m)) for k, m in substates(orbits)], int
        )
        for orbits in (space.by_kind[kind] for kind in kinds)
    )
    alpha, beta, gamma, delta = (
        first[own.alpha],
        second[own.beta],
        first[own.gamma],
        second[own.delta],
    )
    elements = force(alpha, beta, gamma, delta)
    if kinds != PN:
        elements = elements - force(alpha, beta, delta, gamma)
    # The terms are orthogonal as matrices.
    overlaps, norms = (
        np.bincount(own.term, own.value * each, _term_count(space))
        for each in (elements, own.value)
    )
    return overlaps / np.maximum(norms, 1)


@cache
def pair_slots(orbits: Orbits) -> Integers:
    """Each pair's place among those of its M and parity."""
    two_m, odd = _quantum_numbers(orbits)
    first, second = np.triu_indices(len(two_m), 1)
    return _places(2 * (two_m[first] + two_m[second]) + (odd[first] ^ odd[second]))


@cache
def jump_groups(orbits: Orbits) -> Integers:
    """For a†_α a_γ, with the axes (α, γ): a number for its change of M and of parity."""
    two_m, odd = _quantum_numbers(orbits)
    return 2 * (two_m[:, None] - two_m) + (odd[:, None] ^ odd)


@cache
def jump_slots(orbits: Orbits) -> Integers:
    """Each jump's place in its group."""
    return _places(jump_groups(orbits).ravel()).reshape(jump_groups(orbits).shape)


@cache
def entries(space: ValenceSpace, kinds: Pair) -> Entries:
    """Of each two-body term of these kinds. For like nucleons, α < β and γ < δ."""
    orbits = tuple(space.by_kind[kind] for kind in kinds)
    found = [(np.zeros(0, int),) * 5 + (np.zeros(0),)]
    for own, term in term_places(space).items():
        if own.kinds != kinds:
            continue
        for pairs in {(own[1:3], own[3:5]), (own[3:5], own[1:3])}:
            bra, ket = (_pair_state(*orbits, *pair, own.j, kinds != PN) for pair in pairs)
            left, right = np.nonzero(bra[0][:, None] == ket[0])
            ends = (bra[1][left], bra[2][left], ket[1][right], ket[2][right])
            found.append((*ends, np.full(len(left), term), bra[3][left] * ket[3][right]))
    return Entries(*map(np.concatenate, zip(*found, strict=True)))


@cache
def _pair_state(
    first: Orbits, second: Orbits, a: int, b: int, j: int, are_alike: bool
) -> tuple[Integers, Integers, Integers, Floats]:
    """2M, α, β and the amplitude of a†_α a†_β in the normalised |ab; JM⟩."""
    rows, partners = [], _substates_of(second, b)
    for alpha, two_ma in _substates_of(first, a):
        for beta, two_mb in partners:
            amplitude = clebsch_gordan(first[a].two_j, two_ma, second[b].two_j, two_mb, 2 * j)
            if not amplitude:
                continue
            if not are_alike or alpha < beta:
                same = are_alike and a == b
                rows.append((two_ma + two_mb, alpha, beta, amplitude * 2 ** (same / 2)))
            elif a != b:
                rows.append((two_ma + two_mb, beta, alpha, -amplitude))
    two_m, alphas, betas, amplitudes = map(np.array, zip(*rows, strict=True))
    return two_m, alphas, betas, amplitudes


@cache
def like_tables(space: ValenceSpace, kind: int) -> sparse.csc_array:
    """A column for each term: its flat `like_table`."""
    size, slots = space.capacities[kind], pair_slots(space.by_kind[kind])
    pair = np.zeros((size, size), int)
    pair[np.triu_indices(size, 1)] = np.arange(len(slots))
    own, width = entries(space, (kind, kind)), slots.max() + 1
    places = pair[own.alpha, own.beta] * width + slots[pair[own.gamma, own.delta]]
    return _by_term(space, own, places, len(slots) * width)


@cache
def proton_neutron_tables(space: ValenceSpace, kind: int) -> sparse.csc_array:
    """A column for each term: its flat `proton_neutron_table`."""
    own, size = entries(space, PN), space.capacities[kind]
    jumps = [(own.alpha, own.gamma), (own.beta, own.delta)][:: 1 if kind == PROTON else -1]
    slots = jump_slots(space.by_kind[1 - kind])
    width = slots.max() + 1
    places = (jumps[0][0] * size + jumps[0][1]) * width + slots[jumps[1]]
    return _by_term(space, own, places, size**2 * width)


@cache
def monopole_weights(space: ValenceSpace, kinds: Pair) -> Floats:
    """Σ_J (2J + 1) V(ab, ab; J) / Σ_J (2J + 1), with the axes (ab, term)."""
    weights = np.zeros((*(len(space.by_kind[kind]) for kind in kinds), _term_count(space)))
    for (own, a, b, c, d, j), k in term_places(space).items():
        if own == kinds and (a, b) == (c, d):
            weights[a, b, k] = 2 * j + 1
            if kinds != PN:
                weights[b, a, k] = 2 * j + 1
    weights = weights.reshape(-1, weights.shape[2])
    return weights / weights.sum(axis=1, keepdims=True)


def _by_term(space: ValenceSpace, own: Entries, places: Integers, size: int) -> sparse.csc_array:
    return sparse.csc_array((own.value, (places, own.term)), (size, _term_count(space)))


def _term_count(space: ValenceSpace) -> int:
    return len(proton_neutron_names(space))


def _substates_of(orbits: Orbits, orbit: int) -> list[tuple[int, int]]:
    return [(k, two_m) for k, (own, two_m) in enumerate(substates(orbits)) if own == orbit]


def _quantum_numbers(orbits: Orbits) -> Integers:
    """2m of each substate, and whether its parity is odd."""
    return np.array([(two_m, orbits[k].ell % 2) for k, two_m in substates(orbits)]).T


def _places(groups: Integers) -> Integers:
    """How many earlier elements are of the same group."""
    order = np.argsort(groups, kind="stable")
    return (np.arange(len(order)) - np.searchsorted(groups[order], groups[order]))[
        np.argsort(order)
    ]

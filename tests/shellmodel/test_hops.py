"""Hops against creation and annihilation operators that act on lists of filled substates."""

from itertools import product
from math import sqrt

import numpy as np
import pytest

from bayes_sd.shellmodel.angular import clebsch_gordan
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.basis import MSchemeBasis
from bayes_sd.shellmodel.space import NEUTRON, PROTON, Orbit, ValenceSpace, substates
from bayes_sd.shellmodel.terms import proton_neutron_names
from bayes_sd.shellmodel.transitions.densities import density_hops
from bayes_sd.shellmodel.transitions.hops import apply_hops

P3, P1, S1 = Orbit(0, 1, 3), Orbit(0, 1, 1), Orbit(1, 0, 1)
UNEQUAL = ValenceSpace((P3, S1), (S1, P1, P3), Nucleus(2, 2))
LIMITED = (
    Interaction(UNEQUAL, np.zeros(len(proton_neutron_names(UNEQUAL))), proton_neutron=True)
    .truncated("s1/2=1")
    .space
)


def filled_substates(basis):
    """The place of each basis state, by its sorted (kind, substate) pairs: protons come first."""
    found = {}
    for pair in product(*(range(len(kind)) for kind in basis.species)):
        if (place := basis.index(*np.transpose([pair])).item()) >= 0:
            bits = [kind.bits[own] for kind, own in zip(basis.species, pair, strict=True)]
            found[tuple((k, at) for k in (0, 1) for at in range(8) if bits[k] >> at & 1)] = place
    assert sorted(found.values()) == list(range(basis.dimension))
    return found


def plain_densities(initial, final, rank, made, removed):
    """ρ_ab as matrices, of shape (final dimension, a and b, initial dimension)."""
    space, two_k, two_q = initial.space, round(2 * rank), final.two_m - initial.two_m
    orbits, targets = space.orbits, filled_substates(final)
    modes = {
        (kind, at): (own[orbit], two_m)
        for kind, own in enumerate(space.by_kind)
        for at, (orbit, two_m) in enumerate(substates(own))
    }
    matrices = np.zeros((final.dimension, len(orbits), len(orbits), initial.dimension))
    for filled, column in filled_substates(initial).items():
        for left in [None] if removed is None else [own for own in filled if own[0] == removed]:
            rest = [own for own in filled if own != left]
            for entered in (own for own in modes if own[0] == made and own not in rest):
                after, (a, two_ma) = tuple(sorted([*rest, entered])), modes[entered]
                if after not in targets:
                    continue
                b, weight, passed = a, a.two_j == two_k, after.index(entered)
                if left:
                    (b, two_mb), passed = modes[left], passed + filled.index(left)
                    weight = clebsch_gordan(b.two_j, two_mb, two_k, two_q, a.two_j)
                    weight *= (two_ma == two_mb + two_q) / sqrt(a.two_j + 1)
                place = targets[after], orbits.index(a), orbits.index(b), column
                matrices[place] += (-1) ** passed * weight
    reduction = clebsch_gordan(initial.two_m, initial.two_m, two_k, two_q, final.two_m)
    return matrices.reshape(final.dimension, -1, initial.dimension) * (
        sqrt(final.two_m + 1) / reduction
    )


@pytest.mark.parametrize("space", [UNEQUAL, LIMITED], ids=["whole", "limited"])
@pytest.mark.parametrize(
    ("initial", "final", "rank", "made", "removed"),
    [
        (("9Be", 1, -1), ("9Be", 3, -1), 2, PROTON, PROTON),
        (("9B", 1, -1), ("9B", 1, 1), 1, NEUTRON, NEUTRON),
        (("9Be", 3, 1), ("9B", 1, 1), 1, PROTON, NEUTRON),
        (("8B", 2, 1), ("8Be", 0, -1), 1, NEUTRON, PROTON),
        (("7Be", 1, -1), ("7Li", 1, -1), 0, NEUTRON, PROTON),
        (("8B", 2, 1), ("9B", 1, -1), 1.5, NEUTRON, None),
        (("6He", 0, 1), ("7Li", 1, 1), 0.5, PROTON, None),
    ],
)
def test_hops_and_their_adjoints_agree_with_second_quantisation(
    space, initial, final, rank, made, removed
):
    source, target = (
        MSchemeBasis(space, Nucleus.from_name(name), *rest) for name, *rest in (initial, final)
    )
    expected = plain_densities(source, target, rank, made, removed)
    assert expected.any()
    hops = density_hops(source, target, rank, made, removed)
    forward = apply_hops(hops, source, target, np.eye(source.dimension))
    backward = apply_hops(hops.adjoint, target, source, np.eye(target.dimension))
    used = forward.shape[1]
    assert not expected[:, used:].any()
    np.testing.assert_allclose(forward, expected[:, :used], atol=1e-6)
    np.testing.assert_allclose(backward.T, expected[:, :used], atol=1e-6)

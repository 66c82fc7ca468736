"""The short cuts for nuclei of one kind of nucleon, against the general path."""

import numpy as np
import pytest

from bayes_sd.shellmodel.terms import parameter_names
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.jscheme.multiplets import multiplets
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.determinants import species
from bayes_sd.shellmodel.product.elements import uncouple
from bayes_sd.shellmodel.space import PF, SD


def coefficients(space):
    return np.random.default_rng(0).standard_normal(len(parameter_names(space)))


@pytest.mark.parametrize(
    ("space", "name", "spins"),
    [(SD, "18O", (0, 4)), (SD, "21Al", (1, 3, 7)), (SD, "28O", (0,)), (PF, "44Ca", (4, 6, 12))],
)
@pytest.mark.parametrize("width", [3, 20])
def test_products_against_the_general_path(space, name, spins, width):
    fast, general = (CoupledBasis(space, Nucleus.from_name(name), spins) for _ in range(2))
    assert fast.mscheme.lone_sector
    vars(general.mscheme)["lone_sector"] = None
    rng, values = np.random.default_rng(1), coefficients(space)
    vectors = {
        j: rng.standard_normal((len(diagonal), width), np.float32)
        for j, diagonal in fast.approximate_diagonal(values).items()
    }
    found, expected = (b.apply(b.operator(values, 7.0), vectors) for b in (fast, general))
    for j in spins:
        np.testing.assert_allclose(found[j], expected[j], atol=2e-4)

    # The terms that are skipped must add nothing to H.
    total = {j: -7.0 * columns for j, columns in vectors.items()}
    for _, products in fast.apply_terms(vectors, values):
        total = {j: total[j] + products[j] for j in spins}
    for j in spins:
        np.testing.assert_allclose(total[j], expected[j], atol=2e-4)


def test_monopole_energies_are_the_means_over_each_partition():
    states, elements = multiplets(species(SD, 5)), uncouple(SD, coefficients(SD))
    energies = states.like_particle_energies(elements, np.ones(len(states.two_j), bool))
    partition = np.unique(states.occupations, axis=0, return_inverse=True)[1].ravel()
    weights = states.two_j + 1
    means = np.bincount(partition, weights * energies) / np.bincount(partition, weights)
    assert states.monopole_energies(elements) == pytest.approx(means[partition], abs=1e-4)

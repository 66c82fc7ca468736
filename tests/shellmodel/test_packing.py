"""Every way of sharing lanes, against the dense twin's spectrum."""

import numpy as np
import pytest

from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme import coupled, multiplets
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.jscheme.packing import Halved, Paired, Single, Whole
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product import basis as mscheme
from bayes_sd.shellmodel.product import pairs
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.terms import parameter_names, proton_neutron_names
from bayes_sd.shellmodel.threads import using_threads

INTERACTION = Interaction(SD, np.random.default_rng(0).normal(0, 1.5, len(parameter_names(SD))))
CASES = {
    "20Ne": [0, 2, 4, 6, 8, 10, 16],
    "20F": [2, 4, 6, 12],
    "21F": [1, 3, 5, 7, 11],
    "21Mg": [9, 11, 13],
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    nucleus, spins = Nucleus.from_name(request.param), CASES[request.param]
    levels = dense_levels(INTERACTION, nucleus).items()
    return nucleus, {j: sorted(e for state, e in levels if state.two_j == j) for j in spins}


def require_spectrum(basis, operator, expected):
    """H times the unit vectors of every J at once is H itself."""
    units = {j: np.eye(len(own), dtype=np.float32) for j, own in expected.items()}
    for two_j, matrix in basis.apply(operator, units).items():
        assert matrix == pytest.approx(matrix.T, abs=1e-4)
        assert np.linalg.eigvalsh(matrix) == pytest.approx(expected[two_j], abs=1e-4)


@pytest.mark.parametrize("way", [Whole, Halved, Paired, Single])
def test_each_packing(case, way):
    nucleus, expected = case
    basis = CoupledBasis(SD, nucleus, 1, expected, stretched=min(expected) > 8)
    basis._packings = [packing := way(basis._coupling)]
    assert way is Whole or packing.share < 1 or basis.mscheme.two_m > 1
    require_spectrum(basis, basis.operator(INTERACTION.elements(nucleus.mass)), expected)


@pytest.mark.parametrize(("cost", "piece"), [(-np.inf, 1), (np.inf, 1000)])
def test_rotations_in_many_steps_and_pieces_or_in_one(case, cost, piece, monkeypatch):
    monkeypatch.setattr(multiplets, "_COST_OF_A_STEP", cost)
    monkeypatch.setattr(multiplets, "_PIECE", piece)
    monkeypatch.setattr(coupled, "multiplets", multiplets._multiplets)
    nucleus, expected = case
    basis = CoupledBasis(SD, nucleus, 1, expected, stretched=min(expected) > 8)
    with using_threads(2):
        require_spectrum(basis, basis.operator(INTERACTION.elements(nucleus.mass)), expected)


@pytest.mark.parametrize("keeps_matrices", [True, False])
def test_tables_for_a_few_vectors_in_three_threads(case, keeps_matrices, monkeypatch):
    """As a nucleus with many determinants has them."""
    for module in (coupled, mscheme):
        monkeypatch.setattr(module, "FEW_DETERMINANTS", 0)
    monkeypatch.setattr(coupled, "_OVERHEAD", 0)
    monkeypatch.setattr(pairs, "_SMALL_MATRIX", 0)
    monkeypatch.setattr(pairs, "_MANY_SPECTATORS", 0 if keeps_matrices else np.inf)
    nucleus, expected = case
    basis = CoupledBasis(SD, nucleus, 1, expected, stretched=min(expected) > 8)
    operator = basis.operator(INTERACTION.elements(nucleus.mass), few=True)
    assert not operator.blocks.all() or basis.mscheme.two_m > 1
    with using_threads(3):
        require_spectrum(basis, operator, expected)


@pytest.mark.parametrize("few_determinants", [0, 5000])
@pytest.mark.parametrize("name", ["22Na", "25O", "27Ne", "35Cl"])
def test_all_terms_at_once_against_one_product_for_each(name, few_determinants, monkeypatch):
    monkeypatch.setattr(mscheme, "FEW_DETERMINANTS", few_determinants)
    nucleus, rng = Nucleus.from_name(name), np.random.default_rng(1)
    basis = CoupledBasis(SD, nucleus, 1, [nucleus.mass % 2 + k for k in (2, 4, 8)])
    sizes = dict(zip(basis.spins, basis._coupling.sizes, strict=True))
    bras, kets = (
        {j: rng.standard_normal((n, 7), np.float32) / n**0.5 for j, n in sizes.items()}
        for _ in range(2)
    )
    found = basis.terms_between(bras, kets)
    terms = np.eye(len(proton_neutron_names(SD)))
    expected = {j: np.zeros((7, len(terms))) for j in sizes}
    for term, products in basis.apply_each(kets, terms):
        for j, own in products.items():
            expected[j][:, term] = np.vecdot(bras[j].T, own.T)
    for j, own in expected.items():
        assert np.abs(found[j] - own).max() < 1e-5 * np.abs(own).max()

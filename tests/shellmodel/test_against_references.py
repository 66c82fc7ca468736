"""Energies against KSHELL (`levels.csv`) and an independent prototype (`fit_levels_usdb.csv`)."""

import csv
import os
from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from bayes_sd.formats.interactions import read_interaction
from bayes_sd.formats.models import load_model
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.scales import with_scales
from bayes_sd.results.workers import open_runner
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.terms import two_body_terms

TOLERANCE = 2e-4


def kshell_levels(data, interaction):
    levels = defaultdict(dict)
    with (data / "levels.csv").open() as file:
        for row in csv.DictReader(file):
            if row["interaction"] == interaction:
                nucleus = Nucleus(int(row["Z"]), int(row["N"]))
                state = State(nucleus, int(row["twoJ"]), int(row["twoT"]), int(row["index"]), +1)
                levels[nucleus][state] = float(row["kshell_MeV"])
    return levels


def test_all_854_usdb_levels(data, start):
    expected = kshell_levels(data, "usdb")
    assert sum(map(len, expected.values())) == 854
    for nucleus, levels in expected.items():
        assert dict(lowest_levels(start, nucleus, 10)) == pytest.approx(levels, abs=TOLERANCE)


@pytest.mark.parametrize("name", ["usda", "ckpot", pytest.param("gxpf1a", marks=pytest.mark.slow)])
def test_other_interactions_and_spaces(data, name):
    path = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "third_party"), "kshell", f"{name}.snt")
    if not path.exists():
        pytest.skip("KSHELL's interaction files are not here")
    interaction, expected = read_interaction(path), kshell_levels(data, name)
    assert expected
    for nucleus, levels in expected.items():
        found = dict(lowest_levels(interaction, nucleus, len(levels)))
        assert found == pytest.approx(levels, abs=TOLERANCE)


@pytest.fixture(scope="module")
def paper():
    model = load_model("paper")
    with open_runner() as runner:
        exact = ExactEnergies(model.interaction, model.table.states, runner)
        return model, *exact.linearise(model.interaction.values)


def test_the_608_fitted_levels(data, paper):
    model, energies, _ = paper
    with (data / "fit_levels_usdb.csv").open() as file:
        expected = {
            (row["nucleus"], 2 * Fraction(row["J"]), int(row["n"])): float(row["energy_MeV"])
            for row in csv.DictReader(file)
        }
    found = {
        (str(s.nucleus), s.two_j, s.rank): e
        for s, e in zip(model.table.states, energies, strict=True)
    }
    assert len(found) == 608
    assert found == pytest.approx(expected, abs=TOLERANCE)


def test_sum_rules_of_all_608_derivatives(paper):
    """Exact: they count the nucleons and the pairs, and H is homogeneous in λ."""
    model, energies, jacobian = paper
    mass = np.array([state.nucleus.mass for state in model.table.states])
    nucleons = mass - 16
    diagonal = [(a, b) == (c, d) for a, b, c, d, *_ in two_body_terms(model.interaction.space)]
    pairs = nucleons * (nucleons - 1) / 2 * (18 / mass) ** 0.3
    assert jacobian[:, :3].sum(axis=1) == pytest.approx(nucleons, abs=1e-4)
    assert jacobian[:, 3:] @ diagonal == pytest.approx(pairs, abs=3e-4)
    assert jacobian @ model.interaction.values == pytest.approx(energies, abs=TOLERANCE)


def test_the_papers_hessian_at_usdb(paper):
    """The authors' code has 158.545 keV; the eigenvalues are the independent prototype's."""
    model, energies, jacobian = paper
    values = model.interaction.values
    linear = Linearised(
        model.likelihood, model.prior.of(model.interaction), values, energies, jacobian
    )
    linear = with_scales(linear, "chi2", refit=False)
    laplace = linear.laplace()
    assert linear.values[0] == pytest.approx(0.158545, abs=5e-5)
    assert model.table.rms(energies) == pytest.approx(0.1501, abs=5e-5)
    expected = [12_720_000, 463_100, 84_320, 73_800, 12_550, 10.15, 7.82, 3.07]
    assert laplace.eigenvalues[[0, 1, 2, 3, 4, 63, 64, 65]] == pytest.approx(expected, rel=0.01)

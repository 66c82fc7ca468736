"""Fits that break isospin, have two parities or hold a part of H. The levels are the dense twin's,
for invented interactions."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd import Model, Prior
from bayes_sd.calibration.drift import mean_slopes
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.errors import InputError
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.formats.models import load_model, save_model
from bayes_sd.laplace.linear import Linearised
from bayes_sd.likelihood.isoscalar import in_proton_neutron_form, with_isoscalar_parameters
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.numerics import differences
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import proton_neutron_names
from bayes_sd.tasks import Runner

UNEQUAL = ValenceSpace(
    (Orbit(0, 1, 1), Orbit(0, 2, 5), Orbit(1, 0, 1), Orbit(0, 2, 3)),
    (Orbit(1, 0, 1), Orbit(0, 2, 3), Orbit(0, 3, 7), Orbit(1, 1, 3)),
    Nucleus(6, 14),
)
SHIFTS = {"e(p:d5/2)": 0.3, "e(n:f7/2)": -0.2, "monopole(p:* n:*)": 0.1}
HEADER = "nucleus,J,T,n,kind,energy_MeV,error_MeV\n"


def invented(space, size, seed):
    values = np.random.default_rng(seed).normal(0, size, len(proton_neutron_names(space)))
    return Interaction(space, values, MassScaling(20 + seed, 0.1 * seed), proton_neutron=True)


def measured(truth, names, count=6):
    rng, levels = np.random.default_rng(0), []
    for name in names.split():
        exact = dense_levels(truth, Nucleus.from_name(name))
        noisy = {s: exact[s] + rng.normal(0, 0.02) for s in sorted(exact, key=exact.get)[:count]}
        ground, *excited = sorted(noisy, key=noisy.get)
        levels.append(Level(ground, "absolute", noisy[ground], 0.0))
        levels += [Level(s, "excitation", noisy[s] - noisy[ground], 0.0) for s in excited]
    return LevelTable(tuple(levels))


@pytest.fixture(scope="module")
def unequal():
    start = replace(invented(UNEQUAL, 1, 1), fixed=[invented(UNEQUAL, 0.1, 2)])
    start, prior = start.truncated("n:f7/2=1", lawson=0), Prior(0.5, combinations=list(SHIFTS))
    truth = start.along(prior.basis(start)).with_values(list(SHIFTS.values()))
    return Model(start, measured(truth, "21C 21N 22C 22N 22O 23N"), prior=prior, keep_outliers=True)


@pytest.fixture(scope="module")
def charged(p_shell_truth):
    """The invented p-shell interaction, with protons 1 MeV higher and small random elements."""
    rest = invented(P, 0.05, 3)
    rest.values[:2] += 1
    return replace(p_shell_truth, fixed=[rest])


@pytest.mark.filterwarnings("ignore:.*lies below")  # The noise swaps close levels.
def test_a_study_with_two_parities_and_unequal_cores(unequal, tmp_path):
    assert len(unequal.given_interaction.values) > 200
    assert {state.parity for state in unequal.table.states} == {1, -1}
    options = {"samplers": ["emcee"], "report": False, "min_ess": 50, "runner": Runner()}
    bayes_sd.run(unequal, tmp_path / "run", **options)

    run = bayes_sd.Run.open(tmp_path / "run")
    assert run.model.fingerprints == unequal.fingerprints
    assert run.model.interaction.names == tuple(SHIFTS)
    draws = run.draws().parameters
    assert np.all(np.abs(draws.mean(axis=0) - list(SHIFTS.values())) < 3 * draws.std(axis=0))
    assert np.all(np.abs(draws.mean(axis=0)) > 5 * draws.std(axis=0))  # The start is ruled out.
    assert run.energy_coverage.subsets["all levels"].p95 > 0.85

    truth = run.model.interaction.with_values(list(SHIFTS.values()))
    exact = dense_levels(truth, Nucleus.from_name("23O"))
    lowest = min(exact, key=exact.get)
    (found,) = bayes_sd.predict([f"E(23O, {lowest.label})"], run=run, runner=Runner())
    assert abs(np.median(found.draws) - exact[lowest]) < 3 * found.draws.std() < 1


def test_the_prior_of_a_few_combinations_is_that_of_all_the_terms(unequal):
    start, centre = unequal.given_interaction, {"e(p:d5/2)": 0.4}
    model = replace(unequal, prior=replace(unequal.prior, centre=centre))
    shifts = np.random.default_rng(0).normal(size=(5, 3))
    values = start.values + shifts @ np.array(list(model.prior.basis(start).values()))
    means = [centre.get(name, value) for name, value in zip(start.names, start.values, strict=True)]
    expected = stats.norm(means, 0.5).logpdf(values).sum(axis=1)
    assert np.ptp(model.parameter_prior.log_density(shifts) - expected) < 1e-9
    assert replace(model, prior=Prior(0.5)).interaction is start


def test_models_that_differ_have_different_fingerprints(unequal):
    start, first = unequal.given_interaction, unequal.table.levels[0]
    flipped = replace(first, state=replace(first.state, parity=-first.state.parity, rank=1))
    interactions = [
        start.truncated(lawson=0),
        start.truncated("n:f7/2=2", lawson=0),
        start.truncated("n:f7/2=1", hw=5, lawson=0),
        start.truncated("n:f7/2=1", lawson=1),
        replace(start, fixed=()),
    ]
    along = [start.along({"a": row}) for row in np.eye(len(start.values))[:2]]
    models = [
        unequal,
        *(replace(unequal, interaction=own) for own in interactions),
        *(replace(unequal, interaction=own, prior=Prior()) for own in along),
        replace(unequal, table=LevelTable((first,))),
        replace(unequal, table=LevelTable((flipped,))),
        replace(unequal, prior=Prior(0.5, combinations=list(SHIFTS)[:2])),
    ]
    assert len({tuple(model.fingerprints.values()) for model in models}) == len(models)


def test_the_isoscalar_part_is_fitted_and_the_rest_held(charged, p_shell_truth, tmp_path):
    whole, table = charged.at_mass(8), measured(charged, "6Li 7Li 7Be")
    split = with_isoscalar_parameters(whole)
    assert split.elements(8) == pytest.approx(charged.elements(8))
    assert with_isoscalar_parameters(split.fixed[0]).values == pytest.approx(0, abs=1e-12)
    same = with_isoscalar_parameters(in_proton_neutron_form(p_shell_truth))
    assert same.values == pytest.approx(p_shell_truth.values)

    centres = Prior(0.3, centre=whole).centres(split)
    assert list(centres.values()) == pytest.approx(split.values)

    breaking = {"protons": {"e(p:p1/2)": 1, "monopole(p:p3/2 p:p3/2)": 0.5}}
    priors = Prior(0.3, isoscalar=True), Prior(isospin_breaking=breaking), Prior()
    for k, (prior, count) in enumerate(zip(priors, (17, 18, 38), strict=True)):
        model = Model(whole, table, prior=prior)
        assert len(model.interaction.values) == count
        assert model.interaction.elements(8) == pytest.approx(whole.elements(8))
        save_model(model, tmp_path / str(k))
        assert load_model(tmp_path / str(k)).fingerprints == model.fingerprints
    with pytest.raises(InputError, match="breaks isospin"):
        Model(p_shell_truth, table)


def test_ranks_within_one_isospin_are_counted_again(charged, p_shell_truth, tmp_path):
    nucleus, path = Nucleus.from_name("10B"), tmp_path / "levels.csv"
    before, after = dense_levels(p_shell_truth, nucleus), dense_levels(charged, nucleus)
    states = sorted((s for s in before if s.two_j == 4), key=before.get)[:4]
    assert {state.two_t for state in states} == {0, 2}
    rows = [f"10B,2,{s.two_t // 2 or ''},{s.rank},excitation,{k},0" for k, s in enumerate(states)]
    path.write_text(HEADER + "\n".join(rows))
    table = read_levels(path, charged)
    assert table.states == tuple(sorted((s for s in after if s.two_j == 4), key=after.get)[:4])
    write_levels(table, path)
    assert read_levels(path, charged) == table
    with pytest.raises(InputError, match="conserves isospin"):
        read_levels(path, p_shell_truth)
    path.write_text(path.read_text().replace("any", ""))
    with pytest.raises(InputError, match=r"10B 2_\d could be either.*Add a column T"):
        read_levels(path, charged)


@pytest.mark.parametrize("name", ["10B", "8Be"])
def test_a_table_without_t_is_read_only_while_both_counts_agree(
    charged, p_shell_truth, tmp_path, name
):
    """The dense solver says how many 2+ states lie below the first with T = 1."""
    exact, path = dense_levels(p_shell_truth, Nucleus.from_name(name)), tmp_path / "levels.csv"
    below = [s.two_t for s in sorted(exact, key=exact.get) if s.two_j == 4].index(2)
    head = f"nucleus,J,n,Ex,error\n{name},3,1,0,0\n" if name == "10B" else "nucleus,J,n,Ex,error\n"
    rows = [f"{name},2,{k + 1},{k + (name == '10B')},0" for k in range(below + 1)]
    path.write_text(head + "\n".join(rows[:-1]))
    assert max(state.rank for state in read_levels(path, charged).states) == max(below, 1)
    path.write_text(head + "\n".join(rows))
    with pytest.raises(InputError, match=f"{name} 2_{below + 1} could be either"):
        read_levels(path, charged)


def test_a_table_of_two_parities_needs_each_sign(unequal, tmp_path):
    path, start = tmp_path / "levels.csv", unequal.interaction
    path.write_text("nucleus,J,parity,n,Ex,error\n22N,1+,,1,0,0\n22N,1,-,1,1,0\n22N,(1)-,-1,2,2,0")
    assert [s.label for s in read_levels(path, start).states] == ["1+_1", "1-_1", "1-_2"]
    for row, message in (("1,", "needs its sign"), ("1+,-", "contradicts"), ("1,x", "Write")):
        path.write_text(f"nucleus,J,parity,n,Ex,error\n22N,{row},1,0,0")
        with pytest.raises(InputError, match=message):
            read_levels(path, start)


def test_masses_are_real_where_the_interaction_has_coulomb(tmp_path):
    """AME2020's binding energies are 127.619 (16O), 132.143 (18Ne) and 139.808 MeV (18O)."""
    model, path = load_model("coulomb"), tmp_path / "levels.csv"
    energies = {str(lv.state): lv.energy for lv in model.table.levels}
    assert [energies["18Ne 0_1"], energies["18O 0_1"]] == pytest.approx([-4.524, -12.189], abs=2e-3)
    path.write_text(HEADER + "24Mg,0,,1,absolute,-87.104,0")
    with pytest.raises(InputError, match="Coulomb energy taken out"):
        read_levels(path, model.interaction)


@pytest.mark.parametrize("proton_neutron", [False, True])
def test_mean_slopes_give_the_mean_of_all_levels(charged, proton_neutron):
    own = replace(charged.at_mass(9), fixed=()) if proton_neutron else replace(charged, fixed=())
    exact = dense_levels(own, Nucleus(5, 3))
    mean = np.average(list(exact.values()), weights=[state.two_j + 1 for state in exact])
    slopes = mean_slopes(replace(own, fixed=charged.fixed), np.array([[5, 3]]))
    assert slopes @ own.values == pytest.approx([mean])


def test_mirror_levels_share_their_error_in_the_calibration(charged):
    """Each pair is moved by one error of 0.2 MeV, which their difference must not feel."""
    table, rng, moves = (
        measured(charged, "6He 6Be 7Li 7Be 8Li 8B 9Be 9B"),
        np.random.default_rng(1),
        {},
    )
    levels = []
    for level in table.levels:
        move = moves.setdefault(
            replace(level.state, nucleus=level.state.nucleus.mass), rng.normal(0, 0.2)
        )
        levels.append(replace(level, energy=level.energy + move))
    model = Model(charged, LevelTable(tuple(levels)), prior=Prior(0.1), keep_outliers=True)
    start = model.interaction.values
    exact = ExactEnergies(charged, table.states).linearise(start)
    mode = Linearised(model.likelihood, model.parameter_prior, start, *exact)
    calibration = EnergyCalibration.from_mode(charged, mode)
    found = calibration.mirror_differences().summarise()
    assert found.size >= 18
    assert found.p95 > 0.85
    assert found.rms < 0.06
    assert found.width < 0.08 < calibration.scales.values["level"]

    form, point = calibration.form.prior, calibration.scales.mean + 0.3
    slopes = differences(lambda moved: calibration.kriging.log_marginal(form, moved)[0], point)
    assert calibration.kriging.log_marginal(form, point)[1] == pytest.approx(slopes, abs=1e-3)


def test_the_example_above_tin(tmp_path):
    source = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "third_party")) / "kshell" / "cwg2.snt"
    if not source.exists():
        pytest.skip("It needs KSHELL's cwg2.snt.")
    shutil.copy(source, shutil.copytree(MODELS / "tin132", tmp_path / "tin"))
    model = load_model(tmp_path / "tin")
    assert (len(model.given_interaction.values), len(model.interaction.values)) == (1318, 13)
    assert {state.parity for state in model.table.states} == {1, -1}

"""The built-in model of the pf shell, and how a nucleus finds its shell's posterior."""

import json

import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd import InputError
from bayes_sd.api.sources import shipped_run
from bayes_sd.formats.built_in_tables import masses
from bayes_sd.quantities.coulomb import PF_MIRROR_ERRORS, pf_coulomb
from bayes_sd.resources import PF_RUN
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF
from bayes_sd.tasks import Runner


@pytest.fixture(scope="module")
def run():
    return bayes_sd.Run.open(PF_RUN)


@pytest.mark.parametrize(
    ("about", "name"),
    [
        (None, "sd"),
        ("40Ca", "sd"),
        (["Ex(28Si, 2_1)", "2 * Sn(ca-40)"], "sd"),
        ("Ca50", "pf"),
        ("42Sc, 7_1", "pf"),
        (["E(40Ca, 0_1) - E( 41Ca , 7/2-_1)"], "pf"),
        (Nucleus(22, 24), "pf"),
        ("halflife(49Ca)", "pf"),
        ("1 - Sp(41Sc)", "pf"),
        ("Qbeta(40Ca)", "sd"),
        ("46V, 2_1(T=1) -> 0_1", "pf"),
    ],
)
def test_a_nucleus_picks_its_shell(about, name):
    assert shipped_run(about).identity["name"] == name


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (["Ex(18O, 2_1)", "Ex(42Ca, 2_1)"], "18O is in the sd shell and 42Ca in the pf"),
        ("Sn(42Ca) - Sn(18O)", "one shell at a time"),
        ("logft(42K, 2_1 -> 42Ca, 2_1)", "42K .* outside the sd space.* pf space"),
    ],
)
def test_a_mix_of_shells_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        bayes_sd.predict(asked)


def test_choosing_the_shell_does_not_use_up_a_generator():
    with pytest.raises(InputError, match="2_99 does not exist"):
        bayes_sd.predict(f"Ex({mass}Ca, 2_99)" for mass in [42])


def test_predict_straight_after_installation(command):
    """ENSDF has the 2+ of 42Ca at 1.525 MeV. The core adds most of its B(E2)."""
    asked = "Ex(42Ca, 2_1)", "BE2(42Ca, 2_1 -> 0_1)"
    done = command("predict", *asked, "--workers", 1, "--draws", 200, "--json")
    found = json.loads(done.stdout)
    energy, strength = found["observables"]
    assert found["model"] == "pf"
    assert energy["median"] == pytest.approx(1.525, abs=energy["p84"] - energy["p16"])
    assert "sd shell" in json.dumps(strength)
    assert strength["p84"] > 50  # ENSDF has 82 e²fm⁴.


def test_an_exported_interaction_has_the_calibrated_levels_of_every_isospin(tmp_path):
    """42Sc has a T = 1 ground state below its T = 0 levels."""
    names, runner = ["Ex(42Sc, 1_1)", "Ex(42Sc, 7_1)", "Ex(42Sc, 2_1(T=1))"], Runner()
    path = bayes_sd.export(tmp_path, kind="snt", best=True, nucleus="42Sc", runner=runner)[0]
    exported = bayes_sd.evaluate(names, bayes_sd.read_interaction(path), runner=runner)
    predicted = bayes_sd.predict(names, runner=runner)
    assert [v.value for v in exported] == pytest.approx([e.median for e in predicted], abs=0.03)


def test_constants_in_a_dict_are_refused():
    for ask in (bayes_sd.predict, bayes_sd.evaluate):
        with pytest.raises(bayes_sd.InputError, match="Constants"):
            ask("BE2(42Ca, 2_1 -> 0_1)", constants={"e_n": 0.5})


def test_export_for_a_nucleus_takes_its_shell(tmp_path):
    (path,) = bayes_sd.export(tmp_path, kind="snt", best=True, nucleus="43Ca")
    assert bayes_sd.read_interaction(path).space == PF


def test_the_levels(run):
    table = run.model.table
    assert len(table) >= 200
    assert run.model.fingerprints == bayes_sd.load_model("pf").fingerprints
    assert {nucleus.protons for nucleus in table.nuclei} == {20, 21, 22, 23, 24}
    assert max(dimension(PF, nucleus) for nucleus in table.nuclei) > 1e6


def test_the_levels_choose_the_priors_width(run):
    """The evidence of the linearised model, as one dense Gaussian over the levels."""
    mode, table, start = run.fit.mode, run.model.table, run.model.interaction.values
    residuals = mode.residuals - mode.jacobian @ (start - mode.parameters)
    noise = np.linalg.inv(mode.errors.covariance(mode.errors.values).solve(np.eye(len(table))))

    def evidence(width):
        covariance = noise + width**2 * mode.jacobian @ mode.jacobian.T
        return stats.multivariate_normal.logpdf(residuals, cov=covariance)

    best = max(map(evidence, np.geomspace(0.03, 0.5, 20)))
    assert evidence(run.model.prior.width) > best - 1
    assert evidence(2 * run.model.prior.width) < best - 2


def test_the_coulomb_energy_gives_mirror_nuclei_one_energy():
    """On AME2020's pairs above A = 56, which its constants were not fitted to."""
    known = {n: mass.energy for n, mass in masses().items() if mass.is_measured}
    rich = [n for n in known if n.protons > n.neutrons and n.mass > 56]
    misses = [known[n] + pf_coulomb(n) - known[n.mirror] - pf_coulomb(n.mirror) for n in rich]
    assert len(misses) >= 3
    assert np.abs(misses).max() < 0.3  # Of differences of 10 to 20 MeV.


@pytest.mark.parametrize("is_above_nickel", [False, True])
def test_the_error_of_the_coulomb_energy_is_what_it_misses(is_above_nickel):
    """On each of AME2020's mirror pairs, with the constants fitted to the others."""
    known = {n: mass.energy for n, mass in masses().items() if mass.is_measured}
    rich = [n for n in known if n.protons > n.neutrons >= 20]
    terms = np.array([[p - n, (p * (p - 1) - n * (n - 1)) / 2] for p, n in map(PF.valence, rich)])
    shifts, misses = np.array([known[n.mirror] - known[n] for n in rich]), []
    for k, nucleus in enumerate(rich):
        if (nucleus.protons > 28) == is_above_nickel:
            others = [n != nucleus and n.mass <= 56 for n in rich]
            misses.append(
                shifts[k] - terms[k] @ np.linalg.lstsq(terms[others], shifts[others], rcond=None)[0]
            )
    rms = np.sqrt(np.mean(np.square(misses)))
    assert rms == pytest.approx(PF_MIRROR_ERRORS[is_above_nickel], abs=0.005)
    own = [n for n in rich if (n.protons > 28) == is_above_nickel]
    shipped = [known[n] + pf_coulomb(n) - known[n.mirror] - pf_coulomb(n.mirror) for n in own]
    assert np.sqrt(np.mean(np.square(shipped))) < PF_MIRROR_ERRORS[is_above_nickel] + 0.005


def test_proton_separation_and_beta_decay():
    """Against AME2020's reaction energies. 42Ti and 43Ti are not in the fit."""
    measured = {"Sp(43Sc)": 4.930, "S2p(42Ti)": 4.836, "Qbeta(43Sc)": 2.221, "Qbeta(43Ti)": 6.873}
    found = bayes_sd.predict(list(measured), draws=400, runner=Runner())
    for name, value in measured.items():
        draws = found[name].draws
        assert abs(np.median(draws) - value) < 3 * draws.std() < 0.5
        assert found[name].measured.value == pytest.approx(value, abs=0.01)
    # Between mirrors the interaction cancels, and the Coulomb energy's error is all that is left.
    assert found["Qbeta(43Ti)"].draws.std() == pytest.approx(PF_MIRROR_ERRORS[0], rel=0.15)
    assert "Coulomb shift" not in " ".join(found["Qbeta(43Ti)"].notes)


def test_a_draw_against_the_exact_solver(run):
    """In the small nuclei, to the 2 keV that the emulator is held to."""
    table, chains = run.model.table, run.chains()
    rows = [k for k, state in enumerate(table.states) if dimension(PF, state.nucleus) < 3000]
    parameters, values = run.fit.split(chains.points[:1, 100])
    exact = ExactEnergies(run.model.interaction, [table.states[k] for k in rows], Runner())
    energies = table.energies.copy()
    energies[rows] = exact.energies(parameters)[0]
    means = run.fit.mode.errors.mean_residuals(values, (table.energies - energies)[None])[0]
    own = np.unique(table.nucleus_index[rows])
    assert means[own] == pytest.approx(chains.mean_residuals[0, 100, own], abs=2e-3)

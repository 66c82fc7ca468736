"""What a user of the pf shell is given by default, and is told. No fitted number is pinned."""

import json

import numpy as np
import pytest

import bayes_sd
from bayes_sd import InputError
from bayes_sd.api.sources import named_run
from bayes_sd.cli import app
from bayes_sd.formats.ensdf import AdoptedLevel
from bayes_sd.formats.ranking import FAR, ranks
from bayes_sd.quantities.coulomb import PF_MIRROR_ERRORS
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.eigen import limits
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner


@pytest.fixture
def said(capsys, tmp_path, monkeypatch):
    """A command's output, without the cost of starting a process."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        app([*words, "--workers", "1"], standalone_mode=False)
        return capsys.readouterr()

    return run


def test_analogue_states_share_the_error_of_the_coulomb_energy():
    asked = ["Ex(42Sc, 7_1)", "Qbeta(42Sc)", "Ex(42Sc, 2_1(T=1))", "Ex(42Ca, 2_1)"]
    asked += ["E(42Sc, 7_1) - E(42Ca, 0_1)", "E(42Sc, 0_1) - E(42Ca, 0_1)"]
    found = bayes_sd.predict(asked, draws=400, runner=Runner())
    seven, q_value, analogue, host, from_host, miss = (each.draws for each in found)
    assert miss.std() == pytest.approx(PF_MIRROR_ERRORS[0], rel=0.15)
    assert seven == pytest.approx(from_host - miss)
    assert np.corrcoef(q_value, miss)[0, 1] > 0.9
    assert analogue == pytest.approx(host)
    assert ["analogue" in str(found[k].remarks) for k in (0, 2)] == [False, True]


def test_warnings_of_what_the_space_and_the_fit_lack():
    expected = {
        "Ex(42Ca, 0_2)": ["core-excited"],
        "mu(42Ca, 2_1)": ["a moment"],
        "Ex(42Ca, 2_1)": [],
        "Ex(42Ti, 2_1)": [],
        "Ex(58Ca, 2_1)": ["g9/2", "beyond all fitted"],
    }
    for estimate in bayes_sd.predict(list(expected), draws=50, runner=Runner()):
        words = ("core-excited", "a moment", "g9/2", "beyond all fitted")
        assert [w for w in words if w in str(estimate.warnings)] == expected[estimate.name]


def test_suggest_offers_no_ground_state_and_says_what_it_does_not_know(monkeypatch):
    monkeypatch.setattr("bayes_sd.results.planning.candidates.REACH", 0)
    assert not bayes_sd.suggest("Ex(42Sc, 7_1)", runner=Runner()).direct
    assert "may be measured already" in bayes_sd.suggest("Ex(42Ca, 0_2)", runner=Runner()).answer


def test_a_pf_nucleus_gets_gxpf1a(said):
    """One neutron has the file's single-particle energies."""
    spectrum = said("spectrum", "41Ca", "--states", "1", "--json")
    assert "GXPF1A" in spectrum.err
    assert json.loads(spectrum.out)["levels"][0]["energy"] == pytest.approx(-8.624)
    for more in ([], ["--interaction", "gxpf1a"]):
        assert "2.9447" in said("evaluate", "Ex(41Ca, 3/2_1)", *more).out
    assert bayes_sd.evaluate("E(41Ca, 7/2_1)", runner=Runner())[0].value == pytest.approx(-8.624)


def test_a_refusal_says_which_commands_can_truncate(monkeypatch):
    monkeypatch.setattr(limits, "shared_memory_limit", lambda: 2**26)
    interaction = bayes_sd.read_interaction(MODELS / "gxpf1a.csv")
    with pytest.raises(InputError, match=r"`--limit .*`spectrum` and `evaluate` take that"):
        limits.require_room(interaction, Nucleus.from_name("48Cr"), 1)


def test_shipped_posteriors_go_by_name(said, tmp_path):
    for name in ("sd", "pf", "usdb"):
        assert named_run(name).identity["name"] == name
    assert named_run("shipped", ["Ex(42Ca, 2_1)"]).identity["name"] == "pf"
    assert (
        "posterior of pf that ships"
        in said("export", "--best", "--run", "pf", "--format", "snt").out
    )
    (tmp_path / "pf").mkdir()
    with pytest.raises(InputError, match="not a run folder"):
        named_run("pf")


def test_levels_are_in_the_order_of_their_medians(said, monkeypatch):
    from bayes_sd.results import spectra

    lowest = spectra.remembered_states
    monkeypatch.setattr(spectra, "remembered_states", lambda *given: lowest(*given)[::-1])
    found = json.loads(said("levels", "42Ca", "--states", "3", "--draws", "50", "--json").out)
    assert [each["name"][9] for each in found["observables"]] == ["0", "2", "4"]
    assert found["correlation"][0][1:] == [0, 0]


def test_a_tentative_level_far_from_its_state_is_given_that_reason():
    series = [AdoptedLevel(2.0, 0, "(2+)"), AdoptedLevel(3.0, 0, "2+")]
    far, rank = ranks(series, np.array([2.9, 5.0]), 0.6, is_whole=True, tentative=True)
    assert (far.cause, rank) == (FAR, 1)
    assert "0.90 MeV higher" in far.detail

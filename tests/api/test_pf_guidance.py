"""What a user of the pf shell is given by default, and is told. No fitted number is pinned."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text
from typer.testing import CliRunner

import bayes_sd
from bayes_sd import InputError
from bayes_sd.api.sources import named_run
from bayes_sd.cli import app
from bayes_sd.formats.ensdf import AdoptedLevel
from bayes_sd.formats.ranking import FAR, ranks
from bayes_sd.observables import intruders
from bayes_sd.observables.request import Request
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
        "Ex(42Ca, 2_1)": [],
        "Ex(42Ti, 2_1)": [],
        "Ex(58Ca, 2_1)": ["g9/2", "beyond all fitted"],
    }
    for estimate in bayes_sd.predict(list(expected), draws=50, runner=Runner()):
        words = ("g9/2", "beyond all fitted")
        assert [w for w in words if w in str(estimate.warnings)] == expected[estimate.name]


def test_suggest_offers_no_ground_state_and_says_what_it_does_not_know(monkeypatch):
    monkeypatch.setattr("bayes_sd.results.planning.candidates.REACH", 0)
    assert not bayes_sd.suggest("Ex(42Sc, 7_1)", runner=Runner()).direct
    assert "may be measured already" in bayes_sd.suggest("Ex(55Ca, 1/2_1)", runner=Runner()).answer


def test_suggest_expects_what_predict_gives_where_the_table_lacks_the_ground_state(monkeypatch):
    """The levels of 42Sc count from its 1+, 0.61 MeV above the T = 1 ground state."""
    monkeypatch.setattr("bayes_sd.results.planning.candidates.REACH", 0)
    monkeypatch.setattr(intruders, "NEAR_MASS", 0)
    monkeypatch.setattr(intruders, "_LAST_MASS", 0)
    name = "Ex(42Sc, 1_2(T=0))"
    found = bayes_sd.suggest("Ex(42Sc, 7_1)", candidates=name, runner=Runner())
    (named,) = (each for each in found.candidates if each.is_named)
    predicted = bayes_sd.predict(name, runner=Runner())[0]
    assert named.expected == pytest.approx(predicted.median, abs=0.1)


@pytest.mark.parametrize(
    "name",
    ["Ex(42Ca, 0_2)", "Ex(43Ti, 3/2_1)", "1 + E(49Ca, 1/2_2)", "tau(42Ca, 2_2)", "mu(42Sc, 2_3)"],
)
def test_a_level_that_an_intruder_may_displace_is_refused(name):
    for ask in (bayes_sd.predict, bayes_sd.suggest):
        with pytest.raises(InputError, match=r"core-excited.*--no-theory-error"):
            ask(name, runner=Runner())


def test_a_ground_state_that_the_fit_lacks_is_never_displaced():
    model, runner = bayes_sd.load_model("pf"), Runner()
    table = bayes_sd.LevelTable(
        tuple(lv for lv in model.table.levels if lv.state.nucleus.mass > 43)
    )
    asked = ["mu(43Ca, 7/2_1)", "mu(43Ca, 5/2_1)"]
    request = Request.prepare(asked, model.interaction, bayes_sd.Constants(), {}, runner)
    found = [intruders.displaced(request, each, table, runner) for each in request.observables]
    assert list(map(len, found)) == [0, 1]


def test_the_value_within_the_space_is_labelled():
    asked = ["Ex(42Ca, 0_2)", "Ex(42Ca, 2_1)"]
    found = bayes_sd.predict(asked, draws=50, theory_error=False, runner=Runner())
    assert [intruders.REMARK in each.remarks for each in found] == [True, False]
    assert "Ex(42Ca, 0_2) = " in repr(found)
    assert len(repr(found)) < 300


def texts_of(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def test_levels_withholds_them_and_a_decay_labels_them(said):
    words = "levels", "42Ca", "--states", "5", "--draws", "50", "--json"
    default, whole = said(*words), said(*words, "--no-theory-error")
    assert [len(json.loads(each.out)["observables"]) for each in (default, whole)] == [4, 5]
    assert "Withheld, as the fit lacks them: 2_2" in default.err
    scheme = bayes_sd.decay("43Ti", draws=50, runner=Runner())
    labelled = {
        s.two_j: intruders.REMARK in own["Ex"].remarks for s, own in scheme.branches.items()
    }
    assert (labelled[5], labelled[7]) == (True, False)
    assert "† a state of the pf space" in texts_of(bayes_sd.decay_scheme(scheme))
    kept = bayes_sd.predict("Ex(42Ca, 2_1)", draws=50, runner=Runner())
    second = replace(kept[0].states[kept[0].observable.level], rank=2)
    assert "not drawn" in texts_of(bayes_sd.level_scheme(kept, withheld=[second]))
    assert not {"†", "drawn,"} & set(texts_of(bayes_sd.level_scheme(kept)).split())


def test_the_bars_of_amplitudes_cover_the_core(monkeypatch):
    """ENSDF's values, in μ_N and Weisskopf units. Without the core's error, the bars miss them."""
    measured = {"mu(42Ca, 2_1)": 0.08, "BE2_Wu(42Ca, 2_1 -> 0_1)": 9.5, "mu(43Ca, 7/2_1)": -1.317}

    def shares_above():
        found = bayes_sd.predict(list(measured), runner=Runner())
        return [np.mean(found[name].draws > value) for name, value in measured.items()]

    assert min(shares_above()) > 0.025
    monkeypatch.setattr(intruders, "CORE_ERRORS", {})
    assert max(shares_above()) < 0.04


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
    assert "pf: ships with the package" in CliRunner().invoke(app, ["status", "pf"]).output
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

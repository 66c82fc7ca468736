"""Decay schemes, several runs side by side, and rounding. Measured values are ENSDF's."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_sd
from bayes_sd.cli import app
from bayes_sd.errors import InputError
from bayes_sd.observables.rounding import band_text, measured_text
from bayes_sd.observables.statistics import Band
from bayes_sd.quantities.setting import Measured
from bayes_sd.resources import USDB_RUN
from bayes_sd.tasks import Runner

BOTH = ("--run", "shipped", "--run", str(USDB_RUN))


def decay(*names, **options):
    return bayes_sd.decay(*names, draws=16, runner=Runner(), **options)


def printed(*words):
    words = [*words, "--draws", "16", "--workers", "1"]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def test_beta_branches_are_near_the_measured_ones():
    """18Ne goes to the 1+ ground state in 92.1% of its decays, and to the 0+ in 7.7%."""
    scheme = decay("18Ne")
    shares = {final.two_j: own["branch"] for final, own in scheme.branches.items()}
    assert scheme.kind == "beta"
    assert {j: e.median for j, e in shares.items()} == pytest.approx({0: 0.077, 2: 0.921}, abs=0.02)
    assert shares[2].measured.value == pytest.approx(0.921, abs=0.015)
    assert shares[2].draws.std() > 3 * shares[2].parameter_draws.std()
    assert 0 <= scheme.others.median < 0.01
    assert list(scheme.q_values.values()) == pytest.approx([4.4445], abs=2e-3)
    figure = bayes_sd.decay_scheme(scheme)
    assert "measured $1.66" in figure.get_suptitle()
    assert "$3.091 ± 0.004$" in texts(figure)  # Its log ft.


def test_gamma_branches_sum_to_one_and_weak_ones_are_summed():
    """The second 2+ of 18O goes mostly to the first."""
    whole, main = (decay("18O", "2_2", least_share=least) for least in (1e-12, 0.5))
    assert whole.kind == "gamma"
    total = np.sum([own["branch"].draws for own in whole.branches.values()], axis=0)
    assert total == pytest.approx(np.ones(16))
    ((final, own),) = main.branches.items()
    assert (final.label, set(own)) == ("2_1(T=1)", {"Ex", "branch", "BM1", "BE2"})
    assert main.others.median == pytest.approx(1 - own["branch"].median)
    assert own["Ex"].measured.value == pytest.approx(1.982, abs=1e-3)
    with pytest.raises(InputError, match="not one decay"):
        bayes_sd.decay_scheme({"a": main, "b": decay("18O", "2_1")})


def test_an_isomer_decays_by_beta_decay():
    scheme = decay("38K", "0+")
    assert scheme.kind == "beta"
    assert scheme.lifetime.median == pytest.approx(0.9244, rel=0.05)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["18O"], {}, "stable"),
        (["18O", "0+"], {}, "^halflife.*stable"),
        (["18O", "9+"], {}, "does not exist"),
        (["18O", "2+"], {"least_share": 5}, "between 0 and 1"),
        (["18Ne"], {"least_share": 0.99}, "No single state"),
    ],
)
def test_impossible_schemes_say_why(names, options, message):
    with pytest.raises(InputError, match=message):
        decay(*names, **options)


def test_each_of_several_runs_gives_what_it_gives_alone():
    words = "predict", "Ex(18O, 2_1)", "--json"
    first, second = json.loads(printed(*words, *BOTH))["runs"]
    assert first == {"run": "shipped"} | json.loads(printed(*words))
    assert second == {"run": USDB_RUN.name} | json.loads(printed(*words, *BOTH[2:]))
    assert first["observables"] != second["observables"]


@pytest.mark.parametrize(
    "words",
    [("predict", "Ex(18O, 2_1)"), ("levels", "18O", "--states", "2"), ("decay", "18O", "2+")],
)
def test_several_runs_stand_beside_the_measured_value(words, tmp_path):
    lines = printed(*words, *BOTH, "--plot", str(tmp_path / "both.svg")).splitlines()
    assert any(re.search(r"(\S+ \+\S+ -\S+ +){2}1\.98", line) for line in lines)
    assert USDB_RUN.name in (tmp_path / "both.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"), [((*BOTH, "--save", "x.csv"), "one run"), (BOTH[:2] * 2, "twice")]
)
def test_runs_that_cannot_stand_together_are_refused(words, message):
    with pytest.raises(InputError, match=message):
        printed("predict", "Ex(18O, 2_1)", *words)


@pytest.mark.parametrize(
    ("band", "plain", "math"),
    [
        (Band(1.2345, 1.1, 1.4), "1.23 +0.17 -0.13", "$1.23^{+0.17}_{-0.13}$"),
        (Band(30241, 23760, 39600), "30200 +9400 -6500", "$30200^{+9400}_{-6500}$"),
        (Band(31, 9, 9000), "31 +9000 -22", "$31^{+9000}_{-22}$"),
        (
            Band(201633832, 1.5e8, 2.9e8),
            "2.02e+08 +8.8e+07 -5.2e+07",
            r"$2.02^{+0.88}_{-0.52} \times 10^{8}$",
        ),
        (
            Band(2.681e-9, 2.16e-9, 3.35e-9),
            "2.68e-09 +6.7e-10 -5.2e-10",
            r"$2.68^{+0.67}_{-0.52} \times 10^{-9}$",
        ),
    ],
)
def test_a_band_keeps_two_figures_of_its_error(band, plain, math):
    assert (band_text(band), band_text(band, math=True)) == (plain, math)


def test_a_long_measured_half_life_is_rounded():
    """That of 22Na, 2.6019 y."""
    assert measured_text(Measured(82107800, 19000), Band(2e8, 1.5e8, 2.9e8)) == "8.21e+07"


def test_the_command_rounds_a_long_half_life():
    line = printed("predict", "halflife(18Ne) * 1e8", "--details").splitlines()[2]
    assert re.search(r"( +\d\.\d\d?e\+08){3} +s", line)


def test_a_wide_decay_table_is_split_and_loses_nothing():
    text = printed("decay", "18O", "2_2", *BOTH)
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("\nState ") > 1
    assert all(text.count(title) == 1 for title in ("Ex (MeV)", "Branch (%)", "B(M1)", "B(E2)"))

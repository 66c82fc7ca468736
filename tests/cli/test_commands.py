"""Commands that need no run. Expected values are KSHELL's."""

import json
import re
import subprocess
import sys

import pytest


def test_help_imports_no_numerics():
    code = "import sys, bayes_sd.cli; print({'numpy', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_spectrum_of_a_converted_interaction(command, tmp_path):
    command("init", tmp_path)
    command("convert", tmp_path / "interaction.csv", tmp_path / "usdb.snt")
    found = json.loads(
        command(
            "spectrum", "o-18", "--states", 1, "--interaction", tmp_path / "usdb.snt", "--json"
        ).stdout
    )
    ground = {"J": 0, "parity": "+", "T": 1, "n": 1, "energy": pytest.approx(-11.93179, abs=2e-5)}
    assert found == {"nucleus": "18O", "dimension": 14, "levels": [ground]}


def test_init_lists_only_what_it_wrote(command, tmp_path):
    (tmp_path / "strengths.csv").write_text("mine")
    written = json.loads(command("init", tmp_path, "--json").stdout)["files"]
    assert written == [str(tmp_path / n) for n in ("model.toml", "levels.csv", "interaction.csv")]
    assert (tmp_path / "strengths.csv").read_text() == "mine"


def test_evaluate(command):
    (moment,) = json.loads(command("evaluate", "mu(18F, 1_1)", "--json").stdout)["observables"]
    assert moment["value"] == pytest.approx(0.84098, abs=2e-4)


def test_predict_straight_after_installation(command, tmp_path):
    """The level table has this state at 1.634 MeV."""
    (found,) = json.loads(command("predict", "Ex(20Ne, 2_1)", "--json", cwd=tmp_path).stdout)[
        "observables"
    ]
    assert abs(found["median"] - 1.634) < found["p84"] - found["p16"] < 0.5


def test_a_fit_with_strengths_prints_their_constants(
    command, write_p_shell, p_shell_strengths, tmp_path
):
    """The strengths were made with e_p = 1.1 and e_n = 0.8."""
    section = f"[strengths]\nfile = '{p_shell_strengths}'\nfixed = {{e_n = 0.8}}\n"
    model = write_p_shell(tmp_path, section)
    printed = command("laplace", model, "--out", tmp_path / "run", "--workers", 1).stdout
    assert "15 strengths" in printed
    assert float(re.search(r"e_p=(\S+), e_n=0.800", printed)[1]) == pytest.approx(1.1, abs=0.05)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "usbd"], "paper, pf, quick, sd, usdb"),
        (["run", "quick", "--seed", "-1"], "seed"),
        (["run", "quick", "--workers", "0"], "--workers"),
        (["spectrum", "42K"], "outside the sd space"),
        (["validate", "."], "not a run folder"),
        (["predict", "Ex(20Ne, 2_1)", "--draws", "1000000000"], "200,000"),
        (["predict", "Ex(20Ne, 2_1)", "--exact", "--linear"], "not both"),
    ],
)
def test_bad_input_gets_one_message(command, tmp_path, words, message):
    done = command(*words, status=2, cwd=tmp_path)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not done.stdout

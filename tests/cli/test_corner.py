"""`bayes-sd corner` on a stored p-shell run, and what its figures hold."""

import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_sd
from bayes_sd.cli.options import app
from bayes_sd.results import reporting

pytestmark = pytest.mark.filterwarnings("ignore:.*have not converged")


@pytest.fixture
def folder(data, tmp_path):
    return shutil.copytree(data / "run_format_2", tmp_path / "run")


@pytest.fixture
def corner(folder, monkeypatch):
    """Run the command, and return the file that it wrote and the figure's lowest row of panels."""
    figures, save = [], reporting.save_figure
    monkeypatch.setattr(
        reporting, "save_figure", lambda figure, path: (figures.append(figure), save(figure, path))
    )

    def run(*words):
        words = ["corner", str(folder), *words, "--workers", "1", "--json"]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        (path,) = json.loads(done.stdout)["files"]
        return path, [panel for panel in figures[-1].axes if panel.get_xlabel()]

    return run


def test_parameters_are_drawn_in_the_order_given(corner, folder):
    run = bayes_sd.Run.open(folder)
    names = [run.model.interaction.names[k] for k in (5, 0)]
    path, panels = corner("--parameters", ", ".join(names))
    assert path == str(folder / "corner_parameters.png")
    assert (folder / "corner_parameters.png").read_bytes().startswith(b"\x89PNG")
    for panel, name, best in zip(panels, names, run.fit.laplace.mean[[5, 0]], strict=True):
        assert " ".join(panel.get_xlabel().split()) == f"{name} (MeV)"
        assert np.mean(panel.get_xlim()) == pytest.approx(best, abs=np.ptp(panel.get_xlim()) / 4)


def test_observables_are_drawn_about_their_true_values(corner, folder, p_shell_truth):
    names = ["Ex(6Li, 3_1)", "E(6He, 0_1)"]
    path, panels = corner("--observables", *names)
    assert path == str(folder / "corner_observables.png")
    with bayes_sd.open_runner(workers=1) as runner:
        values = bayes_sd.evaluate(names, p_shell_truth, runner=runner)
    for panel, true in zip(panels, values, strict=True):
        low, high = panel.get_xlim()
        assert true.name in panel.get_xlabel()
        assert low < true.value < high < low + 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--observables"], "Name observables after"),
        (["Ex(6Li, 3_1)"], "Name observables after"),
        (["--parameters", "e(p3)"], r'Did you mean "e\(p3/2\)"'),
        (["--parameters", "e(p3/2)", "--components", "1"], "Give one of"),
        (["--parameters", "e(p3/2)", "--observables", "Ex(6Li, 3_1)"], "Give one of"),
        (["--components", "1;2"], "commas between"),
        (["--parameters", "e(p3/2)", "--posterior", "emcee"], "no emcee draws"),
        (["--observables", "Ex(6Li, 99_1)", "--out", "corner.txt"], r"\.png"),
    ],
)
def test_bad_input_draws_nothing(corner, folder, words, message):
    with pytest.raises(bayes_sd.InputError, match=message):
        corner(*words)
    assert not list(folder.glob("*.png"))

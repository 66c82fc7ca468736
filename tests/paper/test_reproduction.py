"""The pipeline on an invented p-shell publication, and on the real one when asked for."""

import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from bayes_sd.cli.options import app
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import write_interaction
from bayes_sd.formats.models import load_model
from bayes_sd.observables import Constant, Constants, evaluate
from bayes_sd.observables.statistics import Band
from bayes_sd.paper import folder as layout
from bayes_sd.paper import reproduce
from bayes_sd.paper.differences import finite_curvatures
from bayes_sd.paper.published import (
    FOX_2020,
    Bound,
    Component,
    Distributions,
    FittedLevel,
    Publication,
)
from bayes_sd.paper.tables import show
from bayes_sd.results.workers import open_runner
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.study import claim

STRENGTH = "BE2(6Li, 3_1 -> 1_1)"
SCALES = 'model = "absolute"\nscales = "chi2"\nchi2_at = "start"'


@pytest.fixture(scope="module")
def publication(tmp_path_factory, write_p_shell, p_shell_truth, p_shell_table):
    """It expands about the truth, which like USDB is near the mode but not at it."""
    path = write_p_shell(tmp_path_factory.mktemp("model"), "[sampling]\nmin_ess = 200\n")
    path.write_text(path.read_text().replace('model = "absolute"', SCALES))
    (path.parent / "start.csv").unlink()
    write_interaction(p_shell_truth, path.parent / "start.csv")
    return Publication(
        str(path),
        Constants(b=Constant(1.5)),
        {"theory error": 0.05},
        {1: Component(1e6, 1, 1e6, 1), 17: Component(10, 300, Bound("<", 1), Bound(">", 1000))},
        {p_shell_table.states[5]: FittedLevel(-20, 30)},
        [Distributions(5, "E2", {STRENGTH: Band(2, 1, 4)}, {STRENGTH: 3}, also_logarithmic=True)],
        draws=2000,
    )


@pytest.fixture(scope="module")
def result(tmp_path_factory, publication):
    with open_runner(workers=1) as runner:
        return reproduce(
            tmp_path_factory.mktemp("paper"), epsilon=0.02, publication=publication, runner=runner
        )


@pytest.fixture(scope="module")
def rows(result):
    return {row["name"]: row for row in json.loads(json.dumps(result.to_dict()))["rows"]}


def dense_energies(model, values):
    interaction = model.interaction.with_values(values)
    spectra = {nucleus: dense_levels(interaction, nucleus) for nucleus in model.table.nuclei}
    return np.array([spectra[state.nucleus][state] for state in model.table.states])


def test_residuals_and_theory_error_follow_from_the_dense_solver(result, rows):
    model = result.analysis.fit.model
    residuals = model.table.energies - dense_energies(model, model.interaction.values)
    freedom = len(residuals) - len(model.interaction.values)
    theory = np.sqrt(residuals @ residuals / freedom)
    assert rows["theory error"]["laplace"] == pytest.approx(theory, rel=1e-3)
    assert result.analysis.laplace.normalised == pytest.approx(-residuals / theory, abs=2e-3)
    row = rows[f"residual of {model.table.states[5]}"]
    assert (row["published"], row["laplace"]) == pytest.approx((-0.02, residuals[5]), abs=1e-4)


def test_leverages_sum_to_the_number_of_parameters(result):
    laplace, mcmc = result.analysis.laplace, result.analysis.mcmc
    assert np.sum((laplace.sigmas / laplace.errors) ** 2) == pytest.approx(17)
    assert np.sum((mcmc.sigmas / mcmc.errors) ** 2) == pytest.approx(17, rel=0.15)


def test_corrected_hessian_is_the_curvature_of_the_dense_chi_squared(result):
    """Along the softest component, by perturbation theory and by finite steps."""
    analysis, step = result.analysis, 0.01
    start, model = analysis.fit.start, analysis.fit.model
    with open_runner(workers=1) as runner:
        curvatures = finite_curvatures(model.interaction, model.table.states, 0.02, runner)
    hessian = analysis.fit.at_start.full_hessian(analysis.fit.at_start.values, curvatures)
    softest = np.linalg.eigh(hessian)[1][:, 0]
    energies = [dense_energies(model, start.mean + k * step * softest) for k in (-1, 0, 1)]
    halves = np.sum(((model.table.energies - energies) / analysis.laplace.errors) ** 2, axis=1) / 2
    expected = halves @ [1, -2, 1] / step**2
    assert analysis.corrected[0.02][-1] == pytest.approx(expected, rel=2e-3)
    assert analysis.corrected[0][-1] == pytest.approx(expected, rel=2e-3)
    assert start.eigenvalues[-1] != pytest.approx(expected, rel=1e-2)


def test_laplace_is_centred_on_the_start_and_uses_the_publications_constants(result, rows):
    row, interaction = rows[STRENGTH], result.analysis.fit.model.interaction
    at_unit_length = evaluate(STRENGTH, interaction, constants=Constants(b=Constant(1)))[0].value
    assert row["usdb"] == pytest.approx(1.5**4 * at_unit_length, rel=1e-4)
    laplace = Band(**row["laplace"])
    assert laplace.median == pytest.approx(row["usdb"], abs=0.15 * laplace.half_width)
    assert Band(**row["mcmc"]).half_width == pytest.approx(laplace.half_width, rel=0.3)
    assert row["mcmc"] != row["laplace"]
    assert row["published"] == {"median": 2, "p16": 1, "p84": 4}


def test_a_published_limit_keeps_its_relation(rows):
    row = rows["sigma 17, corrected, step 0.02 MeV"]
    assert (row["relation"], row["published"]) == (">", 1.0)


def test_files_hold_the_same_results(result, rows):
    def read(name):
        return list(csv.DictReader((result.folder / "tables" / name).read_text().splitlines()))

    assert json.loads((result.folder / "paper.json").read_text())["rows"] == list(rows.values())
    listed = {line["name"]: line for line in read("rows.csv")}
    assert float(listed[STRENGTH]["mcmc p84"]) == rows[STRENGTH]["mcmc"]["p84"]
    draws = [float(line[f"{STRENGTH} [e^2 fm^4]"]) for line in read("draws_laplace.csv")]
    assert (len(draws), np.median(draws)) == (2000, rows[STRENGTH]["laplace"]["median"])
    assert len(read("draws_mcmc.csv")) == 2000
    assert len(read("ground_states.csv")) == 12

    page = result.page.read_text()
    assert show(Band(**rows[STRENGTH]["mcmc"])) in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 6
    for name in re.findall(r"<code>((?:figures|tables)/.*?)</code>", page):
        assert (result.folder / name).stat().st_size


def test_other_settings_need_force_which_keeps_a_matching_run(result, publication, tmp_path):
    folder, model = shutil.copytree(result.folder, tmp_path / "copy"), load_model(publication.model)

    def take(seed, epsilon, force=False):
        return layout.take(folder, model, layout.Settings(seed, epsilon), force=force)

    assert take(None, None) == (layout.Settings(0, 0.02), False)
    with pytest.raises(InputError, match=r"--epsilon 0.02\. .*--force"):
        take(None, 0.1)
    with pytest.raises(InputError, match=r"--seed 0\. .*--force"):
        take(1, None)
    with pytest.raises(InputError, match=r"different .*--force"):
        reproduce(folder, publication=replace(publication, model="quick"))
    assert take(None, 0.1, force=True) == (layout.Settings(0, 0.1), False)
    assert take(1, None, force=True) == (layout.Settings(1, 0.1), True)


def test_force_keeps_the_settings_that_are_not_given(tmp_path):
    """As docs/paper.md says."""
    model = load_model("quick")

    def force(epsilon):
        return layout.take(tmp_path, model, layout.Settings(None, epsilon), force=True)

    layout.take(tmp_path, model, layout.Settings(5, 0.1), force=False)
    claim.begin(tmp_path / layout.RUN, model, 5)
    assert force(None) == (layout.Settings(5, 0.1), False)
    assert force(0.05) == (layout.Settings(5, 0.05), False)
    (tmp_path / "reproduction.json").write_text("damaged")
    assert force(None) == (layout.Settings(5, None), False)


@pytest.mark.parametrize("name", ["paper.html", "tables", "run.json", "reproduction.json"])
def test_foreign_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        reproduce(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_bad_step_is_refused_before_any_work(tmp_path):
    words = ["paper", "--epsilon", "100", "--workers", "1", "--out", str(tmp_path)]
    with pytest.raises(InputError, match="--epsilon takes"):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert not list(tmp_path.iterdir())


def test_the_command_prints_json_and_exits_with_3_unless_converged(result, rows, monkeypatch):
    stuck = replace(result, about={"sampler": {"converged": False}})
    for done, status in ((result, 0), (stuck, 3)):
        monkeypatch.setattr("bayes_sd.paper.reproduce", lambda *_, done=done, **__: done)
        printed = CliRunner().invoke(app, ["paper", "--json", "--workers", "1"])
        assert printed.exit_code == status
        assert json.loads(printed.stdout)["rows"] == list(rows.values())


def test_numbers_are_rounded_as_the_paper_prints_them():
    assert show(FOX_2020.bands["BE2(26Mg, 2_1 -> 0_1)"]) == "63.70 +0.78 −0.83"
    assert [show(x) for x in (12_723_456, -0.5, Bound("<", 0.1), None)] == [
        "12,720,000",
        "−0.5",
        "< 0.1",
        "–",
    ]


@pytest.mark.slow
def test_the_real_paper(command, tmp_path):
    """Scalars are from an independent calculation with solvers that agree with KSHELL."""
    document = json.loads(command("paper", "--out", tmp_path, "--json").stdout)
    rows = {row["name"]: row for row in document["rows"]}
    assert rows["theory error"]["laplace"] == pytest.approx(0.1585, abs=1e-4)
    assert rows["Kolmogorov-Smirnov p-value"]["laplace"] == pytest.approx(0.14, abs=0.005)
    assert rows["eigenvalue 1"]["laplace"] == pytest.approx(12_720_000, rel=1e-3)
    assert rows["eigenvalue 66"]["laplace"] == pytest.approx(3.07, abs=0.01)
    transitions = [row for name, row in rows.items() if name.startswith("B")]
    outside = [
        row["name"]
        for row in transitions
        if not row["published"]["p16"] <= row["laplace"]["median"] <= row["published"]["p84"]
    ]
    assert len(transitions) == 22
    assert outside == [f"BE2(26Al, {s})" for s in ("3_1 -> 5_1", "2_2 -> 0_1", "3_3 -> 1_1")]

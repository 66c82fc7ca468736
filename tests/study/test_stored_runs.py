"""The posterior that ships, and run folders of every format version."""

import json
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_sd
from bayes_sd.cli.options import app
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables import evaluate
from bayes_sd.resources import PF_RUN, REFERENCE_RUN, USDB_RUN
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.tasks import Runner


@pytest.mark.parametrize(("folder", "name"), [(None, "sd"), (USDB_RUN, "usdb"), (PF_RUN, "pf")])
def test_a_shipped_run_is_small_converged_and_of_its_built_in_model(folder, name):
    run = bayes_sd.Run.open(folder)
    assert sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file()) < 1e6
    assert run.model.fingerprints == bayes_sd.load_model(name).fingerprints
    assert run.chains().diagnostics.converged
    assert run.draws(1000).parameters.shape == (1000, 199 if name == "pf" else 66)


@pytest.mark.parametrize("name", ["REFERENCE_RUN", "USDB_RUN", "PF_RUN"])
def test_the_reference_is_refused_for_writing(monkeypatch, tmp_path, name):
    """A copy stands in for it, so that a failure harms nothing."""
    shipped = shutil.copytree(REFERENCE_RUN, tmp_path / "shipped")
    monkeypatch.setattr(f"bayes_sd.results.run.{name}", shipped)
    monkeypatch.setattr("bayes_sd.study.study.Study", None)  # A missing guard fails at once.
    before, runner = {path: path.stat().st_mtime_ns for path in shipped.rglob("*")}, Runner()
    for write in (
        lambda: bayes_sd.run("quick", shipped / "model" / "..", force=True, runner=runner),
        lambda: bayes_sd.validate(shipped, runner=runner),
        lambda: bayes_sd.calibrate(shipped, force=True, runner=runner),
        lambda: CliRunner().invoke(app, ["corner", str(shipped)], catch_exceptions=False),
    ):
        with pytest.raises(bayes_sd.InputError, match="ships with the package"):
            write()
    assert before == {path: path.stat().st_mtime_ns for path in shipped.rglob("*")}


@pytest.mark.parametrize("folder", [REFERENCE_RUN, USDB_RUN], ids=["sd", "usdb"])
def test_a_shipped_run_against_the_exact_solver(folder):
    """Within the limits that any emulator must meet: 0.3 in the log density, and 1 keV rms."""
    run = bayes_sd.Run.open(folder)
    chains, errors = run.chains(), run.fit.mode.errors
    points = chains.points[: 1 if run.model.strengths else 2, 100]
    parameters, values = run.fit.split(points)
    first = run.model.interaction.with_values(parameters[0])
    with bayes_sd.open_runner() as runner:
        outputs = exact_outputs(first, run.model.targets, parameters, runner, "Solving")
    energies = outputs[:, : errors.size]
    exact = run.fit.density(ExactEnergies(first, run.model.table.states))
    assert exact.log_density(points, outputs) == pytest.approx(
        chains.statistics["lp"].values[: len(points), 100], abs=0.3
    )
    means = errors.mean_residuals(values[:, : len(errors.scales)], errors.table.energies - energies)
    assert np.sqrt(np.mean((means - chains.mean_residuals[: len(points), 100]) ** 2)) < 1e-3


@pytest.fixture
def first_format(data, tmp_path):
    """Written in format version 1. It must never be regenerated: add a folder for a new version."""
    return shutil.copytree(data / "run_format_1", tmp_path / "run")


def test_format_1_opens_whole(first_format):
    run = bayes_sd.Run.open(first_format)
    assert run.fit.laplace.mean.tolist() == run.summary["laplace"]["map"]
    for sampler in ("emcee", "pymc"):
        sigma = run.chains(sampler).posterior["sigma_level"]
        assert float(sigma.median()) == pytest.approx(
            run.summary["samplers"][sampler]["scales"]["sigma_level"]["median"]
        )
    assert bayes_sd.predict(["Ex(6Li, 3_1)"], run, draws=50)[0].theory.p84 > 0


def test_the_emulator_of_an_earlier_releases_run_is_measured_again(first_format):
    run = bayes_sd.Run.open(first_format)
    stored = run.record("emulator.h5")["accuracy"][0]
    assert stored != run.posterior(Runner()).accuracy.rms_error < 1e-3
    path = first_format / "run.json"
    path.write_text(path.read_text().replace('"0.1.0"', f'"{bayes_sd.__version__}"'))
    assert bayes_sd.Run.open(first_format).posterior(Runner()).accuracy.rms_error == stored


def test_format_1_resumes_from_its_rounds(first_format):
    stored = bayes_sd.Run.open(first_format).chains("emcee")
    (first_format / "posterior_emcee.nc").unlink()
    with bayes_sd.open_runner(workers=1) as runner:
        again = bayes_sd.run(first_format / "model", first_format, runner=runner)
    assert np.array_equal(again.chains("emcee").points, stored.points)
    assert (first_format / "report.html").exists()


def test_format_1_is_extended_and_gains_its_calibration(first_format):
    before = bayes_sd.Run.open(first_format)
    old_score, old_draws = before.summary["coverage"]["score"], before.chains("emcee").points
    old_error = before.summary["emulator"]["rms_error"]
    with bayes_sd.open_runner(workers=1) as runner:
        same = bayes_sd.run(first_format / "model", first_format, runner=runner).summary
        assert np.array_equal(bayes_sd.Run.open(first_format).chains("emcee").points, old_draws)
        longer = bayes_sd.run(
            before.model,
            first_format,
            samplers=["emcee"],
            report=False,
            max_draws=20_000,
            runner=runner,
        )
    assert same["fit_score"] == old_score != same["coverage"]["score"]
    assert same["calibration"]["operators"]["E2"]["borrowed"]
    assert longer.chains("emcee").points.shape[1] > old_draws.shape[1]
    assert longer.chains("emcee").diagnostics.converged
    assert old_error != longer.summary["emulator"]["rms_error"] < 1e-3


@pytest.mark.parametrize("force", [False, True])
def test_a_built_in_name_continues_an_earlier_releases_model(first_format, force):
    """The folder stands for a `quick` that has changed since."""
    path = first_format / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"name": "quick"}))
    stored = (first_format / "posterior_pymc.nc").read_bytes()
    with pytest.warns(UserWarning, match="Continuing with the model that the folder stores"):
        run = bayes_sd.run("quick", first_format, samplers=[], force=force, runner=Runner())
    assert run.model.interaction.space.name == "p"
    assert (first_format / "posterior_pymc.nc").read_bytes() == stored
    with pytest.raises(bayes_sd.InputError, match="different interaction"):
        bayes_sd.run("usdb", first_format, samplers=[], runner=Runner())


def test_identity_rests_on_meaning_not_on_classes(data):
    """The hashes are those that release 0.2.0 stored."""

    @dataclass(frozen=True)
    class Wider(State):
        parity: int = 1

    run = bayes_sd.Run.open(data / "run_format_1")
    levels = [replace(lv, state=Wider(**vars(lv.state))) for lv in run.model.table.levels]
    wider = replace(run.model, table=LevelTable(tuple(levels)))
    assert wider.fingerprints == run.identity["fingerprints"]
    levels[1] = replace(levels[1], energy=levels[1].energy + 1e-3)
    assert replace(wider, table=LevelTable(tuple(levels))).fingerprints != wider.fingerprints
    assert bayes_sd.load_model("paper").fingerprints["levels"] == "12171a9eaaba3bcffa7daab94b4f3d3e"


def test_format_2_opens_whole(data):
    run = bayes_sd.Run.open(data / "run_format_2")
    stored = run.summary["calibration"]
    assert run.fit.laplace.mean.tolist() == run.summary["laplace"]["map"]
    assert run.energy_calibration.scales.values["level"] == stored["energies"]["level"]["value"]
    (strength,) = bayes_sd.predict("BE2(8Be, 2_1 -> 0_1)", run, draws=50, runner=Runner())
    assert strength.constants["e_p"].value == stored["operators"]["E2"]["unknowns"]["e_p"]["value"]
    assert not strength.provenance


def test_usdb_differs_from_the_papers_table_in_one_level():
    """ENSDF has the first 4+ of 28Al at 2.272 MeV."""
    ours, theirs = (bayes_sd.load_model(name).table.levels for name in ("usdb", "paper"))
    changed = [
        (str(a.state), a.energy, b.energy) for a, b in zip(ours, theirs, strict=True) if a != b
    ]
    assert changed == [("28Al 4_1(T=1)", 2.272, 2.486)]


def test_a_later_format_is_refused(first_format):
    path = first_format / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(bayes_sd.InputError, match="Upgrade"):
        bayes_sd.Run.open(first_format)


def test_linear_propagation_has_the_calibrated_width():
    """20O is nearly linear in λ, so the band must be that of the draws themselves."""
    (linear,), (drawn,) = (
        bayes_sd.predict(["E(20O, 0_1)"], posterior="laplace", method=method, runner=Runner())
        for method in ("linear", "emulator")
    )
    assert linear.band.half_width == pytest.approx(drawn.band.half_width, rel=0.15)
    assert linear.band.half_width < linear.parameter.half_width


def test_an_excited_reference_level_is_not_the_ground_state(start):
    """KSHELL has the 0+ of 18O at −11.93179 MeV, and the 2+ at −9.93335 MeV."""
    excited = State(Nucleus(8, 10), 4, 2, 1, +1)
    (value,) = evaluate(["Ex(18O, 2_1)"], start, ground_states={excited.nucleus: excited})
    assert value.value == pytest.approx(1.99844, abs=1e-4)
    assert "measured" not in " ".join(value.notes)


def test_the_quick_reader_of_draws_agrees_with_xarray():
    run = bayes_sd.Run.open()
    chains = run.chains()
    draws = run.draws(chains.points[..., 0].size)
    assert np.array_equal(draws.parameters, np.concatenate(run.fit.split(chains.points)[0]))
    assert draws.mean_residuals == pytest.approx(np.concatenate(chains.mean_residuals))

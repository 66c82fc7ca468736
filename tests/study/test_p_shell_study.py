"""A user's own model, end to end: p-shell levels made by the dense twin from known parameters."""

import errno
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd import InputError
from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.formats.records import FolderStore
from bayes_sd.inference.surrogates import cheapest_surrogate
from bayes_sd.laplace.coordinates import WhitenedDensity
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.study.study import open_study
from bayes_sd.tasks import Runner


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return Runner(store=FolderStore(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="module")
def done(tmp_path_factory, write_p_shell, runner):
    folder = tmp_path_factory.mktemp("p")
    model = write_p_shell(folder)
    model.write_text('note = "<script>alert(1)</script> $x$"\n' + model.read_text())
    return bayes_sd.run(model, folder / "run", samplers=["emcee"], runner=runner)


def laplace(model, out, runner, **options):
    return bayes_sd.run(model, out, samplers=[], runner=runner, **options)


def test_the_truth_is_recovered_and_the_start_is_not(done, p_shell_truth):
    draws = done.draws().parameters

    def p_value(values):
        offset = values - draws.mean(axis=0)
        return stats.chi2.sf(offset @ np.linalg.solve(np.cov(draws.T), offset), len(offset))

    assert p_value(p_shell_truth.values) > 0.01
    assert p_value(done.model.interaction.values) < 1e-10
    sigma = done.chains().posterior["sigma_level"].values
    assert abs(sigma.mean() - 0.05) < 3 * sigma.std()


def test_the_stored_density_is_the_exact_solvers(done):
    chains = done.chains()
    exact = done.fit.density(ExactEnergies(done.model.interaction, done.model.table.states))
    assert exact.log_density(chains.points[:4, 0]) == pytest.approx(
        chains.statistics["lp"].values[:4, 0], abs=0.02
    )


def test_the_stored_energies_are_the_exact_solvers(done):
    """`validate` takes them in place of the emulator's."""
    chains, exact = done.chains(), ExactEnergies(done.model.interaction, done.model.table.states)
    assert exact.energies(done.fit.split(chains.points[:, 7])[0]) == pytest.approx(
        chains.statistics["fitted_energy"].values[:, 7], abs=5e-3
    )


def test_a_stored_posterior_rounds_as_a_fresh_one(done, runner):
    """NUTS magnifies the last bit of a gradient, so a resumed run would give other draws."""

    def gradient(posterior):
        target = WhitenedDensity(posterior.fit.density(posterior.emulator), posterior.coordinates)
        return target.log_density_and_gradient(np.linspace(-1, 1, target.dimension))[1]

    fresh = bayes_sd.posterior(done.model, runner=runner)
    assert np.array_equal(gradient(fresh), gradient(done.posterior(runner)))


def test_a_poor_surrogate_gives_way_to_a_finer_one(done, runner, monkeypatch):
    monkeypatch.setattr("bayes_sd.inference.surrogates._SMALL", 0)
    posterior = done.posterior(runner)
    points = posterior.coordinates.typical_points(100)

    def weight_spread(allowed):
        surrogate = cheapest_surrogate(posterior, points, allowed, runner)
        ours, true = (
            done.fit.density(f).log_density(points) for f in (surrogate, posterior.emulator)
        )
        return np.std(ours - true)

    poor = weight_spread(np.inf)
    assert weight_spread(poor / 10) < poor / 10


def test_users_text_stays_text_in_the_report(done):
    page = (done.folder / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x$" in page


def test_validate_named_observables_and_exact_draws(done, runner, tmp_path):
    copy = shutil.copytree(done.folder, tmp_path / "run")
    found = bayes_sd.validate(copy, ["mu(7Li, 3/2_1)"], exact=8, runner=runner).summary[
        "validation"
    ]
    assert abs(found["observables"]["mu(7Li, 3/2_1)"]["median_shift"][0]) < 0.25
    assert 0 < found["exact"]["rms_error"] < 1e-3
    assert np.abs(found["exact"]["component_shift"]).max() < 0.05


def test_a_run_borrows_a_calibration_until_it_has_its_own(
    done, runner, p_shell_strengths, tmp_path
):
    copy, names = (
        shutil.copytree(done.folder, tmp_path / "run"),
        ["Q(7Li, 3/2_1)", "mu(7Li, 3/2_1)"],
    )
    for estimate in bayes_sd.predict(names, copy, draws=100, runner=runner):
        assert "borrowed" in estimate.provenance[0]
        assert estimate.theory.half_width > estimate.parameter.half_width
    with pytest.raises(InputError, match="--strengths"):
        bayes_sd.calibrate(copy, runner=runner)
    with pytest.warns(UserWarning, match="M1 needs .* has 1 and 0"):
        bayes_sd.calibrate(copy, p_shell_strengths, runner=runner)
    own, borrowed = bayes_sd.predict(names, copy, draws=100, runner=runner)
    assert (own.provenance, len(borrowed.provenance)) == ([], 1)
    assert own.constants["e_p"].value + own.constants["e_n"].value == pytest.approx(1.9, abs=0.05)
    assert "calibration of M1, GT is borrowed" in (copy / "report.html").read_text()
    with pytest.raises(InputError, match="--force"):
        bayes_sd.calibrate(copy, p_shell_strengths, runner=runner)


def test_calibrated_energies_hold_the_truth_outside_the_table(done, runner, p_shell_truth):
    names = [f"E({name}, 3/2_{rank})" for name in ("9Li", "11B", "13B") for rank in (1, 2)]
    *levels, mirror = bayes_sd.predict([*names, "Ex(7Be, 1/2_1)"], done, draws=400, runner=runner)
    for estimate, true in zip(
        levels, bayes_sd.evaluate(names, p_shell_truth, runner=runner), strict=True
    ):
        assert abs(estimate.median - true.value) < 3 * estimate.band.half_width < 0.6
    assert mirror.remarks[0] == "bar lacks the Coulomb shift"


def test_only_the_edited_nucleus_is_solved_again(
    done, runner, write_p_shell, p_shell_table, tmp_path
):
    totals = {}
    watched = replace(runner, progress=lambda label, _, total: totals.update({label: total}))
    last = max(k for k, state in enumerate(p_shell_table.states) if str(state.nucleus) == "9Be")
    fewer = LevelTable(p_shell_table.levels[:last] + p_shell_table.levels[last + 1 :])
    edited = laplace(write_p_shell(tmp_path, table=fewer), tmp_path / "run", watched)
    del totals["Preparing the solver"]
    assert totals == {
        "Solving at the start": 1,
        "Training the emulator": 1,
        "Checking the emulator": 1,
    }
    assert edited.summary["data"]["levels"] == len(p_shell_table) - 1
    with pytest.raises(InputError, match="different levels"):
        bayes_sd.compare([done, edited])


def test_compare_prefers_the_true_error(done, runner, write_p_shell, tmp_path):
    model = write_p_shell(tmp_path)
    model.write_text(
        model.read_text().replace("[prior]", 'scales = "fixed"\nsigma_level = 0.02\n[prior]')
    )
    best, worst = bayes_sd.compare([laplace(model, tmp_path / "run", runner), done])
    assert best["run"] == str(done.folder)
    assert worst["difference"] < -2 * worst["difference_error"]


def test_held_parameters_and_combinations(runner, write_p_shell, tmp_path):
    model = write_p_shell(tmp_path, 'fixed = ["e(p1/2)"]\nfree_combinations = 12\n')
    run = bayes_sd.run(model, tmp_path / "run", samplers=["emcee"], runner=runner)
    shifts = run.draws().parameters - run.model.interaction.values
    assert np.abs(shifts[:, 0]).max() < 1e-12
    assert not run.model.outliers  # The held directions are wrong, and no row is.
    assert np.linalg.matrix_rank(shifts, tol=1e-8) == 12
    assert run.summary["samplers"]["emcee"]["converged"]


def test_a_nucleus_without_its_binding_energy(done, runner, write_p_shell, p_shell_table, tmp_path):
    levels = [
        replace(level, kind="excitation", energy=0.0)
        if str(level.state.nucleus) == "10B" and level.kind == "absolute"
        else level
        for level in p_shell_table.levels
    ]
    model = write_p_shell(tmp_path, table=LevelTable(tuple(levels)))
    run = bayes_sd.run(model, tmp_path / "run", samplers=["emcee"], runner=runner)
    assert (
        np.abs(done.fit.laplace.project(run.fit.laplace.mean) / done.fit.laplace.sigmas).max() < 1
    )
    assert run.summary["laplace"]["rms"] == pytest.approx(done.summary["laplace"]["rms"], rel=0.2)


def test_a_free_direction_is_refused_and_nothing_is_lost(done, runner, write_p_shell, tmp_path):
    model = write_p_shell(tmp_path)
    model.write_text(model.read_text().replace("[errors]", 'nuclei = ["5He", "6He"]\n[errors]'))
    copy = shutil.copytree(done.folder, tmp_path / "old")
    for out in (copy, tmp_path / "new"):
        with pytest.raises(InputError, match=r"free.*V\(p.*gaussian"):
            laplace(model, out, runner, force=True)
    assert bayes_sd.Run.open(copy).summary == done.summary
    assert not (tmp_path / "new" / "run.json").exists()


def test_other_runs_and_other_files_are_not_overwritten(done, runner, write_p_shell, tmp_path):
    copy, model = (
        shutil.copytree(done.folder, tmp_path / "run"),
        write_p_shell(tmp_path, "free_combinations = 16\n"),
    )
    (copy / "figures" / "mine.pdf").write_text("mine")
    with pytest.raises(InputError, match=r"different prior.*--force"):
        laplace(model, copy, runner)
    with pytest.raises(InputError, match="different seed"):
        laplace(done.model, copy, runner, seed=7)
    assert not laplace(model, copy, runner, force=True).samplers
    assert [path.name for path in (copy / "figures").iterdir()] == ["mine.pdf"]
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        laplace(model, tmp_path, runner)


def test_a_finished_run_is_extended(done, runner, tmp_path):
    copy, before = shutil.copytree(done.folder, tmp_path / "run"), done.summary["samplers"]["emcee"]
    longer = bayes_sd.run(
        done.model,
        copy,
        samplers=["emcee"],
        report=False,
        min_ess=2 * before["min_ess"],
        runner=runner,
    )
    assert longer.summary["samplers"]["emcee"]["min_ess"] >= 2 * before["min_ess"]
    assert "validation" not in longer.summary


def test_chains_that_leave_the_region_retrain_it(done, runner, tmp_path):
    with open_study(done.model, tmp_path, runner) as study:
        region = study.posterior.emulator.region
        narrow = build(Region(region.centre, region.axes / 3), done.model.targets, runner)
        study.posterior = replace(study.posterior, emulator=narrow)
        with pytest.warns(UserWarning, match=r"again \(1 of at most 3\), since the draws lie"):
            draws = study.sample("emcee", done.model.rule)
        assert study.posterior.emulator.covers(np.concatenate(draws.points)[:, :-1])
    assert study.run.summary["emulator"]["retrainings"] == 1
    assert draws.diagnostics.converged


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:300], lambda data: data[:-200] + bytes(b ^ 1 for b in data[-200:])],
)
def test_a_damaged_cache_is_rebuilt(done, runner, tmp_path, damage):
    cache = shutil.copytree(runner.store.folder, tmp_path / "cache")
    for path in cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    again = bayes_sd.posterior(done.model, runner=Runner(store=FolderStore(cache)))
    assert np.array_equal(again.fit.laplace.mean, done.fit.laplace.mean)


def test_a_full_disk_leaves_the_last_checkpoint_whole(done, runner, tmp_path, monkeypatch):
    copy, flush = shutil.copytree(done.folder, tmp_path / "run"), os.fsync

    def full(descriptor):
        if os.fstat(descriptor).st_size > 10_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        bayes_sd.run(done.model, copy, samplers=["emcee"], min_ess=1e5, runner=runner)
    assert np.array_equal(bayes_sd.Run.open(copy).chains().points, done.chains().points)
    assert not list(copy.rglob("*.partial"))


@pytest.mark.parametrize("force", [False, True])
def test_the_same_inputs_never_lose_their_chains(done, runner, tmp_path, force):
    copy = shutil.copytree(done.folder, tmp_path / "run")
    (copy / "summary.json").unlink()
    again = laplace(done.model, copy, runner, force=force)
    assert again.summary["laplace"] == done.summary["laplace"]
    assert np.array_equal(again.chains().points, done.chains().points)
    (copy / "laplace.h5").unlink()
    assert np.array_equal(laplace(done.model, copy, runner).chains().points, done.chains().points)


def test_a_run_does_not_overwrite_its_own_model_file(runner, write_p_shell, tmp_path):
    with pytest.raises(InputError, match="would overwrite"):
        laplace(write_p_shell(tmp_path / "model"), tmp_path, runner, force=True)


def test_a_mirror_is_not_counted_twice(done, write_p_shell, p_shell_table, tmp_path):
    mirrored = [
        replace(level, state=replace(level.state, nucleus=level.state.nucleus.mirror))
        for level in p_shell_table.levels
        if str(level.state.nucleus) == "7Li"
    ]
    path = write_p_shell(tmp_path, table=LevelTable((*p_shell_table.levels, *mirrored)))
    with pytest.warns(UserWarning, match="7 of the levels of 7Be are left out"):
        assert bayes_sd.load_model(path).fingerprints == done.model.fingerprints

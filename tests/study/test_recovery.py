"""A folder gets a lost file back, and keeps its draws. The undamaged run is the truth."""

import errno
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd import InputError
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.formats.records import read_record
from bayes_sd.study import writer
from bayes_sd.study.status import status
from bayes_sd.tasks import Runner

ROUNDS = "rounds/0/emcee-{:04}.h5".format
POSTERIOR = "posterior_emcee.nc"


@pytest.fixture(scope="module")
def runner():
    return Runner()


@pytest.fixture(scope="module")
def whole(tmp_path_factory, write_p_shell, runner):
    """Three rounds, where the model's own rule would stop after one."""
    folder = tmp_path_factory.mktemp("whole")
    model = write_p_shell(folder, "[sampling]\nmin_ess = 1\nmax_rhat = 2\n")
    model.write_text(model.read_text().replace("[errors]", "max_mass = 10\n[errors]"))
    return sample(model, folder / "run", runner, min_ess=1e5, max_draws=3000)


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "run")


def sample(model, out, runner, **options):
    return bayes_sd.run(model, out, samplers=["emcee"], report=False, runner=runner, **options)


def laplace(model, out, runner, **options):
    return bayes_sd.run(model, out, samplers=[], runner=runner, **options)


def truncate(path):
    path.write_bytes(path.read_bytes()[:40])


def contents(folder, pattern="**/*"):
    return {p.relative_to(folder): p.read_bytes() for p in folder.glob(pattern) if p.is_file()}


@pytest.mark.filterwarnings("ignore:.*is kept in")
@pytest.mark.parametrize(
    ("names", "harm"),
    [
        (["summary.json", "progress.json"], lambda path: path.write_text("[]")),
        (["summary.json", "calibration.h5", "model/levels.csv"], truncate),
        (["laplace.h5", "emulator.h5", "summary.json"], os.remove),
        ([POSTERIOR], truncate),
        ([POSTERIOR, ROUNDS(2)], os.remove),
    ],
)
def test_lost_files_are_made_again(whole, folder, runner, names, harm):
    for name in names:
        harm(folder / name)
    again = laplace(whole.model, folder, runner, force=True)
    assert contents(folder).keys() >= contents(whole.folder).keys()
    for name in contents(whole.folder, "rounds/*/*"):
        np.testing.assert_equal(read_record(folder / name), read_record(whole.folder / name))
    assert np.array_equal(again.chains().points, whole.chains().points)
    assert again.summary["laplace"] == whole.summary["laplace"]
    assert again.summary["samplers"]["emcee"]["draws"] == 3000


def test_sampling_after_laplace_gives_the_draws_of_a_direct_run(whole, tmp_path):
    runner = Runner()
    first = laplace(whole.model, tmp_path, runner)
    assert first.is_coarse
    ours, true = first.fit.laplace, whole.fit.laplace
    assert np.abs(true.project(ours.mean) / true.sigmas).max() < 0.05
    assert ours.sigmas == pytest.approx(true.sigmas, rel=0.01)
    (tmp_path / "summary.json").unlink()
    assert laplace(whole.model, tmp_path, runner).is_coarse
    then = sample(whole.model, tmp_path, runner, min_ess=1e5, max_draws=3000)
    assert np.array_equal(then.chains().points, whole.chains().points)
    assert all(then.summary[part] == whole.summary[part] for part in ("laplace", "emulator"))
    np.testing.assert_equal(then.record("calibration.h5"), whole.record("calibration.h5"))


def test_laplace_does_not_keep_a_coarse_emulator_that_is_off(whole, tmp_path, monkeypatch):
    crude = Cutoffs(*[Cutoff(buffer=0, dropped=np.inf, lost=0.1)] * 2)
    monkeypatch.setattr("bayes_sd.inference.fitting.COARSE", crude)
    monkeypatch.setattr("bayes_sd.inference.fitting._BESIDE_THE_MAP", 1.0)
    assert not laplace(whole.model, tmp_path, Runner()).is_coarse


def test_zeroed_bytes_anywhere_in_a_posterior_file_are_noticed(folder):
    """HDF5 itself hangs on some of them, and takes others for draws."""
    path = folder / POSTERIOR
    data = path.read_bytes()
    for start in (0, data.index(b"GCOL") + 16, len(data) // 2, len(data) - 512):
        path.write_bytes(data[:start] + bytes(512) + data[start + 512 :])
        with pytest.raises(InputError, match="is damaged"):
            bayes_sd.Run.open(folder).chains("emcee")
        with pytest.raises(InputError, match="is damaged"):
            bayes_sd.Run.open(folder).draws(10)


def test_a_reader_names_the_command_that_mends(folder):
    truncate(folder / "summary.json")
    assert status(folder)["stages"]["emcee"]
    with pytest.raises(InputError, match=r"summary.json.*bayes-sd laplace .*model --out"):
        _ = bayes_sd.Run.open(folder).summary


def test_draws_whose_rounds_are_gone_are_kept(whole, folder, runner, monkeypatch):
    shutil.rmtree(folder / "rounds")
    # As in another release, the same seed now gives other draws.
    monkeypatch.setattr("bayes_sd.samplers.sampling._OVERDISPERSION", 1.4)
    with pytest.warns(UserWarning, match="drawn anew"):
        sample(whole.model, folder, runner, min_ess=1e5, max_draws=3001, seed=0)
    assert contents(folder / "earlier" / "1") == contents(whole.folder, POSTERIOR)


def test_a_lost_emulator_keeps_to_its_generation(whole, folder, runner):
    (folder / "rounds" / "0").rename(folder / "rounds" / "2")
    (folder / "emulator.h5").unlink()
    assert sample(whole.model, folder, runner).chains().diagnostics.draws == 3000
    assert not (folder / "earlier").exists()


@pytest.mark.parametrize("harm", [truncate, os.remove, lambda path: path.write_text("{}")])
def test_force_keeps_draws_of_unknown_origin(whole, folder, runner, harm):
    harm(folder / "run.json")
    with pytest.raises(InputError, match="--force"):
        laplace(whole.model, folder, runner)
    with pytest.warns(UserWarning, match="is kept in"):
        laplace(whole.model, folder, runner, force=True)
    for pattern in (POSTERIOR, "rounds/*/*"):
        assert contents(folder / "earlier" / "1", pattern) == contents(whole.folder, pattern)


def test_status_tells_a_finished_stage_from_a_stopped_one(whole, folder, runner):
    def interrupt(label, done, total):
        if done > 3000:
            raise KeyboardInterrupt

    def refused():
        with pytest.raises(InputError, match="different seed"):
            laplace(whole.model, folder, runner, seed=1)
        return status(folder)

    assert refused()["state"] == "stage finished"
    with pytest.raises(KeyboardInterrupt):
        sample(whole.model, folder, replace(runner, progress=interrupt), min_ess=1e5)
    stopped = refused()
    assert (stopped["state"], stopped["samplers"]["emcee"]["draws"]) == ("stopped", 4000)
    for name in (POSTERIOR, "progress.json"):
        (folder / name).unlink()
    stopped = status(folder)
    assert (stopped["state"], stopped["saved_draws"]) == ("stopped", {"emcee": 4000})


def test_a_job_killed_on_another_host_resumes_without_flock(whole, folder, runner, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_flock)
    monkeypatch.setattr(writer, "_LEASE_SECONDS", 0.5)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "another-node")
        with writer.writing(folder):
            left = contents(folder, ".lease") | contents(folder, "progress.json")
            elsewhere.undo()
            assert status(folder)["state"] == "running"
            with pytest.raises(InputError, match="Another bayes-sd"):
                laplace(whole.model, folder, runner)
    for name, data in left.items():
        assert b"another-node" in data
        (folder / name).write_bytes(data)
    assert laplace(whole.model, folder, runner).samplers == ["emcee"]
    assert status(folder)["state"] == "stage finished"

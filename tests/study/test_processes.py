"""Real processes, real signals and a real Dask cluster."""

import json
import os
import signal
import subprocess
import sys
import time

import loky
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

import bayes_sd
from bayes_sd.study.status import status
from bayes_sd.tasks import Runner

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
FIXED_LENGTH = "[sampling]\nmin_ess = 100000\nmax_draws = 3000\n"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def begin(*words, **environment):
    return psutil.Popen(
        [sys.executable, "-Pm", "bayes_sd", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        start_new_session=True,
    )


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def model(tmp_path_factory, write_p_shell):
    return write_p_shell(tmp_path_factory.mktemp("model"), FIXED_LENGTH)


@pytest.fixture(scope="module")
def undisturbed(model):
    with bayes_sd.open_runner(workers=1) as runner:
        return bayes_sd.run(model, model.parent / "run", report=False, runner=runner)


@pytest.mark.parametrize("sampler", ["emcee", "pymc"])
def test_signals_lose_nothing_that_was_saved(command, model, undisturbed, tmp_path, sampler):
    words = ("sample", model, "--sampler", sampler, "--out", tmp_path)
    rounds = tmp_path / "rounds" / "0"
    stops = [
        (signal.SIGINT, (tmp_path / "emulator.h5").exists),
        (signal.SIGTERM, (rounds / f"{sampler}-0000.h5").exists),
        (signal.SIGKILL, (rounds / f"{sampler}-0001.h5").exists),
    ]
    for number, reached in stops:
        process = begin(*words)
        wait_for(reached)
        workers = process.children(recursive=True)
        assert status(tmp_path)["state"] == "running"
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        errors = process.communicate()[1]
        assert "Traceback" not in errors
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
        wait_for(lambda workers=workers: all(map(is_gone, workers)), 10)
        assert status(tmp_path)["state"] == "stopped"
    assert status(tmp_path)["saved_draws"][sampler] >= 1000

    saved = {path: path.stat().st_mtime_ns for path in rounds.glob("*.h5")}
    assert "--max-draws" in command(*words, status=3).stderr
    assert saved == {path: path.stat().st_mtime_ns for path in saved}
    assert np.array_equal(
        bayes_sd.Run.open(tmp_path).chains().points, undisturbed.chains(sampler).points
    )


def test_a_second_writer_is_refused_but_status_is_not(command, model, undisturbed, tmp_path):
    process = begin(
        "sample",
        model,
        "--sampler",
        "emcee",
        "--out",
        tmp_path,
        "--max-draws",
        200_000,
        "--workers",
        1,
    )
    try:
        wait_for((tmp_path / "rounds" / "0" / "emcee-0002.h5").exists)
        process.suspend()  # It keeps its lock, and leaves the cores to the commands below.
        assert (
            "Another bayes-sd is writing"
            in command("laplace", model, "--out", tmp_path, "--force", status=2).stderr
        )
        live = json.loads(command("status", tmp_path, "--json").stdout)
        assert live["state"] == "running"
        assert live["progress"]["seconds_left"] > 0
        assert live["samplers"]["emcee"]["min_ess"] > 0
    finally:
        process.kill()
        process.communicate()


def test_two_runs_share_an_empty_cache(model, tmp_path):
    cache = str(tmp_path / "cache")
    both = [
        begin("laplace", model, "--out", tmp_path / name, "--workers", 1, BAYES_SD_CACHE=cache)
        for name in "ab"
    ]
    alone = bayes_sd.run(model, tmp_path / "alone", samplers=(), runner=Runner())
    for name, process in zip("ab", both, strict=True):
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
        assert np.array_equal(
            bayes_sd.Run.open(tmp_path / name).fit.laplace.mean, alone.fit.laplace.mean
        )


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_and_threads_stay_within_the_allowed_cores():
    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info()}

    allowed = os.sched_getaffinity(0)
    with bayes_sd.open_runner(workers=1000) as runner:
        assert runner.threads == loky.cpu_count() <= len(allowed)
        assert len(set(runner.map(lambda _: os.getpid(), range(20)))) <= len(allowed)
        assert runner.map(blas_threads, range(2)) == [{1}, {1}]
    try:
        os.sched_setaffinity(0, {min(allowed)})
        with bayes_sd.open_runner() as runner:
            assert runner.threads == 1
            assert runner.map(lambda _: os.getpid(), range(2)) == [os.getpid()] * 2
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.filterwarnings("error:Sending large graph")
def test_dask_with_a_worker_killed_midway(model, undisturbed, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("BAYES_SD_CACHE", str(tmp_path / "client"))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    elsewhere = {"BAYES_SD_CACHE": str(tmp_path / "workers")}
    with distributed.LocalCluster(n_workers=2, env=elsewhere, **options) as cluster:
        killed = []

        def kill_one(label, done, total):
            if label == "Training the emulator" and done > 0 and not killed:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)

        with bayes_sd.open_runner(scheduler=cluster.scheduler_address, progress=kill_one) as runner:
            run = bayes_sd.run(
                model, tmp_path / "run", samplers=["emcee"], report=False, runner=runner
            )
            # As large as the comparison of usdb's 608 levels.
            assert runner.map(np.sum, [np.ones(5_000_000)]) == [5e6]
    assert killed
    assert not (tmp_path / "workers").exists()
    assert np.array_equal(run.chains().points, undisturbed.chains("emcee").points)


def test_a_signal_while_many_nuclei_wait(tmp_path):
    cache = tmp_path / "cache"
    process = begin("laplace", "usdb", "--out", tmp_path / "run", BAYES_SD_CACHE=str(cache))
    wait_for(lambda: any(cache.glob("*.h5")))
    workers = process.children(recursive=True)
    process.terminate()
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGTERM
    wait_for(lambda: all(map(is_gone, workers)), 10)

"""Jobs and containers: limits on memory and cores, read-only folders, and closed pipes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import bayes_sd
from bayes_sd import InputError, caches, machine
from bayes_sd.samplers.diagnostics import pareto_k
from bayes_sd.shellmodel.eigen.limits import require_room
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF
from bayes_sd.tasks import Runner

GIB = 2**30
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Put this process into cgroups with these files, laid out as the kernel's manual has them."""

    def join(memberships, files):
        for name, text in (files | {"cgroup": memberships}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "cgroup")
        monkeypatch.setattr(machine, "_CGROUPS", tmp_path)

    return join


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            "0::/slurm/job_7/step_0",
            {
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/step_0/cpu.max": "max 100000",
                "slurm/job_7/memory.max": 2 * GIB,
                "slurm/cpu.max": "150000 100000",
                "slurm/job_8/memory.max": GIB,
            },
        ),
        (
            "4:memory:/slurm/job_7\n3:cpu,cpuacct:/docker/1\n1:name=systemd:/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job_7/memory.limit_in_bytes": 2 * GIB,
                "cpu,cpuacct/cpu.cfs_quota_us": 150000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/docker/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/docker/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_a_jobs_limits_bind(cgroups, memberships, files):
    cgroups(memberships, files)
    assert machine.core_quota() == 1.5
    zero = bayes_sd.Interaction(PF, np.zeros(199))
    with pytest.raises(InputError, match=r"49Cr .* job has 2\.0 GiB"):
        require_room(zero, Nucleus.from_name("49Cr"), 1)
    require_room(zero, Nucleus.from_name("48Ca"), 5)


@pytest.mark.parametrize(
    ("files", "cores"),
    [({"memory.max": GIB}, 1), ({"memory.max": 2 * GIB}, 3), ({"cpu.max": "200 100"}, 2)],
)
def test_workers_are_as_many_as_fit(cgroups, monkeypatch, files, cores):
    cgroups("0::/", files)
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    with bayes_sd.open_runner() as runner:
        assert runner.threads == cores


@pytest.mark.parametrize(("memory", "together"), [(1, False), (3, False), (4, True)])
def test_tasks_run_together_only_if_they_fit(memory, together):
    @dataclass
    class Task:
        memory: int = 2

    meeting = threading.Barrier(2, timeout=60 if together else 0.05)

    def meet(_):
        try:
            return meeting.wait() >= 0
        except threading.BrokenBarrierError:
            return False

    with ThreadPoolExecutor(2) as pool:
        assert Runner(pool, memory=memory).map(meet, [Task(), Task()]) == [together] * 2


@linux
def test_ulimit_refuses_a_large_nucleus(tmp_path):
    from bayes_sd.formats.interactions import write_interaction
    from bayes_sd.shellmodel.terms import isospin_squared

    write_interaction(bayes_sd.Interaction(PF, isospin_squared(PF)), path := tmp_path / "pf.csv")
    line = 'ulimit -v 2097152; exec "$0" -Pm bayes_sd spectrum 49Cr --interaction "$1"'
    done = subprocess.run(
        ["bash", "-c", line, sys.executable, path], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "`ulimit -v` leaves 1." in done.stderr


@linux
def test_caches_leave_an_unwritable_home(tmp_path):
    """The home is a file, in which not even root can make a folder."""
    (home := tmp_path / "home").touch()
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")}
    script = """
import bayes_sd, pytensor.configdefaults
from bayes_sd.results.workers import cache_folder
from bayes_sd.shellmodel.product.kernels import apply_sparse
print(cache_folder(), apply_sparse.stats.cache_path, pytensor.config.compiledir, sep="\\n")
"""
    # Numba may not use the package's own folder, as if that were read-only too.
    given = {
        "HOME": home,
        "TMPDIR": tmp_path,
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
    }
    given |= {"PYTENSOR_FLAGS": "cxx="}
    found = subprocess.check_output([sys.executable, "-Pc", script], env=kept | given, text=True)
    private = f"{tmp_path}/bayes_sd-{os.getuid()}/"
    assert [line.startswith(private) for line in found.splitlines()] == [True] * 3


@linux
def test_a_cache_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = caches._private_folder()
    assert caches._private_folder() == first
    first.chmod(0o777)
    assert caches._private_folder() != first


@pytest.mark.parametrize(("word", "status"), [("--help", 0), ("--version", 0), ("nonsense", 2)])
def test_a_closed_pipe_leaves_the_exit_status(word, status):
    reader, pipe = os.pipe()
    os.close(reader)
    ended = subprocess.call([sys.executable, "-Pm", "bayes_sd", word], stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert ended == status


def test_a_task_that_kills_dasks_workers():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        distributed.LocalCluster(
            n_workers=1, scheduler_kwargs={"allowed_failures": 0}, **options
        ) as cluster,
        pytest.raises(InputError, match="more memory for each worker"),
        bayes_sd.open_runner(scheduler=cluster.scheduler_address) as runner,
    ):
        runner.map(os._exit, [1])


def test_tied_or_very_wide_weights_fail_on_every_arviz():
    log_weights = np.random.default_rng(0).normal(0, 0.3, 4000)
    stuck = np.r_[log_weights, np.full(1000, log_weights.max())]
    assert pareto_k(log_weights) < 0.7
    assert pareto_k(stuck) == pareto_k(1e4 * log_weights) == np.inf

"""Small models that many tests share. No test touches the user's own cache."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from bayes_sd.formats.interactions import usdb, write_interaction
from bayes_sd.formats.level_tables import write_levels
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.observables import Constants, evaluate
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import parameter_names, two_body_terms

P_SHELL_NOISE = 0.05
P_SHELL_MODEL = """
[interaction]
file = "start.csv"
[levels]
file = "levels.csv"
[errors]
model = "absolute"
[prior]
kind = "flat"
"""


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        patch.setenv("BAYES_SD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def start():
    return usdb()


@pytest.fixture(scope="session")
def command():
    """Run `bayes-sd` as a user would, and check its exit status."""

    def run(*words, status=0, cwd=None, **environment):
        done = subprocess.run(
            [sys.executable, "-Pm", "bayes_sd", *map(str, words)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | environment,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def p_shell_truth():
    """An invented p-shell interaction: attractive, and more so for T = 0."""
    size = len(parameter_names(P))
    diagonal = [-(4 - 2.5 * t) * ((a, b) == (c, d)) for a, b, c, d, _, t in two_body_terms(P)]
    return Interaction(P, np.r_[3.0, 1.0, diagonal] + np.random.default_rng(1).normal(0, 1, size))


@pytest.fixture(scope="session")
def p_shell_table(p_shell_truth):
    """Levels of that interaction from the dense twin, with Gaussian noise."""
    rng, levels = np.random.default_rng(2), []
    for name in (
        "5He",
        "6He",
        "6Li",
        "7Li",
        "8Li",
        "8Be",
        "9Be",
        "10B",
        "12C",
        "13C",
        "14N",
        "15N",
    ):
        nucleus = Nucleus.from_name(name)
        exact = dense_levels(p_shell_truth, nucleus)
        lowest = sorted((s for s in exact if s.two_t == nucleus.lowest_two_t), key=exact.get)[:7]
        noisy = {state: exact[state] + rng.normal(0, P_SHELL_NOISE) for state in lowest}
        ground, *excited = sorted(noisy, key=noisy.get)
        levels.append(Level(ground, "absolute", noisy[ground], 0.0))
        levels += [Level(s, "excitation", noisy[s] - noisy[ground], 0.0) for s in excited]
    return LevelTable(tuple(levels))


@pytest.fixture(scope="session")
def write_p_shell(p_shell_truth, p_shell_table):
    """Write that model into a folder, starting 0.2 MeV from the truth in every parameter."""

    def write(folder, extra="", table=p_shell_table):
        folder.mkdir(exist_ok=True)
        noise = np.random.default_rng(3).normal(0, 0.2, len(p_shell_truth.values))
        write_interaction(
            p_shell_truth.with_values(p_shell_truth.values + noise), folder / "start.csv"
        )
        write_levels(table, folder / "levels.csv")
        (folder / "model.toml").write_text(P_SHELL_MODEL + extra)
        return folder / "model.toml"

    return write


@pytest.fixture(scope="session")
def p_shell_strengths(p_shell_truth, tmp_path_factory):
    """A table of that interaction's B(E2) with e_p = 1.1 and e_n = 0.8, and one magnetic moment."""
    pairs = {"8Be": (0, 2, 4), "12C": (0, 2, 4), "10B": (1, 2, 3), "8Li": (1, 2, 3)}
    names = [
        f"BE2({nucleus}, {upper}_{rank} -> {lower}_1)"
        for nucleus, spins in pairs.items()
        for lower, upper in pairwise(spins)
        for rank in (1, 2)[: 1 + (upper < 4)]
    ]
    charges = Constants.from_assignments(["e_p=1.1", "e_n=0.8"])
    values = evaluate([*names, "mu(7Li, 3/2_1)"], p_shell_truth, constants=charges)
    rows = [f'"{each.name}",{each.value},{abs(each.value) / 20}' for each in values]
    path = tmp_path_factory.mktemp("strengths") / "strengths.csv"
    path.write_text("\n".join(["observable,value,error", *rows]))
    return path

"""One small p-shell model, with its posterior and its draws, held in memory."""

from dataclasses import replace

import pytest

import bayes_sd
from bayes_sd.tasks import Runner


@pytest.fixture(scope="package")
def runner():
    return Runner()


@pytest.fixture(scope="package")
def model(write_p_shell, tmp_path_factory):
    """Its errors are correlated within a nucleus, and 7Li has no binding energy."""
    loaded = bayes_sd.load_model(write_p_shell(tmp_path_factory.mktemp("p_shell")))
    levels = [
        replace(level, kind="excitation", energy=0.0)
        if level.kind == "absolute" and str(level.state.nucleus) == "7Li"
        else level
        for level in loaded.table.levels
    ]
    return bayes_sd.Model(
        loaded.interaction,
        bayes_sd.LevelTable(tuple(levels)),
        bayes_sd.Errors("nucleus"),
        bayes_sd.Prior(width=0.5),
        name="<i>mine</i>",
        note="<script>alert(1)</script>",
    )


@pytest.fixture(scope="package")
def posterior(model, runner):
    return bayes_sd.posterior(model, runner=runner)


@pytest.fixture(scope="package")
def sampled(posterior, runner):
    return bayes_sd.sample(posterior, "pymc", seed=1, runner=runner)

"""Which draws an emulator is checked at."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd import Model, Prior
from bayes_sd.inference import accuracy
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.tasks import Runner


@pytest.mark.parametrize("grows", [False, True])
def test_the_error_of_a_grown_emulator_is_that_at_new_draws(
    p_shell_truth, p_shell_table, monkeypatch, grows
):
    """The reference is the exact solver. A limit just under the present error forces a growth."""
    runner = Runner()
    model = Model(p_shell_truth, p_shell_table, prior=Prior(0.3))
    posterior = bayes_sd.posterior(model, runner=runner)
    first = posterior.emulator
    checks = accuracy.check_draws(first, first.region.draw(200, np.random.default_rng(0)))

    def error(emulator, draws):
        exact = ExactEnergies(p_shell_truth, model.table.states).energies(draws)
        return np.sqrt(np.mean((emulator.outputs(draws) - exact) ** 2))

    limit = error(first, checks[0]) * (0.9 if grows else 1.1)
    monkeypatch.setattr(accuracy, "REQUIRED", replace(accuracy.REQUIRED, rms_error=limit))
    emulator, found = accuracy.check(posterior.fit, first, checks, runner)
    assert (emulator is not first) == grows
    assert found.rms_error <= limit
    errors = np.array([error(emulator, draws) for draws in checks])
    assert (np.abs(errors - found.rms_error).argmin() > 0) == grows

"""Exporting a fit of two shifts on top of an invented sum that breaks isospin."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd import Interaction, Model, Prior
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.interaction import MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import P
from bayes_sd.tasks import Runner


@pytest.mark.filterwarnings("ignore:.*have not converged")
def test_a_sum_is_exported_for_one_mass_number(p_shell_truth, tmp_path):
    rng, runner, levels = np.random.default_rng(0), Runner(), []
    charged = Interaction(P, rng.normal(0, 0.2, 38), MassScaling(8.0, 0.5), proton_neutron=True)
    start = replace(p_shell_truth, fixed=[charged])
    for name in ("6He", "6Li", "7Li", "7Be", "8Li"):
        exact = dense_levels(start, Nucleus.from_name(name))
        ground, *excited = sorted(exact, key=exact.get)[:5]
        levels.append(Level(ground, "absolute", exact[ground] + rng.normal(0.3, 0.2), 0.0))
        levels += [Level(s, "excitation", 1.05 * (exact[s] - exact[ground]), 0.0) for s in excited]
    prior = Prior(0.5, combinations=["e(p1/2)", "e(p3/2)"])
    model = Model(start, LevelTable(tuple(levels)), prior=prior, keep_outliers=True)
    posterior = bayes_sd.posterior(model, runner=runner)
    result = bayes_sd.with_draws(posterior, posterior.initial_points(200, rng), runner=runner)

    with pytest.raises(InputError, match="--mass A"):
        bayes_sd.export(tmp_path, run=result, best=True)
    assert not list(tmp_path.iterdir())
    path, _ = bayes_sd.export(tmp_path, run=result, best=True, mass=7)
    best = model.interaction.with_values(result.fit.laplace.mean)
    assert bayes_sd.read_interaction(path).elements(7) == pytest.approx(best.elements(7), abs=1e-6)

    # The mirror nucleus has other levels, so the file must be 7Be's own.
    (path,) = bayes_sd.export(tmp_path, kind="snt", run=result, nucleus="7Be")
    names = [f"E(7Be, {state.label})" for state, _ in bayes_sd.spectrum("7Be", 8, best)]
    predicted = [each.median for each in bayes_sd.predict(names, result, runner=runner)]
    local, bare = (
        [each.value for each in bayes_sd.evaluate(names, own, runner=runner)]
        for own in (bayes_sd.read_interaction(path), best)
    )
    assert local == pytest.approx(predicted, abs=0.015)
    assert bare != pytest.approx(predicted, abs=0.05)

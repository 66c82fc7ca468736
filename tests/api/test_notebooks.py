"""Results in ArviZ, in pandas and in a notebook."""

import pickle
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from scipy import stats

import bayes_sd


@pytest.fixture(scope="module")
def az():
    matplotlib.use("Agg")
    import arviz

    return arviz


def test_pointwise_terms_are_scipy_s_conditionals_of_the_correlated_errors(
    posterior, model, runner
):
    """ln p(level | the others) = ln p(all) − ln p(the others), within a nucleus."""
    points = posterior.initial_points(32, 0).reshape(4, 8, -1)
    points[..., -1] = np.log(0.1)  # The table has no offsets, so the posterior's are tiny.
    data = bayes_sd.with_draws(posterior, points, runner=runner).chains().to_arviz()
    table = model.table
    rows = [k for k, state in enumerate(table.states) if str(state.nucleus) == "9Be"]
    names, point = [str(table.states[k]) for k in rows], points[1, 7]
    residuals = (table.energies - posterior.energies(point[:-2]))[rows]
    level, nucleus = np.exp(2 * point[-2:])

    def joint(values):
        return stats.multivariate_normal(cov=level * np.eye(len(values)) + nucleus).logpdf(values)

    expected = [joint(residuals) - joint(np.delete(residuals, k)) for k in range(len(rows))]
    found = data.log_likelihood["data"].sel(measurement=names).values[1, 7]
    assert found == pytest.approx(expected, abs=2e-3)
    independent = stats.norm(scale=np.sqrt(level + nucleus)).logpdf(residuals)
    assert found != pytest.approx(independent, abs=0.3)
    assert data.observed_data["data"].sel(measurement=names).values == pytest.approx(
        table.energies[rows]
    )
    assert data.observed_data["data"].size == len(table) - 1  # 7Li's ground state is no datum.


def test_simulated_data_scatter_about_the_measurements_by_the_table_s_noise(sampled):
    data = sampled.chains().to_arviz()
    simulated = data.posterior_predictive["data"]
    spread = simulated.std(("chain", "draw")).values
    pulls = (data.observed_data["data"] - simulated.mean(("chain", "draw"))).values / spread
    assert np.median(spread) == pytest.approx(0.055, abs=0.015)
    assert 0.6 < np.sqrt(np.mean(pulls**2)) < 1.1


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_and_compare_prefer_the_right_error_bar(az, sampled, model, runner):
    """With errors 4 times too wide, each level loses about ln 4 − 1/2."""
    errors = bayes_sd.Errors("absolute", "fixed", sigma_level=0.2)
    wide = bayes_sd.posterior(replace(model, errors=errors), runner=runner)
    draws = wide.initial_points(800, 0)
    fits = {
        "wide": bayes_sd.with_draws(wide, draws, runner=runner),
        "right": sampled,
    }
    data = {name: result.chains().to_arviz() for name, result in fits.items()}
    found = {name: az.loo(each) for name, each in data.items()}
    scores = {k: loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo for k, loo in found.items()}
    gain = (scores["right"] - scores["wide"]) / len(model.table)
    assert gain == pytest.approx(np.log(4) - 0.5, abs=0.2)
    assert list(az.compare(data).index) == ["right", "wide"]

    with pytest.warns(UserWarning, match="leans on"):
        ranked = bayes_sd.compare(list(fits.values())).to_pandas()
    assert ranked["difference"][0] == 0 > ranked["difference"][1] + 20
    assert ranked["p68"][0] < 0.9 < ranked["p68"][1]


def test_arviz_draws_a_posterior_predictive_check(az, sampled):
    from matplotlib import pyplot

    data = sampled.chains().to_arviz()
    if hasattr(az, "plot_ppc"):
        az.plot_ppc(data, num_pp_samples=5, random_seed=0)
    else:  # Its name since ArviZ 1.
        az.plot_ppc_dist(data, num_samples=5, backend="matplotlib")
    lines = pyplot.gcf().axes[0].lines
    pyplot.close("all")
    assert len(lines) > 5


def test_dir_lists_names_that_all_exist():
    names = dir(bayes_sd)
    assert {"posterior", "sample", "with_draws", "Model", "histograms", "InputError"} <= set(names)
    assert all(getattr(bayes_sd, name).__doc__ for name in names)
    assert all(callable(getattr(bayes_sd, name)) for name in names if name != "__version__")
    assert not hasattr(bayes_sd, "posteriors")


def test_a_result_shows_its_facts_and_escapes_the_user_s_text(sampled):
    html = sampled._repr_html_()
    assert "&lt;i&gt;mine&lt;/i&gt;" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "17 free parameters" in html
    assert "<td>pymc</td><td>yes</td>" in html


def test_a_result_s_table_holds_the_true_interaction(sampled, p_shell_truth):
    table = sampled.to_pandas()
    assert list(table.index) == list(p_shell_truth.names)
    sigma = (table["p84"] - table["p16"]) / 2
    assert np.abs((table["median"] - p_shell_truth.values) / sigma).max() < 4
    assert np.abs((table["start"] - p_shell_truth.values) / sigma).max() > 8
    assert sampled.components()["sigma"].is_monotonic_increasing


def test_predictions_and_values_are_tables_with_escaped_names(sampled, runner):
    """The operator counts protons: ⟨j‖1‖j⟩ = √(2j + 1)."""
    number = bayes_sd.OneBodyOperator(
        0,
        proton=np.diag(
            np.sqrt([orbit.two_j + 1 for orbit in sampled.model.interaction.space.orbits])
        ),
    )
    names = [bayes_sd.expectation("<b>Z</b>", number, "7Li, 3/2_1"), "Ex(6Li, 3_1)"]
    prediction = bayes_sd.predict(names, sampled, draws=50, runner=runner)
    values = bayes_sd.evaluate(names, sampled.model.interaction, runner=runner)
    for each in (prediction, values):
        assert "&lt;b&gt;Z&lt;/b&gt;" in each._repr_html_()
        assert "<b>" not in each._repr_html_()
    table = prediction.to_pandas()
    assert table["median"]["<b>Z</b>"] == pytest.approx(1, abs=1e-4)
    assert table["p84"][names[1]] == np.percentile(prediction[1].draws, 84)
    assert list(table["start"]) == pytest.approx(list(values.to_pandas()["value"]), abs=1e-3)


def test_a_table_follows_its_list():
    """USDB's single-particle energies."""
    levels = pickle.loads(pickle.dumps(bayes_sd.spectrum("17O", 3)))
    assert list(levels.to_pandas()["J"]) == [2.5, 0.5, 1.5]
    levels.reverse()
    assert list(levels.to_pandas()["energy"]) == pytest.approx([2.1117, -3.2079, -3.9257], abs=1e-4)

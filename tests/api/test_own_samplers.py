"""Users' own samplers and likelihoods on the public posterior, and their draws handed back."""

from dataclasses import replace

import emcee
import numpy as np
import pytest
from scipy import stats

import bayes_sd
from bayes_sd.shellmodel.eigen.energies import ExactEnergies

pytestmark = pytest.mark.filterwarnings(
    "ignore:A point lies outside", "ignore:The own chains", "ignore:These draws lie far"
)


def own_emcee(posterior, log_probability, steps):
    """Shape (walkers, draws, entries)."""
    start = posterior.initial_points(64, 0)
    walkers = emcee.EnsembleSampler(
        *start.shape, log_probability, moves=emcee.moves.DEMove(), vectorize=True
    )
    state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
    walkers.run_mcmc(state, steps)
    return walkers.get_chain(discard=steps // 4, thin=20).swapaxes(0, 1)


def disagreement(first, second):
    """The largest difference of a mean in σ, and of the logarithm of a width."""
    first, second = (each.reshape(-1, each.shape[-1]) for each in (first, second))
    shifts = (first.mean(axis=0) - second.mean(axis=0)) / second.std(axis=0)
    return np.abs(shifts).max(), np.abs(np.log(first.std(axis=0) / second.std(axis=0))).max()


@pytest.fixture(scope="module")
def draws(posterior):
    return own_emcee(posterior, posterior.log_probability, 1200)


@pytest.fixture(scope="module")
def adopted(posterior, draws, runner):
    return bayes_sd.with_draws(posterior, draws, runner=runner)


def test_a_user_s_emcee_reproduces_our_draws(posterior, draws, sampled):
    """Each side has some 500 effective draws, so these limits are about 4 standard errors."""
    ours = sampled.chains().points
    assert sampled.chains().diagnostics.converged
    shift, width = disagreement(draws, ours)
    assert shift < 0.25
    assert width < 0.2
    too_narrow = own_emcee(posterior, lambda points: 2 * posterior.log_probability(points), 300)
    assert disagreement(too_narrow, ours)[1] > 0.3


def test_a_user_s_student_t_model_samples_by_nuts_and_ignores_a_wrong_level(posterior):
    """The expected values are SciPy's density, and weights on draws of a wider Gaussian."""
    import pymc as pm

    free, measured = len(posterior.parameter_names), posterior.measured.copy()
    mode, axes = posterior.mode[:free], posterior.axes[:free, :free]
    measured[-1] += 2.0
    with pm.Model() as own:
        white = pm.Flat("white", shape=free, initval=np.zeros(free))
        energies = posterior.pytensor_energies(mode + axes @ white)
        pm.StudentT("levels", nu=4, mu=energies, sigma=0.05, observed=measured)
        trace = pm.sample(
            300,
            tune=150,
            chains=2,
            cores=1,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
    found = trace.posterior["white"].values.reshape(-1, free)
    assert trace.sample_stats["tree_depth"].values.mean() > 1
    assert not trace.sample_stats["diverging"].values.any()

    def log_density(white):
        energies = posterior.energies(mode + white @ axes.T)
        return stats.t(4, energies, 0.05).logpdf(measured).sum(axis=-1)

    assert own.compile_logp()({"white": found[0]}) == pytest.approx(log_density(found[0]), abs=0.01)
    wider = stats.multivariate_normal(found.mean(axis=0), 1.3 * np.cov(found.T))
    trials = wider.rvs(6000, random_state=0)
    log_weights = log_density(trials) - wider.logpdf(trials)
    weights = np.exp(log_weights - log_weights.max())
    weighted = np.random.default_rng(0).choice(trials, 6000, p=weights / weights.sum())
    shift, width = disagreement(found, weighted)
    assert shift < 0.25
    assert width < 0.2
    moved = posterior.energies(mode + axes @ found.mean(axis=0)) - posterior.energies(mode)
    least_squares = np.linalg.lstsq(posterior.jacobian(mode), measured - posterior.measured)[0]
    assert abs(moved[-1]) < 0.05 < (posterior.jacobian(mode) @ least_squares)[-1] / 2


def test_pytensor_energies_refuses_a_vector_of_the_wrong_length(posterior):
    with pytest.raises(bayes_sd.InputError, match="vector of 17 entries"):
        posterior.pytensor_energies(posterior.mode)


def test_predict_uses_the_draws_that_were_handed_back(posterior, model, draws, runner):
    """They are moved by 1 σ, so that neither Laplace's draws nor ours would pass."""
    moved = draws[:4, :10, :-2] + posterior.axes[:-2, 0]
    result = bayes_sd.with_draws(posterior, moved, runner=runner)
    state = model.table.states[-1]
    name = f"E({state.nucleus}, {state.label})"
    (estimate,) = bayes_sd.predict(name, result, theory_error=False, runner=runner)
    exact = ExactEnergies(model.interaction, [state]).energies(np.concatenate(moved))
    assert estimate.draws == pytest.approx(exact[:, 0], abs=1e-3)


def test_validate_judges_laplace_against_the_draws_that_were_handed_back(
    posterior, sampled, runner
):
    points = sampled.chains().points
    narrow = posterior.mode + 0.5 * (points - posterior.mode)
    true, control = (
        bayes_sd.validate(
            bayes_sd.with_draws(posterior, each, runner=runner), **options, runner=runner
        ).summary["validation"]
        for each, options in ((points, {"observables": "Ex(6Li, 3_1)", "exact": 2}), (narrow, {}))
    )
    assert true["sampler"] == "own"
    assert "Ex(6Li, 3_1)" in true["observables"].keys() - control["observables"].keys()
    assert true["exact"]["rms_error"] < 1e-3
    ratios = np.array(true["width_ratio"])
    assert ratios == pytest.approx(1, abs=0.2)
    assert np.abs(np.log2(control["width_ratio"] / ratios)) == pytest.approx(1, abs=0.1)
    assert control["verdict"] == "inadequate" != true["verdict"]


def test_corner_takes_components_parameters_or_observables(adopted, model, draws, runner):
    names = [model.interaction.names[k] for k in (4, 0)]
    figure = bayes_sd.corner(adopted, parameters=names)
    for panel, column in zip(figure.axes[::3], (4, 0), strict=True):
        outline = panel.patches[0].get_xy()
        mean = np.average((outline[1:-1:2, 0] + outline[2::2, 0]) / 2, weights=outline[2::2, 1])
        assert mean == pytest.approx(draws[..., column].mean(), abs=draws[..., column].std() / 10)
    assert figure._repr_png_().startswith(b"\x89PNG")

    figure = bayes_sd.corner(adopted, np.array([1, 17]))
    leading = np.abs(adopted.fit.laplace.components[[0, 16]]).argmax(axis=1)
    for line, k in zip(figure.texts[0].get_text().splitlines(), leading, strict=True):
        assert model.interaction.names[k] in line

    figure = bayes_sd.corner(adopted, observables=["Ex(6Li, 3_1)", "Sn(6He)"], runner=runner)
    assert figure.axes[3].get_xlabel().startswith("Sn(6He)")
    with pytest.raises(bayes_sd.InputError, match="one of"):
        bayes_sd.corner(adopted, [1], parameters=names)


def test_draws_far_outside_the_region_are_still_right(posterior, model, runner):
    white = np.random.default_rng(0).standard_normal((40, 17))
    parameters = posterior.mode[:-2] + 12 * white @ posterior.axes[:-2, :-2].T
    assert posterior.is_outside(parameters).mean() > 0.5
    result = bayes_sd.with_draws(posterior, parameters, runner=runner)
    exact = ExactEnergies(model.interaction, model.table.states).energies(parameters)
    new, old = (p.energies(parameters) - exact for p in (result.posterior(), posterior))
    assert np.sqrt(np.mean(new**2)) < 2e-3
    assert np.sqrt(np.mean(old**2)) > 1e-2


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((100, 5), "with 17 parameters or all 19"),
        ((19,), "need the shape"),
        ((3, 19), "at least 16 draws"),
        ((0, 10, 19), "at least 16 draws"),
        ((8000, 40, 19), "swapaxes"),
        ((100, 19), "the same point"),
    ],
)
def test_draws_of_the_wrong_shape_say_what_is_needed(posterior, runner, shape, message):
    with pytest.raises(bayes_sd.InputError, match=message):
        bayes_sd.with_draws(posterior, np.zeros(shape), runner=runner)


def test_one_object_given_for_another_says_how_to_get_the_right_one(model, posterior, adopted):
    for call, message in (
        (lambda: bayes_sd.predict("Sn(6He)", posterior), "Posterior has no draws.*with_draws"),
        (lambda: bayes_sd.corner(model), "Model has no draws"),
        (lambda: bayes_sd.sample(adopted), r"\.fit\.model"),
        (lambda: bayes_sd.with_draws(model, posterior.mode), r"posterior\(model\)"),
        (lambda: bayes_sd.corner(adopted, posterior="mine"), "Choose own"),
        (lambda: bayes_sd.corner(adopted, [1.5]), "from 1 to 17"),
    ):
        with pytest.raises(bayes_sd.InputError, match=message):
            call()


def test_a_calibrated_energy_moves_with_the_user_s_own_draws(posterior, draws, runner):
    """By as much as the exact solver's energy does."""
    name, start = "Ex(6Li, 3_1)", posterior.fit.model.interaction
    own = draws[..., : len(posterior.parameter_names)]
    moved = own + 0.15 * np.eye(own.shape[-1])[0]
    results = [bayes_sd.with_draws(posterior, each, runner=runner) for each in (own, moved)]
    before, after = (bayes_sd.predict([name], r, runner=runner)[0].median for r in results)
    exact = [
        bayes_sd.evaluate([name], start.with_values(each.mean(axis=(0, 1))), runner=runner)[0].value
        for each in (own, moved)
    ]
    assert abs(exact[1] - exact[0]) > 0.03
    assert after - before == pytest.approx(exact[1] - exact[0], abs=0.01)
    assert "log_likelihood" not in results[0].chains().tree


def test_a_sampler_in_place_of_its_draws_is_refused(posterior):
    with pytest.raises(bayes_sd.InputError, match="array of numbers"):
        bayes_sd.with_draws(posterior, {"posterior": None})


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"errors": bayes_sd.Errors(sigma_level=130)},
        lambda: {"prior": bayes_sd.Prior(width=0.3, centre={"e(p3/2)": 1600})},
    ],
)
def test_kev_in_place_of_mev_is_refused(model, change):
    with pytest.raises(bayes_sd.InputError, match="not keV"):
        replace(model, **change())

"""Against closed forms of linear regression, SciPy's optimiser and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from bayes_sd.errors import InputError
from bayes_sd.laplace.conditional import NearConditional
from bayes_sd.laplace.coordinates import Coordinates, WhitenedDensity
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.mode import find_mode, moved
from bayes_sd.laplace.scales import with_scales
from bayes_sd.laplace.skew import Skew
from bayes_sd.likelihood.density import Density
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.prior import ParameterPrior
from bayes_sd.likelihood.strengths import StrengthErrors
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.numerics import differences
from bayes_sd.quantities.measured import MeasuredAmplitude
from bayes_sd.shellmodel.nucleus import Nucleus, State

SIZE = 6


class Quadratic:
    def __init__(self, table):
        rng = np.random.default_rng(0)
        self.base = table.energies + rng.normal(0, 0.1, len(table))
        self.slopes = rng.standard_normal((len(table), SIZE)) * np.geomspace(3, 0.1, SIZE)
        bends = rng.normal(0.1, 0.1, (len(table), SIZE, SIZE))
        self.bends = bends + bends.transpose(0, 2, 1)

    def outputs(self, parameters):
        return np.array([self.linearise(each)[0] for each in parameters])

    def linearise(self, parameters):
        return self.base + (
            self.slopes + self.bends @ parameters / 2
        ) @ parameters, self.slopes + self.bends @ parameters

    def pull_back(self, parameters):
        energies, jacobian = self.linearise(parameters)
        return energies, jacobian.T.dot


def prior_of(centre, width=None, held=0):
    return ParameterPrior(centre, np.eye(SIZE)[:, held:], np.eye(SIZE) / (width or np.inf) ** 2)


def with_fixed_scales(linear):
    return replace(linear, likelihood=Likelihood(replace(linear.errors, infers=False)))


@pytest.fixture
def model(p_shell_table):
    return Quadratic(p_shell_table)


@pytest.fixture
def linear(p_shell_table, model):
    errors, start = ErrorModel(p_shell_table, "absolute", {"sigma_level": 0.3}), np.full(SIZE, 0.2)
    return Linearised(Likelihood(errors), prior_of(start), start, *model.linearise(start))


@pytest.mark.parametrize(
    ("rule", "tolerance"), [("chi2", 1e-5), ("rescaled", 1e-5), ("inferred", 0.01)]
)
def test_scales_are_the_unbiased_regression_error(linear, rule, tolerance):
    squares = np.linalg.lstsq(linear.jacobian, linear.residuals)[1][0]
    errors = with_scales(linear, rule).errors
    assert errors.values[0] == pytest.approx(
        np.sqrt(squares / (len(linear.residuals) - SIZE)), rel=tolerance
    )
    assert errors.experimental_factor == pytest.approx(
        errors.values[0] / 0.3 if rule == "rescaled" else 1
    )
    assert with_scales(with_fixed_scales(linear), "fixed").errors.values[0] == 0.3


def test_components_and_draws(linear):
    linear = with_scales(linear, "inferred")
    laplace = linear.laplace()
    expected = linear.values[0] ** 2 * np.linalg.inv(linear.jacobian.T @ linear.jacobian)
    assert laplace.covariance == pytest.approx(expected, rel=1e-4, abs=1e-12)
    assert laplace.unknown_covariance[0, 0] == pytest.approx(
        1 / (2 * (len(linear.residuals) - SIZE)), rel=0.05
    )
    assert np.all(np.diff(laplace.eigenvalues) < 0)
    assert np.all(laplace.components.max(axis=1) > -laplace.components.min(axis=1))
    shifts = laplace.draw(2000, np.random.default_rng(0))[:, :SIZE] - laplace.mean
    squared = np.sum(shifts @ np.linalg.inv(expected) * shifts, axis=1)
    assert stats.kstest(squared, "chi2", [SIZE]).pvalue > 0.01
    assert stats.kstest(1.2 * squared, "chi2", [SIZE]).pvalue < 1e-6


def test_map_and_full_hessian(linear, model):
    mode, _ = find_mode(with_fixed_scales(linear), model.linearise, "fixed", tolerance=1e-12)
    fitted = optimize.least_squares(
        lambda p: model.linearise(p)[0] - linear.errors.table.energies,
        linear.parameters,
        xtol=1e-14,
        ftol=1e-14,
    )
    assert mode.parameters == pytest.approx(fitted.x, abs=1e-5)
    posterior = Density(model, mode.likelihood, mode.prior)
    columns = [
        posterior.log_density_and_gradient(mode.parameters - step)[1]
        - posterior.log_density_and_gradient(mode.parameters + step)[1]
        for step in 1e-5 * np.eye(SIZE)
    ]
    assert mode.full_hessian(mode.errors.values, model.bends) == pytest.approx(
        np.array(columns) / 2e-5, rel=1e-4
    )
    assert mode.laplace().with_hessian(np.diag([1.0] * 5 + [-1])) is None


def test_map_and_full_hessian_with_student_errors(linear, model):
    """SciPy's Cauchy loss is Student's t, at the scale σ√ν."""
    model.base[5] += 3.0
    errors = replace(linear.errors, infers=False, degrees_of_freedom=4)
    start = moved(
        replace(linear, likelihood=Likelihood(errors)), linear.parameters, model.linearise
    )
    mode, _ = find_mode(
        start, model.linearise, "fixed", tolerance=1e-8, curvatures=lambda _: model.bends
    )

    def residuals(parameters):
        return model.linearise(parameters)[0] - errors.table.energies

    robust, plain = (
        optimize.least_squares(residuals, linear.parameters, loss=loss, f_scale=0.6, ftol=1e-14).x
        for loss in ("cauchy", "linear")
    )
    assert mode.parameters == pytest.approx(robust, abs=1e-4)
    assert mode.parameters != pytest.approx(plain, abs=1e-2)

    def slope(point):
        return differences(lambda p: -stats.t.logpdf(residuals(p), 4, scale=0.3).sum(), point, 1e-4)

    hessian = mode.full_hessian(mode.values, model.bends)
    assert hessian == pytest.approx(differences(slope, mode.parameters, 1e-4), rel=1e-4, abs=1e-3)
    assert mode.laplace().with_hessian(hessian).covariance @ hessian == pytest.approx(
        np.eye(SIZE), abs=1e-9
    )


def test_constants_leave_a_false_peak(linear):
    """N = Z nuclei give e_p + e_n, and the other magnitudes nearly allow e_p and e_n to swap."""
    parts = np.array([[2.0, 2.0]] * 6 + [[2.0, -1.9], [3.0, -3.1], [1.0, -0.9], [2.5, -2.5]])
    ends = [State(Nucleus(3, 5), 2, 2, rank, +1) for rank in (2, 1)]
    rows = [MeasuredAmplitude("", "E2", *ends, m, 0.02, False, 1) for m in parts @ [1.3, 0.6]]
    strengths = StrengthErrors.from_rows(rows, {}).with_values(np.array([0.1, 0.02, 0.1, 0.6, 1.3]))
    trapped = replace(
        linear,
        likelihood=Likelihood(linear.errors, strengths),
        outputs=np.r_[linear.outputs, parts.ravel()],
        slopes=np.vstack([linear.slopes, np.zeros((parts.size, SIZE))]),
    )
    assert with_scales(trapped, "inferred").values[-2:] == pytest.approx([1.3, 0.6], abs=0.01)
    # The control: climbing alone stays where it started.
    start = trapped.layout.to_coordinates(trapped.values)
    climbed = optimize.minimize(
        lambda x: -trapped.log_marginal(x)[0], start, method="Nelder-Mead", options={"maxfev": 200}
    )
    assert climbed.x[-1] > climbed.x[-2]


def test_a_free_direction_is_named(linear):
    jacobian = linear.jacobian.copy()
    jacobian[:, 4] = jacobian[:, 1]
    blind = replace(linear, slopes=jacobian)
    with pytest.raises(InputError, match=r"1 direction.*0\.71 [be] .0\.71 [be]\..*gaussian"):
        blind.require_determined(tuple("abcdef"))
    replace(blind, prior=prior_of(blind.parameters, 0.5)).require_determined(tuple("abcdef"))


@pytest.mark.parametrize("width", [None, 0.05])
def test_the_marginal_of_the_scales_against_differences(linear, width):
    scales = {
        "sigma_level": 0.1,
        "sigma_nucleus": 0.2,
        "level_growth": 0.02,
        "correlation_length": 3,
    }
    errors = ErrorModel(linear.errors.table, "nucleus", scales)
    prior = prior_of(linear.prior.centre, width, held=1)
    marginal, here = (
        replace(linear, likelihood=Likelihood(errors), prior=prior).log_marginal,
        np.log(errors.values),
    )
    expected = [(marginal(here + s)[0] - marginal(here - s)[0]) / 2e-5 for s in 1e-5 * np.eye(4)]
    assert marginal(here)[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("scales", "freedom"),
    [
        ({"sigma_level": 0.1, "sigma_nucleus": 0.1}, 4),
        (
            {
                "sigma_level": 0.1,
                "sigma_nucleus": 0.1,
                "level_growth": 0.02,
                "correlation_length": 3,
            },
            None,
        ),
    ],
)
@pytest.mark.parametrize("many", [0, 1000], ids=["near", "exact"])
def test_coordinates_have_the_stated_jacobian_gradient_and_inverse(
    linear, model, scales, freedom, many, monkeypatch
):
    monkeypatch.setattr("bayes_sd.laplace.coordinates._MANY_LEVELS", many)
    errors = ErrorModel(linear.errors.table, "nucleus", scales, degrees_of_freedom=freedom)
    first = replace(linear, likelihood=Likelihood(errors))
    mode, _ = find_mode(first, model.linearise, "inferred", tolerance=1e-2)
    coordinates = Coordinates.from_mode(mode, mode.laplace(), model.bends)
    coordinates = replace(coordinates, bend=coordinates.bend.astype(float))
    white = np.random.default_rng(1).standard_normal((2, coordinates.dimension))
    points, stated = coordinates.to_points(white)
    assert coordinates.to_white(points) == pytest.approx(white, abs=1e-8)

    jacobians = [differences(lambda w: coordinates.pull_back(w)[0], row) for row in white]
    expected = np.diff(np.linalg.slogdet(jacobians)[1])
    assert abs(expected) > 0.01
    assert np.diff(stated) == pytest.approx(expected, abs=1e-6)

    target = WhitenedDensity(Density(model, mode.likelihood, mode.prior), coordinates)
    expected = differences(lambda w: target.log_density_and_gradient(w)[0], white[0])
    assert target.log_density_and_gradient(white[0])[1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("shape", [stats.skewnorm(-4, 0.2, 0.5), stats.norm(0.01, 0.05)])
def test_a_skew_gives_a_normal_the_quantiles_of_scipy(shape):
    skew = Skew.matching(lambda psi: shape.logpdf(psi[0]), 1, 1)
    z = np.array([-2.0, 0, 2])
    x, expected = skew.median + skew.width * z, shape.ppf(stats.norm.cdf(z))
    assert skew.apply(x)[0] == pytest.approx(expected, abs=0.1 * shape.std())
    assert skew.invert(skew.apply(x)[0]) == pytest.approx(x)
    # The control: a skewed density needs the map.
    assert (np.abs(x - expected).max() > 0.2 * shape.std()) == bool(shape.stats("s"))


def test_a_skew_ignores_a_false_peak_far_away():
    skew = Skew.matching(lambda psi: stats.norm(0.1, 0.2).logpdf(psi[0]) + 500 * (psi[0] > 4), 1, 1)
    assert np.ravel(skew) == pytest.approx([0.1, 0.2, 0], abs=0.03)


def test_the_evidence_of_the_scales_against_their_marginal(linear, model):
    errors = ErrorModel(linear.errors.table, "nucleus", {"sigma_level": 0.1, "sigma_nucleus": 0.1})
    here = replace(linear, likelihood=Likelihood(errors))
    exact = Coordinates.from_expansion(here, 0 * model.bends, np.zeros(errors.size)).conditional
    scales = np.array([[0.1, 0.1], [0.15, 0.04]])
    expected = [here.log_marginal(x)[0] - here.layout.log_prior(x)[0] for x in np.log(scales)]
    assert np.diff(list(map(exact.log_evidence, scales))) == pytest.approx(np.diff(expected))


def test_the_conditional_gaussian_against_the_linear_posterior_and_its_fast_twin(linear, model):
    errors = ErrorModel(linear.errors.table, "nucleus", {"sigma_level": 0.1, "sigma_nucleus": 0.1})
    here = replace(linear, likelihood=Likelihood(errors))
    coordinates = Coordinates.from_expansion(here, 0 * model.bends, np.zeros(errors.size))
    exact, scales = coordinates.conditional, np.array([0.11, 0.09])
    white = np.vstack([np.zeros(SIZE), np.eye(SIZE)])
    ours, near = (
        np.array([each.colour(u, scales)[0] for u in white])
        for each in (exact, NearConditional.from_exact(exact))
    )
    mean, *moved_by_one = ours @ coordinates.axes.T
    roots = moved_by_one - mean
    assert mean == pytest.approx(here.step(scales).change, abs=1e-9)
    assert np.linalg.inv(roots.T @ roots) == pytest.approx(here.gauss_newton(scales), rel=1e-6)
    at_typical = np.array([exact.colour(u, errors.values)[0] for u in white])
    assert np.abs(near - ours).max() < np.abs(at_typical - ours).max() / 5

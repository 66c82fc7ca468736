"""Left-out predictions against explicit refits of a linear model."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd.calibration.coverage import ALL_LEVELS, cover_levels
from bayes_sd.formats.models import load_model
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.prior import ParameterPrior
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.validation.left_out import LeftOut, folds

SCALES = {"sigma_level": 0.1, "sigma_nucleus": 0.2, "level_growth": 0.02, "correlation_length": 3.0}


@pytest.fixture(scope="module")
def linear():
    """The real levels, with residuals drawn from the error model itself."""
    errors, rng = ErrorModel(load_model("usdb").table, "nucleus", SCALES), np.random.default_rng(0)
    energies = errors.table.energies + np.linalg.cholesky(dense(errors)) @ rng.standard_normal(608)
    return Linearised(
        Likelihood(errors),
        ParameterPrior(np.zeros(20), np.eye(20), np.zeros((20, 20))),
        np.zeros(20),
        energies,
        rng.standard_normal((608, 20)),
    )


def dense(errors):
    parts, index = errors.covariance(errors.values), errors.table.nucleus_index
    return np.diag(parts.level) + parts.offsets[np.ix_(index, index)]


def test_against_a_refit_without_the_nucleus(linear):
    table, covariance, jacobian = linear.errors.table, dense(linear.errors), linear.jacobian
    out = table.nucleus_index == 30
    precision = np.linalg.inv(covariance[np.ix_(~out, ~out)])
    gain = covariance[np.ix_(out, ~out)] @ precision
    fitted = np.linalg.inv(jacobian[~out].T @ precision @ jacobian[~out])
    slopes = jacobian[out] - gain @ jacobian[~out]
    predicted = (gain + slopes @ fitted @ jacobian[~out].T @ precision) @ linear.residuals[~out]
    spread = (
        covariance[np.ix_(out, out)]
        - gain @ covariance[np.ix_(~out, out)]
        + slopes @ fitted @ slopes.T
    )
    measured = np.eye(out.sum())
    measured[1:, 0] = -1

    miss = LeftOut(linear, linear.errors.values).miss([30])
    assert miss.residuals == pytest.approx(measured @ (linear.residuals[out] - predicted))
    assert miss.covariance == pytest.approx(measured @ spread @ measured.T)


def test_fold_scales_against_a_refit(linear):
    linear = with_scales(linear, "inferred")
    table, largest = linear.errors.table, np.argmax(np.bincount(linear.errors.table.nucleus_index))
    kept = table.nucleus_index != largest
    others = LevelTable(tuple(np.array(table.levels)[kept]))
    refit = replace(
        linear,
        likelihood=Likelihood(replace(linear.errors, table=others)),
        outputs=linear.energies[kept],
        slopes=linear.jacobian[kept],
    )
    expected = with_scales(refit, "inferred").errors.values
    found = folds(linear, linear.laplace().unknown_covariance)[largest].scales
    assert np.linalg.norm(np.log(found / expected)) < 0.3 * np.linalg.norm(
        np.log(linear.errors.values / expected)
    )


def test_the_true_error_model_covers_and_scores_best(linear):
    def coverage(factor):
        scales = linear.errors.values * [factor, factor, factor, 1]
        return cover_levels(linear.errors.table, LeftOut(linear, scales).miss)

    true, narrow = coverage(1), coverage(0.6)
    for subset in true.subsets.values():
        assert abs(subset.p68 - 0.683) < 3 * subset.p68_error
    assert narrow.subsets[ALL_LEVELS].p68 < 0.683 - 3 * narrow.subsets[ALL_LEVELS].p68_error
    assert true.scores.sum() > max(narrow.scores.sum(), coverage(1.6).scores.sum())

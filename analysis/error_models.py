"""Score each form of the fit's own error model on left-out nuclei, with the energies linearised
at one run's MAP. It takes a minute, where `bayes-sd compare` needs a run of each.

python analysis/error_models.py [DIR]
"""

import sys
from dataclasses import replace

from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.calibration.coverage import score_difference
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.validation.left_out import fit_coverage

LEVEL, NUCLEUS = {"sigma_level": 0.1}, {"sigma_level": 0.1, "sigma_nucleus": 0.1}
GROWTH, CORRELATION = {"level_growth": 0.02}, {"correlation_length": 5.0}
FORMS = {
    "nucleus, growth": ("nucleus", NUCLEUS | GROWTH),
    "nucleus, growth, correlation": ("nucleus", NUCLEUS | GROWTH | CORRELATION),
    "nucleus, correlation": ("nucleus", NUCLEUS | CORRELATION),
    "nucleus": ("nucleus", NUCLEUS),
    "excitation": ("excitation", LEVEL),
    "absolute": ("absolute", LEVEL),
}

threadpool_limits(1)
mode, first = bayes_sd.Run.open(*sys.argv[1:]).fit.mode, None
for name, form in FORMS.items():
    likelihood = Likelihood(ErrorModel(mode.errors.table, *form))
    fitted = with_scales(replace(mode, likelihood=likelihood), "inferred")
    coverage = fit_coverage(fitted, fitted.laplace().unknown_covariance)
    first = coverage.scores if first is None else first
    difference, error = score_difference(coverage.scores, first)
    print(
        f"{name}: score {coverage.scores.sum():.1f} ({difference:+.1f} ± {error:.1f} against the "
        "first)"
    )

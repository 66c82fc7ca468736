"""Score each form of the theory error on left-out nuclei, with the energies linearised at one
run's MAP. It takes a minute, where `bayes-sd compare` needs a run of each.

python analysis/error_models.py [DIR]
"""

import sys
from dataclasses import replace

import numpy as np
from bayes_sd.validation.coverage import measure_coverage, score_difference
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.validation.left_out import folds

LEVEL, NUCLEUS = {"sigma_level": 0.1}, {"sigma_level": 0.1, "sigma_nucleus": 0.1}
GROWTH, CORRELATION = {"level_growth": 0.02}, {"correlation_length": 5.0}
FORMS = {
    "nucleus, growth, correlation": ("nucleus", NUCLEUS | GROWTH | CORRELATION),
    "nucleus, growth": ("nucleus", NUCLEUS | GROWTH),
    "nucleus, correlation": ("nucleus", NUCLEUS | CORRELATION),
    "nucleus": ("nucleus", NUCLEUS),
    "excitation": ("excitation", LEVEL),
    "absolute": ("absolute", LEVEL),
}

threadpool_limits(1)
mode, first = bayes_sd.Run.open(*sys.argv[1:]).fit.mode, None
for name, form in FORMS.items():
    fitted = replace(mode, errors=ErrorModel(mode.errors.table, *form)).with_scales("inferred")
    scale_covariance = fitted.laplace(infer_scales=True).scale_covariance
    coverage = measure_coverage(folds(fitted, scale_covariance), np.random.default_rng(0))
    first = coverage.scores if first is None else first
    difference, error = score_difference(coverage.scores, first)
    print(
        f"{name}: score {coverage.scores.sum():.1f} ({difference:+.1f} ± {error:.1f} against the "
        "first)"
    )
    for title, subset in coverage.subsets.items():
        print(
            f"    {title:24} {subset.p68:.0%} ± {subset.p68_error:.0%}, {subset.p95:.0%} ± "
            f"{subset.p95_error:.0%}"
        )

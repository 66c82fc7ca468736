"""The evidence Z for each width w of a run's Gaussian prior, with the levels linearised at its MAP.

The draws give its peak without linearising. With χ² = |λ − centre|² / w² over n parameters,

    d ln Z / d ln w = mean χ² − n,    d² ln Z / d(ln w)² = var χ² − 2 mean χ².

python analysis/pf_prior_width.py [RUN]    by default the shipped posterior of `pf`
"""

import sys
from dataclasses import replace

import numpy as np

import bayes_sd
from bayes_sd.inference.fit import Fit
from bayes_sd.laplace.scales import with_scales
from bayes_sd.resources import PF_RUN


def log_evidence(fit: Fit, width: float) -> float:
    """Up to a constant, with λ integrated out and the error scales at their peak."""
    prior = bayes_sd.Prior(width).of(fit.model.interaction)
    linear = with_scales(replace(fit.mode, prior=prior), "inferred")
    marginal = linear.log_marginal(linear.layout.to_coordinates(linear.values))[0]
    return marginal - len(linear.parameters) * np.log(width)


if __name__ == "__main__":
    run = bayes_sd.Run.open(sys.argv[1] if sys.argv[1:] else PF_RUN)
    found = {w: log_evidence(run.fit, w) for w in (0.1, 0.15, 0.2, 0.25, 0.3, 0.4)}
    for each, value in found.items():
        print(f"{each:.2f} MeV  {value - max(found.values()):6.1f}")
    start, width = run.model.interaction.values, run.model.prior.width
    shifts = run.fit.split(np.concatenate(run.chains().points))[0] - start
    chi_squared = np.sum(shifts**2, axis=1) / width**2
    slope, curvature = chi_squared.mean() - len(start), chi_squared.var() - 2 * chi_squared.mean()
    peak, gain = width * np.exp(-slope / curvature), -(slope**2) / curvature / 2
    print(f"From the draws: slope {slope:.1f}, and a peak at {peak:.3f} MeV, {gain:.2f} higher")

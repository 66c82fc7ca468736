"""The evidence for each width of a run's Gaussian prior, with the levels linearised at its MAP.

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
    fitted = bayes_sd.Run.open(sys.argv[1] if sys.argv[1:] else PF_RUN).fit
    found = {w: log_evidence(fitted, w) for w in (0.05, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3)}
    for each, value in found.items():
        print(f"{each:.2f} MeV  {value - max(found.values()):6.1f}")

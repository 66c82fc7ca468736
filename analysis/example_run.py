"""Run a study, and look at its chains with ArviZ.

python analysis/example_run.py [MODEL [DIR]]
"""

import sys

import arviz

import bayes_sd

run = bayes_sd.run(*sys.argv[1:] or ["quick"])
print("Laplace is", run.summary["validation"]["verdict"])
chains = arviz.from_netcdf(run.posterior_path("pymc"))
print(arviz.summary(chains, var_names=["sigma_level"]))
bayes_sd.corner(run, [1, 2, 3]).savefig("stiffest.pdf")

"""Does Laplace do for your observable? Three ways to one error bar.

python analysis/example_laplace_or_mcmc.py [DIR]
"""

import sys

import bayes_sd

run = bayes_sd.Run.open(*sys.argv[1:])
with bayes_sd.open_runner() as runner:
    for title, options in {
        "gᵀCg": {"method": "linear"},
        "Laplace draws": {"posterior": "laplace"},
        "MCMC draws": {"posterior": "pymc"},
    }.items():
        (moment,) = bayes_sd.predict(["mu(21Ne, 3/2_1)"], run, runner=runner, **options)
        print(
            f"{title:14} {moment.median:.4f} ({moment.p16:.4f} to {moment.p84:.4f}) {moment.unit}"
        )

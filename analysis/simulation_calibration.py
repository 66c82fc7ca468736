"""Simulation-based calibration (Talts et al., arXiv:1804.06788) of the whole chain of inference.

Each replicate draws a p-shell interaction and a theory error from the prior, makes levels with the
exact solver, and fits them through the emulator with both samplers. If all is right, the truth's
rank among the posterior draws is uniform. As a control, the same draws narrowed to half must fail.
"""

import argparse
import json
import warnings
from functools import partial

import numpy as np
from scipy import stats

import bayes_sd
from bayes_sd.arrays import Floats
from bayes_sd.cli.console import runner_with_progress
from bayes_sd.likelihood.error_terms import SIGMA_LEVEL
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.samplers.sampling import SAMPLERS
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import two_body_terms
from bayes_sd.tasks import Runner

WIDTH = 0.2
NUCLEI = ("6He", "6Li", "7Li", "8Be", "9Be", "10B", "13C", "14N")


def invented_interaction() -> Interaction:
    diagonal = [-(4 - 2.5 * t) * ((a, b) == (c, d)) for a, b, c, d, _, t in two_body_terms(P)]
    values = np.r_[3.0, 1.0, diagonal]
    return Interaction(P, values + np.random.default_rng(1).standard_normal(len(values)))


def replicate(seed: int, number: int) -> Floats:
    """Ranks from 0 to 1, shape (samplers, draws as they are or narrowed, quantities). The
    quantities are the principal components, then the theory error and the log density."""
    rng, centre = np.random.default_rng([seed, number]), invented_interaction()
    truth = rng.normal(centre.values, WIDTH)
    sigma = abs(rng.normal(0, SIGMA_LEVEL.width))
    levels = []
    for nucleus in NUCLEI:
        states = [state for state, _ in bayes_sd.spectrum(nucleus, 5, centre)]
        ground, *excited = rng.normal(ExactEnergies(centre, states).energies(truth[None])[0], sigma)
        levels.append(Level(states[0], "absolute", ground, 0.0))
        levels += [
            Level(s, "excitation", e - ground, 0.0)
            for s, e in zip(states[1:], excited, strict=True)
        ]
    errors, prior = bayes_sd.Errors("absolute"), bayes_sd.Prior(WIDTH)
    model, runner = bayes_sd.Model(centre, LevelTable(tuple(levels)), errors, prior), Runner()
    posterior = bayes_sd.posterior(model, runner=runner)

    def quantities(points: Floats) -> Floats:
        components = posterior.fit.laplace.project(points[:, :-1])
        # The truth and the control need not lie in the trained region.
        with warnings.catch_warnings(action="ignore"):
            return np.c_[components, points[:, -1], posterior.log_probability(points)]

    true, ranks = quantities(np.r_[truth, np.log(sigma)][None]), []
    for sampler in SAMPLERS:
        result = bayes_sd.sample(posterior, sampler, seed=number, max_draws=1, runner=runner)
        points = np.concatenate(result.chains().points)
        narrowed = (points + points.mean(axis=0)) / 2
        ranks.append([np.mean(quantities(each) < true, axis=0) for each in (points, narrowed)])
    return np.array(ranks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with runner_with_progress(None, None) as runner:
        ranks = np.array(
            runner.map(partial(replicate, given.seed), range(given.replicates), "Replicates")
        )

    def p_value(values: Floats) -> float:
        """Of the Kolmogorov-Smirnov test, on the ranks and on their distance from the middle."""
        folded = np.abs(2 * values - 1)
        return min(
            1.0, 2 * min(stats.kstest(v.ravel(), "uniform").pvalue for v in (values, folded))
        )

    report = {
        sampler: {
            "components": p_value(ranks[:, k, 0, :-2]),
            "theory_error": p_value(ranks[:, k, 0, -2]),
            "log_density": p_value(ranks[:, k, 0, -1]),
            "narrowed_control": p_value(ranks[:, k, 1, :-2]),
        }
        for k, sampler in enumerate(SAMPLERS)
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()

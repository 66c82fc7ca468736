"""PyMC's NUTS on the target's own gradient, with the Laplace covariance as its metric."""

import logging

import numpy as np
import pymc as pm
import pytensor

from bayes_sd.arrays import Record
from bayes_sd.samplers.pytensor_ops import LogDensity
from bayes_sd.samplers.target import OVERDISPERSION, Segment, Target

DRAWS = 250
_TUNING_DRAWS = 100
_MIN_DEPTH, _MAX_DEPTH = 3, 8
_LONG_ENOUGH = 2.0
"""A trajectory stops doubling at this length. In a standard normal it would turn at π, where a draw
is the mirror image of the last: that is of no use for widths, which are the last to converge."""


def run_segment(segment: Segment) -> Record:
    rng = segment.rng
    if segment.state is not None:
        return _sample(segment.target, segment.state, rng, tuning=False)
    start = {
        "position": OVERDISPERSION * rng.standard_normal((1, segment.target.dimension)),
        "step_size": np.array([0.3]),
    }
    tuned = _sample(segment.target, start, rng, tuning=True)
    if _depth(tuned) > _depth(start):
        # Its steps are short, so those trajectories may not have carried it far enough.
        tuned = _sample(segment.target, tuned, rng, tuning=True)
    return tuned


def _depth(state: Record) -> int:
    """How many times a trajectory may double."""
    needed = np.ceil(np.log2(_LONG_ENOUGH / state["step_size"][0] + 1))
    return int(np.clip(needed, _MIN_DEPTH, _MAX_DEPTH))


def _sample(target: Target, state: Record, rng: np.random.Generator, *, tuning: bool) -> Record:
    dimension, step_size = target.dimension, float(state["step_size"][0])
    logging.getLogger("pymc").setLevel(logging.ERROR)
    # The graph is one Python Op, so a compiler would only add start-up time.
    flags = pytensor.config.change_flags(mode="FAST_COMPILE", cxx="", floatX="float64")
    # A trajectory that overflows is a divergence, and is counted as one.
    with flags, np.errstate(over="ignore", invalid="ignore"), pm.Model():
        white = pm.Flat("white", shape=dimension)
        # Each trajectory starts at a point of the one before, so that many are remembered.
        pm.Potential("posterior", LogDensity(target, 2**_MAX_DEPTH).make_node(white).outputs[0])
        step = pm.NUTS(
            scaling=np.ones(dimension),
            step_scale=step_size * dimension**0.25,
            target_accept=0.9,  # Longer steps diverge where small error scales stiffen the fit.
            max_treedepth=_depth(state),
            early_max_treedepth=_depth(state),
        )
        trace = pm.sample(
            draws=1 if tuning else DRAWS,
            tune=_TUNING_DRAWS if tuning else 0,
            step=step,
            initvals={"white": state["position"][0]},
            chains=1,
            cores=1,
            random_seed=rng,
            progressbar=False,
            compute_convergence_checks=False,
        )
    draws, statistics = trace["posterior"]["white"].values, trace["sample_stats"]
    if draws.shape[1] < (1 if tuning else DRAWS):
        raise KeyboardInterrupt  # PyMC swallows it, and returns a short chain.
    ending = {"position": draws[:, -1], "step_size": statistics["step_size_bar"].values[:, -1]}
    if tuning:
        return ending
    kept = {name: statistics[name].values for name in ("diverging", "n_steps", "energy")}
    return {"white": draws, "log_density": statistics["lp"].values, **kept, **ending}

"""emcee, with Crank-Nicolson proposals from the Laplace covariance. It uses no gradients.

The walkers do not interact, so each is a chain of its own, as R-hat needs.
"""

from functools import partial

import emcee
import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.samplers.target import OVERDISPERSION, Segment

WALKERS = 8
DRAWS = 100
_MAX_THINNING = 40
_TUNING_ROUNDS, _TUNING_STEPS = 12, 40
_ACCEPTANCE = 0.25
_FREEDOM = 30


def run_segment(segment: Segment) -> Record:
    rng, dimension = segment.rng, segment.target.dimension
    if segment.state is not None:
        # A walker forgets where it was in about 1/β² accepted steps.
        step_size = segment.state["step_size"][0]
        thinning = int(min(10 / step_size**2, _MAX_THINNING))
        return _walk(segment, segment.state["position"], step_size, DRAWS, thinning, rng)
    position, step_size = OVERDISPERSION * rng.standard_normal((WALKERS, dimension)), 0.3
    for _ in range(_TUNING_ROUNDS):
        walked = _walk(segment, position, step_size, 1, _TUNING_STEPS, rng)
        position = walked["position"]
        step_size = min(1.0, step_size * np.exp(2 * (walked["acceptance"].mean() - _ACCEPTANCE)))
    return {"position": position, "step_size": np.full(WALKERS, step_size)}


def crank_nicolson(
    step_size: float, white: Floats, random: np.random.RandomState
) -> tuple[Floats, Floats]:
    """u' = √(1 − β²) u + β √s ξ, and ln q(u|u') − ln q(u'|u).

    With s = 1 this would leave the Laplace Gaussian as it is, so that only the departure from that
    is ever rejected: Cotter, Roberts, Stuart and White, Statistical Science 28, 424 (2013). Drawing
    s as below makes it Student's t instead, which keeps walkers from sticking in heavy tails.
    β varies from step to step, so that they also move where the typical one is too long.
    """
    beta = np.minimum(step_size * np.exp(random.uniform(-1.0, 0.4, (len(white), 1))), 1)
    shape, before = (_FREEDOM + white.shape[1]) / 2, _FREEDOM + np.sum(white**2, axis=1)
    spread = np.sqrt(before / 2 / random.gamma(shape, size=len(white)))[:, None]
    proposed = np.sqrt(1 - beta**2) * white + beta * spread * random.standard_normal(white.shape)
    return proposed, shape * np.log((_FREEDOM + np.sum(proposed**2, axis=1)) / before)


def _walk(
    segment: Segment,
    position: Floats,
    step_size: float,
    draws: int,
    thinning: int,
    rng: np.random.Generator,
) -> Record:
    move = emcee.moves.MHMove(partial(crank_nicolson, step_size))
    sampler = emcee.EnsembleSampler(
        *position.shape, segment.target.log_density, moves=move, vectorize=True
    )
    sampler.log_prob_fn = (
        segment.target.log_density
    )  # emcee's wrapper prints a traceback on Ctrl-C.
    start = emcee.State(
        position, random_state=np.random.RandomState(rng.integers(2**32)).get_state()
    )
    # The check is for moves that build proposals from other walkers.
    steps = sampler.sample(
        start, iterations=draws * thinning, store=False, skip_initial_state_check=True
    )
    white, values, moves = [], [], np.zeros(len(position))
    for step, state in enumerate(steps, 1):
        moves += np.any(state.coords != position, axis=1)
        position = state.coords.copy()
        if step % thinning == 0:
            white.append(position)
            values.append(state.log_prob.copy())
    return {
        "white": np.stack(white, axis=1),
        "log_density": np.stack(values, axis=1),
        "acceptance": np.repeat(moves[:, None] / (draws * thinning), draws, axis=1),
        "position": position,
        "step_size": np.full(len(position), step_size),
    }

"""Choosing what the chains move on: the cheapest surrogate that the correction can mend."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.surrogate import Quadratic, Surrogate
from bayes_sd.inference.expansion import expansion
from bayes_sd.inference.posterior import Posterior
from bayes_sd.tasks import Runner

MAX_SPREAD = 0.5
"""Of the log weights. Beyond it, resampling wastes too many draws."""
_LOW_RANK, _HIGH_RANK = 48, 200
_DROPPED = (0.1, 0.03, 0.01, 0.003)
"""MeV a level: how much energy the surrogates leave to perturbation theory."""
_SNAPSHOTS = 48
_SMALL = 300_000
"""Numbers in an emulator. With fewer, a step's overhead costs more than the whole of it."""


def cheapest_surrogate(
    posterior: Posterior, points: Floats, max_spread: float, runner: Runner
) -> Surrogate:
    """Fitted to these points, and judged at them, each with its own error scales."""
    fit, emulator, mode = posterior.fit, posterior.emulator, posterior.fit.mode
    (parameters, values), levels = fit.split(points), mode.errors.size
    full = replace(emulator, extrapolates=True).outputs(parameters, runner)
    expected = mode.likelihood.log_density(full, values)
    weights, amplitudes = _amplitudes(posterior)
    for blocks, rank in _candidates(emulator, parameters):
        of_levels = Surrogate.reduced(emulator, blocks, weights[:levels], rank)
        surrogate = replace(of_levels, amplitudes=amplitudes(rank))
        outputs = surrogate.outputs(parameters)
        offsets = np.mean(full - outputs, axis=0)[:levels]
        outputs[:, :levels] += offsets
        low, high = np.percentile(
            expected - mode.likelihood.log_density(outputs, values), [2.5, 97.5]
        )
        if (high - low) / 4 <= max_spread:
            break
    return replace(surrogate, offsets=offsets)


def _candidates(emulator: Emulator, parameters: Floats) -> Iterator[tuple[list[ReducedBlock], int]]:
    """Blocks and a rank, in the order of their cost."""
    whole = emulator.blocks, sum(len(block.pairs) + 1 for block in emulator.blocks)
    if sum(block.operators.size for block in emulator.blocks) < _SMALL:
        yield whole
    yield emulator.low_blocks, _LOW_RANK
    yield emulator.low_blocks, _HIGH_RANK
    shifts = parameters[:: -(-len(parameters) // _SNAPSHOTS)] - emulator.centre
    found = [(block, *block.outer_directions(shifts)) for block in emulator.blocks]
    for dropped in _DROPPED:
        blocks = [
            b.within(own[:, np.cumsum(carried) > dropped * b.levels]) for b, carried, own in found
        ]
        yield blocks, _HIGH_RANK
    yield whole


def _amplitudes(posterior: Posterior) -> tuple[Floats, Callable[[int], Quadratic | None]]:
    """The log likelihood's slopes by the outputs, and the amplitudes' surrogate of each rank."""
    emulator, mode = posterior.emulator, posterior.fit.mode
    if (strengths := mode.likelihood.strengths) is None:
        return mode.likelihood.gradients(mode.outputs, mode.values)[1], lambda _: None
    taylor = expansion(emulator, mode.parameters)
    weights, levels = mode.likelihood.gradients(taylor.outputs, mode.values)[1], mode.errors.size
    value, slopes, curvatures = (part[levels:] for part in taylor)
    whitening = strengths.whitening(value, mode.values[len(mode.errors.scales) :])
    about = mode.parameters, (value, slopes, curvatures), posterior.fit.laplace.axes
    return weights, cache(partial(Quadratic.compressed, *about, weights[levels:], whitening))

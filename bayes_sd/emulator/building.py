"""Building an emulator, measuring it against the exact solver, and growing it until it passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.block import ReducedBlock
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Fineness, Training, train_blocks
from bayes_sd.errors import ConvergenceError
from bayes_sd.shellmodel.energies import ExactEnergies, hosts
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner, task_key

CHECK_DRAWS = 12
MAX_GROWTH = 5
Growth = Mapping[Nucleus, int]
"""How many times each nucleus's basis has been grown."""


@dataclass(frozen=True)
class Accuracy:
    """Emulated less exact: energies in MeV, and the standard deviation of the log likelihood."""

    rms_error: float
    max_error: float
    log_likelihood_spread: float

    def meets(self, limit: "Accuracy") -> bool:
        return (
            self.rms_error <= limit.rms_error
            and self.max_error <= limit.max_error
            and self.log_likelihood_spread <= limit.log_likelihood_spread
        )


REQUIRED = Accuracy(rms_error=1e-3, max_error=20e-3, log_likelihood_spread=0.3)


def measure(
    emulated: Floats, exact: Floats, log_likelihood: Callable[[Floats], Floats]
) -> Accuracy:
    """Compare energies of shape (draws, levels)."""
    error = emulated - exact
    spread = np.std(log_likelihood(emulated) - log_likelihood(exact), ddof=1)
    return Accuracy(float(np.sqrt(np.mean(error**2))), float(np.abs(error).max()), float(spread))


def build(
    region: Region, states: Sequence[State], runner: Runner, growth: Growth | None = None
) -> Emulator:
    """Train the nuclei that the runner's store does not have yet."""
    trainings = _trainings(region, states, growth or {})
    records = runner.remembered(train_blocks, trainings, "Training the emulator")
    blocks = {
        (training.host, two_j): ReducedBlock.from_record(record, str(two_j))
        for training, record in zip(trainings, records, strict=True)
        for two_j in training.counts
    }
    return Emulator(region, states, blocks)


def share_trained(region: Region, states: Sequence[State], runner: Runner) -> float:
    """How much of the work of `build` is in the store already, from 0 to 1."""
    trainings = _trainings(region, states, {})
    work = [training.cost for training in trainings]
    return float(
        np.average([task_key(train_blocks, t) in runner.store for t in trainings], weights=work)
    )


def grow_until_accurate(
    emulator: Emulator,
    checks: Floats,
    log_likelihood: Callable[[Floats], Floats],
    runner: Runner,
    limit: Accuracy = REQUIRED,
) -> tuple[Emulator, Growth, Accuracy]:
    """Grow the worst nuclei until the error at `checks`, which training never sees, is in
    bounds."""
    region, states = emulator.region, emulator.states
    exact = ExactEnergies(region.centre, states, runner, "Checking the emulator").energies(checks)
    growth: dict[Nucleus, int] = {}
    while True:
        emulated = emulator.energies(checks)
        accuracy = measure(emulated, exact, log_likelihood)
        if accuracy.meets(limit):
            return emulator, growth, accuracy
        errors = {
            host: np.sqrt(np.mean((emulated - exact)[:, [s.host == host for s in states]] ** 2))
            for host in {state.host for state in states}
        }
        for host in errors:
            if errors[host] >= min(limit.rms_error / 2, max(errors.values()) / 2):
                growth[host] = growth.get(host, 0) + 1
        if max(growth.values()) > MAX_GROWTH:
            raise ConvergenceError(
                f"The emulator is still off by {1e3 * accuracy.rms_error:.1f} keV rms and "
                f"{1e3 * accuracy.max_error:.0f} keV at worst with its largest basis. The "
                "posterior "
                "is too wide to emulate: add levels, or narrow the prior."
            )
        emulator = build(region, states, runner, growth)


def _trainings(region: Region, states: Sequence[State], growth: Growth) -> list[Training]:
    steps = [Fineness()]
    while len(steps) <= MAX_GROWTH:
        steps.append(steps[-1].grown())
    needed = hosts(region.centre.space, states)
    return [
        Training(region, host, counts, steps[growth.get(host, 0)])
        for host, counts in needed.items()
    ]

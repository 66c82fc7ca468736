"""Building an emulator, and growing it until exact solves confirm it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.isobars import IsobarTraining, ReducedIsobars, train_isobars
from bayes_sd.emulator.push import worst_fourth_order
from bayes_sd.emulator.region import Region
from bayes_sd.emulator.training import Cutoff, Cutoffs
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.eigen.energies import solves_for
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.targets import Isobars, Targets
from bayes_sd.tasks import Runner

TRAINING, CHECKING = "Training the emulator", "Checking the emulator"
FOR_FITS = Cutoffs(Cutoff(), Cutoff(dropped=2e-3, lost=2e-5, residual=1e-3, trailing=1))
_ROUGH = Cutoffs(
    Cutoff(window=1.2, dropped=6e-3, lost=6e-4, trailing=5),
    Cutoff(dropped=1e-3, lost=2e-5, trailing=1),
)
"""The bases of growth −1: for the energies of a large nucleus in a fit, and for amplitudes whose
theory error is several percent."""
_LARGE_DIMENSION = 100_000
_TOLERABLE_FOURTH_ORDER = 2e-3  # MeV


@dataclass(frozen=True)
class Accuracy:
    """Emulated less exact: energies in MeV, and the standard deviation of the log likelihood."""

    rms_error: float
    max_error: float
    log_likelihood_spread: float

    @classmethod
    def measure(
        cls,
        emulated: Floats,
        exact: Floats,
        levels: int,
        log_likelihood: Callable[[Floats], Floats],
    ) -> "Accuracy":
        """Compare outputs of shape (draws, outputs), of which the first `levels` are energies."""
        error = (emulated - exact)[:, :levels]
        spread = np.std(log_likelihood(emulated) - log_likelihood(exact), ddof=1)
        return cls(float(np.sqrt(np.mean(error**2))), float(np.abs(error).max()), float(spread))

    def meets(self, limit: "Accuracy") -> bool:
        return (
            self.rms_error <= limit.rms_error
            and self.max_error <= limit.max_error
            and self.log_likelihood_spread <= limit.log_likelihood_spread
        )


def build(
    region: Region,
    targets: Targets,
    runner: Runner,
    growth: Mapping[Nucleus, int] | None = None,
    cutoff: Cutoffs = FOR_FITS,
) -> Emulator:
    """Train the nuclei that the runner's store does not have yet."""
    if growth is None:
        alone = (host for group in targets.groups if not group.links for host in group.hosts)
        growth = {h: -1 for h in alone if cutoff == FOR_FITS and is_large(targets.space, h)}
    tasks = _trainings(region, targets, growth, cutoff)
    records = runner.remembered(train_isobars, list(tasks.values()), TRAINING)
    reduced = {
        group: ReducedIsobars.from_record(targets.space, group, record)
        for group, record in zip(tasks, records, strict=True)
    }
    return Emulator(region, targets, reduced, cutoff, growth)


def grow_until_accurate(
    emulator: Emulator,
    too_coarse: Callable[[Emulator], Collection[Nucleus]],
    max_growth: int,
    runner: Runner,
) -> tuple[Emulator, set[Nucleus]]:
    """Grow the bases that `too_coarse` names, until it names none that can still grow.

    Returns the last emulator, and the nuclei that still fail with their largest basis.
    """
    while True:
        failed, growth = set(too_coarse(emulator)), dict(emulator.growth)
        growing = [host for host in failed if growth.get(host, 0) < max_growth]
        if not growing:
            return emulator, failed
        growth |= {host: _next_growth(emulator, host, max_growth) for host in growing}
        grown = build(emulator.region, emulator.targets, runner, growth, emulator.cutoff)
        emulator = replace(grown, extrapolates=emulator.extrapolates)


def is_large(space: ValenceSpace, host: Nucleus) -> bool:
    """Whether growing its basis can take minutes."""
    return dimension(space, host) > _LARGE_DIMENSION


def _next_growth(emulator: Emulator, host: Nucleus, max_growth: int) -> int:
    """One more or, in a wide region, as many as it will take: each about halves the error.

    The last growth costs as much as all the others, so it is never taken on a guess. Nor is any
    growth of a large nucleus.
    """
    groups = emulator.reduced.values()
    blocks = [block for own in groups for key, block in own.blocks.items() if key.host == host]
    excess = worst_fourth_order(blocks, emulator.region) / _TOLERABLE_FOURTH_ORDER
    guess = min(int(np.log2(max(excess, 1))), max_growth - 1)
    guess *= not is_large(emulator.targets.space, host)
    return max(emulator.growth.get(host, 0) + 1, guess)


def _trainings(
    region: Region, targets: Targets, growth: Mapping[Nucleus, int], cutoff: Cutoffs
) -> dict[Isobars, IsobarTraining]:
    """The largest first. Isobars that links join grow together."""
    tasks = {}
    for group in targets.groups:
        times = max(growth.get(host, 0) for host in group.hosts)
        own = (_ROUGH if times < 0 else cutoff)[bool(group.links)].grown(max(times, 0))
        solves = solves_for(region.centre, group.states)
        tasks[group] = IsobarTraining(region, solves, group.links, own)
    return dict(sorted(tasks.items(), key=lambda item: -item[1].cost))

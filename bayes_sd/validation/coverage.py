"""How often the error bars hold left-out levels, and the score that ranks models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from bayes_sd.arrays import Floats, Integers
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.validation.left_out import LeftOut

_BOOTSTRAPS = 2000
ALL_LEVELS = "all levels"


class Subset(NamedTuple):
    """The shares of left-out values inside the 68% and 95% intervals, with errors bootstrapped over
    nuclei."""

    size: int
    p68: float
    p68_error: float
    p95: float
    p95_error: float


@dataclass(frozen=True, eq=False)
class Coverage:
    """`scores` is each nucleus's left-out log predictive density. Higher is better."""

    subsets: dict[str, Subset]
    scores: Floats


def measure_coverage(folds: Sequence[LeftOut], rng: np.random.Generator) -> Coverage:
    table = folds[0].mode.errors.table
    energy, excitation = np.full((2, len(table)), np.nan)
    scores = []
    for k, fold in enumerate(folds):
        miss = fold.miss([k])
        scores.append(miss.log_score)
        is_reference = miss.rows == table.references[k]
        each = np.eye(len(miss.rows))
        excitation[miss.rows[~is_reference]] = miss.standardised(each[~is_reference])
        # Where the binding energy is unknown, the excitation energies are all that is measured.
        energy[miss.rows] = miss.standardised(np.maximum(each, is_reference))

    nucleus, height = table.nucleus_index, table.excitations
    protons = np.array([state.nucleus.protons for state in table.states])
    chosen = {
        ALL_LEVELS: (energy, np.isfinite(energy)),
        "binding energies": (energy, np.isfinite(energy) & np.isnan(excitation)),
        "oxygen and fluorine": (energy, np.isfinite(energy) & np.isin(protons, (8, 9))),
        "excitation energies": (excitation, np.isfinite(excitation)),
        "excitation below 2 MeV": (excitation, np.isfinite(excitation) & (height < 2)),
        "excitation above 6 MeV": (excitation, np.isfinite(excitation) & (height > 6)),
    }
    groups = {name: (misses[rows], nucleus[rows]) for name, (misses, rows) in chosen.items()}
    groups["Sn"], groups["S2n"] = (
        _separation_misses(folds, table, neutrons) for neutrons in (1, 2)
    )
    subsets = {name: _subset(*group, rng) for name, group in groups.items() if len(group[0])}
    return Coverage(subsets, np.array(scores))


def score_difference(scores: Floats, best: Floats) -> tuple[float, float]:
    """The total of scores − best, and its standard error over nuclei."""
    difference = scores - best
    return float(difference.sum()), float(np.sqrt(len(difference)) * difference.std())


def _separation_misses(
    folds: Sequence[LeftOut], table: LevelTable, neutrons: int
) -> tuple[Floats, Integers]:
    """Differences of two reference energies, with both nuclei left out."""
    anchored = {nucleus: k for k, nucleus in enumerate(table.nuclei) if table.anchored[k]}
    misses, nuclei = [], []
    for nucleus, k in anchored.items():
        lighter = anchored.get(Nucleus(nucleus.protons, nucleus.neutrons - neutrons))
        if lighter is not None:
            miss = folds[k].miss([k, lighter])
            signs = 1.0 * (miss.rows == table.references[lighter]) - (
                miss.rows == table.references[k]
            )
            misses.append(miss.standardised(signs[None])[0])
            nuclei.append(k)
    return np.array(misses), np.array(nuclei)


def _subset(misses: Floats, nuclei: Integers, rng: np.random.Generator) -> Subset:
    group = np.unique(nuclei, return_inverse=True)[1]
    counts = np.bincount(group)
    resampled = rng.integers(len(counts), size=(_BOOTSTRAPS, len(counts)))
    figures = []
    for limit in (1, stats.norm.isf(0.025)):
        inside = np.bincount(group, np.abs(misses) < limit)
        shares = inside[resampled].sum(axis=1) / counts[resampled].sum(axis=1)
        figures += [float(inside.sum() / counts.sum()), float(shares.std())]
    return Subset(len(misses), *figures)

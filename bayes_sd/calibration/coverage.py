"""Left-out predictions beside their measurements, and how often the error bars hold them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.nucleus import Nucleus

NOMINAL = (0.6827, 0.95)
ALL_LEVELS = "all levels"
MIRRORS = "mirror energy differences"
BINDING, EXCITATION = "binding energies", "excitation energies"
_BOOTSTRAPS = 2000


class Subset(NamedTuple):
    """The shares inside the 68% and 95% intervals, with errors bootstrapped over the groups that
    were left out; the summed log predictive density; the median half-width of the 68% interval;
    and the mean and the rms of measured less predicted."""

    size: int
    p68: float
    p68_error: float
    p95: float
    p95_error: float
    score: float
    width: float
    bias: float
    rms: float


@dataclass(frozen=True, eq=False)
class Trials:
    """Measured values, each predicted without its `group`. All have shape (values,).

    `p16`, `median` and `p84` are the prediction's. `probability` is that of measuring less than
    was measured, and `score` the log density there. Those two include the measurement's `error`.
    """

    name: np.ndarray
    group: Integers
    measured: Floats
    error: Floats
    p16: Floats
    median: Floats
    p84: Floats
    probability: Floats
    score: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.name)

    def __getitem__(self, rows: Booleans | Integers) -> "Trials":
        return Trials(*(getattr(self, f.name)[rows] for f in fields(self)))

    def summarise(self) -> Subset:
        group = np.unique(self.group, return_inverse=True)[1]
        counts = np.bincount(group)
        resampled = np.random.default_rng(0).integers(len(counts), size=(_BOOTSTRAPS, len(counts)))
        figures = []
        for nominal in NOMINAL:
            inside = np.bincount(group, np.abs(2 * self.probability - 1) < nominal)
            shares = inside[resampled].sum(axis=1) / counts[resampled].sum(axis=1)
            # A bootstrap gives no error at all where every value is inside.
            binomial = np.sqrt(nominal * (1 - nominal) / len(self))
            figures += [inside.sum() / len(self), max(shares.std(), binomial)]
        misses = self.measured - self.median
        figures += [self.score.sum(), np.median(self.p84 - self.p16) / 2]
        return Subset(len(self), *map(float, [*figures, misses.mean(), np.mean(misses**2) ** 0.5]))


class Miss(NamedTuple):
    """Measured less predicted for the table's `rows`, as measured: a reference level's absolute
    energy, and the others' excitation energies. MeV."""

    rows: Integers
    residuals: Floats
    covariance: Floats

    @classmethod
    def from_energies(
        cls, table: LevelTable, rows: Integers, residuals: Floats, covariance: Floats
    ) -> Self:
        """From the absolute energies of whole nuclei. An unknown binding energy drops out."""
        reference = table.references[table.nucleus_index[rows]]
        is_excited = reference != rows
        measured = np.eye(len(rows)) - (reference[:, None] == rows) * is_excited[:, None]
        is_known = is_excited | table.has_binding_energy[table.nucleus_index[rows]]
        measured = measured[is_known]
        return cls(rows[is_known], measured @ residuals, measured @ covariance @ measured.T)

    @property
    def log_score(self) -> float:
        """The log predictive density, with energies in MeV."""
        chi_squared = self.residuals @ np.linalg.solve(self.covariance, self.residuals)
        return float(-(chi_squared + np.linalg.slogdet(2 * np.pi * self.covariance)[1]) / 2)


@dataclass(frozen=True, eq=False)
class LevelCoverage:
    """`scores` is each nucleus's joint left-out log predictive density. Higher is better."""

    trials: Mapping[str, Trials]
    scores: Floats

    @property
    def subsets(self) -> dict[str, Subset]:
        return {name: trials.summarise() for name, trials in self.trials.items()}


def cover_levels(table: LevelTable, miss: Callable[[Sequence[int]], Miss]) -> LevelCoverage:
    """Leave out each nucleus in turn, and for a separation energy both of its nuclei.

    `miss` predicts the nuclei at the given positions in the table without their levels.
    """
    misses = [miss([k]) for k in range(len(table.nuclei))]
    rows = np.concatenate([each.rows for each in misses])
    is_reference = np.isin(rows, table.references)

    def combined(*, absolute: bool) -> Trials:
        parts = []
        for k, each in enumerate(misses):
            # Where the binding energy is unknown, the excitation energies are all that is measured.
            add_reference = absolute & (each.rows == table.references[k])
            combinations = np.maximum(np.eye(len(each.rows)), add_reference)
            names = [str(table.states[row]) for row in each.rows]
            parts.append(trials_of(table, each, combinations, names, k))
        return Trials.joined(parts)

    energy, excitation = combined(absolute=True), combined(absolute=False)
    height = table.excitations[rows]
    protons = np.array([table.states[row].nucleus.protons for row in rows])
    trials = {
        ALL_LEVELS: energy,
        BINDING: energy[is_reference],
        "oxygen and fluorine": energy[np.isin(protons, (8, 9))],
        EXCITATION: excitation[~is_reference],
        "excitation below 2 MeV": excitation[~is_reference & (height < 2)],
        "excitation above 6 MeV": excitation[~is_reference & (height > 6)],
    }
    has_binding_energy = {
        nucleus: k for k, nucleus in enumerate(table.nuclei) if table.has_binding_energy[k]
    }
    for name, neutrons in (("Sn", 1), ("S2n", 2)):
        parts = []
        for nucleus, k in has_binding_energy.items():
            lighter = has_binding_energy.get(Nucleus(nucleus.protons, nucleus.neutrons - neutrons))
            if lighter is not None:
                both = miss([k, lighter])
                signs = (both.rows[:, None] == table.references[[lighter, k]]) @ [1.0, -1.0]
                parts.append(trials_of(table, both, signs[None], [str(nucleus)], k))
        trials |= {name: Trials.joined(parts)} if parts else {}
    scores = np.array([each.log_score for each in misses])
    return LevelCoverage({name: own for name, own in trials.items() if len(own)}, scores)


def score_difference(scores: Floats, best: Floats) -> tuple[float, float]:
    """The total of scores − best, and its standard error over the groups that were left out."""
    difference = scores - best
    return float(difference.sum()), float(np.sqrt(len(difference)) * difference.std())


def trials_of(
    table: LevelTable,
    miss: Miss,
    combinations: Floats,
    names: Sequence[str],
    group: int,
    energies: Floats | None = None,
) -> Trials:
    """Of each row of `combinations` times the measurements, or times the table's `energies`."""
    given = np.array([level.energy for level in table.levels]) if energies is None else energies
    measured = combinations @ given[miss.rows]
    residuals = combinations @ miss.residuals
    variances = np.sum(combinations @ miss.covariance * combinations, axis=1)
    is_felt = energies is None or ~table.is_reference[miss.rows]
    experimental = combinations**2 @ (table.errors[miss.rows] * is_felt) ** 2
    median, reach = measured - residuals, np.sqrt(np.maximum(variances - experimental, 0))
    return Trials(
        np.array(names, str),
        np.full(len(names), group),
        measured,
        np.sqrt(experimental),
        median - reach,
        median,
        median + reach,
        ndtr(residuals / np.sqrt(variances)),
        -(residuals**2 / variances + np.log(2 * np.pi * variances)) / 2,
    )

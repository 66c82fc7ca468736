"""Summaries of an observable's draws: its band, its correlations, and what drives its variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats

LEADING_ELEMENTS = 5


@dataclass(frozen=True)
class Band:
    """The median, and the 16th and 84th percentiles."""

    median: float
    p16: float
    p84: float

    @classmethod
    def from_draws(cls, values: Floats) -> Self:
        return cls(*np.percentile(values, [50, 16, 84]).tolist())

    @classmethod
    def from_gaussian(cls, mean: float, sigma: float) -> Self:
        reach = NormalDist().inv_cdf(0.84) * float(sigma)
        return cls(float(mean), float(mean) - reach, float(mean) + reach)

    def within(self, low: float, high: float) -> Self:
        return type(self)(*np.clip([self.median, self.p16, self.p84], low, high).tolist())

    @property
    def half_width(self) -> float:
        return (self.p84 - self.p16) / 2


def resolution_of(values: Floats) -> float:
    """Differences below this are the rounding of single-precision wave functions."""
    return 3e-6 * float(np.median(np.abs(values))) + 1e-9


def varies(values: Floats) -> bool:
    return bool(np.ptp(values) > resolution_of(values))


def correlation(covariance: Floats, varying: Sequence[bool]) -> Floats:
    """The correlation matrix. An observable that does not vary correlates with itself alone."""
    sigma = np.where(varying, np.sqrt(np.diag(covariance)), np.inf)
    matrix = np.clip(covariance / np.outer(sigma, sigma), -1, 1)
    np.fill_diagonal(matrix, 1)
    return matrix


@dataclass(frozen=True)
class Drivers:
    """Where the variance that comes from the interaction arises.

    Attributes:
        components: each principal component's share, stiffest first.
        nonlinear: the share that no linear function of the components explains.
        matrix_elements: the leading ones, each with its squared correlation with the observable:
            the share that knowing it exactly would remove. These overlap, so they do not sum to 1.
    """

    components: list[float]
    nonlinear: float
    matrix_elements: dict[str, float]

    @classmethod
    def from_slopes(
        cls, slopes: Floats, axes: Floats, names: Sequence[str], nonlinear: float = 0.0
    ) -> Self:
        """From ∂O/∂z, where λ = centre + axes · z and z has unit covariance."""
        unit = slopes * np.sqrt((1 - nonlinear) / (slopes @ slopes))
        shares = (axes @ unit) ** 2 / np.maximum(np.sum(axes**2, axis=1), 1e-300)
        leading = np.argsort(-shares)[:LEADING_ELEMENTS]
        return cls((unit**2).tolist(), nonlinear, {names[i]: float(shares[i]) for i in leading})

    @classmethod
    def from_draws(
        cls, values: Floats, components: Floats, axes: Floats, names: Sequence[str]
    ) -> Self | None:
        """By regression on z, shape (draws, components). None if the draws are too few for it."""
        count, size = components.shape
        if count < 2 * (size + 1):
            return None
        design, centred = components - components.mean(axis=0), values - values.mean()
        slopes = np.linalg.lstsq(design, centred, rcond=None)[0]
        unexplained = np.sum((centred - design @ slopes) ** 2) / (count - size - 1)
        nonlinear = min(float(unexplained / centred.var(ddof=1)), 1.0)
        widths = design.std(axis=0)
        return cls.from_slopes(slopes * widths, axes * widths, names, nonlinear)

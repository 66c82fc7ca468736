"""Student-t errors, whose density is proportional to (1 + z²/ν)^(−(ν + 1)/2) at z scales from the
centre."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.likelihood.levels import LevelTable

_LEAST_REACH = 4.5
_NODES, _MOST_NODES = 49, 769
_ROUGH_FREQUENCY, _ROUGH_SHARE = 2.5, 2e-3
"""An integrand is unresolved if it has this Fourier amplitude at so many radians per node."""
_LEADING_SHARE = 0.2
_LARGEST_EXPONENT = 700
_STEPS_TO_PEAK = 6
_NO_OFFSET = 1e-12
"""MeV². The variance that stands for a nucleus without any offset."""


def log_student(z: Floats, freedom: float) -> Floats:
    norm = lgamma((freedom + 1) / 2) - lgamma(freedom / 2) - log(freedom * pi) / 2
    return norm - (freedom + 1) / 2 * np.log1p(z**2 / freedom)


def weight(z: Floats, freedom: float) -> Floats:
    """w, such that the log density has the slope −w z. A Gaussian has w = 1."""
    return (freedom + 1) / (freedom + z**2)


def information(freedom: float | None) -> float:
    """The Fisher information on the centre, at unit scale. None stands for a Gaussian."""
    return 1.0 if freedom is None else (freedom + 1) / (freedom + 3)


def folded_student(
    measured: Floats, centre: Floats, scale: Floats, is_signed: Booleans, freedom: float
) -> tuple[Floats, Floats, Floats]:
    """The log density of y = centre + scale × t or, where it is not signed, of y = |that|; and its
    derivatives by the centre and by ln scale."""
    direct, opposite = (measured - centre) / scale, (-measured - centre) / scale
    first = log_student(direct, freedom)
    both = np.where(is_signed, first, np.logaddexp(first, log_student(opposite, freedom)))
    share = np.exp(first - both)
    pulls = (
        share * weight(direct, freedom) * direct,
        (1 - share) * weight(opposite, freedom) * opposite,
    )
    by_scale = pulls[0] * direct + pulls[1] * opposite - 1
    return both - np.log(scale), (pulls[0] + pulls[1]) / scale, by_scale


@dataclass(frozen=True, eq=False)
class StudentResiduals:
    """r_i = √d_i t_i + o, where each nucleus has an independent Gaussian offset o of variance K.

    Each offset is integrated out. It is flat for a nucleus without a binding energy. The methods
    are those of `Covariance`.
    """

    table: LevelTable
    level: Floats
    offsets: Floats
    freedom: float

    def log_density(self, residuals: Floats) -> Floats:
        totals = self._groups(residuals).integrate().log_total
        return totals.reshape(*residuals.shape[:-1], -1).sum(axis=-1)

    def gradients(self, residuals: Floats) -> tuple[float, Floats, Floats, Floats]:
        groups = self._groups(residuals)
        found, rows = groups.integrate(with_means=True), np.argsort(self._order)
        by_residual = -found.pull[rows] / np.sqrt(self.level)
        by_level = (found.pull_times_z[rows] - 1) / (2 * self.level)
        by_offsets = (found.squared_offset * groups.precision - 1) * groups.precision / 2
        return float(found.log_total.sum()), by_residual, by_level, np.diag(by_offsets)

    def conditionals(self, residuals: Floats) -> Floats:
        """The integral with each level, over the integral without it."""
        groups = self._groups(residuals)
        found, index = groups.integrate(with_means=True), groups.index
        # Alone in its nucleus, a level is predicted by the offset's prior.
        is_alone = groups.sizes[index] == 1
        conditionals = np.where(is_alone, found.log_total[index], -np.log(found.inverse_density))
        # The nodes follow the levels that weigh most, and so do not serve without one of those.
        weights, total = groups.peaks[1:]
        rows = np.flatnonzero((weights > _LEADING_SHARE * total[index]) & ~is_alone)
        if len(rows):
            without = groups.without(rows).integrate().log_total
            conditionals[rows] = found.log_total[index[rows]] - without
        return conditionals[np.argsort(self._order)]

    def simulate(self, rng: np.random.Generator) -> Floats:
        offsets = rng.normal(0, np.sqrt(self.offsets))[self.table.nucleus_index]
        return offsets + np.sqrt(self.level) * rng.standard_t(self.freedom, len(self.level))

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.table.nucleus_index, kind="stable")

    def _groups(self, residuals: Floats) -> "_Groups":
        """One for each nucleus in each draw."""
        table, shape = self.table, (*residuals.shape[:-1], len(self.table.nuclei))
        precision = table.has_binding_energy / np.maximum(self.offsets, _NO_OFFSET)
        return _Groups(
            residuals[..., self._order].ravel(),
            np.broadcast_to(np.sqrt(self.level), residuals.shape)[..., self._order].ravel(),
            np.broadcast_to(np.bincount(table.nucleus_index), shape).ravel(),
            np.broadcast_to(precision, shape).ravel(),
            self.freedom,
        )


class _Integrals(NamedTuple):
    """Each group's ln ∫, and means over its offset o: of o², and for each level of w z, of w z² and
    of 1 / (its density)."""

    log_total: Floats
    squared_offset: Floats
    pull: Floats
    pull_times_z: Floats
    inverse_density: Floats


@dataclass(frozen=True, eq=False)
class _Groups:
    """Runs of levels, of these `sizes`, that each share an offset of this prior `precision`."""

    residuals: Floats
    scales: Floats
    sizes: Integers
    precision: Floats
    freedom: float

    @cached_property
    def index(self) -> Integers:
        """Each level's group."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def peaks(self) -> tuple[Floats, Floats, Floats]:
        """Each offset's peak by reweighted least squares, the levels' weights, and their totals."""
        peak, weights = np.zeros(len(self.sizes)), self.scales**-2
        for step in range(_STEPS_TO_PEAK):
            if step:
                z = (self.residuals - peak[self.index]) / self.scales
                weights = weight(z, self.freedom) / self.scales**2
            total = self._sum(weights) + self.precision
            peak = self._sum(weights * self.residuals) / total
        return peak, weights, total

    def integrate(self, *, with_means: bool = False, nodes: int = _NODES) -> _Integrals:
        """By the trapezoid rule in u, with o = peak + width × sinh u.

        Levels that disagree give a second peak, far out where the nodes are sparse. That shows as
        roughness from node to node, and those groups are done again with more nodes.
        """
        (peak, _, total), index, precision = self.peaks, self.index, self.precision
        u, spacing = np.linspace(-self._reach, self._reach, nodes, retstep=True)
        offsets = peak + np.sinh(u) / np.sqrt(total)
        z = (self.residuals - np.repeat(offsets, self.sizes, axis=1)) / self.scales
        densities = log_student(z, self.freedom) - np.log(self.scales)
        norm = np.log(np.where(precision > 0, precision / (2 * np.pi), 1) / total) / 2
        terms = self._sum(densities) + norm - precision * offsets**2 / 2
        terms += np.log(spacing * np.cosh(u))
        largest = terms.max(axis=0)
        shares = np.exp(terms - largest)
        sums = shares.sum(axis=0)
        shares /= sums

        by_level = np.zeros((3, len(index)))
        if with_means:
            own = np.repeat(shares, self.sizes, axis=1)
            pulls = own * weight(z, self.freedom) * z
            inverse = own * np.exp(np.minimum(-densities, _LARGEST_EXPONENT))
            by_level = np.array([part.sum(axis=0) for part in (pulls, pulls * z, inverse)])
        found = _Integrals(largest + np.log(sums), np.sum(shares * offsets**2, axis=0), *by_level)

        phases = _ROUGH_FREQUENCY * np.arange(nodes)
        is_rough = np.hypot(np.cos(phases) @ shares, np.sin(phases) @ shares) > _ROUGH_SHARE
        if is_rough.any() and nodes < _MOST_NODES:
            rough = self._part(is_rough[index], is_rough, self.sizes[is_rough])
            finer = rough.integrate(with_means=with_means, nodes=4 * nodes - 3)
            places = [is_rough] * 2 + [is_rough[index]] * 3
            for values, place, better in zip(found, places, finer, strict=True):
                values[place] = better
        return found

    def without(self, rows: Integers) -> "_Groups":
        """For each of these levels, the others of its group."""
        groups = self.index[rows]
        others = self.index == groups[:, None]
        others[np.arange(len(rows)), rows] = False
        return self._part(np.nonzero(others)[1], groups, self.sizes[groups] - 1)

    @cached_property
    def _reach(self) -> Floats:
        """The largest u: past the prior's centre and each level that is sharp enough to make a
        peak, but not far beyond the prior's range."""
        peak, _, total = self.peaks
        is_sharp = self.scales < 10 * np.minimum.reduceat(self.scales, self._starts)[self.index]
        far = np.maximum.reduceat(
            np.abs(self.residuals - peak[self.index]) * is_sharp, self._starts
        )
        to_centre = np.abs(peak) * (self.precision > 0)
        far = np.minimum(
            2 * np.maximum(far, to_centre), to_centre + 10 / np.sqrt(self.precision + 1e-12)
        )
        return np.maximum(np.arcsinh(far * np.sqrt(total)), _LEAST_REACH)

    @cached_property
    def _starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    def _part(
        self, rows: Booleans | Integers, groups: Booleans | Integers, sizes: Integers
    ) -> "_Groups":
        return _Groups(
            self.residuals[rows], self.scales[rows], sizes, self.precision[groups], self.freedom
        )

    def _sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)

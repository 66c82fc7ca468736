"""The likelihood of measured strengths and moments, through the reduced matrix element M:

    M_measured = Σ_k c_k m_k(λ) + s t₄,    s² = floor² + (share M)² + error².

The c_k are the operator's constants, and m_k the matrix elements of its parts. t₄ is a Student-t
variable. Most signs are unmeasured, and then the density is that of the magnitude. Moments have a
share of their own. M leaves out the overall factors b² of E2 and g_A of Gamow-Teller decay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.errors import InputError
from bayes_sd.likelihood.layout import Unknown
from bayes_sd.likelihood.student import folded_student, information
from bayes_sd.quantities.measured import MeasuredAmplitude

DEGREES_OF_FREEDOM = 4
CONSTANT_PRIORS = {
    "E2": {"e_p": (1.5, 0.5), "e_n": (0.5, 0.5)},
    "M1": {
        "gl_p": (1.0, 0.3),
        "gl_n": (0.0, 0.3),
        "gs_p": (5.586, 1.0),
        "gs_n": (-3.826, 1.0),
        "gt_p": (0.0, 0.5),
        "gt_n": (0.0, 0.5),
    },
    "GT": {"quenching": (1.0, 0.3), "delta_l": (0.0, 0.1), "delta_t": (0.0, 0.1)},
}
"""The centres and widths of Gaussians, in the order of each operator's parts."""
SCALE_PRIORS = {
    "E2": {"floor": 0.3, "share": 0.1, "moment_share": 0.1},
    "M1": {"floor": 0.1, "share": 0.1, "moment_share": 0.1},
    "GT": {"floor": 0.1, "share": 0.1},
}
"""Typical sizes. In a fit their names start with the operator's, and they have inverse-gamma priors
that peak at half of these. A floor can stand in for a share, so under a prior that allows zero,
chains wander off toward ln share = −∞."""


@dataclass(frozen=True, eq=False)
class StrengthErrors:
    """A `DataTerm` whose outputs are the m_k of each row in turn."""

    rows: Sequence[MeasuredAmplitude]
    unknowns: tuple[Unknown, ...]

    @classmethod
    def from_rows(cls, rows: Sequence[MeasuredAmplitude], fixed: Mapping[str, float]) -> Self:
        """All the unknowns of these rows' operators are inferred, but for the `fixed` ones."""
        operators = [name for name in CONSTANT_PRIORS if any(row.operator == name for row in rows)]
        unknowns = [
            Unknown(f"{operator}_{name}", size, "inverse-gamma", size / 2)
            for operator in operators
            for name, size in SCALE_PRIORS[operator].items()
        ] + [
            Unknown(name, centre, "normal", width, centre)
            for operator in operators
            for name, (centre, width) in CONSTANT_PRIORS[operator].items()
        ]
        known = {unknown.name: unknown for unknown in unknowns}
        for name, value in fixed.items():
            if name not in known:
                raise InputError(f"These strengths have no {name}. Choose from {', '.join(known)}.")
            if not np.isfinite(value) or (known[name].is_scale and value <= 0):
                raise InputError(f"{name} cannot be fixed at {value:g}.")
            known[name] = replace(known[name], value=float(value), inferred=False)
        return cls(rows, tuple(known.values()))

    @property
    def size(self) -> int:
        return len(self._parts[0])

    def with_values(self, values: Floats) -> Self:
        pairs = zip(self.unknowns, values.tolist(), strict=True)
        return replace(self, unknowns=tuple(replace(u, value=value) for u, value in pairs))

    def subset(self, kept: Booleans) -> Self:
        return replace(self, rows=[row for row, keep in zip(self.rows, kept, strict=True) if keep])

    @property
    def row_of_output(self) -> Integers:
        return self._parts[0]

    def by_operator(self, values: Floats) -> dict[str, dict[str, Floats]]:
        """The values of shape (…, unknowns), by each operator's own names for them."""
        named = {unknown.name: values[..., k] for k, unknown in enumerate(self.unknowns)}
        return {
            operator: {name: named[name] for name in CONSTANT_PRIORS[operator]}
            | {name: named[f"{operator}_{name}"] for name in SCALE_PRIORS[operator]}
            for operator in dict.fromkeys(row.operator for row in self.rows)
        }

    def log_density(self, outputs: Floats, values: Floats) -> Floats:
        return self._folded(*self._predict(outputs, values))[0].sum(axis=-1)

    def gradients(self, outputs: Floats, values: Floats) -> tuple[float, Floats, Floats]:
        (row, constant), (floor, share) = self._parts, self._scales
        amplitude, scale = self._predict(outputs, values)
        density, by_amplitude, by_log_scale = self._folded(amplitude, scale)
        by_variance = by_log_scale / scale**2
        by_amplitude = by_amplitude + by_variance * values[share] ** 2 * amplitude
        by_unknown = (
            np.bincount(constant, by_amplitude[row] * outputs, len(values))
            + np.bincount(floor, by_variance * values[floor] ** 2, len(values))
            + np.bincount(share, by_variance * (values[share] * amplitude) ** 2, len(values))
        )
        return float(density.sum()), by_amplitude[row] * values[constant], by_unknown

    def weigh(self, rows: Floats, outputs: Floats, values: Floats) -> Floats:
        whitening = self.whitening(outputs, values)
        return (whitening.T @ (whitening @ rows.T)).T

    def whitening(self, outputs: Floats, values: Floats) -> sparse.csr_array:
        """B, of shape (rows, outputs), such that BᵀB is the Fisher information on the outputs."""
        row, constant = self._parts
        weights = information(DEGREES_OF_FREEDOM) ** 0.5 / self._predict(outputs, values)[1]
        entries = values[constant] * weights[row], (row, np.arange(len(row)))
        return sparse.csr_array(entries, shape=(len(self.rows), len(row)))

    def with_signs_of(self, outputs: Floats, like: Floats, values: Floats) -> Floats:
        """With each row's arbitrary overall sign set to that of other outputs."""
        agree = self._predict(outputs, values)[0] * self._predict(like, values)[0]
        return outputs * np.copysign(1, agree)[..., self.row_of_output]

    def pointwise(self, outputs: Floats, values: Floats) -> Floats:
        """As densities of √B or of the moment."""
        return self._folded(*self._predict(outputs, values))[0] - np.log(self._data[3])

    def simulate(self, outputs: Floats, values: Floats, rng: np.random.Generator) -> Floats:
        """As √B or as the moment."""
        amplitude, scale = self._predict(outputs, values)
        drawn = amplitude + scale * rng.standard_t(DEGREES_OF_FREEDOM, len(scale))
        return np.where(self._data[2], drawn, np.abs(drawn)) * self._data[3]

    def _predict(self, outputs: Floats, values: Floats) -> tuple[Floats, Floats]:
        """M and s of each row."""
        (row, constant), (floor, share) = self._parts, self._scales
        starts = np.searchsorted(row, np.arange(len(self.rows)))
        amplitude = np.add.reduceat(values[..., constant] * outputs, starts, axis=-1)
        variance = values[..., floor] ** 2 + (values[..., share] * amplitude) ** 2
        return amplitude, np.sqrt(variance + self._data[1] ** 2)

    def _folded(self, amplitude: Floats, scale: Floats) -> tuple[Floats, Floats, Floats]:
        measured, _, is_signed, _ = self._data
        return folded_student(measured, amplitude, scale, is_signed > 0, DEGREES_OF_FREEDOM)

    @cached_property
    def _data(self) -> Floats:
        rows = [(r.value, r.error, r.is_signed, r.unit_factor) for r in self.rows]
        return np.reshape(rows, (-1, 4)).T

    @cached_property
    def _parts(self) -> Integers:
        """Each output's row, and the position of its constant among the unknowns."""
        names = [unknown.name for unknown in self.unknowns]
        constants = (
            (k, c) for k, row in enumerate(self.rows) for c in CONSTANT_PRIORS[row.operator]
        )
        return np.array([(k, names.index(c)) for k, c in constants], int).reshape(-1, 2).T

    @cached_property
    def _scales(self) -> Integers:
        """The positions of each row's floor and share among the unknowns."""
        names = [unknown.name for unknown in self.unknowns]
        positions = [
            names.index(f"{row.operator}_{name}")
            for row in self.rows
            for name in ("floor", "moment_share" if row.is_moment else "share")
        ]
        return np.array(positions, int).reshape(-1, 2).T

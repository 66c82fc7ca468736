"""The likelihood of the levels. The residuals r = E_experiment − E_model, in MeV, are

    r_i = (level i's own error, of variance d_i) + (its nucleus's offset, of covariance K).

Both d and K are a sum of theory-error terms, plus the experimental errors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.errors import InputError
from bayes_sd.likelihood import error_terms as terms
from bayes_sd.likelihood.covariance import Covariance
from bayes_sd.likelihood.error_terms import SCALES, LevelTerm, OffsetTerm, Scales
from bayes_sd.likelihood.layout import Unknown
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.student import StudentResiduals, information
from bayes_sd.shellmodel.nucleus import Nucleus

Kind = Literal["absolute", "excitation", "nucleus"]
ScaleRule = Literal["fixed", "chi2", "rescaled", "inferred"]
_FIRST_GUESS = 0.1
"""MeV, for a σ that the fit will set."""
_LARGEST_SIGMA = 5.0  # MeV
_ROUNDING = 1e-4
"""The least error of a level. It keeps C invertible where a reference level has no other."""


@dataclass(frozen=True)
class Errors:
    """The theory error of the fitted levels. The fields are the keys of `[errors]` in a model file.

    Attributes:
        model: `absolute` puts `sigma_level` on each absolute energy; `excitation` on each reference
            energy and each excitation energy; `nucleus` on each level, beside an offset of size
            `sigma_nucleus` that a nucleus's levels share.
        scales: `inferred` by the sampler; `fixed` as given; `chi2`, scaled so that χ²/dof = 1; or
            `rescaled`, which scales the experimental errors too.
        sigma_level, sigma_nucleus: MeV. Unless they are fixed, the fit starts from them.
        level_growth: adds this many MeV per MeV of excitation to a level's error, in quadrature.
        correlation_length: correlates the offsets over this many nucleons.
        degrees_of_freedom: makes each level's own error a Student-t with this ν.
        chi2_at: where χ² sets the scales, at the `map` or at the `start`.
        share_reference_error: whether a binding energy's error moves all its nucleus's levels.
    """

    model: Kind = "nucleus"
    scales: ScaleRule = "inferred"
    sigma_level: float | None = None
    sigma_nucleus: float | None = None
    level_growth: float | None = None
    correlation_length: float | None = None
    degrees_of_freedom: float | None = None
    chi2_at: Literal["map", "start"] = "map"
    share_reference_error: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if field.type == float | None and not (value is None or 0 < value < np.inf):
                raise InputError(f"errors.{field.name} must be a positive number, not {value}.")
            if choices and isinstance(choices[0], str) and value not in choices:
                raise InputError(
                    f"errors.{field.name} is one of {', '.join(choices)}, not {value!r}."
                )
        if max(self.sigma_level or 0, self.sigma_nucleus or 0) > _LARGEST_SIGMA:
            raise InputError(f"A theory error is over {_LARGEST_SIGMA:g} MeV. Give MeV, not keV.")
        if problem := self._inconsistency():
            raise InputError(f"In [errors], {problem}.")

    def of(self, table: LevelTable) -> "ErrorModel":
        """The likelihood of these levels, at the given scales or those the fit starts from."""
        guessed = {
            "sigma_level": _FIRST_GUESS,
            "sigma_nucleus": _FIRST_GUESS * (self.model == "nucleus"),
        }
        scales = {
            name: value for name in SCALES if (value := getattr(self, name) or guessed.get(name))
        }
        return ErrorModel(
            table,
            self.model,
            scales,
            self.share_reference_error,
            infers=self.scales == "inferred",
            degrees_of_freedom=self.degrees_of_freedom,
        )

    def _inconsistency(self) -> str | None:
        for key in ("sigma_nucleus", "correlation_length"):
            if getattr(self, key) is not None and self.model != "nucleus":
                return f'{key} needs model = "nucleus". Remove one of them'
        needed = ["sigma_level"] + ["sigma_nucleus"] * (self.model == "nucleus")
        if self.scales in ("fixed", "rescaled") and any(getattr(self, k) is None for k in needed):
            return f'scales = "{self.scales}" needs {" and ".join(needed)}, in MeV'
        if self.chi2_at == "start" and not self.uses_chi_squared:
            return 'chi2_at needs scales = "chi2" or "rescaled". Remove it'
        if self.degrees_of_freedom and (self.correlation_length or self.uses_chi_squared):
            return (
                'degrees_of_freedom needs scales = "inferred" or "fixed", and no correlation_length'
            )
        if self.degrees_of_freedom and self.degrees_of_freedom < 1:
            return "degrees_of_freedom must be at least 1"
        return None

    @property
    def uses_chi_squared(self) -> bool:
        return self.scales in ("chi2", "rescaled")


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """A `DataTerm`: its outputs are the table's model energies, its unknowns `scales`."""

    table: LevelTable
    kind: Kind
    scales: Mapping[str, float]
    share_reference_error: bool = True
    experimental_factor: float = 1.0
    infers: bool = True
    degrees_of_freedom: float | None = None

    @property
    def size(self) -> int:
        return len(self.table)

    @property
    def unknowns(self) -> tuple[Unknown, ...]:
        return tuple(
            replace(SCALES[k], value=v, inferred=self.infers) for k, v in self.scales.items()
        )

    @property
    def values(self) -> Floats:
        return np.array(list(self.scales.values()), float)

    def with_values(self, values: Floats) -> Self:
        return replace(self, scales=dict(zip(self.scales, values.tolist(), strict=True)))

    def subset(self, kept: Booleans) -> Self:
        """Of whole nuclei, by their rows."""
        levels = (level for level, keep in zip(self.table.levels, kept, strict=True) if keep)
        return replace(self, table=LevelTable(tuple(levels)))

    def log_density(self, outputs: Floats, values: Floats) -> Floats:
        return self._density(values).log_density(self.table.energies - outputs)

    def gradients(self, outputs: Floats, values: Floats) -> tuple[float, Floats, Floats]:
        density, residuals = self._density(values), self.table.energies - outputs
        value, by_residual, by_level, by_offsets = density.gradients(residuals)
        return value, -by_residual, self.by_scale(values, by_level, by_offsets)

    def by_scale(self, values: Floats, by_level: Floats, by_offsets: Floats) -> Floats:
        """A gradient by the scales' logarithms, from those by d and by K."""
        scales, (distances, index) = self._named(values), self._distances
        by_distance = np.bincount(index.ravel(), by_offsets.ravel())
        by_scale = dict.fromkeys(self.scales, 0.0)
        for slopes, weights in (
            *((term.slopes(scales), by_level) for term in self._level_terms),
            *((term.slopes(scales, distances), by_distance) for term in self._offset_terms),
        ):
            for name, slope in slopes.items():
                by_scale[name] += float(slope @ weights)
        return np.array(list(by_scale.values()))

    def weigh(self, rows: Floats, outputs: Floats, values: Floats) -> Floats:
        return self.covariance(values).solve(rows)

    def pointwise(self, outputs: Floats, values: Floats) -> Floats:
        return self._density(values).conditionals(self.table.energies - outputs)[self.is_observed]

    def simulate(self, outputs: Floats, values: Floats, rng: np.random.Generator) -> Floats:
        table = self.table
        energies = outputs + self._density(values).simulate(rng)
        # A nucleus without a binding energy counts from its reference level.
        shift = (table.energies - energies)[table.references] * ~table.has_binding_energy
        return (energies + shift[table.nucleus_index])[self.is_observed]

    @cached_property
    def is_observed(self) -> Booleans:
        """All rows but the reference levels whose energy is unknown."""
        return self.table.has_binding_energy[self.table.nucleus_index] | ~self.table.is_reference

    def covariance(self, values: Floats) -> Covariance:
        """For Student-t errors, that of the Gaussian with the same Fisher information."""
        level = self._level(values) / information(self.degrees_of_freedom)
        return Covariance(self.table, level, self._offsets(values))

    def mean_residuals(self, values: Floats, residuals: Floats) -> Floats:
        """r̄ of each nucleus, for many draws without building their K."""
        return Covariance(self.table, self._level(values), np.empty(0)).mean_residuals(residuals)

    def offset_gain(self, nuclei: Sequence[Nucleus]) -> Floats:
        """k M⁻¹, which turns the fitted nuclei's r̄ into the mean offsets of these `nuclei`."""
        table, gain = self.table, np.zeros((len(nuclei), len(self.table.nuclei)))
        distances = distances_between(nuclei, table)[:, table.has_binding_energy]
        cross = self._offset_theory(self.values, distances.ravel()).reshape(distances.shape)
        between_means = self.covariance(self.values).mean_covariance
        gain[:, table.has_binding_energy] = np.linalg.solve(between_means, cross.T).T
        return gain

    @cached_property
    def experimental_variances(self) -> tuple[Floats, Floats]:
        """Of d and of K: a reference energy's error moves all the levels measured from it."""
        own = (self.experimental_factor * self.table.errors) ** 2
        shared = own[self.table.references] * self.share_reference_error
        own[self.table.references] -= shared
        return np.maximum(own, _ROUNDING**2), shared

    def _density(self, values: Floats) -> Covariance | StudentResiduals:
        if self.degrees_of_freedom is None:
            return self.covariance(values)
        offsets = np.diagonal(self._offsets(values), axis1=-2, axis2=-1)
        return StudentResiduals(self.table, self._level(values), offsets, self.degrees_of_freedom)

    def _level(self, values: Floats) -> Floats:
        scales = self._named(values)
        return sum((t.variance(scales) for t in self._level_terms), self.experimental_variances[0])

    def _offsets(self, values: Floats) -> Floats:
        distances, index = self._distances
        theory = self._offset_theory(values, distances)[..., index]
        return theory + np.diag(self.experimental_variances[1])

    def _offset_theory(self, values: Floats, distances: Floats) -> Floats:
        scales, none = self._named(values), np.zeros((*values.shape[:-1], len(distances)))
        return sum((term.covariance(scales, distances) for term in self._offset_terms), none)

    def _named(self, values: Floats) -> Scales:
        return {name: values[..., k, None] for k, name in enumerate(self.scales)}

    @cached_property
    def _level_terms(self) -> list[LevelTerm]:
        """In the `excitation` model a reference level has only its nucleus's offset."""
        counts = 1.0 - self.table.is_reference * (self.kind == "excitation")
        profiles = {terms.SIGMA_LEVEL: counts, terms.LEVEL_GROWTH: self.table.excitations}
        return [
            LevelTerm(scale, own) for scale, own in profiles.items() if scale.name in self.scales
        ]

    @cached_property
    def _offset_terms(self) -> list[OffsetTerm]:
        length = terms.CORRELATION_LENGTH if terms.CORRELATION_LENGTH.name in self.scales else None
        return {
            "absolute": [],
            "excitation": [OffsetTerm(terms.SIGMA_LEVEL)],
            "nucleus": [OffsetTerm(terms.SIGMA_NUCLEUS, length)],
        }[self.kind]

    @cached_property
    def _distances(self) -> tuple[Floats, Integers]:
        """The distinct distances, and which one each pair of nuclei has."""
        between = distances_between(self.table.nuclei, self.table)
        # Mirrors in one table have different levels, and each its own offset.
        between = np.maximum(between, 1 - np.eye(len(between)))
        distances, index = np.unique(between, return_inverse=True)
        return distances, index.reshape(between.shape)


def distances_between(nuclei: Sequence[Nucleus], table: LevelTable) -> Floats:
    """√(ΔZ² + ΔN²) to the table's nuclei. With isospin, mirrors count as one."""
    first, second = (
        np.array([astuple(min(n, n.mirror) if table.has_isospin else n) for n in each])
        for each in (nuclei, table.nuclei)
    )
    return np.linalg.norm(first[:, None] - second, axis=-1)

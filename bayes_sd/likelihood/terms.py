"""The likelihood, as a sum of independent data terms over one vector of model outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.layout import Unknown
from bayes_sd.likelihood.strengths import StrengthErrors

_BATCH = 64


class DataTerm(Protocol):
    """The density of some measurements, given `size` model outputs and the values of `unknowns`."""

    @property
    def size(self) -> int: ...

    @property
    def unknowns(self) -> tuple[Unknown, ...]: ...

    def log_density(self, outputs: Floats, values: Floats) -> Floats:
        """Both may have a leading axis of draws."""

    def gradients(self, outputs: Floats, values: Floats) -> tuple[float, Floats, Floats]:
        """The log density, and its derivatives by the outputs and by the unknowns. For a scale,
        that is by its logarithm."""

    def weigh(self, rows: Floats, outputs: Floats, values: Floats) -> Floats:
        """Each row times the Fisher information on the outputs, which for a Gaussian is C⁻¹."""

    def pointwise(self, outputs: Floats, values: Floats) -> Floats:
        """ln p(one measurement | all the others), for each."""

    def simulate(self, outputs: Floats, values: Floats, rng: np.random.Generator) -> Floats:
        """A new set of the measurements."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The methods of `DataTerm`, over the outputs and the unknowns of all terms in turn."""

    levels: ErrorModel
    strengths: StrengthErrors | None = None

    @property
    def terms(self) -> dict[str, DataTerm]:
        return {"levels": self.levels} | ({"strengths": self.strengths} if self.strengths else {})

    @property
    def is_gaussian(self) -> bool:
        return self.strengths is None and self.levels.degrees_of_freedom is None

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        return tuple(unknown for term in self.terms.values() for unknown in term.unknowns)

    def with_values(self, values: Floats) -> Self:
        own, rest = np.split(values, [len(self.levels.scales)])
        strengths = self.strengths and self.strengths.with_values(rest)
        return replace(self, levels=self.levels.with_values(own), strengths=strengths)

    def subset(self, levels: Booleans, strengths: Booleans) -> tuple[Self, Booleans]:
        """The likelihood of some rows of each table, and which outputs it has."""
        if self.strengths is None:
            return replace(self, levels=self.levels.subset(levels)), levels
        outputs = np.r_[levels, strengths[self.strengths.row_of_output]]
        return type(self)(self.levels.subset(levels), self.strengths.subset(strengths)), outputs

    def shares(self, outputs: Floats, values: Floats) -> Iterator[tuple[DataTerm, Floats, Floats]]:
        """Each term, with its own outputs and values."""
        for term, own, unknowns in self._slices:
            yield term, outputs[..., own], values[..., unknowns]

    def log_density(self, outputs: Floats, values: Floats) -> Floats:
        if outputs.ndim > 1 and len(outputs) > _BATCH:
            values = np.broadcast_to(values, (len(outputs), values.shape[-1]))
            batches = (slice(k, k + _BATCH) for k in range(0, len(outputs), _BATCH))
            return np.concatenate([self.log_density(outputs[b], values[b]) for b in batches])
        values = np.broadcast_to(values, (*outputs.shape[:-1], values.shape[-1]))
        return np.sum([t.log_density(f, v) for t, f, v in self.shares(outputs, values)], axis=0)

    def gradients(self, outputs: Floats, values: Floats) -> tuple[float, Floats, Floats]:
        parts = [term.gradients(own, v) for term, own, v in self.shares(outputs, values)]
        value, by_output, by_unknown = zip(*parts, strict=True)
        return sum(value), np.concatenate(by_output), np.concatenate(by_unknown)

    def weigh(self, rows: Floats, outputs: Floats, values: Floats) -> Floats:
        parts = (t.weigh(rows[..., own], outputs[own], values[u]) for t, own, u in self._slices)
        return np.concatenate(list(parts), axis=-1)

    @cached_property
    def _slices(self) -> list[tuple[DataTerm, slice, slice]]:
        slices, output, unknown = [], 0, 0
        for term in self.terms.values():
            ends = output + term.size, unknown + len(term.unknowns)
            slices.append((term, slice(output, ends[0]), slice(unknown, ends[1])))
            output, unknown = ends
        return slices

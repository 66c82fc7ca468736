"""The measured levels that an interaction is fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayes_sd.arrays import Booleans, Floats, Integers
from bayes_sd.display import Tabular, frame
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.nucleus import Nucleus, State

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Level:
    """One measurement, in MeV.

    An `absolute` energy counts from the core, less the Coulomb energy if the interaction lacks
    that. An `excitation` energy
    counts from the nucleus's reference level: its `absolute` one or, where the binding energy is
    unknown, the one with excitation energy 0. `line` is where a file has it.
    """

    state: State
    kind: Literal["absolute", "excitation"]
    energy: float
    error: float
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class LevelTable(Tabular):
    """Levels, and the arrays that the likelihood needs. All have shape (levels,) unless stated.

    Where a fit has left rows out, `given` is the table that had them.
    """

    levels: tuple[Level, ...]
    given: "LevelTable | None" = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.levels:
            raise InputError("There are no levels to fit.")
        self.references  # noqa: B018 (a table without its reference levels is refused here)

    def __len__(self) -> int:
        return len(self.levels)

    @cached_property
    def states(self) -> tuple[State, ...]:
        return tuple(level.state for level in self.levels)

    @property
    def has_isospin(self) -> bool:
        return self.states[0].two_t is not None

    @cached_property
    def nuclei(self) -> tuple[Nucleus, ...]:
        return tuple(dict.fromkeys(state.nucleus for state in self.states))

    @cached_property
    def nucleus_index(self) -> Integers:
        """Each level's position in `nuclei`."""
        return np.array([self.nuclei.index(state.nucleus) for state in self.states])

    def sum_by_nucleus(self, values: Floats) -> Floats:
        """From shape (…, levels) to shape (…, nuclei)."""
        order, starts = self._grouping
        return np.add.reduceat(values[..., order], starts, axis=-1)

    @cached_property
    def _grouping(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.nucleus_index, kind="stable")
        return order, np.searchsorted(self.nucleus_index[order], np.arange(len(self.nuclei)))

    @cached_property
    def measurements(self) -> int:
        """The number of levels, less the reference levels whose energy is unknown."""
        return len(self) - int(np.count_nonzero(~self.has_binding_energy))

    @cached_property
    def references(self) -> Integers:
        """The row of each nucleus's reference level, shape (nuclei,)."""
        return np.array([self._reference_row(nucleus) for nucleus in self.nuclei])

    @cached_property
    def is_reference(self) -> Booleans:
        return np.isin(np.arange(len(self)), self.references)

    @cached_property
    def has_binding_energy(self) -> Booleans:
        """Whether each nucleus has an absolute energy, shape (nuclei,)."""
        return np.array([self.levels[row].kind == "absolute" for row in self.references])

    @cached_property
    def excitations(self) -> Floats:
        """Energies above the reference level."""
        return np.array([lv.energy if lv.kind == "excitation" else 0.0 for lv in self.levels])

    @cached_property
    def energies(self) -> Floats:
        """Energies from the core. Where the binding energy is unknown, from the reference level."""
        reference = np.array([self.levels[row].energy for row in self.references])
        return reference[self.nucleus_index] + self.excitations

    @cached_property
    def errors(self) -> Floats:
        """Each row's own experimental error."""
        return np.array([level.error for level in self.levels])

    def measured_residuals(self, model_energies: Floats) -> Floats:
        """Experiment less model. A nucleus without a binding energy counts from its reference."""
        residuals = self.energies - model_energies
        return (
            residuals - (residuals[self.references] * ~self.has_binding_energy)[self.nucleus_index]
        )

    def rms(self, model_energies: Floats) -> float:
        residuals = self.measured_residuals(model_energies)
        return float(np.sqrt(residuals @ residuals / self.measurements))

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each level, in MeV."""
        return frame(
            {"nucleus": str(lv.state.nucleus), "J": lv.state.two_j / 2}
            | ({"parity": lv.state.parity} if lv.state.signed else {})
            | ({} if lv.state.two_t is None else {"T": lv.state.two_t / 2})
            | {"n": lv.state.rank, "kind": lv.kind, "energy": lv.energy, "error": lv.error}
            for lv in self.levels
        )

    def _reference_row(self, nucleus: Nucleus) -> int:
        own = {row: lv for row, lv in enumerate(self.levels) if lv.state.nucleus == nucleus}
        rows = [row for row, level in own.items() if level.kind == "absolute"]
        rows = rows or [row for row, level in own.items() if level.energy == 0]
        if len(rows) != 1:
            raise InputError(
                f"{nucleus} has {len(rows)} reference levels. It needs one `absolute` row or, if "
                "its binding energy is unknown, one `excitation` row with energy 0."
            )
        return rows[0]


def measured_ground_states(table: LevelTable) -> dict[Nucleus, State]:
    """The lowest measured state of each nucleus in the table and, with isospin, of its mirror.

    Coulomb-subtracted energies are the same throughout an isospin multiplet, so the levels of
    isobars compete too. That finds the T = 1 ground state of 34Cl, below its T = 0 levels, in 34S.
    """
    has_binding_energy = table.has_binding_energy[table.nucleus_index]
    grounds = {}
    isobars: dict[int, list[tuple[int, State]]] = {}
    for row, state in enumerate(table.states):
        isobars.setdefault(state.nucleus.mass, []).append((row, state))
    for nucleus, is_known in zip(table.nuclei, table.has_binding_energy, strict=True):
        rows = [
            row
            for row, state in isobars[nucleus.mass]
            if state.nucleus == nucleus
            or (is_known and has_binding_energy[row] and (state.two_t or 0) > nucleus.lowest_two_t)
        ]
        lowest = table.states[rows[np.argmin(table.energies[rows])]]
        grounds[nucleus] = replace(lowest, nucleus=nucleus)
    for nucleus, state in list(grounds.items()) * table.has_isospin:
        mirror = nucleus.mirror
        grounds.setdefault(mirror, replace(state, nucleus=mirror))
    return grounds

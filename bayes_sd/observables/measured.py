"""The measured value of an observable, where some table has it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import copysign, hypot
from typing import Any

import numpy as np

from bayes_sd.calibration.masses import Masses, thresholds
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.statistics import Band
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.coulomb import MIRROR_ERROR, mirror_shift
from bayes_sd.quantities.kinds import (
    OPERATIONS,
    Combination,
    Energy,
    LogFt,
    MatrixElement,
    Moment,
    Observable,
)
from bayes_sd.quantities.labels import Ground, Label
from bayes_sd.quantities.measured import MeasuredAmplitude
from bayes_sd.quantities.setting import Measured
from bayes_sd.quantities.solution import Transition
from bayes_sd.shellmodel.nucleus import Nucleus, State


def pull_of(measured: Measured, band: Band) -> float | None:
    """Measured less the median, over its error and the band's half on that side together."""
    half = band.p84 - band.median if measured.value > band.median else band.median - band.p16
    spread = hypot(half, measured.error)
    return (measured.value - band.median) / spread if spread else None


@dataclass(frozen=True, eq=False)
class Measurements:
    """Of several level `tables`, the first that has both states of an energy gives it.

    With `takes_mirrors`, they have each proton-rich nucleus at its mirror's energy. For an
    interaction that breaks isospin, `isospin_names` says what a table with T calls each state.
    """

    tables: Sequence[LevelTable] = ()
    amplitudes: Sequence[MeasuredAmplitude] = ()
    masses: Masses = field(default_factory=dict)
    shipped: Mapping[str, Any] = field(default_factory=dict)
    takes_mirrors: bool = False
    isospin_names: Callable[[State], State] | None = None

    def gap(self, upper: State, lower: State) -> Measured | None:
        found = self._from_tables([upper, lower])
        # Between nuclei, a table with T lacks the Coulomb energy that states without T have.
        if found or upper.nucleus != lower.nucleus:
            return found
        return self._from_tables([self.with_isospin(upper), self.with_isospin(lower)])

    def with_isospin(self, state: State) -> State:
        return self.isospin_names(state) if self.isospin_names else state

    def thresholds(self, nucleus: Nucleus) -> dict[str, float]:
        return thresholds(self.masses, nucleus)

    def unbound(self, nucleus: Nucleus, excitation: float) -> str | None:
        if self.is_beyond(nucleus):
            return "beyond the mass table, so probably unbound"
        limits = self.thresholds(nucleus).items()
        passed = [f"{name} {limit:.2f}" for name, limit in limits if limit < excitation]
        if not passed:
            return None
        caveat = "" if self.masses[nucleus].is_measured else " (from an extrapolated mass)"
        return f"above threshold: {', '.join(passed)} MeV{caveat}"

    def is_beyond(self, nucleus: Nucleus) -> bool:
        """Whether the mass table has its element, but not this isotope."""
        return nucleus not in self.masses and any(n.protons == nucleus.protons for n in self.masses)

    def of(
        self,
        observable: Observable,
        states: Mapping[Label, State],
        constants: ConstantValues,
        predicted: float,
    ) -> Measured | None:
        if isinstance(observable, Energy):
            return self._energy(observable, states)
        if isinstance(observable, MatrixElement):
            found = self._element(observable, states, constants)
            if found and not found.sign_measured:
                return Measured(copysign(found.value, predicted), found.error, False)
            return found
        if isinstance(observable, Composite):
            return observable.measured()
        return self._combination(observable, states, constants)

    def _combination(
        self, both: Combination, states: Mapping[Label, State], constants: ConstantValues
    ) -> Measured | None:
        left, right = (self.of(side, states, constants, 1) for side in (both.left, both.right))
        if not (left and right and left.sign_measured and right.sign_measured):
            return None
        if both.operation == "/" and not right.value:
            return None
        value = float(OPERATIONS[both.operation](left.value, right.value))
        if both.operation == "*":
            return Measured(value, hypot(left.error * right.value, right.error * left.value))
        if both.operation == "/":
            return Measured(value, hypot(left.error, value * right.error) / abs(right.value))
        return Measured(value, hypot(left.error, right.error))

    def _energy(self, energy: Energy, states: Mapping[Label, State]) -> Measured | None:
        if isinstance(energy.level, Ground) and energy.reference:
            lighter, own = (self.masses.get(label.nucleus) for label in energy.labels)
            if not (lighter and own and lighter.is_measured and own.is_measured):
                return None
            separation = own.energy - lighter.energy
            # The mass of an unbound nucleus is measured from that of the one that it decays to.
            variance = own.error**2 + copysign(lighter.error**2, separation)
            return Measured(separation, abs(variance) ** 0.5)
        ends = [states[label] for label in energy.labels]
        found = self.gap(*ends) if len(ends) == 2 else self._from_tables(ends)
        # A prediction has a proton-rich nucleus at its own energy.
        own, *zero = (
            mirror_shift(lb.nucleus) * (self.takes_mirrors and states[lb].two_t is not None)
            for lb in energy.labels
        )
        if found and (shift := own - sum(zero)):
            return Measured(found.value + shift, max(found.error, MIRROR_ERROR))
        return found

    def _from_tables(self, wanted: list[State]) -> Measured | None:
        """The energy of the first state: from the second, or else from the core."""
        if wanted[1:] == wanted[:1]:
            return None
        for table in self.tables:
            if not all(state in table.states for state in wanted):
                continue
            row, *zero = (table.states.index(state) for state in wanted)
            nucleus = table.nucleus_index[row]
            nuclei = table.nucleus_index[[row, *zero]]
            if (zero and nuclei[1] == nucleus) or table.has_binding_energy[nuclei].all():
                # The error of the reference level moves all its nucleus's levels alike.
                rows = {row, *zero} - {table.references[nucleus]}
                rows |= set() if zero else {table.references[nucleus]}
                value = table.energies[row] - table.energies[zero].sum()
                return Measured(round(value, 9), float(np.linalg.norm(table.errors[list(rows)])))
        return None

    def _element(
        self, element: MatrixElement, states: Mapping[Label, State], constants: ConstantValues
    ) -> Measured | None:
        # g_A is a convention in B(GT). No other constant changes what was measured.
        follows_g_a = "g_A" in constants and not isinstance(element, LogFt)
        constants = {"g_A": constants["g_A"]} if follows_g_a else {}
        wanted = element.transition(states)
        for row in self.amplitudes:
            if Transition(row.operator, frozenset((row.initial, row.final))) == wanted:
                value = element.from_amplitude(np.array(row.value), states, constants)
                error = row.error * element.slope(row.value, states, constants)
                return Measured(
                    float(value), error, row.is_signed or not isinstance(element, Moment)
                )
        return None

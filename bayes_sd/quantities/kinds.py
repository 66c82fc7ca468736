"""The kinds of observable, each with its defining equation and its selection rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import sqrt
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.composite import Composite, Number
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.coulomb import has_coulomb, pf_coulomb
from bayes_sd.quantities.labels import Ground, Label, StateLabel
from bayes_sd.quantities.operators import WHOLE, Operator
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution, Transition
from bayes_sd.quantities.units import DIMENSIONLESS as DIMENSIONLESS
from bayes_sd.quantities.units import Powers, powers_of, unit_of
from bayes_sd.shellmodel.angular import clebsch_gordan, triangle
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import State, format_spin
from bayes_sd.shellmodel.space import PF, ValenceSpace
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.shellmodel.transitions.exchange import fermi_operator, fermi_strength
from bayes_sd.shellmodel.transitions.targets import Amplitude, Link, Targets, isospin_allows
from bayes_sd.tasks import Runner

OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
FT_CONSTANT = 6144.0
"""Seconds: ft of a decay with unit strength, which is twice that of the superallowed decays."""


@dataclass(frozen=True, eq=False)
class Energy:
    """E(level) − E(reference) + `coulomb`, in MeV. Without a reference it counts from the core."""

    name: str
    level: Label
    reference: Label | None = None
    unit: str = "MeV"
    coulomb: float = 0.0

    @property
    def labels(self) -> tuple[Label, ...]:
        return (self.level,) if self.reference is None else (self.level, self.reference)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        zero = 0.0 if self.reference is None else solution.energy(self.reference)
        if self.is_between_masses:
            zero = zero + solution.errors.get(self.reference, 0.0)
            zero = zero - solution.errors.get(self.level, 0.0)
        return solution.energy(self.level) - zero + self.coulomb

    def with_coulomb(self, centre: Interaction) -> Self:
        """The Coulomb energy that is taken out of the pf shell's masses depends on N as well as on
        Z, so it does not cancel in a neutron's separation energy."""
        if not self.is_between_masses or centre.space.whole != PF or has_coulomb(centre):
            return self
        lighter, own = (pf_coulomb(label.nucleus) for label in self.labels)
        return replace(self, coulomb=lighter - own)

    @property
    def is_between_masses(self) -> bool:
        """As a separation energy is. Each mass then has the error of its Coulomb energy."""
        return isinstance(self.level, Ground) and isinstance(self.reference, Ground)


@dataclass(frozen=True, eq=False)
class MatrixElement:
    """An observable made of ⟨final‖O‖initial⟩, times `factor`. `kind` is its name's first word."""

    name: str
    unit: str
    operator: Operator
    initial: StateLabel
    final: StateLabel
    factor: float = 1.0
    kind: str = ""

    @property
    def labels(self) -> tuple[StateLabel, ...]:
        return self.initial, self.final

    def require_allowed(self, space: ValenceSpace) -> None:
        """Apply the rules that need no solve."""
        for tensor in self.operator.parts(space).values():
            tensor.require_fit(space)
        first, last, name = self.initial.nucleus, self.final.nucleus, self.operator.name
        neighbours = first.mass == last.mass and abs(first.protons - last.protons) == 1
        if first != last and not self.operator.acts_between:
            raise self._forbidden(f"{name} connects states of one nucleus. Name only {first}")
        if not neighbours and not (first == last and self.operator.acts_within):
            raise self._forbidden(
                f"{name} turns one neutron into a proton or back, so the final nucleus must have "
                f"A = {first.mass} and Z = {first.protons - 1} or {first.protons + 1}"
            )
        self._require_spins()
        change = self.initial.in_space(space).parity * self.final.in_space(space).parity
        if not (possible := self.operator.parities(space)):
            raise InputError(
                f"{self.name} vanishes in the {space.name} space, which has no orbits that {name} "
                "connects. Use an interaction in a larger space."
            )
        if change not in possible:
            raise self._forbidden(
                f"{name} {'keeps' if change < 0 else 'changes'} the parity, and these states have "
                f"{'opposite parities' if change < 0 else 'the same parity'}"
            )

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        """The densities that it needs. Isospin may forbid it only now that T is known."""
        first, last = states[self.initial], states[self.final]
        if not isospin_allows(first, last):
            raise self._forbidden(
                f"a one-body operator changes T by at most 1, and these are {first} and {last}"
            )
        return [Link(first.hosted, last.hosted, self.operator.rank)]

    def transition(self, states: Mapping[Label, State]) -> Transition:
        return Transition(self.operator.name, frozenset(states[label] for label in self.labels))

    def parts(self, solution: Solution) -> dict[str, Floats]:
        """⟨f‖part‖i⟩ of each part of the operator."""
        return {
            name: solution.element(tensor, self.initial, self.final)
            for name, tensor in self.operator.parts(solution.space).items()
        }

    def amplitude(self, solution: Solution, constants: ConstantValues) -> Floats:
        """M = ⟨f‖O‖i⟩, without the operator's overall factor."""
        known = {WHOLE: 1.0, **self.operator.constants, **constants}
        return np.sum([known[name] * part for name, part in self.parts(solution).items()], axis=0)

    def shifted(self, solution: Solution, constants: ConstantValues) -> Floats:
        """M, with the solution's theory error."""
        amplitude = self.amplitude(solution, constants)
        shift = solution.amplitude_shifts.get(self.transition(solution.states), 0.0)
        return amplitude + np.copysign(1, amplitude) * shift

    def reduced_element(self, solution: Solution, constants: ConstantValues) -> Floats:
        """⟨f‖O‖i⟩, with the operator's overall factor and the theory error."""
        shifted = self.shifted(solution, constants)
        return MatrixElement.from_amplitude(self, shifted, solution.states, constants)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return self.from_amplitude(self.shifted(solution, constants), solution.states, constants)

    def from_amplitude(
        self, amplitude: Floats, states: Mapping[Label, State], constants: ConstantValues
    ) -> Floats:
        """The observable, from M."""
        return self.operator.overall({**self.operator.constants, **constants}) * amplitude

    def to_amplitude(self, value: float, states: Mapping[Label, State]) -> float:
        """M, from a measured value, with the bare overall factor."""
        return value / float(self.from_amplitude(np.array(1.0), states, {}))

    def slope(
        self, amplitude: float, states: Mapping[Label, State], constants: ConstantValues
    ) -> float:
        """|∂observable/∂M|."""
        step = 1e-5 * abs(amplitude) or 1.0
        low, high = self.from_amplitude(amplitude + np.array([-step, step]), states, constants)
        return float(abs(high - low) / (2 * step))

    @property
    def has_amplitude(self) -> bool:
        """Whether the operator can connect these spins. A pure Fermi decay has no M."""
        return triangle(self.initial.two_j, 2 * self.operator.rank, self.final.two_j)

    def _require_spins(self) -> None:
        if not self.has_amplitude:
            first, last = (format_spin(label.two_j) for label in (self.initial, self.final))
            raise self._forbidden(
                f"{self.operator.name} cannot connect J = {first} with J = {last}. It needs "
                f"|J_i − J_f| ≤ {self.operator.rank} ≤ J_i + J_f"
            )

    def _forbidden(self, reason: str) -> InputError:
        return InputError(f"{self.name} is forbidden: {reason}.")


class Strength(MatrixElement):
    """B = factor × |⟨f‖O‖i⟩|² / (2J_i + 1)."""

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        if states[self.initial] == states[self.final]:
            raise InputError(
                f"{self.name} starts and ends in the same state. Name two states, or ask for "
                "that state's moment."
            )
        return super().links(states)

    def from_amplitude(
        self, amplitude: Floats, states: Mapping[Label, State], constants: ConstantValues
    ) -> Floats:
        element = super().from_amplitude(amplitude, states, constants)
        return self.factor * element**2 / (self.initial.two_j + 1)

    def to_amplitude(self, value: float, states: Mapping[Label, State]) -> float:
        return sqrt(value / float(Strength.from_amplitude(self, np.array(1.0), states, {})))


class Moment(MatrixElement):
    """factor × ⟨J, M = J|O_K0|J, M = J⟩, where `initial` and `final` are one state."""

    def from_amplitude(
        self, amplitude: Floats, states: Mapping[Label, State], constants: ConstantValues
    ) -> Floats:
        two_j = self.initial.two_j
        geometry = clebsch_gordan(two_j, two_j, 2 * self.operator.rank, 0, two_j) / sqrt(two_j + 1)
        return self.factor * geometry * super().from_amplitude(amplitude, states, constants)

    def _require_spins(self) -> None:
        if not self.has_amplitude:
            raise self._forbidden(
                f"only states with J ≥ {format_spin(self.operator.rank)} have this moment"
            )


@dataclass(frozen=True, eq=False)
class LogFt(Strength):
    """log₁₀ of ft = 6144 s / (B_F + B_GT), where B_GT includes g_A and quenching.

    B_F = T(T + 1) − T_zi T_zf between isobaric analogues, and is zero otherwise. Where isospin is
    broken, it is computed: B_F = |⟨f‖Σ t±‖i⟩|² / (2J + 1). `central_fermi` is then that of
    the centre, by which a measured ft is turned into a Gamow-Teller amplitude and back.
    """

    central_fermi: float = 0.0

    def with_fermi(
        self, states: Mapping[Label, State], centre: Interaction, runner: Runner
    ) -> Self:
        if not self._computes_fermi(states):
            return self
        ends = Amplitude(states[self.initial], states[self.final], fermi_operator(centre.space))
        targets, point = Targets(centre.space, (), [ends]), centre.values[None]
        element = exact_outputs(centre, targets, point, runner, "Solving exactly").item()
        return replace(self, central_fermi=element**2 / (self.initial.two_j + 1))

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        links = super().links(states) if self.has_amplitude else []
        if self._computes_fermi(states):
            links.append(Link(states[self.initial], states[self.final], 0))
        if not links and not self._fermi(states):
            raise self._forbidden(
                "J = 0 decays to J = 0 only between isobaric analogues, and these are "
                f"{states[self.initial]} and {states[self.final]}"
            )
        return links

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        if not self._computes_fermi(solution.states):
            return super().values(solution, constants)
        amplitude = self.shifted(solution, constants)
        fermi = solution.element(fermi_operator(solution.space), self.initial, self.final)
        gamow_teller = super().from_amplitude(amplitude, solution.states, constants)
        return self._logarithm(fermi**2 / (self.initial.two_j + 1) + gamow_teller)

    def amplitude(self, solution: Solution, constants: ConstantValues) -> Floats:
        if self.has_amplitude:
            return super().amplitude(solution, constants)
        return np.zeros_like(solution.energy(self.initial))

    def to_amplitude(self, value: float, states: Mapping[Label, State]) -> float:
        strength = FT_CONSTANT / 10**value - self._fermi(states)
        if strength <= 0 or not self.has_amplitude:
            raise InputError(
                f"{self.name} has no Gamow-Teller strength beside its Fermi strength, so it says "
                "nothing of the operator. Leave it out."
            )
        return super().to_amplitude(strength, states)

    def from_amplitude(
        self, amplitude: Floats, states: Mapping[Label, State], constants: ConstantValues
    ) -> Floats:
        gamow_teller = super().from_amplitude(amplitude, states, constants)
        return self._logarithm(self._fermi(states) + gamow_teller)

    def _computes_fermi(self, states: Mapping[Label, State]) -> bool:
        return states[self.initial].two_t is None and self.initial.two_j == self.final.two_j

    def _logarithm(self, strength: Floats) -> Floats:
        if not strength.all():
            raise self._forbidden("its strength B_F + B_GT is zero, so ft is infinite")
        return np.log10(FT_CONSTANT / strength)

    def _fermi(self, states: Mapping[Label, State]) -> float:
        first, last = states[self.initial], states[self.final]
        if first.two_t is None or first.hosted != last.hosted:
            return self.central_fermi
        return fermi_strength(first.two_t, first.nucleus, last.nucleus)

    def _require_spins(self) -> None:
        if self.initial.two_j or self.final.two_j:
            super()._require_spins()


@dataclass(frozen=True, eq=False)
class Combination:
    """Two observables joined by one of the `OPERATIONS`, in each draw.

    A plain number takes the unit of what it is added to or subtracted from.
    """

    name: str
    left: "Observable"
    operation: str
    right: "Observable"

    def __post_init__(self) -> None:
        sides = (self.left, self.right)
        is_sum = self.operation in "+-" and not any(map(is_number, sides))
        if is_sum and _powers(self.left) != _powers(self.right):
            raise InputError(
                f"{self.name} joins {self.left.unit} with {self.right.unit}. "
                "A sum or a difference needs two observables with the same unit."
            )

    @property
    def unit(self) -> str:
        return unit_of(_powers(self))

    @property
    def parts(self) -> tuple["Observable", ...]:
        return self.left, self.right

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.left.labels + self.right.labels

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        left, right = (side.values(solution, constants) for side in self.parts)
        return np.asarray(OPERATIONS[self.operation](left, right))


Observable = Energy | MatrixElement | Composite | Combination


def terms(observable: Observable) -> Iterator[Energy | MatrixElement | Composite]:
    """The observables and numbers that the user wrote in this expression."""
    if isinstance(observable, Combination):
        yield from terms(observable.left)
        yield from terms(observable.right)
    else:
        yield observable


def leaves(observable: Observable) -> Iterator[Energy | MatrixElement | Composite]:
    """Its `terms`, each followed by all that it is made of."""
    for term in terms(observable):
        yield term
        if isinstance(term, Composite):
            yield from (leaf for part in term.parts for leaf in leaves(part))


def named_labels(observable: Observable) -> list[Label]:
    """The states of its `terms`, without those that a composite one only sums over."""
    return [
        lb for t in terms(observable) for lb in (t.named if isinstance(t, Composite) else t.labels)
    ]


def is_number(observable: Observable) -> bool:
    return all(isinstance(term, Number) for term in terms(observable))


def completed(observable: Observable, setting: Setting) -> Observable:
    """With each of its composite terms completed."""
    if isinstance(observable, Combination):
        left, right = (completed(side, setting) for side in observable.parts)
        return replace(observable, left=left, right=right)
    if isinstance(observable, Energy):
        return observable.with_coulomb(setting.centre)
    if isinstance(observable, LogFt) and not setting.centre.conserves_isospin:
        states = setting.states(observable.labels)
        return observable.with_fermi(states, setting.centre, setting.runner)
    return observable.completed(setting) if isinstance(observable, Composite) else observable


def _powers(observable: Observable) -> Powers:
    if not isinstance(observable, Combination):
        return powers_of(observable.unit)
    left, right = map(_powers, observable.parts)
    if observable.operation in "+-":
        return right if is_number(observable.left) else left
    (left.update if observable.operation == "*" else left.subtract)(right)
    return left


def composites(observable: Observable) -> list[Composite]:
    return [leaf for leaf in leaves(observable) if isinstance(leaf, Composite)]


def matrix_elements(observable: Observable) -> list[MatrixElement]:
    return [leaf for leaf in leaves(observable) if isinstance(leaf, MatrixElement)]


def operators_of(observable: Observable) -> list[tuple[Observable, Operator]]:
    """Those whose constants it uses, each beside the leaf that has it."""
    own = [(each, operator) for each in composites(observable) for operator in each.operators]
    return [*((each, each.operator) for each in matrix_elements(observable)), *own]


def energy_labels(observable: Observable) -> list[Label]:
    """The states whose energies enter, and so bring their theory error."""
    return [lb for leaf in leaves(observable) if isinstance(leaf, Energy) for lb in leaf.labels]


def values_of(observable: Observable, solution: Solution, constants: ConstantValues) -> Floats:
    """The observable in each draw, shape (draws,)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = observable.values(solution, constants)
    if not np.isfinite(values).all():
        raise InputError(
            f"{observable.name} has no finite value, as it divides by a quantity that is zero. "
            "Ask for its parts separately."
        )
    return values

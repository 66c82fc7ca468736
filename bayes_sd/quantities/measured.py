"""Measured strengths and moments, as users give them and as reduced matrix elements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Self

from bayes_sd.errors import InputError
from bayes_sd.quantities.kinds import LogFt, MatrixElement, Moment, Strength
from bayes_sd.quantities.labels import Label, resolve
from bayes_sd.quantities.names import parse_observable
from bayes_sd.quantities.solution import Transition
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.tasks import Runner

KINDS = {
    ("E2", False): "B(E2)",
    ("E2", True): "Q",
    ("M1", False): "B(M1)",
    ("M1", True): "mu",
    ("GT", False): "B(GT)",
}
"""By operator, and whether it is a moment."""
_LOG_FT_RANGE = (2, 12)


@dataclass(frozen=True)
class MeasuredStrength:
    """A measured B(E2), B(M1), B(GT), log ft, μ or Q.

    Attributes:
        name: such as `"BGT(32Si, 0_1 -> 32P, 1_1)"`.
        value, error: in that observable's unit.
        sign_measured: if it is false, a moment's value is a magnitude.
        place: its file and line, for messages.
    """

    name: str
    value: float
    error: float
    sign_measured: bool = True
    place: str = ""

    def __post_init__(self) -> None:
        element, (low, high) = self.element, _LOG_FT_RANGE
        if not (isfinite(self.value) and isfinite(self.error)):
            raise InputError(f"{self.name} needs a finite value and a finite error.")
        if self.error < 0:
            raise InputError(f"The error {self.error:g} is negative. Write its size, or 0.")
        if isinstance(element, LogFt) and not low < self.value < high:
            raise InputError(f"log ft is {self.value:g}, but an allowed decay has {low} to {high}.")
        if isinstance(element, Strength) and self.value <= 0:
            raise InputError(
                f"A strength is positive, not {self.value:g}. Leave out limits and zeros."
            )

    @cached_property
    def element(self) -> MatrixElement:
        found = parse_observable(self.name)
        if not isinstance(found, MatrixElement) or (found.operator.name, False) not in KINDS:
            raise InputError(
                f"{self.name} is no strength or moment. A row is one BE2, BE2_Wu, BM1, BM1_Wu, "
                "BGT, logft, mu or Q."
            )
        return found

    def named_by(self, states: Mapping[Label, State]) -> Self:
        """With the labels of the states that its own mean."""
        ends = dict.fromkeys(states[label] for label in self.element.labels)
        arguments = " -> ".join(f"{state.nucleus}, {state.label}" for state in ends)
        return replace(self, name=f"{self.element.kind}({arguments})")

    def require_in(self, space: ValenceSpace) -> None:
        for label in self.element.labels:
            label.require_exists(space)
        self.element.require_allowed(space)


@dataclass(frozen=True)
class MeasuredAmplitude:
    """M ± error, of a `MeasuredStrength`. Unless it `is_signed`, it is a magnitude.

    M times `unit_factor` is the moment, or √B in e fm², μ_N or, with g_A = 1, no unit.
    """

    name: str
    operator: str
    initial: State
    final: State
    value: float
    error: float
    is_signed: bool
    unit_factor: float

    @property
    def is_moment(self) -> bool:
        return self.initial == self.final

    @property
    def kind(self) -> str:
        return KINDS[self.operator, self.is_moment]


def with_isospin(
    rows: Sequence[MeasuredStrength], interaction: Interaction, runner: Runner
) -> list[MeasuredStrength]:
    """The rows with each state named by its J, T and rank, as this interaction orders them."""
    for row in rows:
        row.require_in(interaction.space)
    states = _states(rows, interaction, runner)
    for row in rows:
        row.element.links(states)  # Isospin may forbid it, now that T is known.
    return [row.named_by(states) for row in rows]


def to_amplitudes(
    rows: Sequence[MeasuredStrength], interaction: Interaction, runner: Runner
) -> list[MeasuredAmplitude]:
    states, first_rows, measured = _states(rows, interaction, runner), dict[Transition, int](), []
    for number, row in enumerate(rows):
        element, place = row.element, row.place or f"Row {number + 1}"
        if (first := first_rows.setdefault(element.transition(states), number)) != number:
            raise InputError(
                f"{place}: {row.name} is the same transition or moment as "
                f"{rows[first].place or rows[first].name}. Give it once, at the weighted mean."
            )
        if isinstance(element, LogFt):
            element = element.with_fermi(states, interaction, runner)
        try:
            amplitude = element.to_amplitude(row.value, states)
        except InputError as problem:
            raise InputError(f"{place}: {problem}") from None
        is_moment, operator = isinstance(element, Moment), element.operator
        is_signed = is_moment and row.sign_measured
        overall = 1 if operator.name == "GT" else operator.overall(operator.constants)
        root_of_strength = float(overall) / (element.initial.two_j + 1) ** 0.5
        measured.append(
            MeasuredAmplitude(
                row.name,
                operator.name,
                states[element.initial],
                states[element.final],
                amplitude if is_signed else abs(amplitude),
                row.error / element.slope(amplitude, states, {}),
                is_signed,
                element.slope(1, states, {}) if is_moment else root_of_strength,
            )
        )
    return measured


def _states(
    rows: Sequence[MeasuredStrength], interaction: Interaction, runner: Runner
) -> Mapping[Label, State]:
    labels = [label for row in rows for label in row.element.labels]
    return resolve(labels, interaction, {}, runner).states

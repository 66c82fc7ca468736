"""Gamma decay by M1, E2, E1, M2 and E3: mean lives, widths, branching fractions and mixing ratios.

With k = E_γ/ħc, the width of one multipole L is

    Γ = 8π (L + 1) / (L [(2L + 1)!!]²) k^(2L+1) B(L),

and the mixing ratio with the sign of Krane and Steffen (Phys. Rev. C 2, 724), as in ENSDF, is

    δ = (√3/10) k ⟨f‖O(E2)‖i⟩ / ⟨f‖O(M1)‖i⟩, so that δ² = Γ(E2)/Γ(M1).

In general δ² = Γ(L + 1)/Γ(L), and δ has the sign of the ratio of the reduced elements if L + 1 is
electric, and the opposite one if it is magnetic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot, pi, prod, sqrt
from typing import Self

import numpy as np
from scipy.constants import alpha, physical_constants

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities import operators
from bayes_sd.quantities.analogues import Spacing, spacing
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.kinds import Energy, Observable, Strength
from bayes_sd.quantities.labels import Ground, Label, Spins, StateLabel, levels_below
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import Form, parse_state, parse_transition
from bayes_sd.quantities.units import DIMENSIONLESS
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import State, format_spin
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.targets import isospin_allows

OTHER_PARITY = "other parity"
"""In `Tables.shipped`: by nucleus and 2J, the lowest measured level that the space lacks."""

_HBAR = physical_constants["reduced Planck constant in eV s"][0] * 1e12  # eV ps
_HBAR_C = physical_constants["reduced Planck constant times c in MeV fm"][0]
_MAGNETON = _HBAR_C / (2 * physical_constants["proton mass energy equivalent in MeV"][0])  # e fm
_E_SQUARED = alpha * _HBAR_C * 1e6  # eV fm
_ELECTRON = physical_constants["electron mass energy equivalent in MeV"][0]
_NOTABLE_CONVERSION = 0.05
"""Conversion electrons for each gamma ray, from which their lack gets a remark."""
_SEARCHED, _MAY_FALL_BELOW = 0.75, 0.3
"""A state so many MeV above the initial one in the model may lie below it in a table of measured
levels, or else in some draws."""


@dataclass(frozen=True, eq=False)
class MeasuredGap(Composite):
    """A measured transition energy, which varies by its error and any Coulomb shift's."""

    states: tuple[State, State]
    known: Spacing

    @property
    def error(self) -> float:
        return hypot(self.known.gap.error, self.known.coulomb_error)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return np.full(len(solution), self.known.gap.value) + solution.errors.get(self, 0.0)

    @classmethod
    def draw_errors(
        cls, asked: Sequence[Self], count: int, rng: np.random.Generator
    ) -> Mapping[Self, Floats]:
        noise = {each.states: rng.standard_normal(count) for each in asked}
        return {each: each.error * noise[each.states] for each in asked}


@dataclass(frozen=True, eq=False)
class Branch:
    """The decay to one state. `multipoles` are those that the states and the space allow, by L."""

    final: State
    energy: Energy | MeasuredGap
    multipoles: Sequence[Strength]

    @property
    def source(self) -> str:
        """Of its energy."""
        if isinstance(self.energy, Energy):
            return "calculated"
        return "analogue" if self.energy.known.coulomb_error else "measured"

    def wave_number(self, solution: Solution) -> Floats:
        """k in 1/fm. It is 0 in a draw that has the final state above the initial one."""
        return np.maximum(self.energy.values(solution, {}), 0) / _HBAR_C

    def width(self, solution: Solution, constants: ConstantValues) -> Floats:
        """In eV."""
        k = self.wave_number(solution)
        widths = [
            _width_per_strength(each.operator, k) * each.values(solution, constants)
            for each in self.multipoles
        ]
        return np.sum(widths, axis=0)

    def conversion_width(self, solution: Solution, constants: ConstantValues) -> float:
        """In eV, and only the order of magnitude, from the non-relativistic K-shell coefficients

        α(ML) = Z³ α⁴ (2 mc²/E)^(L + 3/2), and α(EL) = α(ML) (2 mc²/E) L/(L + 1).
        """
        if not (k := float(np.median(self.wave_number(solution)))):
            return 0.0
        ratio, width = 2 * _ELECTRON / (k * _HBAR_C), 0.0
        for each in self.multipoles:
            rank, is_electric = each.operator.rank, each.operator.name[0] == "E"
            coefficient = self.final.nucleus.protons**3 * alpha**4 * ratio ** (rank + 1.5)
            coefficient *= ratio * rank / (rank + 1) if is_electric else 1
            strength = np.median(each.values(solution, constants))
            width += float(coefficient * strength * _width_per_strength(each.operator, k))
        return width


@dataclass(frozen=True, eq=False)
class Width(Composite):
    """Γ_γ of the `initial` state in eV: to the `final` one, or without that to all.

    Attributes:
        branches: all that it needs, with the one to `final` first.
        omissions: remarks on the other ways in which the state can decay.
    """

    initial: StateLabel
    final: StateLabel | None = None
    branches: Sequence[Branch] = ()
    omissions: Sequence[str] = ()
    limits = (0.0, np.inf)

    @property
    def needs_all_branches(self) -> bool:
        return self.final is None

    @property
    def parts(self) -> list[Observable]:
        return [part for branch in self.branches for part in (branch.energy, *branch.multipoles)]

    @property
    def named(self) -> tuple[Label, ...]:
        return (self.initial,) if self.final is None else (self.initial, self.final)

    @property
    def labels(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(self.named + super().labels))

    def require_allowed(self, space: ValenceSpace) -> None:
        if self.final is None:
            return
        if self.final.nucleus != self.initial.nucleus:
            raise self._refused(f"a gamma ray leaves the nucleus {self.initial.nucleus} as it is")
        if not _multipoles(self.initial, self.final, space):
            ends = [end.in_space(space) for end in (self.initial, self.final)]
            spins = " with J = ".join(format_spin(end.two_j) for end in ends)
            if ends[0].parity == ends[1].parity:
                raise self._refused(f"neither M1 nor E2 connects J = {spins}")
            raise self._refused(f"in the {space.name} space, no E1, M2 or E3 connects J = {spins}")

    def completed(self, setting: Setting) -> Self:
        states = setting.states(self.named)
        initial, space = states[self.initial], setting.centre.space
        reach = 6 if space.has_two_parities else 4
        two_j = (j for j in range(initial.two_j - reach, initial.two_j + reach + 1, 2) if j >= 0)
        spins = Spins(None, tuple(two_j))
        gaps = levels_below(initial, spins, _SEARCHED, setting.centre, setting.runner)
        if self.final is not None:
            gaps.setdefault(states[self.final], -_SEARCHED)
        found = {state: spacing(setting.tables, initial, state) for state in gaps}
        # The model's energy has the calibrated Coulomb shift, which a mirror's would lack.
        may_borrow = initial.nucleus.protons <= initial.nucleus.neutrons
        measured = {s: f for s, f in found.items() if f and (may_borrow or not f.coulomb_error)}
        gaps |= {state: each.gap.value for state, each in measured.items()}
        margin = 0 if setting.axes is None else _MAY_FALL_BELOW
        branches = [
            branch
            for state, gap in gaps.items()
            if gap > (0 if state in measured else -margin)
            and isospin_allows(initial, state)
            and (branch := self._branch(initial, state, measured.get(state), space)).multipoles
        ]
        if self.final is not None:
            final = states[self.final]
            if not isospin_allows(initial, final):
                raise self._refused(f"T changes by at most 1, and these are {initial} and {final}")
            if gaps[final] <= 0:
                where = "as measured" if final in measured else "in the model"
                raise self._refused(f"{where}, {self.final} does not lie below {self.initial}")
            branches = [b for b in branches if b.final == final or self.needs_all_branches]
            branches.sort(key=lambda branch: branch.final != final)
        if not any(gaps[branch.final] > 0 for branch in branches):
            raise self._refused(
                f"{self.initial} has no lower state that {multipoles_in(space)} can reach. It is "
                "the ground state, or it decays in another way, such as M3, E0 or beta decay"
            )
        omissions = _omissions(initial, gaps, setting) if self.needs_all_branches else []
        return replace(self, branches=branches, omissions=omissions)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return np.sum(self._widths(solution, constants), axis=0)

    def remarks(self, solution: Solution, constants: ConstantValues) -> list[str]:
        widths = np.median(self._widths(solution, constants), axis=1)
        sources, total = np.array([branch.source for branch in self.branches]), widths.sum() or 1
        shares = {
            s: round(100 * widths[sources == s].sum() / total) for s in ("calculated", "analogue")
        }
        unmeasured = [
            f"{source} Eγ" + f" in {share}% of the decays" * (share < 100)
            for source, share in shares.items()
            if share
        ]
        electrons = sum(branch.conversion_width(solution, constants) for branch in self.branches)
        converts = self.needs_all_branches and electrons > _NOTABLE_CONVERSION * total
        lacks = ["lacks internal conversion"] * bool(converts)
        return [*(unmeasured or ["measured Eγ"]), *self.omissions, *lacks]

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        energies = (
            f"{np.median(b.energy.values(solution, {})):.3f} to {b.final.label} ({b.source})"
            for b in self.branches
        )
        return [
            f"Transition energies from {self.initial}, in MeV: {', '.join(energies)}.",
            f"Only {multipoles_in(solution.space)} gamma rays in the valence space are counted.",
        ]

    def _widths(self, solution: Solution, constants: ConstantValues) -> Floats:
        """Shape (branches, draws)."""
        return np.array([branch.width(solution, constants) for branch in self.branches])

    def _total(self, solution: Solution, constants: ConstantValues) -> Floats:
        """The whole width, to divide by."""
        total = Width.values(self, solution, constants)
        if not total.all():
            where = f" in {np.mean(total == 0):.1%} of the draws" * (len(total) > 1)
            raise self._refused(
                f"the state has no {multipoles_in(solution.space)} decay{where}. Ask for its "
                f"width, Gamma({self.initial.nucleus}, {self.initial.text}), which can be zero"
            )
        return total

    def _branch(
        self, initial: State, state: State, measured: Spacing | None, space: ValenceSpace
    ) -> Branch:
        final = StateLabel.from_state(state)
        energy = (
            MeasuredGap(self.name, "MeV", (initial, state), measured)
            if measured
            else Energy(self.name, self.initial, final)
        )
        strengths = [
            Strength(self.name, "", operator, self.initial, final)
            for operator in _multipoles(self.initial, final, space)
        ]
        return Branch(state, energy, strengths)

    def _refused(self, reason: str) -> InputError:
        return InputError(f"{self.name} has no value: {reason}.")


class MeanLife(Width):
    """τ = ħ/Γ_γ, in ps."""

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return _HBAR / self._total(solution, constants)


class BranchingFraction(Width):
    """The share of Γ_γ that goes to the `final` state."""

    limits = (0.0, 1.0)

    @property
    def needs_all_branches(self) -> bool:
        return True

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return self.branches[0].width(solution, constants) / self._total(solution, constants)


class MixingRatio(Width):
    """δ(E2/M1), δ(M2/E1) or δ(E3/M2). The wave functions' arbitrary signs cancel in it."""

    limits = (-np.inf, np.inf)

    def require_allowed(self, space: ValenceSpace) -> None:
        super().require_allowed(space)
        if self.final is None:
            return
        lowest, *others = _multipoles(self.initial, self.final, space)
        if lowest.rank > max(abs(self.initial.two_j - self.final.two_j) // 2, 1):
            raise self._refused(f"its lowest multipole vanishes in the {space.name} space")
        if not others or others[0].rank != lowest.rank + 1:
            raise self._refused(f"these spins allow only {lowest.name}, so nothing mixes")

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        (branch,) = self.branches
        low, high = (each.operator for each in branch.multipoles[:2])
        first, second = (e.reduced_element(solution, constants) for e in branch.multipoles[:2])
        if not first.any():
            raise self._refused(
                f"its {low.name} strength is zero, so it is a pure {high.name} transition"
            )
        factor = sqrt(_width_per_strength(high, 1.0) / _width_per_strength(low, 1.0))
        sign = 1 if high.name[0] == "E" else -1
        return sign * factor * branch.wave_number(solution) * second / first


def multipoles_in(space: ValenceSpace) -> str:
    """Those that can carry a decay there, in words."""
    return "M1, E2, E1, M2 or E3" if space.has_two_parities else "E2 or M1"


def _width_per_strength(operator: operators.Operator, k: float | Floats) -> float | Floats:
    """Γ/B, with Γ in eV."""
    rank, unit = operator.rank, _MAGNETON**2 if operator.name[0] == "M" else 1.0
    geometry = 8 * pi * (rank + 1) / (rank * prod(range(1, 2 * rank + 2, 2)) ** 2)
    return geometry * _E_SQUARED * unit * k ** (2 * rank + 1)


def _multipoles(
    initial: StateLabel, final: StateLabel, space: ValenceSpace
) -> list[operators.Operator]:
    change = initial.in_space(space).parity * final.in_space(space).parity
    return [
        each
        for each in (operators.multipole(name, initial.nucleus) for name in operators.MULTIPOLES)
        if triangle(initial.two_j, 2 * each.rank, final.two_j) and change in each.parities(space)
    ]


def _omissions(initial: State, gaps: Mapping[State, float], setting: Setting) -> list[str]:
    """The open particle channels, and the open E1 and E0 branches."""
    nucleus, height = initial.nucleus, _excitation_energy(initial, setting)
    unbound = setting.tables.unbound(nucleus, height)
    remarks = [f"{unbound}; counts gamma decay only"] if unbound else []
    known = setting.tables.shipped.get(OTHER_PARITY, {})
    space, lower_states = setting.centre.space, [s for s, gap in gaps.items() if gap > 0]
    if space.has_two_parities:
        dipoles = [
            s
            for s in lower_states
            if s.parity != initial.parity and triangle(initial.two_j, 2, s.two_j)
        ]
        if dipoles and not operators.multipole("E1", nucleus).parities(space):
            remarks.append(f"lacks the open E1 branch to {dipoles[0].label}, as E1 vanishes here")
    elif not (levels := known.get(nucleus.mirror, {}) | known.get(nucleus, {})):
        remarks.append("no levels of the other parity are tabulated, so E1 may be open")
    elif lower := [
        (e, j) for j, e in levels.items() if e < height and triangle(initial.two_j, 2, j)
    ]:
        energy, two_j = min(lower)
        sign = "-" if initial.parity > 0 else "+"
        remarks.append(
            f"lacks the open E1 branch to {format_spin(two_j)}{sign} at {energy:.2f} MeV"
        )
    if initial.two_j == 0 and any(
        s.two_j == 0 and s.parity == initial.parity for s in lower_states
    ):
        remarks.append("lacks the open E0 branch")
    return remarks


def _excitation_energy(state: State, setting: Setting) -> float:
    """From a table, or else the model's at the centre."""
    ground = setting.ground_states.get(state.nucleus)
    if ground and (known := spacing(setting.tables, state, ground)):
        return known.gap.value
    (ground,) = setting.states([Ground(state.nucleus)]).values()
    centre = setting.centre
    exact = ExactEnergies(centre, [state, ground], setting.runner, "Finding excitation energies")
    return float(np.subtract(*exact.energies(centre.values[None])[0]))


def _width(name: str, arguments: str) -> Width:
    if "->" in arguments:
        return Width(name, "eV", *parse_transition(arguments))
    return Width(name, "eV", parse_state(arguments))


FORMS = {
    "tau": Form("22Ne, 2_1", lambda name, text: MeanLife(name, "ps", parse_state(text))),
    "Gamma": Form("22Ne, 2_2", _width),
    "branch": Form(
        "22Ne, 2_2 -> 0_1",
        lambda name, text: BranchingFraction(name, DIMENSIONLESS, *parse_transition(text)),
    ),
    "delta": Form(
        "22Ne, 2_2 -> 2_1",
        lambda name, text: MixingRatio(name, DIMENSIONLESS, *parse_transition(text)),
    ),
}

"""Gamma decay by E2 and M1: mean lives, widths, branching fractions and mixing ratios.

With k = E_γ/ħc, the width of one multipole L is

    Γ = 8π (L + 1) / (L [(2L + 1)!!]²) k^(2L+1) B(L),

and the mixing ratio with the sign of Krane and Steffen (Phys. Rev. C 2, 724), as in ENSDF, is

    δ = (√3/10) k ⟨f‖O(E2)‖i⟩ / ⟨f‖O(M1)‖i⟩, so that δ² = Γ(E2)/Γ(M1).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot, pi, sqrt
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
from bayes_sd.quantities.labels import Ground, Label, StateLabel, levels_below
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import Form, parse_state, parse_transition
from bayes_sd.quantities.units import DIMENSIONLESS
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.counting import allowed_spins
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
_WIDTH = {1: 16 * pi / 9 * _E_SQUARED * _MAGNETON**2, 2: 4 * pi / 75 * _E_SQUARED}
"""Γ in eV over k^(2L+1) B, by L."""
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
    """The decay to one state. `multipoles` are M1 and then E2, as far as the spins allow them."""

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
        k, widths = self.wave_number(solution), []
        for strength in self.multipoles:
            rank = strength.operator.rank
            widths.append(_WIDTH[rank] * k ** (2 * rank + 1) * strength.values(solution, constants))
        return np.sum(widths, axis=0)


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
        if not _multipoles(self.initial, self.final):
            spins = " with J = ".join(format_spin(end.two_j) for end in (self.initial, self.final))
            raise self._refused(f"neither M1 nor E2 connects J = {spins}")

    def completed(self, setting: Setting) -> Self:
        states = setting.states(self.named)
        initial, space = states[self.initial], setting.centre.space
        spins = [
            j
            for j in allowed_spins(space, initial.nucleus, initial.parity)
            if abs(j - initial.two_j) <= 4
        ]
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
            and (branch := self._branch(initial, state, measured.get(state))).multipoles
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
                f"{self.initial} has no lower state that E2 or M1 can reach. It is the ground "
                "state, or it decays in another way, such as M3, E0 or beta decay"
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
        return [*(unmeasured or ["measured Eγ"]), *self.omissions]

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        energies = (
            f"{np.median(b.energy.values(solution, {})):.3f} to {b.final.label} ({b.source})"
            for b in self.branches
        )
        return [
            f"Transition energies from {self.initial}, in MeV: {', '.join(energies)}.",
            "Only E2 and M1 gamma rays within the valence space are counted.",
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
                f"the state has no E2 or M1 decay{where}. Ask for its width, "
                f"Gamma({self.initial.nucleus}, {self.initial.text}), which can be zero"
            )
        return total

    def _branch(self, initial: State, state: State, measured: Spacing | None) -> Branch:
        final = StateLabel.from_state(state)
        energy = (
            MeasuredGap(self.name, "MeV", (initial, state), measured)
            if measured
            else Energy(self.name, self.initial, final)
        )
        strengths = [
            Strength(self.name, "", operator, self.initial, final)
            for operator in _multipoles(self.initial, final)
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
    """δ(E2/M1). The arbitrary signs of the two wave functions cancel in it."""

    limits = (-np.inf, np.inf)

    def require_allowed(self, space: ValenceSpace) -> None:
        super().require_allowed(space)
        if self.final and len(allowed := _multipoles(self.initial, self.final)) == 1:
            raise self._refused(f"these spins allow only {allowed[0].name}, so nothing mixes")

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        (branch,) = self.branches
        m1, e2 = (each.reduced_element(solution, constants) for each in branch.multipoles)
        if not m1.any():
            raise self._refused("its M1 strength is zero, so it is a pure E2 transition")
        return sqrt(3) / 10 * branch.wave_number(solution) * e2 / (_MAGNETON * m1)


def _multipoles(initial: StateLabel, final: StateLabel) -> list[operators.Operator]:
    both = operators.magnetic_dipole(), operators.electric_quadrupole(initial.nucleus.mass)
    return [each for each in both if triangle(initial.two_j, 2 * each.rank, final.two_j)]


def _omissions(initial: State, gaps: Mapping[State, float], setting: Setting) -> list[str]:
    """The open particle channels, and the open E1 and E0 branches."""
    nucleus, height = initial.nucleus, _excitation_energy(initial, setting)
    unbound = setting.tables.unbound(nucleus, height)
    remarks = [f"{unbound}; counts gamma decay only"] if unbound else []
    known = setting.tables.shipped.get(OTHER_PARITY, {})
    if not (levels := known.get(nucleus.mirror, {}) | known.get(nucleus, {})):
        remarks.append("no levels of the other parity are tabulated, so E1 may be open")
    elif lower := [
        (e, j) for j, e in levels.items() if e < height and triangle(initial.two_j, 2, j)
    ]:
        energy, two_j = min(lower)
        sign = "-" if initial.parity > 0 else "+"
        remarks.append(
            f"lacks the open E1 branch to {format_spin(two_j)}{sign} at {energy:.2f} MeV"
        )
    if initial.two_j == 0 and any(s.two_j == 0 and gap > 0 for s, gap in gaps.items()):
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

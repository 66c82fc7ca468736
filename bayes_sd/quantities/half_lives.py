"""The beta half-life, over all allowed Fermi and Gamow-Teller branches.

An error on each of many amplitudes would add strength, so the theory error is that of the summed
rate R = 1/t½. It is added to √R, which for a single branch is its amplitude:

    √R = |√R(λ) + √R(centre) s t_ν / 2|,    s² = Σ_k (scale_k × exposure_k)².

So s is the relative error of t½ while it is small. Measured half-lives determine the scales.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.quantities.beta_branches import (
    OPERATOR,
    Branches,
    Rates,
    find_branches,
    has_allowed_branch,
    rates_of,
    tabulated_excitations,
)
from bayes_sd.quantities.beta_window import competing_emission, daughters, measured_q
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.coulomb import gives_masses
from bayes_sd.quantities.kinds import Observable
from bayes_sd.quantities.labels import Ground, Label, Spins, StateLabel, lowest_of
from bayes_sd.quantities.mass_differences import MassDifference, towards_stability
from bayes_sd.quantities.operators import Operator
from bayes_sd.quantities.phase_space import phase_space
from bayes_sd.quantities.setting import Measured, Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.quantities.syntax import Form, parse_state
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_spin
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.transitions.exact import solve_exactly
from bayes_sd.shellmodel.transitions.targets import isobar_groups
from bayes_sd.tasks import fingerprint

KIND = "halflife"
_STEP = 0.01  # MeV
_BRANCHES_NAMED = 3
_FORBIDDEN_FT, _COMPETES = 10**6.0, 0.05
"""In s, the ft of a fast first-forbidden decay, and the share of the rate that earns a remark."""
_TOLERATED = {"share": 0.04, "amplitude": 0.007}
"""In the emulator's worst draw: about a third of the theory error's scales."""


class Known(NamedTuple):
    """Measured ground states' 2J and half-lives in s, and what draws the theory error s t_ν
    from the exposures, a count and a generator."""

    half_lives: Mapping[Nucleus, tuple[int, Measured]]
    draw_error: Callable[[Mapping[str, float], int, np.random.Generator], Floats]


class Window(NamedTuple):
    """The ground states of the parent and a daughter, and Q between them: measured, or ours."""

    grounds: tuple[State, State]
    q: Measured | MassDifference


@dataclass(frozen=True)
class Branch:
    """One branch of a beta decay.

    Attributes:
        daughter, two_j: where it ends.
        state: None for a line of the strength function, which sums the states near its energy.
        excitation: in the daughter, in MeV. `is_measured` says whether it is a measured one.
        coulomb_error: in MeV, where the energy is that of a mirror or an analogue, shifted.
        fermi, gamow_teller: B(F), and B(GT) with quenching but without g_A.
        share: of all decays.
    """

    daughter: Nucleus
    two_j: int
    state: State | None
    excitation: float
    is_measured: bool
    fermi: float
    gamow_teller: float
    share: float
    coulomb_error: float = 0.0

    @property
    def source(self) -> str:
        """Where the `excitation` comes from."""
        if self.state and self.coulomb_error:
            kind = "mirror" if self.state.two_t == self.daughter.lowest_two_t else "analogue"
            return f"{kind}, ±{self.coulomb_error:.2f}"
        return "measurement" if self.is_measured else "model"

    @property
    def final(self) -> str:
        return str(self.state or f"{self.daughter} J={format_spin(self.two_j)}")


@dataclass(frozen=True, eq=False)
class NamedHalfLife(Composite):
    """As the user wrote it. A request turns it into a `HalfLife`."""

    parent: Label
    limits = (0.0, np.inf)

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.parent, *super().labels

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        raise InputError(f"{self.name} needs masses and levels. Use `evaluate` or `predict`.")

    def completed(self, setting: Setting) -> "HalfLife":
        try:
            found = _half_life(self, setting)
            found.values(found.at_centre, setting.constants.values)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return found


@dataclass(frozen=True, eq=False)
class HalfLife(NamedHalfLife):
    """Of `state`, by decay through each of the `windows`."""

    setting: Setting
    state: State
    windows: Sequence[Window]
    emissions: Sequence[str]
    _found: dict[str, list[Branches]] = field(default_factory=dict, init=False, repr=False)

    @property
    def parts(self) -> Sequence[Observable]:
        return [window.q for window in self.windows if isinstance(window.q, MassDifference)]

    @property
    def operators(self) -> Sequence[Operator]:
        return [OPERATOR]

    def tolerance(self, value: float) -> float:
        relative = np.linalg.norm([size * self.exposures[k] for k, size in _TOLERATED.items()])
        return float(relative * (value * self.central_rate) ** 0.5)

    def rates(self, solution: Solution, constants: ConstantValues) -> list[Rates]:
        """For each window, every branch in every draw, before the theory error of their sum."""
        _, of_q, of_levels = solution.errors.get(self, np.zeros((3, len(solution))))
        return [
            rates_of(
                branches.shifted(of_levels),
                q.value + q.error * of_q if isinstance(q, Measured) else q.values(solution, {}),
                constants,
            )
            for (_, q), branches in zip(self.windows, self._branches(solution), strict=True)
        ]

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        total = _total(self.rates(solution, constants))
        if not total.all():
            where = f" in {np.sum(total == 0)} of {len(total)} draws" * (len(total) > 1)
            raise InputError(_only_forbidden(self.state, where))
        return (
            1 / (np.sqrt(total) + (solution.errors[self][0] if self in solution.errors else 0)) ** 2
        )

    @property
    def central_rate(self) -> float:
        """1/t½ at the centre, in 1/s."""
        return float(_total(self._central_rates)[0])

    def main_branches(self, least_share: float = 0.01) -> list[Branch]:
        """At the centre, the strongest first."""
        found, total = [], self.central_rate
        for rates in self._central_rates:
            own, shares = rates.branches, rates.partial[0] / total
            columns = (
                own.excitations[0],
                own.is_tabulated & (own.coulomb_errors == 0),
                own.fermi[0],
                rates.gamow_teller[0],
                shares,
                own.coulomb_errors,
            )
            rows = zip(own.finals, zip(*(c.tolist() for c in columns), strict=True), strict=True)
            found += [Branch(*final, *row) for final, row in rows]
        return sorted((b for b in found if b.share > least_share), key=lambda b: -b.share)

    @cached_property
    def exposures(self) -> dict[str, float]:
        """How far ln t½ moves, at the centre, for a unit error of each kind.

        floor: of the whole rate.
        share: of all the Gamow-Teller strength, relative to itself.
        amplitude: of each ⟨f‖O‖i⟩, independently. Large if a few weak branches carry the rate.
        energy: in MeV, of all the excitation energies that no table gives.
        """
        share = variance = slope = 0.0
        for rates in self._central_rates:
            own, weights = rates.branches, rates.per_strength * rates.g_a**2
            share += np.sum(weights * rates.gamow_teller)
            variance += np.sum(4 * weights**2 * rates.gamow_teller) / (self.state.two_j + 1)
            moved = rates_of(own, rates.q + _STEP, self.setting.constants.values)
            slope += np.sum((moved.partial - rates.partial)[:, ~own.is_tabulated]) / _STEP
        total = self.central_rate
        sizes = {"floor": total, "share": share, "amplitude": variance**0.5, "energy": slope}
        return {name: float(size / total) for name, size in sizes.items()}

    @classmethod
    def draw_errors(
        cls, asked: Sequence[Self], count: int, rng: np.random.Generator
    ) -> Mapping[Self, Floats]:
        """Shape (3, count): that of √R and, in σ, those of a measured Q and of borrowed levels."""
        drawn: dict[State, Floats] = {}
        for each in asked:
            if each.state not in drawn and (known := each.setting.tables.shipped.get(KIND)):
                of_sum = known.draw_error(each.exposures, count, rng) * each.central_rate**0.5 / 2
                drawn[each.state] = np.array([of_sum, *rng.standard_normal((2, count))])
        return {each: drawn[each.state] for each in asked if each.state in drawn}

    def measured(self) -> Measured | None:
        listed = _listed(self.setting, self.state.nucleus)
        return listed[1] if listed and self._is_ground else None

    def remarks(self, solution: Solution, constants: ConstantValues) -> list[str]:
        nucleus, setting = self.state.nucleus, self.setting
        is_known = nucleus in setting.ground_states or _listed(setting, nucleus)
        is_guessed = isinstance(self.parent, Ground) and not is_known
        return [
            *[f"of the model's lowest state, {self.state.label}"] * is_guessed,
            *self.emissions,
            *["beta decay alone, without gamma decay"] * (not self._is_ground),
            *["Q is predicted"] * bool(self.parts),
            *self._forbidden,
            *["sd-shell theory error"] * (self in solution.errors and solution.space.whole != SD),
        ]

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        notes = []
        for window, rates in zip(self.windows, self.rates(solution, constants), strict=True):
            daughter = window.grounds[1].nucleus
            mode = "β⁻" if daughter.protons > self.state.nucleus.protons else "EC/β⁺"
            source = "measured" if isinstance(window.q, Measured) else "predicted"
            q = np.median(rates.q)
            notes.append(f"{mode} decay to {daughter}, with the {source} Q of {q:.3f} MeV.")
        main = (
            f"{b.share:.0%} to {b.final} at {b.excitation:.2f} MeV" for b in self.main_branches()
        )
        measured = sum(branch.share for branch in self.main_branches(0) if branch.is_measured)
        borrowed = sum(branch.share for branch in self.main_branches(0) if branch.coulomb_error)
        mirrored = f"{borrowed:.0%} the shifted ones of mirror or analogue levels, " * (
            borrowed > 0
        )
        notes += [
            f"Main branches: {', '.join(list(main)[:_BRANCHES_NAMED])}.",
            f"{measured:.0%} of the rate has measured level energies, {mirrored}and the rest the "
            "model's. Forbidden branches are left out.",
        ]
        return notes

    @cached_property
    def at_centre(self) -> Solution:
        centre, states = self.setting.centre, self.setting.states(self.labels)
        points = dict.fromkeys(isobar_groups(states.values(), []), centre.values[None])
        solved = solve_exactly(centre, points, self.setting.runner, "Solving exactly")
        exact_rows = dict.fromkeys(points, [0] * (self.setting.axes is None))
        return Solution(centre.space, states, solved, centre.values[None], exact_rows=exact_rows)

    @cached_property
    def _central_rates(self) -> list[Rates]:
        return self.rates(self.at_centre, self.setting.constants.values)

    @cached_property
    def _forbidden(self) -> list[str]:
        """Remarks on the space's first-forbidden branches, if they may be fast enough."""
        centre, parent, remarks = self.setting.centre, self.state, []
        if not centre.space.has_two_parities:
            return []
        spins = Spins(-parent.parity, tuple(range(parent.two_j - 4, parent.two_j + 5, 2)))
        for window, rates in zip(self.windows, self._central_rates, strict=True):
            ground, own, runner = window.grounds[1], rates.branches, self.setting.runner
            (found,) = lowest_of({ground.nucleus: 1}, spins, centre, runner).values()
            zero = ExactEnergies(centre, [ground], runner).energies(centre.values[None]).item()
            q = rates.q[0] + own.released[0, 0] + own.excitations[0, 0]
            for final, energy in found.items():
                f = phase_space(parent.nucleus, final.nucleus, np.array([q - energy + zero]))
                if f.item() / _FORBIDDEN_FT > _COMPETES * self.central_rate:
                    remarks.append(f"lacks forbidden branches, as to {final}, which may compete")
        return remarks

    @property
    def _is_ground(self) -> bool:
        return self.state == self.windows[0].grounds[0]

    def _branches(self, solution: Solution) -> list[Branches]:
        rows = list(solution.exact_rows.get(solution.group(self.parent), ()))
        key = fingerprint(solution.points, rows)
        if key not in self._found:
            self._found[key] = [self._through(w, solution.points, rows) for w in self.windows]
        return self._found[key]

    def _through(self, window: Window, points: Floats, rows: list[int]) -> Branches:
        """Solved afresh in the `rows` that are to be exact, and otherwise from the centre."""
        find = partial(find_branches, self.setting, self.state, window.grounds)
        if len(rows) in (0, len(points)):
            return find(points, exact=bool(rows))
        return find(points, exact=False).with_rows(rows, find(points[rows], exact=True))


def _half_life(named: NamedHalfLife, setting: Setting) -> HalfLife:
    nucleus, tables, space = named.parent.nucleus, setting.tables, setting.centre.space
    competing_emission(tables, nucleus, 0)  # An unbound nucleus is refused before any solve.
    lowest = _ground_label(setting, nucleus)
    parent = lowest if isinstance(named.parent, Ground) else named.parent
    states = setting.states([parent, lowest])
    state, ground = states[parent], states[lowest]
    if listed := tabulated_excitations(setting, [state], ground).get(state):
        excitation = listed.value
    else:
        exact = ExactEnergies(setting.centre, [ground, state], setting.runner)
        excitation = np.diff(exact.energies(setting.centre.values[None])).item()
    windows = []
    for daughter in daughters(tables, nucleus, excitation):
        if daughter not in space:
            raise InputError(
                f"{nucleus} decays to {daughter}, which is outside the {space.name} space."
            )
        if has_allowed_branch(space, state, daughter):
            label = _ground_label(setting, daughter)
            grounds = ground, setting.states([label])[label]
            windows.append(Window(grounds, _q_value(setting, nucleus, daughter)))
    if not windows:
        raise InputError(_only_forbidden(state))
    emissions = competing_emission(tables, nucleus, excitation)
    return HalfLife(named.name, named.unit, parent, setting, state, windows, emissions)


def _q_value(setting: Setting, parent: Nucleus, daughter: Nucleus) -> Measured | MassDifference:
    if q := measured_q(setting.tables, parent, daughter):
        return q
    if not gives_masses(setting.centre) or daughter != towards_stability(parent):
        raise InputError(
            f"The masses of {parent} and {daughter} are not both in the table of measured ones. Q "
            "can be predicted only towards stability, and only in the sd or pf shell, or with an "
            "interaction that has the Coulomb force. Ask for single branches with logft."
        )
    return MassDifference(f"Qbeta({parent})", "MeV", parent, daughter).completed(setting)


def _listed(setting: Setting, nucleus: Nucleus) -> tuple[int, Measured] | None:
    known = setting.tables.shipped.get(KIND)
    return known.half_lives.get(nucleus) if known else None


def _ground_label(setting: Setting, nucleus: Nucleus) -> Label:
    """A spin that is listed with a half-life overrules the model's order of close levels."""
    ground, listed = Ground(nucleus), _listed(setting, nucleus)
    if not listed or setting.states([ground])[ground].two_j == listed[0]:
        return ground
    space = setting.centre.space
    parity = space.normal_parity(nucleus)
    if not count_states(space, nucleus, listed[0], parity):
        return ground
    label = StateLabel(nucleus, listed[0], 1, parity=parity if space.has_two_parities else None)
    state = setting.states([label])[label]
    # As a measured ground state, it is accepted only if the model has it near its own.
    accepted = replace(setting, ground_states={nucleus: state}).states([ground])[ground]
    return label if accepted == state else ground


def _total(rates: Sequence[Rates]) -> Floats:
    return np.sum([each.partial.sum(axis=1) for each in rates], axis=0)


def _only_forbidden(state: State, where: str = "") -> str:
    return (
        f"{state} has no allowed branch within its Q value{where}. Only forbidden decays are left, "
        "and those are not computed."
    )


def _build(name: str, arguments: str) -> NamedHalfLife:
    is_state = "," in arguments
    parent = parse_state(arguments) if is_state else Ground(Nucleus.from_name(arguments))
    return NamedHalfLife(name, "s", parent)


FORMS = {KIND: Form("24O", _build)}

"""All the allowed branches from one state to one daughter, in each draw of the interaction:

    1/t½ = Σ_f f(Q + E_i − E_f) (B_F + B_GT) / 6144 s.

E_i and E_f are excitation energies. They are the measured ones where a table has them, since f
goes as the fifth power of the energy that is left. In a proton-rich nucleus, one that is taken from
the mirror, an analogue or the model is given the calibrated Coulomb shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.quantities.analogues import spacing
from bayes_sd.quantities.constants import FREE_G_A, QUENCHING, ConstantValues
from bayes_sd.quantities.kinds import FT_CONSTANT
from bayes_sd.quantities.operators import gamow_teller
from bayes_sd.quantities.phase_space import phase_space
from bayes_sd.quantities.setting import Measured, Setting
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.exchange import fermi_operator, fermi_strength
from bayes_sd.shellmodel.transitions.strength_function import Lines, StrengthFunction, final_spins

OPERATOR = gamow_teller(FREE_G_A, QUENCHING)
MIRROR_SHIFTS = "mirror shifts"
"""The key in `Tables.shipped` of what gives them, from a setting, states and their ground."""
_BY_DRAW = ("excitations", "released", "elements", "fermi")


class Final(NamedTuple):
    """Where a branch ends. Without a `state`, it is a line of the strength function: the summed
    strength of the states of this J near its energy."""

    nucleus: Nucleus
    two_j: int
    state: State | None


@dataclass(frozen=True, eq=False)
class Branches:
    """Open and closed alike. Arrays have shape (draws, branches), unless it says otherwise.

    Attributes:
        excitations: E_f, in MeV.
        released: E_i − E_f, which Q is added to.
        is_tabulated: whether a table gives both of those energies, shape (branches,).
        coulomb_errors: of `released`, where a table lends an energy, shape (branches,).
        elements: ⟨f‖o‖i⟩ for each part of the `OPERATOR`, shape (parts, draws, branches).
        fermi: B_F.
    """

    parent: State
    finals: Sequence[Final]
    excitations: Floats
    released: Floats
    is_tabulated: Booleans
    coulomb_errors: Floats
    elements: Floats
    fermi: Floats

    def with_rows(self, rows: Sequence[int], other: "Branches") -> "Branches":
        """A copy in which `other` stands for these draws."""
        arrays = {k: getattr(self, k).copy() for k in _BY_DRAW}
        for name, array in arrays.items():
            array[..., rows, :] = getattr(other, name)
        return replace(self, **arrays)

    def shifted(self, sigmas: Floats) -> "Branches":
        """By so many `coulomb_errors` in each draw, all one way, as mirror levels mostly move."""
        return replace(self, released=self.released + np.outer(sigmas, self.coulomb_errors))


class Rates(NamedTuple):
    """Of each branch in each draw. `per_strength` is f / 6144 s, and `q` has shape (draws,).

    `gamow_teller` is B(GT) with the operator's constants but without g_A, as `BGT` gives it.
    """

    branches: Branches
    q: Floats
    per_strength: Floats
    gamow_teller: Floats
    g_a: Floats

    @property
    def partial(self) -> Floats:
        """The inverse of each partial half-life, in 1/s."""
        return self.per_strength * (self.branches.fermi + self.g_a**2 * self.gamow_teller)


def rates_of(branches: Branches, q: Floats, constants: ConstantValues) -> Rates:
    """`q` is in MeV, with shape (draws,)."""
    known = {**OPERATOR.constants, **constants}
    g_a, *weights = (np.reshape(known[name], (-1, 1)) for name in OPERATOR.constants)
    amplitudes = sum(w * part for w, part in zip(weights, branches.elements, strict=True))
    energies = q[:, None] + branches.released
    f = phase_space(branches.parent.nucleus, branches.finals[0].nucleus, energies)
    strengths = np.square(amplitudes) / (branches.parent.two_j + 1)
    return Rates(branches, q, f / FT_CONSTANT, strengths, g_a)


def tabulated_excitations(
    setting: Setting, states: Sequence[State], ground: State
) -> dict[State, Measured]:
    """Those that a table gives, in MeV. The error is 0 unless a proton-rich nucleus borrows one."""
    known = {s: f for s in states if s != ground and (f := spacing(setting.tables, s, ground))}
    found = {state: Measured(each.gap.value, 0.0) for state, each in known.items()}
    if ground.nucleus.protons > ground.nucleus.neutrons:
        borrowed = [state for state, each in known.items() if each.coulomb_error]
        shifts = _coulomb_shifts(setting, borrowed, ground)
        for state in borrowed:
            shift = shifts.get(state, Measured(0.0, known[state].coulomb_error))
            found[state] = Measured(found[state].value + shift.value, shift.error)
    return found | {ground: Measured(0.0, 0.0)}


def _coulomb_shifts(
    setting: Setting, states: Sequence[State], ground: State
) -> dict[State, Measured]:
    """Only proton-rich sd nuclei have them, and only if the interaction conserves isospin."""
    find, nucleus = setting.tables.shipped.get(MIRROR_SHIFTS), ground.nucleus
    if not (find and states and ground.two_t is not None and nucleus.protons > nucleus.neutrons):
        return {}
    return dict(zip(states, find(setting, states, ground), strict=True))


def has_allowed_branch(space: ValenceSpace, parent: State, daughter: Nucleus) -> bool:
    """By Gamow-Teller or Fermi decay, at any energy."""
    ranks = (0, 1) if parent.two_t is None else (1,)
    has_spins = any(final_spins(space, parent, daughter, rank) for rank in ranks)
    return has_spins or has_analogue(parent, daughter)


def has_analogue(parent: State, daughter: Nucleus) -> bool:
    return parent.two_t is not None and parent.two_t >= daughter.lowest_two_t


def find_branches(
    setting: Setting, parent: State, grounds: tuple[State, State], points: Floats, *, exact: bool
) -> Branches:
    """At `points` of λ. `grounds` are the parent's and the daughter's ground states."""
    centre, daughter = setting.centre, grounds[1].nucleus
    operators = list(OPERATOR.parts(centre.space).values())
    function = StrengthFunction(centre, parent, daughter, operators)
    lines = function.lines(points, setting.runner, exact=exact)
    solver = ExactEnergies(centre, [parent, *grounds], setting.runner, "Finding ground states")
    if exact:
        initial, own_zero, zero = solver.energies(points).T
    else:  # To first order like the lines, so that the higher orders cancel between them.
        at_centre, slopes = solver.linearise(centre.values)
        initial, own_zero, zero = (at_centre + (points - centre.values) @ slopes.T).T

    analogue = replace(parent, nucleus=daughter)
    if has_analogue(parent, daughter) and not any(analogue in each.named for each in lines):
        # Its Gamow-Teller strength, if it has any, is in the strength function.
        nothing = np.zeros((len(operators), len(points), 1))
        lines.append(Lines(parent.two_j, initial[:, None], nothing, [analogue]))
    fermi = None
    if parent.two_t is None:
        function = replace(function, operators=[fermi_operator(centre.space)])
        computed = function.lines(points, setting.runner, exact=exact)
        lines, fermi = _with_fermi(lines, computed, len(operators))
    finals = [
        Final(daughter, each.two_j, each.named[k] if k < len(each.named) else None)
        for each in lines
        for k in range(each.energies.shape[1])
    ]
    known = tabulated_excitations(setting, [f.state for f in finals if f.state], grounds[1])
    listed = (f.state and known.get(f.state) for f in finals)
    measured, errors = np.array([(m.value, m.error) if m else (np.nan, 0) for m in listed]).T
    in_model = np.hstack([each.energies for each in lines]) - zero[:, None]
    unlisted = [final.state for final in finals if final.state and final.state not in known]
    shifts = _coulomb_shifts(setting, unlisted, grounds[1])
    in_model += [shifts[final.state].value if final.state in shifts else 0.0 for final in finals]
    excitations = np.where(np.isnan(measured), in_model, measured)
    start = tabulated_excitations(setting, [parent], grounds[0]).get(parent)
    if fermi is None:
        is_analogue = np.tile([final.state == analogue for final in finals], (len(points), 1))
        fermi = is_analogue * fermi_strength(parent.two_t or 0, parent.nucleus, daughter)
    return Branches(
        parent,
        finals,
        excitations,
        ((initial - own_zero)[:, None] if start is None else start.value) - excitations,
        ~np.isnan(measured) & (start is not None),
        np.hypot(errors, start.error if start else 0.0),
        np.concatenate([each.amplitudes for each in lines], axis=2),
        fermi,
    )


def _with_fermi(lines: list[Lines], fermi: list[Lines], parts: int) -> tuple[list[Lines], Floats]:
    """The Gamow-Teller lines and then the Fermi ones, and B_F of all. Both lists begin a J with the
    same named states, which are kept once."""
    strengths = {each.two_j: np.zeros_like(each.energies) for each in lines}
    further, unshared = [], []
    for two_j, energies, (amplitudes,), named in fermi:
        own, shared = amplitudes**2 / (two_j + 1), len(named) * (two_j in strengths)
        if shared:
            strengths[two_j][:, :shared] = own[:, :shared]
        unshared.append(own[:, shared:])
        nothing = np.zeros((parts, *unshared[-1].shape))
        further.append(Lines(two_j, energies[:, shared:], nothing, named[shared:]))
    return lines + further, np.hstack([*strengths.values(), *unshared])

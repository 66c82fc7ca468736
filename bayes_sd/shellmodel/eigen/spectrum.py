"""The lowest levels of a nucleus, whatever their J, parity and T."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.counting import (
    allowed_spins,
    count_states,
    dimension,
    parities,
    space_of_analogues,
)
from bayes_sd.shellmodel.eigen.davidson import Goals, begin_searches, converge
from bayes_sd.shellmodel.eigen.limits import require_room
from bayes_sd.shellmodel.eigen.solver import (
    ENERGY_RESIDUAL,
    Wanted,
    centre_of_mass_quanta,
    penalised,
    residual_for,
    solve,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.jscheme.coupled import CoupledBasis
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity
from bayes_sd.shellmodel.simd import LANES
from bayes_sd.shellmodel.threads import using_threads
from bayes_sd.tasks import Progress, Runner

_NEAR_DEGENERATE = 0.02
"""States this many MeV above the last are found too, as close states of different T may mix."""
_UNRESOLVED = ENERGY_RESIDUAL / 2
"""In MeV. A search cannot tell states apart that lie closer than this."""
_WORTH_THREADS = 150_000
"""From this dimension, a solve is long enough to gain by threads and to show progress."""
_SPURIOUS = 0.5
"""Beyond this ⟨N_cm⟩, a state is more centre-of-mass motion than a state of the nucleus."""
Levels = list[tuple[State, float]]


class Found(NamedTuple):
    """A state, its energy in MeV, and its ⟨N_cm⟩, which is 0 without a Lawson term."""

    state: State
    energy: float
    contamination: float


def lowest_levels(
    interaction: Interaction,
    nucleus: Nucleus,
    count: int,
    *,
    spins: Iterable[int] | None = None,
    parity: int | None = None,
) -> Levels:
    """The states of `lowest_states`, with their energies."""
    found = lowest_states(interaction, nucleus, count, spins=spins, parity=parity)
    return [(level.state, level.energy) for level in found]


def lowest_states(
    interaction: Interaction,
    nucleus: Nucleus,
    count: int,
    *,
    spins: Iterable[int] | None = None,
    parity: int | None = None,
    runner: Runner | None = None,
) -> list[Found]:
    """The lowest `count` states, or all if there are fewer. Spurious ones are left out.

    `spins` restricts them to these 2J. Degenerate states are in the order of T, and then of J.
    A `runner` lends its threads and shows progress.
    """
    space, spins = interaction.space, None if spins is None else set(spins)
    if count < 1:
        raise InputError(f"The number of states must be at least 1, not {count}.")
    searches = []
    for sign in parities(space, nucleus):
        own = [j for j in allowed_spins(space, nucleus, sign) if spins is None or j in spins]
        if own and parity in (None, sign):
            most = min(count, sum(count_states(space, nucleus, j, sign) for j in own))
            require_room(interaction, nucleus, most, sign)
            searches.append((sign, own, most))

    levels: list[Found] = []
    for sign, own, most in searches:
        known = np.array([_with_lawson(interaction, level) for level in levels])
        wanted = Wanted(nucleus, sign, dict.fromkeys(own, most))
        is_large = dimension(space, nucleus, parity=sign) > _WORTH_THREADS
        lender = runner if runner and is_large else Runner()
        label = f"Solving {nucleus}{f', parity {format_parity(sign)}' * space.has_two_parities}"
        with using_threads(lender.threads):
            report = partial(_report, lender.progress, label)
            report(0)
            found = _all_isospins_at_once(interaction, wanted, known, count, report)
        levels += [level for level in found if level.contamination <= _SPURIOUS]
    lowest = min((level.energy for level in levels), default=0)

    def order(level: Found) -> tuple[float, ...]:
        state = level.state
        return round(level.energy - lowest, 4), state.two_t or 0, state.two_j, state.rank

    return sorted(levels, key=order)[:count]


def _report(progress: Progress, label: str, share: float) -> None:
    progress(label, 100 * share, 100)


def _with_lawson(interaction: Interaction, level: Found) -> float:
    return level.energy + interaction.space.lawson * level.state.nucleus.mass * level.contamination


def _all_isospins_at_once(
    interaction: Interaction,
    most: Wanted,
    known: Floats,
    count: int,
    progress: Callable[[float], None],
) -> list[Found]:
    """At least those levels that are among the lowest `count`, beside the other parity's `known`
    energies, from one search for each J.

    A search may find only a part of a degenerate set: no more states than it had start vectors,
    and mixtures of several T. If it meets such a set, each isospin is solved by itself.
    """
    space, (nucleus, parity, spins) = interaction.space, most
    basis = CoupledBasis(space, nucleus, parity, spins)
    coefficients, _ = penalised(interaction, nucleus, 0)
    width = 2 + max(spins.values()) // len(spins)
    diagonal = basis.approximate_diagonal(coefficients)
    searches, shift = begin_searches(diagonal, dict.fromkeys(spins, width), {})

    def goals() -> Goals:
        found = np.concatenate([known - shift, *(search.energies for search in searches.values())])
        ceiling = np.sort(found)[:count][-1] + _NEAR_DEGENERATE
        return {
            two_j: (min(int(search.energies.searchsorted(ceiling)), count + 1), ceiling)
            for two_j, search in searches.items()
        }

    multiply = partial(basis.apply, basis.operator(coefficients, shift, few=count <= LANES))
    converge(searches, multiply, goals, residual_for(space, ENERGY_RESIDUAL), progress)
    pairs = {j: searches.pop(j).eigenpairs(wanted) for j, (wanted, _) in goals().items() if wanted}
    vectors = {two_j: own for two_j, (_, own) in pairs.items()}
    quanta = centre_of_mass_quanta(basis, vectors)
    has_isospin = interaction.conserves_isospin and vectors
    t_squared = basis.apply(basis.t_squared, vectors) if has_isospin else {}
    levels = []
    for two_j, (energies, own) in pairs.items():
        groups = (
            _by_isospin(own.T @ t_squared[two_j]) if has_isospin else {None: np.eye(len(energies))}
        )
        if not groups or _most_alike(energies) >= min(width, count + 1):
            return _each_isospin_in_turn(
                interaction, most._replace(counts={j: spins[j] for j in pairs})
            )
        for two_t, group in groups.items():
            values, mixing = np.linalg.eigh(group.T * energies @ group)
            moving = np.diagonal((group @ mixing).T @ quanta[two_j] @ group @ mixing)
            values += shift - space.lawson * nucleus.mass * moving
            levels += _ranked(space.state(nucleus, two_j, two_t, 1, parity), values, moving)
    return levels


def _by_isospin(t_squared: Floats) -> dict[int | None, Floats]:
    """For each 2T, the combinations of some states that have it. Empty if they mix with others."""
    values, mixing = np.linalg.eigh(t_squared.astype(float))
    two_t = np.rint(np.sqrt(1 + 4 * values) - 1).astype(int)
    is_mixed = np.abs(two_t * (two_t + 2) / 4 - values).max() > 0.1
    return {} if is_mixed else {t: mixing[:, two_t == t] for t in set(two_t.tolist())}


def _each_isospin_in_turn(interaction: Interaction, most: Wanted) -> list[Found]:
    """That many levels of every J and T."""
    space, (nucleus, parity, spins), levels = interaction.space, most, []
    isospins = range(nucleus.lowest_two_t, sum(space.valence(nucleus)) + 1, 2)
    for two_t in isospins if interaction.conserves_isospin else [None]:
        exist = {j: count_states(space, nucleus, j, parity, two_t) for j in spins}
        if counts := {j: min(spins[j], n) for j, n in exist.items() if n}:
            first = space.state(nucleus, 0, two_t, 1, parity)
            own = replace(
                interaction, space=space_of_analogues(space, nucleus, first.host) or space
            )
            found = solve(own, Wanted(first.host, parity, counts), tolerance=ENERGY_RESIDUAL)
            for j, energies in found.energies.items():
                levels += _ranked(replace(first, two_j=j), energies, found.contamination[j])
    return levels


def _most_alike(energies: Floats) -> int:
    """The size of the largest set of energies that are unresolved."""
    return int((np.abs(energies[:, None] - energies) < _UNRESOLVED).sum(axis=1).max())


def _ranked(first: State, energies: Floats, contamination: Floats) -> list[Found]:
    pairs = zip(energies.tolist(), contamination.tolist(), strict=True)
    return [Found(replace(first, rank=rank), *pair) for rank, pair in enumerate(pairs, 1)]

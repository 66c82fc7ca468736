"""Ranks that count within one T, in a table for an interaction that breaks isospin."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.likelihood.isoscalar import isoscalar_values
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.space import ValenceSpace


def ranked_over_all_isospins(states: Sequence[State], interaction: Interaction) -> list[State]:
    """If isospin is broken, each state with a T gets its place among all of its J and parity, in
    the spectrum of the isoscalar part."""
    space, meant = interaction.space, dict[State, State]()
    for state in sorted(states, key=lambda state: -state.rank):
        count = state.rank
        while not interaction.conserves_isospin and state.two_t is not None and state not in meant:
            elements = interaction.elements(state.nucleus.mass)
            isoscalar = Interaction(space, isoscalar_values(space, elements))
            levels = lowest_levels(
                isoscalar, state.nucleus, count, spins=[state.two_j], parity=state.parity
            )
            for rank, (found, _) in enumerate(levels, 1):
                meant[found] = replace(found, two_t=None, rank=rank)
            if state not in meant and len(levels) < count:
                raise InputError(f"{state} is not among the {space}'s states. Drop its row.")
            count *= 2
    return [meant.get(state, state) for state in states]


def warn_of_isospin_ranks(path: Path, states: Sequence[State], space: ValenceSpace) -> None:
    """An odd-odd N = Z nucleus has a low, well-known 0+ of T = 1. A table that has other even J but
    not that one has probably counted T = 0 alone."""
    spins = {(state.nucleus, state.two_j) for state in states}
    doubtful = {
        nucleus
        for nucleus, two_j in spins
        if nucleus.protons == nucleus.neutrons and nucleus.protons % 2 and not two_j % 4
        if (nucleus, 0) not in spins
    }
    if doubtful and space.is_symmetric:
        warnings.warn(
            f"{path}: the interaction breaks isospin, so the ranks in "
            f"{', '.join(map(str, sorted(doubtful)))} count T = 0 and T = 1 states together. If "
            "yours count T = 0 alone, add a column T with 0 in those rows; if not, with `any`.",
            stacklevel=3,
        )

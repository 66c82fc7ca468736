"""Between ranks within one T, as tables have them, and those of an interaction without T."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayes_sd.errors import InputError
from bayes_sd.likelihood.isoscalar import isoscalar_values
from bayes_sd.shellmodel.counting import count_states
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State


def ranked_over_all_isospins(states: Sequence[State], interaction: Interaction) -> list[State]:
    """If isospin is broken, each state with a T gets its place among all of its J and parity, in
    the spectrum of the isoscalar part."""
    space, meant = interaction.space, dict[State, State]()
    for state in sorted(states, key=lambda state: -state.rank):
        count = state.rank
        while not interaction.conserves_isospin and state.two_t is not None and state not in meant:
            levels = _lowest_like(state, count, interaction)
            for rank, found in enumerate(levels, 1):
                meant[found] = replace(found, two_t=None, rank=rank)
            if state not in meant and len(levels) < count:
                raise InputError(f"{state} is not among the {space}'s states. Drop its row.")
            count *= 2
    return [meant.get(state, state) for state in states]


@dataclass(frozen=True, eq=False)
class IsospinNames:
    """The reverse: it gives a state its T and its rank in that T, to find it among `listed` states.

    Only the nucleus and the J that are asked for are solved. Any other state is left as it is.
    """

    interaction: Interaction
    listed: Sequence[State]
    _solved: dict[tuple[Nucleus, int, int], list[State]] = field(default_factory=dict, init=False)

    def __call__(self, state: State) -> State:
        if state.two_t is not None:
            return state
        nucleus, ranks = state.nucleus, dict[int | None, int]()
        for own in self.listed:
            is_like = (own.nucleus.mass, own.two_j) == (nucleus.mass, state.two_j)
            if is_like and own.host.lowest_two_t >= nucleus.lowest_two_t:
                ranks[own.two_t] = max(own.rank, ranks.get(own.two_t, 0))
        if state.rank > (most := sum(ranks.values())):
            return state
        known = self._solved.setdefault((nucleus, state.two_j, state.parity), [])
        if len(known) < state.rank:
            known[:] = _lowest_like(state, min(2 * state.rank, most), self.interaction)
        return known[state.rank - 1]


def _lowest_like(state: State, count: int, interaction: Interaction) -> list[State]:
    """The lowest states of its nucleus, J and parity, in the isoscalar part's spectrum."""
    space, nucleus = interaction.space, state.nucleus
    isoscalar = Interaction(space, isoscalar_values(space, interaction.elements(nucleus.mass)))
    levels = lowest_levels(isoscalar, nucleus, count, spins=[state.two_j], parity=state.parity)
    return [found for found, _ in levels]


def require_one_meaning(state: State, interaction: Interaction) -> None:
    """For a table that does not say whether its ranks count over all T or within the lowest.

    They part where N = Z, whose T = 1 states come low, though not as the first of an even J in an
    even-even nucleus.
    """
    space, nucleus = interaction.space, state.nucleus
    is_in_band = state.rank == 1 and not (nucleus.protons % 2 or state.two_j % 4)
    if nucleus.lowest_two_t or not space.is_symmetric or is_in_band:
        return
    if count_states(space, nucleus, state.two_j, state.parity, 0) < state.rank:
        return
    if any(found.two_t for found in _lowest_like(state, state.rank, interaction)):
        raise InputError(
            f"{state} could be either of two states: the interaction breaks isospin, and the table "
            "does not say whether a rank counts the T = 1 states too. Add a column T. Write 0 in "
            "this row if all ranks count only the lowest T, as in the tables that `init` copies, "
            "or `any` if they count over all T. The other rows may stay empty."
        )

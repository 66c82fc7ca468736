"""The public function that gives a nucleus's levels for one interaction."""

import warnings
from functools import partial
from typing import Any

from bayes_sd.api.sources import default_interaction
from bayes_sd.display import Table
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import read_interaction
from bayes_sd.results.workers import running
from bayes_sd.shellmodel.centre_of_mass import MAX_CONTAMINATION
from bayes_sd.shellmodel.counting import dimension, parities
from bayes_sd.shellmodel.eigen.spectrum import lowest_states
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity
from bayes_sd.tasks import Runner

_SIGNS: dict[str | int, int] = {"+": 1, "-": -1, 1: 1, -1: -1}


def spectrum(
    nucleus: Nucleus | str,
    states: int = 10,
    interaction: Interaction | None = None,
    *,
    parity: str | int | None = None,
    runner: Runner | None = None,
) -> Table[tuple[State, float]]:
    """The lowest states and their energies from the core in MeV, by default with USDB or GXPF1A.

    They have both parities, unless `parity` is "+" or "-". With a Lawson term, spurious states are
    left out, and `to_pandas()` gives each state's `contamination` in centre-of-mass quanta.
    """
    nucleus = Nucleus.from_name(nucleus) if isinstance(nucleus, str) else nucleus
    interaction = interaction or read_interaction(default_interaction(nucleus))
    sizes = dimensions(interaction, nucleus, parity)
    with running(runner) as runner:
        return levels_within(interaction, nucleus, states, sizes, runner)


def levels_within(
    interaction: Interaction, nucleus: Nucleus, states: int, sizes: dict[str, int], runner: Runner
) -> Table[tuple[State, float]]:
    """Of the parities in `sizes`, which `dimensions` gives."""
    sign = _SIGNS[next(iter(sizes))] if len(sizes) == 1 else None
    found = lowest_states(interaction, nucleus, states, parity=sign, runner=runner)
    # The M-scheme dimension counts each level once.
    if len(found) < min(states, sum(sizes.values())):
        warnings.warn(
            f"Only {len(found)} of the {states} states asked for are given. The next are spurious: "
            "the whole nucleus moves in them.",
            stacklevel=2,
        )
    if mixed := [level.contamination for level in found if level.contamination > MAX_CONTAMINATION]:
        warnings.warn(
            f"{len(mixed)} of the states hold up to {max(mixed):.2f} quanta of centre-of-mass "
            "motion, so their energies are doubtful. Truncate by --hw alone, or raise --lawson.",
            stacklevel=2,
        )
    quanta = {level.state: level.contamination for level in found if interaction.space.lawson}
    return Table(((level.state, level.energy) for level in found), partial(_columns, quanta))


def dimensions(
    interaction: Interaction, nucleus: Nucleus, parity: str | int | None
) -> dict[str, int]:
    """The M-scheme dimension of each parity that is asked for and has states."""
    if parity is not None and parity not in _SIGNS:
        raise InputError(f'The parity is "+" or "-", not {parity!r}.')
    space = interaction.space
    signs = [sign for sign in parities(space, nucleus) if parity is None or sign == _SIGNS[parity]]
    if not signs:
        remedy = (
            "Allow more, or leave" if space.has_two_parities and str(space.truncation) else "Leave"
        )
        raise InputError(
            f"In the {space}, every state of {nucleus} has parity "
            f"{format_parity(parities(space, nucleus)[0])}. {remedy} out --parity."
        )
    return {format_parity(sign): dimension(space, nucleus, parity=sign) for sign in signs}


def _columns(quanta: dict[State, float], level: tuple[State, float]) -> dict[str, Any]:
    state, energy = level
    return {
        "J": state.two_j / 2,
        "parity": format_parity(state.parity),
        "T": None if state.two_t is None else state.two_t / 2,
        "n": state.rank,
        "energy": energy,
    } | ({"contamination": quanta[state]} if quanta else {})

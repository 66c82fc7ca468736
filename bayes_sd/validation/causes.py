"""Why a row may be wrong.

Each explanation says where the row should have been. Its weight is how often such a mistake is made
times the Student-t density of the miss that it leaves. The rates are rough: they only order hints.
"""

from collections.abc import Iterator
from typing import NamedTuple

from scipy import stats

from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.likelihood.outliers import Outlier
from bayes_sd.shellmodel.counting import allowed_spins
from bayes_sd.shellmodel.eigen.solver import Block
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.validation.screening import Miss

_FURTHER_STATES = 3
_UNFITTED_ERROR = 0.15
"""MeV. What the prediction of a state that is not in the table adds to the row's own error."""


class _Explanation(NamedTuple):
    weight: float
    cause: str
    text: str


def explained(miss: Miss, table: LevelTable, best: Interaction) -> Outlier:
    """`best` is the interaction that fits the other rows."""
    level = table.levels[miss.row]
    found = [_Explanation(0.01, "typo", "a typo"), *_digits(level, miss)]
    if miss.is_binding_energy or (level.kind == "absolute" and level.state.rank == 1):
        found.append(_Explanation(0.02, "typo", "a typo, or a wrong Coulomb energy"))
    if not miss.is_binding_energy:
        found += _other_states(level, miss, table, best)
    if not miss.is_binding_energy and miss.shift < 0:
        nucleus, text = level.state.nucleus, "an intruder from outside the valence space"
        text += ", or a weakly bound proton's shift" * (nucleus.protons > nucleus.neutrons)
        found.append(_Explanation(0.05, "intruder", text))
    first, *others = sorted(found, reverse=True)
    rivals = (own for own in others if own.cause != first.cause and own.weight > first.weight / 5)
    rival = next(rivals, None)
    return Outlier(
        miss.row,
        level.line,
        str(level.state.nucleus if miss.is_binding_energy else level.state),
        miss.is_binding_energy,
        level.energy,
        level.energy - miss.in_table,
        miss.error,
        first.cause,
        f"Likely {first.text}." + (f" It may also be {rival.text}." if rival else ""),
    )


def _digits(level: Level, miss: Miss) -> Iterator[_Explanation]:
    """One wrong digit before the point, the two digits about it swapped, or a misplaced point."""
    energy, expected = level.energy, level.energy - miss.shift
    whole, tenths = int(abs(energy)) % 10, int(10 * abs(energy)) % 10
    swapped = energy + 0.9 * (tenths - whole) * (1 if energy > 0 else -1)
    meant = [energy - unit * round(miss.shift / unit) for unit in (1, 10)]
    for value in (*meant, swapped, 10 * energy, energy / 10):
        weight = 0.04 * stats.t.pdf(value, 4, expected, miss.error)
        yield _Explanation(weight, "typo", f"a typo for {value:.3f}")


def _other_states(
    level: Level, miss: Miss, table: LevelTable, best: Interaction
) -> Iterator[_Explanation]:
    """States that the table lacks, of the same T, and of this J or one nearby."""
    own, error = level.state, (miss.error**2 + _UNFITTED_ERROR**2) ** 0.5
    listed = {state.hosted for state in table.states}
    spectra: dict[State, float] = {}
    for two_j in (
        j for j in allowed_spins(best.space, own.host, own.parity) if abs(j - own.two_j) <= 4
    ):
        ranks = [s.rank for s in listed if Block.of(s) == (own.host, own.parity, two_j)]
        count = max(ranks, default=0) + _FURTHER_STATES
        spectra |= dict(lowest_levels(best, own.host, count, spins=[two_j], parity=own.parity))
    if own.hosted not in spectra:
        return
    for state, energy in spectra.items():
        if state.two_t != own.two_t or state in listed:
            continue
        density = stats.t.pdf(energy - spectra[own.hosted], 4, miss.shift, error)
        if state.two_j == own.two_j:
            rate = 0.15 / (state.rank - own.rank) ** 2
            yield _Explanation(rate * density, "rank", f"a wrong rank, since n = {state.rank} fits")
        else:
            yield _Explanation(0.04 * density, "spin", f"a wrong spin, since {state.label} fits")

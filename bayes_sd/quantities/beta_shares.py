"""The share of the beta decays that ends in each of a few main states:

    share_k = (f/ft)_k / (Σ_main f/ft + the rate to all other states).

Each main branch has the theory error of its log ft and, unless that is measured, of its level's
energy. The other branches have none, since an error on each of many amplitudes adds strength.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import hypot, log
from typing import NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.half_lives import HalfLife, NamedHalfLife
from bayes_sd.quantities.kinds import Observable
from bayes_sd.quantities.labels import Label
from bayes_sd.quantities.phase_space import phase_space
from bayes_sd.quantities.setting import Measured, Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.nucleus import State

_TOLERATED = 0.002
"""An emulator's error in a share, which is far below the theory error of a main branch."""


class MainBranch(NamedTuple):
    """The final state's excitation `energy`, and the branch's `log_ft`."""

    energy: Observable
    log_ft: Observable


@dataclass(frozen=True, eq=False)
class SharedHalfLife(NamedHalfLife):
    """Completed once for all the shares of a request, so that they use one strength function."""

    _completed: dict[Setting, HalfLife] = field(default_factory=dict, init=False, repr=False)

    def completed(self, setting: Setting) -> HalfLife:  # type: ignore[override]
        if setting not in self._completed:
            self._completed[setting] = super().completed(setting)
        return self._completed[setting]


@dataclass(frozen=True, eq=False)
class BetaShare(Composite):
    """Of the `decay`, to the `final` state, which is one of the `main` ones."""

    decay: NamedHalfLife
    main: Mapping[State, MainBranch]
    final: State
    limits = (0.0, 1.0)

    @property
    def parts(self) -> Sequence[Observable]:
        return [self.decay, *(part for branch in self.main.values() for part in branch)]

    @property
    def named(self) -> tuple[Label, ...]:
        return self.main[self.final].log_ft.labels

    def completed(self, setting: Setting) -> Self:
        return replace(self, decay=self.decay.completed(setting))

    def tolerance(self, value: float) -> float:
        return _TOLERATED / (value or 1)

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        assert isinstance(self.decay, HalfLife)
        partial, others = {}, np.zeros(len(solution))
        for rates in self.decay.rates(solution, constants):
            own = rates.branches
            is_main = np.array([final.state in self.main for final in own.finals])
            others += rates.partial[:, ~is_main].sum(axis=1)
            for k, (daughter, _, state) in enumerate(own.finals):
                if state is None or not is_main[k]:
                    continue
                energy, log_ft = (part.values(solution, constants) for part in self.main[state])
                left = rates.q + own.released[:, k]
                if not own.is_tabulated[k]:
                    left += own.excitations[:, k] - energy
                partial[state] = phase_space(own.parent.nucleus, daughter, left) / 10**log_ft
        return partial[self.final] / (others + sum(partial.values()))


def implied_share(f: float, half_life: Measured, log_ft: Measured) -> Measured:
    """f t½ / ft. Rounding in a table can put that of a sole branch just above 1."""
    share = min(f * half_life.value / 10**log_ft.value, 1.0)
    return Measured(share, share * hypot(log(10) * log_ft.error, half_life.error / half_life.value))

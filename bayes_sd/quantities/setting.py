"""What an observable may consult before any draw is solved: the centre, and measurements."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from bayes_sd.arrays import Floats
from bayes_sd.quantities.constants import Constants
from bayes_sd.quantities.labels import Label, resolve
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner


@dataclass(frozen=True)
class Measured:
    """In the observable's unit. A sign that was not measured is the prediction's."""

    value: float
    error: float
    sign_measured: bool = True


class Tables(Protocol):
    """Measurements, in MeV, and the shipped numbers that single kinds of observable need."""

    @property
    def masses(self) -> Mapping[Nucleus, tuple[float, float, bool]]:
        """The total binding energy, its error, and whether it is measured or extrapolated."""

    @property
    def shipped(self) -> Mapping[str, Any]:
        """By the name of the kind."""

    def gap(self, upper: State, lower: State) -> Measured | None:
        """E(upper) − E(lower), in one nucleus, or between isobars without their Coulomb energy."""

    def with_isospin(self, state: State) -> State:
        """A state without T as the tables name it, if they may have its multiplet."""

    def thresholds(self, nucleus: Nucleus) -> dict[str, float]:
        """The excitation energies above which each particle emission is open, lowest first."""

    def unbound(self, nucleus: Nucleus, excitation: float) -> str | None:
        """A remark on the thresholds that lie below this excitation energy, if any do."""


@dataclass(frozen=True, eq=False)
class Setting:
    """The draws are about centre + `axes` · z, with z of unit covariance. There are no axes where
    the centre alone is evaluated."""

    centre: Interaction
    constants: Constants
    ground_states: Mapping[Nucleus, State]
    runner: Runner
    tables: Tables
    axes: Floats | None = None

    def states(self, labels: Iterable[Label]) -> Mapping[Label, State]:
        return resolve(labels, self.centre, self.ground_states, self.runner).states

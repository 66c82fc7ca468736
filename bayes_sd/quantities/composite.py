"""The base of a kind of observable that lives in a module of its own.

That module defines a frozen dataclass (`eq=False`) derived from `Composite`, and a dictionary
`FORMS` from each name to its `Form`, which `names.py` lists. A request calls `require_allowed`,
`completed` and `links`, in that order, and then `values` on each solution.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.quantities.constants import ConstantValues
from bayes_sd.quantities.labels import Label
from bayes_sd.quantities.operators import Operator
from bayes_sd.quantities.setting import Measured, Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.transitions.targets import Link

if TYPE_CHECKING:
    from bayes_sd.quantities.kinds import Observable


@dataclass(frozen=True, eq=False)
class Composite(ABC):
    """An observable formed in each draw from its `parts`, or from densities of its own."""

    name: str
    unit: str
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    """The least and the most that it can be."""

    @property
    def parts(self) -> Sequence["Observable"]:
        """The observables whose `values` it uses. Each brings its constants and theory error."""
        return ()

    @property
    def operators(self) -> Sequence[Operator]:
        """Those whose constants it uses itself."""
        return ()

    @property
    def labels(self) -> tuple[Label, ...]:
        """All states to solve for. Until it is `completed`, those that the user named."""
        return tuple(dict.fromkeys(label for part in self.parts for label in part.labels))

    @property
    def named(self) -> tuple[Label, ...]:
        """Those of the `labels` whose identity matters, unlike that of states in a sum."""
        return self.labels

    def require_allowed(self, space: ValenceSpace) -> None:  # noqa: B027
        """Apply the rules that need no solve."""

    def completed(self, setting: Setting) -> Self:
        """A copy with all that takes a solve at the centre, or a table of measurements."""
        return self

    def links(self, states: Mapping[Label, State]) -> list[Link]:
        """The densities that it needs, beside those of its parts."""
        return []

    @abstractmethod
    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        """Shape (draws,). Its own theory error, if that is wanted, is `solution.errors[self]`."""

    @classmethod
    def draw_errors(
        cls, asked: Sequence[Self], count: int, rng: np.random.Generator
    ) -> Mapping[Self, Floats]:
        """`count` draws of a theory error that is not its parts'. All of this class in a request
        come together, so that their errors can be correlated."""
        return {}

    def tolerance(self, value: float) -> float:
        """The relative error of an emulator that, at this value, its own theory error dwarfs."""
        return 0.0

    def measured(self) -> Measured | None:
        return None

    def lacks(self) -> list[str]:
        """What its error bar lacks, such as "a theory error"."""
        return []

    def remarks(self, solution: Solution, constants: ConstantValues) -> list[str]:
        """A few words each, to stand beside the result."""
        return []

    def notes(self, solution: Solution, constants: ConstantValues) -> list[str]:
        """Whole sentences on what the result rests on."""
        return []


@dataclass(frozen=True, eq=False)
class Number(Composite):
    """A plain number in an expression."""

    value: float

    def values(self, solution: Solution, constants: ConstantValues) -> Floats:
        return np.full(len(solution), self.value)

    def measured(self) -> Measured:
        return Measured(self.value, 0.0)

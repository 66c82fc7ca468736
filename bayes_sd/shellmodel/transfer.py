"""The operator a† that adds one nucleon to an orbit, and so leads from A − 1 to A.

Its reduced element is defined as those of `onebody` are, in the phases of `Orbit`:

    ⟨f M_f|a†_jm|i M_i⟩ = ⟨J_i M_i, j m|J_f M_f⟩ ⟨f‖a†‖i⟩ / √(2J_f + 1).

The spectroscopic factor is C²S = ⟨f‖a†‖i⟩² / (2J_f + 1). Its sum over all i is the orbit's
occupation in f. The sign of each wave function is arbitrary, so only the relative sign of two
orbits between the same states has a meaning.
"""

from dataclasses import dataclass

from bayes_sd.errors import InputError
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import Orbit, ValenceSpace


@dataclass(frozen=True)
class Transfer:
    """a† for a proton, or else a neutron, in this orbit."""

    orbit: Orbit
    proton: bool

    @property
    def rank(self) -> float:
        return self.orbit.two_j / 2

    def require_connects(self, space: ValenceSpace, initial: State, final: State) -> None:
        """Raise an `InputError` unless the selection rules allow ⟨final‖a†‖initial⟩."""
        start = initial.nucleus
        reached = Nucleus(start.protons + self.proton, start.neutrons + (not self.proton))
        rules = {
            f"the {space.name} space has no such orbit": self.orbit
            in space.by_kind[not self.proton],
            f"it leads to {reached}": final.nucleus == reached,
            "it needs |J_i − J_f| ≤ j ≤ J_i + J_f": triangle(
                initial.two_j, self.orbit.two_j, final.two_j
            ),
            "it changes T by 1/2": initial.two_t is None
            or abs(initial.two_t - (final.two_t or 0)) == 1,
            "the parities do not match": initial.parity * self.orbit.parity == final.parity,
        }
        for reason, holds in rules.items():
            if not holds:
                raise InputError(
                    f"Adding a {self.orbit.nodes}{self.orbit} "
                    f"{'proton' if self.proton else 'neutron'} to {initial} cannot give {final}: "
                    f"{reason}."
                )

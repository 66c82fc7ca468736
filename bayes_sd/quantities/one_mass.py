"""An interaction whose mass scaling is already applied, so that it holds for one A alone."""

from dataclasses import dataclass, field, fields

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.interaction import Interaction


@dataclass(frozen=True, eq=False)
class ForOneMass(Interaction):
    """It refuses every other mass number, also as a fixed part of another interaction."""

    mass: int = field(kw_only=True)

    def mass_factors(self, mass: int) -> Floats:
        if mass != self.mass:
            raise InputError(
                f"The interaction was written for A = {self.mass} alone, with the mass scaling "
                f"already applied, so it is wrong for A = {mass}. Use the files or the run that it "
                f"was made from, or write it again with --mass {mass}."
            )
        return super().mass_factors(mass)


def for_one_mass(interaction: Interaction, mass: int) -> ForOneMass:
    own = {each.name: getattr(interaction, each.name) for each in fields(Interaction)}
    return ForOneMass(**own, mass=mass)


def only_mass(*interactions: Interaction) -> int | None:
    """The mass number that one of them, or a fixed part of one, is bound to."""
    masses = (i.mass if isinstance(i, ForOneMass) else only_mass(*i.fixed) for i in interactions)
    return next(filter(None, masses), None)

"""An interaction, H = H₀ + Σᵢ λᵢ Oᵢ, and its parameters λ."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.display import Tabular, frame
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import parameter_names, proton_neutron_names, to_proton_neutron

if TYPE_CHECKING:
    import pandas


class MassScaling(NamedTuple):
    """Two-body elements are multiplied by (reference_mass / A)^power."""

    reference_mass: float
    power: float


NO_SCALING = MassScaling(1.0, 0.0)


class Combinations(NamedTuple):
    """Operators Oᵢ = Σ_k weights[k, i] (term k), with their names."""

    names: tuple[str, ...]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Interaction(Tabular):
    """H = H₀ + Σᵢ λᵢ Oᵢ(A), with λ the `values` in MeV, in the order of `names`.

    The Oᵢ are the terms of the isospin form, or with `proton_neutron` those of the proton-neutron
    form, or `combinations` of either. Two-body terms are scaled with the mass number A.
    H₀ is the sum of the `fixed` interactions, each with its own mass scaling. No fit changes them.
    """

    space: ValenceSpace
    values: Floats
    scaling: MassScaling = NO_SCALING
    fixed: Sequence["Interaction"] = ()
    proton_neutron: bool = False
    combinations: Combinations | None = None

    def __post_init__(self) -> None:
        if not self.proton_neutron and not self.space.whole.is_symmetric:
            raise InputError(
                f"Protons and neutrons have different orbits or cores in the {self.space.name} "
                "space, so its interactions need proton_neutron=True."
            )
        if self.values.shape != (len(self.names),):
            raise InputError(
                f"The {self.space.name} space has {len(self.names)} parameters, "
                f"but the values have shape {self.values.shape}."
            )
        if not np.isfinite(self.values).all():
            raise InputError("The interaction has values that are not finite numbers.")
        is_list = isinstance(self.fixed, Sequence)
        if not is_list or not all(isinstance(part, Interaction) for part in self.fixed):
            raise InputError("`fixed` takes a list of interactions, such as fixed=[usdb()].")
        for part in self.fixed:
            if part.space.whole != self.space.whole:
                raise InputError(
                    f"A fixed part is in the {part.space.name} space, and the interaction in the "
                    f"{self.space.name} space. They need the same core, and orbits in one order."
                )

    @property
    def term_names(self) -> tuple[str, ...]:
        """Of all the terms of its form."""
        return (proton_neutron_names if self.proton_neutron else parameter_names)(self.space)

    @property
    def names(self) -> tuple[str, ...]:
        return self.combinations.names if self.combinations else self.term_names

    @property
    def conserves_isospin(self) -> bool:
        """If so, states have a T, and those of one multiplet are solved for only once."""
        return self._is_in_isospin_form and self.space.is_symmetric

    @property
    def _is_in_isospin_form(self) -> bool:
        return not self.proton_neutron and all(part._is_in_isospin_form for part in self.fixed)

    def lowest_two_t(self, nucleus: Nucleus) -> int | None:
        """Twice the T of the nucleus's lowest states, or None if they have no T."""
        return nucleus.lowest_two_t if self.conserves_isospin else None

    def index(self, name: str, where: str) -> int:
        """A parameter's position. `where` is the option or key that named it, for the message."""
        if name not in self.names:
            nearest = difflib.get_close_matches(str(name), self.names, 1, 0)[0]
            raise InputError(
                f'{where} names "{name}", which is no parameter. Did you mean "{nearest}"?'
            )
        return self.names.index(name)

    def to_pandas(self) -> "pandas.DataFrame":
        """Each parameter's value, in MeV."""
        pairs = zip(self.names, self.values, strict=True)
        return frame({"parameter": name, "value": value} for name, value in pairs).set_index(
            "parameter"
        )

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=np.asarray(values, dtype=float))

    def truncated(
        self, limits: str | Iterable[str] = (), hw: int | None = None, lawson: float | None = None
    ) -> Self:
        """In a truncated space: with `limits` such as "p3/2,f5/2,p1/2=2" on the occupations, at
        most `hw` oscillator quanta above the lowest filling, and this Lawson term in MeV."""
        return replace(self, space=self.space.truncated(limits, hw, lawson))

    def along(self, directions: Mapping[str, Floats]) -> Self:
        """The same H, whose parameters are the shifts, from 0, along these directions in λ."""
        weights = self._in_terms(np.column_stack(list(directions.values())))
        combinations = Combinations(tuple(directions), weights)
        held: Sequence[Interaction] = (replace(self, fixed=()), *self.fixed)
        return replace(
            self, values=np.zeros(len(directions)), fixed=held, combinations=combinations
        )

    def at_mass(self, mass: int) -> "Interaction":
        """The whole H for one mass number, as plain terms without scaling or a fixed part."""
        parts = [part.at_mass(mass) for part in self.fixed]
        own = self._in_terms(self.values) * self.mass_factors(mass)
        if self.proton_neutron or any(part.proton_neutron for part in parts):
            return Interaction(self.space, self.elements(mass), proton_neutron=True)
        return Interaction(self.space, sum((part.values for part in parts), own))

    def mass_factors(self, mass: int) -> Floats:
        """For each term: 1 for a single-particle energy, or else the mass scaling."""
        energies = sum(map(len, self.space.by_kind[: 1 + self.proton_neutron]))
        factors = np.ones(len(self.term_names))
        factors[energies:] = (self.scaling.reference_mass / mass) ** self.scaling.power
        return factors

    def elements(self, mass: int) -> Floats:
        """The whole H of a nucleus with this mass number in the proton-neutron form, in MeV."""
        own = self._as_proton_neutron(self._in_terms(self.values) * self.mass_factors(mass))
        return sum((part.elements(mass) for part in self.fixed), own)

    def operators(self, mass: int) -> Floats:
        """Each Oᵢ(A) in the proton-neutron form, shape (parameters, terms)."""
        terms = self._in_terms(np.eye(len(self.values))) * self.mass_factors(mass)[:, None]
        return self._as_proton_neutron(terms).T

    def _in_terms(self, values: Floats) -> Floats:
        return self.combinations.weights @ values if self.combinations else values

    def _as_proton_neutron(self, terms: Floats) -> Floats:
        return terms if self.proton_neutron else to_proton_neutron(self.space) @ terms

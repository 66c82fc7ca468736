"""The prior on the interaction's parameters λ, in MeV:

ln p = −(λ − centre)ᵀ precision (λ − centre) / 2,    on    λ = start + (the free directions).
"""

import difflib
import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from scipy import linalg

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.likelihood.isoscalar import (
    in_proton_neutron_form,
    term_counts,
    with_further_parameters,
    with_isoscalar_parameters,
)
from bayes_sd.quantities.coulomb import has_coulomb
from bayes_sd.quantities.one_mass import only_mass
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.product.elements import single_particle_energies
from bayes_sd.shellmodel.space import NEUTRON

Combinations = Mapping[str, Mapping[str, float]]
_SHARED_COULOMB = 0.2  # MeV: half of the least that `has_coulomb` takes for one.
_FARTHEST_CENTRE = 50.0  # MeV
_WIDEST = 5.0
_NARROWEST = 1e-4
"""MeV. A Gaussian that is narrower than this in some direction counts as singular."""


@dataclass(frozen=True, eq=False)
class ParameterPrior:
    """`directions` is orthonormal, shape (parameters, free). A flat prior has no precision."""

    centre: Floats
    directions: Floats
    precision: Floats

    def log_density(self, parameters: Floats) -> Floats:
        shifts = parameters - self.centre
        return -np.sum(shifts @ self.precision * shifts, axis=-1) / 2

    def gradient(self, parameters: Floats) -> Floats:
        return self.precision @ (self.centre - parameters)

    def along(self, start: Floats, basis: Floats) -> "ParameterPrior":
        """The same density as one of c, where λ = start + basis · c."""
        precision = basis.T @ self.precision @ basis
        centre = np.linalg.pinv(precision) @ (self.gradient(start) @ basis)
        return ParameterPrior(centre, np.eye(len(centre)), precision)


@dataclass(frozen=True, eq=False)
class Prior:
    """What is assumed of the parameters before the data. With no arguments it is flat.

    Parameters are named as in `Interaction.names`, and all energies are in MeV.

    Attributes:
        width: of independent Gaussians.
        widths: by parameter, in place of `width`. One that has neither stays flat.
        centre: of the Gaussian, as an interaction or by parameter. The default is the start.
        covariance: MeV², in the order of the parameters. The widths add to it in quadrature.
        fixed: parameters that are held at their starting values.
        combinations: vary only these: a list of parameters and monopoles, or a name for each set of
            weights on them. A monopole, like `monopole(p:g7/2 n:f7/2)` or `monopole(d5/2 d5/2;
            T=1)`, shifts its diagonal two-body elements equally, and `monopole(p:* p:*)` all that
            match. `"monopoles"` stands for each of them, and each single-particle energy.
        free_combinations: vary only so many of the directions that the levels determine best.
        isoscalar: the parameters are those of the isospin form, and the rest of H is held.
        proton_neutron: they are those of the proton-neutron form, even if H conserves isospin.
        isospin_breaking: further parameters beside the isoscalar ones, which start at 0. Each is
            given as weights on the terms and monopoles of the proton-neutron form.
    """

    width: float | None = None
    widths: Mapping[str, float] = field(default_factory=dict)
    centre: Interaction | Mapping[str, float] = field(default_factory=dict)
    covariance: Floats | None = None
    fixed: Sequence[str] = ()
    combinations: Literal["monopoles"] | Sequence[str] | Combinations | None = None
    free_combinations: int | None = None
    isoscalar: bool = False
    proton_neutron: bool = False
    isospin_breaking: Combinations = field(default_factory=dict)

    @classmethod
    def from_draws(cls, start: Interaction, draws: Floats, width: float | None = None) -> Self:
        """The Gaussian with the mean and the covariance of `draws`, shape (draws, parameters)."""
        draws = np.asarray(draws, float)
        if draws.ndim != 2 or draws.shape[1] != len(start.values) or len(draws) < 2:
            raise InputError(
                f"A covariance needs at least 2 sets of {len(start.values)} parameters, not an "
                f"array of shape {draws.shape}."
            )
        return cls(width, centre=start.with_values(draws.mean(axis=0)), covariance=np.cov(draws.T))

    @classmethod
    def from_interactions(
        cls, start: Interaction, interactions: Iterable[Interaction], width: float | None = None
    ) -> Self:
        """The Gaussian of a set of interactions, such as ab initio ones. Fewer of them than there
        are parameters leave some directions without spread, and then need a `width`."""
        return cls.from_draws(
            start, np.array([_values_like(start, i) for i in interactions]), width
        )

    @property
    def is_gaussian(self) -> bool:
        return bool(self.width or self.widths or self.covariance is not None)

    @property
    def leans_on_start(self) -> bool:
        return bool(self.is_gaussian or self.fixed or self.combinations or self.free_combinations)

    def parametrised(self, given: Interaction) -> Interaction:
        """The same H, with the parameters that this prior names: the `start` of its methods."""
        if not self.isoscalar and not self.isospin_breaking:
            return in_proton_neutron_form(given) if self.proton_neutron else given
        if self.proton_neutron:
            raise InputError(
                "prior.proton_neutron goes with neither isoscalar nor isospin_breaking. Keep one."
            )
        start = with_isoscalar_parameters(given)
        if not self.isospin_breaking:
            return start
        terms = in_proton_neutron_form(start)
        return with_further_parameters(
            start, _directions(terms, "isospin_breaking", self.isospin_breaking)
        )

    def centres(self, start: Interaction) -> dict[str, float]:
        """By name, where they are given."""
        if not isinstance(self.centre, Interaction):
            return {name: float(value) for name, value in self.centre.items()}
        return dict(zip(start.names, _values_like(start, self.centre).tolist(), strict=True))

    def basis(self, start: Interaction) -> dict[str, Floats]:
        """The combinations of parameters that may vary, by name, before `free_combinations`."""
        wanted = self.combinations or start.names
        if wanted == "monopoles":
            wanted = list(monopoles(start))
        elif isinstance(wanted, str):
            raise InputError(
                f'prior.combinations is a list of names, "monopoles" or a table, not {wanted!r}.'
            )
        if not isinstance(wanted, Mapping):
            wanted = {name: {name: 1.0} for name in wanted}
        if isinstance(self.fixed, str):
            raise InputError(f'prior.fixed is a list of names, such as ["{self.fixed}"].')
        is_free = 1 - _by_parameter(start, "fixed", dict.fromkeys(self.fixed, 1.0), 0)
        basis = {k: own * is_free for k, own in _directions(start, "combinations", wanted).items()}
        return {name: weights for name, weights in basis.items() if weights.any()}

    def of(self, start: Interaction) -> ParameterPrior:
        """As arrays, before `free_combinations`, which needs the levels' Hessian."""
        basis = np.reshape(list(self.basis(start).values()), (-1, len(start.values))).T
        free = basis.shape[1]
        if not 1 <= (free if self.free_combinations is None else self.free_combinations) <= free:
            raise InputError(
                f"[prior] leaves {free} parameters to fit. At least one, and any "
                "free_combinations, must be among them."
            )
        if np.linalg.matrix_rank(basis) < free:
            raise InputError("One of prior.combinations is a sum of the others. Leave it out.")
        if self.centres(start) and not self.is_gaussian:
            raise InputError("A flat prior has no centre. Give a width or a covariance too.")
        centre = _by_parameter(start, "centre", self.centres(start), start.values)
        if np.abs(centre - start.values).max() > _FARTHEST_CENTRE:
            raise InputError(
                f"prior.centre is over {_FARTHEST_CENTRE:g} MeV from the start. Give MeV, not keV."
            )
        directions = linalg.orth(basis) if self.combinations else basis
        return ParameterPrior(centre, directions, self._precision(start, directions))

    def _precision(self, start: Interaction, directions: Floats) -> Floats:
        for width in (*self.widths.values(), *([] if self.width is None else [self.width])):
            if not 0 < width <= _WIDEST:
                raise InputError(f"A width of the prior is {width:g}. Give 0 to {_WIDEST:g} MeV.")
        widths = _by_parameter(start, "widths", self.widths, self.width or 0)
        if self.covariance is None:
            return np.diag(np.divide(1, widths**2, out=0 * widths, where=widths > 0))
        covariance = np.asarray(self.covariance, float)
        is_square = covariance.shape == (len(widths),) * 2 and np.isfinite(covariance).all()
        if not is_square or not np.allclose(covariance, covariance.T):
            raise InputError(
                f"The prior's covariance must be a symmetric {len(widths)} × {len(widths)} matrix "
                "of finite numbers."
            )
        covariance = covariance + np.diag(widths**2)
        # A parameter that was held in the draws behind the covariance may be held here too.
        kept = np.ix_(*2 * [(np.diag(covariance) > _NARROWEST**2) | directions.any(axis=1)])
        if closed := np.count_nonzero(np.linalg.eigvalsh(covariance[kept]) < _NARROWEST**2):
            raise InputError(
                f"The prior's covariance has no spread in {closed} of its directions, as when it "
                "comes from fewer interactions than there are parameters. Add a width, such as 0.1."
            )
        precision = np.zeros_like(covariance)
        precision[kept] = np.linalg.inv(covariance[kept])
        return precision


def monopoles(start: Interaction) -> dict[str, list[str]]:
    """The diagonal elements of each monopole, and each parameter that is no two-body element."""
    found: dict[str, list[str]] = {}
    for name in start.names:
        if diagonal := re.fullmatch(r"V\((\S+ \S+) \1; J=\d+( T=\d)?\)", name):
            isospin = f";{diagonal[2]}" if diagonal[2] else ""
            found.setdefault(f"monopole({diagonal[1]}{isospin})", []).append(name)
        elif not name.startswith("V("):
            found[name] = [name]
    return found


def _directions(start: Interaction, key: str, given: Combinations) -> dict[str, Floats]:
    groups = monopoles(start)
    directions: dict[str, Floats] = {name: np.zeros(len(start.values)) for name in given}
    for name, weights in given.items():
        for part, weight in weights.items():
            swapped = re.sub(r"^monopole\((\S+) ([^\s;)]+)", r"monopole(\2 \1", str(part))
            matches = fnmatch.filter(groups, str(part)) + fnmatch.filter(groups, swapped)
            found = [term for own in matches for term in groups[own]]
            if str(part).startswith("monopole") and not found:
                nearest = difflib.get_close_matches(part, groups, 1, 0)[0]
                raise InputError(
                    f'prior.{key} names "{part}", which is no monopole. Did you mean "{nearest}"?'
                )
            terms = dict.fromkeys(found or [part], weight)
            directions[name] = directions[name] + _by_parameter(start, key, terms, 0)
    return directions


def _values_like(start: Interaction, other: Interaction) -> Floats:
    """The other's parameters in the start's form and mass scaling, which agree at mid-shell."""
    if other.space.whole != start.space.whole:
        raise InputError(
            f"The prior has an interaction of the {other.space.name} space, but the fit is in the "
            f"{start.space.name} space."
        )
    mass = only_mass(start, other) or start.space.core.mass + sum(start.space.capacities) // 2
    if other.fixed and not np.allclose(_held(other, mass), _held(start, mass), 0, _NARROWEST):
        raise InputError(
            "An interaction of the prior must have the start's fixed part, or none, as its "
            "parameters were fitted beside that. Give this model the same fixed files, such as "
            "the Coulomb force."
        )
    if not other.fixed and has_coulomb(other) != _fits_coulomb(start, mass):
        raise InputError(
            "Of the fitted parameters and an interaction of the prior, only one includes a Coulomb "
            "energy, so they would differ by MeV. Give the Coulomb part as a second file of the "
            "model, which holds it, and the prior's interactions without it."
        )
    if other.names == start.names and not start.combinations:
        return other.values * (other.mass_factors(mass) / start.mass_factors(mass))
    own = replace(other, fixed=()).elements(mass)
    # As in `isoscalar_values`, which this is where the start has the isospin form.
    weights = np.sqrt(term_counts(start.space))
    return np.linalg.lstsq((start.operators(mass) * weights).T, own * weights, rcond=None)[0]


def _held(interaction: Interaction, mass: int) -> Floats:
    """The elements of its fixed parts."""
    return interaction.elements(mass) - replace(interaction, fixed=()).elements(mass)


def _fits_coulomb(start: Interaction, mass: int) -> bool:
    """Whether its parameters hold any of a Coulomb energy. A held part that has it all leaves the
    neutrons nearly alone, while the rest of an isoscalar fit lowers them by half of it."""
    own = replace(start, fixed=())
    held = single_particle_energies(start.space, NEUTRON, _held(start, mass))
    return has_coulomb(own) or (has_coulomb(start) and abs(held.mean()) > _SHARED_COULOMB)


def _by_parameter(
    start: Interaction, key: str, given: Mapping[str, float], default: float | Floats
) -> Floats:
    values = default + np.zeros(len(start.values))
    for name, value in given.items():
        if not np.isfinite(value):
            raise InputError(f"prior.{key} gives {name} as {value}. Write a finite number.")
        values[start.index(name, f"prior.{key}")] = value
    return values

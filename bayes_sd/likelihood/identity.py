"""What makes two models the same: hashes of their meaning, which run folders store.

Stored hashes must hold in every later release. So each part is spelt out here, never read off a
class, and a new setting may enter only where it departs from what earlier releases did.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_sd.likelihood.error_model import Errors
from bayes_sd.likelihood.isoscalar import parts_of
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.prior import Prior
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.shellmodel.interaction import Interaction


def digest(part: Sequence[Any]) -> str:
    return hashlib.sha256(_spell([part]).encode()).hexdigest()[:32]


def of_interaction(interaction: Interaction) -> list[Any]:
    own, *held = parts_of(interaction)
    limits, hw, _ = interaction.space.truncation
    space = interaction.space
    settings = {
        "limits": [(limit.orbits, limit.most) for limit in limits],
        "hw": hw is not None and [hw],
        "lawson": space.lawson,
    }
    return [*_of_part(own), *map(_of_part, held), *_stated(settings)]


def _of_part(part: Interaction) -> list[Any]:
    space, scaling = part.space, part.scaling
    protons, neutrons = ([(o.nodes, o.ell, o.two_j) for o in own] for own in space.by_kind)
    settings = {
        "proton_neutron": part.proton_neutron and [neutrons, space.core.neutrons],
        "combinations": part.combinations and [part.combinations.weights],
    }
    return [
        (protons, space.core.protons),
        part.values,
        (scaling.reference_mass, scaling.power),
        *_stated(settings),
    ]


def of_levels(table: LevelTable) -> list[Any]:
    states = [
        (
            (s.nucleus.protons, s.nucleus.neutrons),
            s.two_j,
            "any" if s.two_t is None else s.two_t,
            s.rank,
            *[s.parity] * s.signed,
        )
        for s in table.states
    ]
    pairs = zip(states, table.levels, strict=True)
    return [[(state, level.kind, level.energy, level.error) for state, level in pairs]]


def of_errors(errors: Errors) -> list[Any]:
    unstated = {
        "model": "nucleus",
        "scales": "inferred",
        "sigma_level": None,
        "sigma_nucleus": None,
        "level_growth": None,
        "correlation_length": None,
        "degrees_of_freedom": None,
        "chi2_at": "map",
        "share_reference_error": True,
    }
    given = ((key, getattr(errors, key)) for key in sorted(unstated))
    return [(key, value) for key, value in given if value != unstated[key]]


def of_prior(prior: Prior, start: Interaction) -> list[Any]:
    settings = {
        "centre": sorted(prior.centres(start).items()),
        "combinations": list(prior.basis(start).values()) if prior.combinations else None,
        "covariance": prior.covariance is not None and [np.asarray(prior.covariance)],
        "fixed": list(prior.fixed),
        "free_combinations": prior.free_combinations,
        "isoscalar": prior.isoscalar or bool(prior.isospin_breaking),
        "isospin_breaking": [sorted(own.items()) for own in prior.isospin_breaking.values()],
        "kind": prior.is_gaussian and "gaussian",
        "proton_neutron": prior.proton_neutron,
        "width": prior.width,
        "widths": sorted(prior.widths.items()),
    }
    return _stated(settings)


def of_strengths(rows: Sequence[MeasuredStrength], fixed: Mapping[str, float]) -> list[Any]:
    return [[(r.name, r.value, r.error, r.sign_measured) for r in rows], sorted(fixed.items())]


def _stated(settings: Mapping[str, Any]) -> list[Any]:
    return [(key, value) for key, value in settings.items() if value]


def _spell(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.shape}{hashlib.sha256(value.astype('<f8').tobytes()).hexdigest()}"
    if isinstance(value, list | tuple):
        return f"({','.join(map(_spell, value))})"
    return repr(value if isinstance(value, str) else float(value))

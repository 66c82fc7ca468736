"""What makes two models the same: hashes of their meaning, which run folders store.

Stored hashes must hold in every later release. So each part is spelt out here, never read off a
class, and a new setting may enter only where it departs from what earlier releases did.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.interaction import Interaction

_UNSTATED: dict[str, dict[str, object]] = {
    "errors": {
        "model": "nucleus",
        "scales": "inferred",
        "chi2_at": "map",
        "share_reference_error": True,
    },
    "prior": {"kind": "flat", "fixed": []},
    "laplace": {"also_at_start": False},
}
"""The values that a hash leaves out, beside None. They stay, whatever the defaults become."""


def fingerprints(
    interaction: Interaction, table: LevelTable, settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, str]:
    """Of each part that the posterior depends on. Names, notes and budgets are not among them."""
    space, scaling = interaction.space, interaction.scaling
    orbits = [(orbit.nodes, orbit.ell, orbit.two_j) for orbit in space.orbits]
    levels = [
        (
            ((state.nucleus.protons, state.nucleus.neutrons), state.two_j, state.two_t, state.rank),
            level.kind,
            level.energy,
            level.error,
        )
        for state, level in zip(table.states, table.levels, strict=True)
    ]
    parts: dict[str, object] = {
        "interaction": (
            (orbits, space.core),
            interaction.values,
            (scaling.reference_mass, scaling.power),
        ),
        "levels": [levels],
    }
    for section, unstated in _UNSTATED.items():
        given = settings[section].items()
        parts[section] = sorted((k, v) for k, v in given if v not in (None, unstated.get(k)))
    return {
        name: hashlib.sha256(_spell([part]).encode()).hexdigest()[:32]
        for name, part in parts.items()
    }


def _spell(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.shape}{hashlib.sha256(value.astype('<f8').tobytes()).hexdigest()}"
    if isinstance(value, list | tuple):
        return f"({','.join(map(_spell, value))})"
    return repr(value if isinstance(value, str) else float(value))

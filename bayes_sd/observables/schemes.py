"""A predicted decay scheme, and the table in which those of several runs stand side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from bayes_sd.display import Tabular
from bayes_sd.errors import InputError
from bayes_sd.observables.prediction import Estimate, Prediction
from bayes_sd.observables.rounding import band_text, measured_text
from bayes_sd.observables.statistics import Band
from bayes_sd.quantities.operators import MULTIPOLES
from bayes_sd.quantities.setting import Measured
from bayes_sd.shellmodel.nucleus import Nucleus, State

if TYPE_CHECKING:
    import pandas

ENERGY, SHARE = "Ex", "branch"
QUANTITIES = (ENERGY, SHARE, "logft", *(f"B{name}" for name in MULTIPOLES))


@dataclass(frozen=True, eq=False, repr=False)
class DecayScheme(Tabular):
    """The main branches of one state.

    Attributes:
        lifetime: the beta half-life in s, or the mean life by gamma decay in ps.
        energy: the initial state's excitation energy, in a gamma decay.
        q_values: for each daughter of a beta decay, the MeV from its ground state to `initial`.
        branches: for each final state, the highest first, its `Ex`, its share `branch`, and its
            `logft`, or the strength of each multipole that is allowed, such as `BE2`.
        prediction: all these estimates, and those of some weaker gamma branches, with correlations.
    """

    kind: Literal["beta", "gamma"]
    initial: State
    lifetime: Estimate
    energy: Estimate | None
    q_values: Mapping[Nucleus, float]
    branches: Mapping[State, Mapping[str, Estimate]]
    prediction: Prediction

    def __repr__(self) -> str:
        return f"<DecayScheme: {self.kind} decay of {self.initial}, {self.prediction!r}>"

    @property
    def others(self) -> Band:
        """The share of all the branches that are not listed."""
        listed = np.sum([own[SHARE].draws for own in self.branches.values()], axis=0)
        return Band.from_draws(np.maximum(1 - listed, 0).round(12))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "kind": self.kind,
            "initial": str(self.initial),
            "lifetime": self.lifetime.to_dict(),
            "energy": self.energy and self.energy.to_dict(),
            "q_values": {str(daughter): q for daughter, q in self.q_values.items()},
            "branches": [
                {"final": str(final)} | {key: each.to_dict() for key, each in own.items()}
                for final, own in self.branches.items()
            ],
            "others": asdict(self.others),
            "draws": len(self.lifetime.draws),
        }

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each estimate."""
        return self.prediction.to_pandas()


class Column(NamedTuple):
    """One quantity as text: under the name of each run, and of `measured`, a cell for each row."""

    quantity: str
    cells: dict[str, list[str]]


def column(
    quantity: str, runs: Mapping[str, Sequence[Estimate | None]], *, math: bool = False
) -> Column:
    """From each run's estimate in each row. A share is in percent."""
    scale = 100 if quantity == SHARE else 1

    def band(estimate: Estimate) -> Band:
        return Band(scale * estimate.median, scale * estimate.p16, scale * estimate.p84)

    def measured(row: Iterable[Estimate | None]) -> str:
        for estimate in row:
            if estimate and (own := estimate.measured):
                scaled = Measured(scale * own.value, scale * own.error, own.sign_measured)
                return measured_text(scaled, band(estimate), math=math)
        return ""

    cells = {
        name: [band_text(band(each), math=math) if each else "" for each in own]
        for name, own in runs.items()
    }
    known = [measured(row) for row in zip(*runs.values(), strict=True)]
    return Column(quantity, cells | ({"measured": known} if any(known) else {}))


def final_states(schemes: Mapping[str, DecayScheme]) -> list[State]:
    """Those that any of these runs lists, the highest first."""
    if len({(scheme.kind, scheme.initial) for scheme in schemes.values()}) != 1:
        found = (f"{name} has the {s.kind} decay of {s.initial}" for name, s in schemes.items())
        raise InputError(f"These are not one decay: {'; '.join(found)}. Ask for each run alone.")
    heights = {
        final: own[ENERGY].median - scheme.q_values.get(final.nucleus, 0)
        for scheme in reversed(list(schemes.values()))
        for final, own in scheme.branches.items()
    }
    return sorted(heights, key=lambda final: -heights[final])


def estimates_by_run(
    schemes: Mapping[str, DecayScheme], quantity: str
) -> dict[str, list[Estimate | None]]:
    """For each of the `final_states`, after the initial state's."""
    finals = final_states(schemes)
    return {
        name: [
            scheme.energy if quantity == ENERGY else None,
            *(scheme.branches.get(final, {}).get(quantity) for final in finals),
        ]
        for name, scheme in schemes.items()
    }


def branch_columns(schemes: Mapping[str, DecayScheme], *, math: bool = False) -> list[Column]:
    """The first row is the initial state's, and the others are those of the `final_states`."""
    found = (column(each, estimates_by_run(schemes, each), math=math) for each in QUANTITIES)
    return [each for each in found if any(map(any, each.cells.values()))]

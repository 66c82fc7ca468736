"""The result of propagating draws to observables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.display import Tabular, frame
from bayes_sd.observables.checking import EmulatorCheck
from bayes_sd.observables.measured import pull_of
from bayes_sd.observables.rounding import digits_of, shown
from bayes_sd.observables.statistics import Band, Drivers
from bayes_sd.quantities.constants import Constant
from bayes_sd.quantities.kinds import Observable
from bayes_sd.quantities.labels import Label
from bayes_sd.quantities.setting import Measured
from bayes_sd.shellmodel.nucleus import State

if TYPE_CHECKING:
    import pandas
    import xarray

Method = Literal["emulator", "exact", "linear"]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """One observable over the draws, in its `unit`.

    Attributes:
        band, draws: with every source of error together.
        parameter, parameter_draws: with the interaction's uncertainty alone.
        theory: the shift that the theory error adds, if the observable has one.
        from_constants: the shift that errors on the constants add, if they have any.
        method: the one finally used, which is `exact` where the emulator failed its check.
        drivers: None if the observable does not vary, or the draws are too few to tell.
        start: the starting interaction's value, with the same constants, if it has one.
        measured: the measured value, where a table has it.
        remarks: what the error bar lacks, and which particle thresholds a level lies above.
        provenance: whose calibration it has, where that is not simply the run's own.
        notes, warnings: what the result rests on, and why to doubt it.
    """

    observable: Observable
    states: dict[Label, State]
    band: Band
    parameter: Band
    theory: Band | None
    from_constants: Band | None
    draws: Floats
    parameter_draws: Floats
    method: Method
    emulator: EmulatorCheck | None
    drivers: Drivers | None
    constants: dict[str, Constant]
    notes: list[str]
    warnings: list[str]
    remarks: list[str] = field(default_factory=list)
    provenance: list[str] = field(default_factory=list)
    start: float | None = None
    measured: Measured | None = None

    def __repr__(self) -> str:
        median, p16, p84 = (
            shown(v, digits_of(self.band)) for v in (self.median, self.p16, self.p84)
        )
        text = f"{self.name} = {median} ({p16} to {p84}) {self.unit}"
        return f"<Estimate: {'; '.join([text, *self.remarks, *self.warnings])}>"

    @property
    def name(self) -> str:
        return self.observable.name

    @property
    def unit(self) -> str:
        return self.observable.unit

    @property
    def median(self) -> float:
        return self.band.median

    @property
    def p16(self) -> float:
        return self.band.p16

    @property
    def p84(self) -> float:
        return self.band.p84

    @property
    def all_text(self) -> str:
        remarks = [f"{remark[0].upper()}{remark[1:]}." for remark in self.remarks]
        return " ".join(self.provenance + self.notes + self.warnings + remarks)

    @property
    def pull(self) -> float | None:
        """How many σ the measured value lies above the median. It needs a theory error."""
        return pull_of(self.measured, self.band) if self.measured and self.theory else None

    def to_dict(self) -> dict[str, Any]:
        parts = {
            key: None if (part := getattr(self, key)) is None else asdict(part)
            for key in ("parameter", "theory", "from_constants", "emulator", "drivers", "measured")
        }
        return {
            "name": self.name,
            **asdict(self.band),
            "unit": self.unit,
            "method": self.method,
            "start": self.start,
            "pull": self.pull,
            **parts,
            "states": [str(state) for state in self.states.values()],
            "constants": {name: asdict(constant) for name, constant in self.constants.items()},
            "remarks": self.remarks,
            "notes": self.provenance + self.notes,
            "warnings": self.warnings,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Tabular):
    """Estimates in the order asked for, found by name or position, and their `correlation`."""

    estimates: Sequence[Estimate]
    correlation: Floats

    def __repr__(self) -> str:
        return "\n  ".join(["<Prediction:", *map(repr, self)]) + ">"

    def __len__(self) -> int:
        return len(self.estimates)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self.estimates)

    def __getitem__(self, key: str | int) -> Estimate:
        if isinstance(key, str):
            return {estimate.name: estimate for estimate in self}[key]
        return self.estimates[key]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "observables": [estimate.to_dict() for estimate in self],
            "correlation": self.correlation.tolist(),
            "draws": len(self[0].draws),
        }

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each observable. `to_dataset` has the draws."""
        return frame(
            {"observable": e.name, **asdict(e.band), "unit": e.unit, "start": e.start}
            | {"measured": e.measured and e.measured.value, "pull": e.pull}
            | {"remarks": "; ".join(e.remarks + e.warnings + e.provenance)}
            for e in self
        ).set_index("observable")

    def to_dataset(self) -> "xarray.Dataset":
        """`value` and `parameter_only` by draw and observable.

        Names are a coordinate, since netCDF allows no slash in the name of a variable.
        """
        import xarray

        dimensions = ("draw", "observable")
        return xarray.Dataset(
            {
                "value": (dimensions, np.column_stack([e.draws for e in self])),
                "parameter_only": (dimensions, np.column_stack([e.parameter_draws for e in self])),
            },
            {
                "draw": np.arange(len(self[0].draws)),
                "observable": [e.name for e in self],
                "unit": ("observable", [e.unit for e in self]),
                "method": ("observable", [e.method for e in self]),
                "notes": ("observable", [e.all_text for e in self]),
            },
        )

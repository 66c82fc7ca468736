"""The keys of a model's TOML file, and messages for those that are wrong."""

import difflib
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bayes_sd.errors import InputError
from bayes_sd.samplers.sampling import MAX_DRAWS

Energy = Annotated[float, Field(gt=0, le=5)]
Count = Annotated[int, Field(ge=1)]
_ALTERNATIVE = re.compile(r"str|(dict|list)\[.*")
"""What Pydantic adds to a key, to say which of its types was tried."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class InteractionSection(_Section):
    file: str | Annotated[list[str], Field(min_length=1)]
    space: str | None = None
    mass_scaling: str | None = None
    limits: str | list[str] = []
    hw: Annotated[int, Field(ge=0)] | None = None
    lawson: Annotated[float, Field(ge=0, le=100)] | None = None


class LevelsSection(_Section):
    file: str
    nuclei: list[str] | None = None
    exclude: list[str] = []
    min_mass: Count | None = None
    max_mass: Count | None = None
    max_excitation: Annotated[float, Field(ge=0)] | None = None
    max_dimension: Count | None = None
    keep_outliers: bool = False


class ErrorsSection(_Section):
    model: Literal["absolute", "excitation", "nucleus"] = "nucleus"
    scales: Literal["fixed", "chi2", "rescaled", "inferred"] = "inferred"
    sigma_level: Energy | None = None
    sigma_nucleus: Energy | None = None
    level_growth: Annotated[float, Field(gt=0, le=1)] | None = None
    correlation_length: Annotated[float, Field(gt=0, le=100)] | None = None
    degrees_of_freedom: Annotated[float, Field(ge=1, le=1000)] | None = None
    chi2_at: Literal["map", "start"] = "map"
    share_reference_error: bool = True


class StrengthsSection(_Section):
    file: str
    fixed: dict[str, float] = {}


class PriorSection(_Section):
    kind: Literal["flat", "gaussian"] = "flat"
    width: Energy | None = None
    widths: dict[str, Energy] = {}
    centre: str | dict[str, float] = {}
    covariance: str | None = None
    run: str | None = None
    interactions: list[str] = []
    fixed: list[str] = []
    combinations: str | dict[str, dict[str, float]] | list[str] | None = None
    free_combinations: Count | None = None
    isoscalar: bool = False
    proton_neutron: bool = False
    isospin_breaking: dict[str, dict[str, float]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sources = sum(map(bool, (self.covariance, self.run, self.interactions)))
        if sources > 1:
            raise ValueError("covariance, run and interactions each give the covariance. Keep one")
        if (self.kind == "gaussian") != bool(self.width or self.widths or sources):
            raise ValueError('kind = "gaussian" and a width (MeV) or a covariance go together')
        return self


class LaplaceSection(_Section):
    also_at_start: bool = False


class SamplingSection(_Section):
    min_ess: Annotated[float, Field(ge=1, le=MAX_DRAWS)] = 400
    max_rhat: Annotated[float, Field(gt=1)] = 1.01
    max_draws: Annotated[int, Field(ge=1, le=MAX_DRAWS)] = 40_000


class ModelFile(_Section):
    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,79}$")] | None = None
    note: str = ""
    interaction: InteractionSection
    levels: LevelsSection
    strengths: StrengthsSection | None = None
    errors: ErrorsSection = ErrorsSection()
    prior: PriorSection = PriorSection()
    laplace: LaplaceSection = LaplaceSection()
    sampling: SamplingSection = SamplingSection()


def validate(document: dict[str, Any]) -> ModelFile:
    try:
        return ModelFile.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the better thing to report.
        # A key that is text or a table fails as both, and the deeper failure says more.
        problem = min(
            error.errors(), key=lambda each: (each["type"] != "extra_forbidden", -len(each["loc"]))
        )
    key = ".".join(str(part) for part in problem["loc"] if not _ALTERNATIVE.fullmatch(str(part)))
    if problem["type"] == "extra_forbidden":
        raise InputError(f"Unknown key {key}. Did you mean {_nearest_key(key)}?")
    if problem["type"] == "missing":
        raise InputError(
            f"The key {key} is missing. `bayes-sd init DIR` writes a model to start from."
        )
    if problem["type"] == "value_error":
        raise InputError(f"In [{key}], {problem['ctx']['error']}.")
    if key == "name":
        raise InputError(
            "The name is also the run folder's. Use letters, digits, spaces and . + - _"
        )
    if problem["type"] == "model_type":
        raise InputError(
            f"{key} must be a section. Write [{key}], with its keys on the lines below."
        )
    unit = " (energies are in MeV)" * (
        problem["type"] == "less_than_equal" and any(w in key for w in ("sigma", "width", "growth"))
    )
    raise InputError(
        f"{key} is {problem['input']!r}: {problem['msg'].removeprefix('Input ')}{unit}."
    )


def _nearest_key(key: str) -> str:
    known = list(ModelFile.model_fields)
    for name, field in ModelFile.model_fields.items():
        for section in get_args(field.annotation) or [field.annotation]:
            known += [f"{name}.{inner}" for inner in getattr(section, "model_fields", ())]

    def likeness(candidate: str) -> float:
        pairs = ((key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)

    return max(known, key=likeness)

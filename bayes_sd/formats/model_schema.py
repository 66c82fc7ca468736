"""The keys of a model's TOML file, and messages for those that are wrong."""

import difflib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bayes_sd.errors import InputError

MAX_DRAWS = 200_000
Energy = Annotated[float, Field(gt=0, le=5)]
Count = Annotated[int, Field(ge=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class InteractionSection(_Section):
    file: str
    space: str | None = None
    mass_scaling: str | None = None


class LevelsSection(_Section):
    file: str
    nuclei: list[str] | None = None
    exclude: list[str] = []
    min_mass: Count | None = None
    max_mass: Count | None = None
    max_excitation: Annotated[float, Field(ge=0)] | None = None
    max_dimension: Count | None = None


class ErrorsSection(_Section):
    model: Literal["absolute", "excitation", "nucleus"] = "nucleus"
    scales: Literal["fixed", "chi2", "rescaled", "inferred"] = "inferred"
    sigma_level: Energy | None = None
    sigma_nucleus: Energy | None = None
    level_growth: Annotated[float, Field(gt=0, le=1)] | None = None
    correlation_length: Annotated[float, Field(gt=0, le=100)] | None = None
    chi2_at: Literal["map", "start"] = "map"
    share_reference_error: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("sigma_nucleus", "correlation_length"):
            if getattr(self, key) is not None and self.model != "nucleus":
                raise ValueError(f'{key} needs model = "nucleus". Remove one of them')
        needed = ["sigma_level"] + ["sigma_nucleus"] * (self.model == "nucleus")
        if self.scales in ("fixed", "rescaled") and any(getattr(self, k) is None for k in needed):
            raise ValueError(f'scales = "{self.scales}" needs {" and ".join(needed)}, in MeV')
        if self.chi2_at == "start" and self.scales not in ("chi2", "rescaled"):
            raise ValueError('chi2_at needs scales = "chi2" or "rescaled". Remove it')
        return self


class PriorSection(_Section):
    kind: Literal["flat", "gaussian"] = "flat"
    width: Energy | None = None
    free_combinations: Count | None = None
    fixed: list[str] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.kind == "gaussian") != (self.width is not None):
            raise ValueError('kind = "gaussian" and width (MeV) go together. Give both or neither')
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
    errors: ErrorsSection = ErrorsSection()
    prior: PriorSection = PriorSection()
    laplace: LaplaceSection = LaplaceSection()
    sampling: SamplingSection = SamplingSection()


def validate(document: dict[str, Any]) -> ModelFile:
    try:
        return ModelFile.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the better thing to report.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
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
        problem["type"] == "less_than_equal" and "sampling" not in key
    )
    raise InputError(
        f"{key} is {problem['input']!r}: {problem['msg'].removeprefix('Input ')}{unit}."
    )


def _nearest_key(key: str) -> str:
    known = list(ModelFile.model_fields)
    for name, field in ModelFile.model_fields.items():
        known += [f"{name}.{inner}" for inner in getattr(field.annotation, "model_fields", ())]

    def likeness(candidate: str) -> float:
        pairs = ((key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)

    return max(known, key=likeness)

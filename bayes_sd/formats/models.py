"""Models to and from TOML files."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import tomli_w

from bayes_sd.errors import InputError
from bayes_sd.formats.interaction_parts import (
    INTERACTION_FILE,
    interaction_files,
    interaction_section,
    require_same_when_read,
    write_parts,
)
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.formats.model_schema import LevelsSection, validate
from bayes_sd.formats.model_settings import beside, read_settings, read_start
from bayes_sd.formats.prior_files import (
    COVARIANCE_FILE,
    prior_section,
    read_prior,
    write_covariance,
)
from bayes_sd.formats.strength_tables import read_strengths, write_strengths
from bayes_sd.formats.text import located, plain_text, write_lines
from bayes_sd.likelihood.error_model import Errors
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.model import Model
from bayes_sd.resources import MODELS
from bayes_sd.samplers.sampling import Rule
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import ValenceSpace

LEVELS_FILE, STRENGTHS_FILE = "levels.csv", "strengths.csv"
MODEL_FILES = (
    "model.toml",
    LEVELS_FILE,
    INTERACTION_FILE,
    "fixed_[0-9]*.csv",
    STRENGTHS_FILE,
    COVARIANCE_FILE,
)
"""Patterns of all that `save_model` may write."""


def built_in_models() -> list[str]:
    return sorted(path.stem for path in MODELS.glob("*.toml"))


def model_path(source: str | Path) -> Path:
    """The file of a built-in name, a TOML file, or a folder that holds `model.toml`."""
    if isinstance(source, str) and source.lower() in built_in_models():
        return MODELS / f"{source.lower()}.toml"
    path = Path(source)
    if not path.exists():
        raise InputError(
            f"{source} is neither a file nor a built-in model ({', '.join(built_in_models())})."
        )
    return path / "model.toml" if path.is_dir() else path


def load_model(source: str | Path) -> Model:
    """Read a built-in model by its name, or a TOML file."""
    path = model_path(source)
    with located(path):
        settings = read_settings(path)
        given = settings.interaction
        as_given = read_start(path, given).truncated(given.limits, given.hw, given.lawson)
        prior = read_prior(settings.prior, as_given, partial(beside, path))
        interaction = prior.parametrised(as_given)
        whole = read_levels(beside(path, settings.levels.file), interaction)
        is_selected = _selection(whole, settings.levels, interaction.space)
        strengths = settings.strengths
        rows = read_strengths(beside(path, strengths.file), interaction) if strengths else []
        rows = [row for row in rows if all(is_selected(end.nucleus) for end in row.element.labels)]
        if strengths and not rows:
            raise InputError("The keys of [levels] leave no strength to fit. Remove [strengths].")
        return Model(
            as_given,
            _select_levels(whole, is_selected, settings.levels.max_excitation),
            Errors(**settings.errors.model_dump()),
            prior,
            rows,
            strengths.fixed if strengths else {},
            settings.name or _default_name(path),
            settings.note,
            settings.laplace.also_at_start,
            Rule(**settings.sampling.model_dump()),
            path,
            settings.levels.keep_outliers,
        )


def model_document(model: Model) -> dict[str, Any]:
    """The keys of its TOML file, with every default spelt out, for the files of `save_model`."""
    errors = {key: value for key, value in asdict(model.errors).items() if value is not None}
    document = {
        "name": model.name,
        "note": model.note,
        "interaction": interaction_section(model.given_interaction),
        "levels": {"file": LEVELS_FILE, "keep_outliers": model.keep_outliers},
        "strengths": {"file": STRENGTHS_FILE, "fixed": dict(model.fixed_constants)},
        "errors": errors,
        "prior": prior_section(model.prior, model.prior_interaction),
        "laplace": {"also_at_start": model.also_at_start},
        "sampling": asdict(model.rule) | {"max_draws": int(model.rule.max_draws)},
    }
    if not model.strengths:
        del document["strengths"]
    # A round trip turns NumPy's numbers into Python's.
    return json.loads(json.dumps(document, default=lambda number: number.item()))


def require_storable(model: Model) -> None:
    """A model made in Python may hold what a model file may not, and could not be read back."""
    try:
        require_same_when_read(model.given_interaction)
        validate(model_document(model))
    except InputError as error:
        raise InputError(f"This model cannot be stored in a model file. {error}") from None


def model_text(model: Model) -> str:
    return tomli_w.dumps(model_document(model))


def files_of(model: Model) -> list[str]:
    """The names of those that `save_model` writes."""
    has = {
        STRENGTHS_FILE: bool(model.strengths),
        COVARIANCE_FILE: model.prior.covariance is not None,
    }
    tables = ["model.toml", LEVELS_FILE, *interaction_files(model.given_interaction)]
    return tables + [name for name in has if has[name]]


def save_model(model: Model, folder: Path) -> None:
    """Write a copy that stands alone."""
    require_storable(model)
    folder.mkdir(parents=True, exist_ok=True)
    write_parts(model.given_interaction, folder)
    write_levels(model.given_table, folder / LEVELS_FILE)
    if model.strengths:
        write_strengths(model.strengths, folder / STRENGTHS_FILE)
    if model.prior.covariance is not None:
        write_covariance(model.prior.covariance, model.prior_interaction, folder / COVARIANCE_FILE)
    write_lines(folder / "model.toml", model_text(model).splitlines())


def _default_name(path: Path) -> str:
    """The file's or its folder's, with `_` for each character that a stored name may not hold."""
    name = path.resolve().parent.name if path.stem == "model" else path.stem
    return re.sub(r"^\W|[^\w .+-]", "_", plain_text(name))[:80] or "model"


def _selection(
    table: LevelTable, wanted: LevelsSection, space: ValenceSpace
) -> Callable[[Nucleus], bool]:
    """Whether the keys of `[levels]` keep a nucleus. One not in the table follows its mirror."""

    def named(key: str, names: list[str]) -> set[Nucleus]:
        nuclei = {Nucleus.from_name(name) for name in names}
        if absent := sorted(nuclei - set(table.nuclei)):
            raise InputError(f"levels.{key} names {absent[0]}, which {wanted.file} does not have.")
        return nuclei

    only, excluded = named("nuclei", wanted.nuclei or []), named("exclude", wanted.exclude)

    def is_selected(nucleus: Nucleus) -> bool:
        listed = nucleus if nucleus in table.nuclei else nucleus.mirror
        return (
            (wanted.nuclei is None or listed in only)
            and listed not in excluded
            and (wanted.min_mass or 0) <= nucleus.mass <= (wanted.max_mass or nucleus.mass)
            and (wanted.max_dimension is None or dimension(space, nucleus) <= wanted.max_dimension)
        )

    return cache(is_selected)


def _select_levels(
    table: LevelTable, is_selected: Callable[[Nucleus], bool], highest: float | None
) -> LevelTable:
    levels = tuple(
        level
        for level in table.levels
        if is_selected(level.state.nucleus)
        and (highest is None or level.kind == "absolute" or level.energy <= highest)
    )
    if not levels:
        raise InputError("The keys of [levels] leave no level to fit. Widen the selection.")
    return LevelTable(levels)

"""A model: an interaction, levels, an error model and a prior, described by a TOML file."""

import difflib
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from bayes_sd.errors import InputError
from bayes_sd.formats.identity import fingerprints
from bayes_sd.formats.interactions import parse_mass_scaling, read_interaction, write_interaction
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.formats.model_schema import LevelsSection, ModelFile, validate
from bayes_sd.formats.spaces import read_space
from bayes_sd.formats.text import located, plain_text, read_lines, write_lines
from bayes_sd.likelihood.error_model import ErrorModel
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.likelihood.mirrors import merge_mirrors
from bayes_sd.resources import MODELS
from bayes_sd.samplers.sampling import Rule
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SPACES, ValenceSpace

_FIRST_GUESS = 0.1
"""MeV, for a σ that the fit will set."""
_FILE_NAME = re.compile(r"""(\b(?:file|space)[ \t]*=[ \t]*(?:"[^"\n]*"|'[^'\n]*'))""")
OWN_TABLES = {"interaction": {"file": "interaction.csv"}, "levels": {"file": "levels.csv"}}


@dataclass(frozen=True, eq=False)
class Model:
    """`table` holds the selected levels only. `settings` is the TOML file, checked."""

    name: str
    interaction: Interaction
    table: LevelTable
    settings: ModelFile
    path: Path | None = None

    @property
    def errors(self) -> ErrorModel:
        """The error model, at the scales that the file gives or that the fit starts from."""
        given = self.settings.errors
        scales = {
            "sigma_level": given.sigma_level or _FIRST_GUESS,
            "sigma_nucleus": (given.sigma_nucleus or _FIRST_GUESS) * (given.model == "nucleus"),
            "level_growth": given.level_growth,
            "correlation_length": given.correlation_length,
        }
        present = {name: value for name, value in scales.items() if value}
        return ErrorModel(self.table, given.model, present, given.share_reference_error)

    def rule(self, *, min_ess: float | None = None, max_draws: int | None = None) -> Rule:
        """When sampling stops: as the file says, but for what is given here."""
        given = {"min_ess": min_ess, "max_draws": max_draws}
        document = self.settings.model_dump()
        document["sampling"] |= {key: value for key, value in given.items() if value is not None}
        return Rule(**validate(document).sampling.model_dump())

    @property
    def fingerprints(self) -> dict[str, str]:
        return fingerprints(self.interaction, self.table, self.settings.model_dump())

    @property
    def resolved(self) -> str:
        """TOML with every default spelt out, for the files that `save_model` writes."""
        return tomli_w.dumps(
            self.settings.model_dump(exclude_none=True) | {"name": self.name} | OWN_TABLES
        )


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
    path = model_path(source)
    with located(path):
        try:
            settings = validate(tomllib.loads("\n".join(read_lines(path, verbatim=_FILE_NAME))))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{error}. In TOML, text needs straight quotes, paths use /, and decimals use a "
                "point."
            ) from None
        given = settings.interaction
        space = given.space and read_space(
            given.space if given.space.lower() in SPACES else _beside(path, given.space)
        )
        scaling = parse_mass_scaling(given.mass_scaling) if given.mass_scaling else None
        interaction = read_interaction(
            _beside(path, given.file), space=space or None, scaling=scaling
        )
        table = _select(
            read_levels(_beside(path, settings.levels.file), interaction),
            settings.levels,
            interaction.space,
        )
        _check_prior(settings, interaction)
    default_name = path.resolve().parent.name if path.stem == "model" else path.stem
    return Model(settings.name or default_name, interaction, table, settings, path)


def save_model(model: Model, folder: Path) -> None:
    """Write a copy that stands alone."""
    folder.mkdir(parents=True, exist_ok=True)
    write_interaction(model.interaction, folder / OWN_TABLES["interaction"]["file"])
    write_levels(model.table, folder / OWN_TABLES["levels"]["file"])
    write_lines(folder / "model.toml", model.resolved.splitlines())


def _beside(model: Path, name: str) -> Path:
    """The file as it is named or, if an editor made its hyphen a dash, by the plain name."""
    typed, plain = model.parent / name, model.parent / plain_text(name)
    # Unlike Path.exists, this leaves an unreadable folder for the reader to report.
    return plain if os.path.exists(plain) and not os.path.exists(typed) else typed


def _select(table: LevelTable, wanted: LevelsSection, space: ValenceSpace) -> LevelTable:
    def named(key: str, names: list[str]) -> set[Nucleus]:
        nuclei = {Nucleus.from_name(name) for name in names}
        if absent := sorted(nuclei - set(table.nuclei)):
            raise InputError(f"levels.{key} names {absent[0]}, which {wanted.file} does not have.")
        return nuclei

    nuclei = set(table.nuclei) if wanted.nuclei is None else named("nuclei", wanted.nuclei)
    nuclei = {
        nucleus
        for nucleus in nuclei - named("exclude", wanted.exclude)
        if (wanted.min_mass or 0) <= nucleus.mass <= (wanted.max_mass or nucleus.mass)
        and (wanted.max_dimension is None or dimension(space, nucleus) <= wanted.max_dimension)
    }

    def is_low(level: Level) -> bool:
        limit = wanted.max_excitation
        return limit is None or level.kind == "absolute" or level.energy <= limit

    levels = tuple(lv for lv in table.levels if lv.state.nucleus in nuclei and is_low(lv))
    if not levels:
        raise InputError("The keys of [levels] leave no level to fit. Widen the selection.")
    return merge_mirrors(LevelTable(levels))


def _check_prior(settings: ModelFile, interaction: Interaction) -> None:
    names, prior = interaction.names, settings.prior
    for name in prior.fixed:
        if name not in names:
            nearest = difflib.get_close_matches(name, names, 1, 0)[0]
            raise InputError(
                f'prior.fixed names "{name}", which is no parameter. Did you mean "{nearest}"?'
            )
    free = len(names) - len(set(prior.fixed))
    if not 1 <= (prior.free_combinations or free) <= free:
        raise InputError(
            f"[prior] leaves {free} parameters to fit. At least one, and any free_combinations, "
            "must be among them."
        )

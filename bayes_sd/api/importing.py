"""The public function that makes a level table from ENSDF files."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bayes_sd.api.sources import default_interaction
from bayes_sd.display import Table
from bayes_sd.errors import InputError
from bayes_sd.formats.ensdf import read_adopted_levels
from bayes_sd.formats.exchange import require_new
from bayes_sd.formats.interactions import read_interaction
from bayes_sd.formats.level_schemes import Rules, Scheme
from bayes_sd.formats.level_tables import write_levels
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.results.workers import running
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner

_HEADINGS = ("nucleus", "energy_MeV", "Jpi", "cause", "detail")


class LeftOut(NamedTuple):
    """An adopted level that the table lacks. `energy` is in MeV, and `spin` as ENSDF has it."""

    nucleus: Nucleus
    energy: float
    spin: str
    cause: str
    detail: str


@dataclass(frozen=True, repr=False)
class ImportedLevels:
    """What `import_levels` gives.

    Attributes:
        table: the levels, with the ranks that the program gave them.
        left_out: the other adopted levels of the space's nuclei, each with its `cause`.
        files: those written, if any: the table, and the list of what was left out.
    """

    table: LevelTable
    left_out: Table[LeftOut]
    files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<ImportedLevels: {len(self.table)} ranked, {len(self.left_out)} left out>"


def import_levels(
    files: str | Path | Iterable[str | Path],
    interaction: Interaction | str | Path | None = None,
    out: str | Path | None = None,
    *,
    nuclei: Iterable[str] | None = None,
    max_rank: int = 4,
    max_excitation: float = 10.0,
    max_dimension: int = 1_000_000,
    window: float = 0.6,
    tentative: bool = False,
    force: bool = False,
    runner: Runner | None = None,
) -> ImportedLevels:
    """Make a level table from the adopted levels in ENSDF files, and write it to `out`, if given.

    Levels with a firm J and parity are ranked against `interaction`, by default USDB, whose state
    must lie within `window` MeV. The ranks are the program's, and no evaluator has checked them.
    For `nuclei` of the pf shell, the default is GXPF1A.
    `tentative` adds levels whose one J and parity are in brackets, where their state is clear.
    """
    nuclei = nuclei if isinstance(nuclei, str | None) else list(nuclei)
    if not isinstance(interaction, Interaction):
        interaction = read_interaction(interaction or default_interaction(nuclei))
    if not (0 < window <= 5 and 0 < max_excitation <= 60 and max_rank >= 1):
        raise InputError(
            "The window is from 0 to 5 MeV, the highest excitation energy from 0 to 60 MeV, and "
            "the highest rank at least 1."
        )
    paths = (
        () if out is None else (Path(out), Path(out).with_name(f"{Path(out).stem}_left_out.csv"))
    )
    if paths and paths[0].suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so end the name {out} in .csv.")
    require_new(*paths, force=force)
    given = read_adopted_levels(map(Path, [files] if isinstance(files, str | Path) else files))
    rules = Rules(max_rank, max_excitation, max_dimension, window, tentative)
    schemes = [Scheme(n, given[n], interaction, rules) for n in _chosen(given, interaction, nuclei)]
    states = [state for scheme in schemes for state in scheme.states()]
    with running(runner) as runner:
        exact = ExactEnergies(interaction, states, runner, "Solving with the interaction")
        energies = exact.energies(interaction.values[None])[0] if states else []
    model, levels, left_out = dict(zip(states, energies, strict=True)), [], []
    for scheme in schemes:
        kept, reasons = scheme.labelled(model)
        levels += kept
        for k, why in reasons.items():
            level = scheme.levels[k]
            left_out.append(LeftOut(scheme.nucleus, level.energy, level.spin, *why))
    if not levels:
        first = left_out[0]
        raise InputError(f"No level could be ranked. Of {first.nucleus}: {first.detail}.")
    found = ImportedLevels(LevelTable(tuple(levels)), Table(left_out, _columns), paths)
    if paths:
        _write(found, *paths)
    return found


def _chosen(
    given: Iterable[Nucleus], interaction: Interaction, names: Iterable[str] | None
) -> list[Nucleus]:
    space = interaction.space
    if names is None:
        if inside := [nucleus for nucleus in given if nucleus in space and nucleus != space.core]:
            return inside
        raise InputError(
            f"No nucleus of the files is in the {space.name} space. Give an interaction for them "
            "with --interaction."
        )
    named = sorted(set(map(Nucleus.from_name, [names] if isinstance(names, str) else names)))
    for nucleus in named:
        space.valence(nucleus)
        if nucleus not in given:
            raise InputError(f"The files have no adopted levels of {nucleus}. Add its file.")
    return named


def _columns(row: LeftOut) -> dict[str, str | float]:
    return dict(zip(_HEADINGS, (str(row.nucleus), *row[1:]), strict=True))


def _write(found: ImportedLevels, table: Path, left_out: Path) -> None:
    table.parent.mkdir(parents=True, exist_ok=True)
    write_levels(found.table, table)
    with left_out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_HEADINGS)
        writer.writerows(found.left_out)

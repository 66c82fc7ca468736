"""The files that start a fit from an interaction of one's own."""

import os
from dataclasses import astuple, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bayes_sd.formats.exchange import require_new
from bayes_sd.formats.interaction_parts import write_parts
from bayes_sd.formats.level_tables import read_levels
from bayes_sd.formats.model_template import commented_model
from bayes_sd.formats.models import LEVELS_FILE
from bayes_sd.formats.text import write_lines
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.likelihood.model import MOST_CARRIED, Model
from bayes_sd.likelihood.prior import Prior
from bayes_sd.quantities.coulomb import has_coulomb
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus


def write_new_fit(
    folder: Path, start: Interaction, levels: Path | None, *, force: bool
) -> list[Path]:
    """Write `model.toml` and what it lacks, and return their paths. No table is ever replaced.

    The model names the user's own file of levels, so that edits to it count and messages give
    its lines.
    """
    model_file, space = folder / "model.toml", start.space
    require_new(model_file, force=force)
    if levels:
        table = read_levels(levels, start)
    else:  # The model file does not depend on the rows, so the bare core stands in for them.
        core = space.state(space.core, 0, start.lowest_two_t(space.core), 1, 1)
        table = LevelTable((Level(core, "absolute", 0, 0),))
    model = Model(start, table, prior=starting_prior(start))
    folder.mkdir(parents=True, exist_ok=True)

    with TemporaryDirectory() as scratch:
        parts = {
            p.name: p.read_text("utf-8").splitlines() for p in write_parts(start, Path(scratch))
        }
    tables = {_free_or_same(folder / name, lines): lines for name, lines in parts.items()}
    names = [path.name for path in tables]
    if not levels:
        levels = folder / LEVELS_FILE
        tables[levels] = _empty_table(start)
    files = {
        "interaction": names if start.fixed else names[0],
        "levels": _seen_from(folder, levels),
    }
    new = {model_file: commented_model(model, files)}
    new |= {path: lines for path, lines in tables.items() if not path.exists()}
    for path, lines in new.items():
        write_lines(path, lines)
    return list(new)


def starting_prior(start: Interaction) -> Prior:
    """Of a large interaction only the monopoles vary, and what breaks isospin is held if it can
    be told from the rest."""
    prior = Prior(
        starting_width(start), isoscalar=start.proton_neutron and start.space.is_symmetric
    )
    is_large = len(prior.parametrised(start).values) > MOST_CARRIED
    return replace(prior, combinations="monopoles") if is_large else prior


def starting_width(start: Interaction) -> float:
    """A fifth of the two-body elements' rms, within 0.2 to 1 MeV. For USDB it is 0.4."""
    two_body = start.values[[name.startswith("V(") for name in start.names]]
    if not two_body.any():  # Zeros say nothing of their scale.
        return 1.0
    return float(np.clip(round(np.sqrt(np.mean(two_body**2)) / 5, 1), 0.2, 1))


def _free_or_same(path: Path, lines: list[str]) -> Path:
    """`path`, or else the first like `interaction_2.csv` that is free or holds these lines."""
    wanted = "\n".join([*lines, ""]).encode()
    names = (path.with_stem(f"{path.stem}_{k}") if k > 1 else path for k in count(1))
    return next(name for name in names if not name.exists() or name.read_bytes() == wanted)


def _seen_from(folder: Path, path: Path) -> str:
    folder, path = folder.resolve(), path.parent.resolve() / path.name
    # No relative path leads to another Windows drive.
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def _empty_table(start: Interaction) -> list[str]:
    space, (protons, neutrons) = start.space, astuple(start.space.core)
    example = (
        Nucleus(protons, neutrons + 2) if space.neutron_orbits else Nucleus(protons + 2, neutrons)
    )
    sign, coulomb = "+" * space.has_two_parities, has_coulomb(start)
    return [
        "nucleus,J,n,kind,energy_MeV,error_MeV",
        "# Give each measured level a row like these two. Lines that start with # are ignored.",
        f"# {example},0{sign},1,absolute,ENERGY,ERROR",
        f"# {example},2{sign},1,excitation,ENERGY,ERROR",
        f"# n is the rank among the states of that J{' and parity' * bool(sign)}, from 1.",
        f"# Each nucleus has one absolute row: its energy less that of {space.core}"
        f"{' and less the Coulomb energy' * (not coulomb)}.",
        f"# {'Up to zinc' if coulomb else 'In the sd or pf shell'} write ground for absolute and "
        "leave ENERGY and ERROR empty: the mass is then that of AME2020.",
        "# If the energy is unknown give the level as an excitation row with energy 0.",
    ]

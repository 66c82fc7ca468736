"""A run's interactions as files that BIGSTICK and KSHELL run."""

from pathlib import Path
from typing import Literal

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.drift import Levels
from bayes_sd.errors import InputError
from bayes_sd.formats.exchange import caveats, require_new
from bayes_sd.formats.interactions import in_one_part, write_interaction
from bayes_sd.formats.matrix_elements import Form
from bayes_sd.formats.spaces import orbit_file, read_space, write_sps
from bayes_sd.results.result import Result, Source
from bayes_sd.results.spectra import remembered_states
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner
from bayes_sd.version import __version__

MAX_EXPORTED = 10_000
Kind = Literal["int", "snt"]
_MATCHED_LEVELS = 12
_MATCHED_WITHIN = 0.01
"""MeV, against changes of λ of 0.1 MeV: how the match to the calibrated levels is weighed."""


def export(
    run: Result,
    folder: Path,
    kind: Kind,
    count: int | None,
    nucleus: Nucleus | None,
    source: Source | None,
    runner: Runner,
    *,
    mass: int | None = None,
    force: bool,
) -> list[Path]:
    """Write `count` draws or, without one, the MAP. With a `nucleus`, they include its drift.

    Earlier draws go first, so that two sets are never mixed.
    """
    if count is not None and count > MAX_EXPORTED:
        raise InputError(f"At most {MAX_EXPORTED:,} draws can be exported, not {count:,}.")
    start, stem = run.model.interaction, f"{nucleus}_" if nucleus else ""
    if nucleus and mass not in (None, nucleus.mass):
        raise InputError(f"{nucleus} has the mass number {nucleus.mass}. Leave out --mass.")
    if nucleus and (start.fixed or start.combinations):
        mass = nucleus.mass
    stem = stem or (f"A{mass}_" if mass is not None else "")
    if count is None:
        parameters, names, origins = run.fit.laplace.mean[None], ["best"], ["the MAP"]
        earlier = list(folder.glob(f"{stem}best.{kind}"))
    else:
        draws = run.draws(count, source)
        parameters, origins = draws.parameters, draws.origins
        names = [f"draw{number + 1:04}" for number in range(count)]
        earlier = sorted(folder.glob(f"{stem}draw[0-9][0-9][0-9][0-9]*.{kind}"))
    orbits = [orbit_file(start.space, folder / "space")] * (kind == "int")
    require_new(*earlier, *(path for path in orbits if not _is_space(path, run)), force=force)

    about = [f"bayes-sd {__version__}: {run.title}, of the model {run.model.name}"]
    change, shift = local_change(run, nucleus, runner) if nucleus else (0 * start.values, 0.0)
    if nucleus:
        coulomb = " and no Coulomb shift" * start.conserves_isospin
        about.append(f"For {nucleus} alone, with the calibration's drift{coulomb}")
    about += caveats(start)
    wholes = [
        _raised(in_one_part(start.with_values(own + change), mass), shift) for own in parameters
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.unlink()
    paths = [folder / f"{stem}{each}.{kind}" for each in names]
    for path, whole, origin in zip(paths, wholes, origins, strict=True):
        comments = [*about, f"seed {run.seed}, {origin}"]
        write_interaction(whole.with_values(whole.values.round(6)), path, comments)
    for path in orbits:
        write_sps(start.space, path)
    return paths + orbits


def local_change(run: Result, nucleus: Nucleus, runner: Runner) -> tuple[Floats, float]:
    """What to add to the MAP, and to every single-particle energy, so that this nucleus's low
    levels are the calibrated ones, in MeV.

    The calibration is linear in the drift, and has a constant energy beside it. Two steps with the
    slopes at the MAP take up both that constant and the drift's second-order energy.
    """
    centre, calibration = run.fit.region.centre, run.energy_calibration
    if not any(centre.space.valence(nucleus)):
        raise InputError(f"{nucleus} is the core, so no interaction acts in it.")
    host = min(nucleus, nucleus.mirror) if centre.conserves_isospin else nucleus
    lowest = [s.hosted for s in remembered_states(centre, host, _MATCHED_LEVELS, runner)]
    # A level of higher T is calibrated in its own host, and counts from that one's lowest.
    zeros = {s.host: calibration.references.get(s.host) or s for s in reversed(lowest)}
    states = list(dict.fromkeys([*zeros.values(), *lowest]))
    exact = ExactEnergies(centre, states, runner, "Matching levels")
    energies, slopes = exact.linearise(centre.values, tolerance=ENERGY_RESIDUAL)
    excitations = energies - energies[[states.index(zeros[s.host]) for s in states]]
    levels = Levels([s.host for s in states], excitations, slopes, states)
    wanted = energies + calibration.predict(levels)[0]

    change = calibration.kriging.local_change(calibration.scales.values, host)
    relative = slopes - slopes.mean(axis=0)
    softening = (_MATCHED_WITHIN / 0.1) ** 2 * np.eye(len(energies))
    for _ in range(2):
        misses = wanted - exact.energies((centre.values + change)[None])[0]
        step = np.linalg.solve(relative @ relative.T + softening, misses - misses.mean()) @ relative
        change += step
        constant = misses.mean() - slopes.mean(axis=0) @ step
    return change, float(constant) / sum(centre.space.valence(host))


def _raised(plain: Interaction, shift: float) -> Interaction:
    """With every single-particle energy higher by `shift`."""
    orbits = len(Form(plain.space, plain.proton_neutron).orbits)
    return plain.with_values(plain.values + shift * (np.arange(len(plain.values)) < orbits))


def _is_space(path: Path, run: Result) -> bool:
    """Whether an earlier export left this very file."""
    try:
        return read_space(path) == run.model.interaction.space.whole
    except InputError:
        return False

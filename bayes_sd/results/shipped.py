"""The calibrations that ship with the package, which other runs borrow."""

import json
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.calibration.amplitudes import in_another_shell
from bayes_sd.calibration.continuum import (
    CONTINUUM_FORM,
    D_ENERGY,
    Escape,
    Grounds,
    residue_states,
    threshold,
    unbound_rows,
)
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Inferred, Unknowns
from bayes_sd.calibration.mirrors import (
    EXCITED_FORM,
    GROUND_FORM,
    MirrorCalibration,
    Structure,
    excited_rows,
    ground_rows,
)
from bayes_sd.calibration.regression import Rows, infer
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.calibration.subtraction import SUBTRACTION_FORM, subtraction_errors, subtraction_rows
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses, proton_rich_levels, sd_levels, unbound_levels
from bayes_sd.formats.calibration_files import unpack_inferred, unpack_strengths, unpack_trials
from bayes_sd.formats.records import FolderStore, read_record
from bayes_sd.likelihood.levels import LevelTable, measured_ground_states
from bayes_sd.likelihood.model import Model
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.resources import USDB_RUN
from bayes_sd.results.workers import cache_folder
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, ValenceSpace
from bayes_sd.tasks import Runner

SHIFTS_FILE, STRENGTHS_FILE, HALF_LIVES_FILE = "shifts.h5", "strengths.h5", "half_lives.h5"
_TRIALS = {
    "excited": "mirror energy differences",
    "ground": "proton-rich ground states",
    "continuum": "continuum shifts",
}


def borrowed_strengths(model: Model) -> StrengthCalibration:
    """Whole for a run of `usdb`, and portable for any other. Outside the sd shell it has wider
    constants, and no rows, since those test nothing there."""
    if model.interaction.space.whole != SD:
        portable = _strengths("portable")
        operators = {name: in_another_shell(own) for name, own in portable.operators.items()}
        return StrengthCalibration([], operators, portable.trials[np.zeros(0, int)])
    shipped = json.loads((USDB_RUN / "run.json").read_bytes())["fingerprints"]
    return _strengths("own" if model.fingerprints == shipped else "portable")


def mirror_calibration(interaction: Interaction) -> MirrorCalibration | None:
    """For an sd interaction that makes no difference between mirrors."""
    if interaction.space != SD or not interaction.conserves_isospin:
        return None
    return MirrorCalibration(
        *(unpack_inferred(part, _record(SHIFTS_FILE)) for part in ("excited", "ground"))
    )


def continuum_calibration(interaction: Interaction) -> Inferred | None:
    """For an sd interaction with the parameter whose slope it needs."""
    applies = interaction.space == SD and D_ENERGY in interaction.names
    return unpack_inferred("continuum", _record(SHIFTS_FILE)) if applies else None


def coulomb_errors(
    table: LevelTable,
    nuclei: Sequence[Nucleus],
    count: int,
    rng: np.random.Generator,
    space: ValenceSpace = SD,
) -> dict[Nucleus, Floats]:
    """Draws of the error of C(Z), calibrated on a fit's table and the shipped masses."""
    grounds = measured_ground_states(sd_levels() if space == SD else table)
    rows = subtraction_rows(table, grounds, masses(), space)
    return subtraction_errors(infer(SUBTRACTION_FORM, rows), nuclei, count, rng, space)


def half_life_calibration() -> Inferred:
    return unpack_inferred("half_lives", _record(HALF_LIVES_FILE))


def shift_trials(interaction: Interaction) -> dict[str, Trials]:
    """The left-out tests of those Coulomb and continuum shifts that apply."""
    mirrors, continuum = mirror_calibration(interaction), continuum_calibration(interaction)
    parts = [
        (k, name) for k, name in _TRIALS.items() if (continuum if k == "continuum" else mirrors)
    ]
    return {name: unpack_trials(f"{part}_left_out", _record(SHIFTS_FILE)) for part, name in parts}


def shift_rows(energies: EnergyCalibration, runner: Runner) -> dict[str, tuple[Unknowns, Rows]]:
    """The form and the measurements of each of the shipped shifts."""
    known, centre = measured_ground_states(sd_levels()), energies.interaction
    excited = excited_rows(centre, proton_rich_levels(), known, masses(), runner)
    unbound = unbound_rows(unbound_levels(), energies, masses(), _grounds(centre, runner), runner)
    return {
        "excited": (EXCITED_FORM, excited),
        "ground": (GROUND_FORM, ground_rows(masses())),
        "continuum": (CONTINUUM_FORM, unbound),
    }


def shifts_in_rows(table: LevelTable, centre: Interaction) -> tuple[Floats, Floats]:
    """The Coulomb and continuum shifts in each row of the table, and their variance. The
    calibration of energies takes them out, and `predict` puts them back."""
    shifts = [_coulomb_in_rows(table, centre), _continuum_in_rows(table, centre)]
    centres, scales = np.stack(shifts, axis=1)
    return centres.sum(axis=0), 2 * np.sum(scales**2, axis=0)  # The variance of t₄ is 2.


def _continuum_in_rows(table: LevelTable, centre: Interaction) -> Floats:
    """The centre and the scale, with shape (2, levels)."""
    found, unknowns = np.zeros((2, len(table))), continuum_calibration(centre)
    # An analogue state's excitation energy is not its host's.
    limits = [
        threshold(masses(), s.host) if s.two_t in (None, s.nucleus.lowest_two_t) else np.inf
        for s in table.states
    ]
    heights = table.excitations - limits
    rows = np.flatnonzero((heights > 0) & np.isfinite(heights))
    if unknowns and len(rows):
        states, runner = [table.states[k].hosted for k in rows], _cached()
        left = residue_states(states, masses(), _grounds(centre, runner))
        escape = Escape.solve(states, left, heights[rows], centre, runner)
        found[:, rows] = np.hstack(escape.from_measured(unknowns.values).shift(unknowns.values)).T
    return found


def _coulomb_in_rows(table: LevelTable, centre: Interaction) -> Floats:
    """The centre and the scale for each excitation energy of a Z > N nucleus."""
    mirrors = mirror_calibration(centre)
    found = np.zeros((2, len(table)))
    rows = [
        k
        for k, state in enumerate(table.states)
        if state.nucleus.mirror == state.host != state.nucleus and not table.is_reference[k]
    ]
    if mirrors and rows:
        zeros = table.references[table.nucleus_index]
        pairs = [(table.states[k].hosted, table.states[zeros[k]].hosted) for k in rows]
        structure = Structure.solve(centre, pairs, masses(), _cached())
        found[:, rows] = np.hstack(structure.shift(mirrors.excited.values)).T
    return found


def _cached() -> Runner:
    """For the few small solves that every calibration of a table's energies repeats."""
    return Runner(store=FolderStore(cache_folder()))


def _grounds(centre: Interaction, runner: Runner) -> Grounds:
    known = measured_ground_states(sd_levels())
    return partial(ground_states, interaction=centre, measured=known, runner=runner)


@cache
def _strengths(form: str) -> StrengthCalibration:
    return unpack_strengths(form, _record(STRENGTHS_FILE), SD)


@cache
def _record(name: str) -> Record:
    if (record := read_record(USDB_RUN / name)) is None:
        raise InputError(f"{USDB_RUN / name} is missing or damaged. Install the package again.")
    return record

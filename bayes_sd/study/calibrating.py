"""A run's calibration: what it has of its own, and what it borrows from the shipped posterior."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import MeasuredAmplitude
from bayes_sd.calibration.bundle import Calibration
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Unknowns
from bayes_sd.calibration.mirrors import (
    EXCITED_FORM,
    GROUND_FORM,
    MirrorCalibration,
    excited_rows,
    ground_rows,
)
from bayes_sd.calibration.regression import DRAWS, Rows
from bayes_sd.calibration.strengths import FEWEST_ROWS, StrengthCalibration
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses, proton_rich_levels, sd_levels
from bayes_sd.formats.calibration_files import unpack_inferred, unpack_strengths, unpack_trials
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.observables.amplitudes import MeasuredStrength, amplitudes_of
from bayes_sd.observables.labels import measured_ground_states
from bayes_sd.observables.measured import Measurements
from bayes_sd.shellmodel.space import SD
from bayes_sd.study.run import STRENGTHS_FILE, Run
from bayes_sd.tasks import Runner

MIRRORS_FILE = "mirrors.h5"
MIRROR_TRIALS = {"excited": "mirror energy differences", "ground": "proton-rich ground states"}


def calibration_of(run: Run) -> Calibration:
    borrowed = borrowed_strengths(run).operators.items()
    note = (
        "The operator's constants and theory error are borrowed from the shipped usdb posterior"
        f"{' of the sd shell' * (run.model.interaction.space != SD)}. `bayes-sd calibrate` "
        "infers this run's own from a table of strengths."
    )
    operators = {name: replace(each, source=note) for name, each in borrowed}
    operators |= own.operators if (own := run.strengths) else {}
    mirrors = None
    if run.model.interaction.space == SD:
        record = Run.open().record(MIRRORS_FILE)
        mirrors = MirrorCalibration(*(unpack_inferred(part, record) for part in MIRROR_TRIALS))
    return Calibration(run.energy_calibration, operators, mirrors, masses())


def borrowed_strengths(run: Run) -> StrengthCalibration:
    """The shipped calibration: whole for a run of the same model, and portable for any other."""
    shipped = Run.open()
    is_same = run.identity["fingerprints"] == shipped.identity["fingerprints"]
    return unpack_strengths("own" if is_same else "portable", shipped.record(STRENGTHS_FILE))


def strengths_in_use(run: Run) -> StrengthCalibration:
    """The run's own, and the borrowed one for the operators that it lacks."""
    borrowed, own = borrowed_strengths(run), run.strengths
    if own is None:
        return borrowed
    rest = [k for k, row in enumerate(borrowed.measured) if row.operator not in own.operators]
    return StrengthCalibration(
        [*own.measured, *(borrowed.measured[k] for k in rest)],
        {**borrowed.operators, **own.operators},
        Trials.joined([own.trials, borrowed.trials[np.array(rest, int)]]),
    )


def mirror_trials(run: Run) -> dict[str, Trials]:
    """The left-out tests of the Coulomb shifts that the run borrows, if it is of the sd shell."""
    if run.model.interaction.space != SD:
        return {}
    record = Run.open().record(MIRRORS_FILE)
    return {name: unpack_trials(f"{part}_left_out", record) for part, name in MIRROR_TRIALS.items()}


def measurements_of(run: Run) -> Measurements:
    """The run's own come first. The built-in levels and strengths are labelled for the sd shell."""
    tables, amplitudes = [run.model.table], [*(run.strengths.measured if run.strengths else ())]
    if run.model.interaction.space == SD:
        tables += [sd_levels(), _proton_rich_table()]
        amplitudes += borrowed_strengths(run).measured
    return Measurements(tables, amplitudes, masses())


def amplitudes_for(
    run: Run, table: Sequence[MeasuredStrength], runner: Runner
) -> tuple[list[MeasuredAmplitude], list[dict[str, Floats]]]:
    """The arguments of `StrengthCalibration.infer`, for the operators that have enough rows."""
    counts = Counter(row.observable.operator.name for row in table)
    usable = [row for row in table if counts[row.observable.operator.name] >= FEWEST_ROWS]
    few = " and ".join(f"{n} of {name}" for name, n in counts.items() if n < FEWEST_ROWS)
    reason = f"An operator needs {FEWEST_ROWS} rows to be calibrated, and the table has {few}."
    if not usable:
        raise InputError(f"{reason} Add rows, or let the run borrow the shipped calibration.")
    if few:
        warnings.warn(f"{reason} Those keep the borrowed calibration.", stacklevel=2)
    return amplitudes_of(usable, run.region, run.draws(DRAWS).parameters, runner)


def mirror_rows(run: Run, runner: Runner) -> dict[str, tuple[Unknowns, Rows]]:
    """The form and the measurements of each part of `MirrorCalibration`."""
    grounds = measured_ground_states(sd_levels())
    excited = excited_rows(run.region.centre, proton_rich_levels(), grounds, masses(), runner)
    return {"excited": (EXCITED_FORM, excited), "ground": (GROUND_FORM, ground_rows(masses()))}


@cache
def _proton_rich_table() -> LevelTable:
    grounds, levels = measured_ground_states(sd_levels()), proton_rich_levels()
    nuclei = dict.fromkeys(level.state.nucleus for level in levels)
    return LevelTable((*(Level(grounds[n], "excitation", 0, 0) for n in nuclei), *levels))

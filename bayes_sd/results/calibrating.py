"""A result's calibration: what it has of its own, and what it borrows from the shipped `usdb` fit.

An operator's constants and errors come from the fit's own draws if its likelihood has enough of
that operator's strengths; otherwise from `calibrate`; and otherwise they are borrowed.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import OperatorCalibration
from bayes_sd.calibration.bundle import Calibration
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.regression import DRAWS
from bayes_sd.calibration.strengths import StrengthCalibration, shortfalls
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses, proton_rich_levels, sd_levels, unbound_levels
from bayes_sd.formats.isospin_ranks import IsospinNames
from bayes_sd.formats.other_parity import negative_parity_levels
from bayes_sd.likelihood.levels import Level, LevelTable, measured_ground_states
from bayes_sd.likelihood.strengths import CONSTANT_PRIORS, SCALE_PRIORS
from bayes_sd.observables.amplitudes import amplitudes_of
from bayes_sd.observables.measured import Measurements
from bayes_sd.quantities.beta_branches import MIRROR_SHIFTS
from bayes_sd.quantities.coulomb import has_coulomb
from bayes_sd.quantities.gamma import OTHER_PARITY
from bayes_sd.quantities.half_lives import KIND
from bayes_sd.quantities.measured import MeasuredAmplitude, MeasuredStrength, to_amplitudes
from bayes_sd.results.half_lives import known_half_lives, mirror_shifts
from bayes_sd.results.result import Draws, Result
from bayes_sd.results.shipped import (
    borrowed_strengths,
    continuum_calibration,
    coulomb_errors,
    mirror_calibration,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.space import PF, SD, ValenceSpace
from bayes_sd.tasks import Runner


def calibration_of(result: Result, draws: Draws) -> Calibration:
    interaction, borrowed = result.model.interaction, borrowed_strengths(result.model).operators
    space, mirrors = interaction.space, mirror_calibration(interaction)
    own = {**(result.strengths.operators if result.strengths else {}), **_sampled(result, draws)}
    origin = (
        "the constants and the theory error are borrowed from the shipped `usdb` fit"
        if space.whole == SD
        else "the theory error is borrowed from the shipped `usdb` fit of the sd shell, and the "
        "constants' spread is a judgement of what other shells use"
    )
    note = (
        f"{', '.join(name for name in borrowed if name not in own)}: {origin}. "
        "`bayes-sd calibrate` infers a run's own from enough measured strengths."
    )
    operators = {name: replace(each, source=note) for name, each in borrowed.items()} | own
    is_subtracted = mirrors or (space.whole == PF and not has_coulomb(interaction))
    return Calibration(
        result.fit.mode.errors.table,
        lambda: result.energy_calibration,
        operators,
        mirrors,
        continuum_calibration(interaction),
        masses(),
        partial(coulomb_errors, result.model.table, space=space) if is_subtracted else None,
        keep_centre=draws.source == "own",
    )


def fitted_operators(result: Result) -> list[str]:
    """Those whose constants and errors the fit determines, or of which the model fixes some."""
    rows, fixed = _fitted_rows(result), set(result.model.fixed_constants)
    return [
        name
        for name in dict.fromkeys(row.operator for row in rows)
        if name not in shortfalls(rows)
        or fixed & {*CONSTANT_PRIORS[name], *(f"{name}_{scale}" for scale in SCALE_PRIORS[name])}
    ]


def strengths_in_use(result: Result) -> tuple[StrengthCalibration, list[str]]:
    """Each operator's calibration with its left-out rows, and which of them are borrowed."""
    sources = [borrowed_strengths(result.model), *filter(None, [result.strengths])]
    if sampled := _sampled(result, None):
        sources.append(
            StrengthCalibration(_fitted_rows(result), sampled, result.fitted_strength_trials)
        )
    owner = {name: source for source in sources for name in source.operators}
    kept = [
        (s, [k for k, row in enumerate(s.measured) if owner[row.operator] is s]) for s in sources
    ]
    whole = StrengthCalibration(
        [source.measured[k] for source, rows in kept for k in rows],
        {name: source.operators[name] for name, source in owner.items()},
        Trials.joined([source.trials[np.array(rows, int)] for source, rows in kept]),
    )
    return whole, [name for name, source in owner.items() if source is sources[0]]


def measurements_of(result: Result) -> Measurements:
    """Its own come first. The built-in levels and strengths are labelled for the sd shell."""
    space = result.model.interaction.space
    built_in = measurements_for(result.model.interaction)
    amplitudes = [*_fitted_rows(result), *(result.strengths.measured if result.strengths else ())]
    if space == SD:
        amplitudes += borrowed_strengths(result.model).measured
    return replace(
        built_in, tables=[result.model.given_table, *built_in.tables], amplitudes=amplitudes
    )


def measurements_for(interaction: Interaction) -> Measurements:
    """The built-in ones, which an interaction that breaks isospin finds its states in too."""
    built_in = built_in_measurements(interaction.space)
    if interaction.conserves_isospin:
        return built_in
    listed = [state for table in built_in.tables for state in table.states]
    return replace(built_in, isospin_names=IsospinNames(interaction, listed))


def built_in_measurements(space: ValenceSpace) -> Measurements:
    """The levels and masses that need no run."""
    tables = [sd_levels(), _unfitted_table()] if space == SD else []
    shipped: dict[str, Any] = {OTHER_PARITY: negative_parity_levels() if space == SD else {}}
    shipped[KIND] = known_half_lives()
    if space == SD:
        shipped[MIRROR_SHIFTS] = mirror_shifts
    return Measurements(tables, masses=masses(), shipped=shipped, takes_mirrors=space.whole == SD)


def amplitudes_for(
    result: Result, table: Sequence[MeasuredStrength], runner: Runner
) -> tuple[list[MeasuredAmplitude], list[dict[str, Floats]]]:
    """The arguments of `StrengthCalibration.infer`, for the operators that it can calibrate."""
    measured = to_amplitudes(table, result.fit.region.centre, runner)
    operators = {row.operator for row in measured}
    reasons = shortfalls(measured) | {
        name: f"{name} was fitted, and is not inferred again."
        for name in fitted_operators(result)
        if name in operators
    }
    usable = [row for row in table if row.element.operator.name not in reasons]
    if not usable:
        raise InputError(f"There is nothing to calibrate. {' '.join(reasons.values())}")
    if reasons:
        warnings.warn(f"Some rows are not used. {' '.join(reasons.values())}", stacklevel=2)
    return amplitudes_of(usable, result.fit.region, result.draws(DRAWS).parameters, runner)


def _fitted_rows(result: Result) -> Sequence[MeasuredAmplitude]:
    strengths = result.model.likelihood.strengths
    return strengths.rows if strengths else ()


def _sampled(result: Result, draws: Draws | None) -> dict[str, OperatorCalibration]:
    """Mirror transitions' errors keep the borrowed correlation, which a fit does not model."""
    strengths, names = result.model.likelihood.strengths, fitted_operators(result)
    if strengths is None or not names:
        return {}
    values = (draws or result.draws()).unknowns[:, len(result.fit.mode.errors.scales) :]
    borrowed = borrowed_strengths(result.model).operators
    return {
        name: OperatorCalibration.from_draws(name, own, borrowed[name].mirror_correlation)
        for name, own in strengths.by_operator(values).items()
        if name in names
    }


@cache
def _unfitted_table() -> LevelTable:
    """The built-in proton-rich and unbound levels."""
    levels = [*proton_rich_levels(), *unbound_levels()]
    grounds = measured_ground_states(sd_levels())
    nuclei = dict.fromkeys(lv.state.nucleus for lv in levels if lv.state.nucleus in grounds)
    return LevelTable((*(Level(grounds[n], "excitation", 0, 0) for n in nuclei), *levels))

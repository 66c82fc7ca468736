"""Calibrate the error of beta half-lives, store it, and test it on isobars that are left out.

    python analysis/half_lives.py

The scales are inferred with the `usdb` posterior, whose interaction has seen no strengths. The `sd`
posterior is then judged with them. It has seen the log ft of many of these decays' branches.
Last come other nuclei, whose half-lives had no part in the scales.
"""

from dataclasses import replace

import numpy as np

from bayes_sd import Run, open_runner
from bayes_sd.calibration import regression
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.half_lives import HALF_LIFE_FORM, half_life_rows
from bayes_sd.formats.built_in_tables import half_lives
from bayes_sd.formats.calibration_files import pack_inferred
from bayes_sd.formats.records import write_record
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables.request import ISLAND_OF_INVERSION, Request
from bayes_sd.observables.theory import calibrated_constants
from bayes_sd.quantities.constants import Constants
from bayes_sd.quantities.half_lives import KIND, HalfLife
from bayes_sd.resources import USDB_RUN
from bayes_sd.results.calibrating import calibration_of, measurements_of
from bayes_sd.results.half_lives import known_half_lives
from bayes_sd.results.predicting import propagate_draws
from bayes_sd.results.shipped import HALF_LIVES_FILE
from bayes_sd.tasks import Runner

SIMPLER_FORMS = {
    "one scale": ("share", "amplitude", "energy"),
    "no amplitude term": ("amplitude",),
    "no energy term": ("energy",),
}


def rows_of(run: Run, runner: Runner, *, fitted: bool) -> regression.Rows:
    """Each half-life's draws with every error but the one that is to be calibrated."""
    rng, count = np.random.default_rng(0), regression.DRAWS
    draws = run.draws(count)
    operators = calibration_of(run, draws).operators
    constants = Constants(**calibrated_constants(Constants(), operators, with_errors=False))
    drawn = operators["GT"].draw(count, rng)
    no_error = known_half_lives()._replace(draw_error=lambda *_: np.zeros(count))
    tables = measurements_of(run)
    tables = replace(tables, shipped={**tables.shipped, KIND: no_error})
    names = [f"{KIND}({nucleus})" for nucleus in half_lives(fitted=fitted)]
    grounds = measured_ground_states(run.model.table)
    centre, axes = run.fit.region.centre, run.fit.region.axes
    request = Request.prepare(names, centre, constants, grounds, runner, tables, axes)
    decays = [each for each in request.observables if isinstance(each, HalfLife)]
    errors, values = HalfLife.draw_errors(decays, count, rng), []
    for decay in decays:
        if decay.parts:  # A predicted Q needs the calibration of energies.
            (found,) = propagate_draws(run, decay.name, draws, measurements=tables, runner=runner)
            values.append(found.draws)
        else:  # This spares the exact solves that check each prediction.
            solution = replace(decay.at_centre, points=draws.parameters, errors=errors)
            values.append(decay.values(solution, drawn))
    return half_life_rows(decays, np.array(values))


def report(title: str, trials: Trials) -> None:
    own, misses = trials.summarise(), np.abs((trials.measured / trials.median) ** 2 - 1)
    print(
        f"{title:32} {own.size} decays, median miss {np.median(misses):5.1%}, inside 68% "
        f"{own.p68:4.0%}, inside 95% {own.p95:4.0%}, median bar {own.width:5.1%}, "
        f"score {own.score:.1f}"
    )


def main() -> None:
    with open_runner(workers=1) as runner:
        usdb, sd = (rows_of(r, runner, fitted=True) for r in (Run.open(USDB_RUN), Run.open()))
        others = rows_of(Run.open(), runner, fitted=False)
    scales = regression.infer(HALF_LIFE_FORM, usdb)
    write_record(USDB_RUN / HALF_LIVES_FILE, pack_inferred("half_lives", scales))
    for name, value in scales.values.items():
        print(f"{name} = {value:.3f} ± {scales.errors[name]:.3f}")
    for title, dropped in SIMPLER_FORMS.items():
        form = HALF_LIFE_FORM.without(*dropped)
        report(f"usdb, {title}", regression.leave_out(form, usdb, regression.infer(form, usdb)))
    left_out = regression.leave_out(HALF_LIFE_FORM, usdb, scales)
    rng = np.random.default_rng(0)
    judged = regression.judge(sd, scales.draw(regression.DRAWS, rng), rng)
    for title, trials in {"usdb, left out": left_out, "sd, with those scales": judged}.items():
        report(title, trials)
        is_wide = trials.p84 - trials.p16 > np.median(trials.p84 - trials.p16)
        report("  narrower half", trials[~is_wide])
        report("  wider half", trials[is_wide])
    unseen = regression.judge(others, scales.draw(regression.DRAWS, rng), rng)
    is_island = np.array([nucleus in ISLAND_OF_INVERSION for nucleus in half_lives(fitted=False)])
    report("sd, other nuclei", unseen)
    report("  without the island", unseen[~is_island])
    print("Measured over predicted, and the 68% half-width, with usdb and with sd:")
    for k, name in enumerate(left_out.name):
        both = (
            f"{(t.median / t.measured)[k] ** 2:6.2f} {(t.p84 - t.p16)[k] / 2:5.0%}"
            for t in (left_out, judged)
        )
        print(f"{name:16}", *both)


if __name__ == "__main__":
    main()

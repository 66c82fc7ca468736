"""Left-out coverage, score and width of every kind of prediction, as a Markdown table.

python analysis/left_out.py [DIR]            the table, and the strengths that are far off
python analysis/left_out.py [DIR] --forms    also the score without each term; some minutes
"""

import argparse
from collections.abc import Mapping

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.calibration import regression
from bayes_sd.calibration.amplitudes import AMPLITUDE_FORMS
from bayes_sd.calibration.coverage import NOMINAL, Trials, score_difference
from bayes_sd.calibration.drift import Levels
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.formats.built_in_tables import STRENGTHS, proton_rich_levels, sd_levels
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.observables import measured_ground_states
from bayes_sd.results.calibrating import amplitudes_for, strengths_in_use
from bayes_sd.results.shipped import shift_rows, shift_trials
from bayes_sd.shellmodel.eigen.energies import ExactEnergies


def print_coverage(kinds: Mapping[str, Trials]) -> None:
    print("| Left out | Values | In 68% | In 95% | Score | Half-width | Bias | rms miss |")
    print("|---" * 8 + "|")
    departures = {}
    for name, trials in kinds.items():
        s = trials.summarise()
        shares = [(s.p68, s.p68_error), (s.p95, s.p95_error)]
        cells = [f"{100 * share:.0f} ± {100 * error:.0f}" for share, error in shares]
        cells += [f"{s.score:.0f}", f"{s.width:.3f}", f"{s.bias:+.3f}", f"{s.rms:.3f}"]
        print(f"| {name} | {s.size} | {' | '.join(cells)} |".replace("| -", "| −"))
        for nominal, (share, error) in zip(NOMINAL, shares, strict=True):
            departures[f"{name} at {nominal:.0%}"] = (share - nominal) / error
    for limit in (2, 3):
        beyond = [f"{name} ({z:+.1f})" for name, z in departures.items() if abs(z) > limit]
        print(f"\nBeyond {limit} standard errors, of {len(departures)}: {'; '.join(beyond) or 0}")


def proton_rich_excitations(run: bayes_sd.Run, shifts: Trials) -> Trials:
    """Their whole excitation energies, with the nucleus and its mirror both left out."""
    table, measured = run.model.table, list(proton_rich_levels())
    grounds = measured_ground_states(table)
    states = [s for lv in measured for s in (lv.state.hosted, grounds[lv.state.host])]
    with bayes_sd.open_runner() as runner:
        exact = ExactEnergies(run.fit.region.centre, states, runner)
        energies, slopes = exact.linearise(run.fit.region.centre.values)
    heights = energies - np.repeat(energies[1::2], 2)
    levels = Levels([state.nucleus for state in states], heights, slopes)
    rng, columns, signs = np.random.default_rng(0), [], np.array([1, -1])
    noise = stats.t(DEGREES_OF_FREEDOM)
    for k, level in enumerate(measured):
        others = run.energy_calibration.without([table.nuclei.index(level.state.host)])
        mean, covariance = others.predict(levels[2 * k + np.arange(2)])
        scale = (shifts.p84[k] - shifts.p16[k]) / 2 / noise.ppf(0.84)
        centres = (
            heights[2 * k]
            + signs @ mean
            + shifts.median[k]
            + scale * noise.rvs(20_000, random_state=rng)
        )
        theory = stats.norm(centres, np.sqrt(signs @ covariance @ signs))
        both = stats.norm(centres, np.hypot(theory.std(), level.error))
        band = np.percentile(theory.rvs(random_state=rng), [16, 50, 84])
        judged = both.cdf(level.energy).mean(), np.log(both.pdf(level.energy).mean())
        columns.append([level.energy, level.error, *band, *judged])
    return Trials(shifts.name, shifts.group, *np.transpose(columns))


def print_forms(run: bayes_sd.Run) -> None:
    def show(title: str, scores: Mapping[str, np.ndarray]) -> None:
        (_, whole), *others = scores.items()
        print(f"\n{title}: {whole.sum():.1f}")
        for name, own in others:
            print("    without {}: {:+.1f} ± {:.1f}".format(name, *score_difference(own, whole)))

    def by_group(trials: Trials) -> np.ndarray:
        return np.bincount(np.unique(trials.group, return_inverse=True)[1], trials.score)

    beyond_simplest = ("edge", "element", "isotone", "stretch", "isospin_length", "element_drift")
    usual = run.energy_calibration.form
    dropped = [
        (),
        *((name,) for name in usual.scales if name not in ("level", "mass_length")),
    ]
    scores = {}
    for names in [*dropped, beyond_simplest]:
        form = usual.without(*names)
        own = EnergyCalibration.from_mode(run.model.interaction, run.fit.mode, form=form)
        nuclei = range(len(run.model.table.nuclei))
        scores[", ".join(names)] = np.array([own.miss([k]).log_score for k in nuclei])
    show("Energies", scores)

    with bayes_sd.open_runner() as runner:
        mirrors = shift_rows(run.energy_calibration, runner)
    for part, (whole, rows) in mirrors.items():
        optional = [k for k in (*whole.coefficients, *whole.scales) if k not in _ESSENTIAL]
        forms = {name: whole.without(name) for name in ("", *optional)}
        trials = {
            k: regression.leave_out(f, rows, regression.infer(f, rows)) for k, f in forms.items()
        }
        show(f"Shifts, {part}", {name: by_group(own) for name, own in trials.items()})

    if run.model.strengths:
        return  # They are fitted, and not calibrated.
    with bayes_sd.open_runner() as runner:
        amplitudes = amplitudes_for(run, read_strengths(STRENGTHS, run.model.interaction), runner)
    corrections = ("gt_p", "gt_n", "delta_l", "delta_t")
    scores = {}
    for names in ((), ("sensitivity",), corrections, ("sensitivity", "gl_n", *corrections)):
        forms = {name: form.without(*names) for name, form in AMPLITUDE_FORMS.items()}
        calibration = StrengthCalibration.infer(*amplitudes, forms)
        scores[", ".join(names)] = by_group(calibration.trials)
        widths = {k: round(v.summarise().width, 3) for k, v in calibration.by_kind.items()}
        print(f"Half-widths without [{', '.join(names)}]: {widths}")
    show("Strengths and moments", scores)


_ESSENTIAL = ("binding_range", "floor", "ground")
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="a run folder; by default the shipped posterior")
parser.add_argument("--forms", action="store_true")
given = parser.parse_args()
threadpool_limits(1)
run = bayes_sd.Run.open(given.folder)
strengths = strengths_in_use(run)[0]
proton_rich = shift_trials(run.model.interaction)
if run.model.table == sd_levels():
    shifts = proton_rich["mirror energy differences"]
    proton_rich["proton-rich excitation energies"] = proton_rich_excitations(run, shifts)
print_coverage({**run.energy_coverage.trials, **proton_rich, **strengths.subsets})
print(f"\nJoint score of the levels of each nucleus: {run.energy_coverage.scores.sum():.1f}")
print("\nOutside their 99% interval, as √B or as the moment:")
far = strengths.trials[strengths.far_off]
for row in zip(far.name, far.measured, far.error, far.median, far.p16, far.p84, strict=True):
    print("    {}: {:.3f} ± {:.3f}, predicted {:.3f} ({:.3f} to {:.3f})".format(*row))
if given.forms:
    print_forms(run)

"""Left-out coverage of separation energies and Qbeta against AME2020, as a Markdown table.

python analysis/masses_left_out.py [DIR]

Both nuclei of each value, and their mirrors, are left out of the calibration of energies, of the
mirror shifts and of the error of the subtracted Coulomb energy. For a pf run, only
the fitted nuclei and their mirrors are taken, since the others are dear to solve.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.calibration import regression
from bayes_sd.calibration.continuum import continuum_shifts
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred
from bayes_sd.calibration.mirrors import GROUND_FORM, ground_rows, ground_shift
from bayes_sd.calibration.subtraction import (
    SUBTRACTION_FORM,
    pf_analogue_errors,
    subtraction_errors,
    subtraction_rows,
)
from bayes_sd.formats.built_in_tables import masses, sd_levels
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.observables.request import ISLAND_OF_INVERSION
from bayes_sd.quantities.coulomb import subtracted_coulomb
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.quantities.mass_differences import FORMS, MassDifference
from bayes_sd.results.shipped import continuum_calibration
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD
from bayes_sd.tasks import Runner

DRAWS = 4000
run, rng = bayes_sd.Run.open(*sys.argv[1:]), np.random.default_rng(0)
table, whole, space = run.model.table, run.energy_calibration, run.model.interaction.space
known = measured_ground_states(sd_levels() if space == SD else table)
measured = {n: mass for n, mass in masses().items() if n in space and mass.is_measured}
if space != SD:
    measured = {n: mass for n, mass in measured.items() if n in known}
table_rows = subtraction_rows(table, known, masses(), space)


@cache
def infer_without(nuclei: frozenset[Nucleus]) -> tuple[Inferred, Inferred]:
    """The mirror shift, and the error of the subtracted Coulomb energy."""
    kept = {
        nucleus: mass for nucleus, mass in masses().items() if nucleus not in nuclei - {space.core}
    }
    return (
        regression.infer(GROUND_FORM, ground_rows(kept)),
        regression.infer(SUBTRACTION_FORM, subtraction_rows(table, known, kept, space)),
    )


def left_out_draws(wanted: MassDifference, runner: Runner) -> np.ndarray:
    """What `predict` gives, by calibrations that lack both nuclei."""
    nuclei = wanted.ends
    grounds = partial(ground_states, interaction=whole.interaction, measured=known, runner=runner)
    own = known | grounds([n for n in nuclei if n not in known])
    states = [own[nucleus].hosted for nucleus in nuclei]
    out = {twin for n in (*nuclei, *(s.nucleus for s in states)) for twin in (n, n.mirror)}
    others = whole.without([k for k, nucleus in enumerate(table.nuclei) if nucleus in out])
    energies = np.zeros((2, DRAWS))
    solved = sorted({state for state in states if state.nucleus != space.core})
    if set(solved) <= set(table.states):  # The fit has solved these already.
        rows = np.array([table.states.index(state) for state in solved])
        levels, at_map = whole.kriging.levels[rows], run.fit.mode.energies[rows]
    else:
        levels, at_map = others.levels_of(solved, runner)
    mean, covariance = others.predict(levels)
    normal = rng.multivariate_normal(at_map + mean, covariance, DRAWS)
    drawn = dict(zip(solved, normal.T, strict=True))
    unbound = (
        {}
        if space != SD
        else continuum_shifts(
            continuum_calibration(bayes_sd.usdb()),
            solved,
            levels.excitations,
            others,
            masses(),
            grounds,
            DRAWS,
            rng,
            runner,
        )
    )
    mirrors, subtraction = infer_without(frozenset(out))
    errors = subtraction_errors(subtraction, nuclei, DRAWS, rng, space)
    own = [replace(state, nucleus=n) for state, n in zip(states, nuclei, strict=True)]
    analogues = {} if space == SD else pf_analogue_errors(own, DRAWS, rng)
    centre, scale = ground_shift(nuclei, mirrors.draw(DRAWS, rng))
    shifts = centre + scale * rng.standard_t(DEGREES_OF_FREEDOM, centre.shape)
    for k, (nucleus, state) in enumerate(zip(nuclei, states, strict=True)):
        energies[k] = drawn.get(state, 0) + unbound.get(state, 0) + errors[nucleus]
        energies[k] += subtracted_coulomb(space, nucleus) + analogues.get(own[k], 0)
        energies[k] += shifts[k] * (space == SD and nucleus.protons > nucleus.neutrons)
    return energies[0] - energies[1] + wanted.rest_mass


def trial(wanted: MassDifference, draws: np.ndarray) -> Trials:
    first, second = (measured[nucleus] for nucleus in wanted.ends)
    value = second.energy - first.energy + wanted.rest_mass
    error = np.hypot(first.error, second.error)
    seen = draws + error * rng.standard_normal(DRAWS)
    group = min(min(nucleus, nucleus.mirror) for nucleus in wanted.ends)
    columns = (wanted.name, 100 * group.protons + group.neutrons, value, error)
    scores = (np.mean(seen < value), stats.norm.logpdf(value, seen.mean(), seen.std()))
    return Trials(
        *(np.array([x]) for x in (*columns, *np.percentile(draws, [16, 50, 84]), *scores))
    )


def difference(kind: str, nucleus: Nucleus) -> MassDifference:
    name = f"{kind}({nucleus})"
    if kind in FORMS:
        return FORMS[kind].build(name, str(nucleus))
    lighter = Nucleus(nucleus.protons, nucleus.neutrons - (1 if kind == "Sn" else 2))
    return MassDifference(name, "MeV", nucleus, lighter)


kinds = defaultdict(list)
with threadpool_limits(1), bayes_sd.open_runner(workers=1) as runner:
    for kind in ("Sn", "S2n", *FORMS):
        for nucleus in measured:
            wanted = difference(kind, nucleus)
            nuclei = set(wanted.ends)
            if not nuclei <= measured.keys():
                continue
            found = trial(wanted, left_out_draws(wanted, runner))
            if nuclei & ISLAND_OF_INVERSION:
                kinds["island of inversion, which `predict` warns of"].append(found)
                continue
            kinds[f"{kind}, {'Z > N' if nucleus.protons > nucleus.neutrons else 'N ≥ Z'}"].append(
                found
            )
            kinds["all but the island"].append(found)
trials = {name: Trials.joined(kinds[name]) for name in sorted(kinds)}
print("| Left out | Values | In 68% | In 95% | Half-width | Bias | rms miss |\n" + "|---" * 7 + "|")
for name, own in trials.items():
    s = own.summarise()
    shares = f"{s.p68:.0%} ± {s.p68_error:.0%} | {s.p95:.0%} ± {s.p95_error:.0%}"
    print(f"| {name} | {s.size} | {shares} | {s.width:.3f} | {s.bias:+.3f} | {s.rms:.3f} |")
print(f"\nScales of δ: {regression.infer(SUBTRACTION_FORM, table_rows).values}")
print("Outside their 99% interval:")
usual = trials["all but the island"]
for k in np.flatnonzero(np.abs(2 * usual.probability - 1) > 0.99):
    reach = (usual.p84[k] - usual.p16[k]) / 2
    print(f"{usual.name[k]}: {usual.median[k]:.2f} ± {reach:.2f}, measured {usual.measured[k]:.2f}")

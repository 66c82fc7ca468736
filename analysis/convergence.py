"""Ten varied fits under default settings, each from an empty cache, as a Markdown table.

python analysis/convergence.py [NUMBER]...    by default all ten; about 20 minutes

The sd levels are measured ones. The others are made from an interaction near the start, with noise.
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd import Errors, Interaction, LevelTable, Model, Prior
from bayes_sd.inference.too_wide import loose_directions
from bayes_sd.likelihood.levels import Level
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, P
from bayes_sd.shellmodel.terms import two_body_terms
from bayes_sd.tasks import Runner


def near(interaction: Interaction, width: float, seed: int) -> Interaction:
    noise = np.random.default_rng(seed).normal(0, width, len(interaction.values))
    return interaction.with_values(interaction.values + noise)


def synthetic(truth: Interaction, names: str, each: int, noise: float) -> LevelTable:
    rng, levels = np.random.default_rng(each), []
    for name in names.split():
        states, exact = zip(*bayes_sd.spectrum(name, each, interaction=truth), strict=True)
        ground, *above = np.sort(exact + rng.normal(0, noise, len(exact)))
        levels.append(Level(states[0], "absolute", ground, 0.0))
        levels += [
            Level(s, "excitation", e - ground, 0.0) for s, e in zip(states[1:], above, strict=True)
        ]
    return LevelTable(tuple(levels))


def measured(is_kept: Callable[[Nucleus], bool]) -> LevelTable:
    levels = bayes_sd.load_model("usdb").table.levels
    return LevelTable(tuple(level for level in levels if is_kept(level.state.nucleus)))


def unbound(table: LevelTable) -> LevelTable:
    """Without its binding energies."""
    levels = (
        replace(lv, kind="excitation", energy=0.0) if lv.kind == "absolute" else lv
        for lv in table.levels
    )
    return LevelTable(tuple(levels))


DIAGONAL = [-(4.5 - 3 * t) * ((a, b) == (c, d)) for a, b, c, d, _, t in two_body_terms(P)]
LIGHT = near(Interaction(P, np.r_[2.5, 1.5, DIAGONAL]), 1.2, seed=11)
USDB, GXPF1A = bayes_sd.usdb(), bayes_sd.read_interaction(MODELS / "gxpf1a.csv")
GROWTH = Errors(level_growth=0.02)
P_NUCLEI = "6Li 7Li 8Li 8Be 9Be 10Be 10B 11B 12C 13C 14N 14C"
MODELS: dict[str, Callable[[], Model]] = {
    "p, width 0.4": lambda: Model(
        near(LIGHT, 0.3, 21), synthetic(LIGHT, "9Be 14N", 5, 0.25), prior=Prior(0.4)
    ),
    "p, flat, start 1 MeV off": lambda: Model(
        near(LIGHT, 1.0, 2), synthetic(LIGHT, P_NUCLEI, 5, 0.3)
    ),
    "p, width 2, no binding energies": lambda: Model(
        near(LIGHT, 0.5, 3),
        unbound(synthetic(LIGHT, P_NUCLEI, 4, 0.15)),
        Errors("excitation"),
        Prior(2.0),
    ),
    "sd, A ≥ 36, width 0.4": lambda: Model(
        USDB, measured(lambda n: n.mass >= 36), GROWTH, Prior(0.4)
    ),
    "sd, A ≤ 22, width 0.5, start 0.4 MeV off": lambda: Model(
        near(USDB, 0.4, 5), measured(lambda n: n.mass <= 22), GROWTH, Prior(0.5)
    ),
    "sd, fluorine, width 0.05, Student-t": lambda: Model(
        USDB, measured(lambda n: n.protons == 9), Errors(degrees_of_freedom=4), Prior(0.05)
    ),
    "sd, dimension ≤ 2,000, flat": lambda: Model(
        USDB, measured(lambda n: dimension(SD, n) <= 2000), GROWTH
    ),
    "sd, all, width 1, start 0.3 MeV off": lambda: Model(
        near(USDB, 0.3, 8), measured(lambda _: True), Errors("excitation"), Prior(1.0)
    ),
    "pf, A ≤ 44, width 0.2": lambda: Model(
        GXPF1A,
        synthetic(near(GXPF1A, 0.15, 9), "42Ca 43Ca 44Ca 42Sc 43Sc 44Ti", 5, 0.1),
        prior=Prior(0.2),
    ),
    "pf, A ≤ 45, monopoles, width 1": lambda: Model(
        GXPF1A,
        synthetic(near(GXPF1A, 0.1, 10), "41Ca 42Ca 43Ca 45Ca 42Sc 43Sc 44Sc 44Ti", 6, 0.1),
        prior=Prior(1.0, combinations="monopoles"),
    ),
}


def outcome(model: Model, runner: Runner) -> list[str]:
    try:
        first = bayes_sd.sample(model, "emcee", runner=runner)
        result = bayes_sd.sample(first.posterior(), "pymc", runner=runner)
    except (bayes_sd.InputError, bayes_sd.ConvergenceError) as error:
        return ["", "", f"stops: {error}"]
    found = [first.chains().diagnostics, result.chains().diagnostics]
    cells = [f"{d.draws:,}, ESS {d.min_ess:.0f}" for d in found]
    if all(d.converged for d in found):
        return [*cells, f"converged, {found[1].divergences} divergences"]
    return [*cells, f"not converged: {found} {loose_directions(result.fit.mode, model)}"]


threadpool_limits(1)
print("| Model | Levels | CPU s | emcee draws | PyMC draws | Outcome |\n" + "|---" * 6 + "|")
for number, (title, build) in enumerate(MODELS.items(), 1):
    if str(number) in sys.argv[1:] or not sys.argv[1:]:
        model, runner = build(), Runner()
        began = runner.cpu_seconds
        cells = outcome(model, runner)
        cost = f"{runner.cpu_seconds - began:.0f}"
        print(f"| {' | '.join([title, str(len(model.table)), cost, *cells])} |", flush=True)

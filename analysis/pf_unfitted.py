"""Test the shipped pf posterior on what ENSDF has and the fit lacks. docs/pf.md gives the results.

python analysis/pf_unfitted.py ENSDF_FILE...    some minutes

Levels are counted as an experimentalist would, with no model: the first three of each J below
6 MeV, with natural parity, brackets allowed. Moments, B(E2) and B(M1) are those of fitted levels.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import bayes_sd
from bayes_sd.calibration.coverage import NOMINAL
from bayes_sd.calibration.drift import ENERGY_FORM
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.formats.ensdf import read_adopted_levels
from bayes_sd.observables.intruders import CORE_ERRORS, NEAR_MASS, may_be_displaced
from bayes_sd.resources import PF_RUN
from bayes_sd.shellmodel.counting import count_states, dimension
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF
from bayes_sd.tasks import Runner

FILES, RUN = list(map(Path, sys.argv[1:])), bayes_sd.Run.open(PF_RUN)
TABLE, ADOPTED = RUN.model.table, read_adopted_levels(FILES)
KINDS = {"MOMM1": "mu", "MOME2": "Q", "BE2W": "BE2_Wu", "BM1W": "BM1_Wu"}
QUANTITY = re.compile(rf"({'|'.join(KINDS)})= *([+-]?)(\d+\.?(\d*)) +\+?(\d+)")
TRIED = (0, 0.2, 0.35, 0.5, 0.75, 1.1, 1.6, 2.4)


def counted(nucleus: Nucleus) -> Iterator[tuple[State, float, bool]]:
    """Each state, its energy, and whether no level of unknown spin below it could have its J."""
    counts: Counter[tuple[int, int]] = Counter()
    two_t, levels = nucleus.lowest_two_t, ADOPTED[nucleus]
    for k, level in enumerate(levels):
        key = level.assignment(tentative=True)
        if key and (level.two_t or 0) <= two_t and level.energy < 6:
            counts[key] += 1
            if counts[key] <= min(3, count_states(PF, nucleus, *key, two_t)):
                doubt = any(lv.could_be(*key) and not lv.assignment(True) for lv in levels[:k])
                yield PF.state(nucleus, key[0], two_t, counts[key], key[1]), level.energy, not doubt


def level_rows(runner: Runner) -> Iterator[dict]:
    forms = {
        "sd form": EnergyCalibration.from_mode(
            RUN.model.interaction, RUN.fit.mode, form=ENERGY_FORM
        ),
        "pf form": RUN.energy_calibration,
    }
    for nucleus in ADOPTED:
        z, n = nucleus.protons, nucleus.neutrons
        # Where N = Z is odd, ENSDF seldom says which T a level has.
        if nucleus not in PF or nucleus == PF.core or n < z + z % 2 or dimension(PF, nucleus) > 3e6:
            continue
        if len(rows := list(counted(nucleus))) < 2 or rows[0][1]:
            continue
        levels, at_map = RUN.energy_calibration.levels_of([row[0] for row in rows], runner)
        for form, calibration in forms.items():
            mean, c = calibration.predict(levels)
            for k, (state, energy, is_sure) in enumerate(rows):
                if k and state not in TABLE.states:
                    miss = energy - (at_map + mean)[k] + (at_map + mean)[0]
                    sigma = np.sqrt(c[k, k] + c[0, 0] - 2 * c[0, k])
                    yield {
                        "form": form,
                        "near": nucleus.mass <= NEAR_MASS,
                        "withheld": may_be_displaced(PF, state, TABLE),
                        "sure": is_sure,
                        "miss": miss,
                        "probability": stats.norm.cdf(miss / sigma),
                    }


def fitted_at(nucleus: Nucleus, kev: float) -> State | None:
    pairs = zip(TABLE.states, TABLE.excitations, strict=True)
    return next((s for s, x in pairs if s.nucleus == nucleus and abs(1e3 * x - kev) < 2), None)


def measured_amplitudes() -> Iterator[tuple[Nucleus, str, float, float, bool]]:
    """The nucleus, the observable, its value and error, and whether its sign is known."""
    nucleus, state, final, kev = None, None, None, 0.0
    for record in (line.upper().ljust(80) for f in FILES for line in f.read_text().splitlines()):
        number = re.fullmatch(r" *[\d.]+ *", record[9:19])
        if record[5:9].isspace() and record[9:].strip():
            nucleus = Nucleus.from_name(record[:5]) if "ADOPTED LEVELS" in record else None
            state = None
        elif nucleus and record[5:9] == "  L ":
            kev = float(number[0]) if number else np.inf
            state = fitted_at(nucleus, kev)
        elif nucleus and state and record[5:9] == "  G ":
            final = fitted_at(nucleus, kev - float(number[0])) if number else None
        elif nucleus and state and record[6:9] in (" L ", " G "):
            for key, sign, digits, decimals, last in QUANTITY.findall(record):
                unit = 100 if key == "MOME2" else 1  # ENSDF has barns.
                value, error = float(sign + digits) * unit, int(last) / 10 ** len(decimals) * unit
                name = f"{KINDS[key]}({nucleus}, {state.label}"
                if key.startswith("MOM"):
                    yield nucleus, f"{name})", value, error, bool(sign)
                elif final and error < value / 2:
                    yield nucleus, f"{name} -> {final.label})", value, error, False


def amplitude_rows(runner: Runner) -> Iterator[dict]:
    """For each core error that is tried. Strengths are scored as √B."""
    rows = {r[1]: r for r in measured_amplitudes() if dimension(PF, r[0]) < 140_000}
    noise = np.random.default_rng(0).standard_normal(1000)
    for size in TRIED:
        CORE_ERRORS.update(E2=size, M1=size)
        for found in bayes_sd.predict(list(rows), RUN, runner=runner):
            nucleus, name, value, error, is_signed = rows[found.name]
            draws = found.draws
            if name.startswith("B"):
                draws, value, error = draws**0.5, value**0.5, error / value**0.5 / 2
            draws = draws + error * noise
            both = stats.gaussian_kde(draws)([value, -value])
            yield {
                "size": size,
                "operator": "E2" if name.startswith(("Q", "BE2")) else "M1",
                "mass": nucleus.mass,
                "near": nucleus.mass <= NEAR_MASS,
                "probability": np.mean((draws if is_signed else np.abs(draws)) < value),
                # One in a thousand is the least that the draws can resolve.
                "score": np.log(both[0] + both[1] * (not is_signed) + 1e-3 / draws.std()),
            }


def print_coverage(rows: pd.DataFrame, *by: str) -> None:
    depth = (2 * rows.probability - 1).abs()
    rows = rows.assign(p68=depth < NOMINAL[0], p95=depth < NOMINAL[1], low=rows.probability < 0.025)
    groups = rows.groupby(list(by))
    print(groups[["p68", "p95", "low"]].mean().round(2).assign(values=groups.size()), end="\n\n")


with bayes_sd.open_runner() as opened:
    energies, amplitudes = (pd.DataFrame(each(opened)) for each in (level_rows, amplitude_rows))
print_coverage(energies, "form", "near")
print_coverage(energies, "form", "withheld", "near")
print_coverage(energies[energies.sure], "form", "withheld", "near")
print_coverage(amplitudes[amplitudes["size"] == 0], "near", "operator")

near = amplitudes[amplitudes.near]
print(near.pivot_table("score", "size", "operator", "sum").round(1), end="\n\n")
left_out = []
for (operator, mass), own in near.groupby(["operator", "mass"]):
    others = near[(near.operator == operator) & (near.mass != mass)]
    left_out.append(own[own["size"] == others.groupby("size").score.sum().idxmax()])
print("With the core error chosen without each mass number in turn:")
print(pd.concat(left_out).groupby("operator").score.sum().round(1))
print_coverage(pd.concat(left_out), "operator")

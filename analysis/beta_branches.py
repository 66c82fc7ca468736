"""The coverage of the shares that `decay` gives, against the branchings of ENSDF.

    python analysis/beta_branches.py FOLDER

FOLDER has the files `ensdf.017` and so on. The posterior is `usdb`, whose interaction has seen no
strengths. A branch is matched by its final level's measured energy. Those whose log ft is in the
table that calibrates the Gamow-Teller operator are counted apart from the others, which are blind.
The parents with A ≤ 28 take about six minutes of CPU.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import bayes_sd
from bayes_sd.observables.request import ISLAND_OF_INVERSION
from bayes_sd.resources import USDB_RUN
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD

DRAWS, HEAVIEST, MATCH = 300, 28, 0.02  # MeV
Branchings = list[tuple[float, float, float]]
"""Each level's energy in MeV, its share, and the error of that."""


def number(value: str, error: str) -> tuple[float, float]:
    """The error counts in the last digit. A limit or an estimate raises a ValueError."""
    digits, _, power = value.strip().partition("E")
    step = 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))
    return float(value), int(error.strip() or 0) * step


def branchings(lines: list[str]) -> Branchings:
    found, scale, energy = [], 0.01, ""
    for line in lines:
        try:
            if line[5:8] == "  N":
                scale *= float(line[31:39].strip() or 1) * float(line[41:49].strip() or 1)
            elif line[5:8] == "  L":
                energy = line[9:19]
            elif line[5:8] in ("  B", "  E"):
                start, end = (64, 74) if line[7] == "E" and line[64:74].strip() else (21, 29)
                share, error = number(line[start:end], line[end : end + 2])
                found.append((float(energy) / 1e3, scale * share, scale * error))
        except ValueError:
            continue
    return found


def decays(folder: Path) -> dict[Nucleus, Branchings]:
    """The first data set of each ground state that accounts for most of its decays."""
    found: dict[Nucleus, Branchings] = {}
    for path in sorted(folder.glob("ensdf.*")):
        for data_set in re.split(r"\n\s*\n", path.read_text(encoding="latin-1")):
            lines = [line.ljust(80) for line in data_set.strip("\n").splitlines()]
            title = lines and re.match(r"(\d+[A-Z]+) (B-|B\+|EC) DECAY", lines[0][9:])
            starts = [line[9:19].strip() for line in lines if line[5:8] == "  P"]
            if title and len(starts) == 1 and re.fullmatch(r"0\.?0*", starts[0]):
                parent = Nucleus.from_name(title[1].title())
                if parent in SD and sum(row[1] for row in branchings(lines)) > 0.5:
                    found.setdefault(parent, branchings(lines))
    return {parent: own for parent, own in found.items() if parent not in ISLAND_OF_INVERSION}


def main() -> None:
    run, rng, places = bayes_sd.Run.open(USDB_RUN), np.random.default_rng(0), defaultdict(list)
    with bayes_sd.open_runner(workers=1) as runner:
        for parent, measured in decays(Path(sys.argv[1])).items():
            # Near N = Z, one branch takes nearly all.
            if len(measured) < 2 or parent.lowest_two_t < 2 or parent.mass > HEAVIEST:
                continue
            try:
                scheme = bayes_sd.decay(parent, run=run, draws=DRAWS, runner=runner)
            except bayes_sd.InputError as error:
                print(f"{parent}: {error}")
                continue
            for final, own in scheme.branches.items():
                level, share = own["Ex"], own["branch"]
                if not level.measured and level.draws.any():
                    continue
                energy = level.measured.value if level.measured else 0.0
                near = [row for row in measured if abs(row[0] - energy) < MATCH]
                if len(near) != 1 or near[0][1] >= 1:
                    continue
                _, value, error = near[0]
                place = np.mean(share.draws + error * rng.standard_normal(DRAWS) < value)
                group = "log ft calibrated on" if own["logft"].measured else "blind"
                for name in ("all", group, "over 10%" if share.median > 0.1 else "under 10%"):
                    places[name].append(place)
                print(f"{parent} to {final}: {share.median:.3f}, measured {value:.3f}, {place:.2f}")
    for name, found in places.items():
        p68, p95 = (np.mean(np.abs(2 * np.array(found) - 1) < p) for p in (0.683, 0.95))
        print(f"{name}: {len(found)} branches, {p68:.0%} inside 68% and {p95:.0%} inside 95%")


if __name__ == "__main__":
    main()

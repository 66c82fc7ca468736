"""Measure bayes-sd against BIGSTICK and KSHELL. It takes 30 minutes, and needs the machine idle.

Costs are given in B, BIGSTICK's CPU time for the ten lowest states of 28Si in this same run.
"""

import argparse
import gc
import json
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import _lru_cache_wrapper
from pathlib import Path
from statistics import median

import numpy as np
from costs import Cost, measure
from kshell_peer import Case, run_kshell
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.formats.spaces import write_sps
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.nucleus import Nucleus

USDB = bayes_sd.usdb()
SPACES = [
    Case(Path("usdb.snt"), "28Si"),
    Case(Path("gxpf1a.snt"), "46V"),
    Case(Path("jun45.snt"), "63Zn", -1, [("g9/2", 2)]),
    Case(Path("ca48mh1.snt"), "55Mn", 1, [("g9/2", 1)]),
    Case(Path("sn100pn.snt"), "106Sb", -1, [("h11/2", 1)]),
    Case(Path("snbg3.snt"), "107Sn"),
    Case(Path("jj46Y16.snt"), "133Cd", -1),
    Case(Path("cwg2.snt"), "137I"),
    Case(Path("ysox.snt"), "16O", 1, [("d3/2", 1)], 4, 10),
    Case(Path("sdpf-m.snt"), "23Na", -1, [], 1, 10),
    Case(Path("sdpf-mu.snt"), "23Na", -1, [], 1, 10),
]
"""One for each space of KSHELL's files that reaches a dimension of about 10⁵."""


@dataclass
class Bench:
    """`unit` is B in seconds, once `against_bigstick` has measured it."""

    folder: Path
    repeats: int
    unit: float = np.nan

    def ours(self, cache: str, *words: str) -> Cost:
        command = [sys.executable, "-Pm", "bayes_sd", *words]
        return measure(command, self.folder, BAYES_SD_CACHE=str(self.folder / cache))

    def in_b(self, cost: Cost) -> str:
        return f"{cost.cpu / self.unit:.2f} B ({cost.cpu:.1f} s), {cost.memory:.2f} GiB"

    def by_stage(self, cost: Cost) -> str:
        stages = json.loads(cost.output)["cpu_seconds"].items()
        return f"{self.in_b(cost)}: {', '.join(f'{k} {v / self.unit:.1f}' for k, v in stages)}"


def cpu_from_scratch(work: Callable[[], object]) -> float:
    """With kernels compiled, but with every table of determinants and jumps to build."""
    for candidate in gc.get_objects():
        if isinstance(candidate, _lru_cache_wrapper) and "bayes_sd" in candidate.__module__:
            candidate.cache_clear()
    began = time.process_time()
    work()
    return time.process_time() - began


def row(work: str, measured: str) -> None:
    print(f"| {work} | {measured} |", flush=True)


def against_bigstick(bench: Bench, bigstick: Path, name: str) -> float:
    nucleus = Nucleus.from_name(name)
    protons, neutrons = USDB.space.valence(nucleus)
    answers = f"n\nresult\nsd\n{protons} {neutrons}\n0\nn\nusdb\nend\nld\n10 400\n"
    levels = np.array([energy for _, energy in lowest_levels(USDB, nucleus, 12)])
    theirs, ours = [], []
    for _ in range(bench.repeats):
        theirs.append(measure([str(bigstick)], bench.folder, answers, OMP_NUM_THREADS="1").cpu)
        ours.append(cpu_from_scratch(lambda: lowest_levels(USDB, nucleus, 10)))
    result = (bench.folder / "result.res").read_text()
    printed = re.findall(r"^ +\d+ +(-\d+\.\d{5}) ", result, re.MULTILINE)
    gaps = np.abs(levels[:, None] - np.array(printed[:10], float))
    if gaps.shape[1] != 10 or gaps.min(axis=0).max() > 1e-4:
        sys.exit(f"The programs disagree on {name}: {levels} and {printed}.")
    missed = np.count_nonzero(gaps[:10].min(axis=1) > 1e-4)
    row(
        f"Ten states of {name}",
        f"{median(theirs) / median(ours):.0f} times BIGSTICK ({median(ours):.2f} s against "
        f"{median(theirs):.1f} s)" + f"; BIGSTICK skipped {missed}" * bool(missed),
    )
    return median(theirs)


def against_kshell(kshell: Path, files: Path, case: Case) -> None:
    case = case._replace(interaction=files / case.interaction)
    limits = [f"{orbits}={most}" for orbits, most in case.limits]
    interaction = bayes_sd.read_interaction(case.interaction).truncated(limits, case.hw)
    nucleus, found = Nucleus.from_name(case.nucleus), []
    ours = cpu_from_scratch(
        lambda: found.extend(lowest_levels(interaction, nucleus, 10, parity=case.parity))
    )
    theirs = run_kshell(kshell, case)
    if not np.allclose([energy for _, energy in found], sorted(theirs.energies), 0, 1e-4):
        sys.exit(f"The programs disagree on {case}: {found} and {theirs.energies}.")
    row(
        f"{case.interaction.stem} {nucleus} {interaction.space.truncation}, {theirs.dimension:,}",
        f"{theirs.cost.cpu / ours:.0f} times KSHELL ({ours:.2f} s against {theirs.cost.cpu:.0f} s)",
    )


def growth(bench: Bench) -> None:
    pf = bayes_sd.load_model("pf").interaction
    bayes_sd.write_interaction(pf, bench.folder / "pf.csv")

    def spectrum(name: str, threads: int = 1) -> Cost:
        options = ("--interaction", "pf.csv", "--workers", str(threads))
        return bench.ours("growth", "spectrum", name, *options)

    for name in ("44Ca", "44Ti"):  # These compile the kernels.
        spectrum(name)
    costs = {}
    for name in ("44Ti", "48Ca", "49Sc", "47V", "48Cr", "52Ti", "50Cr"):
        costs[name], size = spectrum(name), dimension(pf.space, Nucleus.from_name(name))
        row(f"`spectrum {name}`, dimension {size:,}", bench.in_b(costs[name]))
    for name in ("48Cr", "52Ti", "50Cr"):
        one, two = costs[name].wall, spectrum(name, 2).wall
        row(f"{name} on two threads", f"{one / two:.2f} times faster ({two:.1f} s, from {one:.1f})")


def studies(bench: Bench) -> None:
    row(
        "`run quick`, which compiles", bench.in_b(bench.ours("quick", "run", "quick", "--out", "q"))
    )
    exact = ExactEnergies(USDB, bayes_sd.load_model("usdb").table.states)
    seconds = cpu_from_scratch(lambda: exact.linearise(USDB.values))
    row("Exact energies and Jacobian of 608 levels", f"{seconds / bench.unit:.2f} B")
    for command in ("laplace", "run"):
        cost = bench.ours(command, command, "usdb", "--out", f"{command}_usdb", "--json")
        row(f"Cold `{command} usdb`", bench.by_stage(cost))


def predictions(bench: Bench) -> None:
    by_nucleus = defaultdict(list)
    for measured in bayes_sd.load_model("sd").strengths:
        by_nucleus[measured.element.labels[0].nucleus].append(measured.name)
    richest = sorted(by_nucleus.values(), key=len, reverse=True)[:20]
    requests = {
        "a 26Al B(E2)": ["BE2(26Al, 3_1 -> 5_1)"],
        "a 28Si lifetime": ["tau(28Si, 2_1)"],
        "a 28Si C²S": ["C2S(28Si, 0_1 -> 27Al, 5/2_1, p d5/2)"],
        "the half-life of 28Al": ["halflife(28Al)"],
        "nine strengths and moments in each of 20 nuclei": [n for own in richest for n in own[:9]],
    }
    for number, (label, names) in enumerate(requests.items()):
        cold, again = (bench.ours(f"predict{number}", "predict", *names) for _ in range(2))
        row(f"Cold `predict` of {label}", f"{bench.in_b(cold)}; again {again.cpu:.1f} s")
    row(
        "Cold `suggest` for a 26Al B(E2)",
        bench.in_b(bench.ours("suggest", "suggest", *requests["a 26Al B(E2)"])),
    )


def paper(bench: Bench) -> None:
    row("Cold `paper`", bench.by_stage(bench.ours("paper", "paper", "--out", "pages", "--json")))


def main() -> None:
    parts = {part.__name__: part for part in (growth, studies, predictions, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bigstick", type=Path, help="the BIGSTICK executable")
    parser.add_argument("--kshell", type=Path, nargs=2, help="kshell.exe, and its folder of .snt")
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    print("| Work | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        bench = Bench(Path(name), given.repeats)
        bayes_sd.write_interaction(USDB, bench.folder / "usdb.int")
        write_sps(USDB.space, bench.folder / "sd.sps")
        for nucleus in ("24Mg", "28Si"):
            bench.unit = against_bigstick(bench, given.bigstick.resolve(), nucleus)
        if given.kshell:
            lowest_levels(USDB, Nucleus(8, 12), 1)  # Loads the kernel of one kind of nucleon.
            for case in SPACES:
                against_kshell(*(path.resolve() for path in given.kshell), case)
        for part in given.only:
            parts[part](bench)


if __name__ == "__main__":
    main()

"""Measure bayes-sd against BIGSTICK on this machine. It takes 25 minutes, and needs it idle.

Costs are given in B, BIGSTICK's CPU time for the ten lowest states of 28Si in this same run.
"""

import argparse
import gc
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import _lru_cache_wrapper
from pathlib import Path
from statistics import median

import numpy as np
from costs import Cost, measure
from threadpoolctl import threadpool_limits

import bayes_sd
from bayes_sd.formats.interactions import write_interaction
from bayes_sd.formats.spaces import write_sps
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.nucleus import Nucleus

USDB = bayes_sd.usdb()
OBSERVABLE = "BE2(26Al, 3_1 -> 5_1)"


def cpu_from_scratch(work: Callable[[], object]) -> float:
    """With kernels compiled, but with every table of determinants and jumps to build."""
    for candidate in gc.get_objects():
        if isinstance(candidate, _lru_cache_wrapper) and candidate.__module__.startswith(
            "bayes_sd"
        ):
            candidate.cache_clear()
    began = time.process_time()
    work()
    return time.process_time() - began


def row(work: str, measured: str, target: str = "") -> None:
    print(f"| {work} | {measured} | {target} |", flush=True)


def against_bigstick(bigstick: Path, folder: Path, name: str, repeats: int) -> float:
    nucleus = Nucleus.from_name(name)
    protons, neutrons = USDB.space.valence(nucleus)
    answers = f"n\nresult\nsd\n{protons} {neutrons}\n0\nn\nusdb\nend\nld\n10 400\n"
    levels = np.array([energy for _, energy in bayes_sd.spectrum(nucleus, 12)])
    theirs, ours = [], []
    for _ in range(repeats):
        theirs.append(measure([str(bigstick)], folder, answers, OMP_NUM_THREADS="1").cpu)
        ours.append(cpu_from_scratch(lambda: bayes_sd.spectrum(nucleus, 10)))
    printed = re.findall(
        r"^ +\d+ +(-\d+\.\d{5}) ", (folder / "result.res").read_text(), re.MULTILINE
    )
    gaps = np.abs(levels[:, None] - np.array(printed[:10], float))
    if gaps.shape[1] != 10 or gaps.min(axis=0).max() > 1e-4:
        sys.exit(f"The programs disagree on {name}: {levels} and {printed}.")
    missed = np.count_nonzero(gaps[:10].min(axis=1) > 1e-4)
    row(
        f"Ten states of {name}",
        f"{median(theirs) / median(ours):.0f} times faster ({median(ours):.2f} s against "
        f"{median(theirs):.1f} s); "
        f"within {gaps.min(axis=0).max():.0e} MeV" + f"; BIGSTICK skipped {missed}" * bool(missed),
        "25 times",
    )
    return median(theirs)


def studies(folder: Path, unit: float) -> None:
    def ours(cache: str, *words: str, compiled: bool = True) -> Cost:
        environment = {"BAYES_SD_CACHE": str(folder / cache)}
        if not compiled:
            environment["NUMBA_CACHE_DIR"] = str(folder / cache / "kernels")
        return measure([sys.executable, "-Pm", "bayes_sd", *words], folder, **environment)

    def in_b(cost: Cost) -> str:
        return f"{cost.cpu / unit:.1f} B, {cost.memory:.1f} GiB"

    model = bayes_sd.load_model("usdb")
    seconds = cpu_from_scratch(
        lambda: ExactEnergies(USDB, model.table.states).linearise(USDB.values)
    )
    row("Exact energies and Jacobian of 608 levels", f"{seconds / unit:.2f} B", "1 B")

    def cold(cache: str, workers: str) -> Cost:
        where = ("--out", f"run_{cache}", "--workers", workers)
        return ours(cache, "run", "usdb", *where, "--json", compiled=False)

    two = cold("two", "2")
    stages = ", ".join(
        f"{k} {v / unit:.1f}" for k, v in json.loads(two.output)["cpu_seconds"].items()
    )
    row("Cold `run usdb`", f"{in_b(two)} ({stages})", "24 B, 3 GiB")
    # Before and after, so that a drift in the machine's speed cancels.
    one, again = cold("one", "1"), cold("again", "2")
    row(
        "Two cores against one",
        f"{2 * one.wall / (two.wall + again.wall):.2f} times faster ({two.wall:.0f} and "
        f"{again.wall:.0f} s against {one.wall:.0f} s)",
        "1.7 times",
    )

    def sampled(sampler: str, seed: int, *options: str) -> tuple[Cost, int]:
        where = ("--seed", str(seed), "--out", tempfile.mkdtemp(dir=folder))
        ours("two", "laplace", "usdb", *where)
        cost = ours("two", "sample", "usdb", "--sampler", sampler, "--json", *where, *options)
        return cost, json.loads(cost.output)["samplers"][sampler]["draws"]

    for sampler, target in (("pymc", "2 B"), ("emcee", "8 B")):
        # How many draws convergence takes is a matter of chance.
        costs = [sampled(sampler, seed) for seed in range(3)]
        row(
            f"{sampler} to convergence, emulator cached, three seeds",
            "; ".join(f"{in_b(cost)} for {draws:,} draws" for cost, draws in costs),
            target,
        )
    cost, draws = sampled("pymc", 0, "--min-ess", "10000")
    row(f"pymc for {draws:,} draws", in_b(cost))
    row(
        "Cold `predict` of a 26Al B(E2), 1,000 draws", in_b(ours("a", "predict", OBSERVABLE)), "2 B"
    )
    row("Cold `calibrate` of `usdb`", in_b(ours("two", "calibrate", "run_two")), "10 B")
    many = ours("b", "predict", OBSERVABLE, "--posterior", "laplace", "--draws", "10000")
    row("The same with 10,000 draws", in_b(many))
    row(
        "Cold `run quick`, with compilation",
        in_b(ours("c", "run", "quick", "--out", "quick", compiled=False)),
        "3 B",
    )


def growth(folder: Path, pf_interaction: Path | None) -> None:
    cases = [(name, USDB, []) for name in ("20Ne", "22Na", "24Mg", "28Si")]
    if pf_interaction:
        pf, option = (
            bayes_sd.read_interaction(pf_interaction),
            ["--interaction", str(pf_interaction)],
        )
        cases += [(name, pf, option) for name in ("48Ca", "46V", "47V")]
    for name, interaction, option in cases:
        cost = measure(
            [sys.executable, "-Pm", "bayes_sd", "spectrum", name, *option],
            folder,
            OPENBLAS_NUM_THREADS="1",
        )
        size = dimension(interaction.space, Nucleus.from_name(name))
        row(
            f"`spectrum {name}`, dimension {size:,}, with start-up",
            f"{cost.cpu:.1f} s, {cost.memory:.2f} GiB",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bigstick", type=Path, help="the BIGSTICK executable")
    parser.add_argument("--pf-interaction", type=Path, help="such as GXPF1A, to go up to 47V")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    print("| Work | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        write_interaction(USDB, folder / "usdb.int")
        write_sps(USDB.space, folder / "sd.sps")
        for nucleus in ("24Mg", "26Al", "28Si"):
            unit = against_bigstick(given.bigstick.resolve(), folder, nucleus, given.repeats)
        studies(folder, unit)
        growth(folder, given.pf_interaction and given.pf_interaction.resolve())


if __name__ == "__main__":
    main()

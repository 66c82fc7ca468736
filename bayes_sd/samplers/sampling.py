"""Running either sampler, round by round, until it has converged or its budget is spent."""

import importlib
import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from bayes_sd.arrays import Floats, Integers, Record
from bayes_sd.errors import InputError
from bayes_sd.samplers.diagnostics import MAX_PARETO_K, mixing, pareto_k
from bayes_sd.samplers.target import Segment, Target
from bayes_sd.tasks import Runner, Store

MAX_DRAWS = 200_000
Sampler = Literal["emcee", "pymc"]
SAMPLERS: tuple[Sampler, ...] = ("emcee", "pymc")
_GROUPS = {"emcee": 2, "pymc": 4}
"""Segments that run side by side: ensembles for emcee, chains for PyMC."""


@dataclass(frozen=True)
class Rule:
    """When to stop. `max_draws` counts the kept draws of all chains together."""

    min_ess: float = 400
    max_rhat: float = 1.01
    max_draws: int = 40_000

    def __post_init__(self) -> None:
        for name in ("min_ess", "max_draws"):
            if not 1 <= getattr(self, name) <= MAX_DRAWS:
                raise InputError(
                    f"{name} must be from 1 to {MAX_DRAWS:,}, not {getattr(self, name):,}."
                )
        if not self.max_rhat > 1:
            raise InputError(f"max_rhat must be over 1, not {self.max_rhat}.")

    def accepts(self, diagnostics: "Diagnostics") -> bool:
        mixed = diagnostics.min_ess >= self.min_ess and diagnostics.max_rhat <= self.max_rhat
        return mixed and diagnostics.correction_pareto_k < MAX_PARETO_K


@dataclass(frozen=True)
class Diagnostics:
    """The worst over all monitored quantities, of the corrected draws."""

    converged: bool
    min_ess: float
    max_rhat: float
    chains: int
    draws: int
    correction_pareto_k: float
    divergences: int


def run_chains(
    sampler: Sampler,
    target: Target,
    evaluate: Callable[[Floats], Record],
    *,
    seed: int,
    rule: Rule | None = None,
    runner: Runner | None = None,
    rounds: Store | None = None,
    watch: Callable[[Diagnostics], None] | None = None,
) -> tuple[Record, Diagnostics]:
    """Sample `target`, and correct the draws by importance resampling to the density of `evaluate`.

    `evaluate` takes draws of shape (draws, dimension) and returns their true `log_density`, the
    quantities that must converge as `monitored`, and anything else to keep. Each round is written
    to `rounds` as it ends, and read from there if it exists, which is how a run resumes.

    The arrays that it returns start with the axes (chain, draw).
    """
    rule, runner = rule or Rule(), runner or Runner()
    rounds = {} if rounds is None else rounds
    history: list[Record] = []
    state, expected = None, 10 * rule.min_ess
    label, drawn = f"Sampling with {sampler}", 0
    for number in itertools.count():
        runner.progress(label, drawn, max(min(expected, rule.max_draws), drawn + 1))
        key = f"{sampler}-{number:04}"
        if (record := rounds.get(key)) is None:
            rounds[key] = record = _round(sampler, target, evaluate, state, (seed, number), runner)
        state = {name: record[name] for name in ("position", "step_size")}
        if number == 0:
            continue
        history.append({name: values for name, values in record.items() if name not in state})
        drawn += record["log_density"].size
        # Rounds that are stored are never left out, so a run does not shrink when its rule eases.
        if f"{sampler}-{number + 1:04}" in rounds:
            continue
        # Diagnostics go through all the draws, so a long run looks less and less often.
        if number % (1 + number // 10) and drawn < rule.max_draws:
            continue
        arrays, diagnostics = _corrected(
            history, rule, np.random.default_rng([seed, number]), runner
        )
        if watch:
            watch(diagnostics)
        if diagnostics.converged or drawn >= rule.max_draws:
            break
        expected = drawn * _shortfall(diagnostics, rule)
    runner.progress(label, drawn, drawn)
    return arrays, diagnostics


def diagnose(
    monitored: Floats, rule: Rule, runner: Runner, pareto: float = 0.0, divergences: int = 0
) -> Diagnostics:
    """Of quantities with the shape (chains, draws, quantities)."""
    # As tasks: ArviZ is slow to import, and workers need it in any case.
    parts = np.array_split(monitored, min(4, monitored.shape[-1]), axis=-1)
    rhat, bulk, tail = np.hstack(runner.map(mixing, parts))
    # A chain that never moved gives NaN, which must fail the rule.
    min_ess = float(np.nan_to_num(np.minimum(bulk, tail)).min())
    max_rhat = float(np.nan_to_num(rhat, nan=99, posinf=99).max())
    chains, draws = monitored.shape[:2]
    found = Diagnostics(
        False, min_ess, max_rhat, chains, chains * draws, min(pareto, 99.0), divergences
    )
    return replace(found, converged=rule.accepts(found))


def resample(log_weights: Floats, rng: np.random.Generator) -> Integers:
    """Systematic resampling of one chain. It keeps the order, so that a repeated draw counts as
    autocorrelation, and R-hat and ESS pay for it."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    marks = (np.arange(len(cumulative)) + rng.uniform()) / len(cumulative)
    return np.searchsorted(cumulative / cumulative[-1], marks)


def _run_segment(sampler: Sampler, segment: Segment) -> Record:
    # Imported here, by the process that needs it: each takes seconds.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Notices about compilers and versions, none of them ours.
        module = importlib.import_module(f"bayes_sd.samplers.{sampler}_sampler")
    return module.run_segment(segment)


def _round(
    sampler: Sampler,
    target: Target,
    evaluate: Callable[[Floats], Record],
    state: Record | None,
    seed: tuple[int, int],
    runner: Runner,
) -> Record:
    groups = _GROUPS[sampler]
    segments = [
        Segment(
            target,
            state and {k: np.split(v, groups)[g] for k, v in state.items()},
            (*seed, SAMPLERS.index(sampler), g),
        )
        for g in range(groups)
    ]
    results = runner.map(partial(_run_segment, sampler), segments)
    record = {name: np.concatenate([result[name] for result in results]) for name in results[0]}
    if state is not None:
        shape = record["log_density"].shape
        true = evaluate(record["white"].reshape(-1, target.dimension))
        true["log_weight"] = true["log_density"] - record["log_density"].ravel()
        record |= {name: values.reshape(*shape, *values.shape[1:]) for name, values in true.items()}
    return record


def _corrected(
    history: list[Record], rule: Rule, rng: np.random.Generator, runner: Runner
) -> tuple[Record, Diagnostics]:
    names = [name for name in history[0] if all(name in record for record in history)]
    raw = {name: np.concatenate([record[name] for record in history], axis=1) for name in names}
    chosen = np.array([resample(log_weights, rng) for log_weights in raw["log_weight"]])
    arrays = {name: values[np.arange(len(chosen))[:, None], chosen] for name, values in raw.items()}
    (k,) = runner.map(pareto_k, [raw["log_weight"].ravel()])
    divergences = int(np.sum(raw.get("diverging", 0)))
    return arrays, diagnose(arrays["monitored"], rule, runner, k, divergences)


def _shortfall(diagnostics: Diagnostics, rule: Rule) -> float:
    """How many times more draws the rule will take: ESS grows, and R-hat − 1 falls, in
    proportion."""
    return max(
        rule.min_ess / max(diagnostics.min_ess, 1),
        (diagnostics.max_rhat - 1) / (rule.max_rhat - 1),
        1.1,
    )

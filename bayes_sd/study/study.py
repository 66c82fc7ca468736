"""Storing what inference returns. Each stage does only what the folder lacks, so it resumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.emulator.building import CHECKING, TRAINING
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.formats.calibration_files import pack_inferred, pack_strengths
from bayes_sd.formats.models import model_text, require_storable
from bayes_sd.formats.posterior_files import write_draws
from bayes_sd.formats.records import read_json, read_record, write_json, write_record
from bayes_sd.inference.chains import Chains
from bayes_sd.inference.fitting import find_posterior
from bayes_sd.inference.posterior import Posterior
from bayes_sd.inference.sampling import sample
from bayes_sd.likelihood.model import Model
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.results import summaries
from bayes_sd.results.calibrating import amplitudes_for
from bayes_sd.results.judging import judge
from bayes_sd.results.run import (
    ENERGIES_FILE,
    SUMMARY_PARTS,
    Run,
    emulator_record,
    is_of_this_release,
)
from bayes_sd.results.shipped import STRENGTHS_FILE
from bayes_sd.samplers.sampling import SAMPLERS, Diagnostics, Rule, Sampler
from bayes_sd.study import claim, draws
from bayes_sd.study.writer import Heartbeat, writing
from bayes_sd.tasks import Runner

_FIT_FILE, _EMULATOR_FILE = "laplace.h5", "emulator.h5"


class Study:
    """A run folder that this process has locked. Get one from `open_study` or `reopen_study`."""

    def __init__(self, folder: Path, runner: Runner, heartbeat: Heartbeat) -> None:
        self._heartbeat, shown = heartbeat, runner.progress

        def progress(label: str, done: float, total: float) -> None:
            self._heartbeat(label, done, total)
            shown(label, done, total)

        self.run, self.runner = Run(folder), replace(runner, progress=progress)
        self._seconds: dict[str, float] = {}

    @cached_property
    def posterior(self) -> Posterior:
        posterior = self.run.posterior(self.runner)
        if not is_of_this_release(self.run):
            self._report_emulator(posterior)
        return posterior

    def fit(self, model: Model, seed: int | None, *, force: bool, coarse: bool) -> None:
        """Bring the folder through the Laplace stage. The seed is by default the folder's, or 0.

        Even with `force` the same inputs resume, since starting again would give the same draws.
        With `coarse`, no sampler follows, so a new fit does without their emulator.
        """
        try:
            earlier = claim.resumable(self.run.folder, model, seed)
        except InputError:
            if not force:
                raise
            earlier = None
        if earlier:
            claim.restore_model(self.run.folder, model)
        else:
            self._start(model, seed or 0, coarse)
        self.complete(model, coarse=coarse)

    def complete(self, model: Model, *, coarse: bool) -> None:
        """Make whatever is missing or damaged of the fit, and of the draws already made."""
        folder = self.run.folder
        names = _FIT_FILE, _EMULATOR_FILE
        lost = [name for name in names if read_record(folder / name) is None]
        has_draws = bool(self.run.samplers or draws.round_files(folder))
        has_summary = read_json(folder / "summary.json", SUMMARY_PARTS) is not None
        if self.run.is_coarse and not (coarse and has_summary and not lost):
            lost = list(names)  # So any draws are those of a run that began with sampling.
        if lost:
            self._refit(model, lost, coarse and _EMULATOR_FILE in lost and not has_draws)
        if lost or not has_summary:
            self._report_fit()
        self._store_energy_calibration()
        for sampler in SAMPLERS:
            reported = self.run.summary.get("samplers", {})
            if chains := draws.whole_chains(self.run, sampler):
                if sampler not in reported:
                    self.report(samplers=reported | {sampler: summaries.of_chains(chains)})
            elif sampler in reported or sampler in self.run.samplers:
                self._restore_chains(sampler, model.rule)

    def sample(self, sampler: Sampler, rule: Rule) -> Chains:
        """Sample until `rule` is met or its budget ends. A stricter rule extends a finished run."""
        if stored := draws.whole_chains(self.run, sampler):
            found = stored.diagnostics
            is_settled = rule.accepts(found) or found.draws >= rule.max_draws
            if is_settled and found.converged == rule.accepts(found):
                return stored
            if is_settled and found.converged:
                raise InputError(
                    f"{sampler} already has {found.draws:,} draws, so the stricter rule needs a "
                    "larger --max-draws."
                )
        return self._draw(sampler, rule, self._rounds)

    def validate(self, observables: Sequence[str] = (), exact: int = 0) -> None:
        with self.clock("validation"):
            parts = judge(self.run, self.posterior, observables, exact, self.runner)
        self.report(**parts)

    def calibrate_strengths(self, table: Sequence[MeasuredStrength]) -> None:
        with self.clock("calibration"):
            calibration = StrengthCalibration.infer(*amplitudes_for(self.run, table, self.runner))
        write_record(self.run.folder / STRENGTHS_FILE, pack_strengths("own", calibration))
        self.report(calibration=summaries.of_calibration(self.run))

    def write_report(self) -> None:
        from bayes_sd.results import reporting  # Matplotlib is slow to import.

        self._store_energy_calibration()
        if "fit_score" not in (summary := self.run.summary):
            # In format 1, `coverage` was that of the fit itself.
            of_fit = summary["coverage"] | {"fit_score": summary["coverage"]["score"]}
            with self.clock("calibration"):
                second_stage = summaries.of_second_stage(self.run, of_fit)
            self.report(**second_stage)
        with self.clock("report"):
            reporting.write_report(self.run, self.runner)
        self.report()

    def report(self, **parts: Any) -> None:
        """Update `summary.json`, with the CPU time spent so far. A part that is None is removed."""
        summary = self.run.summary | parts
        seconds = summary.pop("cpu_seconds", {})
        for stage in list(self._seconds):
            seconds[stage] = round(seconds.get(stage, 0) + self._seconds.pop(stage), 2)
        kept = {name: part for name, part in summary.items() if part is not None}
        write_json(self.run.folder / "summary.json", kept | {"cpu_seconds": seconds})

    @contextmanager
    def clock(self, stage: str) -> Iterator[None]:
        """Count a block's CPU time for this stage, less what the emulator's training takes."""

        def now() -> dict[str, float]:
            emulator = self.runner.seconds[TRAINING] + self.runner.seconds[CHECKING]
            return {stage: self.runner.cpu_seconds - emulator, "emulator": emulator}

        began = now()
        try:
            yield
        finally:
            for name, seconds in now().items():
                self._seconds[name] = self._seconds.get(name, 0) + seconds - began[name]

    def _start(self, model: Model, seed: int, coarse: bool) -> None:
        """The Laplace stage of a new run. Nothing is replaced until it has succeeded."""
        folder = self.run.folder
        if model.path and model.path.parent.resolve() == (folder / "model").resolve():
            raise InputError(
                f"A run in {folder} would overwrite {model.path} with its own copy. Choose another "
                "--out."
            )
        if is_new := claim.is_unused(folder):
            claim.begin(folder, model, seed)
        try:
            with self.clock("laplace"):
                posterior = find_posterior(model, self.runner, coarse=coarse)
        except (InputError, ConvergenceError):
            if is_new:
                claim.abandon(folder)  # The corrected model should not need --force.
            raise
        self.run, self.posterior = claim.begin(folder, posterior.fit.model, seed), posterior
        write_record(folder / _FIT_FILE, posterior.fit.to_record())
        write_record(folder / _EMULATOR_FILE, emulator_record(posterior))
        self._report_fit()

    def _refit(self, model: Model, lost: Sequence[str], coarse: bool) -> None:
        """Another machine, release or cache finds a slightly different fit, so only what is lost is
        replaced."""
        folder, outliers = self.run.folder, self.run.model.outliers
        with self.clock("laplace"):
            fitted = model if outliers is None else self.run.model
            posterior = find_posterior(fitted, self.runner, coarse=coarse)
        if outliers is None:  # The run was stopped before it had a fit.
            claim.begin(folder, posterior.fit.model, self.run.seed)
        if self.run.is_coarse:
            claim.remove(folder, ["summary.json", ENERGIES_FILE])
        if _FIT_FILE in lost:
            write_record(folder / _FIT_FILE, posterior.fit.to_record())
        if _EMULATOR_FILE in lost:
            write_record(folder / _EMULATOR_FILE, emulator_record(self._covering(posterior)))
        self.run = Run(folder)
        if self.run.is_coarse:
            self.posterior = posterior

    def _covering(self, posterior: Posterior) -> Posterior:
        """With an emulator that can stand in for the one that the stored draws were made on."""
        folder, found = self.run.folder, []
        for sampler in SAMPLERS:
            if chains := draws.whole_chains(self.run, sampler):
                found.append(chains.points)
            else:
                found += [
                    r["points"] for r in draws.latest_rounds(folder, sampler) if "points" in r
                ]
        if found:
            parameters = posterior.fit.split(np.vstack([np.concatenate(own) for own in found]))[0]
            if not posterior.emulator.covers(parameters):
                posterior = posterior.retrained(parameters, self.runner)
        last = max(map(draws.generation, draws.round_files(folder)), default=posterior.retrainings)
        return replace(posterior, retrainings=last)

    def _report_fit(self) -> None:
        if read_json(self.run.folder / "summary.json") is None:
            claim.remove(self.run.folder, ["summary.json"])
        self.report(**summaries.of_posterior(self.posterior))

    def _report_emulator(self, posterior: Posterior) -> None:
        self.report(emulator=summaries.of_posterior(posterior)["emulator"])

    def _draw(
        self, sampler: Sampler, rule: Rule, rounds_of: Callable[[Posterior], draws.Rounds]
    ) -> Chains:
        def watch(diagnostics: Diagnostics) -> None:
            self._heartbeat.diagnostics[sampler] = asdict(diagnostics)

        with self.clock(sampler):
            chains = sample(
                self.posterior,
                sampler,
                self.run.seed,
                rule,
                self.runner,
                rounds_of=rounds_of,
                watch=watch,
            )[1]
        folder, path = self.run.folder, self.run.posterior_path(sampler)
        others = self.run.summary.get("samplers", {})
        if others.pop(sampler, None) != summaries.of_chains(chains):
            self._drop_conclusions(others)
        stored = draws.whole_chains(self.run, sampler)
        if stored and not draws.are_in_rounds(stored, folder, sampler):
            draws.set_aside(folder, [path], f"The rounds of {path} are gone, so it is drawn anew.")
        write_draws(path, chains.tree, model_text(self.run.model))
        self.report(samplers=others | {sampler: summaries.of_chains(chains)})
        return chains

    def _restore_chains(self, sampler: Sampler, rule: Rule) -> None:
        """Write a lost posterior file again from its rounds, if there are any."""
        folder, path = self.run.folder, self.run.posterior_path(sampler)
        draws.set_aside(folder, folder.glob(path.name), f"{path} is damaged.")
        if files := draws.round_files(folder, sampler):
            # Stored rounds are all taken, whatever the budget.
            self._draw(
                sampler, replace(rule, max_draws=1), lambda _: draws.Rounds(files[-1].parent)
            )
        else:
            reported = self.run.summary.get("samplers", {})
            self._drop_conclusions({k: v for k, v in reported.items() if k != sampler})

    def _drop_conclusions(self, samplers: dict[str, Any]) -> None:
        """What was concluded from other chains than these no longer describes the folder."""
        self.report(validation=None, coverage=None, fit_score=None, samplers=samplers or None)
        claim.remove(self.run.folder, claim.CONCLUSIONS)

    def _rounds(self, posterior: Posterior) -> draws.Rounds:
        """Where this emulator's chains are kept. A retrained one is stored first."""
        if posterior is not self.posterior:
            self.posterior = posterior
            write_record(self.run.folder / _EMULATOR_FILE, emulator_record(posterior))
            self._report_emulator(posterior)
        return draws.Rounds(self.run.folder / "rounds" / str(posterior.retrainings))

    def _store_energy_calibration(self) -> None:
        if read_record(self.run.folder / ENERGIES_FILE) is None:
            with self.clock("calibration"):
                scales = self.run.energy_calibration.scales
            write_record(self.run.folder / ENERGIES_FILE, pack_inferred("energies", scales))


@contextmanager
def open_study(
    model: Model,
    folder: Path,
    runner: Runner,
    *,
    seed: int | None = None,
    force: bool = False,
    coarse: bool = False,
) -> Iterator[Study]:
    """Lock the folder, and `fit` the model in it."""
    require_storable(model)
    with writing(folder) as heartbeat:
        study = Study(folder, runner, heartbeat)
        study.fit(model, seed, force=force, coarse=coarse)
        yield study


@contextmanager
def reopen_study(run: Run, runner: Runner) -> Iterator[Study]:
    with writing(run.folder) as heartbeat:
        study = Study(run.folder, runner, heartbeat)
        study.complete(run.model, coarse=True)
        yield study

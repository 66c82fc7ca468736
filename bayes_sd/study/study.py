"""The stages of a run. Each does only what the folder lacks, so the same call resumes it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayes_sd.arrays import Floats
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.emulator.building import build
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.formats.calibration_files import pack_inferred, pack_strengths
from bayes_sd.formats.models import Model
from bayes_sd.formats.posterior_files import StoredDraws, assemble, write_draws
from bayes_sd.formats.records import (
    FolderStore,
    pack,
    read_record,
    unpack,
    write_json,
    write_record,
)
from bayes_sd.laplace.coordinates import Coordinates
from bayes_sd.observables.amplitudes import MeasuredStrength
from bayes_sd.samplers.sampling import Chains, Diagnostics, Rule, Sampler, sample
from bayes_sd.study import claim, summaries
from bayes_sd.study.calibrating import amplitudes_for
from bayes_sd.study.fit import Recipe
from bayes_sd.study.fitting import fit_model, retrain
from bayes_sd.study.run import ENERGIES_FILE, STRENGTHS_FILE, Run
from bayes_sd.study.sampling import sampling_problem
from bayes_sd.tasks import Runner

_MAX_RETRAININGS = 4
_FIT_FILES = ("laplace.h5", "emulator.h5", "coordinates.h5")


class Study:
    """A run folder that this process has locked. Get one from `open_study` or `reopen_study`."""

    def __init__(self, folder: Path, runner: Runner) -> None:
        self._heartbeat, shown = claim.Heartbeat(folder), runner.progress

        def progress(label: str, done: float, total: float) -> None:
            shown(label, done, total)
            self._heartbeat(label, done, total)

        self.run, self.runner = Run(folder), replace(runner, progress=progress)
        self._seconds: dict[str, float] = {}
        self._heartbeat("Starting", 0, 1)

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.from_record(self.run.model, self.run.record("emulator.h5"))

    @cached_property
    def emulator(self) -> Emulator:
        return build(
            self.recipe.region, self.run.model.table.states, self.runner, self.recipe.growth
        )

    def fit(self, model: Model, seed: int | None, *, force: bool) -> None:
        """Bring the folder through the Laplace stage. The seed is by default the folder's, or 0.

        Even with `force` the same inputs resume, since starting again would give the same draws.
        """
        earlier = None
        try:
            earlier = claim.resumable(self.run.folder, model, seed)
            is_fitted = bool(earlier) and self._resume()
        except InputError:
            if not force:
                raise
            is_fitted = False
        if not is_fitted:
            self._start(model, earlier.seed if earlier else seed or 0, is_same=bool(earlier))
        self.store_energy_calibration()

    def store_energy_calibration(self) -> None:
        if read_record(self.run.folder / ENERGIES_FILE) is None:
            with self.clock("calibration"):
                scales = self.run.energy_calibration.scales
            write_record(self.run.folder / ENERGIES_FILE, pack_inferred("energies", scales))

    def complete_summary(self) -> None:
        """Add the second stage to a format 1 run, whose `coverage` was that of the fit itself."""
        self.store_energy_calibration()
        if "fit_score" not in (summary := self.run.summary):
            of_fit = summary["coverage"] | {"fit_score": summary["coverage"]["score"]}
            with self.clock("calibration"):
                second_stage = summaries.of_second_stage(self.run, of_fit)
            self.report(**second_stage)

    def calibrate_strengths(self, table: Sequence[MeasuredStrength]) -> None:
        with self.clock("calibration"):
            calibration = StrengthCalibration.infer(*amplitudes_for(self.run, table, self.runner))
        write_record(self.run.folder / STRENGTHS_FILE, pack_strengths("own", calibration))
        self.report(calibration=summaries.of_calibration(self.run))

    def sample(self, sampler: Sampler, rule: Rule) -> StoredDraws:
        """Sample until `rule` is met or its budget ends. A stricter rule extends a finished run."""
        if sampler in self.run.summary.get("samplers", {}) and sampler in self.run.samplers:
            stored = self.run.chains(sampler)
            found = stored.diagnostics
            is_settled = rule.accepts(found) or found.draws >= rule.max_draws
            if is_settled and found.converged == rule.accepts(found):
                return stored
            if is_settled and found.converged:
                raise InputError(
                    f"{sampler} already has {found.draws:,} draws, so the stricter rule needs a "
                    "larger --max-draws."
                )
        chains = None
        while chains is None:
            try:
                chains = self._chains(sampler, rule)
            except OutsideTrainedRegion as outside:
                self._retrain(outside.parameters)
        provenance = {"sampler": sampler, "seed": self.run.seed}
        draws = assemble(chains, self.run.model, self.run.fit.laplace, provenance)
        # What was concluded from the shorter chains no longer describes this folder.
        others = {k: v for k, v in self.run.summary.get("samplers", {}).items() if k != sampler}
        self.report(validation=None, coverage=None, fit_score=None, samplers=others or None)
        claim.remove(self.run.folder, claim.CONCLUSIONS)
        write_draws(self.run.posterior_path(sampler), draws)
        self.report(samplers=others | {sampler: summaries.of_chains(draws)})
        return draws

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
        began = self.runner.cpu_seconds
        try:
            yield
        finally:
            self._seconds[stage] = self._seconds.get(stage, 0) + self.runner.cpu_seconds - began

    def _resume(self) -> bool:
        """Whether the Laplace stage is done. Chains are never dropped for want of another file."""
        is_fitted = all((self.run.folder / name).exists() for name in _FIT_FILES)
        if not is_fitted and not claim.has_chains(self.run.folder):
            return False
        for name in _FIT_FILES:
            self.run.record(name)
        if "laplace" not in self.run.summary:
            self._report_fit()
        return True

    def _start(self, model: Model, seed: int, *, is_same: bool) -> None:
        """The Laplace stage. Nothing in the folder is replaced until it has succeeded.

        A folder that `is_same` has begun this model and seed, and keeps its identity.
        """
        folder = self.run.folder
        is_own = model.path and model.path.parent.resolve() == (folder / "model").resolve()
        if is_own and not is_same:
            raise InputError(
                f"A run in {folder} would overwrite {model.path} with its own copy. Choose another "
                "--out."
            )
        if is_new := claim.is_unused(folder):
            claim.begin(folder, model, seed)
        try:
            fitted = fit_model(model, self.runner, self.clock)
        except (InputError, ConvergenceError):
            if is_new:
                claim.abandon(folder)  # The corrected model should not need --force.
            raise
        self.run = claim.restart(folder, model) if is_same else claim.begin(folder, model, seed)
        self.recipe, self.emulator = fitted.recipe, fitted.emulator
        records = (
            fitted.fit.to_record(),
            fitted.recipe.to_record(),
            pack("coordinates", fitted.coordinates),
        )
        for name, record in zip(_FIT_FILES, records, strict=True):
            write_record(folder / name, record)
        self._report_fit()

    def _report_fit(self) -> None:
        self.report(**summaries.of_fit(self.run.fit), emulator=summaries.of_emulator(self.recipe))

    def _chains(self, sampler: Sampler, rule: Rule) -> Chains:
        fit = self.run.fit
        with self.clock("emulator"):
            emulator = self.emulator
        coordinates = Coordinates(
            fit.laplace, **unpack("coordinates", self.run.record("coordinates.h5"))
        )

        def watch(diagnostics: Diagnostics) -> None:
            self._heartbeat.diagnostics[sampler] = asdict(diagnostics)

        with self.clock(sampler):
            return sample(
                sampler,
                *sampling_problem(fit, emulator, coordinates, self.runner),
                seed=self.run.seed,
                rule=rule,
                runner=self.runner,
                rounds=FolderStore(self.run.folder / "rounds" / str(self.recipe.generation)),
                watch=watch,
            )

    def _retrain(self, parameters: Floats) -> None:
        """Move to the next generation of the emulator, in which the chains start again."""
        if self.recipe.generation == _MAX_RETRAININGS:
            raise ConvergenceError(
                "The chains keep leaving the emulator's trained region, so the posterior is far "
                "wider than its Laplace approximation. Add levels, or narrow the prior."
            )
        with self.clock("emulator"):
            self.emulator, recipe = retrain(
                self.run.fit, self.recipe.region, parameters, self.runner
            )
        self.recipe = replace(recipe, generation=self.recipe.generation + 1)
        write_record(self.run.folder / "emulator.h5", self.recipe.to_record())
        self.report(emulator=summaries.of_emulator(self.recipe))


@contextmanager
def open_study(
    model: Model, folder: Path, runner: Runner, *, seed: int | None = None, force: bool = False
) -> Iterator[Study]:
    """Lock the folder, and `fit` the model in it."""
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {seed}.")
    with claim.locked(folder):
        study = Study(folder, runner)
        study.fit(model, seed, force=force)
        yield study


@contextmanager
def reopen_study(run: Run, runner: Runner) -> Iterator[Study]:
    with claim.locked(run.folder):
        yield Study(run.folder, runner)

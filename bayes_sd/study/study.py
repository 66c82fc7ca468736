"""Storing what inference returns. Each stage does only what the folder lacks, so it resumes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.emulator.building import CHECKING, TRAINING
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.formats.calibration_files import pack_inferred, pack_strengths
from bayes_sd.formats.models import model_text, require_storable
from bayes_sd.formats.posterior_files import write_draws
from bayes_sd.formats.records import FolderStore, pack, read_record, write_json, write_record
from bayes_sd.inference.chains import Chains
from bayes_sd.inference.fitting import find_posterior
from bayes_sd.inference.posterior import Posterior
from bayes_sd.inference.sampling import sample
from bayes_sd.likelihood.model import Model
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.results import summaries
from bayes_sd.results.calibrating import amplitudes_for
from bayes_sd.results.judging import judge
from bayes_sd.results.run import ENERGIES_FILE, Run, emulator_record
from bayes_sd.results.shipped import STRENGTHS_FILE
from bayes_sd.samplers.sampling import Diagnostics, Rule, Sampler
from bayes_sd.study import claim
from bayes_sd.tasks import Runner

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
    def posterior(self) -> Posterior:
        return self.run.posterior(self.runner)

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
        self._store_energy_calibration()

    def sample(self, sampler: Sampler, rule: Rule) -> Chains:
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

        def watch(diagnostics: Diagnostics) -> None:
            self._heartbeat.diagnostics[sampler] = asdict(diagnostics)

        with self.clock(sampler):
            chains = sample(
                self.posterior,
                sampler,
                self.run.seed,
                rule,
                self.runner,
                rounds_of=self._rounds,
                watch=watch,
            )[1]
        # What was concluded from the shorter chains no longer describes this folder.
        others = {k: v for k, v in self.run.summary.get("samplers", {}).items() if k != sampler}
        self.report(validation=None, coverage=None, fit_score=None, samplers=others or None)
        claim.remove(self.run.folder, claim.CONCLUSIONS)
        write_draws(self.run.posterior_path(sampler), chains.tree, model_text(self.run.model))
        self.report(samplers=others | {sampler: summaries.of_chains(chains)})
        return chains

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

    def _resume(self) -> bool:
        """Whether the Laplace stage is done. Chains are never dropped for want of another file."""
        is_fitted = all((self.run.folder / name).exists() for name in _FIT_FILES)
        if not is_fitted and not claim.has_chains(self.run.folder):
            return False
        for name in _FIT_FILES:
            self.run.record(name)
        if "laplace" not in self.run.summary:
            self.report(**summaries.of_posterior(self.posterior))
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
            with self.clock("laplace"):
                posterior = find_posterior(model, self.runner)
        except (InputError, ConvergenceError):
            if is_new:
                claim.abandon(folder)  # The corrected model should not need --force.
            raise
        self.run = claim.restart(folder, model) if is_same else claim.begin(folder, model, seed)
        self.posterior = posterior
        records = (
            posterior.fit.to_record(),
            emulator_record(posterior),
            pack("coordinates", posterior.coordinates),
        )
        for name, record in zip(_FIT_FILES, records, strict=True):
            write_record(folder / name, record)
        self.report(**summaries.of_posterior(posterior))

    def _rounds(self, posterior: Posterior) -> FolderStore:
        """Where this emulator's chains are kept. A retrained one is stored first."""
        if posterior is not self.posterior:
            self.posterior = posterior
            write_record(self.run.folder / "emulator.h5", emulator_record(posterior))
            self.report(emulator=summaries.of_posterior(posterior)["emulator"])
        return FolderStore(self.run.folder / "rounds" / str(posterior.retrainings))

    def _store_energy_calibration(self) -> None:
        if read_record(self.run.folder / ENERGIES_FILE) is None:
            with self.clock("calibration"):
                scales = self.run.energy_calibration.scales
            write_record(self.run.folder / ENERGIES_FILE, pack_inferred("energies", scales))


@contextmanager
def open_study(
    model: Model, folder: Path, runner: Runner, *, seed: int | None = None, force: bool = False
) -> Iterator[Study]:
    """Lock the folder, and `fit` the model in it."""
    require_storable(model)
    with claim.locked(folder):
        study = Study(folder, runner)
        study.fit(model, seed, force=force)
        yield study


@contextmanager
def reopen_study(run: Run, runner: Runner) -> Iterator[Study]:
    with claim.locked(run.folder):
        yield Study(run.folder, runner)

"""A run folder, as it is read. `bayes_sd.study` is the only way to write one."""

from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bayes_sd.arrays import Record
from bayes_sd.calibration.inference import Inferred
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.emulator.building import FOR_FITS, Accuracy, build
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.formats.calibration_files import unpack_inferred, unpack_strengths
from bayes_sd.formats.models import load_model
from bayes_sd.formats.posterior_files import read_draws, read_sample
from bayes_sd.formats.records import read_json, read_record, require_known_format
from bayes_sd.inference.chains import Chains, Sample
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.posterior import Posterior, checked_again
from bayes_sd.likelihood.model import Model
from bayes_sd.likelihood.outliers import Outlier
from bayes_sd.resources import PF_RUN, REFERENCE_RUN, USDB_RUN
from bayes_sd.results.result import Result, Source
from bayes_sd.results.shipped import STRENGTHS_FILE
from bayes_sd.results.workers import running
from bayes_sd.samplers.sampling import SAMPLERS
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner
from bayes_sd.version import __version__

ENERGIES_FILE = "calibration.h5"
SUMMARY_PARTS = ("model", "data", "start", "laplace", "emulator", "cpu_seconds")
"""What every summary has, from the Laplace stage on."""
_IDENTITY_KEYS = ("format_version", "name", "seed", "fingerprints", "versions")


class Run(Result):
    """The results of one model and seed, in a folder. Each part is read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Source, tuple[tuple[int, int], Chains]] = {}

    @classmethod
    def open(cls, folder: str | Path | None = None) -> Self:
        """A run folder or, by default, the posterior that ships for the sd shell."""
        run = cls(REFERENCE_RUN if folder is None else Path(folder))
        if not (run.folder / "run.json").is_file():
            raise InputError(
                f"{run.folder} is not a run folder: it has no run.json. `bayes-sd run MODEL` makes "
                "one."
            )
        require_known_format(run.folder, run.identity["format_version"])
        return run

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The format version, the model's name and fingerprints, the seed, and library versions."""
        if (identity := read_json(self.folder / "run.json", _IDENTITY_KEYS)) is None:
            raise InputError(
                f"{self.folder / 'run.json'} is damaged. Restore it, or run the model with --force "
                f"to start again. Any draws are then kept in {self.folder / 'earlier'}."
            )
        return identity

    @property
    def is_shipped(self) -> bool:
        return self.folder.resolve() in map(Path.resolve, (REFERENCE_RUN, PF_RUN, USDB_RUN))

    @property
    def is_coarse(self) -> bool:
        """Whether it has a Laplace approximation alone, and no emulator for samplers yet."""
        return "coarse" in (read_record(self.folder / "emulator.h5") or {})

    @property
    def title(self) -> str:
        own = self.folder.resolve()
        is_default = own in map(Path.resolve, (REFERENCE_RUN, PF_RUN))
        return "the shipped run" if is_default else f"the run {own.name}"

    @property
    def seed(self) -> int:
        return self.identity["seed"]

    @cached_property
    def model(self) -> Model:
        model = load_model(self.folder / "model" / "model.toml")
        if model.fingerprints != self.identity["fingerprints"]:
            raise InputError(
                f"{self.folder / 'model'} was edited after the run, so the results are not that "
                "model's. Undo the edit, or run the edited model into another folder."
            )
        # It is null until the table has been screened. Format 1 has no such key, and no outliers.
        rows = self.identity.get("outliers", [])
        return model if rows is None else model.screened([Outlier(**row) for row in rows])

    @cached_property
    def fit(self) -> Fit:
        return Fit.from_record(self.model, self.record("laplace.h5"))

    @property
    def summary(self) -> dict[str, Any]:
        """Empty until the Laplace stage is done."""
        path = self.folder / "summary.json"
        if (summary := read_json(path)) is None and path.exists():
            raise self._lost(path.name)
        return summary or {}

    @property
    def samplers(self) -> list[Source]:
        return [sampler for sampler in SAMPLERS if self.posterior_path(sampler).exists()]

    @property
    def strengths(self) -> StrengthCalibration | None:
        path = self.folder / STRENGTHS_FILE
        if not path.exists():
            return None
        if (record := read_record(path)) is None:
            raise InputError(f"{path} is damaged. Run `bayes-sd calibrate` again, with --force.")
        return unpack_strengths("own", record, self.model.interaction.space)

    def posterior(self, runner: Runner | None = None) -> Posterior:
        """The log probability, for a sampler of your own. Its emulator comes from the cache, or is
        trained again. For a run of another release, it is checked again too."""
        with running(runner) as runner:
            if self.is_shipped or self.is_coarse:  # Neither keeps the samplers' emulator.
                from bayes_sd.inference.fitting import find_posterior  # Slow to import.

                return find_posterior(self.model, runner)
            record = self.record("emulator.h5")
            region = Region(self.model.interaction.with_values(record["centre"]), record["axes"])
            growth = {Nucleus(z, n): times for z, n, times in record["growth"].tolist()}
            posterior = Posterior(
                self.fit,
                build(region, self.model.targets, runner, growth),
                Accuracy(*record["accuracy"].tolist()),
                int(record["generation"]),
            )
            return posterior if is_of_this_release(self) else checked_again(posterior, runner)

    def posterior_path(self, sampler: Source) -> Path:
        return self.folder / f"posterior_{sampler}.nc"

    def record(self, name: str) -> Record:
        if (record := read_record(self.folder / name)) is None:
            raise self._lost(name)
        return record

    def _lost(self, name: str) -> InputError:
        return InputError(
            f"{self.folder / name} is missing or damaged. `bayes-sd laplace "
            f"{self.folder / 'model'} --out {self.folder}` makes it, and keeps any draws."
        )

    def _read_chains(self, sampler: Source) -> Chains:
        """A file is read again only once it has been replaced."""
        status = self.posterior_path(sampler).stat()
        stamp = status.st_mtime_ns, status.st_size
        if sampler not in self._read or self._read[sampler][0] != stamp:
            tree = read_draws(self.posterior_path(sampler))
            self._read[sampler] = stamp, Chains(tree, self.fit.mode.layout)
        return self._read[sampler][1]

    def _sample(self, sampler: Source) -> Sample:
        """Without xarray, which takes longer to import than a cached prediction to make."""
        self._require_draws(sampler)
        return Sample.of(*read_sample(self.posterior_path(sampler)), self.fit.mode.layout)

    def _energy_scales(self) -> Inferred | None:
        record = read_record(self.folder / ENERGIES_FILE)
        return unpack_inferred("energies", record) if record else None


def is_of_this_release(run: Run) -> bool:
    return bool(run.identity["versions"]["bayes-sd"] == __version__)


def emulator_record(posterior: Posterior) -> Record:
    """Enough to take its emulator from the cache, or to train it again anywhere."""
    emulator = posterior.emulator
    if emulator.cutoff != FOR_FITS:
        return {"coarse": np.array(True)}
    growth = [(n.protons, n.neutrons, times) for n, times in sorted(emulator.growth.items())]
    return {
        "centre": emulator.centre,
        "axes": emulator.region.axes,
        "growth": np.array(growth, int).reshape(-1, 3),
        "accuracy": np.array(astuple(posterior.accuracy)),
        "generation": np.array(posterior.retrainings),
    }

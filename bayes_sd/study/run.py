"""A run folder, as it is read. `claim.py` is the only way to write one."""

import json
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.calibration.coverage import LevelCoverage, cover_levels
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.formats.calibration_files import unpack_inferred, unpack_strengths
from bayes_sd.formats.model_schema import MAX_DRAWS
from bayes_sd.formats.models import Model, load_model
from bayes_sd.formats.posterior_files import StoredDraws, read_draws
from bayes_sd.formats.records import read_record, require_known_format
from bayes_sd.resources import REFERENCE_RUN
from bayes_sd.samplers.sampling import SAMPLERS, Sampler
from bayes_sd.study.fit import Fit

_START_AGAIN = "Restore it, or run the model with --force to start again."
ENERGIES_FILE, STRENGTHS_FILE = "calibration.h5", "strengths.h5"
Source = Literal["laplace", "emcee", "pymc"]


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of the parameters, in MeV and of shape (draws, parameters).

    `origins` names each draw. Those of MCMC come with each fitted nucleus's mean residual.
    """

    source: Source
    parameters: Floats
    origins: list[str]
    mean_residuals: Floats | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """The results of one model and seed."""

    folder: Path

    @classmethod
    def open(cls, folder: str | Path | None = None) -> Self:
        """A run folder or, by default, the posterior of `usdb` that ships with the package."""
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
        return self.document("run.json")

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
        return model

    @cached_property
    def fit(self) -> Fit:
        return Fit.from_record(self.model, self.record("laplace.h5"))

    @cached_property
    def region(self) -> Region:
        """The Laplace Gaussian, about the MAP."""
        laplace = self.fit.laplace
        return Region(self.model.interaction.with_values(laplace.mean), laplace.axes)

    @cached_property
    def energy_calibration(self) -> EnergyCalibration:
        """Where the folder has no scales for it, they are inferred now, in about a second."""
        record = read_record(self.folder / ENERGIES_FILE)
        scales = unpack_inferred("energies", record) if record else None
        return EnergyCalibration.from_mode(self.model.interaction, self.fit.mode, scales)

    @cached_property
    def energy_coverage(self) -> LevelCoverage:
        """Of calibrated energies, with each nucleus left out in turn."""
        return cover_levels(self.model.table, self.energy_calibration.miss)

    @property
    def strengths(self) -> StrengthCalibration | None:
        """The run's own calibration of strengths and moments, if `calibrate` has made one."""
        path = self.folder / STRENGTHS_FILE
        if not path.exists():
            return None
        if (record := read_record(path)) is None:
            raise InputError(f"{path} is damaged. Run `bayes-sd calibrate` again, with --force.")
        return unpack_strengths("own", record)

    @property
    def summary(self) -> dict[str, Any]:
        return self.document("summary.json")

    @property
    def samplers(self) -> list[Sampler]:
        """Those whose draws are here."""
        return [sampler for sampler in SAMPLERS if self.posterior_path(sampler).exists()]

    def posterior_path(self, sampler: Sampler) -> Path:
        return self.folder / f"posterior_{sampler}.nc"

    def chains(self, sampler: Sampler | None = None) -> StoredDraws:
        """One sampler's draws; by default PyMC's, unless only emcee's have converged."""
        if not self.samplers:
            raise InputError(
                f"{self.folder} has no MCMC draws yet. Make them with `bayes-sd run` or `bayes-sd "
                "sample`."
            )
        sampler = sampler or self.preferred_sampler()
        if sampler not in self.samplers:
            raise InputError(
                f"{self.folder} has no {sampler} draws. Run `bayes-sd sample MODEL --sampler "
                f"{sampler} --out DIR`."
            )
        return read_draws(self.posterior_path(sampler))

    def preferred_sampler(self) -> Sampler:
        return max(
            self.samplers[::-1], key=lambda s: self.chains(s).diagnostics.converged, default="pymc"
        )

    def preferred_source(self) -> Source:
        return self.preferred_sampler() if self.samplers else "laplace"

    def draws(
        self, count: int | None = None, source: Source | None = None, *, seed: int = 0
    ) -> Draws:
        """`count` draws, evenly thinned; by default 1,000, and from MCMC if the run has any."""
        if count is not None and not 1 <= count <= MAX_DRAWS:
            raise InputError(f"The number of draws must be from 1 to {MAX_DRAWS:,}, not {count:,}.")
        source = source or self.preferred_source()
        if source == "laplace":
            points = self.fit.laplace.draw(count or 1000, np.random.default_rng(seed))
            origins = [f"Laplace draw {k} with draw seed {seed}" for k in range(len(points))]
            return Draws(source, self.fit.split(points)[0], origins)
        chains = self.chains(source)
        if not chains.diagnostics.converged:
            warnings.warn(f"The {source} chains in {self.folder} have not converged.", stacklevel=2)
        points, means = (a.reshape(-1, a.shape[-1]) for a in (chains.points, chains.mean_residuals))
        if count is not None and count > len(points):
            raise InputError(
                f"{count:,} draws are asked for, but the {source} posterior has {len(points):,}. "
                "Ask for fewer, or sample for longer with --min-ess."
            )
        kept = np.linspace(0, len(points), count or min(1000, len(points)), endpoint=False).astype(
            int
        )
        places = zip(*np.unravel_index(kept, chains.points.shape[:2]), strict=True)
        origins = [f"{source} chain {chain}, draw {draw}" for chain, draw in places]
        return Draws(source, self.fit.split(points[kept])[0], origins, means[kept])

    def document(self, name: str) -> dict[str, Any]:
        """One of the folder's JSON files, or nothing if it has not been written."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            remedy = (
                _START_AGAIN if name == "run.json" else "Delete it, and run the same model again."
            )
            raise InputError(f"{path} is damaged. {remedy}") from None

    def record(self, name: str) -> Record:
        if (record := read_record(self.folder / name)) is None:
            remedy = (
                _START_AGAIN
                if self.samplers
                else "Run the model to make it, with --force if it is damaged."
            )
            raise InputError(f"{self.folder / name} is missing or damaged. {remedy}")
        return record

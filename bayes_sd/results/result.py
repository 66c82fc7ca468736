"""A fit with its draws: what `predict`, `validate`, `corner` and `export` work on."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import MIRRORS, LevelCoverage, Trials, cover_levels
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Inferred
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.display import frame
from bayes_sd.errors import InputError
from bayes_sd.inference.chains import Chains, Sample
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.posterior import Posterior
from bayes_sd.laplace.approximation import describe
from bayes_sd.likelihood.model import Model
from bayes_sd.results.shipped import shifts_in_rows
from bayes_sd.samplers.sampling import MAX_DRAWS, SAMPLERS
from bayes_sd.tasks import Runner
from bayes_sd.validation.refits import strength_trials

if TYPE_CHECKING:
    import pandas

Source = Literal["laplace", "emcee", "pymc", "own"]
"""Whose draws: the Laplace approximation's, one of our samplers', or those that a user gave."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of the posterior, evenly thinned.

    Attributes:
        parameters: λ in MeV, shape (draws, parameters).
        unknowns: the values of the likelihood's error scales and constants, shape (draws,
            unknowns).
        origins: where each draw comes from, in words.
        mean_residuals: of each fitted nucleus, in MeV. Laplace draws have none.
    """

    source: Source
    parameters: Floats
    unknowns: Floats
    origins: list[str]
    mean_residuals: Floats | None = None


class Result:
    """A posterior and its draws. `sample` and `with_draws` give one in memory, and a `Run` is one
    that a folder holds."""

    def __init__(
        self,
        posterior: Posterior,
        chains: Mapping[Source, Chains],
        seed: int = 0,
        summary: Mapping[str, Any] | None = None,
        strengths: StrengthCalibration | None = None,
    ) -> None:
        self._posterior, self._chains, self._seed = posterior, dict(chains), seed
        self._summary, self._strengths = dict(summary or {}), strengths

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def fit(self) -> Fit:
        """The MAP, and the Laplace approximation as `fit.laplace`."""
        return self._posterior.fit

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return self._summary

    @property
    def samplers(self) -> list[Source]:
        """Those whose draws are here."""
        return list(self._chains)

    @property
    def strengths(self) -> StrengthCalibration | None:
        """Its own calibration of strengths and moments, if `calibrate` has made one."""
        return self._strengths

    @property
    def title(self) -> str:
        """What messages and exported files call it."""
        return f"the result of {self.model.name}"

    def posterior(self, runner: Runner | None = None) -> Posterior:
        """The log probability, for a sampler of your own."""
        return self._posterior

    def chains(self, sampler: Source | None = None) -> Chains:
        """One sampler's draws; by default PyMC's, unless only emcee's have converged."""
        sampler = sampler or self.preferred_source()
        self._require_draws(sampler)
        return self._read_chains(sampler)

    def preferred_source(self) -> Source:
        latest_first = self.samplers[::-1]
        return max(latest_first, key=lambda s: self._sample(s).converged, default="laplace")

    def draws(
        self, count: int | None = None, source: Source | None = None, *, seed: int = 0
    ) -> Draws:
        """`count` draws, evenly thinned; by default 1,000, and from MCMC if there are any."""
        if count is not None and not 1 <= count <= MAX_DRAWS:
            raise InputError(f"The number of draws must be from 1 to {MAX_DRAWS:,}, not {count:,}.")
        source = source or self.preferred_source()
        if source == "laplace":
            points = self.fit.laplace.draw(count or 1000, np.random.default_rng(seed))
            origins = [f"Laplace draw {k} with draw seed {seed}" for k in range(len(points))]
            return Draws(source, *self.fit.split(points), origins)
        chains = self._sample(source)
        if not chains.converged:
            warnings.warn(f"The {source} chains of {self.title} have not converged.", stacklevel=2)
        points = chains.points
        total = points[..., 0].size
        if count is not None and count > total:
            raise InputError(
                f"{count:,} draws are asked for, but the {source} posterior has {total:,}. "
                "Ask for fewer, or sample for longer with --min-ess."
            )
        evenly = np.linspace(0, total, count or min(1000, total), endpoint=False).astype(int)
        kept = np.unravel_index(evenly, points.shape[:2])
        origins = [
            f"{source} chain {chain}, draw {draw}" for chain, draw in zip(*kept, strict=True)
        ]
        return Draws(source, *self.fit.split(points[kept]), origins, chains.mean_residuals[kept])

    def to_pandas(self) -> "pandas.DataFrame":
        """Each parameter's starting value, MAP, median and 16th and 84th percentiles, in MeV."""
        band = np.percentile(self.draws().parameters, [50, 16, 84], axis=0)
        start, keys = self.model.interaction, ("parameter", "start", "map", "median", "p16", "p84")
        rows = zip(start.names, start.values, self.fit.laplace.mean, *band, strict=True)
        return frame(dict(zip(keys, row, strict=True)) for row in rows).set_index("parameter")

    def components(self) -> "pandas.DataFrame":
        """Each principal component's Laplace σ in MeV, and its leading matrix elements."""
        laplace, names = self.fit.laplace, self.model.interaction.names
        pairs = enumerate(zip(laplace.sigmas, laplace.components, strict=True), 1)
        rows = (
            {"component": k, "sigma": s, "made_of": describe(row, names)} for k, (s, row) in pairs
        )
        return frame(rows).set_index("component")

    @cached_property
    def energy_calibration(self) -> EnergyCalibration:
        known = shifts_in_rows(self.model.table, self.fit.region.centre)
        return EnergyCalibration.from_mode(
            self.model.interaction, self.fit.mode, self._energy_scales(), known=known
        )

    @cached_property
    def energy_coverage(self) -> LevelCoverage:
        """Of calibrated energies, with each nucleus left out in turn."""
        found = cover_levels(self.model.table, self.energy_calibration.miss)
        mirrors = self.energy_calibration.mirror_differences()
        return replace(found, trials={**found.trials, MIRRORS: mirrors}) if mirrors else found

    @cached_property
    def fitted_strength_trials(self) -> Trials:
        """Of the strengths in the likelihood, with each mass number left out of the fit in turn."""
        return strength_trials(self.fit.mode, self.fit.laplace)

    def __repr__(self) -> str:
        samplers = " and ".join(self.samplers) or "no"
        return f"<{type(self).__name__}: {self.title}, with {samplers} draws>"

    def _repr_html_(self) -> str:
        from bayes_sd.report.pages import render_page

        facts = {name: self.chains(name).diagnostics for name in self.samplers}
        context = {
            "result": self,
            "diagnostics": facts,
            "validation": self.summary.get("validation"),
        }
        return render_page("result.html", {}, context).decode()

    def _require_draws(self, sampler: Source) -> None:
        if not self.samplers:
            raise InputError(
                f"There are no MCMC draws in {self.title} yet. Make them with `bayes-sd run` or "
                "`bayes-sd sample`."
            )
        if sampler not in self.samplers:
            remedy = (
                f"Run `bayes-sd sample MODEL --sampler {sampler} --out DIR`."
                if sampler in SAMPLERS
                else f"Choose {' or '.join(self.samplers)}."
            )
            raise InputError(f"There are no {sampler} draws in {self.title}. {remedy}")

    def _sample(self, sampler: Source) -> Sample:
        chains = self.chains(sampler)
        return Sample(chains.points, chains.mean_residuals, chains.diagnostics.converged)

    def _read_chains(self, sampler: Source) -> Chains:
        return self._chains[sampler]

    def _energy_scales(self) -> Inferred | None:
        """Those that are stored. Without them they are inferred, in about a second."""
        return None

"""The ways in which a caller can name a result."""

from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.inference.posterior import Posterior
from bayes_sd.likelihood.model import Model
from bayes_sd.results.result import Result
from bayes_sd.results.run import Run

ResultSource = Result | str | Path | None
"""A result, a run's folder, or None for the posterior that ships with the package."""


def opened(source: ResultSource) -> Result:
    if isinstance(source, Posterior | Model):
        raise InputError(
            f"A {type(source).__name__} has no draws. Make some with `sample` or `with_draws`."
        )
    return source if isinstance(source, Result) else Run.open(source)

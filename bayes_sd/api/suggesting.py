"""The public function that says what to measure next."""

from collections.abc import Sequence
from math import isfinite

from bayes_sd.api.sources import ResultSource, opened
from bayes_sd.errors import InputError
from bayes_sd.quantities.kinds import Observable
from bayes_sd.results.planning.advice import Suggestion
from bayes_sd.results.planning.ranking import rank
from bayes_sd.results.result import Source
from bayes_sd.results.workers import running
from bayes_sd.tasks import Runner


def suggest(
    observable: str | Observable,
    run: ResultSource = None,
    *,
    candidates: str | Sequence[str] = (),
    level_error: float = 0.01,
    strength_error: float = 0.1,
    posterior: Source | None = None,
    draws: int | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Suggestion:
    """Rank unmeasured levels, masses and strengths by how much a refit with each one would shrink
    the error bar that `predict` gives an observable.

    Levels and masses are measured to `level_error` MeV, and strengths and moments to the share
    `strength_error` of their value. `candidates` are weighed beside those nearby: nuclei such as
    `"27Ne"`, or measurements such as `"Ex(27Ne, 1/2_1)"`.
    """
    if not isinstance(observable, str | Observable):
        raise InputError('`suggest` takes one observable, such as "Ex(28Si, 2_1)".')
    if not (isfinite(level_error) and level_error >= 0):
        raise InputError(f"The error of a level is 0 or more MeV, not {level_error:g}.")
    if not 0 <= strength_error <= 1:
        raise InputError(
            f"The error of a strength is a share from 0 to 1, not {strength_error:g}. Write 0.1 "
            "for 10%."
        )
    result = opened(run, observable)
    named = [candidates] if isinstance(candidates, str) else candidates
    drawn = result.draws(draws, posterior, seed=seed)
    with running(runner) as runner:
        return rank(result, observable, named, drawn, level_error, strength_error, seed, runner)

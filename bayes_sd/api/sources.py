"""The ways in which a caller can name a result."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.inference.posterior import Posterior
from bayes_sd.likelihood.model import Model
from bayes_sd.quantities.kinds import Observable, terms
from bayes_sd.quantities.mass_differences import MassDifference
from bayes_sd.quantities.names import parse_observable
from bayes_sd.resources import PF_RUN, REFERENCE_RUN
from bayes_sd.results.result import Result
from bayes_sd.results.run import Run
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF, SD

ResultSource = Result | str | Path | None
"""A result, a run's folder, or None for the posterior that ships for the nuclei's shell."""
Subject = str | Nucleus | Observable
"""What names nuclei: one itself, a state like `26Al, 0_1`, or an observable."""


def opened(source: ResultSource, about: Subject | Iterable[Subject] | None = None) -> Result:
    if isinstance(source, Posterior | Model):
        raise InputError(
            f"A {type(source).__name__} has no draws. Make some with `sample` or `with_draws`."
        )
    if source is None:
        return shipped_run(about)
    return source if isinstance(source, Result) else Run.open(source)


def shipped_run(about: Subject | Iterable[Subject] | None) -> Run:
    """That of the pf shell for its nuclei, and otherwise that of the sd shell."""
    subjects = [about] if isinstance(about, Subject) else about or ()
    nuclei = [nucleus for subject in subjects for nucleus in _nuclei(subject)]
    for nucleus in nuclei:
        if nucleus not in SD and nucleus not in PF:
            raise InputError(
                f"{nucleus} (Z = {nucleus.protons}, N = {nucleus.neutrons}) is outside the sd "
                "space, where Z and N run from 8 to 20, and the pf space, from 20 to 40. No other "
                "posterior ships: fit a model of its space, and give that run with --run."
            )
    # 40Ca is in both.
    of_sd, of_pf = ([n for n in nuclei if n not in other] for other in (PF, SD))
    if of_sd and of_pf:
        raise InputError(
            f"{of_sd[0]} is in the sd shell and {of_pf[0]} in the pf shell, and each shell has its "
            "own posterior. Ask for one shell at a time."
        )
    return Run.open(PF_RUN if of_pf else REFERENCE_RUN)


def _nuclei(subject: Subject) -> list[Nucleus]:
    """Empty for a text that cannot be read. What is wrong with it is said where it is used."""
    if isinstance(subject, Observable):
        return [
            *(label.nucleus for label in subject.labels),
            *(term.nucleus for term in terms(subject) if isinstance(term, MassDifference)),
        ]
    with suppress(InputError):
        return _nuclei(parse_observable(str(subject)))
    with suppress(InputError):
        return [Nucleus.from_name(str(subject).partition(",")[0])]
    return []

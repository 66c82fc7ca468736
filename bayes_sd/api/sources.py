"""The ways in which a caller can name a result, and the defaults that follow from its nuclei."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.inference.posterior import Posterior
from bayes_sd.likelihood.model import Model
from bayes_sd.quantities.kinds import Observable, terms
from bayes_sd.quantities.mass_differences import MassDifference
from bayes_sd.quantities.names import parse_observable
from bayes_sd.resources import PF_RUN, REFERENCE_RUN, USDB_RUN
from bayes_sd.results.result import Result
from bayes_sd.results.run import Run
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF, SD

ResultSource = Result | str | Path | None
"""A result; a run's folder; `sd`, `pf` or `usdb` for that shipped posterior; or None for the one
that ships for the nuclei's shell."""
Subject = str | Nucleus | Observable
"""What names nuclei: one itself, a state like `26Al, 0_1`, or an observable."""
_SHIPPED = {"sd": REFERENCE_RUN, "pf": PF_RUN, "usdb": USDB_RUN}


def opened(source: ResultSource, about: Subject | Iterable[Subject] | None = None) -> Result:
    if isinstance(source, Posterior | Model):
        raise InputError(
            f"A {type(source).__name__} has no draws. Make some with `sample` or `with_draws`."
        )
    return source if isinstance(source, Result) else named_run(source, about)


def named_run(name: str | Path | None, about: Subject | Iterable[Subject] | None = None) -> Run:
    """A folder comes before a shipped posterior of the same name."""
    if name is not None and Path(name).is_dir():
        return Run.open(name)
    if name is None or str(name) == "shipped":
        return shipped_run(about)
    return Run.open(_SHIPPED.get(str(name), name))


def default_interaction(about: Subject | Iterable[Subject] | None) -> str:
    """The name of the built-in one: GXPF1A for nuclei of the pf shell, and otherwise USDB."""
    return "GXPF1A" if any(n in PF and n not in SD for n in _all_nuclei(about)) else "USDB"


def shipped_run(about: Subject | Iterable[Subject] | None) -> Run:
    """That of the pf shell for its nuclei, and otherwise that of the sd shell."""
    nuclei = _all_nuclei(about)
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


def _all_nuclei(about: Subject | Iterable[Subject] | None) -> list[Nucleus]:
    subjects = [about] if isinstance(about, Subject) else about or ()
    return [nucleus for subject in subjects for nucleus in _nuclei(subject)]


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

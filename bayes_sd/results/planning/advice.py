"""The result of ranking measurements."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from bayes_sd.display import Tabular, frame
from bayes_sd.observables.prediction import Estimate
from bayes_sd.quantities.kinds import DIMENSIONLESS
from bayes_sd.quantities.setting import Measured

if TYPE_CHECKING:
    import pandas

WORTHWHILE = 0.02
"""A measurement helps if it takes at least this share off the error bar."""


def _described(name: str) -> str:
    return f"the mass of {name[2:].partition(',')[0]}" if name.startswith("E(") else name


@dataclass(frozen=True)
class Candidate:
    """One measurement, by the `name` that `predict` takes. That of a mass is the ground state's E.

    Attributes:
        expected, precision: roughly what it will find, and its assumed error, in its `unit`.
        shrinkage: the share of the error bar that a refit with it would remove. It is 0 where
            Monte Carlo noise could account for it.
        error_bar: the half-width of the observable's 68% interval after that refit.
        is_part: whether the observable is made of this very level or transition.
        is_named: whether the user asked for it.
        measured: its value, where a table has it but the fit does not. For a mass, that is the
            total binding energy.
    """

    name: str
    unit: str
    expected: float
    precision: float
    shrinkage: float
    error_bar: float
    is_part: bool
    is_named: bool
    measured: Measured | None

    @property
    def is_mass(self) -> bool:
        return self.name.startswith("E(")

    @property
    def description(self) -> str:
        return _described(self.name)

    @property
    def helps(self) -> bool:
        return self.shrinkage >= WORTHWHILE


@dataclass(frozen=True, eq=False)
class Suggestion(Tabular):
    """Measurements, ranked by how much each alone would shrink the error bar of an `estimate`.

    Attributes:
        candidates: all that were weighed, best first.
        limit: about the largest share of the bar that any number of new rows could remove. The
            rest is the observable's own theory error.
        considered: which candidates those were, in words.
        direct: its own unmeasured levels and masses whose mirror or analogue is fitted. A refit
            learns nothing from them, but measuring them replaces the calculated energy.
        lacks_theory_error: whether the bar leaves out the theory error of the observable.
        knows_only_fitted_levels: whether no built-in table says which other levels are measured.
    """

    estimate: Estimate
    candidates: Sequence[Candidate]
    limit: float
    considered: list[str]
    direct: Sequence[str] = ()
    lacks_theory_error: bool = False
    knows_only_fitted_levels: bool = False

    @property
    def best(self) -> Candidate | None:
        """The best that is not yet measured, or None if none of them helps."""
        return next((c for c in self.candidates if c.helps and not c.measured), None)

    @property
    def answer(self) -> str:
        """In a few sentences."""
        lacks = (
            f"The error bar of {self.estimate.name} lacks a theory error, so it is too narrow, and "
            "what follows concerns only the rest of it. "
        )
        direct = (
            f"Measure {' and '.join(map(_described, self.direct))} directly. The fit has only a "
            "mirror or an analogue, which leaves the Coulomb shift open. "
        )
        unknown = (
            " Check ENSDF first: in this shell only the fit's own levels are known to be measured, "
            "so any other that is named here may be measured already."
        ) * (self.knows_only_fitted_levels and bool(self.direct or self.best))
        before = lacks * self.lacks_theory_error + direct * bool(self.direct)
        return before + self._for_the_fit + unknown

    @property
    def _for_the_fit(self) -> str:
        known = next((c for c in self.candidates if c.helps and c.measured), None)
        if known is None or (self.best and self.best.shrinkage > known.shrinkage):
            return self._what_to_measure
        return (
            f"{self._what_to_measure} But the fit lacks {known.description}, which is measured "
            f"already and would give {known.shrinkage:.0%}."
        )

    @property
    def _what_to_measure(self) -> str:
        estimate, best = self.estimate, self.best
        unmeasured = [each for each in self.candidates if not each.measured]
        if not self.candidates:
            return "Nothing is left to measure nearby that the fit could take."
        if best is None:
            return (
                f"No {'other' if self.direct else 'new'} measurement would help. None of "
                f"{len(unmeasured)} candidates would shrink "
                f"the error bar of {estimate.name} by even {WORTHWHILE:.0%}."
            )
        unit = f" {estimate.unit}" * (estimate.unit != DIMENSIONLESS)
        answer = (
            f"{'Otherwise, measure' if self.direct else 'Measure'} {best.description}. "
            f"That would shrink the error bar of {estimate.name} by "
            f"{best.shrinkage:.0%}, from ±{estimate.band.half_width:.3g} to ±{best.error_bar:.3g}"
            f"{unit}."
        )
        if not best.is_part:
            return answer
        if other := next((c for c in unmeasured if c.helps and not c.is_part), None):
            return f"{answer} The best indirect one is {other.description}: {other.shrinkage:.0%}."
        return f"{answer} No indirect measurement would help."

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "answer": self.answer,
            "best": self.best and self.best.name,
            "direct": list(self.direct),
            "lacks_theory_error": self.lacks_theory_error,
            "knows_only_fitted_levels": self.knows_only_fitted_levels,
            "error_bar": self.estimate.band.half_width,
            "limit": self.limit,
            "considered": self.considered,
            "candidates": [asdict(candidate) for candidate in self.candidates],
            "observable": self.estimate.to_dict(),
        }

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each candidate."""
        rows = (asdict(c) | {"measured": c.measured and c.measured.value} for c in self.candidates)
        return frame(rows)

"""A model: all that a posterior depends on."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.likelihood import identity
from bayes_sd.likelihood.error_model import Errors
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.mirrors import without_mirror_twins
from bayes_sd.likelihood.outliers import Outlier, without
from bayes_sd.likelihood.prior import ParameterPrior, Prior
from bayes_sd.likelihood.strengths import StrengthErrors
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.quantities.measured import MeasuredStrength, to_amplitudes, with_isospin
from bayes_sd.samplers.sampling import Rule
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.transitions.targets import Amplitude, Targets
from bayes_sd.tasks import Runner

MOST_CARRIED = 200
"""Parameters. Up to so many, held ones cost little, and tell the calibration how they may err."""


@dataclass(frozen=True, eq=False)
class Model:
    """An interaction to start from, measurements, their errors and a prior.

    `load_model` makes one from a TOML file, and `dataclasses.replace` changes a part of one.

    Attributes:
        interaction: where the fit starts. It becomes the same H with the fit's parameters: the
            isoscalar ones, if the prior asks for them, or only the prior's combinations, counted
            from 0, if it has over 200. `given_interaction` stays as it was given.
        table: the measured levels, as `read_levels` gives them.
        errors: their theory error.
        prior: on the interaction's parameters.
        strengths: measured strengths and moments. Their operators' constants and their theory error
            are sampled beside the parameters.
        fixed_constants: values at which to hold some of those, such as `{"quenching": 0.75}`.
        name, note: shown with every result. The name is also the default run folder's.
        also_at_start: also judge the Gaussian about the starting interaction.
        rule: when sampling stops.
        path: the file that it was read from, if any.
        keep_outliers: fit every row, however far off.
        outliers: in the model of a fit, the rows that it left out of `table`; otherwise None.
            A model that is made from that one has them again.
    """

    interaction: Interaction
    table: LevelTable
    errors: Errors = field(default_factory=Errors)
    prior: Prior = field(default_factory=Prior)
    strengths: Sequence[MeasuredStrength] = ()
    fixed_constants: Mapping[str, float] = field(default_factory=dict)
    name: str = "model"
    note: str = ""
    also_at_start: bool = False
    rule: Rule = field(default_factory=Rule)
    path: Path | None = None
    keep_outliers: bool = False
    outliers: tuple[Outlier, ...] | None = field(default=None, init=False)
    _interactions: tuple[Interaction, ...] = field(default=(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, kind in _PARTS.items():
            if not isinstance(given := getattr(self, name), kind):
                raise InputError(
                    f"A model's {name} is a {kind.__name__}, not a {type(given).__name__}."
                )
        if not all(isinstance(row, MeasuredStrength) for row in self.strengths):
            raise InputError(
                "A model's strengths are MeasuredStrength rows, as read_strengths gives."
            )
        errors = self.errors
        if self.strengths and (
            errors.correlation_length or errors.uses_chi_squared or self.also_at_start
        ):
            raise InputError(
                'A fit with strengths needs errors.scales = "inferred" or "fixed", and neither '
                "errors.correlation_length nor laplace.also_at_start."
            )
        if self.fixed_constants and not self.strengths:
            raise InputError("The model fixes constants of strengths, but has no strengths.")
        if not self.table.measurements:
            raise InputError(
                "The table measures nothing: each of its rows is an excitation energy of 0, which "
                "only names a reference level. Add excited levels, or `absolute` rows."
            )
        self._choose_parameters()
        if self.table.has_isospin != self.interaction.conserves_isospin:
            raise InputError(
                "The table was read for an interaction that "
                f"{'conserves' if self.table.has_isospin else 'breaks'} isospin, and the model's "
                "does not, so its ranks mean other states. Read it again with "
                "read_levels(path, prior.parametrised(interaction))."
            )
        object.__setattr__(self, "table", without_mirror_twins(self.given_table))
        named = with_isospin(self.strengths, self.interaction, Runner())
        object.__setattr__(self, "strengths", tuple(named))
        self.likelihood  # noqa: B018 (strengths that cannot be fitted are refused here)

    def screened(self, outliers: Sequence[Outlier]) -> "Model":
        """The same model, as it is fitted: without these rows."""
        fitted = copy(self)
        vars(fitted)["outliers"] = tuple(outliers)
        if outliers:
            vars(fitted)["table"] = without(self.table, outliers)
            for cached in ("likelihood", "targets"):
                vars(fitted).pop(cached, None)
        return fitted

    def _choose_parameters(self) -> None:
        """`_interactions` holds the given one, the prior's and the fit's. `replace` hands them on,
        so that another prior starts from the given one again."""
        is_derived = self.interaction in self._interactions[-1:]
        given = self._interactions[0] if is_derived else self.interaction
        fitted = named = self.prior.parametrised(given)
        self.prior.of(named)
        if self.prior.combinations and len(named.values) > MOST_CARRIED:
            fitted = named.along(self.prior.basis(named))
        vars(self).update(interaction=fitted, _interactions=(given, named, fitted))

    @property
    def given_interaction(self) -> Interaction:
        return self._interactions[0]

    @property
    def prior_interaction(self) -> Interaction:
        """With the parameters that the prior names."""
        return self._interactions[1]

    @cached_property
    def basis(self) -> dict[str, Floats]:
        """The combinations of the fit's parameters that may vary, before `free_combinations`."""
        if self.interaction is self.prior_interaction:
            return self.prior.basis(self.interaction)
        return dict(zip(self.interaction.names, np.eye(len(self.interaction.names)), strict=True))

    @cached_property
    def parameter_prior(self) -> ParameterPrior:
        """On the fit's parameters, before `free_combinations`."""
        named = self.prior_interaction
        whole = self.prior.of(named)
        if self.interaction is named:
            return whole
        return whole.along(named.values, np.column_stack(list(self.prior.basis(named).values())))

    @property
    def given_table(self) -> LevelTable:
        """With any outliers."""
        return self.table.given or self.table

    @cached_property
    def likelihood(self) -> Likelihood:
        """At the values of its unknowns that are given, or that the fit starts from."""
        measured = to_amplitudes(self.strengths, self.interaction, Runner())
        strengths = StrengthErrors.from_rows(measured, self.fixed_constants) if measured else None
        return Likelihood(self.errors.of(self.table), strengths)

    @cached_property
    def targets(self) -> Targets:
        """The outputs that the likelihood needs of the solver."""
        space, fitted = self.interaction.space, self.likelihood.strengths
        amplitudes = [
            Amplitude(measured.initial, measured.final, part)
            for row, measured in zip(self.strengths, fitted.rows if fitted else (), strict=True)
            for part in row.element.operator.parts(space).values()
        ]
        return Targets(space, self.table.states, amplitudes)

    @property
    def fingerprints(self) -> dict[str, str]:
        """Of each part that the posterior depends on. Names, notes and budgets are not."""
        parts = {
            "interaction": identity.of_interaction(self.given_interaction),
            "levels": identity.of_levels(self.given_table),
            "errors": identity.of_errors(self.errors),
            "prior": identity.of_prior(self.prior, self.prior_interaction),
            "laplace": [("also_at_start", True)] * self.also_at_start,
        }
        if self.keep_outliers:
            parts["outliers"] = ["kept"]
        if self.strengths:
            parts["strengths"] = identity.of_strengths(self.strengths, self.fixed_constants)
        return {name: identity.digest(part) for name, part in parts.items()}

    def __repr__(self) -> str:
        strengths = f" and {len(self.strengths)} strengths" * bool(self.strengths)
        return (
            f"<Model {self.name}: {len(self.interaction.values)} parameters, {len(self.table)} "
            f"levels{strengths}>"
        )


_PARTS = {"interaction": Interaction, "table": LevelTable, "errors": Errors, "prior": Prior}

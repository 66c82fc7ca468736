"""The posterior as a function that any sampler can call."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes_sd.arrays import Booleans, Floats
from bayes_sd.emulator.building import Accuracy
from bayes_sd.emulator.emulator import MAX_DISTANCE, Emulator
from bayes_sd.emulator.surrogate import Surrogate
from bayes_sd.errors import InputError
from bayes_sd.inference.accuracy import CANDIDATES, check_at, retrain
from bayes_sd.inference.expansion import expansion
from bayes_sd.inference.fit import Fit
from bayes_sd.inference.too_wide import too_wide
from bayes_sd.laplace.coordinates import Coordinates
from bayes_sd.likelihood.density import Density
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.tasks import Runner

MAX_RETRAININGS = 3
_FARTHEST = 1e3
"""MeV. A larger entry of a point is clipped to this, where single precision still holds."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """The log probability of a model, over a checked emulator. It is vectorised, and it pickles.

    A *point* holds the free parameters in MeV, and then the logarithms of the inferred error scales
    and any operator constants, as `names` lists them. Methods allow any leading axes.

    Energies are computed in single precision, so the log probability is smooth to about 0.001.
    Outside the emulator's trained region every method still gives a finite value, and warns once.
    """

    fit: Fit
    emulator: Emulator
    accuracy: Accuracy
    retrainings: int = 0
    _warned: list[bool] = field(default_factory=list, init=False)

    @cached_property
    def coordinates(self) -> Coordinates:
        """In which the posterior is about a standard normal, as its expansion at the MAP has it."""
        mode = self.fit.mode
        outputs, slopes, curvatures = expansion(self.emulator, mode.parameters)
        linear = replace(mode, outputs=outputs, slopes=slopes)
        return Coordinates.from_mode(linear, self.fit.laplace, curvatures)

    @property
    def names(self) -> list[str]:
        """Of the entries of a point."""
        return self.parameter_names + self.fit.mode.layout.coordinate_names

    @property
    def parameter_names(self) -> list[str]:
        """The interaction's, less any that the prior holds. Where the prior varies combinations,
        they are those, each counted from the starting interaction."""
        return list(self._basis)

    @property
    def states(self) -> tuple[State, ...]:
        """Of the fitted levels, in the order of `measured` and `energies`. Outliers are not among
        them, unless the model keeps them."""
        return self.fit.model.table.states

    @property
    def measured(self) -> Floats:
        """Measured levels on the scale of `energies`, in MeV. A nucleus without a binding energy
        is placed with its reference level at the MAP's."""
        energies = self.fit.mode.energies
        table = self.fit.model.table
        return np.where(
            table.has_binding_energy[table.nucleus_index],
            table.energies,
            energies + table.measured_residuals(energies),
        )

    @property
    def mode(self) -> Floats:
        """The point at the centre of the Laplace approximation."""
        laplace = self.fit.laplace
        return self._to_public(np.r_[laplace.mean, laplace.unknown_mean])

    @property
    def axes(self) -> Floats:
        """L, such that mode + L z is a draw of the Laplace approximation for standard normal z.

        Its leading block, of the size of `parameter_names`, does the same for the parameters alone.
        """
        laplace = self.fit.laplace
        return (self._to_public(laplace.colour(np.eye(laplace.dimension))) - self.mode).T

    def initial_points(self, count: int, rng: np.random.Generator | int | None = None) -> Floats:
        """Shape (count, len(names)): draws close to the posterior's, to start chains at."""
        white = np.random.default_rng(rng).standard_normal((count, self.fit.laplace.dimension))
        return self._to_public(self.coordinates.to_points(white)[0])

    def log_probability(self, points: Floats) -> Floats:
        """The log posterior density, up to a constant. It is −∞ at a point that is not finite."""
        return self._over_points(self._density.log_density, points, -np.inf)

    def log_likelihood(self, points: Floats) -> Floats:
        """ln p(data | point), with the nuclei's offsets integrated out."""

        def at(full: Floats) -> Floats:
            parameters, values = self.fit.split(full)
            outputs = self._density.model.outputs(parameters)
            return self._density.likelihood.log_density(outputs, values)

        return self._over_points(at, points, -np.inf)

    def gradient(self, points: Floats) -> Floats:
        """Of `log_probability`, with the shape of the points. With strengths it is slow."""
        density = self._density

        def at(full: Floats) -> Floats:
            gradients = np.array([density.log_density_and_gradient(point)[1] for point in full])
            by_parameter, rest = np.split(gradients, [len(self._origin)], axis=1)
            return np.hstack([by_parameter @ self._matrix, rest])

        return self._over_points(at, points, 0.0)

    def energies(self, parameters: Floats) -> Floats:
        """The fitted levels' energies from the core, in MeV: shape (…, levels)."""
        return self._over_parameters(self._energies.outputs, parameters)

    def jacobian(self, parameters: Floats) -> Floats:
        """∂energies/∂parameters: shape (…, levels, parameters)."""
        levels = len(self.fit.model.table)

        def at(rows: Floats) -> Floats:
            return np.array([self._free.linearise(row)[1][:levels] for row in rows]) @ self._matrix

        return self._over_parameters(at, parameters)

    def pytensor_energies(self, parameters: Any) -> Any:
        """`energies` of a PyTensor vector, with its gradient, for a `pm.Model` of your own."""
        from bayes_sd.samplers.pytensor_ops import VectorFunction  # PyTensor is slow to import.

        sizes = len(self.parameter_names), len(self.fit.model.table)
        return VectorFunction(self._pull_back, *sizes)(parameters)

    def is_outside(self, parameters: Floats) -> Booleans:
        """Which parameters lie outside the emulator's trained region, where it is unchecked."""
        return self.emulator.distance(self._bounded(parameters)) > MAX_DISTANCE

    def interaction_values(self, parameters: Floats) -> Floats:
        """All the interaction's parameters λ, for `Interaction.with_values`."""
        parameters = _shaped(parameters, self.parameter_names, "parameters")
        return self._origin + parameters @ self._matrix.T

    def full_points(self, points: Floats) -> Floats:
        """With all of λ in place of the free parameters."""
        own, rest = np.split(_shaped(points, self.names, "points"), [len(self._basis)], axis=-1)
        return np.concatenate([self.interaction_values(own), rest], axis=-1)

    def retrained(self, parameters: Floats, runner: Runner) -> Self:
        """With an emulator whose region holds these draws of λ too."""
        if self.retrainings >= MAX_RETRAININGS:
            symptom = f"The draws left the emulator's region after {self.retrainings} retrainings."
            raise too_wide(self.fit.mode, self.fit.model, symptom)
        distance = self.emulator.distance(parameters)
        warnings.warn(
            f"Training the emulator again ({self.retrainings + 1} of at most {MAX_RETRAININGS}), "
            f"since the draws lie {np.sqrt(distance.mean()):.1f} times as far out as those that it "
            f"was trained for, and {np.mean(distance > MAX_DISTANCE):.1%} are beyond its edge.",
            stacklevel=2,
        )
        emulator, accuracy = retrain(self.fit, self.emulator, parameters, runner)
        return replace(self, emulator=emulator, accuracy=accuracy, retrainings=self.retrainings + 1)

    def __repr__(self) -> str:
        return f"<Posterior of {self.fit.model.name}: points of {len(self.names)} entries>"

    def _over_points(self, at: Callable[[Floats], Floats], points: Floats, bad: float) -> Floats:
        points = _shaped(points, self.names, "points")
        rows = points.reshape(-1, points.shape[-1])
        is_finite = np.asarray(np.isfinite(rows).all(axis=1))
        full = self.full_points(
            np.where(is_finite[:, None], rows, self.mode).clip(-_FARTHEST, _FARTHEST)
        )
        self._warn_if_outside(self.fit.split(full)[0])
        values = at(full) if len(full) else at(self.full_points(self.mode[None]))[:0]
        values[~is_finite] = bad
        return values.reshape(points.shape[:-1] + values.shape[1:])[()]

    def _over_parameters(self, at: Callable[[Floats], Floats], parameters: Floats) -> Floats:
        full = self._bounded(parameters)
        rows = full.reshape(-1, full.shape[-1])
        self._warn_if_outside(rows)
        values = at(rows) if len(rows) else at(self.emulator.centre[None])[:0]
        return values.reshape(full.shape[:-1] + values.shape[1:])

    def _pull_back(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        full = self._bounded(parameters)
        self._warn_if_outside(full)
        energies, gradient = self._energies.pull_back(full)
        return energies, lambda weights: gradient(weights) @ self._matrix

    def _bounded(self, parameters: Floats) -> Floats:
        """λ, with a huge or undefined parameter moved to a finite place far outside the region."""
        finite = np.nan_to_num(np.asarray(parameters, float), nan=_FARTHEST)
        return self.interaction_values(finite.clip(-_FARTHEST, _FARTHEST))

    def _warn_if_outside(self, parameters: Floats) -> None:
        if not self._warned and np.any(self.emulator.distance(parameters) > MAX_DISTANCE):
            self._warned.append(True)
            warnings.warn(
                "A point lies outside the emulator's trained region, so its energies are "
                "extrapolated. That is harmless for a proposal that is rejected. Check the draws "
                "that you keep with `is_outside`. This is said only once.",
                stacklevel=4,
            )

    def _to_public(self, full: Floats) -> Floats:
        values, rest = np.split(full, [len(self._origin)], axis=-1)
        return np.concatenate([(values - self._origin) @ self._inverse.T, rest], axis=-1)

    @cached_property
    def _free(self) -> Emulator:
        return replace(self.emulator, extrapolates=True)

    @cached_property
    def _energies(self) -> Surrogate:
        return Surrogate.whole(self.emulator)

    @cached_property
    def _density(self) -> Density:
        """One stack of all the energies is faster than one for each nucleus."""
        return self.fit.density(self._free if self.fit.model.strengths else self._energies)

    @cached_property
    def _basis(self) -> dict[str, Floats]:
        model = self.fit.model
        if model.prior.free_combinations:
            return {f"component {k}": row for k, row in enumerate(self.fit.laplace.components, 1)}
        return model.basis

    @cached_property
    def _matrix(self) -> Floats:
        """λ = origin + matrix · (the free parameters)."""
        return np.column_stack(list(self._basis.values()))

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self._matrix)

    @cached_property
    def _origin(self) -> Floats:
        prior, start = self.fit.model.prior, self.fit.model.interaction.values
        is_shift = prior.combinations or prior.free_combinations
        return start if is_shift else start * ~self._matrix.any(axis=1)


def checked_again(posterior: Posterior, runner: Runner) -> Posterior:
    """With its emulator measured anew, and grown if need be."""
    typical = posterior.fit.split(posterior.coordinates.typical_points(CANDIDATES))[0]
    emulator, accuracy = check_at(posterior.fit, posterior.emulator, typical, runner)
    return replace(posterior, emulator=emulator, accuracy=accuracy)


def _shaped(values: Floats, names: list[str], what: str) -> Floats:
    values = np.asarray(values, float)
    if values.shape[-1:] != (len(names),):
        raise InputError(
            f"The {what} need {len(names)} entries along their last axis, {names[0]} to "
            f"{names[-1]}, but have the shape {values.shape}."
        )
    return values

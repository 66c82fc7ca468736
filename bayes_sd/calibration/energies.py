"""The calibration of energies: its scales, its draws, and its predictions of left-out nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import Miss, Trials, trials_of
from bayes_sd.calibration.drift import Levels, energy_form
from bayes_sd.calibration.inference import Inferred, Unknowns
from bayes_sd.calibration.kriging import Kriging
from bayes_sd.laplace.linear import Linearised
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner


@dataclass(frozen=True, eq=False)
class EnergyCalibration:
    """The theory error of `drift.py`, with its `scales` inferred from the residuals at a MAP."""

    kriging: Kriging
    scales: Inferred
    form: Unknowns
    _fold_scales: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_mode(
        cls,
        interaction: Interaction,
        mode: Linearised,
        scales: Inferred | None = None,
        form: Unknowns | None = None,
        known: tuple[Floats, Floats] | None = None,
    ) -> Self:
        """The scales are inferred, unless they are given. `Kriging` explains what is `known`."""
        holds = mode.prior.directions.shape[1] < len(mode.parameters)
        form = form or energy_form(interaction, holds=holds)
        if scales:  # Those of an earlier release keep the terms that they were inferred with.
            form = form.without(*form.scales.keys() - set(scales.scales))
        states, lowest = mode.errors.table.states, _lowest_rows(mode)
        excitations = mode.energies - mode.energies[[lowest[state.host] for state in states]]
        hosts = [state.host for state in states]
        levels = Levels(hosts, excitations, mode.jacobian.astype(float), states)
        kriging = Kriging(
            interaction,
            mode,
            levels,
            np.ones(len(states), bool),
            *(known or np.zeros((2, len(states)))),
        )
        return cls(kriging, scales or form.infer(partial(kriging.log_marginal, form.prior)), form)

    @cached_property
    def references(self) -> dict[Nucleus, State]:
        """The level that x counts from in each host that the table has. Others use their ground
        state."""
        mode = self.kriging.mode
        return {
            host: mode.errors.table.states[row].hosted for host, row in _lowest_rows(mode).items()
        }

    @cached_property
    def interaction(self) -> Interaction:
        """The MAP."""
        return self.kriging.interaction.with_values(self.kriging.mode.parameters)

    def levels_of(self, states: Sequence[State], runner: Runner) -> tuple[Levels, Floats]:
        """Of hosted states, and their energies at the MAP."""
        unfitted = [state.nucleus for state in states if state.nucleus not in self.references]
        references = self.references | ground_states(unfitted, self.interaction, {}, runner)
        wanted = [*states, *(references[state.nucleus] for state in states)]
        exact = ExactEnergies(self.interaction, wanted, runner, "Calibrating energies")
        energies, slopes = exact.linearise(self.interaction.values, tolerance=ENERGY_RESIDUAL)
        own, zeros = energies.reshape(2, -1)
        hosts = [state.nucleus for state in states]
        return Levels(hosts, own - zeros, slopes[: len(states)], states), own

    def differences(
        self, upper: Sequence[State], lower: Sequence[State], runner: Runner
    ) -> tuple[Floats, Floats]:
        """The mean and the σ of E(upper) − E(lower) in nature, for pairs of hosted states."""
        space = self.interaction.space
        states = sorted({state for state in (*upper, *lower) if any(space.valence(state.nucleus))})
        levels, at_map = self.levels_of(states, runner)
        mean, covariance = self.predict(levels)
        pairs = zip(upper, lower, strict=True)
        signs = np.array([[(s == high) - (s == low) for s in states] for high, low in pairs])
        return signs @ (at_map + mean), np.sqrt(np.sum(signs @ covariance * signs, axis=1))

    def predict(self, levels: Levels) -> tuple[Floats, Floats]:
        """The mean and the covariance of E_nature − E(MAP)."""
        return self.kriging.predict(self.scales.values, levels)

    def draw(
        self,
        levels: Levels,
        axes: Floats,
        shifts: Floats,
        sampled: tuple[Floats, Floats] | None,
        rng: np.random.Generator,
        *,
        keep_centre: bool = False,
    ) -> Floats:
        """E_nature − E(MAP) in each draw of λ, shape (draws, levels), as `predict` distributes it.

        Kriging takes λ's spread out of the energies, and so would cut them loose from amplitudes.
        So each draw keeps the deviation y that the fit itself gives it: its model energy, plus the
        fit's offset of that nucleus. Independent noise fills the rest of the covariance. Where y
        varies more than the calibration allows, it is scaled down.

        Args:
            axes: the Laplace covariance is axes · axesᵀ.
            shifts: λ − λ_MAP, shape (draws, parameters).
            sampled: each draw's model energies, and its mean residual of each fitted nucleus.
                Without them y is linear in λ, as the Laplace approximation takes it.
            keep_centre: add the draws' mean of y, less y at the MAP.
        """
        mean, covariance = self.predict(levels)
        mode = self.kriging.mode
        gain = mode.errors.offset_gain(levels.hosts)
        by_nucleus = mode.errors.mean_residuals(mode.errors.values, mode.jacobian.T).T
        slopes = levels.slopes - gain @ by_nucleus
        deviations = shifts @ slopes.T if sampled is None else sampled[0] + sampled[1] @ gain.T
        if keep_centre:
            at_map = mode.errors.mean_residuals(mode.errors.values, mode.residuals[None])[0]
            mean = mean + deviations.mean(axis=0) - (sampled is not None) * gain @ at_map

        root = np.linalg.cholesky(covariance)
        white_axes = np.linalg.solve(root, slopes @ axes)
        shares, directions = np.linalg.eigh(white_axes @ white_axes.T)
        white = np.linalg.solve(root, (deviations - deviations.mean(axis=0)).T).T @ directions
        noise = rng.standard_normal(white.shape) @ directions
        mixed = white / np.sqrt(np.maximum(shares, 1)) + noise * np.sqrt(np.maximum(1 - shares, 0))
        return mean + mixed @ (root @ directions).T

    def without(self, nuclei: Sequence[int]) -> "EnergyCalibration":
        """As if the table lacked the nuclei at these positions.

        The scales are inferred again without each of them. For several, those changes are added.
        """
        change = sum(self._scales_without(k) - self.scales.mean for k in nuclei)
        scales = replace(self.scales, mean=self.scales.mean + change)
        return EnergyCalibration(self._without(nuclei), scales, self.form)

    def miss(self, nuclei: Sequence[int]) -> Miss:
        """Predict the nuclei at these positions in the table from all the others."""
        others, mode = self.without(nuclei), self.kriging.mode
        rows = np.flatnonzero(~others.kriging.kept)
        mean, covariance = others.predict(self.kriging.levels[rows])
        covariance += self.kriging.experimental_covariance[np.ix_(rows, rows)]
        return Miss.from_energies(
            mode.errors.table, rows, self.kriging.residuals[rows] - mean, covariance
        )

    def mirror_differences(self) -> Trials | None:
        """Ex(Z > N) − Ex(mirror) of each pair in the table, with the first nucleus left out."""
        table, parts = self.kriging.mode.errors.table, []
        rows = {state: row for row, state in enumerate(table.states)}
        twins = np.array([rows.get(replace(s, nucleus=s.nucleus.mirror), -1) for s in rows])
        for k, (nucleus, zero) in enumerate(zip(table.nuclei, table.references, strict=True)):
            own = np.flatnonzero((table.nucleus_index == k) & ~table.is_reference & (twins >= 0))
            if nucleus.protons <= nucleus.neutrons or twins[zero] < 0 or not len(own):
                continue
            both = np.r_[zero, own, twins[zero], twins[own]]
            mean, covariance = self.without([k]).predict(self.kriging.levels[both])
            covariance += self.kriging.experimental_covariance[np.ix_(both, both)]
            excited = np.c_[-np.ones(len(own)), np.eye(len(own))]
            miss = Miss(both, self.kriging.residuals[both] - mean, covariance)
            names = [str(table.states[row]) for row in own]
            parts.append(trials_of(table, miss, np.c_[excited, -excited], names, k, table.energies))
        return Trials.joined(parts) if parts else None

    def _without(self, nuclei: Sequence[int]) -> Kriging:
        index = self.kriging.mode.errors.table.nucleus_index
        return replace(self.kriging, kept=~np.isin(index, nuclei))

    def _scales_without(self, nucleus: int) -> Floats:
        if nucleus not in self._fold_scales:
            log_marginal = partial(self._without([nucleus]).log_marginal, self.scales)
            self._fold_scales[nucleus] = self.form.infer_again(log_marginal, self.scales).mean
        return self._fold_scales[nucleus]


def _lowest_rows(mode: Linearised) -> dict[Nucleus, int]:
    states = mode.errors.table.states
    return {states[row].host: row for row in np.argsort(-mode.energies).tolist()}

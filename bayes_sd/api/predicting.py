"""The public functions that make predictions, figures and interaction files."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from bayes_sd import observables as physics
from bayes_sd.api.sources import ResultSource, default_interaction, opened
from bayes_sd.display import Table
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import sd_levels
from bayes_sd.formats.interactions import read_interaction
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables import Constants, Method, Prediction, Value
from bayes_sd.observables.request import Observables, listed
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS
from bayes_sd.results import exporting
from bayes_sd.results.calibrating import measurements_for
from bayes_sd.results.predicting import propagate_draws
from bayes_sd.results.result import Source
from bayes_sd.results.workers import running
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD
from bayes_sd.tasks import Runner

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def predict(
    observables: Observables,
    run: ResultSource = None,
    *,
    posterior: Source | None = None,
    draws: int | None = None,
    method: Method = "emulator",
    theory_error: bool = True,
    constants: Constants = DEFAULT_CONSTANTS,
    seed: int = 0,
    runner: Runner | None = None,
) -> Prediction:
    """Propagate posterior draws to observables such as `"BE2(26Mg, 2_1 -> 0_1)"`.

    The intervals include the run's calibration. Without `theory_error` they are the interaction's
    share alone. The `linear` method is gᵀCg about the MAP, and so uses the Laplace posterior.

    Near 40Ca, a level that an intruder may displace is given only without `theory_error`.
    """
    observables = listed(observables)
    _require_constants(constants)
    result = opened(run, observables)
    if method == "linear" and posterior not in (None, "laplace"):
        raise InputError("--linear uses the Laplace covariance. Leave out --posterior.")
    if not isinstance(draws, Integral | None) or not isinstance(posterior, str | None):
        raise InputError(
            "`draws` is a number, and `posterior` a sampler's name. For draws of your own, predict "
            "from with_draws(posterior, draws)."
        )
    if draws is not None and draws < 2:
        raise InputError(f"An interval needs at least 2 draws, not {draws}.")
    drawn = result.draws(draws, "laplace" if method == "linear" else posterior, seed=seed)
    with running(runner) as runner:
        return propagate_draws(
            result,
            observables,
            drawn,
            method=method,
            constants=constants,
            seed=seed,
            runner=runner,
            theory_error=theory_error,
            start=result.model.interaction,
        )


def evaluate(
    observables: Observables,
    interaction: Interaction | None = None,
    *,
    constants: Constants = DEFAULT_CONSTANTS,
    runner: Runner | None = None,
) -> Table[Value]:
    """Exact values for one interaction, by default USDB or GXPF1A, with bare operators."""
    observables = listed(observables)
    _require_constants(constants)
    interaction = interaction or read_interaction(default_interaction(observables))
    grounds = measured_ground_states(sd_levels()) if interaction.space == SD else None
    with running(runner) as runner:
        values = physics.evaluate(
            observables,
            interaction,
            constants=constants,
            runner=runner,
            ground_states=grounds,
            measurements=measurements_for(interaction),
        )
    return Table(values, _value_columns)


def corner(
    run: ResultSource = None,
    components: Sequence[int] | None = None,
    *,
    parameters: Sequence[str] | None = None,
    observables: Observables | None = None,
    posterior: Source | None = None,
    runner: Runner | None = None,
) -> "Figure":
    """A corner plot of principal `components` (from 1) or of named `parameters`, with Laplace
    overlaid; or of `observables`, as `predict` gives them."""
    from bayes_sd.plots.corner_plot import require_few  # Matplotlib is slow to import.
    from bayes_sd.results import corners

    if sum(each is not None for each in (components, parameters, observables)) > 1:
        raise InputError("Give one of --components, --parameters and --observables.")
    result = opened(run, observables)
    source = posterior or result.preferred_source()
    if observables is not None:
        require_few(len(observables) if isinstance(observables, list | tuple) else 1)
        prediction = predict(observables, result, posterior=source, runner=runner)
        return corners.of_prediction(prediction, source)
    if parameters is not None:
        names = [parameters] if isinstance(parameters, str) else parameters
        return corners.of_parameters(result, names, source)
    return corners.of_components(result, components, source)()


def export(
    out: str | Path,
    draws: int | None = None,
    kind: Literal["int", "snt"] = "int",
    run: ResultSource = None,
    *,
    best: bool = False,
    nucleus: Nucleus | str | None = None,
    mass: int | None = None,
    posterior: Source | None = None,
    force: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write interaction files for BIGSTICK (`int`) or KSHELL (`snt`): so many posterior `draws`, or
    the `best` interaction. With a `nucleus` they include the calibration's drift there.

    Where the parts of the interaction scale differently with mass, a file holds their sum for one
    `mass` number, by default that of the `nucleus`.
    """
    if (best and draws is not None) or not (best or nucleus or draws is not None):
        raise InputError("Give either --draws N or --best. --for NUCLEUS goes with both.")
    if draws is None and posterior:
        raise InputError("The best interaction is the MAP, not a draw. Leave out --posterior.")
    if kind not in get_args(exporting.Kind):
        raise InputError(f"The format is int or snt, not {kind!r}.")
    result = opened(run, nucleus)
    nucleus = Nucleus.from_name(nucleus) if isinstance(nucleus, str) else nucleus
    if result.model.errors.correlation_length and nucleus is None:
        rms = result.model.table.rms(result.fit.mode.energies)
        warnings.warn(
            f"{result.model.name} leaves a smooth trend in the binding energies to its theory "
            f"error, so these interactions alone miss absolute energies by {rms:.2f} MeV rms. For "
            "binding energies use `predict`, --for NUCLEUS, or a model without correlation_length.",
            stacklevel=2,
        )
    with running(runner) as runner:
        return exporting.export(
            result, Path(out), kind, draws, nucleus, posterior, runner, mass=mass, force=force
        )


def _value_columns(value: Value) -> dict[str, str | float]:
    texts = {"remarks": "; ".join(value.remarks), "warnings": " ".join(value.warnings)}
    doubts = {key: text for key, text in texts.items() if text}
    return {"observable": value.name, "value": value.value, "unit": value.unit, **doubts}


def _require_constants(constants: object) -> None:
    if not isinstance(constants, Constants):
        raise InputError(
            "Give the constants as Constants(e_n=Constant(0.5)), not as a "
            f"{type(constants).__name__}."
        )

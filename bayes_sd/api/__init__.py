"""Everything that is public. `import bayes_sd` offers these names.

Functions that compute take an optional `runner` from `open_runner`, which sets the workers, a Dask
scheduler and progress reports. Without one they use all cores and the user's cache, silently.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bayes_sd.api.beta_decay import beta_branches
from bayes_sd.api.decay_schemes import decay
from bayes_sd.api.one_body import densities
from bayes_sd.api.predicting import corner, evaluate, export, predict
from bayes_sd.api.spectra import spectrum
from bayes_sd.formats.interactions import read_interaction, usdb, write_interaction
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.formats.models import load_model
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.inference.chains import Chains
from bayes_sd.inference.posterior import Posterior
from bayes_sd.likelihood.error_model import Errors
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.model import Model
from bayes_sd.likelihood.prior import Prior
from bayes_sd.observables import Estimate, OneBodyOperator, Prediction, expectation, strength
from bayes_sd.observables.schemes import DecayScheme
from bayes_sd.quantities.constants import Constant, Constants
from bayes_sd.quantities.measured import MeasuredStrength
from bayes_sd.results.planning.advice import Suggestion
from bayes_sd.results.result import Draws, Result
from bayes_sd.results.run import Run
from bayes_sd.results.workers import open_runner
from bayes_sd.samplers.sampling import Rule
from bayes_sd.shellmodel.interaction import Interaction

if TYPE_CHECKING:
    from bayes_sd.api.fitting import (
        calibrate,
        compare,
        posterior,
        run,
        sample,
        validate,
        with_draws,
    )
    from bayes_sd.api.importing import ImportedLevels, import_levels
    from bayes_sd.api.starting import init
    from bayes_sd.api.suggesting import suggest

_SLOW_TO_IMPORT = {
    "api.fitting": ("calibrate", "compare", "posterior", "run", "sample", "validate", "with_draws"),
    "api.importing": ("ImportedLevels", "import_levels"),
    "api.starting": ("init",),
    "api.suggesting": ("suggest",),
    "plots.observables": ("decay_scheme", "histograms", "level_scheme"),
}
__all__ = [
    "Chains",
    "Constant",
    "Constants",
    "DecayScheme",
    "Draws",
    "Errors",
    "Estimate",
    "ImportedLevels",
    "Interaction",
    "LevelTable",
    "MeasuredStrength",
    "Model",
    "OneBodyOperator",
    "Posterior",
    "Prediction",
    "Prior",
    "Result",
    "Rule",
    "Run",
    "Suggestion",
    "beta_branches",
    "calibrate",
    "compare",
    "corner",
    "decay",
    "decay_scheme",
    "densities",
    "evaluate",
    "expectation",
    "export",
    "histograms",
    "import_levels",
    "init",
    "level_scheme",
    "load_model",
    "open_runner",
    "posterior",
    "predict",
    "read_interaction",
    "read_levels",
    "read_strengths",
    "run",
    "sample",
    "spectrum",
    "strength",
    "suggest",
    "usdb",
    "validate",
    "with_draws",
    "write_interaction",
    "write_levels",
]


def __getattr__(name: str) -> object:
    """What `predict` does not need comes on first use."""
    for module, names in _SLOW_TO_IMPORT.items():
        if name in names:
            return getattr(import_module(f"bayes_sd.{module}"), name)
    raise AttributeError(f"module 'bayes_sd' has no attribute {name!r}")

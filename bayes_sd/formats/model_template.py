"""A model file in which every key is shown and explained."""

import json

import tomli_w

from bayes_sd.formats.model_schema import ModelFile
from bayes_sd.formats.models import OWN_TABLES

# Each key's meaning, and an example to show when the model does not set it.
_KEYS: dict[str, dict[str, tuple[str, object]]] = {
    "interaction": {
        "file": ("Where the fit starts: .csv, .int or .snt, relative to this file.", ""),
        "space": ("p, sd, pf or an .sps file, if the interaction does not say.", "sd"),
        "mass_scaling": ('"A0,POWER" or "none", if the interaction does not say.', "18,0.3"),
    },
    "levels": {
        "file": ("Add or delete rows there. A larger error gives a level less weight.", ""),
        "nuclei": ("Fit only these nuclei.", ["20Ne", "24Mg"]),
        "exclude": ("Leave these out.", ["27F"]),
        "min_mass": ("The lightest mass number to fit.", 18),
        "max_mass": ("The heaviest.", 30),
        "max_excitation": ("In MeV.", 6.0),
        "max_dimension": ("Of the M-scheme basis.", 2000),
    },
    "errors": {
        "model": (
            '"nucleus" adds an offset that a nucleus\'s levels share; or "absolute", "excitation".',
            "",
        ),
        "scales": (
            '"inferred", "fixed", "chi2" (theory error for chi2/dof = 1) or "rescaled" (all '
            "errors).",
            "",
        ),
        "sigma_level": (
            "MeV. Unless the scales are fixed, these four are where the fit starts.",
            0.1,
        ),
        "sigma_nucleus": ("MeV.", 0.1),
        "level_growth": (
            "Makes the level error grow, by this many MeV per MeV of excitation.",
            0.02,
        ),
        "correlation_length": ("Correlates the offsets of nuclei this many nucleons apart.", 5.0),
        "chi2_at": ('Where chi2 sets the scales: "map" or "start".', ""),
        "share_reference_error": (
            "Whether a binding energy's error applies to all its nucleus's levels.",
            "",
        ),
    },
    "prior": {
        "kind": ('"flat", or "gaussian" around the starting interaction.', ""),
        "width": ("Of the Gaussian, in MeV.", 0.3),
        "free_combinations": ("Fit only the best-determined combinations, and hold the rest.", 56),
        "fixed": ("Hold these parameters at their starting values.", ["e(d5/2)"]),
    },
    "laplace": {"also_at_start": ("Also judge the Gaussian about the starting interaction.", "")},
    "sampling": {
        "min_ess": ("Each sampler runs until every parameter and component has this ESS,", ""),
        "max_rhat": ("and this R-hat,", ""),
        "max_draws": ("or until it has made this many draws.", ""),
    },
}


def commented_model(settings: ModelFile) -> list[str]:
    """The lines of a file with these settings, for the tables that `save_model` writes."""
    document = settings.model_dump(exclude_none=True) | OWN_TABLES
    lines = ["# A bayes-sd model. Remove the # before a key to use it. Energies are in MeV."]
    lines += tomli_w.dumps({"note": settings.note}).splitlines()
    for section, keys in _KEYS.items():
        lines += ["", f"[{section}]"]
        for key, (meaning, example) in keys.items():
            value: object = document[section].get(key, [])
            # JSON spells these values as TOML does, and on one line.
            setting = (
                f"# {key} = {json.dumps(example)}"
                if value == []
                else f"{key} = {json.dumps(value)}"
            )
            lines.append(f"{setting:<34} # {meaning}")
    return lines

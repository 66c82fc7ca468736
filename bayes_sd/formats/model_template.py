"""A model file in which every key is shown and explained."""

import json
from collections.abc import Mapping

import tomli_w

from bayes_sd.formats.models import model_document
from bayes_sd.likelihood.model import Model
from bayes_sd.shellmodel.space import SD

# Each key's meaning, and an example to show when the model does not set it.
_KEYS: dict[str, dict[str, tuple[str, object]]] = {
    "interaction": {
        "file": ("Where the fit starts: .csv, .int or .snt. Of a list, the first is fitted.", ""),
        "space": ("p, sd, pf or an .sps file, if the interaction does not say.", "sd"),
        "mass_scaling": ('"A0,POWER" or "none", if the interaction does not say.', "18,0.3"),
        "limits": ("The most nucleons that these orbits may hold together.", ["d5/2=12"]),
        "hw": ("The most oscillator quanta above the lowest filling.", 1),
        "lawson": ("MeV. By default 10 across major shells, and otherwise 0.", 0.0),
    },
    "levels": {
        "file": ("CSV or .xlsx. A larger error there gives a level less weight.", ""),
        "nuclei": ("Fit only these nuclei.", ["20Ne", "24Mg"]),
        "exclude": ("Leave these out.", ["27F"]),
        "min_mass": ("The lightest mass number to fit.", 18),
        "max_mass": ("The heaviest.", 30),
        "max_excitation": ("In MeV.", 6.0),
        "max_dimension": ("Of the M-scheme basis.", 2000),
        "keep_outliers": ("Fit even the rows that all the others contradict.", ""),
    },
    "strengths": {
        "file": ("Measured strengths and moments to fit too.", "strengths.csv"),
        "fixed": ("Hold these operator constants or error scales.", {"quenching": 0.75}),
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
        "degrees_of_freedom": ("Makes each level's own error a Student-t.", 4.0),
        "chi2_at": ('Where chi2 sets the scales: "map" or "start".', ""),
        "share_reference_error": (
            "Whether a binding energy's error applies to all its nucleus's levels.",
            "",
        ),
    },
    "prior": {
        "kind": ('"flat", or "gaussian" around the starting interaction.', ""),
        "width": ("Of the Gaussian, in MeV.", 0.3),
        "widths": ("By parameter.", {"e(d5/2)": 0.1}),
        "centre": ("An interaction file, or values by parameter.", {"e(d5/2)": -4.0}),
        "covariance": ("A file with the Gaussian's full covariance,", "covariance.csv"),
        "run": ("or a run, whose posterior becomes the prior,", "chains/usdb"),
        "interactions": (
            "or a set of interactions, with their mean and spread.",
            ["a.snt", "b.snt"],
        ),
        "combinations": (
            'Vary only "monopoles", a list of names, or a table of weights.',
            "monopoles",
        ),
        "free_combinations": ("Fit only the best-determined combinations, and hold the rest.", 56),
        "fixed": ("Hold these parameters at their starting values.", ["e(d5/2)"]),
        "isoscalar": ("Fit the part that conserves isospin, and hold the rest,", True),
        "isospin_breaking": ("or that part and these terms,", {"shift": {"e(p:d5/2)": 1}}),
        "proton_neutron": ("or the protons' and the neutrons' terms apart.", True),
    },
    "laplace": {"also_at_start": ("Also judge the Gaussian about the starting interaction.", "")},
    "sampling": {
        "min_ess": ("Each sampler runs until every parameter and component has this ESS,", ""),
        "max_rhat": ("and this R-hat,", ""),
        "max_draws": ("or until it has made this many draws.", ""),
    },
}


def commented_model(model: Model, files: Mapping[str, str | list[str]] | None = None) -> list[str]:
    """The lines of a file for this model. Its tables are those that `save_model` writes, or the
    `files` given by section."""
    document, space = model_document(model), model.interaction.space
    for section, name in (files or {}).items():
        document[section]["file"] = name
    orbit = "d5/2" if space == SD else str(space.orbits[0])
    energy = "e(d5/2)" if "e(d5/2)" in (names := model.prior_interaction.names) else names[0]
    lines = ["# A bayes-sd model. Remove the # before a key to use it. Energies are in MeV."]
    lines += tomli_w.dumps({"note": model.note}).splitlines()
    for section, keys in _KEYS.items():
        absent = f"# [{section}]".ljust(35) + "# Remove the # here too, to use the keys below."
        lines += ["", f"[{section}]" if section in document else absent]
        for key, (meaning, example) in keys.items():
            value = document.get(section, {}).get(key, {})
            unused = f"# {key} = {_inline(example)}".replace("e(d5/2)", energy)
            unused = unused.replace(':d5/2)" = 1', f':{orbit})" = 1').replace("d5/2=", f"{orbit}=")
            setting = unused if value == {} else f"{key} = {_inline(value)}"
            lines.append(f"{setting:<34} # {meaning}")
    return lines


def _inline(value: object) -> str:
    """JSON spells these values as TOML does, and on one line, but for a table's colons."""
    return json.dumps(value, separators=(", ", " = "), ensure_ascii=False)

"""Model files. Counts of levels are those of `models/levels.csv`."""

import re

import pytest

import bayes_sd
from bayes_sd import InputError, load_model
from bayes_sd.formats.predictions import as_text


@pytest.fixture
def edited(tmp_path):
    def edit(*changes):
        path = bayes_sd.init(tmp_path / "mine", force=True)
        text = path.read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return path

    return edit


@pytest.mark.parametrize(
    ("name", "levels", "nuclei"), [("usdb", 608, 77), ("paper", 608, 77), ("quick", 166, 39)]
)
def test_built_in_models_and_their_copies(tmp_path, name, levels, nuclei):
    model = load_model(name)
    assert (len(model.table), len(model.table.nuclei)) == (levels, nuclei)
    copy = load_model(bayes_sd.init(tmp_path / "mine", name))
    assert copy.fingerprints == model.fingerprints
    assert copy.name == "mine"
    with pytest.raises(InputError, match="--force"):
        bayes_sd.init(tmp_path / "mine")


def test_every_commented_example_works(edited):
    """All at once, but for those that exclude others, which the next test takes in turn."""
    path = edited(('kind = "flat"', 'kind = "gaussian"'))
    apart = r"max_dim|file|fixed = \{|degrees|covariance|run|interactions|combinations"
    apart += "|proton_neutron|isospin_breaking"
    path.write_text(re.sub(rf"(?m)^# (?=\w+ = )(?!{apart})", "", path.read_text()))
    model = load_model(path)
    assert (model.prior.widths, model.prior.centre) == ({"e(d5/2)": 0.1}, {"e(d5/2)": -4.0})
    assert [str(nucleus) for nucleus in model.table.nuclei] == ["20Ne", "24Mg"]
    assert len(model.table) == 3 + 5


def test_the_commented_examples_that_exclude_others(edited):
    path = edited(
        ("# [strengths]", "[strengths]"),
        *((f"# {key}", key) for key in ("file =", "fixed = {", "degrees_of", "combinations =")),
    )
    path.with_name("strengths.csv").write_text(
        'observable,value,error\n"logft(18F, 1_1 -> 18O, 0_1)",3.57,0.01'
    )
    model = load_model(path)
    assert (len(model.strengths), model.fixed_constants) == (1, {"quenching": 0.75})
    assert (model.errors.degrees_of_freedom, model.prior.combinations) == (4, "monopoles")


def test_as_windows_saves_it(edited):
    path = edited()
    clean = load_model(path).fingerprints
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_model(path).fingerprints == clean


@pytest.mark.parametrize("saved", ["levels – new².csv", "levels - new2.csv"])
def test_file_names_are_as_typed_and_other_text_is_made_plain(edited, saved):
    path = edited(('"levels.csv"', '"levels – new².csv"'), ("# min_mass = 18", "min_mass\xa0= 17"))
    path.with_name("levels - new2.csv").write_text("another file")
    path.with_name("levels.csv").replace(path.with_name(saved))
    assert load_model(path).fingerprints == load_model("usdb").fingerprints


def test_budgets_are_not_inputs_but_priors_are(edited):
    clean = load_model("usdb").fingerprints
    assert load_model(edited(("max_draws = 40000", "max_draws = 9"))).fingerprints == clean
    assert load_model(edited(("# free_comb", "free_comb"))).fingerprints != clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("level_growth", "level_groth", "Did you mean errors.level_growth"),
        ("[prior]", "[priors]", "Did you mean prior"),
        ("# width", "min_ess", "Did you mean sampling.min_ess"),
        ("# sigma_level = 0.1", "sigma_level = 150", "MeV"),
        ("# sigma_level = 0.1", "sigma_level = nan", "finite"),
        ("# sigma_level = 0.1", "sigma_level = 0,1", r"line \d+"),
        ('scales = "inferred"', 'scales = "fixed"', "needs sigma_level and sigma_nucleus"),
        ('"nucleus"  ', '"absolute"\ncorrelation_length = 5', "correlation_length needs"),
        ("# width", "width", "go together"),
        ('# fixed = ["e(d5/2)"]', 'fixed = ["e(d5)"]', r'Did you mean "e\(d5/2\)"'),
        ("# free_combinations = 56", "free_combinations = 67", "66 parameters"),
        ('# exclude = ["27F"]', 'exclude = ["29F"]', "29F"),
        ("# min_mass = 18", "min_mass = 50", "no level"),
        ("max_draws = 40000", "max_draws = 1000000000", "200000"),
        ('note = ""', 'name = "../elsewhere"', "name"),
    ],
)
def test_mistakes_are_named(edited, old, new, message):
    with pytest.raises(InputError, match=f"model.toml: .*{message}"):
        load_model(edited((old, new)))


def test_a_name_is_never_a_spreadsheet_formula():
    assert as_text("=1+1") == "'=1+1"
    assert as_text("Ex(20Ne, 2_1)") == "Ex(20Ne, 2_1)"

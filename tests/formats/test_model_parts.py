"""Priors, Student-t errors and strengths: a model file against the same model made in Python."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas
import pytest

import bayes_sd
from bayes_sd import Errors, InputError, MeasuredStrength, Prior, Rule, load_model
from bayes_sd.formats.model_schema import PriorSection
from bayes_sd.formats.prior_files import read_prior
from bayes_sd.likelihood.isoscalar import in_proton_neutron_form
from bayes_sd.study import claim
from bayes_sd.tasks import Runner

GAUSSIAN = 'kind = "gaussian"\n'
STRENGTHS = (
    MeasuredStrength("BE2(8Be, 2_1 -> 0_1)", 20.0, 2.5),
    MeasuredStrength("mu(7Li, 3/2_1)", 3.25, 0.0, sign_measured=False),
)
STRENGTHS_TEXT = """observable,value,error,sign_measured
"BE2(8Be, 2_1 -> 0_1)",20,2.5,
"mu(7Li, 3/2_1)",3.25,0,no
"""


@pytest.fixture(scope="module")
def plain(write_p_shell, tmp_path_factory):
    return load_model(write_p_shell(tmp_path_factory.mktemp("plain")))


@pytest.fixture(scope="module")
def covariance(plain):
    """Every entry differs from all but its transpose's, so a wrong order shows."""
    root = np.random.default_rng(0).normal(0, 0.1, (len(plain.interaction.names), 40))
    return pandas.DataFrame(root @ root.T, plain.interaction.names, plain.interaction.names)


@pytest.fixture(scope="module")
def others(plain):
    shifts = np.random.default_rng(1).normal(0, 0.3, (2, len(plain.interaction.names)))
    return [plain.interaction.with_values(plain.interaction.values + shift) for shift in shifts]


@pytest.fixture
def load(write_p_shell, covariance, others, tmp_path):
    """Load the p-shell model with other keys, beside all the files that they may name."""
    path = write_p_shell(tmp_path)
    text = path.read_text()
    covariance.to_csv(tmp_path / "c.csv", index=False)
    (tmp_path / "s.csv").write_text(STRENGTHS_TEXT)
    for name, interaction in zip(("a.csv", "b – 2².csv"), others, strict=True):
        bayes_sd.write_interaction(interaction, tmp_path / name)

    def load(prior="", errors="", levels=""):
        keys = text.replace('kind = "flat"', prior).replace("[prior]", f"{errors}\n[prior]")
        path.write_text(keys.replace("[errors]", f"{levels}\n[errors]"), encoding="utf-8")
        return load_model(path)

    return load


@pytest.fixture
def pairs(covariance, others):
    """By name: the keys of a file, and the parts of a model that they stand for."""
    a, b = (other.values for other in others)
    spread = Prior(0.1, centre=others[0].with_values((a + b) / 2), covariance=np.cov(np.c_[a, b]))
    splitting = {"splitting": {"e(p1/2)": 1, "e(p3/2)": -0.5}, "depth": {"e(p3/2)": 1}}
    priors = {
        "widths": (
            GAUSSIAN + 'width = 1\nwidths = {"e(p3/2)" = 0.1}\ncentre = {"e(p1/2)" = 3}',
            Prior(1, {"e(p3/2)": np.float64(0.1)}, {"e(p1/2)": 3}),
        ),
        "centre": (GAUSSIAN + 'width = 0.2\ncentre = "a.csv"', Prior(0.2, centre=others[0])),
        "covariance": (GAUSSIAN + 'covariance = "c.csv"', Prior(covariance=covariance.to_numpy())),
        "interactions": (GAUSSIAN + 'width = 0.1\ninteractions = ["a.csv", "b – 2².csv"]', spread),
        "monopoles": (
            'combinations = "monopoles"\nfixed = ["e(p1/2)"]\nfree_combinations = 3',
            Prior(combinations="monopoles", fixed=("e(p1/2)",), free_combinations=np.int64(3)),
        ),
        "combinations": (
            '[prior.combinations]\nsplitting = {"e(p1/2)" = 1, "e(p3/2)" = -0.5}\n'
            'depth = {"e(p3/2)" = 1}',
            Prior(combinations=splitting),
        ),
    }
    return {name: ({"prior": text}, {"prior": prior}) for name, (text, prior) in priors.items()} | {
        "student": (
            {"errors": "degrees_of_freedom = 4"},
            {"errors": Errors("absolute", degrees_of_freedom=4), "rule": Rule(max_draws=1e4)},
        ),
        "strengths": (
            {"errors": '[strengths]\nfile = "s.csv"\nfixed = {e_n = 0.5}'},
            {"strengths": STRENGTHS, "fixed_constants": {"e_n": 0.5}},
        ),
    }


@pytest.mark.parametrize(
    "name",
    [
        "widths",
        "centre",
        "covariance",
        "interactions",
        "monopoles",
        "combinations",
        "student",
        "strengths",
    ],
)
def test_a_file_python_and_their_copies_are_one_model(plain, load, pairs, tmp_path, name):
    keys, parts = pairs[name]
    built = replace(plain, **parts)
    assert load(**keys).fingerprints == built.fingerprints != plain.fingerprints
    assert load_model(bayes_sd.init(tmp_path / "copy", built)).fingerprints == built.fingerprints
    (tmp_path / "run").mkdir()
    assert claim.begin(tmp_path / "run", built, 0).model.fingerprints == built.fingerprints


def test_a_run_becomes_a_prior_that_outlives_it(load, data, tmp_path):
    run = bayes_sd.Run.open(shutil.copytree(data / "run_format_1", tmp_path / "earlier"))
    draws = np.vstack(
        [np.vstack(run.chains(s).posterior["parameters"].values) for s in run.samplers]
    )
    model = load(GAUSSIAN + 'run = "earlier"\ncentre = {"e(p1/2)" = 3}')
    prior = model.prior.of(model.interaction)
    assert prior.centre == pytest.approx([3, *draws.mean(axis=0)[1:]], abs=1e-5)
    assert prior.precision @ np.cov(draws.T) == pytest.approx(np.eye(17), abs=1e-4)
    copy = bayes_sd.init(tmp_path / "copy", model)
    shutil.rmtree(run.folder)
    assert load_model(copy).fingerprints == model.fingerprints


def test_a_run_is_a_prior_only_beside_the_part_that_it_held(plain, data, tmp_path):
    """The stored run is given a fixed part here, as if it had been fitted beside one."""
    stored = shutil.copytree(data / "run_format_1", tmp_path / "earlier") / "model"
    zero = in_proton_neutron_form(plain.interaction.with_values(0 * plain.interaction.values))
    for name, energy in (("c.csv", 1.0), ("other.csv", 1.3)):
        lifted = zero.with_values([energy * n.startswith("e(p:") for n in zero.names])
        bayes_sd.write_interaction(lifted, stored / name)
    text = (stored / "model.toml").read_text()

    def holding(*names):
        return text.replace('"interaction.csv"', str(["interaction.csv", *names]))

    def centre(theirs, ours):
        (stored / "model.toml").write_text(holding(*theirs))
        start = bayes_sd.read_interaction([stored / n for n in ("interaction.csv", *ours)])
        section = PriorSection(kind="gaussian", run="earlier")
        return read_prior(section, start, tmp_path.joinpath).centres(start)

    assert centre(["c.csv"], ["c.csv"]) == centre([], ["c.csv"]) == centre([], [])
    for ours in ([], ["other.csv"]):
        with pytest.raises(InputError, match=r"prior\.run names .*same fixed files"):
            centre(["c.csv"], ours)


def test_strengths_follow_the_selection_of_levels(load):
    section = '[strengths]\nfile = "s.csv"'
    (kept,) = load(errors=section, levels='exclude = ["8Be"]').strengths
    assert (kept.value, kept.sign_measured) == (3.25, False)
    with pytest.raises(InputError, match="no strength to fit"):
        load(errors=section, levels="min_mass = 9")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv().upper(),
        lambda frame: frame.iloc[::-1, ::-1].to_csv(index=False),
        lambda frame: frame.iloc[::-1].to_csv(sep="\t"),
        lambda frame: frame.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        lambda frame: f"My prior, in MeV²\n,,\n{frame.to_csv(index=False)}# The end\n",
    ],
    ids=["named rows", "reversed", "rows reversed", "decimal commas", "title and comment"],
)
def test_a_covariance_as_spreadsheets_save_it(load, covariance, tmp_path, save):
    (tmp_path / "c.csv").write_bytes(save(covariance).encode("utf-8-sig"))
    assert np.array_equal(load(GAUSSIAN + 'covariance = "c.csv"').prior.covariance, covariance)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda frame: frame.to_csv(header=False, index=False), r'line 1: .* lacks "e\(p1/2\)"'),
        (lambda frame: ",,\n", "lacks"),
        (lambda frame: frame.iloc[:, [0, *range(17)]].to_csv(), r'repeats "e\(p1/2\)"'),
        (lambda frame: frame[:-1].to_csv(), "16 rows. Give 17"),
        (lambda frame: frame.iloc[[0, *range(16)]].to_csv(), "column of names repeats"),
        (lambda frame: frame.to_csv(index_label=False), "line 2: .*18 cells"),
        (lambda frame: frame.where(np.tri(17, dtype=bool)).to_csv(), r"line 2: e\(p3/2\) is empty"),
        (lambda frame: (frame * np.tri(17)).to_csv(), "symmetric"),
        (lambda frame: frame.iloc[:, ::-1].to_csv(index=False), "symmetric"),
        (lambda frame: frame.mask(np.eye(17) > 0).to_csv(index=False, na_rep="#REF!"), "#REF!"),
        (lambda frame: (0 * frame + 1).to_csv(), "no spread in 16"),
    ],
)
def test_a_bad_covariance_is_named(load, covariance, tmp_path, save, message):
    (tmp_path / "c.csv").write_text(save(covariance))
    with pytest.raises(InputError, match=message):
        load(GAUSSIAN + 'covariance = "c.csv"')


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ('covariance = "c.csv"', "go together"),
        ('centre = "a.csv"', "flat prior has no centre"),
        (GAUSSIAN + 'covariance = "c.csv"\nrun = "."', "Keep one"),
        (GAUSSIAN + 'covariance = "none.csv"', "none.csv: No such file"),
        (GAUSSIAN + 'run = "."', "has no posterior"),
        (GAUSSIAN + 'interactions = ["a.csv"]', "at least 2"),
        (GAUSSIAN + 'interactions = ["a.csv", "start.csv"]', "Add a width"),
        (GAUSSIAN + 'widths = {"e(p3)" = 0.1}', r'Did you mean "e\(p3/2\)"'),
        (GAUSSIAN + 'widths = {"e(p3/2)" = 100}', r"prior.widths.e\(p3/2\) is 100: .*MeV"),
        (GAUSSIAN + 'width = 1\ncentre = {"e(p3/2)" = "1"}', r"prior.centre.e\(p3/2\) is '1'"),
        (GAUSSIAN + "width = 1\ncentre = 3", "prior.centre is 3"),
        ('combinations = "monopole"', '"monopoles" or a table'),
        ('combinations = {"e(p3/2)" = 1}', r"prior.combinations.e\(p3/2\) is 1"),
        ('combinations = {a = {"e(p3/2)" = 1}, b = {"e(p3/2)" = 2}}', "sum of the others"),
    ],
)
def test_a_bad_prior_is_named(load, prior, message):
    with pytest.raises(InputError, match=message):
        load(prior)


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ("degrees_of_freedom = 0", "degrees_of_freedom is 0"),
        ("degrees_of_freedom = 5000", r"equal to 1000\.$"),
        ('degrees_of_freedom = 4\nscales = "chi2"', "degrees_of_freedom needs"),
        ("[strengths]", "strengths.file is missing"),
        ('[strengths]\nfiles = "s.csv"', "Did you mean strengths.file"),
        ('[strengths]\nfile = "s.csv"\nfixed = {quenching = 0.7}', "no quenching. Choose from"),
        ('scales = "chi2"\n[strengths]\nfile = "s.csv"', "fit with strengths needs"),
    ],
)
def test_bad_errors_and_strengths_are_named(load, errors, message):
    with pytest.raises(InputError, match=f"model.toml: .*{message}"):
        load(errors=errors)


def test_a_prior_from_another_space_is_refused(load, start, tmp_path):
    bayes_sd.write_interaction(start, tmp_path / "a.csv")
    with pytest.raises(InputError, match="of the sd space, but the fit is in the p space"):
        load(GAUSSIAN + 'width = 1\ncentre = "a.csv"')


def test_a_priors_file_that_states_too_little_is_sent_to_convert(load, others, tmp_path):
    path = tmp_path / "bare.int"
    bayes_sd.write_interaction(others[0], path)
    path.write_text(re.sub(r"(?m)^-(15 .*)  0  0  0$", r"\1", path.read_text()))
    with pytest.raises(InputError, match=r"bare\.int.*bayes-sd convert"):
        load(GAUSSIAN + 'width = 1\ncentre = "bare.int"')


def test_any_folders_name_gives_a_model_that_can_be_stored(write_p_shell, tmp_path):
    model = load_model(write_p_shell(tmp_path / "(copy) Ana's fit"))
    assert claim.begin(tmp_path, model, 0).model.name == "_copy_ Ana_s fit"


@pytest.mark.parametrize(
    "parts", [{"name": "../elsewhere"}, {"errors": Errors("absolute", level_growth=150)}]
)
def test_a_model_that_could_not_be_read_back_is_never_written(plain, tmp_path, parts):
    model, runner = replace(plain, **parts), Runner()
    with pytest.raises(InputError, match="cannot be stored"):
        bayes_sd.init(tmp_path / "copy", model)
    with pytest.raises(InputError, match="cannot be stored"):
        bayes_sd.run(model, tmp_path / "run", samplers=[], runner=runner)
    assert not list(tmp_path.iterdir())

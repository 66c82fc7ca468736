"""Wrong rows, put on purpose into the levels of a known p-shell interaction."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import bayes_sd
from bayes_sd import Errors, LevelTable, Model
from bayes_sd.likelihood.terms import Likelihood
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.tasks import Runner
from bayes_sd.validation.screening import find_misses

RUNNER = Runner()
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(is left out of the fit|lies below|Check that row)"
)


def row_of(table, nucleus, place):
    return [k for k, s in enumerate(table.states) if str(s.nucleus) == nucleus][place]


def spoilt(table, changes):
    return LevelTable(tuple(replace(lv, **changes.get(k, {})) for k, lv in enumerate(table.levels)))


def moved(table, shifts):
    return spoilt(table, {k: {"energy": table.levels[k].energy + s} for k, s in shifts.items()})


@pytest.fixture(scope="module")
def fit(p_shell_truth):
    def fit(table, **options):
        model = Model(p_shell_truth, table, Errors("absolute"), **options)
        return bayes_sd.posterior(model, runner=RUNNER).fit

    return fit


def test_a_typo_is_named_and_does_no_harm_unless_it_is_kept(fit, p_shell_table):
    row = row_of(p_shell_table, "8Be", 1)
    table, clean = moved(p_shell_table, {row: 2.0}), fit(p_shell_table)
    with pytest.warns(UserWarning, match="8Be.*keep_outliers"):
        found = fit(table)
    (outlier,) = found.model.outliers
    assert (clean.model.outliers, outlier.row, outlier.cause) == ((), row, "typo")
    assert f"for {p_shell_table.levels[row].energy:.3f}" in outlier.explanation
    assert found.laplace.sigmas == pytest.approx(clean.laplace.sigmas, rel=0.15)
    assert np.median(fit(table, keep_outliers=True).laplace.sigmas / clean.laplace.sigmas) > 2


def test_a_binding_energy_with_the_wrong_sign_does_not_stop_the_fit(fit, p_shell_table):
    row = row_of(p_shell_table, "10B", 0)
    model = fit(moved(p_shell_table, {row: -2 * p_shell_table.levels[row].energy})).model
    assert [outlier.row for outlier in model.outliers] == [row]
    assert len(replace(model, keep_outliers=True).table.has_binding_energy.nonzero()[0]) == 12
    assert replace(model, note="other").fingerprints == model.fingerprints


def test_wrong_rows_do_not_hide_each_other(fit, p_shell_table):
    shifts = {row_of(p_shell_table, name, 2): 1.5 for name in ("7Li", "9Be", "12C")}
    assert [o.row for o in fit(moved(p_shell_table, shifts)).model.outliers] == sorted(shifts)


def test_a_wrong_binding_energy_leaves_its_excitation_energies(fit, p_shell_table):
    model = fit(moved(p_shell_table, {row_of(p_shell_table, "10B", 0): -3.0})).model
    (outlier,) = model.outliers
    assert (outlier.is_binding_energy, outlier.level) == (True, "10B")
    assert model.table.measurements == len(p_shell_table) - 1 == len(model.table) - 1


def test_a_wrong_reference_level_leaves_the_others_where_they_were(p_shell_truth, p_shell_table):
    rows = [row_of(p_shell_table, "9Be", k) for k in range(7)]
    shifts = {rows[0]: -1.5} | dict.fromkeys(rows[1:], 1.5)
    found = bayes_sd.posterior(Model(p_shell_truth, moved(p_shell_table, shifts)), runner=RUNNER)
    model, state = found.fit.model, p_shell_table.states[rows[2]]
    assert [o.row for o in model.outliers] == rows[:1]
    (above,) = bayes_sd.predict(
        f"Ex(9Be, {state.label})", bayes_sd.Result(found, {}), draws=50, runner=RUNNER
    )
    assert above.median == pytest.approx(p_shell_table.excitations[rows[2]], abs=0.2)
    assert model.table.energies == pytest.approx(np.delete(p_shell_table.energies, rows[0]))


@pytest.mark.parametrize("cause", ["rank", "spin"])
def test_a_mislabelled_level(fit, p_shell_truth, p_shell_table, cause):
    """The highest listed level of 8Be gets the label of a state that lies well above it."""
    row = row_of(p_shell_table, "8Be", -1)
    own = p_shell_table.states[row]
    exact = dense_levels(p_shell_truth, own.nucleus)
    wanted = (lambda j: j == own.two_j) if cause == "rank" else (lambda j: abs(j - own.two_j) == 2)
    others = [s for s in exact if wanted(s.two_j) and s.two_t == 0 and exact[s] > exact[own] + 1.2]
    table = spoilt(p_shell_table, {row: {"state": min(others, key=exact.get)}})
    (outlier,) = fit(table).model.outliers
    assert outlier.row == row
    assert (
        f"wrong {cause}, since {own.label if cause == 'spin' else f'n = {own.rank}'} fits"
        in outlier.explanation
    )


def test_a_run_stores_and_reports_its_outliers(write_p_shell, p_shell_table, tmp_path):
    row = row_of(p_shell_table, "8Be", 1)
    path = write_p_shell(tmp_path, table=moved(p_shell_table, {row: 2.0}))
    run = bayes_sd.run(path, tmp_path / "run", samplers=["emcee"], max_draws=1, runner=RUNNER)
    (listed,) = run.summary["data"]["outliers"]
    assert listed["line"] == row + 2
    assert f"(line {row + 2})" in (run.folder / "report.html").read_text()
    (run.folder / "laplace.h5").unlink()
    again = bayes_sd.run(path, run.folder, samplers=[], runner=RUNNER)
    assert len(again.model.table) == len(again.fit.mode.energies) == len(p_shell_table) - 1
    assert len(bayes_sd.load_model(run.folder / "model").table) == len(p_shell_table)

    # As a release that screened nothing would have left it.
    earlier = shutil.copytree(run.folder / "model", tmp_path / "earlier" / "model").parent
    identity = {k: v for k, v in run.identity.items() if k != "outliers"}
    (earlier / "run.json").write_text(json.dumps(identity))
    assert len(bayes_sd.run(path, earlier, samplers=[], runner=RUNNER).fit.mode.energies) == len(
        p_shell_table
    )

    path.write_text(path.read_text().replace("[errors]", "keep_outliers = true\n[errors]"))
    assert bayes_sd.run(path, earlier, samplers=[], runner=RUNNER).identity == identity
    with pytest.raises(bayes_sd.InputError, match="different outliers"):
        bayes_sd.run(path, run.folder, samplers=[], runner=RUNNER)


def test_the_quoted_energy_is_that_of_the_fit(p_shell_truth, p_shell_table):
    """With two parameters free, which the search for wrong rows does not keep to."""
    row = row_of(p_shell_table, "8Be", 1)
    start = p_shell_truth.with_values(p_shell_truth.values + 0.1 * np.cos(np.arange(17)))
    prior = bayes_sd.Prior(0.4, combinations=start.names[:2])
    model = Model(start, moved(p_shell_table, {row: 4.0}), prior=prior)
    found = bayes_sd.posterior(model, runner=RUNNER).fit
    (outlier,) = found.model.outliers
    exact = dense_levels(found.region.centre, p_shell_table.states[row].nucleus)
    own, ground = (exact[p_shell_table.states[k]] for k in (row, row - 1))
    assert outlier.expected == pytest.approx(own - ground, abs=0.02)


@pytest.mark.parametrize("witness", ["model", "start"])
def test_a_row_stays_if_the_model_or_a_good_start_gives_it(fit, p_shell_table, witness):
    mode, row = fit(p_shell_table).mode, row_of(p_shell_table, "8Be", 1)
    near = replace(mode, outputs=mode.outputs - 1.5 * (np.arange(len(mode.outputs)) == row))

    def found(near, **options):
        def linearise(parameters):
            return near.outputs + near.slopes @ (parameters - near.parameters), near.slopes

        return [miss.row for miss in find_misses(near, linearise, **options)[0]]

    assert found(near) == [row]
    if witness == "model":  # Its errors are stated to be 1 MeV.
        stated = replace(near.errors, infers=False).with_values(np.ones_like(near.values))
        assert found(replace(near, likelihood=Likelihood(stated)), rule="fixed") == []
    else:
        assert found(near, start=mode) == []
        poor = (
            mode.outputs + (np.arange(len(mode.outputs)) > row + 20) * ~p_shell_table.is_reference
        )
        assert found(near, start=replace(mode, outputs=poor)) == [row]

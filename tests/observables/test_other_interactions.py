"""What the built-in measurements and calibrations give to interactions other than USDB."""

import numpy as np
import pytest

from bayes_sd import Model, evaluate
from bayes_sd.formats.built_in_tables import sd_levels
from bayes_sd.likelihood.isoscalar import in_proton_neutron_form
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.observables import evaluation
from bayes_sd.observables.measured import Measurements
from bayes_sd.results.calibrating import measurements_for
from bayes_sd.results.shipped import borrowed_strengths
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, Orbit, ValenceSpace


def test_decays_without_isospin_have_the_measured_energies(start):
    """The same H in the other form. The 0+ of 18F has T = 1, and is known through 18O."""
    names = ["tau(19F, 5/2+)", "tau(18F, 0+)", "halflife(19O)"]
    broken, whole = evaluate(names, in_proton_neutron_form(start)), evaluate(names, start)
    assert [each.value for each in broken] == pytest.approx([e.value for e in whole], rel=1e-3)
    assert broken[0].remarks == ["measured Eγ"]


def test_binding_energies_without_the_coulomb_force_are_not_matched(start):
    ends = [SD.state(Nucleus(z, 18 - z), 0, None, 1) for z in (9, 8)]
    assert measurements_for(in_proton_neutron_form(start)).gap(*ends) is None


@pytest.mark.parametrize(("gap", "converts"), [(0.06, True), (0.45, False)])
def test_conversion_goes_by_the_branch_that_matters(gap, converts):
    """Two h11/2 neutrons in tin, where an E2 of 60 keV mostly converts, and one of 450 hardly."""
    space = ValenceSpace((), (Orbit(0, 5, 11),), Nucleus(50, 70))
    pairing = Interaction(space, np.r_[0, -2.0, -1, -0.5, -0.3, -0.2, -0.1], proton_neutron=True)
    zero, lower, upper = (space.state(Nucleus(50, 72), j, None, 1) for j in (0, 16, 20))
    heights = {zero: 0.0, lower: 2.0, upper: 2.0 + gap}
    table = LevelTable(tuple(Level(s, "excitation", e, 0) for s, e in heights.items()))
    (life,) = evaluation.evaluate("tau(122Sn, 10+)", pairing, measurements=Measurements([table]))
    assert ("lacks internal conversion" in life.remarks) == converts


def test_borrowed_constants_span_those_of_other_shells(start, p_shell_truth, p_shell_table):
    other = borrowed_strengths(Model(p_shell_truth, p_shell_table))
    own = borrowed_strengths(Model(start, sd_levels()))
    in_use = {
        "E2": {"e_p": (1.1, 1.9), "e_n": (0.45, 1.2)},
        "M1": {"gs_p": (0.65 * 5.586, 5.586)},
        "GT": {"quenching": (0.6, 1.0)},
    }
    for operator, ranges in in_use.items():
        for calibration, spans in ((other, True), (own, False)):
            known = calibration.operators[operator].unknowns
            for name, ends in ranges.items():
                pulls = (np.array(ends) - known.values[name]) / known.errors[name]
                assert (np.abs(pulls).max() < 2) == spans
    assert own.by_kind
    assert not other.by_kind  # A report would plot them as the run's own.

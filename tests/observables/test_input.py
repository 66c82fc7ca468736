"""Names and constants as users type them, and the messages for those that cannot be right."""

import numpy as np
import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb
from bayes_sd.observables import (
    Constant,
    Constants,
    OneBodyOperator,
    evaluate,
    expectation,
    parse_observable,
    propagate,
)


@pytest.mark.parametrize(
    "text",
    [
        "be2( Ne20 ,2+_1->0+_1 )",
        "BE2(ne-20, 2_1(T=0) → 20Ne, 0_1)",
        "BE2(20Ne, 2+ -> 0+(T=0))",
        "(BE2(20Ne, 2_1 (t = 0) -> 0_1))",
    ],
)
def test_spellings_mean_the_same_and_keep_their_name(text):
    (result,) = evaluate(text, usdb())
    assert (result.name, result.unit) == (text, "e^2 fm^4")
    assert result.value == pytest.approx(49.19809588, rel=1e-4)  # KSHELL


def test_division_binds_tighter_than_subtraction(values):
    a, b, c = "Ex(o-19, 3/2_1)", "Ex(19O, 1/2_1)", "Sn(19O)"
    x, y, z, *found = values([a, b, c, f"{a}-{b} - {c}", f"({a} - {b})/{c}", f"{a}/{c} - {b}/{c}"])
    assert found == pytest.approx([x - y - z, (x - y) / z, (x - y) / z])
    assert parse_observable(f"{a} / {b}").unit == "dimensionless"


def test_sums_products_and_numbers(values):
    a, b = "Ex(19O, 3/2+)", "Ex(19O, 1/2+)"
    texts = [f"{a}+2*{b}", f"-{a} * -1e-3 - .5", f"{a} / 2 * {b}", f"1 - ({a} + {b}) / 2E+1"]
    x, y, *found = values([a, b, *texts])
    assert found == pytest.approx([x + 2 * y, x / 1000 - 0.5, x * y / 2, 1 - (x + y) / 20])
    units = [parse_observable(text).unit for text in [*texts, f"1 / {a}"]]
    assert units == ["MeV", "MeV", "MeV^2", "MeV", "(1) / (MeV)"]
    assert parse_observable("Q(20Ne, 2+) * Q(20Ne, 2+) + BE2(20Ne, 2+ -> 0+)").unit == "e^2 fm^4"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an observable"),
        ("BE4(20Ne, 4_1 -> 0_1)", "The kinds are"),
        ("Sn(24O) ** 2", "not an observable"),
        ("Sn(24O) +", "not an observable"),
        ("2 * 3", "not an observable"),
        ("Sn(18O) + Sn(18O) * Sn(18O)", "same unit"),
        ("Sn(18O) / 0", "zero"),
        ("Ex(20Ne, 3-)", "positive parity"),
        ("Ex(20Ne, 2_1", "brackets"),
        ("Ex(20Ne)", "a comma and a state"),
        ("Ex(20Xx, 2_1)", "not a nucleus"),
        ("Ex(20Ne, 2)", "not a state"),
        ("BE2(20Ne, 2_1)", "joined by ->"),
        ("Ex(20Ne, 2_0)", "ranks count from 1"),
        ("Ex(17O, 5/2_2)", "has 1 state with J = 5/2"),
        ("Ex(18O, 6_1)", "no states"),
        ("Ex(18O, 2_1(T=0))", "does not exist"),
        ("Ex(20Ne, 3/2_1)", "even mass number"),
        ("Ex(20Ne, 3-_1)", "positive parity"),
        ("Sn(17F)", r"Sn\(17F\): 16F .* outside"),
        ("BE2(20Ne, 4_1 -> 0_1)", "forbidden: E2 cannot connect J = 4 with J = 0"),
        ("BM1(20Ne, 0_2 -> 0_1)", "forbidden"),
        ("BM1(20Ne, 2_1(T=2) -> 2_1)", "changes T by at most 1"),
        ("BE2(20Ne, 2_1 -> 2_1(T=0))", "same state"),
        ("BE2(18O, 2_1 -> 18F, 0_1)", "one nucleus"),
        ("BGT(18O, 0_1 -> 1_1)", "Z = 7 or 9"),
        ("BGT(18O, 0_1 -> 18Ne, 1_1)", "Z = 7 or 9"),
        ("BGT(18O, 0_1 -> 18F, 0_1)", "forbidden"),
        ("logft(18O, 0_1 -> 18F, 0_2)", "isobaric analogues"),
        ("Q(19F, 1/2_1)", "J ≥ 1"),
        ("mu(20Ne, 0_1)", "J ≥ 1/2"),
        ("occupation(20Ne, 0_1, p f7/2)", "no orbit f7/2"),
        ("occupation(20Ne, 0_1)", "p or n"),
        ("Sn(18O) - mu(17O, 5/2_1)", "same unit"),
        ("Ex(18O, 2_1) / Ex(18O, 0_1)", "zero"),
        ("ls(20O, 2_1) / occupation(20O, 2_1, p d5/2)", "divides by a quantity that is zero"),
        # σ cannot change l, so it does not connect s1/2 with d3/2.
        ("logft(17F, 1/2_1 -> 17O, 3/2_1)", "forbidden: its strength .* is zero"),
    ],
)
def test_impossible_observables_say_why(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, usdb())


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (OneBodyOperator(1, np.eye(2)), "3 × 3"),
        (OneBodyOperator(0, np.ones((3, 3))), "cannot connect"),
        (OneBodyOperator(1), "empty"),
    ],
)
def test_own_operators_are_checked(operator, message):
    with pytest.raises(InputError, match=message):
        evaluate(expectation("mine", operator, "17O, 5/2_1"), usdb())


def test_constants_read_values_and_errors():
    assert Constant.from_text("1.36") == Constant(1.36)
    for text in ("-1.36+-0.05", "−1.36 ± 0.05", "-1.36+/-5e-2"):
        assert Constant.from_text(text) == Constant(-1.36, 0.05)
    chosen = Constants.from_assignments(["g_a=1.25", "e_p = 1.5±0.1"])
    (result,) = evaluate("Q(17F, 5/2_1)", usdb(), constants=chosen)
    assert list(result.constants) == ["e_p", "e_n", "b"]
    assert "e_p = 1.5 ± 0.1" in result.notes[0]


@pytest.mark.parametrize(
    "texts", [["e_p"], ["x=1"], ["e_p=1,3"], ["e_p=nan"], ["e_p=1+--1"], ["b=0"], ["b=1", "b=2"]]
)
def test_bad_constants_are_refused(texts):
    with pytest.raises(InputError):
        Constants.from_assignments(texts)


@pytest.mark.parametrize("draws", [np.zeros((5, 65)), np.zeros((1, 66)), np.full((5, 66), np.nan)])
def test_bad_draws_are_refused(draws, region):
    with pytest.raises(InputError, match="draws"):
        propagate("Sn(18O)", region.centre, region, draws)
